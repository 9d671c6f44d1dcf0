//! Adding an expression to a graph, with its ranges written out.

use clotilla_input::{InputError, InputErrorKind};

use super::evaluate::Evaluator;
use super::graph::MAX_OPERATIONS;
use super::template::{Code, Instruction, Reduction};
use super::{Allowed, Budget, Graph, Id, Node, Parsed, Scope, Template, Values};
use crate::Function::{self, *};
use crate::ir::TablePart;

impl Parsed<'_> {
    /// Adds the expression to `graph`, with its names as `scope` defines them.
    pub fn build(&self, graph: &mut Graph, scope: &Scope, budget: &mut Budget) -> Result<Id, InputError> {
        let template = self.resolve(scope, &[], Allowed::Anything, budget)?;
        template.measure(scope, &[], budget)?;
        template.build(graph, scope, &[])
    }

    /// The value of an expression of the constants in `scope`.
    pub fn value(&self, scope: &Scope, budget: &mut Budget) -> Result<f64, InputError> {
        let template = self.resolve(scope, &[], Allowed::Constants, budget)?;
        template.measure(scope, &[], budget)?;
        template.value(scope, &[])
    }
}

impl Template<'_> {
    /// Adds the expression to `graph`, with these values of its indices.
    pub fn build(&self, graph: &mut Graph, scope: &Scope, indices: &[i64]) -> Result<Id, InputError> {
        self.build_capturing(graph, scope, indices, &mut |_, id| id)
    }

    /// As [`build`](Self::build). `capture` gives the node for each `at_trigger(…)`, from that of its operand.
    pub fn build_capturing(
        &self,
        graph: &mut Graph,
        scope: &Scope,
        indices: &[i64],
        capture: &mut dyn FnMut(&mut Graph, Id) -> Id,
    ) -> Result<Id, InputError> {
        Expander { graph, capture, stack: Vec::new(), arguments: Vec::new(), sums: 0 }
            .node(&mut self.evaluator(scope, indices), &self.code)
    }
}

struct Expander<'g> {
    graph: &'g mut Graph,
    capture: &'g mut dyn FnMut(&mut Graph, Id) -> Id,
    stack: Vec<Id>,
    /// The arguments that vary, of the calls that are under way.
    arguments: Vec<Id>,
    /// How many sums the current instruction is inside.
    sums: usize,
}

impl Expander<'_> {
    fn node<'s>(&mut self, at: &mut Evaluator<'s>, code: &'s Code) -> Result<Id, InputError> {
        for (instruction, offset) in &code.instructions {
            let id = self.run(at, instruction, *offset)?;
            self.stack.push(id);
            if self.graph.node_count() > MAX_OPERATIONS {
                let message =
                    format!("the expressions have more than the limit of {MAX_OPERATIONS} operations");
                return Err(at.key.error(InputErrorKind::Limit, message));
            }
        }
        let [id] = self.pop();
        Ok(id)
    }

    /// Takes an instruction's operands off the stack, and gives its node.
    fn run<'s>(
        &mut self,
        at: &mut Evaluator<'s>,
        instruction: &'s Instruction,
        offset: usize,
    ) -> Result<Id, InputError> {
        Ok(match *instruction {
            Instruction::Element(array, ref indices)
                if let Values::Nodes(nodes) = &at.scope.arrays()[array].values =>
            {
                nodes[at.position(array, indices, offset)?]
            }
            Instruction::Reduction(ref reduction) if reduction.body.varies => self.reduce(at, reduction)?,
            Instruction::VaryingArgument(place) => self.arguments[place],
            Instruction::Call(ref call) => {
                let varying = call.arguments.iter().filter(|argument| argument.varies);
                let nodes = varying.map(|argument| self.node(at, argument)).collect::<Result<Vec<_>, _>>()?;
                let outer = self.arguments.len();
                self.arguments.extend(nodes);
                let id = at.enter(call, offset, |at| self.node(at, &call.body))?;
                self.arguments.truncate(outer);
                id
            }
            Instruction::Number(_)
            | Instruction::ConstantArgument(_)
            | Instruction::Index(_)
            | Instruction::Element(..)
            | Instruction::Reduction(_) => self.graph.constant(at.run(instruction, offset)?),
            Instruction::Apply(function) => {
                let first = self.stack.len() - function.arity();
                let operands = &self.stack[first..];
                let id = (self.zero_factor(function, operands))
                    .unwrap_or_else(|| self.graph.apply(function, operands));
                self.stack.truncate(first);
                id
            }
            Instruction::Reversed(function) => {
                let [a, b] = self.pop();
                self.graph.apply(function, &[b, a])
            }
            Instruction::Fold(function, count) => {
                let operands = self.stack.split_off(self.stack.len() - count);
                operands[1..]
                    .iter()
                    .fold(operands[0], |best, &other| self.graph.apply(function, &[best, other]))
            }
            Instruction::Modulo => {
                let [dividend, divisor] = self.pop();
                let quotient = self.graph.apply(Div, &[dividend, divisor]);
                let whole = self.graph.apply(Floor, &[quotient]);
                let multiple = self.graph.apply(Mul, &[divisor, whole]);
                self.graph.apply(Sub, &[dividend, multiple])
            }
            Instruction::Capture => {
                let [operand] = self.pop();
                (self.capture)(self.graph, operand)
            }
            Instruction::Table(table) => {
                let [at] = self.pop();
                self.graph.intern(Node::Table { table, part: TablePart::Value, at })
            }
            Instruction::Choice(ref parts) if parts[0].varies => {
                let operands =
                    [self.node(at, &parts[0])?, self.node(at, &parts[1])?, self.node(at, &parts[2])?];
                self.graph.apply(If, &operands)
            }
            Instruction::Choice(ref parts) => {
                let branch = at.branch(parts)?;
                self.node(at, branch)?
            }
        })
    }

    fn pop<const N: usize>(&mut self) -> [Id; N] {
        let first = self.stack.len() - N;
        let operands = std::array::from_fn(|operand| self.stack[first + operand]);
        self.stack.truncate(first);
        operands
    }

    /// Within a sum, the constant zero that makes a product or a quotient vanish. A constant matrix with
    /// zeros then gives sparse equations. Elsewhere the product stays, since it could be NaN.
    fn zero_factor(&self, function: Function, operands: &[Id]) -> Option<Id> {
        let vanishes = |zero, other| self.graph.value(zero) == Some(0.0) && self.graph.value(other).is_none();
        match (function, operands) {
            (Mul | Div, &[a, b]) if self.sums > 0 && vanishes(a, b) => Some(a),
            (Mul, &[a, b]) if self.sums > 0 && vanishes(b, a) => Some(b),
            _ => None,
        }
    }

    /// Combines a reduction's terms from the left, as they would be if they were written out.
    fn reduce<'s>(&mut self, at: &mut Evaluator<'s>, reduction: &'s Reduction) -> Result<Id, InputError> {
        let &Reduction { function, identity, ref ranges, ref body } = reduction;
        let mut total = None;
        self.sums += usize::from(function == Add);
        at.each(ranges, &mut |at| {
            let term = self.node(at, body)?;
            if self.graph.value(term) != Some(identity) {
                total = Some(total.map_or(term, |total| self.graph.apply(function, &[total, term])));
            }
            Ok(())
        })?;
        self.sums -= usize::from(function == Add);
        Ok(total.unwrap_or_else(|| self.graph.constant(identity)))
    }
}
