#!/usr/bin/env python3
"""Make the committed PTX of each module in cuda/modules.rs, or with --check verify it.

The check fails if a module is out of date, or for an architecture that it claims spills or lacks
its matrix instructions. It needs no GPU, only the tools that .ci/install fetches.
"""

import argparse
import ctypes
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

BACKEND = Path(__file__).resolve().parent.parent / "src" / "backend"
ARCHITECTURES = [50, 53, 60, 61, 70, 75, 80, 86, 89, 90, 100, 103, 120]
ENTRY = re.compile(
    r'// (\w+\.cu) ?(-D\S+)?\s+Module \{\s+ptx: include_str!\("(.*?)"\),\s+cards: &\[(.*?)\],'
    r"\s+ptx_version: \((\d+), (\d)\)"
)
CARDS = re.compile(r"\((\d+), (\d)\)\.\.=(?:ON|\((\d+), (\d)\))")

# What the assembled code of each tensor kernel must hold.
INSTRUCTIONS = {
    "warp_f16": r"\bHMMA\.\d+\.F32 ",
    "warp_bf16": r"\bHMMA\S*\.BF16",
    "warp_tf32": r"\bHMMA\S*\.TF32",
    "warp_f8": r"\bQMMA\S*\.E4M3",
    "warp_i8": r"\bIMMA\S*\.S8",
    "warp_f64": r"\bDMMA\b",
    "group_f16": r"\bHGMMA\.64x128x16\.F32 ",
    "group_bf16": r"\bHGMMA\.64x128x16\S*\.BF16",
    "group_tf32": r"\bHGMMA\.64x128x8\S*\.TF32",
    "group_f8": r"\bQGMMA\.64x128x32\S*\.E4M3",
    "group_i8": r"\bIGMMA\.64x128x32\S*\.S8",
    "block_f16": r"\bUTCHMMA\b",
    "block_bf16": r"\bUTCHMMA\b",
    "block_tf32": r"\bUTCHMMA\b",
    "block_f8": r"\bUTCQMMA\b",
    "block_i8": r"\bUTCIMMA\b",
}
MATRIX_SOURCES = ["tensor.cu", "blackwell.cu"]

# wgmma and tcgen05 are in instruction sets that only one chip has, or one family of chips.
SPECIFIC = {("90",): ["90a"], ("100",): ["100a"], ("100", "103"): ["100f", "103f"]}


@dataclass
class Module:
    source: str
    definition: str
    path: Path
    architectures: list[str]
    version: str


def claimed(cards: str) -> list[str]:
    names = []
    for old_major, old_minor, new_major, new_minor in CARDS.findall(cards):
        oldest, newest = int(old_major + old_minor), int(new_major + new_minor or 999)
        names += [str(number) for number in ARCHITECTURES if oldest <= number <= newest]
    return SPECIFIC.get(tuple(names), names)


def modules() -> list[Module]:
    table = (BACKEND / "cuda" / "modules.rs").read_text()
    found = [
        Module(source, definition, BACKEND / "cuda" / path, claimed(cards), f"{major}.{minor}")
        for source, definition, path, cards, major, minor in ENTRY.findall(table)
    ]
    if len(found) != table.count("include_str!"):
        sys.exit("an entry of modules.rs is not in the form that this script reads")
    return found


def load_nvrtc(wheels: Path, release: str, name: str) -> ctypes.CDLL:
    library = wheels / "nvidia" / "cuda_nvrtc" / "lib"
    ctypes.CDLL(str(library / f"libnvrtc-builtins.so.{release}"))
    return ctypes.CDLL(str(library / name))


def fetch(nvrtc: ctypes.CDLL, program: ctypes.c_void_p, what: str) -> str:
    size = ctypes.c_size_t()
    getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value)
    getattr(nvrtc, f"nvrtcGet{what}")(program, text)
    return text.value.decode()


def compile_ptx(nvrtc: ctypes.CDLL, module: Module) -> str:
    kernels = BACKEND / "simt" / "kernels"
    source = (kernels / "common.cu").read_bytes() + (kernels / module.source).read_bytes()
    target = module.architectures[0]
    # This compiler is older than Blackwell, whose instructions are all inline assembly.
    known_target = "90" if module.source == "blackwell.cu" else target
    options = ["--std=c++14", f"--gpu-architecture=compute_{known_target}"]
    options += module.definition.split()
    program = ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"kernels.cu", 0, None, None)
    encoded = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
    if nvrtc.nvrtcCompileProgram(program, len(options), encoded) != 0:
        sys.exit(fetch(nvrtc, program, "ProgramLog"))
    ptx = fetch(nvrtc, program, "PTX")
    ptx = re.sub(r"\.version \S+", f".version {module.version}", ptx[ptx.index(".version") :])
    ptx = re.sub(r"\.target \S+", f".target sm_{target}", ptx)
    lines = (line.rstrip() for line in ptx.splitlines())
    kept = (line for line in lines if line and not line.lstrip().startswith("//"))
    header = f"// Made from simt/kernels/{module.source} by .ci/ptx.py. Do not edit.\n"
    return header + "\n".join(kept) + "\n"


def assemble(tools: Path, module: Module, architecture: str) -> None:
    with tempfile.NamedTemporaryFile() as cubin:
        ptxas = [tools / "nvidia" / "nvidia" / "cuda_nvcc" / "bin" / "ptxas", module.path]
        options = ["--warn-on-spills", "--warning-as-error", "--output-file", cubin.name]
        subprocess.run([*ptxas, f"--gpu-name=sm_{architecture}", *options], check=True)
        if module.source not in MATRIX_SOURCES:
            return
        nvdisasm = tools / "cuda" / "bin" / "nvdisasm"
        listing = subprocess.check_output([nvdisasm, "--print-code", cubin.name], text=True)
    functions = dict(re.findall(r"^\.text\.(\w+):(.*?)(?=^\.text\.|\Z)", listing, re.M | re.S))
    for name in re.findall(r"\.entry (\w+)", module.path.read_text()):
        if not re.search(INSTRUCTIONS[name], functions[name]):
            sys.exit(f"{name} has no {INSTRUCTIONS[name]} on sm_{architecture}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", type=Path, help="the directory that .ci/install filled")
    parser.add_argument("--check", action="store_true")
    arguments = parser.parse_args()
    # The old compiler keeps to what old drivers read, and the new one knows the matrix instructions.
    old = load_nvrtc(arguments.tools / "nvidia", "11.8", "libnvrtc.so.11.2")
    new = load_nvrtc(arguments.tools / "nvrtc12", "12.4", "libnvrtc.so.12")
    for module in modules():
        ptx = compile_ptx(new if module.source in MATRIX_SOURCES else old, module)
        if not arguments.check:
            module.path.write_text(ptx)
            continue
        if module.path.read_text() != ptx:
            sys.exit(f"{module.path.name} does not match {module.source}; run .ci/ptx.py")
        for architecture in module.architectures:
            assemble(arguments.tools, module, architecture)


if __name__ == "__main__":
    main()
