//! QR by Householder reflections, with or without column pivoting. It yields as it goes, so that it can be
//! cancelled, which faer's QR cannot.
//!
//! A panel puts off its update of the other columns, as in G. Quintana-Ortí, X. Sun and C. Bischof, "A BLAS-3
//! version of the QR factorization with column pivoting", SIAM J. Sci. Comput. 19 (1998).

use std::ops::Range;

use clotilla_device_actors::memory::zeros;
use clotilla_device_actors::{Host, JobError, yield_now};
use faer::{Accum, MatMut, MatRef};

use super::scaled::{Scaled, norm};
use crate::dense_host::{self, WORK_PER_VALUE, parallelism_for, yield_ranges};
use crate::outputs::{Output, Remaining};

/// The reflections that are applied together.
const PANEL_COLUMNS: usize = 32;

/// The order of the columns in a [`PivotedQr`](super::PivotedQr), and the rank that it reveals.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pivoting {
    pub(super) columns: Vec<usize>,
    pub(super) rank: usize,
}

impl Pivoting {
    /// For each column of `Q·R`, the column of the matrix that it equals.
    pub fn columns(&self) -> &[usize] {
        &self.columns
    }

    /// The numerical rank. That many of the first [`columns`](Self::columns) are independent.
    pub fn rank(&self) -> usize {
        self.rank
    }
}

impl Output for Pivoting {
    fn take(remaining: &mut Remaining) -> Option<Self> {
        remaining.report()
    }
}

/// `A·P = Q·R`, where `Q` is the product of reflections `I − τ·v·vᵀ`.
pub(super) struct Householder {
    /// `R`, and below its diagonal each `v` without its leading 1.
    pub(super) packed: Scaled,
    taus: Vec<f64>,
    /// For each column of `R`, the column of `A`.
    pub(super) columns: Vec<usize>,
}

/// The norms of what is left of each column, below the rows that are done.
struct Norms {
    /// Kept up to date by subtraction, or negative once that has cancelled too many digits.
    current: Vec<f64>,
    /// As they were last computed in full.
    computed: Vec<f64>,
}

/// Sets `c = alpha·a·b`, or with `Accum::Add` adds that product to `c`.
fn multiply(c: MatMut<'_, f64>, how: Accum, a: MatRef<'_, f64>, b: MatRef<'_, f64>, alpha: f64, host: &Host) {
    let work = (a.nrows() * a.ncols()) as f64 * (b.ncols() as f64).max(WORK_PER_VALUE);
    dense_host::multiply(c, how, a, b, alpha, parallelism_for(work, host));
}

/// Turns `x` into the `v` of the reflection that leaves only its first value. Returns that value, and `τ`.
fn make_reflection(x: &mut [f64]) -> (f64, f64) {
    let (head, tail_norm) = (std::mem::replace(&mut x[0], 1.0), norm(&x[1..]));
    // A tail this small has lost digits to underflow, and is nothing beside the scaled matrix.
    if tail_norm < f64::MIN_POSITIVE / f64::EPSILON {
        x[1..].fill(0.0);
        return (head, 0.0);
    }
    let reflected = -head.hypot(tail_norm).copysign(head);
    let scale = (head - reflected).recip();
    x[1..].iter_mut().for_each(|value| *value *= scale);
    (reflected, (reflected - head) / reflected)
}

impl Householder {
    pub(super) async fn new(matrix: Scaled, pivots: bool, host: &Host) -> Result<Self, JobError> {
        let (steps, count) = (matrix.rows.min(matrix.columns), matrix.columns);
        let mut qr = Self { packed: matrix, taus: Vec::with_capacity(steps), columns: zeros(count)? };
        qr.columns.iter_mut().enumerate().for_each(|(index, column)| *column = index);
        let mut norms = pivots.then(|| Norms { current: vec![-1.0; count], computed: vec![0.0; count] });
        while qr.taus.len() < steps {
            let first = qr.taus.len();
            // Pivoting needs every column's norm after each reflection. Otherwise the columns past the panel
            // wait.
            let end = if pivots { count } else { count.min(first + PANEL_COLUMNS) };
            qr.factorise_panel(end, norms.as_mut(), host).await?;
            if end < count {
                let (rows, (done, rest)) = (qr.packed.rows, qr.packed.view_mut().split_at_col_mut(end));
                let panel = Panel::new(done.as_ref(), &qr.taus, first..qr.taus.len(), host)?;
                panel.apply(rest.get_mut(first..rows, ..), true, host).await?;
            }
        }
        Ok(qr)
    }

