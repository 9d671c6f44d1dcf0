//! Operands and results: in host memory, resident on devices, or shared with the application.

pub mod csr;
mod dimensions;
mod element;
mod keep;
mod matrix;
mod operand;
mod resident;
mod result;
mod shared;
mod storable;
mod transfer;
mod vector;

pub use dimensions::{Dimensions, Layout};
pub use element::{Element, Plain};
pub use keep::{Keep, Keepable, keep};
pub use matrix::Matrix;
pub use operand::{MatrixOperand, MatrixOperandExt, VectorOperand, VectorOperandExt, host_bytes};
pub use resident::Resident;
pub use result::ResultArray;
pub use shared::{AdoptedQueue, AdoptedQueueExt, SharedBuffer};
pub use storable::{IntoStorable, Storable};
pub use transfer::{Download, Export, Upload, download, export, upload};
pub use vector::Vector;
