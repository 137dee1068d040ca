//! The PTX that users get, executed by `tests/sim/ptx` beneath the real backend. devtool's own
//! checks judge the answers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::Value;

use crate::support::{Document, Sandbox, sim};

/// No multiple of any tile or page, and large enough to be filled and checked by kernels.
const SIZE: &str = "--size 1100096 --time 1ms";

/// A card of this compute capability. Its L2 is large enough for every kernel that rereads one.
fn card(capability: &str) -> Option<Sandbox> {
    let name = if capability == "75" { "Tesla T4" } else { "Simulated CUDA card" };
    let sandbox = Sandbox::new().with_cuda().set("SIM_CUDA_VERSION", "12090");
    let sandbox = sandbox.with_library(&sim::interpreting_cuda()?, &["libcuda.so.1"]);
    let sandbox = sandbox.set("SIM_CAPABILITY", capability).set("SIM_NAME", name);
    // One unit of Blackwell already makes eight copies of a product.
    let units = if capability.len() == 3 { "1" } else { "2" };
    Some(sandbox.answering("attribute(16)", 0, units).answering("attribute(38)", 0, "262144"))
}

fn module(name: &str) -> String {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/backend/cuda/ptx");
    std::fs::read_to_string(directory.join(name).with_extension("ptx")).unwrap()
}

/// The name of each entry, with the text from its parameters to its end.
fn entries(module: &str) -> Vec<(&str, &str)> {
    module.split(".entry ").skip(1).map(|entry| entry.split_once('(').unwrap()).collect()
}

/// The entry's statements, each without its label, its braces and its semicolon.
fn statements(entry: &str) -> Vec<&str> {
    let mut statements = Vec::new();
    for text in entry.split_once("\n{").unwrap().1.split(';') {
        let last_line = text.lines().last().unwrap_or_default();
        let statement = last_line.trim_start_matches(['{', '}', ' ', '\t']);
        if !statement.is_empty() && !statement.starts_with('.') {
            statements.push(statement);
        }
    }
    statements
}

/// For each committed entry, named by its target and its own name, how many statements it has.
fn committed_statements() -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/backend/cuda/ptx");
    for file in directory.read_dir().unwrap() {
        let text = module(file.unwrap().file_name().to_str().unwrap());
        let target = text.lines().find_map(|line| line.strip_prefix(".target ")).unwrap();
        for (name, entry) in entries(&text) {
            counts.insert(format!("{target} {name}"), statements(entry).len());
        }
    }
    counts
}

#[test]
fn every_entry_and_nearly_every_statement_runs_and_gives_the_right_answer() {
    let tests = "bandwidth,cache,latency,compute.f64,compute.f32,compute.f16,compute.i32,tensor";
    let mut executed: BTreeMap<String, BTreeSet<usize>> = BTreeMap::new();
    for (capability, command) in [
        ("90", format!("bench cuda:0 --test {tests} --skip cache.l3 {SIZE}")),
        ("100", format!("bench cuda:0 --test tensor --skip tensor.f64 {SIZE}")),
        ("103", format!("bench cuda:0 --test tensor --skip tensor.i8,tensor.f64 {SIZE}")),
        ("89", format!("bench cuda:0 --test tensor.f8,tensor.f64 {SIZE}")),
        ("75", format!("bench cuda:0 --test tensor.f16,tensor.i8 {SIZE}")),
        // devtool has no tensor kernel for Volta, so its load is the squares.
        ("70", "stress cuda:0 --size 2MiB --time 1ms".to_owned()),
    ] {
        let Some(sandbox) = card(capability) else { return };
        let report = sandbox.run(&format!("{command} --json")).json();
        sandbox.assert_driver_is_content();
        for result in report.items("results") {
            result.is("ok", "");
            assert!(!result.warns("host-fallback") && !result.warns("fallback-load"), "{result:#}");
        }
        for line in sandbox.logged("executed: ") {
            let words: Vec<&str> = line.split(' ').collect();
            let numbers = words[2..].iter().map(|number| number.parse::<usize>().unwrap());
            executed.entry(words[..2].join(" ")).or_default().extend(numbers);
        }
    }

    let committed = committed_statements();
    assert_eq!(Vec::from_iter(executed.keys()), Vec::from_iter(committed.keys()));
    for (entry, numbers) in &executed {
        // Every entry ends in `ret`, so this shows that both sides count alike.
        assert_eq!(numbers.last(), Some(&(committed[entry] - 1)), "{entry}");
        if numbers.len() < committed[entry] {
            println!("{entry}: {} of {} statements", numbers.len(), committed[entry]);
        }
    }
    let all: usize = committed.values().sum();
    let run: usize = executed.values().map(BTreeSet::len).sum();
    println!("{} entries, and {run} of {all} statements", executed.len());
    assert!(100 * run >= 99 * all);
}

/// One entry of a module, and a card and a test that run it.
struct Subject<'a> {
    module: &'a str,
    entry: &'a str,
    capability: &'a str,
    test: &'a str,
}

