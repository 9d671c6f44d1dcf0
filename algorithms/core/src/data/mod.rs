//! Operands and results: in host memory, resident on devices, or shared with the application.

#[path = "csr/matrix.rs"]
pub mod csr;
#[path = "matrix.rs"]
mod dense;
mod element;
#[path = "result.rs"]
mod made;
mod operand;
mod resident;
#[path = "csr/row_blocks.rs"]
pub mod schedule;
mod shared;
mod transfer;

pub use dense::Dimensions;
pub use dense::{Layout, Matrix, Vector};
pub use element::Element;
pub use element::Plain;
pub use made::Made;
pub use made::{Keep, Keepable};
pub use operand::host_bytes;
pub use operand::{MatrixOperand, VectorOperand};
pub use resident::{IntoStorable, Resident, Storable};
pub use shared::{AdoptedQueue, SharedBuffer};
pub use transfer::{Download, Export, Upload, download, export, upload};
