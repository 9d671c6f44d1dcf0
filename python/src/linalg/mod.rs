//! The tasks of linear algebra. With `keep`, a result is a resident operand in place of an array.

pub mod decompositions;
pub mod direct;
pub mod iterative;
pub mod operand;
pub mod products;
pub mod transfers;
