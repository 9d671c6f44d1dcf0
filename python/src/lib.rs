//! `clotilla._native`, the extension module under the Python package. `clotilla/_native.pyi` lists it.
//!
//! No thread that Rust starts ever calls into the interpreter. Whatever may take long is a `Pending`, which a
//! Python thread drives with the interpreter's lock released. So signals, forks and the interpreter's exit
//! stay Python's own business.
#![forbid(unsafe_code)]

mod array;
mod error;
mod fit;
mod keys;
mod linalg;
mod pending;
mod rows;
mod scheduler;
mod statistics;
mod sweep;
mod sweep_tasks;
mod table;

#[pyo3::pymodule(name = "_native")]
mod native {
    use std::ffi::OsString;

    use clotilla::Status;
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        error::{Error, InputError},
        fit::fit,
        linalg::{
            decompositions::{decompose, least_squares},
            direct::{determinants, factorize, invert_stack, solve, solve_stack},
            iterative::{eigenpairs, iterate, largest_singular_values, precondition},
            operand::Operand,
            products::{axpy, dot, matmul, matmul_stacks, matvec, norm, transpose},
            transfers::{download, upload},
        },
        pending::{Pending, Wakeups},
        rows::Rows,
        scheduler::{Scheduler, discover},
        statistics::Statistics,
        sweep::Sweep,
        sweep_tasks::{Chunks, prepare, reduce, run},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Each status's word, and whether it is a failure. A column of statuses holds places in this list.
    #[pyfunction]
    fn statuses() -> Vec<(&'static str, bool)> {
        Status::ALL.iter().map(|status| (status.as_str(), status.is_failure())).collect()
    }

    /// Runs the `clotilla` command, and gives its exit status.
    #[pyfunction]
    fn command(py: Python<'_>, arguments: Vec<OsString>, launcher: Vec<OsString>) -> u8 {
        py.detach(|| clotilla_cli::main(arguments, Some(launcher)))
    }
}
