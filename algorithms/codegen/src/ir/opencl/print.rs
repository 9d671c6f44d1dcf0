//! The two OpenCL back ends: a member in each work-item, or in each lane of a vector type.
//!
//! This gives a function `run(const Item *item, uniforms…)`. The caller's own OpenCL C goes in
//! between: it defines `Item`, and the accessors that `run` calls. `ode/kernel.cl` lists them.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::{EXP_BITS, LOG_BITS, Op, Operand, Program, Space, Statement, Type, lanes, walk};
use crate::Float;

/// May follow the [`prelude`] of one lane of `f64`, on a device that takes PTX.
pub const PTX: &str = include_str!("ptx.cl");

/// The start of a source: the types `real`, `vreal` and `vint`, and the operations on them.
pub fn prelude(precision: Float, lanes: usize) -> String {
    let (real, int, fraction_bits, bias, seed) = match precision {
        Float::F32 => ("float", "int", 23, 127, format!("{:#x}U", super::host::RECIPROCAL_SEED >> 32)),
        Float::F64 => ("double", "long", 52, 1023, format!("{:#x}UL", super::host::RECIPROCAL_SEED_F64)),
    };
    let width = if lanes == 1 { String::new() } else { lanes.to_string() };
    // A comparison of vectors gives integers as wide as their elements, so all integers are.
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
typedef {real} real;
typedef {lane_int} lane_int;
typedef {real}{width} vreal;
typedef {int}{width} vbits;
typedef {lane_int}{width} vint;

{operations}",
        preamble =
            if precision == Float::F64 { "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n" } else { "" },
        operations = include_str!("operations.cl"),
    )
}

/// The routines of `program`, and then `run`.
pub fn functions(program: &Program, lanes: usize) -> String {
    let predicated;
    let program = if lanes == 1 {
        program
    } else {
        predicated = lanes::predicate(program);
        &predicated
    };
    let mut printer =
        Printer { program, lanes, declared: vec![false; program.types.len()], out: String::new() };

    let mut library = BTreeSet::new();
    for block in program.blocks() {
        walk(block, &mut |statement| {
            if let Statement::Let { op: Op::Library(function), .. } = statement {
                library.insert(*function);
            }
        });
    }
    for function in library {
        let name = function.name();
        let arguments = if function.arity() == 2 { "x, y" } else { "x" };
        let _ = writeln!(printer.out, "EACH_LANE(each_{name}, {name}({arguments}))");
    }
    for (number, routine) in program.routines.iter().enumerate() {
        printer
            .function(&format!("__attribute__((noinline)) void routine{number}(const Item *item)"), routine);
    }
    let uniforms: String = (0..program.uniforms).map(|slot| format!(", real u{slot}")).collect();
    printer.function(&format!("INLINE void run(const Item *item{uniforms})"), &program.body);
    printer.out
}

struct Printer<'a> {
    program: &'a Program,
    lanes: usize,
    declared: Vec<bool>,
    out: String,
}

