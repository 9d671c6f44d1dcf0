//! The iterative methods on the host device.

mod bicgstab;
mod cg;
mod gmres;
mod ilu;
mod row_scaling;
mod system;
mod workspace;
mod yielder;

pub(super) use workspace::run;
