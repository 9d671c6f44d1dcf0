//! The `parquet` crate's errors as I/O errors.

use std::io;

use ::parquet::errors::ParquetError;

/// Unwraps an I/O error, so that a full disk keeps its kind and its message.
pub(super) fn to_io_error(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
        other => other.into(),
    }
}
