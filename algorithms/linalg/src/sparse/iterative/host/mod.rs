//! The iterative methods on the host device.

mod bicgstab;
mod cg;
mod gmres;
mod preconditioner;
mod system;
mod workspace;

pub(super) use workspace::run;
