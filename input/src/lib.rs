//! Errors in what a user wrote, and reading TOML so that each error has a place.
//!
//! Validation knows only the [`Key`] of the value at fault, so builders and files share it. A
//! [`Document`] later turns that key into a line and a column.

mod document;
mod error;
mod value;

pub use document::{Document, MAX_FILE_BYTES};
pub use error::{InputError, InputErrorKind, Key, Location, choose, suggestion, within};
pub use value::{Table, Value};