const GROUP_F16: Subject =
    Subject { module: "tensor90", entry: "group_f16", capability: "90", test: "tensor.f16" };
const BLOCK_F16: Subject =
    Subject { module: "tensor100a", entry: "block_f16", capability: "100", test: "tensor.f16" };
const FILL: Subject =
    Subject { module: "pattern", entry: "fill", capability: "90", test: "bandwidth.read" };

impl Subject<'_> {
    /// The test's result, and the driver's complaints, when the entry has been edited.
    fn run_edited(&self, edit: impl Fn(&str) -> String) -> Option<(Value, Vec<String>)> {
        let sandbox = card(self.capability)?;
        let text = module(self.module);
        let (_, entry) = entries(&text).into_iter().find(|(name, _)| *name == self.entry).unwrap();
        let edited = edit(entry);
        assert!(edited != entry, "the edit changes nothing in {}", self.entry);
        sandbox.write("from.ptx", &text);
        sandbox.write("to.ptx", text.replace(entry, &edited));
        let sandbox = sandbox.set("SIM_PTX_FROM", "from.ptx").set("SIM_PTX_TO", "to.ptx");
        let run = sandbox.run(&format!("bench cuda:0 --test {} {SIZE} --json", self.test));
        Some((run.json().result(self.test).clone(), sandbox.logged("violation: ")))
    }

    /// Asserts that devtool's own check, and not the interpreter, finds the edit.
    #[track_caller]
    fn assert_is_wrong_after(&self, edit: impl Fn(&str) -> String) {
        let Some((result, complaints)) = self.run_edited(edit) else { return };
        let reason = result["reason"].as_str().unwrap_or_default();
        let is_caught = result["value"].is_null() && reason.contains("wrong answer");
        assert!(is_caught && complaints.is_empty(), "{}: {complaints:?} {result:#}", self.entry);
    }
}

/// Leaves out the statements at these places among those that start with `opcode`.
fn without(entry: &str, opcode: &str, is_left_out: impl Fn(usize) -> bool) -> String {
    let mut pieces = entry.split(opcode);
    let mut edited = pieces.next().unwrap().to_owned();
    for (nth, piece) in pieces.enumerate() {
        if is_left_out(nth) {
            edited += piece.split_once(';').unwrap().1;
        } else {
            edited += opcode;
            edited += piece;
        }
    }
    edited
}

#[test]
fn a_dropped_matrix_instruction_is_noticed_in_every_number_type() {
    for (name, capability) in [
        ("tensor75", "75"),
        ("tensor80", "80"),
        ("tensor89", "89"),
        ("tensor90", "90"),
        ("tensor100a", "100"),
    ] {
        for (entry, _) in entries(&module(name)) {
            let (team, number) = entry.split_once('_').unwrap();
            let opcode = match team {
                "block" => "tcgen05.mma",
                "group" => "wgmma.mma_async",
                _ => "mma.sync",
            };
            let test = &format!("tensor.{number}");
            Subject { module: name, entry, capability, test }
                .assert_is_wrong_after(|text| without(text, opcode, |nth| nth == 3));
        }
    }
}

/// The halves of f8's rows all but cancel, so the sums hardly depend on these instructions.
#[test]
fn dropping_two_f8_instructions_that_cancel_is_noticed() {
    let group = Subject { entry: "group_f8", test: "tensor.f8", ..GROUP_F16 };
    let warp = Subject { module: "tensor89", entry: "warp_f8", capability: "89", ..group };
    for slice in 0..4 {
        group.assert_is_wrong_after(|text| without(text, "wgmma.mma", |nth| nth % 4 == slice));
        warp.assert_is_wrong_after(|text| without(text, "mma.sync", |nth| nth % 16 == 4 * slice));
    }
}

#[test]
fn every_other_measured_kernel_that_drops_some_work_is_noticed() {
    for name in ["base", "half", "f64", "cache"] {
        for (entry, _) in entries(&module(name)) {
            let words: Vec<&str> = entry.split('_').collect();
            let (test, opcode) = match words[..] {
                ["read", ..] => ("bandwidth.read".to_owned(), "ld.global"),
                ["write" | "copy" | "triad", ..] => {
                    (format!("bandwidth.{}", words[0]), "st.global")
                }
                ["arithmetic", "i32"] => ("compute.i32".to_owned(), "mad.lo"),
                ["arithmetic", number, ..] => (format!("compute.{number}"), "fma.rn"),
                ["reread", "shared"] => ("cache.shared".to_owned(), "ld.volatile"),
                ["reread", level, _] => (format!("cache.{level}"), "ld.global"),
                ["chase"] => ("latency.memory".to_owned(), "st.global"),
                ["mark"] => ("latency.launch".to_owned(), "st.global"),
                _ => panic!("say which test runs {entry}, and what its work is"),
            };
            // An arithmetic kernel may work out its thread's index with the first of these.
            let place = if words[0] == "arithmetic" { 8 } else { 0 };
            Subject { module: name, entry, capability: "90", test: &test }
                .assert_is_wrong_after(|text| without(text, opcode, |nth| nth == place));
        }
    }
}

