//! What is decided while a graph is built: indices, ranges, and expressions of constants.

use std::ops::Range;

use clotilla_input::{InputError, InputErrorKind, Key};

use super::template::{Call, Code, Instruction, Subscript, at_call};
use super::{Budget, MAX_RANK, Scope, Template, Values, element_name};

/// Above this, not every whole number is an `f64`.
const MAX_INDEX: f64 = (1u64 << 53) as f64;

impl Template<'_> {
    /// Charges `budget` for the expression with these values of its indices. It skips the innermost
    /// ranges' terms, so it is quick however long they are. Call it before the other methods, which
    /// have no limit of their own.
    pub fn measure(&self, scope: &Scope, indices: &[i64], budget: &mut Budget) -> Result<(), InputError> {
        let too_large = |limit| self.key.error(InputErrorKind::Limit, format!("the model passes {limit}"));
        budget.charge(0, self.code.size).map_err(too_large)?;
        if self.code.has_ranges { self.evaluator(scope, indices).measure(&self.code, budget) } else { Ok(()) }
    }

    /// Checks that every element which it uses exists, and gives `visit` each one's array and position.
    pub fn references(
        &self,
        scope: &Scope,
        indices: &[i64],
        mut visit: impl FnMut(usize, usize),
    ) -> Result<(), InputError> {
        self.evaluator(scope, indices).references(&self.code, &mut visit)
    }

    /// Its value, if it [is constant](Self::is_constant).
    pub fn value(&self, scope: &Scope, indices: &[i64]) -> Result<f64, InputError> {
        self.evaluator(scope, indices).number(&self.code)
    }

    pub(super) fn evaluator<'s>(&'s self, scope: &'s Scope, indices: &[i64]) -> Evaluator<'s> {
        let indices = self.indices.iter().copied().zip(indices.iter().copied()).collect();
        Evaluator { indices, ..Evaluator::new(&self.key, scope) }
    }
}

/// Runs code with values for its indices. Only nesting recurses, so a range of any length is safe.
pub(super) struct Evaluator<'s> {
    pub(super) key: &'s Key,
    pub(super) scope: &'s Scope,
    /// The name and the value of each index that is in force, the outermost first.
    pub(super) indices: Vec<(&'s str, i64)>,
    stack: Vec<f64>,
    /// The constant arguments of the calls that are under way.
    arguments: Vec<f64>,
}

type Ranges = [Subscript<String, Code>];
type Done = Result<(), InputError>;

impl<'s> Evaluator<'s> {
    pub(super) fn new(key: &'s Key, scope: &'s Scope) -> Self {
        Self { key, scope, indices: Vec::new(), stack: Vec::new(), arguments: Vec::new() }
    }

    /// The value of code that does not vary.
    pub(super) fn number(&mut self, code: &'s Code) -> Result<f64, InputError> {
        for (instruction, offset) in &code.instructions {
            let value = self.run(instruction, *offset)?;
            self.stack.push(value);
        }
        Ok(self.pop())
    }

    /// Takes an instruction's operands off the stack, and gives its value.
    pub(super) fn run(&mut self, instruction: &'s Instruction, offset: usize) -> Result<f64, InputError> {
        Ok(match *instruction {
            Instruction::Number(value) => value,
            Instruction::Index(depth) => self.indices[depth].1 as f64,
            Instruction::Element(array, ref indices) => match &self.scope.arrays()[array].values {
                Values::Constants(values) => values[self.position(array, indices, offset)?],
                Values::Nodes(_) => unreachable!("constant code reads only constants"),
            },
            Instruction::Table(_) | Instruction::Capture | Instruction::VaryingArgument(_) => {
                unreachable!("constant code reads nothing that varies")
            }
            Instruction::ConstantArgument(place) => self.arguments[place],
            Instruction::Call(ref call) => self.enter(call, offset, |this| this.number(&call.body))?,
            Instruction::Apply(function) => {
                let mut operands = [0.0; 3];
                operands[..function.arity()].iter_mut().rev().for_each(|operand| *operand = self.pop());
                function.evaluate(operands)
            }
            Instruction::Reversed(function) => function.evaluate([self.pop(), self.pop(), 0.0]),
            Instruction::Fold(function, count) => {
                let operands = self.stack.drain(self.stack.len() - count..);
                operands.reduce(|best, other| function.evaluate([best, other, 0.0])).unwrap_or(f64::NAN)
            }
            Instruction::Modulo => {
                let (divisor, dividend) = (self.pop(), self.pop());
                dividend - divisor * (dividend / divisor).floor()
            }
            Instruction::Choice(ref parts) => {
                let branch = self.branch(parts)?;
                self.number(branch)?
            }
            Instruction::Reduction(ref reduction) => {
                let mut total = reduction.identity;
                self.each(&reduction.ranges, &mut |this| {
                    total = reduction.function.evaluate([total, this.number(&reduction.body)?, 0.0]);
                    Ok(())
                })?;
                total
            }
        })
    }

