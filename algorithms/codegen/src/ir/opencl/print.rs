//! Printing a program as OpenCL C.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::elementary::definition;
use crate::ir::predicate::predicate;
use crate::ir::program::{Operand, Statement, walk};
use crate::ir::{Op, Program, Type};
use crate::{Float, Function};

/// The routines of `program`, and then its body as the function `run`, for this many `lanes`.
pub fn functions(program: &Program, lanes: usize) -> String {
    let predicated;
    let program = if lanes == 1 {
        program
    } else {
        predicated = predicate(program);
        &predicated
    };
    let mut printer =
        Printer { program, lanes, declared: vec![false; program.types.len()], out: String::new() };

    printer.out = callees(program, lanes);
    for (number, routine) in program.routines.iter().enumerate() {
        printer
            .function(&format!("__attribute__((noinline)) void routine{number}(const Item *item)"), routine);
    }
    let uniforms: String = (0..program.uniforms).map(|slot| format!(", real u{slot}")).collect();
    printer.function(&format!("INLINE void run(const Item *item{uniforms})"), &program.body);
    printer.out
}

/// The definitions of the mathematical functions that `program` calls.
fn callees(program: &Program, lanes: usize) -> String {
    let (mut library, mut elementary, mut out) = (BTreeSet::new(), BTreeSet::new(), String::new());
    for block in program.blocks() {
        walk(block, &mut |statement| match statement {
            Statement::Let { op: Op::Library(function), .. } => _ = library.insert(*function),
            Statement::Let { op: Op::Elementary(function), .. } => _ = elementary.insert(*function),
            _ => {}
        });
    }
    for function in library {
        let name = function.name();
        let arguments = if function.arity() == 2 { "x, y" } else { "x" };
        let _ = writeln!(out, "EACH_LANE(each_{name}, {name}({arguments}))");
    }
    for function in elementary {
        let program = &predicate(&definition(function, program.float, lanes));
        let [body @ .., Statement::Store { value, .. }] = &program.body[..] else {
            unreachable!("no result")
        };
        let parameters: Vec<_> = (0..function.arity()).map(|slot| format!("vreal u{slot}")).collect();
        let (callees, name) = (callees(program, lanes), elementary_name(function));
        let _ = writeln!(out, "{callees}\nELEMENTARY vreal {name}({}) {{", parameters.join(", "));
        let mut printer = Printer { program, lanes, declared: vec![false; program.types.len()], out };
        printer.block(body, 1);
        out = format!("{}  return {};\n}}\n", printer.out, printer.operand(*value));
    }
    out
}

fn elementary_name(function: Function) -> String {
    format!("own_{function:?}").to_lowercase()
}