    /// Makes the next panel of reflections, and applies them to the columns before `end`.
    async fn factorise_panel(
        &mut self,
        end: usize,
        mut norms: Option<&mut Norms>,
        host: &Host,
    ) -> Result<(), JobError> {
        let (first, rows) = (self.taus.len(), self.packed.rows);
        if let Some(Norms { current, computed }) = &mut norms {
            for column in (first..end).filter(|&column| current[column] < 0.0).collect::<Vec<_>>() {
                computed[column] = norm(&self.packed.column(column)[first..]);
                current[column] = computed[column];
            }
        }
        // The columns from `first` on have yet to lose `V·Fᵀ`, where `V` holds the panel's reflections so far.
        let mut f = Scaled::zeros(end - first, PANEL_COLUMNS, 0)?;
        for step in first..rows.min(end).min(first + PANEL_COLUMNS) {
            let done = step - first;
            if let Some(Norms { current, computed }) = &mut norms {
                let largest =
                    (step..end).fold(step, |best, at| if current[at] > current[best] { at } else { best });
                faer::perm::swap_cols_idx(self.packed.view_mut(), step, largest);
                faer::perm::swap_rows_idx(f.view_mut(), done, largest - first);
                self.columns.swap(step, largest);
                (current[largest], computed[largest]) = (current[step], computed[step]);
            }
            self.reflect(step, first..end, &mut f, host);
            if let Some(Norms { current, computed }) = &mut norms {
                for column in step + 1..end {
                    let fraction =
                        (1.0 - (self.packed.column(column)[step] / current[column]).powi(2)).max(0.0);
                    let has_cancelled =
                        fraction * (current[column] / computed[column]).powi(2) < f64::EPSILON.sqrt();
                    current[column] = if has_cancelled { -1.0 } else { current[column] * fraction.sqrt() };
                }
                if current[step + 1..end].iter().any(|&norm| norm < 0.0) {
                    break;
                }
            }
            if ((rows - step) * (end - first)) as f64 * WORK_PER_VALUE * PANEL_COLUMNS as f64
                > host.slice_work()
            {
                yield_now().await;
            }
        }
        let next = self.taus.len();
        let (made, mut rest) =
            self.packed.view_mut().get_mut(next.., first..end).split_at_col_mut(next - first);
        for columns in
            yield_ranges(end - next, ((rows - next + 1) * PANEL_COLUMNS) as f64, PANEL_COLUMNS, host)
        {
            let f = f.view().get(next - first.., ..next - first).get(columns.clone(), ..);
            multiply(
                rest.as_mut().get_mut(.., columns),
                Accum::Add,
                made.as_ref(),
                f.transpose(),
                -1.0,
                host,
            );
            yield_now().await;
        }
        Ok(())
    }

    /// Brings column `step` up to date and makes its reflection. Adds its column to `f`, and brings row
    /// `step` of the later `columns` up to date.
    fn reflect(&mut self, step: usize, columns: Range<usize>, f: &mut Scaled, host: &Host) {
        let done = step - columns.start;
        let (earlier, column) =
            self.packed.view_mut().get_mut(step.., columns.start..step + 1).split_at_col_mut(done);
        multiply(
            column,
            Accum::Add,
            earlier.as_ref(),
            f.view().get(done..done + 1, ..done).transpose(),
            -1.0,
            host,
        );
        let (diagonal, tau) = make_reflection(&mut self.packed.column_mut(step)[step..]);

        let (made, later) = self.packed.view_mut().get_mut(step.., columns).split_at_col_mut(done + 1);
        let ((earlier, v), mut f) =
            (made.as_ref().split_at_col(done), f.view_mut().get_mut(done + 1.., ..done + 1));
        let mut overlaps = [0.0; PANEL_COLUMNS];
        let mut overlaps = MatMut::from_column_major_slice_mut(&mut overlaps[..done], done, 1);
        multiply(overlaps.as_mut(), Accum::Replace, earlier.transpose(), v, 1.0, host);
        let (of_earlier, mut own) = f.as_mut().split_at_col_mut(done);
        multiply(own.as_mut(), Accum::Replace, later.as_ref().transpose(), v, tau, host);
        multiply(own, Accum::Add, of_earlier.as_ref(), overlaps.as_ref(), -tau, host);
        multiply(
            later.get_mut(..1, ..).transpose_mut(),
            Accum::Add,
            f.as_ref(),
            made.as_ref().get(..1, ..).transpose(),
            -1.0,
            host,
        );
        self.packed.column_mut(step)[step] = diagonal;
        self.taus.push(tau);
    }

    /// The number of leading diagonal entries of `R` that are above `tolerance` times the first.
    pub(super) fn rank(&self, tolerance: f64) -> usize {
        let diagonal = |step: usize| self.packed.column(step)[step].abs();
        (0..self.taus.len()).take_while(|&step| diagonal(step) > tolerance * diagonal(0)).count()
    }

