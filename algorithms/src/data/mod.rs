//! Operands and results: in host memory, resident on devices, or shared with the application.

mod dense;
mod element;
mod made;
mod operand;
mod resident;
mod shared;
mod transfer;

pub(crate) use dense::Dimensions;
pub use dense::{Layout, Matrix, Vector};
pub use element::Element;
pub(crate) use element::Plain;
pub use made::Keep;
pub(crate) use made::Made;
pub(crate) use operand::host_bytes;
pub use operand::{MatrixOperand, VectorOperand};
pub use resident::{IntoStorable, Resident, Storable};
pub use shared::{AdoptedQueue, SharedBuffer};
pub use transfer::{Download, Export, Upload, download, export, upload};