impl Printer<'_> {
    fn function(&mut self, signature: &str, body: &[Statement]) {
        let _ = writeln!(self.out, "\n{signature} {{");
        self.block(body, 1);
        self.out.push_str("}\n");
    }

    fn block(&mut self, body: &[Statement], depth: usize) {
        for statement in body {
            let line = self.statement(statement);
            let _ = writeln!(self.out, "{:indent$}{line}", "", indent = 2 * depth);
            if let Statement::If { body, .. } | Statement::For { body, .. } = statement {
                self.block(body, depth + 1);
                let _ = writeln!(self.out, "{:indent$}}}", "", indent = 2 * depth);
            }
        }
    }

    fn statement(&mut self, statement: &Statement) -> String {
        let operands = statement.operands();
        let texts: Vec<_> = operands.iter().map(|&operand| self.operand(operand)).collect();
        let [a, b, c] = std::array::from_fn(|index| texts.get(index).map_or("", String::as_str));
        match statement {
            Statement::Let { to, op, .. } => {
                let kind = self.program.types[*to];
                let declaration = match kind {
                    _ if std::mem::replace(&mut self.declared[*to], true) => "",
                    Type::Real => "vreal ",
                    Type::Int | Type::Mask => "vint ",
                    Type::Index => "uint ",
                };
                format!("{declaration}r{to} = {};", self.expression(op, kind, &operands, &texts))
            }
            Statement::Write { mask: Operand::Mask(true), .. } => format!("MEMORY(item, {a}) = {b};"),
            Statement::Write { .. } => format!("MEMORY(item, {a}) = {c} ? {b} : MEMORY(item, {a});"),
            Statement::Store { space, column, value, .. } => {
                let verb = if self.program.type_of(*column) == Type::Index { "store" } else { "scatter" };
                format!("{}, {a}, {b}, {c});", access(verb, *space, self.program.type_of(*value)))
            }
            Statement::If { .. } => format!("if (any_lane({a})) {{"),
            Statement::For { index: i, .. } => {
                format!("NO_UNROLL for (uint r{i} = {a}; r{i} < {b}; r{i}++) {{")
            }
            Statement::BreakUnless(_) => format!("if (!any_lane({a})) break;"),
            Statement::Call(routine) => format!("routine{routine}(item);"),
            Statement::Report { .. } => format!("report(item, {a}, {b});"),
        }
    }

    fn expression(&self, op: &Op, kind: Type, operands: &[Operand], texts: &[String]) -> String {
        let [a, b, c] = std::array::from_fn(|index| texts.get(index).map_or("", String::as_str));
        let infix = |operator| format!("{a} {operator} {b}");
        let call = |name| format!("{name}({})", texts.join(", "));
        match op {
            Op::Copy => a.into(),
            Op::Neg => format!("-({a})"),
            Op::Add => infix("+"),
            Op::Sub => infix("-"),
            Op::Mul => infix("*"),
            Op::Div => infix("/"),
            Op::MulAdd => call("FMA"),
            Op::MulSub => format!("FMA({a}, {b}, -({c}))"),
            Op::NegMulAdd => format!("FMA(-({a}), {b}, {c})"),
            Op::Combine(factors) => {
                let mut terms = factors.iter().map(|&factor| self.operand(Operand::Real(factor))).zip(texts);
                let first =
                    terms.next().map(|(factor, value)| format!("{factor} * {value}")).unwrap_or_default();
                terms.fold(first, |sum, (factor, value)| format!("FMA({factor}, {value}, {sum})"))
            }
            Op::Abs => call("magnitude"),
            Op::MaxAbs => call("max_magnitude"),
            Op::Sqrt => call("sqrt"),
            Op::Rsqrt => call("RSQRT"),
            Op::Reciprocal => call("RECIPROCAL"),
            Op::Floor => call("floor"),
            Op::Library(function) => format!("each_{}({a}, {})", function.name(), texts[texts.len() - 1]),
            Op::RoughReciprocal => call("rough_reciprocal"),
            Op::Log2 => call("fixed_log2"),
            Op::Exp2 => call("fixed_exp2"),
            Op::Less => infix("<"),
            Op::LessOrEqual => infix("<="),
            Op::Equal => infix("=="),
            Op::NotEqual => infix("!="),
            Op::And => infix("&"),
            Op::Or => infix("|"),
            Op::Not => format!("!{a}"),
            Op::Select => format!("{a} ? {b} : {c}"),
            Op::Spread => format!("(vint)((lane_int){a})"),
            Op::ToReal => call("to_vreal"),
            Op::Word => format!("item->words[{a}]"),
            Op::Data if self.program.type_of(operands[0]) == Type::Index => {
                format!("(vreal)(item->data[{a}])")
            }
            Op::Data => format!("gather(item->data, {a})"),
            Op::Table { word, slope } => {
                format!("table(item->data, item->words + {word}, {}, {a})", u8::from(*slope))
            }
            Op::Read => format!("MEMORY(item, {a})"),
            Op::Load(space) => format!("{}, {a})", access("load", *space, kind)),
            Op::Varied => format!("varied(item, {a})"),
            Op::Budget => "item->budget".into(),
            Op::Resumed => "item->resumed".into(),
        }
    }

    fn operand(&self, operand: Operand) -> String {
        let wide = |kind, text: String| if self.lanes == 1 { text } else { format!("({kind})({text})") };
        match (operand, self.program.precision) {
            (Operand::Register(register), _) => format!("r{register}"),
            (Operand::Real(value), precision) if !precision.round(value).is_finite() => {
                let name = if value.is_nan() { "NAN" } else { "INFINITY" };
                wide("vreal", format!("(real){}{name}", if value < 0.0 { "-" } else { "" }))
            }
            (Operand::Real(value), Float::F32) => wide("vreal", format!("{:?}f", value as f32)),
            (Operand::Real(value), Float::F64) => wide("vreal", format!("{value:?}")),
            (Operand::Uniform(slot), _) => wide("vreal", format!("u{slot}")),
            (Operand::Int(value), _) => wide("vint", value.to_string()),
            (Operand::Mask(value), _) => if value { "ALL" } else { "NONE" }.into(),
            (Operand::Index(index), _) => format!("{index}u"),
        }
    }
}

/// The start of a call that reaches a column.
fn access(verb: &str, space: Space, kind: Type) -> String {
    let space = if space == Space::Result { "result" } else { "scratch" };
    let kind = if kind == Type::Real { "real" } else { "int" };
    format!("{verb}_{kind}(item, item->{space}_{kind}s")
}
