//! Solving with factors, on any device.

use clotilla_core::PrecisionExt;
use std::ops::Range;
use std::sync::Arc;

use clotilla_device_actors::launch::{Group, Request};
use clotilla_device_actors::opencl::{Argument, Buffer, Need, Program, Session, Source};
use clotilla_device_actors::{
    Capabilities, DeviceKind, Done, Host, Job, JobError, Operand, Profile, Shape, yield_now,
};
use clotilla_input::InputError;
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};

use super::{Factored, Triangle};
use crate::assemble::{assembled, into_vec, into_vector};
use crate::dense_host::{self, Dense, WORK_PER_VALUE, parallelism_for, slices, with_real};
use crate::gemm::{Kernels, Place, Products};
use crate::{group_size, source_in};
use clotilla_core::data::{
    Dimensions, Keep, Keepable, Layout, Made, Matrix, MatrixOperand, Resident, Vector, VectorOperand,
    host_bytes,
};
use clotilla_core::task::{Sealed, key_of, misshapen};
use clotilla_core::{Plan, Precision, Real, Task};

/// As `solve.cl` has it.
const MOST_IN_BLOCK: usize = 64;

/// Solves `A·x = b` with the [`Factors`](super::Factors) of `A`, whose `solve` makes it.
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct DirectSolve<T> {
    pub(super) factors: Factored,
    pub(super) b: VectorOperand<T>,
}

/// Solves `A·X = B` with the [`Factors`](super::Factors) of `A`, whose `solve_many` makes it. `X`
/// has the layout of `B`.
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct DirectSolveMany<T> {
    pub(super) factors: Factored,
    pub(super) b: MatrixOperand<T>,
}

impl<T: Real> DirectSolve<T> {
    /// Leaves the solution on the device.
    pub fn keep(self) -> Keep<Self> {
        Keep(self)
    }

    fn job(&self, keep: bool) -> Result<Arc<dyn Job>, InputError> {
        let dimensions = Dimensions { rows: self.b.len(), columns: 1, layout: Layout::ColumnMajor };
        job(T::PRECISION, &self.factors, &self.b.0, dimensions, keep)
    }
}

impl<T: Real> DirectSolveMany<T> {
    /// Leaves the solutions on the device.
    pub fn keep(self) -> Keep<Self> {
        Keep(self)
    }

    fn job(&self, keep: bool) -> Result<Arc<dyn Job>, InputError> {
        job(T::PRECISION, &self.factors, &self.b.values.0, self.b.dimensions, keep)
    }
}

impl<T: Real> Sealed for DirectSolve<T> {}
impl<T: Real> Sealed for DirectSolveMany<T> {}

impl<T: Real> Task for DirectSolve<T> {
    type Output = Vec<T>;

    fn plan(&self) -> Result<Plan<Vec<T>>, InputError> {
        Ok(assembled(self.job(false)?, self.b.len(), into_vec))
    }
}

impl<T: Real> Keepable for DirectSolve<T> {
    type Kept = Resident<Vector<T>>;

    fn plan_kept(&self) -> Result<Plan<Self::Kept>, InputError> {
        Ok(assembled(self.job(true)?, self.b.len(), |made| Made::kept_vector(vec![made])))
    }
}

impl<T: Real> Task for DirectSolveMany<T> {
    type Output = Matrix<T>;

    fn plan(&self) -> Result<Plan<Matrix<T>>, InputError> {
        let dimensions = self.b.dimensions;
        let finish = move |made| Some(Matrix { dimensions, values: into_vector(made)? });
        Ok(assembled(self.job(false)?, self.b.values.len(), finish))
    }
}

impl<T: Real> Keepable for DirectSolveMany<T> {
    type Kept = Resident<Matrix<T>>;

    fn plan_kept(&self) -> Result<Plan<Self::Kept>, InputError> {
        let dimensions = self.b.dimensions;
        let finish = move |made: Made<T>| Some(Resident::new(dimensions, Made::kept(vec![made])?));
        Ok(assembled(self.job(true)?, self.b.values.len(), finish))
    }
}

fn job(
    precision: Precision,
    factors: &Factored,
    b: &Operand,
    dimensions: Dimensions,
    keep: bool,
) -> Result<Arc<dyn Job>, InputError> {
    if dimensions.rows != factors.dimensions.rows {
        let (matrix, rows) = (factors.dimensions, dimensions.rows);
        return Err(misshapen(format!("a {matrix} matrix cannot have a right side of {rows} rows")));
    }
    Ok(Arc::new(SolveJob { precision, factors: factors.clone(), b: b.clone(), dimensions, keep }))
}

struct SolveJob {
    precision: Precision,
    factors: Factored,
    b: Operand,
    /// Those of `b`.
    dimensions: Dimensions,
    keep: bool,
}

