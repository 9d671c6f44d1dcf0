//! Printing a program as OpenCL C.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::elementary::definition;
use crate::ir::predicate::predicate;
use crate::ir::program::{Operand, Statement, walk};
use crate::ir::{Address, Op, Program, Type};
use crate::{Float, Function};

/// The most statements of a branch that vectors run even if no lane takes it.
const MAX_SHORT_BRANCH: usize = 20;

/// The routines of `program`, and then its body as the function `run`, for this many `lanes`.
pub fn functions(program: &Program, lanes: usize) -> String {
    print(program, lanes, false)
}

/// As [`functions`] with one lane, but each `f64` that does not fit in an instruction is read from constant memory.
/// It needs [`PTX`](super::PTX).
pub fn functions_with_loaded_numbers(program: &Program) -> String {
    print(program, 1, true)
}

fn print(program: &Program, lanes: usize, loads_numbers: bool) -> String {
    let predicated;
    let program = if lanes == 1 {
        program
    } else {
        predicated = predicate(program);
        &predicated
    };
    let mut printer = Printer {
        program,
        lanes,
        loads_numbers,
        declared: vec![false; program.types.len()],
        out: String::new(),
    };

    printer.out = callees(program, lanes, loads_numbers);
    let uniforms: String = (0..program.uniforms).map(|slot| format!(", real u{slot}")).collect();
    for (number, routine) in program.routines.iter().enumerate().filter(|(_, it)| !it.body.is_empty()) {
        let parameters = String::from_iter(routine.parameters.iter().map(|&it| printer.parameter(it)));
        let signature =
            format!("__attribute__((noinline)) void routine{number}(ROUTINE_PARAMETERS{parameters})");
        printer.function(&signature, "\n  ROUTINE_START;", &routine.body);
    }
    let start = if program.parts > 1 { "\n  uint votes = 0;" } else { "" };
    printer.function(&format!("INLINE void run(const Item *item{uniforms})"), start, &program.body);
    printer.out
}

/// The definitions of the mathematical functions that `program` calls.
fn callees(program: &Program, lanes: usize, loads_numbers: bool) -> String {
    let (mut library, mut elementary, mut out) = (BTreeSet::new(), BTreeSet::new(), String::new());
    for block in program.blocks() {
        walk(block, &mut |statement| match statement {
            Statement::Let { op: Op::Library(function), .. } => _ = library.insert(*function),
            Statement::Let { op: Op::Elementary(function), .. } => _ = elementary.insert(*function),
            _ => {}
        });
    }
    if program.uses(|op| matches!(op, Op::Philox(_) | Op::Normal(_) | Op::Exponential)) {
        out.push_str(include_str!("random.cl"));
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
        let (callees, name) = (callees(program, lanes, loads_numbers), elementary_name(function));
        let _ = writeln!(out, "{callees}\nELEMENTARY vreal {name}({}) {{", parameters.join(", "));
        let mut printer =
            Printer { program, lanes, loads_numbers, declared: vec![false; program.types.len()], out };
        printer.block(body, 1);
        out = format!("{}  return {};\n}}\n", printer.out, printer.operand(*value));
    }
    out
}

fn elementary_name(function: Function) -> String {
    format!("own_{function:?}").to_lowercase()
}

/// Whether a predicated branch costs less to run than to test for, in time and in the time to build.
fn is_short(body: &[Statement]) -> bool {
    let mut cost = 0;
    walk(body, &mut |statement| {
        cost += match statement {
            Statement::Let {
                op: Op::Library(_) | Op::Elementary(_) | Op::Table { .. } | Op::Load(_) | Op::Philox(_),
                ..
            } => MAX_SHORT_BRANCH + 1,
            Statement::Let { .. } | Statement::Write { .. } | Statement::If { .. } => 1,
            _ => MAX_SHORT_BRANCH + 1,
        };
    });
    cost <= MAX_SHORT_BRANCH
}

