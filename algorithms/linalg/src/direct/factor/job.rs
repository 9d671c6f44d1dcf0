//! Factorising on the host, a panel of columns at a time, so that it yields and can be cancelled.

use clotilla_core::PrecisionExt;
use std::ops::Range;
use std::sync::Arc;

use clotilla_device_actors::opencl::Session;
use clotilla_device_actors::{
    Capabilities, DeviceKind, Done, Host, Job, JobError, Operand, Profile, Shape, yield_now,
};
use clotilla_input::{InputError, InputErrorKind, Key};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor as llt;
use faer::linalg::lu::partial_pivoting::factor as lu;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, MatMut, MatRef, Par};
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};
use rayon::prelude::*;

use super::{Factored, Steps, Triangle, condition};
use crate::dense_host::{self, Dense, parallelism_for, slices, with_real};
use clotilla_core::Precision;
use clotilla_core::data::{Dimensions, Layout, host_bytes};
use clotilla_core::task::key_of;

/// Columns in a panel: enough for the products that follow it to run at full speed.
const PANEL: usize = 512;
/// Columns that one thread copies or checks at a time.
const STRIP: usize = 32;

#[derive(Clone, Copy)]
pub(super) enum Method {
    Lu,
    Cholesky,
    Triangular(Triangle),
}

pub(super) struct FactorJob {
    pub(super) precision: Precision,
    pub(super) method: Method,
    pub(super) dimensions: Dimensions,
    pub(super) values: Operand,
}

fn refusal(kind: InputErrorKind, message: String) -> InputError {
    Key::default().error(kind, message)
}

impl FactorJob {
    fn work(&self) -> f64 {
        let order = self.dimensions.rows as f64;
        let products = match self.method {
            Method::Lu => order / 3.0,
            Method::Cholesky => order / 6.0,
            Method::Triangular(_) => 0.0,
        };
        order * order * (products + dense_host::WORK_PER_VALUE)
    }

    async fn run<T: Dense>(&self, host: &Host) -> Result<Result<Factored, InputError>, JobError> {
        let (bytes, order) = (host.read(&self.values).await?, self.dimensions.rows);
        let (values, matrix) =
            (bytes.as_slice::<T>(), dense_host::view(bytes.as_slice::<T>(), self.dimensions));
        let (read, triangles) = match self.method {
            Method::Lu => (None, vec![Triangle::UNIT_LOWER, Triangle::UPPER]),
            Method::Cholesky => (Some(Triangle::LOWER), vec![Triangle::LOWER, Triangle::LOWER.transposed()]),
            Method::Triangular(triangle) => (Some(triangle), vec![triangle]),
        };
        let steps = Steps { triangles, pivots_last: false };
        if let Err(error) = check_finite(values, self.dimensions, read) {
            return Ok(Err(error));
        }
        if let Method::Triangular(triangle) = self.method {
            if let Some(row) = (0..order).find(|&row| !triangle.unit && matrix[(row, row)] == T::default()) {
                return Ok(Err(singular(format!("the diagonal is 0 in row {row}"))));
            }
            let values = match &self.values {
                Operand::Host(bytes) => Operand::Resident(host.keep(bytes.clone())),
                resident => resident.clone(),
            };
            return Ok(Ok(Factored { dimensions: self.dimensions, values, pivots: None, steps }));
        }

        let (mut square, mut pivots) = (copy_by_columns(values, self.dimensions, read)?, Vec::new());
        let smallest_pivot = if let Method::Lu = self.method {
            pivots = factor_lu(&mut square, order, host).await;
            smallest_lu_pivot(&square, order)
        } else {
            factor_cholesky(&mut square, order, host).await.map(|()| {
                let left = |row: usize| square[row * order + row].into().powi(2) / matrix[(row, row)].into();
                (0..order).map(left).fold(1.0, f64::min)
            })
        };
        let dimensions = Dimensions { layout: Layout::ColumnMajor, ..self.dimensions };
        match smallest_pivot {
            Err(error) => return Ok(Err(error)),
            // What should be a pivot of 0 comes out far below this, so other matrices skip the estimate.
            Ok(pivot) if pivot < 8.0 * T::EPSILON.sqrt() => {
                let factors = dense_host::view(&square, dimensions);
                let condition = self.condition(matrix, factors, &pivots, &steps);
                if condition * T::EPSILON >= 1.0 {
                    let precision = self.precision;
                    let cause = format!(
                        "its condition number of {condition:.0e} or more is too large for {precision}"
                    );
                    return Ok(Err(singular(cause)));
                }
            }
            Ok(_) => {}
        }
        let pivots = (!pivots.is_empty()).then(|| Operand::Resident(host.keep(pivots.into())));
        Ok(Ok(Factored { dimensions, values: Operand::Resident(host.keep(square.into())), pivots, steps }))
    }

