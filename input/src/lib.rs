//! Reading what people type, so that each error has a cause and a place.
//!
//! A TOML file, or the input of any self-describing serde format, first becomes a [`Tree`]. Structs
//! that derive `Deserialize` are read from that, so every format gets the same spellings and the same
//! errors. Their fields use [`Number`], [`Count`] and [`Named`], which every format can write in full.
//!
//! Validation knows only the [`Key`] of the value at fault, so builders and files share it. A
//! [`Document`] later turns that key into a line and a column.

#[cfg(feature = "csv")]
pub mod csv;
mod document;
mod error;
mod fields;
mod key_order;
#[cfg(feature = "csv")]
mod named_files;
mod spelling;
mod tree;

pub use document::{Document, MAX_FILE_BYTES, place};
pub use error::{InputError, InputErrorKind, Key, Location, within};
pub use fields::{Count, Joined, ListOr, Named, Number, Pair, TableOr, TextOr};
pub use key_order::KeyOrder;
#[cfg(feature = "csv")]
pub use named_files::NamedFiles;
pub use spelling::{choose, compact, misspelt_input, suggestion};
pub use tree::Tree;