/// What comes before the name where a register of this type is declared.
fn declaration(kind: Type) -> &'static str {
    match kind {
        Type::Real => "vreal ",
        Type::Int | Type::Mask => "vint ",
        Type::Unsigned => "vuint ",
        Type::Index => "uint ",
    }
}

struct Printer<'a> {
    program: &'a Program,
    lanes: usize,
    /// Whether long numbers are read from constant memory.
    loads_numbers: bool,
    /// For each register, whether its declaration has been printed.
    declared: Vec<bool>,
    out: String,
}

impl Printer<'_> {
    fn function(&mut self, signature: &str, start: &str, body: &[Statement]) {
        let _ = writeln!(self.out, "\n{signature} {{{start}");
        self.block(body, 1);
        self.out.push_str("}\n");
    }

    fn block(&mut self, body: &[Statement], depth: usize) {
        // The register after which the latest random draw is named.
        let mut draw = 0;
        for (at, statement) in body.iter().enumerate() {
            let line = match statement {
                Statement::Let { to, op: op @ (Op::Philox(result) | Op::Normal(result)), operands } => {
                    let mut line = String::new();
                    if !statement.shares_draw(body[..at].last()) {
                        draw = *to;
                        let [kind, name] = if let Op::Philox(_) = op {
                            ["Words", "philox"]
                        } else {
                            ["Normals", "normal_pair"]
                        };
                        let operands: Vec<_> =
                            operands.iter().map(|&operand| self.operand(operand)).collect();
                        line = format!("const Random{kind} d{draw} = {name}({}); ", operands.join(", "));
                    }
                    line + &format!("{}r{to} = d{draw}.at[{result}];", declaration(self.program.types[*to]))
                }
                _ => self.statement(statement),
            };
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
                let declaration =
                    if std::mem::replace(&mut self.declared[*to], true) { "" } else { declaration(kind) };
                format!("{declaration}r{to} = {};", self.expression(op, kind, &operands, &texts))
            }
            Statement::Write { address, at, value, mask, .. } => {
                let place = self.place(*address, *at);
                let is_int = self.program.type_of(*value) == Type::Int;
                let value = if is_int { format!("as_vreal(to_vbits({b}))") } else { b.into() };
                match mask {
                    _ if let Some(array) = self.by_lanes(*address, *at) => {
                        format!("scatter_own({array}, {a}, {value}, {c});")
                    }
                    Operand::Mask(true) => format!("{place} = {value};"),
                    _ if self.lanes == 1 => format!("if ({c}) {place} = {value};"),
                    _ => format!("{place} = {c} ? {value} : {place};"),
                }
            }
            Statement::Store { buffer, column, .. } => {
                let verb = if self.program.type_of(*column) == Type::Index { "store" } else { "scatter" };
                format!("{verb}_{}(item, {a}, {b}, {c});", self.program.interface.buffers[*buffer].name)
            }
            Statement::If { body, .. } if self.lanes > 1 && is_short(body) => "{".into(),
            Statement::If { .. } => format!("if (any_lane({a})) {{"),
            Statement::For { index: i, step, .. } => {
                let advance = if *step == 1 { "++".into() } else { format!(" += {step}") };
                format!("NO_UNROLL for (uint r{i} = {a}; r{i} < {b}; r{i}{advance}) {{")
            }
            Statement::BreakUnless(_) => format!("if (!any_lane({a})) break;"),
            Statement::Call { routine, arguments } => {
                let arguments = String::from_iter(arguments.iter().map(|&it| format!(", {}", self.name(it))));
                format!("routine{routine}(ROUTINE_ARGUMENTS{arguments});")
            }
            Statement::Barrier => "BARRIER;".into(),
            Statement::Divide | Statement::Join => unreachable!("a shared program is synchronised first"),
        }
    }

    /// A register or a uniform, as it is declared.
    fn name(&self, operand: Operand) -> String {
        if let Operand::Uniform(slot) = operand { format!("u{slot}") } else { self.operand(operand) }
    }

    /// The declaration of one more of a routine's parameters.
    fn parameter(&self, operand: Operand) -> String {
        let is_uniform = matches!(operand, Operand::Uniform(_));
        let kind = if is_uniform { "real " } else { declaration(self.program.type_of(operand)) };
        format!(", {kind}{}", self.name(operand))
    }

    /// The index `at` plus a constant. The sum is signed, so that a compiler may assume that it does not wrap,
    /// and make the constant part of an instruction.
    fn subscript(&self, offset: usize, at: Operand) -> String {
        match at {
            Operand::Index(index) => self.operand(Operand::Index(offset + index)),
            _ => format!("{offset} + (int){}", self.operand(at)),
        }
    }

    /// The lane's own memory, `at` places after `address`.
    fn place(&self, address: Address, at: Operand) -> String {
        let memory = if self.program.arrays[address.array].is_local { "LOCAL" } else { "MEMORY" };
        let start = self.program.position(address);
        if self.program.type_of(at) == Type::Int {
            let last = self.program.last_place(address);
            return format!("{memory}(item, {start} + (int)min((uint){}, {last}u))", self.operand(at));
        }
        format!("{memory}(item, {})", self.subscript(start, at))
    }

    /// The start and the last place of an array, if each lane of a vector has its own subscript `at`.
    fn by_lanes(&self, address: Address, at: Operand) -> Option<String> {
        (self.lanes > 1 && self.program.type_of(at) == Type::Int).then(|| {
            format!("&{}, {}u", self.place(address, Operand::Index(0)), self.program.last_place(address))
        })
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
            Op::Philox(_) | Op::Normal(_) => unreachable!("a draw is printed with its block"),
            Op::Exponential => call("exponential_draw"),
            Op::ShiftLeft(bits) => format!("{a} << {bits}"),
            Op::ShiftRight(bits) => format!("{a} >> {bits}"),
            Op::Select if kind == Type::Unsigned => format!("to_int32({a}) ? {b} : {c}"),
            Op::Select => format!("{a} ? {b} : {c}"),
            Op::Broadcast => format!("(vint)((lane_int){a})"),
            Op::ToReal => call("to_vreal"),
            Op::ToInt => call("to_vint"),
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
            Op::LookUp(start) if kind == Type::Int => format!("gather_words(item->indices + {start}, {a})"),
            Op::Literal(start) if first == Some(Type::Int) => {
                format!("gather(item->literals + {start}, {a})")
            }
            Op::LookUp(start) => format!("item->indices[{}]", self.subscript(*start, operands[0])),
            Op::Literal(start) => format!("(vreal)(item->literals[{}])", self.subscript(*start, operands[0])),
            Op::Read(address) => {
                let real = match self.by_lanes(*address, operands[0]) {
                    Some(array) => format!("gather_own({array}, {a})"),
                    None => self.place(*address, operands[0]),
                };
                if kind == Type::Int { format!("to_vint(as_vbits({real}))") } else { real }
            }
            Op::Part => "PART".into(),
            Op::Vote => format!("vote(item, ++votes, {a})"),
            Op::Load(buffer) if first == Some(Type::Int) => {
                format!("gather_{}(item, {a})", self.program.interface.buffers[*buffer].name)
            }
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
            (Operand::Real(value), Float::F64) if self.loads_numbers && value.to_bits() as u32 != 0 => {
                format!("{}LOADED({:?})", if value < 0.0 { "-" } else { "" }, value.abs())
            }
            (Operand::Real(value), Float::F64) => wide("vreal", format!("{value:?}")),
            (Operand::Uniform(slot), _) => wide("vreal", format!("u{slot}")),
            (Operand::Int(value), _) => wide("vint", value.to_string()),
            (Operand::Unsigned(value), _) => wide("vuint", format!("{value}u")),
            (Operand::Mask(value), _) => if value { "ALL" } else { "NONE" }.into(),
            (Operand::Index(index), _) => format!("{index}u"),
        }
    }
}