    fn condition<T: Dense>(
        &self,
        matrix: MatRef<'_, T>,
        factors: MatRef<'_, T>,
        pivots: &[u32],
        steps: &Steps,
    ) -> f64 {
        let (order, is_symmetric) = (matrix.nrows(), matches!(self.method, Method::Cholesky));
        let entry = |row, column| {
            matrix[if is_symmetric && row < column { (column, row) } else { (row, column) }].into()
        };
        condition::estimate(order, entry, |x, transposed| {
            // Scaled down, so that a well-conditioned matrix of huge entries overflows nothing.
            let largest = x.iter().fold(1.0, |most: f64, x| most.max(x.abs())).sqrt();
            let mut rounded: Vec<T> = x.iter().map(|x| T::nearest(x / largest)).collect();
            let steps = if transposed { &steps.transposed() } else { steps };
            steps.solve(
                factors,
                pivots,
                MatMut::from_column_major_slice_mut(&mut rounded, order, 1),
                Par::Seq,
            );
            x.iter_mut().zip(rounded).for_each(|(x, solved)| *x = solved.into() * largest);
        })
    }
}

fn singular(cause: String) -> InputError {
    refusal(InputErrorKind::Singular, format!("the matrix is singular: {cause}"))
}

fn check_finite<T: Dense>(
    values: &[T],
    dimensions: Dimensions,
    read: Option<Triangle>,
) -> Result<(), InputError> {
    let (order, by_rows) = (dimensions.rows, dimensions.layout == Layout::RowMajor);
    let read = read.map(|triangle| if by_rows { triangle.transposed() } else { triangle });
    let lines = values.par_chunks(order.max(1)).enumerate().with_min_len(STRIP);
    let found = lines.find_map_first(|(line, values)| {
        let mut along = read.map_or(0..order, |triangle| triangle.rows(line, order));
        if T::largest_magnitude(&values[along.clone()]).is_finite() {
            return None;
        }
        let at = along.find(|&at| !values[at].into().is_finite())?;
        Some((if by_rows { (line, at) } else { (at, line) }, values[at]))
    });
    found.map_or(Ok(()), |((row, column), value)| {
        let message = format!("the matrix is not finite: it has {value} in row {row}, column {column}");
        Err(refusal(InputErrorKind::NotFinite, message))
    })
}

/// The part of a square that is read, in column-major order, with zeros elsewhere.
fn copy_by_columns<T: Dense>(
    values: &[T],
    dimensions: Dimensions,
    read: Option<Triangle>,
) -> Result<Vec<T>, JobError> {
    let (order, mut square) = (dimensions.rows, dense_host::zeros::<T>(values.len())?);
    let rows = |column| read.map_or(0..order, |triangle| triangle.rows(column, order));
    square.par_chunks_mut((order * STRIP).max(1)).enumerate().for_each(|(strip, to)| {
        let columns = (strip * STRIP..order).take(STRIP);
        if dimensions.layout == Layout::ColumnMajor {
            for (column, to) in columns.zip(to.chunks_mut(order)) {
                to[rows(column)].copy_from_slice(&values[column * order..][rows(column)]);
            }
            return;
        }
        for first in (0..order).step_by(STRIP) {
            for (column, to) in columns.clone().zip(to.chunks_mut(order)) {
                let Range { start, end } = rows(column);
                (start.max(first)..end.min(first + STRIP))
                    .for_each(|row| to[row] = values[row * order + column]);
            }
        }
    });
    Ok(square)
}

