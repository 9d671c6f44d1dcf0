//! The linear system Ax = b that `clotilla solve` reads from its files.

use std::path::Path;

use clotilla::{CsrMatrix, Matrix, Vector};
use clotilla_files::MatrixMarket;

use crate::failure::{Failure, Result};

/// The most rows times columns of a matrix for least squares, which is dense.
const MAX_DENSE_VALUES: usize = 400_000_000;
/// The most right sides, and if there are several, the most values in them or in their solutions.
const MAX_SIDES: usize = 100_000;
const MAX_SIDE_VALUES: usize = 1 << 28;

pub struct System {
    pub matrix: CsrMatrix<f64>,
    /// The right sides. There is at least one.
    pub sides: Vec<Vector<f64>>,
}

fn bad_file(path: &Path, cause: impl std::fmt::Display) -> Failure {
    Failure::Input(format!("{}: {cause}", path.display()))
}

/// Such as "3 × 3 matrix with 7 entries".
fn describe(rows: usize, columns: usize, entries: usize) -> String {
    format!("{rows} × {columns} matrix with {entries} {}", if entries == 1 { "entry" } else { "entries" })
}

impl System {
    /// Reads the files. Only for least squares may the matrix have any shape, or empty rows.
    pub fn read(matrix: &Path, rhs: Option<&Path>, is_least_squares: bool) -> Result<Self> {
        let matrix = read_matrix(matrix, is_least_squares)?;
        let sides =
            rhs.map_or_else(|| Ok(vec![vec![1.0; matrix.rows()]]), |path| read_sides(path, &matrix))?;
        Ok(Self { matrix, sides: sides.into_iter().map(Vector::from).collect() })
    }

    /// The right sides as the columns of a column-major matrix, with each row divided by its `scale`.
    pub fn sides_matrix(&self, scale: impl Fn(usize) -> f64) -> Result<Matrix<f64>> {
        let values =
            self.sides.iter().flat_map(|b| b.iter().enumerate().map(|(row, value)| value / scale(row)));
        Ok(Matrix::from_column_major(self.matrix.rows(), self.sides.len(), Vec::from_iter(values))?)
    }

    /// The matrix's size and its number of entries, in words.
    pub fn describe(&self) -> String {
        describe(self.matrix.rows(), self.matrix.columns(), self.matrix.values().len())
    }

    /// The first row, from 1, that is all zeros where a right side is not.
    pub fn inconsistent_row(&self) -> Option<usize> {
        let rows = self
            .matrix
            .row_offsets()
            .windows(2)
            .map(|ends| &self.matrix.values()[ends[0] as usize..ends[1] as usize]);
        rows.enumerate()
            .position(|(index, row)| {
                row.iter().all(|&value| value == 0.0) && self.sides.iter().any(|b| b[index] != 0.0)
            })
            .map(|row| row + 1)
    }

    pub fn has_zero_on_diagonal(&self) -> bool {
        (0..self.matrix.rows()).any(|row| self.matrix.get(row, row) == Some(0.0))
    }

    pub fn is_symmetric(&self) -> bool {
        self.matrix.triplets().all(|(row, column, value)| self.matrix.get(column, row) == Some(value))
    }
}

fn read_matrix(path: &Path, is_least_squares: bool) -> Result<CsrMatrix<f64>> {
    let file = MatrixMarket::from_path(path)?;
    let (rows, columns, entries) = (file.rows(), file.columns(), file.triplets().len());
    let described = describe(rows, columns, entries);
    if is_least_squares {
        if rows.max(1).saturating_mul(columns.max(1)) > MAX_DENSE_VALUES {
            let cause =
                format!("qr is dense, and this {described} is above its limit of {MAX_DENSE_VALUES} values");
            return Err(bad_file(path, cause));
        }
    } else if rows != columns {
        return Err(bad_file(
            path,
            format!("this {described} is not square; --method qr gives least squares"),
        ));
    } else if entries < rows {
        // Checked before memory is taken for each row: a few bytes can claim billions of them.
        return Err(bad_file(path, format!("this {described} is singular: some of its rows are empty")));
    }
    file.into_csr().map_err(|error| bad_file(path, format!("{error} (counting from 0)")))
}

/// The columns of the file, or its only row.
fn read_sides(path: &Path, matrix: &CsrMatrix<f64>) -> Result<Vec<Vec<f64>>> {
    let (file, len) = (MatrixMarket::from_path(path)?, matrix.rows());
    let (rows, columns) = (file.rows(), file.columns());
    if let Some(only) = [(len, 1), (1, len)].contains(&(rows, columns)).then(|| file.to_vector()).flatten() {
        return Ok(vec![only]);
    } else if rows != len || columns == 0 {
        let cause =
            format!("the right side is {rows} × {columns}, and the matrix needs {len} × 1, or more columns");
        return Err(bad_file(path, cause));
    } else if columns > MAX_SIDES || len.max(matrix.columns()).saturating_mul(columns) > MAX_SIDE_VALUES {
        let limits =
            format!("{MAX_SIDES} columns, or of {MAX_SIDE_VALUES} values in them or their solutions");
        return Err(bad_file(
            path,
            format!("{rows} × {columns} right sides are above the limit of {limits}"),
        ));
    }
    let mut sides = vec![vec![0.0; rows]; columns];
    file.triplets().for_each(|(row, column, value)| sides[column][row] += value);
    Ok(sides)
}
