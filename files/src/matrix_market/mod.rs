//! Matrix Market files of real matrices and vectors.

mod header;
mod line;
mod parse;

use std::io::{self, BufWriter, Write};
use std::path::Path;

use clotilla::{CsrMatrix, InputError, Matrix};

use crate::error::{Error, Result};

/// The matrix in a Matrix Market file.
///
/// The format may be `coordinate` or `array`, the field `real`, `integer` or `pattern`, and the symmetry
/// `general`, `symmetric`, `skew-symmetric` or `hermitian`, which for real values is `symmetric`.
///
/// Reading takes memory only for the entries that are there. A few bytes can claim two billion rows,
/// so check [`rows`](Self::rows) and [`columns`](Self::columns) before converting an untrusted file.
///
/// ```
/// # use clotilla_files::MatrixMarket;
/// let text = "%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 1 4\n2 1 -1\n";
/// let matrix = MatrixMarket::from_bytes(text)?.into_csr()?;
/// assert_eq!(matrix.get(0, 1), Some(-1.0));
/// # Ok::<(), clotilla_files::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct MatrixMarket {
    rows: usize,
    columns: usize,
    triplets: Vec<parse::Triplet>,
}

impl MatrixMarket {
    /// Reads a file, and blocks meanwhile.
    ///
    /// # Errors
    /// [`Error::Read`] if it cannot be read or has no banner, and [`Error::Malformed`] with the line and
    /// the column of any other mistake.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::parse(&std::fs::read(path).map_err(|cause| Error::read(path, cause))?, Some(path))
    }

    /// Reads a file's contents: UTF-8, or UTF-16 with a byte-order mark.
    ///
    /// # Errors
    /// [`Error::Malformed`], with the place of the mistake.
    pub fn from_bytes(bytes: impl AsRef<[u8]>) -> Result<Self> {
        Self::parse(bytes.as_ref(), None)
    }

    fn parse(bytes: &[u8], path: Option<&Path>) -> Result<Self> {
        let (header, triplets) = parse::parse(bytes, path)?;
        Ok(Self { rows: header.rows, columns: header.columns, triplets })
    }

    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// How many columns it has.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Each entry's row and column, from 0, and its value. Symmetry is written out, and an array's zeros
    /// are left out. Entries at one position add up.
    pub fn triplets(&self) -> impl ExactSizeIterator<Item = (usize, usize, f64)> {
        self.triplets.iter().copied()
    }

    /// The matrix in compressed rows.
    ///
    /// # Errors
    /// Those of [`CsrMatrix::from_triplets`].
    pub fn into_csr(self) -> Result<CsrMatrix<f64>, InputError> {
        CsrMatrix::from_triplets(self.rows, self.columns, self.triplets)
    }

    /// Every value, if the matrix is one column or one row.
    pub fn to_vector(&self) -> Option<Vec<f64>> {
        (self.rows == 1 || self.columns == 1).then(|| {
            let mut values = vec![0.0; self.rows * self.columns];
            self.triplets().for_each(|(row, column, value)| values[row + column] += value);
            values
        })
    }

    /// Writes `values` as an array of one column, which reads back exactly if they are finite.
    ///
    /// # Errors
    /// Those of `writer`.
    pub fn write_vector(writer: impl Write, values: &[f64]) -> io::Result<()> {
        write_array(writer, [values.len(), 1], values.iter().copied())
    }

    /// Writes `matrix` as an array, which reads back exactly if its values are finite.
    ///
    /// # Errors
    /// Those of `writer`.
    pub fn write_matrix(writer: impl Write, matrix: &Matrix<f64>) -> io::Result<()> {
        let rows = matrix.rows();
        let values = (0..matrix.values().len()).filter_map(|index| matrix.get(index % rows, index / rows));
        write_array(writer, [rows, matrix.columns()], values)
    }
}

/// Writes an array whose `values` come column by column.
fn write_array(
    writer: impl Write,
    [rows, columns]: [usize; 2],
    mut values: impl Iterator<Item = f64>,
) -> io::Result<()> {
    let mut writer = BufWriter::new(writer);
    writeln!(writer, "%%MatrixMarket matrix array real general\n{rows} {columns}")?;
    values.try_for_each(|value| writeln!(writer, "{value:e}"))?;
    writer.flush()
}