struct Printer<'a> {
    program: &'a Program,
    lanes: usize,
    /// For each register, whether its declaration has been printed.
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
                    Type::Unsigned => "vuint ",
                    Type::Index => "uint ",
                };
                format!("{declaration}r{to} = {};", self.expression(op, kind, &operands, &texts))
            }
            Statement::Write { value, mask, .. } => {
                let is_int = self.program.type_of(*value) == Type::Int;
                let value = if is_int { format!("as_vreal(to_vbits({b}))") } else { b.into() };
                match mask {
                    Operand::Mask(true) => format!("MEMORY(item, {a}) = {value};"),
                    _ => format!("MEMORY(item, {a}) = {c} ? {value} : MEMORY(item, {a});"),
                }
            }
            Statement::Store { buffer, column, .. } => {
                let verb = if self.program.type_of(*column) == Type::Index { "store" } else { "scatter" };
                format!("{verb}_{}(item, {a}, {b}, {c});", self.program.interface.buffers[*buffer].name)
            }
            Statement::If { .. } => format!("if (any_lane({a})) {{"),
            Statement::For { index: i, .. } => {
                format!("NO_UNROLL for (uint r{i} = {a}; r{i} < {b}; r{i}++) {{")
            }
            Statement::BreakUnless(_) => format!("if (!any_lane({a})) break;"),
            Statement::Call(routine) => format!("CALL(routine{routine});"),
        }
    }

    fn expression(&self, op: &Op, kind: Type, operands: &[Operand], texts: &[String]) -> String {
        let [a, b, c] = std::array::from_fn(|index| texts.get(index).map_or("", String::as_str));
        let infix = |operator| format!("{a} {operator} {b}");
        let call = |name| format!("{name}({})", texts.join(", "));
        let first = operands.first().map(|&operand| self.program.type_of(operand));
        // Unsigned vectors are 32 bits wide even where masks are 64, so masks are converted for them.
        let compare = |operator| match first {
            Some(Type::Unsigned) => format!("to_vint({})", infix(operator)),
            _ => infix(operator),
        };
        match op {
            Op::Copy => a.into(),
            Op::Neg => format!("-({a})"),
            Op::Add => infix("+"),
            Op::Sub => infix("-"),
            Op::Mul => infix("*"),
            Op::Div => call("DIVIDE"),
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
            Op::MinNumber => call("fmin"),
            Op::MaxNumber => call("fmax"),
            Op::Sqrt => call("sqrt"),
            Op::Rsqrt => call("RSQRT"),
            Op::Reciprocal => call("RECIPROCAL"),
            Op::Floor => call("floor"),
            Op::Library(function) => format!("each_{}({a}, {})", function.name(), texts[texts.len() - 1]),
            Op::Elementary(function) => format!("{}({})", elementary_name(*function), texts.join(", ")),
            Op::HighWord => call("HIGH_WORD"),
            Op::LowWord => call("LOW_WORD"),
            Op::WithHighWord => call("WITH_HIGH_WORD"),
            Op::RoughReciprocal => call("rough_reciprocal"),
            Op::Log2 => call("fixed_log2"),
            Op::Exp2 => call("fixed_exp2"),
            Op::Less => compare("<"),
            Op::LessOrEqual => compare("<="),
            Op::Equal => compare("=="),
            Op::NotEqual => compare("!="),
            Op::And => infix("&"),
            Op::Or => infix("|"),
            Op::Not => format!("!{a}"),
            Op::Xor => infix("^"),
            Op::MulHigh => call("mul_hi"),
            Op::ShiftLeft(bits) => format!("{a} << {bits}"),
            Op::ShiftRight(bits) => format!("{a} >> {bits}"),
            Op::Select if kind == Type::Unsigned => format!("to_int32({a}) ? {b} : {c}"),
            Op::Select => format!("{a} ? {b} : {c}"),
            Op::Broadcast => format!("(vint)((lane_int){a})"),
            Op::ToReal => call("to_vreal"),
            Op::Reinterpret if kind == Type::Int => format!("to_vint(as_int32({a}))"),
            Op::Reinterpret => format!("as_vuint(to_int32({a}))"),
            Op::Word => format!("item->words[{a}]"),
            Op::Data if first == Some(Type::Index) => {
                format!("(vreal)(item->data[{a}])")
            }
            Op::Data => format!("gather(item->data, {a})"),
            Op::Table { word, part } => {
                format!("table(item->data, item->words + {word}, {}, {a})", *part as u8)
            }
            Op::Read if kind == Type::Int => format!("to_vint(as_vbits(MEMORY(item, {a})))"),
            Op::Read => format!("MEMORY(item, {a})"),
            Op::Load(buffer) => format!("load_{}(item, {a})", self.program.interface.buffers[*buffer].name),
            Op::Argument(argument) => format!("item->{}", self.program.interface.arguments[*argument]),
        }
    }

    fn operand(&self, operand: Operand) -> String {
        let wide = |kind, text: String| if self.lanes == 1 { text } else { format!("({kind})({text})") };
        match (operand, self.program.float) {
            (Operand::Register(register), _) => format!("r{register}"),
            (Operand::Real(value), float) if !float.round(value).is_finite() => {
                let name = if value.is_nan() { "NAN" } else { "INFINITY" };
                wide("vreal", format!("(real){}{name}", if value < 0.0 { "-" } else { "" }))
            }
            (Operand::Real(value), Float::F32) => wide("vreal", format!("{:?}f", value as f32)),
            (Operand::Real(value), Float::F64) => wide("vreal", format!("{value:?}")),
            (Operand::Uniform(slot), _) => wide("vreal", format!("u{slot}")),
            (Operand::Int(value), _) => wide("vint", value.to_string()),
            (Operand::Unsigned(value), _) => wide("vuint", format!("{value}u")),
            (Operand::Mask(value), _) => if value { "ALL" } else { "NONE" }.into(),
            (Operand::Index(index), _) => format!("{index}u"),
        }
    }
}