impl SolveJob {
    fn source(device: &Capabilities, precision: Precision) -> Source {
        source_in(precision, device, include_str!("solve.cl"))
    }

    fn work_per_solution(&self) -> f64 {
        (self.dimensions.rows as f64).powi(2) / 2.0 * self.factors.steps.triangles.len() as f64
    }

    fn work(&self) -> f64 {
        (self.work_per_solution() * (self.dimensions.columns as f64).max(WORK_PER_VALUE)).max(1.0)
    }

    /// The square as `triangle` reads it.
    fn square(&self, triangle: Triangle) -> Dimensions {
        if triangle.transposed { self.factors.dimensions.transposed() } else { self.factors.dimensions }
    }

    async fn run_on_host<T: Dense>(&self, host: &Host) -> Result<Made<T>, JobError> {
        let Factored { dimensions, values, pivots, steps } = &self.factors;
        let (square, mut x) =
            (host.read(values).await?, dense_host::copy(host.read(&self.b).await?.as_slice::<T>())?);
        let pivots =
            if let Some(pivots) = pivots { host.read(pivots).await? } else { Vec::<u32>::new().into() };
        let count = if x.is_empty() { 0 } else { self.dimensions.columns };
        for columns in slices(count, self.work_per_solution(), 256, host) {
            if columns.start > 0 {
                yield_now().await;
            }
            let x = dense_host::view_mut(&mut x, self.dimensions).subcols_mut(columns.start, columns.len());
            let square = dense_host::view(square.as_slice(), *dimensions);
            steps.solve(square, pivots.as_slice(), x, parallelism_for(self.work(), host));
        }
        Ok(Made::on_host(x, self.keep, host))
    }

    /// Its own kernels, and the products of each triangle.
    async fn kernels<'a>(&self, session: &'a Session) -> Result<(Program, Vec<Kernels<'a>>), JobError> {
        let (precision, mut products) = (self.precision, Vec::new());
        let program = session
            .program(key_of(("solve", precision)), move |device| Self::source(device, precision))
            .await?;
        for &triangle in &self.factors.steps.triangles {
            products.push(
                Kernels::new(session, precision, [self.square(triangle).layout, Layout::RowMajor]).await?,
            );
        }
        Ok((program, products))
    }

    async fn run_on_device<T: Dense>(&self, session: &Session) -> Result<Made<T>, JobError> {
        let (Factored { values, pivots, steps, .. }, (program, products)) =
            (&self.factors, self.kernels(session).await?);
        let (solutions, pivots_need) =
            (Need::Fresh(self.b.size()), pivots.as_ref().map_or(Need::Fresh(0), Need::Read));
        let [square, pivots_buffer, b, x] =
            session.reserve([Need::Read(values), pivots_need, Need::Update(&self.b), solutions]).await?;
        if b.bytes() == 0 {
            return Made::on_device(b, self.keep, session).await;
        }
        let (given, working) = (self.dimensions, Dimensions { layout: Layout::RowMajor, ..self.dimensions });
        let reorder = |buffers: [&Buffer; 2], [from, to]: [Dimensions; 2], way: i32| {
            let sizes = [[given.rows, given.columns], from.strides(), to.strides()]
                .map(|pair| pair.map(|size| size as u64));
            let way = if pivots.is_some() { way } else { 0 };
            let mut arguments = [buffers[0], buffers[1], &pivots_buffer].map(Argument::Buffer).to_vec();
            arguments.push(Argument::value(&way));
            arguments.extend(sizes.as_flattened().iter().map(Argument::value));
            let request = Request::guarded((given.rows * given.columns).min(1 << 24), 128);
            // SAFETY: both buffers have `rows × columns` values. The pivots are read only if there are
            // any, and they are a permutation of the rows.
            unsafe { session.launch(&program, "reorder", &request, &arguments) }
        };
        reorder([&b, &x], [given, working], i32::from(!steps.pivots_last))?;
        for (&triangle, products) in steps.triangles.iter().zip(&products) {
            self.substitute(triangle, [&square, &x], &program, products, session).await?;
        }
        reorder([&x, &b], [working, given], -i32::from(steps.pivots_last))?;
        Made::on_device(b, self.keep, session).await
    }

    /// Goes down the diagonal, or up it, by blocks. After block number `i`, the last `2ᶻ` blocks are
    /// taken off the next `2ᶻ`, for the largest `2ᶻ` that divides `i`. That is the order of the
    /// recursion by halves, in which nearly all the work is large products.
    async fn substitute(
        &self,
        triangle: Triangle,
        [square, x]: [&Buffer; 2],
        program: &Program,
        products: &Kernels<'_>,
        session: &Session,
    ) -> Result<(), JobError> {
        let (Dimensions { rows: order, columns: count, .. }, of_square) =
            (self.dimensions, self.square(triangle));
        let block = group_size(session, program, "substitute")?.min(MOST_IN_BLOCK);
        let groups = count.min(session.device().compute_units as usize * 16);
        let request = Request {
            items: [groups * block, 1, 1],
            dimensions: 1,
            group: Group::Exactly([block, 1, 1]),
            guards_tail: false,
        };
        let x_place = Place::new(x, Dimensions { layout: Layout::RowMajor, ..self.dimensions });
        let lowest_row = |steps: &Range<usize>| if triangle.lower { steps.start } else { order - steps.end };
        for (number, start) in (1_usize..).zip((0..order).step_by(block)) {
            let (end, [down, across]) = (order.min(start + block), of_square.strides());
            let (first, direction) = if triangle.lower { (start, 1) } else { (order - 1 - start, -1) };
            let sizes = [down as i64, across as i64, first as i64, direction, count as i64];
            let flags = [(end - start) as i32, triangle.unit.into()];
            let arguments = [
                &[square, x].map(Argument::Buffer)[..],
                &sizes.each_ref().map(Argument::value),
                &flags.each_ref().map(Argument::value),
            ];
            // SAFETY: it touches these `end - start` rows of `x` and of the square, which has `order`.
            // Its groups have a work-item for each, and are no larger than its arrays.
            unsafe { session.launch(program, "substitute", &request, &arguments.concat())? };
            if end == order {
                break;
            }
            let span = block << number.trailing_zeros();
            let (solved, next) = (end - span..end, end..order.min(end + span));
            let update = Products {
                a: Place::new(square, of_square).at(0, lowest_row(&next), lowest_row(&solved)),
                b: x_place.at(0, lowest_row(&solved), 0),
                c: x_place.at(0, lowest_row(&next), 0),
                count: 1,
                sizes: [next.len(), count, span],
                alpha: -1.0,
                beta: 1.0,
            };
            // SAFETY: the two ranges of rows are apart and inside `0..order`, and these kernels were
            // built for this triangle's layout.
            unsafe { products.multiply(update).await? };
            if number.is_multiple_of(32) {
                session.finish().await;
            }
        }
        Ok(())
    }
}

