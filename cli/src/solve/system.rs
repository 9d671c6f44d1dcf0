//! The linear system Ax = b that `clotilla solve` reads from its files.

use std::path::Path;

use clotilla::{CsrMatrix, Vector};
use clotilla_files::MatrixMarket;

use crate::failure::{Failure, Result};

pub struct System {
    pub matrix: CsrMatrix<f64>,
    pub b: Vector<f64>,
}

fn bad_file(path: &Path, cause: impl std::fmt::Display) -> Failure {
    Failure::Input(format!("{}: {cause}", path.display()))
}

/// Such as "3 × 3 matrix with 7 entries".
fn describe(rows: usize, columns: usize, entries: usize) -> String {
    format!("{rows} × {columns} matrix with {entries} {}", if entries == 1 { "entry" } else { "entries" })
}

impl System {
    pub fn read(matrix: &Path, rhs: Option<&Path>) -> Result<Self> {
        let matrix = read_matrix(matrix)?;
        let b = rhs.map_or_else(|| Ok(vec![1.0; matrix.rows()]), |path| read_vector(path, matrix.rows()))?;
        Ok(Self { matrix, b: b.into() })
    }

    /// The matrix's size and its number of entries, in words.
    pub fn describe(&self) -> String {
        describe(self.matrix.rows(), self.matrix.rows(), self.matrix.values().len())
    }

    /// The first row, from 1, that is all zeros where the right side is not.
    pub fn inconsistent_row(&self) -> Option<usize> {
        let rows = self
            .matrix
            .row_offsets()
            .windows(2)
            .map(|ends| &self.matrix.values()[ends[0] as usize..ends[1] as usize]);
        rows.zip(&*self.b)
            .position(|(row, &b)| b != 0.0 && row.iter().all(|&value| value == 0.0))
            .map(|row| row + 1)
    }

    pub fn has_zero_on_diagonal(&self) -> bool {
        (0..self.matrix.rows()).any(|row| self.matrix.get(row, row) == Some(0.0))
    }

    pub fn is_symmetric(&self) -> bool {
        self.matrix.triplets().all(|(row, column, value)| self.matrix.get(column, row) == Some(value))
    }
}

fn read_matrix(path: &Path) -> Result<CsrMatrix<f64>> {
    let file = MatrixMarket::from_path(path)?;
    let (rows, columns, entries) = (file.rows(), file.columns(), file.triplets().len());
    let described = describe(rows, columns, entries);
    if rows != columns {
        return Err(bad_file(path, format!("this {described} is not square")));
    } else if entries < rows {
        // Checked before memory is taken for each row: a few bytes can claim billions of them.
        return Err(bad_file(path, format!("this {described} is singular: some of its rows are empty")));
    }
    file.into_csr().map_err(|error| bad_file(path, format!("{error} (counting from 0)")))
}

fn read_vector(path: &Path, len: usize) -> Result<Vec<f64>> {
    let file = MatrixMarket::from_path(path)?;
    let (rows, columns) = (file.rows(), file.columns());
    let values = [(len, 1), (1, len)].contains(&(rows, columns)).then(|| file.to_vector()).flatten();
    values.ok_or_else(|| {
        bad_file(path, format!("the right side is {rows} × {columns}, and the matrix needs {len} × 1"))
    })
}
