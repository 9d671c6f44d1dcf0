//! Preconditioners that are built once, time stepping, products of sparse matrices, and their eigenpairs.
//!
//! [`CsrMatrix`](crate::CsrMatrix), [`Spmv`](crate::Spmv) and [`IterativeSolve`](crate::IterativeSolve) are in
//! the crate's root.
//!
//! ```
//! use clotilla::sparse::Precondition;
//! use clotilla::{CsrMatrix, IterativeSolve, Preconditioner, Scheduler};
//!
//! # futures::executor::block_on(async {
//! let scheduler = Scheduler::builder().start().await?;
//! let links = (1..1000).flat_map(|row| [(row - 1, row, -1.0), (row, row - 1, -1.0)]);
//! let a = CsrMatrix::from_triplets(1000, 1000, links.chain((0..1000).map(|row| (row, row, 2.0))))?;
//! let a = scheduler.upload(a).await?;
//!
//! let multigrid = scheduler.submit(Precondition::new(&a, Preconditioner::Amg)).await?;
//! let solution = scheduler.submit(IterativeSolve::cg(&a, vec![1.0; 1000]).preconditioned_by(&multigrid)).await?;
//! assert!(solution.converged() && solution.iterations() < 15);
//! # Ok::<(), clotilla::Error>(()) }).unwrap();
//! ```

pub use clotilla_linalg::{
    Eigenpairs, IterativeSolveMany, Precondition, ResidentPreconditioner, SingularTriplets, Solutions,
    SparseEigen, SparseSvd, Spgemm, Spmm, Transpose, UpdateValues,
};