    /// Runs `body` with the constant arguments of `call` in force.
    pub(super) fn enter<T>(
        &mut self,
        call: &'s Call,
        offset: usize,
        body: impl FnOnce(&mut Self) -> Result<T, InputError>,
    ) -> Result<T, InputError> {
        let constants = call.arguments.iter().filter(|argument| !argument.varies);
        let values = constants.map(|argument| self.number(argument)).collect::<Result<Vec<_>, _>>()?;
        let outer = self.arguments.len();
        self.arguments.extend(values);
        let result = body(self).map_err(|error| at_call(&error, &call.name, &self.key.byte(offset)));
        self.arguments.truncate(outer);
        result
    }

    fn pop(&mut self) -> f64 {
        self.stack.pop().unwrap_or_else(|| unreachable!("parsed code has all its operands"))
    }

    /// The branch that an `if` takes, whose condition does not vary.
    pub(super) fn branch(&mut self, parts: &'s [Code; 3]) -> Result<&'s Code, InputError> {
        Ok(&parts[if self.number(&parts[0])? == 0.0 { 2 } else { 1 }])
    }

    /// The position of an element in the scope's array with this number.
    pub(super) fn position(
        &mut self,
        array: usize,
        indices: &'s [Code],
        offset: usize,
    ) -> Result<usize, InputError> {
        let (array, mut values) = (&self.scope.arrays()[array], [0; MAX_RANK]);
        for (value, index) in values.iter_mut().zip(indices) {
            *value = self.whole(index, offset, || format!("an index of `{}`", array.name))?;
        }
        let values = &values[..indices.len()];
        array.shape.position(values).ok_or_else(|| {
            let (element, known) = (element_name(&array.name, values), array.shape.describe(&array.name));
            let message = format!("`{element}` is out of range{}: {known}", self.context());
            self.key.byte(offset).error(InputErrorKind::Shape, message)
        })
    }

    /// The value of `code`, which must be a whole number. `subject` says what it is, for the error.
    fn whole(
        &mut self,
        code: &'s Code,
        offset: usize,
        subject: impl Fn() -> String,
    ) -> Result<i64, InputError> {
        let value = self.number(code)?;
        if value.abs() <= MAX_INDEX && value as i64 as f64 == value {
            return Ok(value as i64);
        }
        let (kind, found, cause) = if value.abs() > MAX_INDEX {
            (InputErrorKind::Limit, format!("{value:e}"), "beyond the limit of 2^53")
        } else {
            (InputErrorKind::Invalid, value.to_string(), "not a whole number")
        };
        let message = format!("{} is {found}{}, which is {cause}", subject(), self.context());
        Err(self.key.byte(offset).error(kind, message))
    }

    /// For a message: the values of the indices, such as " at i = 3, j = 0".
    fn context(&self) -> String {
        let named = self.indices.iter().filter(|(name, _)| !name.is_empty());
        let values: Vec<_> = named.map(|(name, value)| format!("{name} = {value}")).collect();
        if values.is_empty() { String::new() } else { format!(" at {}", values.join(", ")) }
    }

    fn range(&mut self, subscript: &'s Subscript<String, Code>) -> Result<Range<i64>, InputError> {
        let Subscript { name, from, to, offset } = subscript;
        let Some(to) = to else {
            return self.whole(from, *offset, || "an index".into()).map(|only| only..only + 1);
        };
        let from = self.whole(from, *offset, || format!("the start of the range of `{name}`"))?;
        Ok(from..self.whole(to, *offset, || format!("the end of the range of `{name}`"))?.max(from))
    }

    /// Runs `body` for each combination of values in `ranges`, with the last one fastest.
    pub(super) fn each(&mut self, ranges: &'s Ranges, body: &mut dyn FnMut(&mut Self) -> Done) -> Done {
        let Some((first, inner)) = ranges.split_first() else { return body(self) };
        for value in self.range(first)? {
            self.indices.push((&first.name, value));
            self.each(inner, body)?;
            self.indices.pop();
        }
        Ok(())
    }

    /// Charges `budget` for the ranges in `code`.
    fn measure(&mut self, code: &'s Code, budget: &mut Budget) -> Done {
        for (instruction, offset) in code.instructions.iter().take_while(|_| code.has_ranges) {
            match instruction {
                Instruction::Element(_, indices) => {
                    indices.iter().try_for_each(|it| self.measure(it, budget))?
                }
                Instruction::Choice(parts) if parts[0].varies => {
                    parts.iter().try_for_each(|part| self.measure(part, budget))?;
                }
                Instruction::Choice(parts) => {
                    self.measure(&parts[0], budget)?;
                    let branch = self.branch(parts)?;
                    self.measure(branch, budget)?;
                }
                Instruction::Call(call) => {
                    call.arguments.iter().try_for_each(|argument| self.measure(argument, budget))?;
                    self.enter(call, *offset, |this| this.measure(&call.body, budget))?;
                }
                Instruction::Reduction(it) => self.measure_ranges(&it.ranges, Some(&it.body), budget)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Charges `budget` for the values in `ranges`, and for `body` at each of them.
    pub(super) fn measure_ranges(
        &mut self,
        ranges: &'s Ranges,
        body: Option<&'s Code>,
        budget: &mut Budget,
    ) -> Done {
        let Some((first, inner)) = ranges.split_first() else {
            return body.map_or(Ok(()), |body| self.measure(body, budget));
        };
        first.ends().try_for_each(|end| self.measure(end, budget))?;
        let Range { start, end } = self.range(first)?;
        let size = inner.first().map_or(body.map_or(0, |body| body.size), Subscript::size);
        budget.charge(end.abs_diff(start), end.abs_diff(start).saturating_mul(size)).map_err(|limit| {
            let message = format!("the range {start}..{end}{} takes the model past {limit}", self.context());
            self.key.byte(first.offset).error(InputErrorKind::Limit, message)
        })?;
        if !inner.is_empty() || body.is_some_and(|body| body.has_ranges) {
            self.each(&ranges[..1], &mut |this| this.measure_ranges(inner, body, budget))?;
        }
        Ok(())
    }

    fn references(&mut self, code: &'s Code, visit: &mut dyn FnMut(usize, usize)) -> Done {
        for (instruction, offset) in &code.instructions {
            match instruction {
                Instruction::Element(array, indices) => {
                    visit(*array, self.position(*array, indices, *offset)?)
                }
                Instruction::Choice(parts) if parts[0].varies => {
                    parts.iter().try_for_each(|part| self.references(part, visit))?;
                }
                Instruction::Choice(parts) => {
                    let branch = self.branch(parts)?;
                    self.references(branch, visit)?;
                }
                Instruction::Call(call) => {
                    call.arguments.iter().try_for_each(|argument| self.references(argument, visit))?;
                    self.enter(call, *offset, |this| this.references(&call.body, visit))?;
                }
                Instruction::Reduction(it) => {
                    self.each(&it.ranges, &mut |this| this.references(&it.body, visit))?
                }
                _ => {}
            }
        }
        Ok(())
    }
}