/// Returns the row of the matrix that each row of the factors stands for.
async fn factor_lu<T: Dense>(square: &mut [T], order: usize, host: &Host) -> Vec<u32> {
    let mut pivots: Vec<u32> = (0..order as u32).collect();
    for first in (0..order).step_by(PANEL) {
        let (width, height) = (PANEL.min(order - first), order - first);
        let (done, rest) = square.split_at_mut(first * order);
        let (panel, rest) = rest.split_at_mut(width * order);
        let mut panel = MatMut::from_column_major_slice_mut(panel, order, width).subrows_mut(first, height);
        let moves = factor_panel(panel.as_mut(), host);
        move_rows(&mut pivots[first..], &moves, &mut Vec::new());
        let reorder = |columns: &mut [T]| {
            let columns = columns.par_chunks_mut(order).with_min_len(STRIP);
            columns.for_each_init(Vec::new, |held, column| move_rows(&mut column[first..], &moves, held));
        };
        reorder(done);

        let ((corner, below), per_column) = (panel.as_ref().split_at_row(width), (height * width) as f64);
        for columns in slices(height - width, per_column, PANEL, host) {
            yield_now().await;
            let parallelism = parallelism_for(per_column * columns.len() as f64, host);
            let slab = &mut rest[columns.start * order..columns.end * order];
            reorder(slab);
            let slab = MatMut::from_column_major_slice_mut(slab, order, columns.len());
            let (mut top, bottom) = slab.subrows_mut(first, height).split_at_row_mut(width);
            Triangle::UNIT_LOWER.solve(corner, top.as_mut(), parallelism);
            dense_host::multiply(bottom, Accum::Add, below, top.as_ref(), T::nearest(-1.0), parallelism);
        }
    }
    pivots
}

/// Returns the rows that moved, as `(to, from)`.
fn factor_panel<T: Dense>(panel: MatMut<'_, T>, host: &Host) -> Vec<(usize, usize)> {
    let (height, width) = panel.shape();
    let parallelism = parallelism_for((height * width * width) as f64 / 2.0, host);
    let (mut from, mut inverse) = (vec![0_usize; height], vec![0; height]);
    let mut scratch =
        MemBuffer::new(lu::lu_in_place_scratch::<usize, T>(height, width, parallelism, Default::default()));
    lu::lu_in_place(
        panel,
        &mut from,
        &mut inverse,
        parallelism,
        MemStack::new(&mut scratch),
        Default::default(),
    );
    from.into_iter().enumerate().filter(|(to, from)| to != from).collect()
}

fn move_rows<V: Copy>(column: &mut [V], moves: &[(usize, usize)], held: &mut Vec<V>) {
    held.clear();
    held.extend(moves.iter().map(|&(_, from)| column[from]));
    moves.iter().zip(held).for_each(|(&(to, _), value)| column[to] = *value);
}

/// The smallest pivot, as a fraction of the largest value in its column of U.
fn smallest_lu_pivot<T: Dense>(square: &[T], order: usize) -> Result<f64, InputError> {
    let columns = square.par_chunks(order.max(1)).enumerate().with_min_len(STRIP);
    let sizes: Vec<(f64, f64)> =
        columns.map(|(at, column)| (column[at].into().abs(), T::largest_magnitude(&column[..=at]))).collect();
    sizes.into_iter().enumerate().try_fold(1.0, |least: f64, (column, (pivot, largest))| {
        if pivot == 0.0 {
            Err(singular(format!("column {column} has no pivot")))
        } else if largest.is_finite() {
            Ok(least.min(pivot / largest))
        } else {
            let message = format!("the matrix's factors overflow {} in column {column}", T::PRECISION);
            Err(refusal(InputErrorKind::NotFinite, message))
        }
    })
}

