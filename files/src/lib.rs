//! The files of [`clotilla`]: results as CSV, Parquet and resumable run directories, members and doses files,
//! and Matrix Market.
//!
//! ```
//! use clotilla::{Axis, Model, Scheduler, Sweep};
//! use clotilla_files::ResultsWriter;
//!
//! # futures::executor::block_on(async {
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("decay.csv");
//! let scheduler = Scheduler::builder().start().await?;
//! let decay = Model::builder().parameter("k", 1.0).state("y", 1.0, "-k * y").build()?;
//! let sweep = Sweep::<f64>::new(decay, 0.0..1.0).vary("k", Axis::linspace(0.1, 5.0, 1000));
//!
//! let writer = ResultsWriter::create(path).await?;
//! let statistics = writer.write(&sweep.schema()?, scheduler.stream(sweep)).await?;
//! assert_eq!(statistics.member_count(), 1000);
//! # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
//! ```
//!
//! # Blocking
//!
//! The futures here are `Send`, need no particular executor and never block it. They encode on rayon's
//! global pool, so do not block on one from a thread of that pool. Dropping a future cancels its work.
//! Every function that is not async and is given a path blocks while it uses the file.
//!
//! # Features
//!
//! `parquet`, which is on by default, adds Parquet files and run directories.
#![forbid(unsafe_code)]

mod atomic_file;
mod background;
mod doses_file;
mod error;
mod location;
mod matrix_market;
mod members_file;
mod message;
mod results_reader;
#[cfg(feature = "parquet")]
mod run_directory;
mod table;

pub use atomic_file::AtomicFile;
pub use doses_file::DosesFile;
pub use error::Error;
pub use matrix_market::MatrixMarket;
pub use members_file::MembersFile;
pub use results_reader::ResultsReader;
#[cfg(feature = "parquet")]
pub use run_directory::{ParseShardError, Progress, RunDirectory, RunStatus, RunSummary, Shard, Solve};
#[doc(hidden)]
pub use table::in_memory;
pub use table::{Format, ResultsWriter, Value};
