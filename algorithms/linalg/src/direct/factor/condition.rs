//! Telling a matrix that is singular but for rounding from one that is only badly scaled.
//!
//! The estimate is that of W. Hager, "Condition estimates", SIAM J. Sci. Stat. Comput. 5 (1984).

/// The limit on Hager's iterations. The estimate seldom improves after the second.
const MAX_ITERATIONS: usize = 4;

/// A lower bound on the 1-norm condition number of a matrix of `order` rows, once its rows and then its
/// columns are scaled to a largest entry of 1.
///
/// `solve(x, transposed)` must replace the right side `x` by the solution with the matrix or its transpose.
pub(super) fn estimate(
    order: usize,
    entry: impl Fn(usize, usize) -> f64,
    mut solve: impl FnMut(&mut [f64], bool),
) -> f64 {
    let mut row_scales = vec![0.0_f64; order];
    for column in 0..order {
        row_scales
            .iter_mut()
            .enumerate()
            .for_each(|(row, largest)| *largest = largest.max(entry(row, column).abs()));
    }
    let (mut column_scales, mut norm) = (Vec::with_capacity(order), 0.0_f64);
    for column in 0..order {
        let scaled = (0..order).map(|row| entry(row, column).abs() / row_scales[row]);
        let (largest, sum) =
            scaled.fold((0.0_f64, 0.0), |(largest, sum), value| (largest.max(value), sum + value));
        column_scales.push(largest);
        norm = norm.max(sum / largest);
    }

    let scale = |x: &mut [f64], by: &[f64]| x.iter_mut().zip(by).for_each(|(x, by)| *x *= by);
    let mut apply_inverse = |x: &mut [f64], transposed: bool| {
        scale(x, if transposed { &column_scales } else { &row_scales });
        solve(x, transposed);
        scale(x, if transposed { &row_scales } else { &column_scales });
    };
    // The first vector is irregular, since a constant vector is often in the range of a singular matrix.
    let mut x: Vec<f64> =
        (0..order).map(|index| (0.7 + index as f64 * 0.618_033_988_749_895).fract() - 0.4).collect();
    let mut inverse_norm = 0.0;
    for _ in 0..MAX_ITERATIONS {
        let one_norm = |x: &[f64]| x.iter().map(|x| x.abs()).sum::<f64>();
        let before = one_norm(&x);
        apply_inverse(&mut x, false);
        let growth = one_norm(&x) / before;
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
