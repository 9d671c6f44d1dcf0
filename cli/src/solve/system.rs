//! The linear system that the files describe.

use std::path::Path;

use clotilla::{CsrMatrix, Vector};

use super::market::{self, Contents};
use crate::failure::{Failure, Result};

pub struct System {
    pub matrix: CsrMatrix<f64>,
    pub b: Vector<f64>,
}

fn refusal(path: &Path, cause: impl std::fmt::Display) -> Failure {
    Failure::Input(format!("{}: {cause}", path.display()))
}

pub fn describe(rows: usize, columns: usize, entries: usize) -> String {
    format!("{rows} × {columns} matrix with {entries} {}", if entries == 1 { "entry" } else { "entries" })
}

impl System {
    pub fn read(matrix: &Path, rhs: Option<&Path>) -> Result<Self> {
        let matrix = read_matrix(matrix)?;
        let b = rhs.map_or_else(|| Ok(vec![1.0; matrix.rows()]), |path| read_vector(path, matrix.rows()))?;
        Ok(Self { matrix, b: b.into() })
    }

    /// The first row, from 1, that says 0 equals something else.
    pub fn impossible_row(&self) -> Option<usize> {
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
    let Contents { rows, columns, triplets } = market::read(path)?;
    let described = describe(rows, columns, triplets.len());
    if rows != columns {
        return Err(refusal(path, format!("this {described} is not square")));
    } else if triplets.len() < rows {
        // Before anything is made for each row, of which a few bytes can claim billions.
        return Err(refusal(path, format!("this {described} is singular: some of its rows are empty")));
    }
    CsrMatrix::from_triplets(rows, columns, triplets)
        .map_err(|error| refusal(path, format!("{error} (counting from 0)")))
}

fn read_vector(path: &Path, len: usize) -> Result<Vec<f64>> {
    let Contents { rows, columns, triplets } = market::read(path)?;
    if ![(len, 1), (1, len)].contains(&(rows, columns)) {
        return Err(refusal(
            path,
            format!("the right side is {rows} × {columns}, and the matrix needs {len} × 1"),
        ));
    }
    let mut values = vec![0.0; len];
    triplets.into_iter().for_each(|(row, column, value)| values[row + column] += value);
    Ok(values)
}
