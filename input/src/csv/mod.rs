//! Small CSV tables as programs and spreadsheets save them.
//!
//! The delimiter, the decimal sign, a byte-order mark, line ends, quotes, titles above the header and
//! empty rows make no difference. What could be read in two ways is an [`Error`] with its line.

mod header;
mod lines;
mod matrix;
mod numbers;
mod reader;
mod text;

pub use lines::Error;
pub use matrix::Matrix;
pub use numbers::parse_number;
pub use reader::Reader;
pub(crate) use text::read_text_within;
pub use text::{decode, read_text};
