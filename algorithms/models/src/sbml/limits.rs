//! The limits of an SBML model's size. `docs/limits.md` lists them.

use super::fault::{At, Result};
use super::math::Math;

pub(super) const FILES: usize = 64;
/// The nesting of XML elements, and that of a formula.
pub(super) const DEPTH: usize = 500;
/// The elements of one file.
pub(super) const ELEMENTS: usize = 2_000_000;
/// The attributes of one element. The parser compares each with all the others.
pub(super) const ATTRIBUTES: usize = 64;
/// The namespaces that are declared around one element. The parser copies them at each declaration.
pub(super) const NAMESPACES: usize = 64;
/// The elements of one file that declare namespaces.
pub(super) const DECLARATIONS: usize = 200_000;
/// The characters of an id, and of a namespace.
pub(super) const ID_LENGTH: usize = 1_000;
/// The nesting of submodels, and the length of a chain of replacements.
pub(super) const SUBMODEL_DEPTH: usize = 32;
/// The elements and terms of a model, with its submodels and inlined functions written out.
const SIZE: usize = 4_000_000;

/// How much of a model has been written out so far.
#[derive(Default)]
pub(super) struct Budget(usize);

impl Budget {
    pub(super) fn charge(&mut self, size: usize, at: At) -> Result<()> {
        self.0 = self.0.saturating_add(size);
        at.within(self.0, SIZE, "elements and terms, with submodels and functions written out,")
    }

    /// Gives `math` back if walking it is affordable, in time and in stack.
    pub(super) fn admit(&mut self, math: Math, at: At) -> Result<Math> {
        at.within(math.depth(), DEPTH, "levels of nesting in a formula")?;
        self.charge(math.size(), at).map(|()| math)
    }
}
