//! An expression whose names have been looked up, and whose indices have no values yet.

use clotilla_input::{InputError, Key};

use crate::Function;

/// An expression that can be built for any values of its indices, as for each element of a family.
#[derive(Debug)]
pub struct Template<'a> {
    /// Where the expression was written, for errors.
    pub(super) key: Key,
    /// The names of the indices that it is given.
    pub(super) indices: Vec<&'a str>,
    pub(super) code: Code,
}

/// Instructions for a stack, which leave one value on it.
#[derive(Debug, Default)]
pub(super) struct Code {
    /// Each instruction with its offset in the text.
    pub(super) instructions: Vec<(Instruction, usize)>,
    /// Whether it uses anything but numbers, constants and indices.
    pub(super) varies: bool,
    pub(super) has_ranges: bool,
    /// Its instructions and all those within them, but for those that ranges repeat.
    pub(super) size: u64,
}

#[derive(Debug)]
pub(super) enum Instruction {
    Number(f64),
    /// The value of the index at this depth, where 0 is the outermost.
    Index(usize),
    /// An element of the scope's array with this number.
    Element(usize, Vec<Code>),
    Apply(Function),
    /// A function of two operands, which are swapped first.
    Reversed(Function),
    /// A function of two operands, applied from the left over this many.
    Fold(Function, usize),
    /// `mod`, which becomes its spelling with `floor`, so that it switches as that does.
    Modulo,
    /// A look-up in the table with this number.
    Table(usize),
    /// `at_trigger`, which stands for the value that its operand had earlier.
    Capture,
    /// `if`: the condition and the two branches.
    Choice(Box<[Code; 3]>),
    Reduction(Box<Reduction>),
    Call(Box<Call>),
    /// An argument that does not vary, by its place among those of all the calls that are under way.
    ConstantArgument(usize),
    /// The same, among the arguments that vary.
    VaryingArgument(usize),
}

/// A call of a user's function. Each call has its own body, since which arguments are constant decides
/// which may be indices, and which branches are built.
#[derive(Debug)]
pub(super) struct Call {
    pub(super) name: String,
    pub(super) arguments: Vec<Code>,
    pub(super) body: Code,
}

/// Moves an error in the body of the function `name` to the call at `key`, which is what caused it.
pub(super) fn at_call(error: &InputError, name: &str, key: &Key) -> InputError {
    key.error(error.kind(), format!("in the function `{name}`: {}", error.message()))
}

/// `sum`, `prod`, `min` or `max` over ranges.
#[derive(Debug)]
pub(super) struct Reduction {
    pub(super) function: Function,
    /// Its value over an empty range.
    pub(super) identity: f64,
    pub(super) ranges: Vec<Subscript<String, Code>>,
    pub(super) body: Code,
}

/// One index of a family or a reduction, with a name of the type `N` and expressions of the type `E`.
#[derive(Clone, Debug)]
pub(super) struct Subscript<N, E> {
    /// Empty if the index has one value and no name, as in `v[0]`.
    pub(super) name: N,
    pub(super) from: E,
    /// The end of the range, which is left out. None if the index has one value.
    pub(super) to: Option<E>,
    /// Its offset in the text.
    pub(super) offset: usize,
}

impl Template<'_> {
    /// The template of a number.
    pub fn of_number(value: f64, key: Key) -> Self {
        let code = Code { instructions: vec![(Instruction::Number(value), 0)], size: 1, ..Code::default() };
        Self { key, indices: Vec::new(), code }
    }

    /// Whether it uses only numbers, constants and indices.
    pub fn is_constant(&self) -> bool {
        !self.code.varies
    }
}

impl Code {
    /// Adds an instruction. `varies` tells whether it reads something that is no constant itself.
    pub(super) fn push(&mut self, instruction: Instruction, offset: usize, varies: bool) {
        self.size += 1;
        self.varies |= varies;
        match &instruction {
            Instruction::Element(_, parts) => parts.iter().for_each(|part| self.include(part)),
            Instruction::Choice(parts) => parts.iter().for_each(|part| self.include(part)),
            Instruction::Call(call) => {
                call.arguments.iter().chain([&call.body]).for_each(|part| self.include(part))
            }
            Instruction::Reduction(reduction) => {
                self.has_ranges = true;
                self.varies |= reduction.body.varies;
                self.size += reduction.ranges[0].size();
            }
            _ => {}
        }
        self.instructions.push((instruction, offset));
    }

    /// Adds the instructions of `part`, which leave one more value on the stack.
    pub(super) fn append(&mut self, part: Self) {
        self.include(&part);
        self.instructions.extend(part.instructions);
    }

    fn include(&mut self, part: &Self) {
        self.size += part.size;
        self.varies |= part.varies;
        self.has_ranges |= part.has_ranges;
    }
}

impl<N, E> Subscript<N, E> {
    /// Its one or two expressions.
    pub(super) fn ends(&self) -> impl Iterator<Item = &E> {
        [&self.from].into_iter().chain(&self.to)
    }
}

impl Subscript<String, Code> {
    pub(super) fn size(&self) -> u64 {
        self.ends().map(|end| end.size).sum()
    }
}
