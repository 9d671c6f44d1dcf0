//! The limits of a model's size. `docs/limits.md` lists them.

pub(crate) const STATES: usize = 10_000;
pub(crate) const DISCRETE: usize = 100_000;
/// Each event of a family counts.
pub(crate) const EVENTS: usize = 10_000;
/// The constants, the parameters, the named expressions, the reactions, and the numbers in files. Each element counts.
pub(crate) const ELEMENTS: usize = 2_000_000;
/// The values that a sweep adds to its results. Each element counts.
pub(crate) const VALUES: usize = 100_000;
/// The derivatives of the constraints by the algebraic states that are not zero by structure.
pub(crate) const CONSTRAINT_SLOPES: usize = 1_000_000;
pub(crate) const FUNCTIONS: usize = 10_000;
/// The bytes in a function's body, with its calls written out.
pub(crate) const FUNCTION_LENGTH: usize = 1_000_000;
pub(crate) const TABLES: usize = 1_000;
/// The points of all tables together.
pub(crate) const TABLE_POINTS: usize = 1_000_000;
/// The files in a chain of `model` keys.
pub(crate) const BASE_MODELS: usize = 16;
/// The bytes of a file that the key `model` names, and of all the files of an SBML model together.
pub(crate) const MODEL_BYTES: usize = 32 << 20;
