//! The types and operations that a printed program relies on.

use crate::Float;
use crate::ir::host::{RECIPROCAL_SEED_F32, RECIPROCAL_SEED_F64};
use crate::ir::{EXP_BITS, LOG_BITS, Op, Program};

/// Faster operations for NVIDIA's GPUs. It may follow the [`prelude`] of one lane of `f64`.
pub const PTX: &str = include_str!("ptx.cl");

/// The build option that `program` needs on a device that can round quotients of `f32` correctly, if any.
///
/// OpenCL otherwise allows them an error of 2.5 units, and `floor(49 / 49)` could be 0.
pub fn division_option(program: &Program) -> Option<&'static str> {
    let floors_quotients = [Op::Floor, Op::Div].iter().all(|op| program.uses(|used| used == op));
    (program.float == Float::F32 && floors_quotients).then_some("-cl-fp32-correctly-rounded-divide-sqrt")
}

/// The start of a source: the types `real`, `vreal`, `vint` and `vuint`, and the operations on them.
pub fn prelude(float: Float, lanes: usize) -> String {
    let (real, int, fraction_bits, bias, seed) = match float {
        Float::F32 => ("float", "int", 23, 127, format!("{RECIPROCAL_SEED_F32:#x}U")),
        Float::F64 => ("double", "long", 52, 1023, format!("{RECIPROCAL_SEED_F64:#x}UL")),
    };
    let width = if lanes == 1 { String::new() } else { lanes.to_string() };
    // A comparison of vectors gives integers as wide as their elements, so every int is that wide.
    let lane_int = if lanes == 1 { "int" } else { int };
    format!(
        "{preamble}#pragma OPENCL FP_CONTRACT OFF
#define LANES {lanes}
#define WIDE(name) name##{lanes}
#define FRACTION_BITS {fraction_bits}
#define EXPONENT_BIAS {bias}
#define RECIPROCAL_SEED {seed}
#define LOG_BITS {LOG_BITS}
#define EXP_BITS {EXP_BITS}
#define as_vreal as_{real}{width}
#define as_vbits as_{int}{width}
#define as_unsigned as_u{int}{width}
#define to_vreal convert_{real}{width}
#define to_vbits convert_{int}{width}
#define to_vint convert_{lane_int}{width}
#define to_unsigned convert_u{int}{width}
#define to_vuint convert_uint{width}
#define to_int32 convert_int{width}
#define as_int32 as_int{width}
#define as_vuint as_uint{width}
typedef uint{width} vuint;
typedef {real} real;
typedef {lane_int} lane_int;
typedef {real}{width} vreal;
typedef {int}{width} vbits;
typedef {lane_int}{width} vint;

{operations}",
        preamble = if float == Float::F64 { "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n" } else { "" },
        operations = include_str!("operations.cl"),
    )
}