async fn factor_cholesky<T: Dense>(square: &mut [T], order: usize, host: &Host) -> Result<(), InputError> {
    let mut square = MatMut::from_column_major_slice_mut(square, order, order);
    for first in (0..order).step_by(PANEL) {
        let (width, height) = (PANEL.min(order - first), order - first);
        let (mut corner, _, mut below, mut rest) =
            square.as_mut().get_mut(first.., first..).split_at_mut(width, width);
        let (per_column, minus_one) = ((height * width) as f64, T::nearest(-1.0));
        let parallelism = parallelism_for(per_column * width as f64 / 2.0, host);
        if let Err(row) = factor_corner(corner.as_mut(), parallelism) {
            let message = format!(
                "the matrix is not positive definite: the pivot of row {} is not above 0",
                first + row
            );
            return Err(refusal(InputErrorKind::NotPositiveDefinite, message));
        }
        Triangle::LOWER.solve(corner.as_ref(), below.as_mut().transpose_mut(), parallelism);
        for columns in slices(height - width, per_column, PANEL, host) {
            yield_now().await;
            let (top, bottom) =
                rest.as_mut().get_mut(columns.start.., columns.clone()).split_at_row_mut(columns.len());
            let (near, far) = below.as_ref().get(columns.start.., ..).split_at_row(columns.len());
            let (lower, whole) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
            triangular::matmul(
                top,
                lower,
                Accum::Add,
                near,
                whole,
                near.transpose(),
                whole,
                minus_one,
                parallelism,
            );
            dense_host::multiply(bottom, Accum::Add, far, near.transpose(), minus_one, parallelism);
        }
    }
    Ok(())
}

/// Fails with the row whose pivot is not positive.
fn factor_corner<T: Dense>(corner: MatMut<'_, T>, parallelism: Par) -> Result<(), usize> {
    let mut scratch =
        MemBuffer::new(llt::cholesky_in_place_scratch::<T>(corner.nrows(), parallelism, Default::default()));
    let stack = MemStack::new(&mut scratch);
    let result = llt::cholesky_in_place(corner, Default::default(), parallelism, stack, Default::default());
    result.map(drop).map_err(|llt::LltError::NonPositivePivot { index }| index)
}

const HOST_ONLY: &str = "factorisations run on the host device alone";

impl Job for FactorJob {
    fn profile(&self) -> Profile {
        let name = match self.method {
            Method::Lu => "lu",
            Method::Cholesky => "cholesky",
            Method::Triangular(_) => "triangular",
        };
        Profile {
            name,
            size: (self.dimensions.rows * self.dimensions.columns) as u64,
            key: key_of((name, self.precision)),
            merge_key: None,
            units: 1,
            work_per_unit: self.work(),
            input_bytes: host_bytes([&self.values]),
            output_bytes_per_unit: 0,
        }
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        if device.kind != DeviceKind::Host {
            return Err(HOST_ONLY.into());
        }
        Ok(Shape {
            efficiency: self.precision.efficiency(device)? * dense_host::EFFICIENCY,
            ..Shape::default()
        })
    }

    fn operands(&self) -> Vec<&Operand> {
        vec![&self.values]
    }

    fn on_host(self: Arc<Self>, _: Range<u64>, host: Host) -> BoxFuture<'static, Result<Done, JobError>> {
        async move {
            Ok(match with_real!(self.precision, T => self.run::<T>(&host).await)? {
                Ok(factors) => Done::part(factors, self.work()),
                Err(error) => Done::part(error, self.work()),
            })
        }
        .boxed()
    }

    fn on_opencl(
        self: Arc<Self>,
        _: Range<u64>,
        _: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>> {
        futures::future::err(JobError::Refused(HOST_ONLY.into())).boxed_local()
    }
}
