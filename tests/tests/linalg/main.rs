//! Linear algebra, against plain loops.

mod gemv;