    /// The ranges of the reflections that are applied together.
    fn panels(&self) -> impl DoubleEndedIterator<Item = Range<usize>> + use<> {
        let steps = self.taus.len();
        (0..steps).step_by(PANEL_COLUMNS).map(move |first| first..steps.min(first + PANEL_COLUMNS))
    }

    /// Replaces `x` by `Q·x`, or by `Qᵀ·x`, where `Q` is square.
    pub(super) async fn apply(&self, x: &mut Scaled, transposed: bool, host: &Host) -> Result<(), JobError> {
        let panels: Vec<_> = if transposed { self.panels().collect() } else { self.panels().rev().collect() };
        for steps in panels {
            let x = x.view_mut().get_mut(steps.start.., ..);
            Panel::new(self.packed.view(), &self.taus, steps, host)?.apply(x, transposed, host).await?;
        }
        Ok(())
    }

    /// The thin `Q`, and `R`, with the signs that leave no negative entry on the diagonal of `R`.
    pub(super) async fn factors(&self, host: &Host) -> Result<[Scaled; 2], JobError> {
        let (&Scaled { rows, columns, exponent, .. }, steps) = (&self.packed, self.taus.len());
        let signs = Vec::from_iter((0..steps).map(|step| self.packed.column(step)[step].signum()));
        let (mut q, mut r) = (Scaled::zeros(rows, steps, 0)?, Scaled::zeros(steps, columns, exponent)?);
        for (column, to) in r.values.chunks_mut(steps.max(1)).enumerate() {
            let entries = self.packed.column(column).iter().zip(&signs).take(column + 1);
            to.iter_mut().zip(entries).for_each(|(to, (entry, sign))| *to = entry * sign);
        }
        signs.iter().enumerate().for_each(|(step, &sign)| q.column_mut(step)[step] = sign);
        for steps in self.panels().rev() {
            let q = q.view_mut().get_mut(steps.start.., steps.start..);
            Panel::new(self.packed.view(), &self.taus, steps, host)?.apply(q, false, host).await?;
        }
        Ok([q, r])
    }
}

/// The product of consecutive reflections as `I − V·T·Vᵀ`, where `T` is upper triangular.
struct Panel {
    v: Scaled,
    t: Scaled,
}

impl Panel {
    /// Of these `steps` of `packed`, on its rows from the first step on.
    fn new(
        packed: MatRef<'_, f64>,
        taus: &[f64],
        steps: Range<usize>,
        host: &Host,
    ) -> Result<Self, JobError> {
        let (width, taus) = (steps.len(), &taus[steps.clone()]);
        let mut v = Scaled::zeros(packed.nrows() - steps.start, width, 0)?;
        v.view_mut().copy_from(packed.get(steps.start.., steps));
        for column in 0..width {
            v.column_mut(column)[..column].fill(0.0);
            v.column_mut(column)[column] = 1.0;
        }
        let (mut overlaps, mut t) = (Scaled::zeros(width, width, 0)?, Scaled::zeros(width, width, 0)?);
        multiply(overlaps.view_mut(), Accum::Replace, v.view().transpose(), v.view(), 1.0, host);
        for (column, tau) in taus.iter().enumerate() {
            for row in 0..column {
                let sum: f64 = (row..column).map(|at| t.column(at)[row] * overlaps.column(column)[at]).sum();
                t.column_mut(column)[row] = -tau * sum;
            }
            t.column_mut(column)[column] = *tau;
        }
        Ok(Self { v, t })
    }

    /// Multiplies `x` by the product, or by its transpose.
    async fn apply(&self, mut x: MatMut<'_, f64>, transposed: bool, host: &Host) -> Result<(), JobError> {
        let (v, t) = (self.v.view(), if transposed { self.t.view().transpose() } else { self.t.view() });
        for columns in yield_ranges(x.ncols(), 2.0 * self.v.values.len() as f64, PANEL_COLUMNS, host) {
            let [along, mixed] = [(); 2].map(|()| Scaled::zeros(v.ncols(), columns.len(), 0));
            let (mut along, mut mixed, x) = (along?, mixed?, x.as_mut().get_mut(.., columns));
            multiply(along.view_mut(), Accum::Replace, v.transpose(), x.as_ref(), 1.0, host);
            multiply(mixed.view_mut(), Accum::Replace, t, along.view(), 1.0, host);
            multiply(x, Accum::Add, v, mixed.view(), -1.0, host);
            yield_now().await;
        }
        Ok(())
    }
}
