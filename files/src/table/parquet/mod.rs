//! Results as Parquet.

mod decode;
mod encode;
mod error;

pub(crate) use decode::ParquetReader;
pub(crate) use encode::ParquetEncoder;
