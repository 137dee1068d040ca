//! Assembles the WGSL source of each variant.

use super::shapes::WgpuShape;
use crate::device::kernel::{CacheLevel, Kernel, MemoryOp};
use crate::device::number::Number;
use crate::error::{Error, Result};

const SOURCE: &str = include_str!("kernels.wgsl");

/// The pieces of a shader that depend on its kernel.
struct ShaderPieces {
    /// The name of the part of `kernels.wgsl` that holds the entry point.
    part: &'static str,
    /// The element type of the inputs.
    input: &'static str,
    /// The element type of the output.
    output: &'static str,
    /// The generated definitions that the part uses.
    definitions: String,
}

impl WgpuShape {
    /// Returns the shader for a kernel, or with `None` that of the launch test. Loops are unrolled
    /// in the source, since not every driver unrolls them.
    pub fn source(&self, kernel: Option<Kernel>) -> Result<String> {
        let ShaderPieces { part, input, output, definitions } = match kernel {
            Some(kernel) => self.pieces(kernel)?,
            None => ShaderPieces {
                part: "mark",
                input: "u32",
                output: "u32",
                definitions: String::new(),
            },
        };
        let mut parts = SOURCE.split("// part: ");
        let common = parts.next().unwrap_or_default();
        let entry_point = parts.find_map(|text| text.strip_prefix(part)).unwrap_or_default();
        let group = self.group;
        let unroll = self.unroll;
        Ok(format!(
            "{definitions}\nalias Input = {input};\nalias Output = {output};\n\
             const GROUP = {group}u;\nconst UNROLL = {unroll}u;\n{common}{entry_point}"
        ))
    }

    fn pieces(&self, kernel: Kernel) -> Result<ShaderPieces> {
        Ok(match kernel {
            Kernel::Chase => ShaderPieces {
                part: "chase",
                input: "u32",
                output: "u32",
                definitions: String::new(),
            },
            Kernel::Arithmetic(number) => ShaderPieces {
                part: "arithmetic",
                input: "u32",
                output: "vec4u",
                definitions: self.arithmetic(number)?,
            },
            Kernel::Squares => ShaderPieces {
                part: "arithmetic",
                input: "u32",
                output: "vec4u",
                definitions: self.squares(),
            },
            Kernel::Memory(op) => ShaderPieces {
                part: "walk",
                input: "vec4u",
                output: if op.stores() { "vec4u" } else { "u32" },
                definitions: self.tiles(op),
            },
            Kernel::Tensor(number) => ShaderPieces {
                part: "matrices",
                input: "f16",
                output: "f32",
                definitions: self.matrices(number)?,
            },
            Kernel::Reread(CacheLevel::First | CacheLevel::Outer) => ShaderPieces {
                part: "reread",
                input: "vec4u",
                output: "u32",
                definitions: tile_function("tile", MemoryOp::Read, self.unroll),
            },
            Kernel::Reread(CacheLevel::Shared) => {
                let tile = tile_function("tile", MemoryOp::Read, self.unroll);
                let definitions = tile.replace("first[", "copy[");
                ShaderPieces { part: "shared", input: "vec4u", output: "u32", definitions }
            }
            Kernel::Fill(_) | Kernel::Check(_) => {
                let checks = matches!(kernel, Kernel::Check(_));
                let definitions = format!("const CHECKS = {checks};");
                ShaderPieces { part: "pattern", input: "vec4u", output: "vec4u", definitions }
            }
        })
    }

    fn squares(&self) -> String {
        let chains = self.chains("X * 0.0078125", "fma(X, X, Vector(-1.9))", "bitcast<vec4u>(X)");
        format!("alias Vector = vec4f;\nconst IS_PAIRED = 0u;\n{chains}")
    }

    fn tiles(&self, op: MemoryOp) -> String {
        let finish = if op.stores() {
            ""
        } else {
            "output[lane] = sum + output[lane] * u32(parameters.base > 0u);"
        };
        let tile = tile_function("tile", op, self.unroll);
        let single = tile_function("single", op, 1);
        format!("{tile}{single}fn finish(lane: u32, sum: u32) {{ {finish} }}\n")
    }

    fn matrices(&self, number: Number) -> Result<String> {
        if number != Number::F16 {
            return Err(Error::unsupported(format!("WGSL has no {} matrices", number.name())));
        }
        let matrix = format!("coop_mat{0}x{0}", self.unroll);
        Ok(format!(
            "enable f16;\nenable wgpu_cooperative_matrix;\nalias Left = {matrix}<f16, A>;\n\
             alias Right = {matrix}<f16, B>;\nalias Sum = {matrix}<f32, C>;"
        ))
    }

