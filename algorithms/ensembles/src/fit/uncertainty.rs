//! Standard errors from the Jacobian, and what the data leave undetermined.

use super::triangle::{Triangle, dot, norm};

/// Jacobi's method converges quadratically, and needs about ten.
const MAX_SWEEPS: usize = 60;

/// The singular value decomposition of a Jacobian whose columns have been scaled to a length of 1.
pub(super) struct Spectrum {
    /// The length that each column had.
    lengths: Vec<f64>,
    /// Each singular value, with its right singular vector.
    directions: Vec<(f64, Vec<f64>)>,
    /// A smaller singular value may be only the Jacobian's error.
    resolution: f64,
}

impl Spectrum {
    /// A column counts as zero if it is no longer than its entry of `noise`. The others are right to about the
    /// share `resolution`.
    pub(super) fn new(jacobian: &Triangle, noise: &[f64], resolution: f64) -> Self {
        let count = noise.len();
        let mut lengths = Vec::from_iter((0..count).map(|column| jacobian.column_norm(column)));
        // Each column, followed by the combination of the first ones that it is.
        let mut columns = vec![vec![0.0; 2 * count]; count];
        for (place, (column, length)) in columns.iter_mut().zip(&mut lengths).enumerate() {
            column[count + place] = 1.0;
            if *length > noise[place] {
                column
                    .iter_mut()
                    .zip(jacobian.rows())
                    .for_each(|(entry, (row, _))| *entry = row[place] / *length);
            } else {
                *length = 1.0;
            }
        }
        for _ in 0..MAX_SWEEPS {
            if !rotate_pairs(&mut columns) {
                break;
            }
        }
        let directions = columns.into_iter().map(|column| (norm(&column[..count]), column[count..].into()));
        Self { lengths, directions: directions.collect(), resolution }
    }

    /// The standard error, for residuals with a variance of 1, of a function that has these derivatives by some
    /// of the unknowns. None if it changes along a direction in which the residuals do not.
    pub(super) fn standard_error(&self, derivatives: &[(usize, f64)]) -> Option<f64> {
        let mut variances = [0.0; 2];
        for (singular, vector) in &self.directions {
            let along: f64 =
                derivatives.iter().map(|&(by, slope)| vector[by] * slope / self.lengths[by]).sum();
            variances[usize::from(*singular < self.resolution)] +=
                (along / singular.max(self.resolution)).powi(2);
        }
        // An error of the Jacobian leaks a little of every function into the open directions.
        let [resolved, open] = variances;
        (open < resolved).then(|| resolved.sqrt())
    }
}

/// One sweep of the one-sided Jacobi method, which makes the first halves of `columns` orthogonal. Gives whether
/// any pair was not.
fn rotate_pairs(columns: &mut [Vec<f64>]) -> bool {
    let (count, mut has_rotated) = (columns.len(), false);
    for second in 1..count {
        let (earlier, later) = columns.split_at_mut(second);
        for a in earlier {
            let b = &mut later[0];
            let [aa, bb, ab] =
                [(&*a, &*a), (&*b, &*b), (&*a, &*b)].map(|(x, y)| dot(&x[..count], &y[..count]));
            if ab.abs() > 1e-14 * (aa * bb).sqrt() && aa.min(bb) > 1e-60 {
                let cotangent = (bb - aa) / (2.0 * ab);
                let tangent = cotangent.signum() / (cotangent.abs() + cotangent.hypot(1.0));
                let cos = 1.0 / tangent.hypot(1.0);
                let sin = cos * tangent;
                a.iter_mut().zip(b).for_each(|(a, b)| (*a, *b) = (cos * *a - sin * *b, sin * *a + cos * *b));
                has_rotated = true;
            }
        }
    }
    has_rotated
}
