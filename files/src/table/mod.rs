//! Rows of results, and the CSV and Parquet files that hold them.

mod batch;
pub(crate) mod csv;
mod encoder;
mod format;
pub(crate) mod headings;
pub mod in_memory;
mod log;
mod metadata;
#[cfg(feature = "parquet")]
pub(crate) mod parquet;
mod splitter;
mod starts;
mod statistics;
pub(crate) mod text;
mod value;
mod writer;

pub use format::Format;
pub(crate) use log::event_column;
pub use value::Value;
pub use writer::ResultsWriter;
#[cfg(feature = "parquet")]
pub(crate) use {batch::Batch, metadata::Metadata, splitter::Splitter, writer::BatchJob};