#[test]
fn swapped_descriptor_offsets_are_noticed() {
    let offsets = |leading: u64, stride: u64| (leading << 16 | stride << 32).to_string();
    let swap = |text: &str| text.replace(&offsets(128, 8), &offsets(8, 128));
    let Some((result, _)) = GROUP_F16.run_edited(swap) else { return };
    assert!(result["reason"].as_str().unwrap().contains("wrong answer"), "{result:#}");
}

#[test]
fn a_wrong_constant_in_fill_is_noticed_and_costs_no_figure() {
    let multiplier = 0x7FEB_352D;
    let edit = |text: &str| text.replace(&multiplier.to_string(), &(multiplier + 2).to_string());
    let Some((result, _)) = FILL.run_edited(edit) else { return };
    result.is("ok", "");
    let message = result.find("warnings", "code", "host-fallback")["message"].to_string();
    assert!(message.contains("the host filled") && message.contains("wrong answer"), "{message}");
}

#[test]
fn an_unknown_instruction_is_an_error() {
    let edit = |text: &str| text.replacen("xor.b32", "lop3.b32", 1);
    let Some((result, complaints)) = FILL.run_edited(edit) else { return };
    assert_eq!(complaints, ["unknown instruction lop3.b32"]);
    // The driver refuses the module, as a real one would, and the host does without it.
    assert!(result["value"].is_number() && result.warns("host-fallback"), "{result:#}");
}

#[test]
fn wgmma_without_one_of_its_fences_is_an_error() {
    for (opcode, complaint) in [
        ("fence.proxy", "without a proxy fence"),
        ("bar.sync", "without a barrier"),
        ("wgmma.fence", "before wgmma.fence"),
        ("wgmma.commit_group", "never waited for"),
        ("wgmma.wait_group", "never waited for"),
    ] {
        let edit = |text: &str| without(text, opcode, |_| true);
        let Some((result, complaints)) = GROUP_F16.run_edited(edit) else { return };
        assert!(complaints[0].contains(complaint), "{complaints:?}");
        assert!(result["value"].is_null(), "{result:#}");
    }
}

#[test]
fn a_wrong_descriptor_for_tcgen05_is_noticed() {
    let factor = |leading: u64, stride: u64, rest: u64| leading << 16 | stride << 32 | rest;
    let version = 1 << 46;
    let left = factor(128, 8, version);
    // This is f16 with sums in f32, and 128 x 256 of them.
    let form = 0x0840_0010;
    for (right, wrong, sign) in [
        (left, factor(8, 128, version), "wrong answer"),
        (factor(256, 8, version), left, "wrong answer"),
        (left, factor(128, 8, 0), "unknown layout"),
        (left, factor(128, 8, version | 2 << 61), "unknown layout"),
        (form, form | 1 << 7 | 1 << 10, "wrong answer"),
        (form, form | 1 << 15, "unknown instruction descriptor"),
    ] {
        let edit = |text: &str| text.replace(&right.to_string(), &wrong.to_string());
        let Some((result, complaints)) = BLOCK_F16.run_edited(edit) else { return };
        let said = complaints.first().cloned().unwrap_or(result["reason"].to_string());
        assert!(result["value"].is_null() && said.contains(sign), "{wrong:#x}: {said}");
    }
}

#[test]
fn tcgen05_without_one_of_its_steps_is_an_error() {
    for (opcode, complaint) in [
        ("fence.proxy", "without a proxy fence"),
        ("bar.sync", "without a barrier"),
        ("mbarrier.init", "never initialised"),
        ("tcgen05.alloc", "outside the allocated"),
        ("tcgen05.commit", "nothing will arrive"),
        ("tcgen05.fence::before", "between its fences"),
        ("tcgen05.fence::after", "between its fences"),
        ("tcgen05.wait::ld", "never waited for"),
        ("tcgen05.dealloc", "never freed"),
    ] {
        let edit = |text: &str| without(text, opcode, |_| true);
        let Some((_, complaints)) = BLOCK_F16.run_edited(edit) else { return };
        assert!(complaints[0].contains(complaint), "{opcode}: {complaints:?}");
    }
}

/// Here the grid is a multiple of the buffer's four tiles. A block that kept to its own would be
/// served by L1 at any size.
#[test]
fn every_block_of_a_reread_goes_round_the_whole_buffer() {
    let Some(sandbox) = card("90") else { return };
    sandbox.json("bench cuda:0 --test bandwidth.read --size 64KiB --time 1ms", 0);
    let reaches = sandbox.logged("reach: reread_l1_x4 256 ");
    assert_eq!(reaches.iter().map(|bytes| bytes.parse().unwrap()).max(), Some(64 << 10));
}
