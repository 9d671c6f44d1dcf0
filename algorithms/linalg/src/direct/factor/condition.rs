//! Telling a matrix that is singular but for rounding from one that is only badly scaled.
//!
//! The estimate is that of W. Hager, "Condition estimates", SIAM J. Sci. Stat. Comput. 5 (1984).

/// It seldom improves after the second.
const ROUNDS: usize = 4;

/// A lower bound on the 1-norm condition number of a matrix, once its rows and then its columns are
/// scaled to a largest entry of 1. `solve(x, transposed)` replaces `x` by the solution for it.
pub(super) fn estimate(
    order: usize,
    entry: impl Fn(usize, usize) -> f64,
    mut solve: impl FnMut(&mut [f64], bool),
) -> f64 {
    let mut rows = vec![0.0_f64; order];
    for column in 0..order {
        rows.iter_mut().enumerate().for_each(|(row, most)| *most = most.max(entry(row, column).abs()));
    }
    let (mut columns, mut norm) = (Vec::with_capacity(order), 0.0_f64);
    for column in 0..order {
        let scaled = (0..order).map(|row| entry(row, column).abs() / rows[row]);
        let (most, sum) = scaled.fold((0.0_f64, 0.0), |(most, sum), value| (most.max(value), sum + value));
        columns.push(most);
        norm = norm.max(sum / most);
    }

    let scale = |x: &mut [f64], by: &[f64]| x.iter_mut().zip(by).for_each(|(x, by)| *x *= by);
    let mut apply_inverse = |x: &mut [f64], transposed: bool| {
        scale(x, if transposed { &columns } else { &rows });
        solve(x, transposed);
        scale(x, if transposed { &rows } else { &columns });
    };
    // Uneven, since a constant vector is often in the range of a singular matrix.
    let mut x: Vec<f64> =
        (0..order).map(|index| (0.7 + index as f64 * 0.618_033_988_749_895).fract() - 0.4).collect();
    let mut inverse_norm = 0.0;
    for _ in 0..ROUNDS {
        let size = |x: &[f64]| x.iter().map(|x| x.abs()).sum::<f64>();
        let before = size(&x);
        apply_inverse(&mut x, false);
        let growth = size(&x) / before;
        if !growth.is_finite() {
            return f64::INFINITY;
        } else if growth <= inverse_norm {
            break;
        }
        inverse_norm = growth;
        x.iter_mut().for_each(|x| *x = x.signum());
        apply_inverse(&mut x, true);
        let steepest = (0..order).max_by(|&a, &b| x[a].abs().total_cmp(&x[b].abs()));
        x.iter_mut().enumerate().for_each(|(index, x)| *x = f64::from(Some(index) == steepest));
    }
    norm * inverse_norm
}
