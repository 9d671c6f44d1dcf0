//! The eigenpairs of a small, dense, symmetric matrix, by Jacobi's rotations.
//!
//! Unlike the QR algorithm, they find small eigenvalues and small components of eigenvectors to high relative
//! accuracy (Demmel and Veselić, 1992). An iterative eigensolver needs that to converge on a graded matrix.

use clotilla_device_actors::yield_now;
use faer::Mat;

const MAX_SWEEPS: usize = 60;
/// The most rows of a matrix that takes no more than about a millisecond, and so never yields.
pub(super) const BRIEF_ROWS: usize = 32;

/// The eigenvalues of the symmetric `matrix` in ascending order, and its eigenvectors as columns.
pub(super) async fn eigen(mut matrix: Mat<f64>) -> (Vec<f64>, Mat<f64>) {
    let size = matrix.nrows();
    let mut vectors = Mat::<f64>::identity(size, size);
    for _ in 0..MAX_SWEEPS {
        let mut has_rotated = false;
        for (p, q) in (0..size).flat_map(|p| (p + 1..size).map(move |q| (p, q))) {
            let (first, second, coupling) = (matrix[(p, p)], matrix[(q, q)], matrix[(p, q)]);
            // Against the lesser of the two, so that its eigenvector's residual is small beside its eigenvalue.
            if coupling.abs() <= 0.5 * f64::EPSILON * first.abs().min(second.abs()) {
                continue;
            }
            let ratio = (second - first) / (2.0 * coupling);
            let tangent = ratio.signum() / (ratio.abs() + ratio.hypot(1.0));
            let cosine = 1.0 / tangent.hypot(1.0);
            for columns in [&mut matrix, &mut vectors] {
                let (left, right) = columns.as_mut().two_cols_mut(p, q);
                for (left, right) in left.iter_mut().zip(right.iter_mut()) {
                    (*left, *right) =
                        (cosine * (*left - tangent * *right), cosine * (*right + tangent * *left));
                }
            }
            (matrix[(p, p)], matrix[(q, q)]) = (first - tangent * coupling, second + tangent * coupling);
            (matrix[(p, q)], matrix[(q, p)], has_rotated) = (0.0, 0.0, true);
            for other in 0..size {
                (matrix[(p, other)], matrix[(q, other)]) = (matrix[(other, p)], matrix[(other, q)]);
            }
        }
        if !has_rotated {
            break;
        } else if size > BRIEF_ROWS {
            yield_now().await;
        }
    }
    let mut order = Vec::from_iter(0..size);
    order.sort_by(|&a, &b| matrix[(a, a)].total_cmp(&matrix[(b, b)]));
    let sorted = Mat::from_fn(size, size, |row, column| vectors[(row, order[column])]);
    (order.iter().map(|&index| matrix[(index, index)]).collect(), sorted)
}
