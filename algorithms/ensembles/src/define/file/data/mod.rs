//! `[data]` in a sweep file.

mod headings;
mod rows;
mod section;

pub(super) use section::DataFile;
