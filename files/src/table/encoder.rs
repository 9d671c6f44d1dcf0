//! What a file format must do to be written in parallel.

use std::io::{self, Write};

use super::batch::Batch;

/// Encodes batches apart from the file, so that many can be encoded at once.
pub(crate) trait Encoder: Send + Sync + 'static {
    type Encoded: Send + 'static;

    fn encode(&self, batch: &Batch) -> io::Result<Self::Encoded>;

    /// Writes a complete file that holds `batches`, in their order.
    fn write(&self, file: impl Write + Send, batches: impl Iterator<Item = Self::Encoded>) -> io::Result<()>;
}