    fn arithmetic(&self, number: Number) -> Result<String> {
        let (extension, element, step) = match number {
            Number::F64 => ("enable wgpu_f64;\n", "f64", "fma(X, m, a)"),
            Number::F32 => ("", "f32", "fma(X, m, a)"),
            Number::F16 => ("enable f16;\n", "f16", "fma(X, m, a)"),
            Number::I32 => ("", "u32", "X * m + a"),
            Number::Tf32 | Number::Bf16 | Number::F8 | Number::I8 => {
                return Err(Error::unsupported(format!("WGSL has no {}", number.name())));
            }
        };
        let is_paired = u32::from(number == Number::F16);
        let chains = self.chains("X", step, "vec4u(X)");
        Ok(format!(
            "{extension}alias Vector = vec4<{element}>;\nconst IS_PAIRED = {is_paired}u;\n{chains}"
        ))
    }

    /// Returns a WGSL function that runs `unroll` independent chains. Each argument is an
    /// expression in `X`: `start` makes a chain's first value from its number, `step` makes its
    /// next value, and `words` turns its last value into words.
    fn chains(&self, start: &str, step: &str, words: &str) -> String {
        let mut starts = String::new();
        let mut steps = String::new();
        let mut sum = String::new();
        for chain in 0..self.unroll {
            let x = format!("x{chain}");
            let number = format!("Vector(lanes + {chain}u)");
            starts += &format!("var {x} = {};\n", start.replace('X', &number));
            steps += &format!("{x} = {};\n", step.replace('X', &x));
            sum += &format!(" + {}", words.replace('X', &x));
        }
        format!(
            "fn chains(lanes: vec4u, m: Vector, a: Vector, turns: u32) -> vec4u {{\n{starts}\
             for (var turn = 0u; turn < turns; turn++) {{\n{}}}\nreturn vec4u(0){sum};\n}}\n",
            steps.repeat(16),
        )
    }
}

/// Returns a WGSL function that handles this many vectors, each a group's width from the last.
/// Every load comes before the first store.
fn tile_function(name: &str, op: MemoryOp, vectors: u32) -> String {
    let mut loads = String::new();
    let mut stores = String::new();
    for n in 0..vectors {
        let at = format!("at + {n}u * GROUP");
        loads += &match op {
            MemoryOp::Read | MemoryOp::Copy => format!("let v{n} = first[{at}];\n"),
            MemoryOp::Write => format!("let v{n} = written({at});\n"),
            MemoryOp::Triad => format!("let v{n} = triad({at});\n"),
        };
        if op.stores() {
            stores += &format!("output[{at}] = v{n};\n");
        } else {
            stores += &format!("sum += v{n};\n");
        }
    }
    format!("fn {name}(at: u32) -> vec4u {{\nvar sum = vec4u(0);\n{loads}{stores}return sum;\n}}\n")
}

#[cfg(test)]
mod tests {
    use wgpu::naga::front::wgsl;
    use wgpu::naga::valid::{Capabilities, ValidationFlags, Validator};

    use super::*;
    use crate::backend::wgpu::shapes::{Abilities, shapes};
    use crate::device::pattern::Formula;

    /// A software adapter runs only its own shapes, so this is what checks the others.
    #[test]
    fn every_variant_is_valid_wgsl() {
        let mut kernels = vec![Kernel::Chase, Kernel::Squares, Kernel::Tensor(Number::F16)];
        kernels.extend(MemoryOp::ALL.map(Kernel::Memory));
        kernels
            .extend([Number::F64, Number::F32, Number::F16, Number::I32].map(Kernel::Arithmetic));
        kernels.extend([CacheLevel::First, CacheLevel::Shared].map(Kernel::Reread));
        kernels.extend([Kernel::Fill(Formula::Floats), Kernel::Check(Formula::Floats)]);
        let adapters = [(true, 8), (false, 16)].map(|(is_software, side)| Abilities {
            is_software,
            subgroup: 32,
            matrix_side: Some(side),
        });
        for kernel in kernels {
            for shape in adapters.into_iter().flat_map(|adapter| shapes(kernel, adapter)) {
                let module = wgsl::parse_str(&shape.source(Some(kernel)).unwrap()).unwrap();
                Validator::new(ValidationFlags::all(), Capabilities::all())
                    .validate(&module)
                    .unwrap();
                assert_eq!(module.entry_points[0].workgroup_size, [shape.group, 1, 1]);
                assert!(shape.groups(u64::from(u32::MAX)) <= 65_535);
            }
        }
    }
}
