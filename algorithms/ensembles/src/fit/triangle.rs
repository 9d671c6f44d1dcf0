//! A linear least-squares problem, reduced by Givens rotations.
//!
//! The normal equations would square its condition number, and hide which parameters the data determine.

/// A square below this has lost digits, and counts as zero.
const LEAST_SQUARE: f64 = 1e-290;

pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub(super) fn norm(vector: &[f64]) -> f64 {
    dot(vector, vector).sqrt()
}

/// The problem of making |J·x + r| least, as an upper triangle R and a vector q. |R·x + q|² differs from
/// |J·x + r|² by a constant.
#[derive(Clone)]
pub(super) struct Triangle {
    unknowns: usize,
    /// Each row of R, followed by its entry of q.
    rows: Vec<f64>,
}

impl Triangle {
    /// The problem with no rows yet.
    pub(super) fn new(unknowns: usize) -> Self {
        Self { unknowns, rows: vec![0.0; unknowns * (unknowns + 1)] }
    }

    /// Adds a row of J, followed by its entry of r. It overwrites `row`.
    pub(super) fn add_row(&mut self, row: &mut [f64]) {
        for (pivot, own) in self.rows.chunks_exact_mut(self.unknowns + 1).enumerate() {
            let square = own[pivot] * own[pivot] + row[pivot] * row[pivot];
            if row[pivot] == 0.0 || square < LEAST_SQUARE {
                continue;
            }
            let scale = 1.0 / square.sqrt();
            let (cos, sin) = (own[pivot] * scale, row[pivot] * scale);
            for (own, new) in own[pivot..].iter_mut().zip(&mut row[pivot..]) {
                (*own, *new) = (cos * *own + sin * *new, cos * *new - sin * *own);
            }
        }
    }

    /// Each row of R, with its entry of q.
    pub(super) fn rows(&self) -> impl DoubleEndedIterator<Item = (&[f64], f64)> + ExactSizeIterator {
        self.rows.chunks_exact(self.unknowns + 1).map(|row| (&row[..self.unknowns], row[self.unknowns]))
    }

    /// The length of a column of J.
    pub(super) fn column_norm(&self, column: usize) -> f64 {
        self.rows().map(|(row, _)| row[column] * row[column]).sum::<f64>().sqrt()
    }

    /// The x that solves the problem. R must be regular.
    pub(super) fn solution(&self) -> Vec<f64> {
        let mut x = vec![0.0; self.unknowns];
        for (pivot, (row, q)) in self.rows().enumerate().rev() {
            x[pivot] = -(q + dot(&row[pivot + 1..], &x[pivot + 1..])) / row[pivot];
        }
        x
    }

    /// Solves Rᵀ·w = `x`.
    pub(super) fn solve_transposed(&self, mut x: Vec<f64>) -> Vec<f64> {
        for (pivot, (row, _)) in self.rows().enumerate() {
            x[pivot] /= row[pivot];
            (pivot + 1..self.unknowns).for_each(|later| x[later] -= row[later] * x[pivot]);
        }
        x
    }

    /// By how much |J·x + r|² is less than |r|².
    pub(super) fn reduction(&self, x: &[f64]) -> f64 {
        self.rows().map(|(row, q)| (dot(row, x), q)).map(|(change, q)| -change * (2.0 * q + change)).sum()
    }
}
