//! The header of a Matrix Market file: its banner, and its line of sizes.

use super::line::Line;
use crate::error::Result;

/// The most rows, columns or listed entries, as in a `CsrMatrix`.
const MAX_SIZE: usize = i32::MAX as usize;

/// What a line after the header holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    /// A row, a column and a value.
    Coordinate,
    /// A row and a column, where the value is 1.
    Pattern,
    /// The next value, down each column in turn.
    Array,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Symmetry {
    General,
    Symmetric,
    SkewSymmetric,
}

pub(super) struct Header {
    pub(super) layout: Layout,
    pub(super) symmetry: Symmetry,
    /// The banner's word for the symmetry, for messages.
    pub(super) symmetry_name: &'static str,
    pub(super) rows: usize,
    pub(super) columns: usize,
    /// How many lines of entries it promises.
    pub(super) entry_lines: u64,
}

impl Header {
    pub(super) fn parse(banner: Line<'_>, sizes: Option<Line<'_>>) -> Result<Self> {
        banner.keyword(1, "object", &[("matrix", ())])?;
        let (_, format) =
            banner.keyword(2, "format", &[("coordinate", Layout::Coordinate), ("array", Layout::Array)])?;
        let fields = [("real", format), ("integer", format), ("pattern", Layout::Pattern)];
        let (_, layout) =
            banner.keyword(3, "field", if format == Layout::Array { &fields[..2] } else { &fields })?;
        let symmetries = [
            ("general", Symmetry::General),
            ("symmetric", Symmetry::Symmetric),
            ("skew-symmetric", Symmetry::SkewSymmetric),
            // A real matrix is its own conjugate.
            ("hermitian", Symmetry::Symmetric),
        ];
        let (symmetry_name, symmetry) = banner.keyword(4, "symmetry", &symmetries)?;

        let truncated = "the file is truncated: the line with the sizes is missing";
        let sizes = sizes.ok_or_else(|| banner.error(banner.end(), truncated))?;
        match layout {
            Layout::Array => sizes.fields::<2>("rows and columns").map(drop)?,
            _ => sizes.fields::<3>("rows, columns and entries").map(drop)?,
        }
        let size = |position, noun| sizes.integer(sizes.field(position), noun, 0..=MAX_SIZE);
        let (rows, columns) = (size(0, "row count")?, size(1, "column count")?);
        if symmetry != Symmetry::General && rows != columns {
            let cause = format!("a {symmetry_name} matrix must be square, not {rows} × {columns}");
            return Err(sizes.error(sizes.field(0), cause));
        }
        let cells = rows as u64 * columns as u64;
        let entry_lines = match symmetry {
            _ if layout != Layout::Array => size(2, "entry count")? as u64,
            Symmetry::General => cells,
            Symmetry::Symmetric => (cells + rows as u64) / 2,
            Symmetry::SkewSymmetric => (cells - rows as u64) / 2,
        };
        Ok(Self { layout, symmetry, symmetry_name, rows, columns, entry_lines })
    }

    /// The row and column, from 0, of each value of an array. With symmetry, only the lower triangle's.
    pub(super) fn array_positions(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.columns).flat_map(move |column| {
            let first_row = match self.symmetry {
                Symmetry::General => 0,
                Symmetry::Symmetric => column,
                Symmetry::SkewSymmetric => column + 1,
            };
            (first_row..self.rows).map(move |row| (row, column))
        })
    }
}