impl Job for SolveJob {
    fn profile(&self) -> Profile {
        let layouts: Vec<_> =
            self.factors.steps.triangles.iter().map(|&triangle| self.square(triangle).layout).collect();
        Profile {
            name: "direct_solve",
            size: (self.factors.dimensions.rows * self.factors.dimensions.columns) as u64,
            // A few right sides are bound by memory and launches, and many by arithmetic.
            key: key_of(("direct_solve", self.precision, layouts, self.dimensions.columns > 16)),
            merge_key: None,
            units: 1,
            work_per_unit: self.work(),
            input_bytes: host_bytes([&self.b]) + if self.keep { 0 } else { self.b.size() as u64 },
            output_bytes_per_unit: 0,
        }
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        let efficiency = match device.kind {
            DeviceKind::Host => dense_host::EFFICIENCY,
            DeviceKind::Cpu => 0.05,
            // A block's launches take as long as this many multiplications for each of its rows.
            _ => 0.8 * self.work() / (self.work() + 1e7 * self.dimensions.rows as f64),
        };
        Ok(Shape {
            efficiency: self.precision.efficiency(device)? * efficiency,
            traffic: if self.keep { 0.0 } else { self.b.size() as f64 },
            needs_build: device.kind != DeviceKind::Host,
            ..Shape::default()
        })
    }

    fn operands(&self) -> Vec<&Operand> {
        [&self.factors.values, &self.b].into_iter().chain(&self.factors.pivots).collect()
    }

    fn listing(&self, device: &Capabilities) -> Option<String> {
        (device.kind != DeviceKind::Host).then(|| Self::source(device, self.precision).text)
    }

    fn build(self: Arc<Self>, session: Session) -> LocalBoxFuture<'static, Result<(), JobError>> {
        async move { self.kernels(&session).await.map(drop) }.boxed_local()
    }

    fn on_host(self: Arc<Self>, _: Range<u64>, host: Host) -> BoxFuture<'static, Result<Done, JobError>> {
        async move {
            with_real!(self.precision, T => Ok(Done::part(self.run_on_host::<T>(&host).await?, self.work())))
        }
        .boxed()
    }

    fn on_opencl(
        self: Arc<Self>,
        _: Range<u64>,
        session: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>> {
        async move { with_real!(self.precision, T => Ok(Done::part(self.run_on_device::<T>(&session).await?, self.work()))) }.boxed_local()
    }
}
