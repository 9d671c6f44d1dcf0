//! An expression whose names have been looked up, and whose indices have no values yet.

use clotilla_input::Key;

use crate::Function;

/// An expression that can be built for any values of its indices, as for each element of a family.
#[derive(Debug)]
pub struct Template<'a> {
    /// Where the expression was written, for errors.
    pub(super) key: Key,
    /// The names of the indices that it is given.
    pub(super) indices: Vec<&'a str>,
    pub(super) code: Code<'a>,
}

/// Instructions for a stack, which leave one value on it.
#[derive(Debug, Default)]
pub(super) struct Code<'a> {
    /// Each instruction with its offset in the text.
    pub(super) instructions: Vec<(Instruction<'a>, usize)>,
    /// Whether it uses anything but numbers, constants and indices.
    pub(super) varies: bool,
    pub(super) has_ranges: bool,
    /// Its instructions and all those within them, but for those that ranges repeat.
    pub(super) size: u64,
}

#[derive(Debug)]
pub(super) enum Instruction<'a> {
    Number(f64),
    /// The value of the index at this depth, where 0 is the outermost.
    Index(usize),
    /// An element of the scope's array with this number.
    Element(usize, Vec<Code<'a>>),
    Apply(Function),
    /// A function of two operands, which are swapped first.
    Reversed(Function),
    /// A function of two operands, applied from the left over this many.
    Fold(Function, usize),
    /// `mod`, which becomes its spelling with `floor`, so that it switches as that does.
    Modulo,
    /// A look-up in the table with this number.
    Table(usize),
    /// `if`: the condition and the two branches.
    Choice(Box<[Code<'a>; 3]>),
    Reduction(Box<Reduction<'a>>),
}

/// `sum`, `prod`, `min` or `max` over ranges.
#[derive(Debug)]
pub(super) struct Reduction<'a> {
    pub(super) function: Function,
    /// Its value over an empty range.
    pub(super) identity: f64,
    pub(super) ranges: Vec<Subscript<'a, Code<'a>>>,
    pub(super) body: Code<'a>,
}

/// One index of a family or a reduction, with expressions of the type `E`.
#[derive(Clone, Debug)]
pub(super) struct Subscript<'a, E> {
    /// Empty if the index has one value and no name, as in `v[0]`.
    pub(super) name: &'a str,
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

impl<'a> Code<'a> {
    /// Adds an instruction. `varies` tells whether it reads something that is no constant itself.
    pub(super) fn push(&mut self, instruction: Instruction<'a>, offset: usize, varies: bool) {
        self.size += 1;
        self.varies |= varies;
        match &instruction {
            Instruction::Element(_, parts) => parts.iter().for_each(|part| self.include(part)),
            Instruction::Choice(parts) => parts.iter().for_each(|part| self.include(part)),
            Instruction::Reduction(reduction) => {
                self.has_ranges = true;
                self.varies |= reduction.body.varies;
                self.size += reduction.ranges[0].size();
            }
            _ => {}
        }
        self.instructions.push((instruction, offset));
    }

    fn include(&mut self, part: &Self) {
        self.size += part.size;
        self.varies |= part.varies;
        self.has_ranges |= part.has_ranges;
    }
}

impl<E> Subscript<'_, E> {
    /// Its one or two expressions.
    pub(super) fn ends(&self) -> impl Iterator<Item = &E> {
        [&self.from].into_iter().chain(&self.to)
    }
}

impl Subscript<'_, Code<'_>> {
    pub(super) fn size(&self) -> u64 {
        self.ends().map(|end| end.size).sum()
    }
}
