//! Sparse matrices of diffusion on grids.

use clotilla::CsrMatrix;

/// Finite volumes on a grid of these `sides`, with zeros outside it. `conductivity` is given a cell and an axis,
/// and a face has the harmonic mean of its two cells'. With a conductivity of 1 it is the usual Laplacian.
pub fn diffusion(sides: [usize; 3], conductivity: impl Fn([usize; 3], usize) -> f64) -> CsrMatrix<f64> {
    let (rows, steps) = (sides.iter().product(), [1, sides[0], sides[0] * sides[1]]);
    let (mut offsets, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
    for row in 0..rows {
        let cell = [0, 1, 2].map(|axis| row / steps[axis] % sides[axis]);
        let (mut diagonal, mut position) = (0.0, 0);
        for (axis, offset) in [(2, -1), (1, -1), (0, -1), (0, 0), (0, 1), (1, 1), (2, 1)] {
            let (own, mut other) = (conductivity(cell, axis), cell);
            other[axis] = cell[axis].wrapping_add_signed(offset);
            if offset == 0 {
                position = values.len();
            } else if other[axis] >= sides[axis] {
                diagonal += if sides[axis] > 1 { own } else { 0.0 };
                continue;
            }
            let face = 2.0 / (1.0 / own + 1.0 / conductivity(other, axis));
            diagonal += if offset == 0 { 0.0 } else { face };
            indices.push(row.wrapping_add_signed(offset * steps[axis] as isize) as u32);
            values.push(-face);
        }
        values[position] = diagonal;
        offsets.push(values.len() as u32);
    }
    CsrMatrix::from_arrays(rows, rows, offsets, indices, values).expect("the entries are finite")
}

/// The seven-point Laplacian on a cube.
pub fn poisson(side: usize) -> CsrMatrix<f64> {
    diffusion([side; 3], |_, _| 1.0)
}

/// A cube that conducts 1,000 times better along its second axis than across it.
pub fn anisotropic(side: usize) -> CsrMatrix<f64> {
    diffusion([side; 3], |_, axis| if axis == 1 { 1.0 } else { 1e-3 })
}

/// A cube of 5³ blocks, whose conductivities are 1 and a million in turn.
pub fn checkerboard(side: usize) -> CsrMatrix<f64> {
    let is_odd = |cell: [usize; 3]| cell.iter().map(|at| 5 * at / side).sum::<usize>() % 2 == 1;
    diffusion([side; 3], |cell, _| if is_odd(cell) { 1e6 } else { 1.0 })
}

/// `‖b − A·x‖₂ / ‖b‖₂`, by plain loops.
pub fn relative_residual(matrix: &CsrMatrix<f64>, x: &[f64], b: &[f64]) -> f64 {
    let mut residual = b.to_vec();
    matrix.triplets().for_each(|(row, column, value)| residual[row] -= value * x[column]);
    let norm = |values: &[f64]| values.iter().map(|value| value * value).sum::<f64>().sqrt();
    norm(&residual) / norm(b)
}
