//! The job that checks a matrix, factorises it on the host device, and refuses it if it is singular.

use std::ops::Range;
use std::sync::Arc;

use clotilla_core::data::{Dimensions, Layout, host_bytes};
use clotilla_core::task::key_of;
use clotilla_core::{Precision, PrecisionExt, with_real};
use clotilla_device_actors::opencl::Session;
use clotilla_device_actors::{Capabilities, DeviceKind, Done, Host, Job, JobError, Operand, Profile, Shape};
use clotilla_input::InputError;
use faer::{MatMut, MatRef, Par};
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};

use super::square::{check_finite, copy_by_columns, singular_error};
use super::{cholesky, condition, lu};
use crate::dense_host::{self, FaerReal, WORK_PER_VALUE};
use crate::direct::factorisation::{Factorisation, Substitutions};
use crate::direct::triangle::Triangle;

const HOST_ONLY: &str = "factorisations run on the host device alone";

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

impl FactorJob {
    /// The cost of the job, in multiplications.
    fn work(&self) -> f64 {
        let order = self.dimensions.rows as f64;
        let multiplications_per_entry = match self.method {
            Method::Lu => order / 3.0,
            Method::Cholesky => order / 6.0,
            Method::Triangular(_) => 0.0,
        };
        order * order * (multiplications_per_entry + WORK_PER_VALUE)
    }

    /// The inner error is a fault of the matrix, and the outer one a fault of the device.
    async fn run<T: FaerReal>(&self, host: &Host) -> Result<Result<Factorisation, InputError>, JobError> {
        let (bytes, order) = (host.read(&self.values).await?, self.dimensions.rows);
        let (values, matrix) =
            (bytes.as_slice::<T>(), dense_host::view(bytes.as_slice::<T>(), self.dimensions));
        let (triangle_read, triangles) = match self.method {
            Method::Lu => (None, vec![Triangle::UNIT_LOWER, Triangle::UPPER]),
            Method::Cholesky => (Some(Triangle::LOWER), vec![Triangle::LOWER, Triangle::LOWER.transposed()]),
            Method::Triangular(triangle) => (Some(triangle), vec![triangle]),
        };
        let substitutions = Substitutions { triangles, pivots_last: false };
        if let Err(error) = check_finite(values, self.dimensions, triangle_read) {
            return Ok(Err(error));
        }
        if let Method::Triangular(triangle) = self.method {
            if let Some(row) =
                (0..order).find(|&row| !triangle.unit_diagonal && matrix[(row, row)] == T::default())
            {
                return Ok(Err(singular_error(format!("the diagonal is 0 in row {row}"))));
            }
            let values = match &self.values {
                Operand::Host(bytes) => Operand::Resident(host.keep(bytes.clone())),
                resident => resident.clone(),
            };
            return Ok(Ok(Factorisation {
                dimensions: self.dimensions,
                values,
                pivots: None,
                substitutions,
            }));
        }

        let (mut square, mut pivots) = (copy_by_columns(values, self.dimensions, triangle_read)?, Vec::new());
        let smallest_pivot = if let Method::Lu = self.method {
            pivots = lu::factorise(&mut square, order, host).await;
            lu::smallest_pivot(&square, order)
        } else {
            cholesky::factorise(&mut square, order, host)
                .await
                .map(|()| cholesky::smallest_pivot(&square, matrix))
        };
        let dimensions = Dimensions { layout: Layout::ColumnMajor, ..self.dimensions };
        match smallest_pivot {
            Err(error) => return Ok(Err(error)),
            // Rounding leaves a pivot that should be 0 far below this threshold, so a matrix whose pivots are
            // all above it needs no estimate of its condition number.
            Ok(pivot) if pivot < 8.0 * T::EPSILON.sqrt() => {
                let factors = dense_host::view(&square, dimensions);
                let condition = self.condition(matrix, factors, &pivots, &substitutions);
                if condition * T::EPSILON >= 1.0 {
                    let precision = self.precision;
                    let cause = format!(
                        "its condition number of {condition:.0e} or more is too large for {precision}"
                    );
                    return Ok(Err(singular_error(cause)));
                }
            }
            Ok(_) => {}
        }
        let pivots = (!pivots.is_empty()).then(|| Operand::Resident(host.keep(pivots.into())));
        Ok(Ok(Factorisation {
            dimensions,
            values: Operand::Resident(host.keep(square.into())),
            pivots,
            substitutions,
        }))
    }

    /// A lower bound on the condition number of `matrix` with its rows and columns scaled.
    fn condition<T: FaerReal>(
        &self,
        matrix: MatRef<'_, T>,
        factors: MatRef<'_, T>,
        pivots: &[u32],
        substitutions: &Substitutions,
    ) -> f64 {
        let (order, is_symmetric) = (matrix.nrows(), matches!(self.method, Method::Cholesky));
        let entry = |row, column| {
            matrix[if is_symmetric && row < column { (column, row) } else { (row, column) }].into()
        };
        condition::estimate(order, entry, |x, transposed| {
            // The right side is scaled down, so that a well-conditioned matrix of huge entries overflows
            // nothing.
            let largest = x.iter().fold(1.0, |largest: f64, x| largest.max(x.abs())).sqrt();
            let mut rounded: Vec<T> = x.iter().map(|x| T::nearest(x / largest)).collect();
            let substitutions = if transposed { &substitutions.transposed() } else { substitutions };
            substitutions.solve(
                factors,
                pivots,
                MatMut::from_column_major_slice_mut(&mut rounded, order, 1),
                Par::Seq,
            );
            x.iter_mut().zip(rounded).for_each(|(x, solved)| *x = solved.into() * largest);
        })
    }
}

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
