//! Running products: whole, by panels of rows, or a part of the batch at a time.

use clotilla_core::PrecisionExt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use clotilla_device_actors::opencl::{Buffer, Need, Session};
use clotilla_device_actors::{
    Capabilities, DeviceKind, Done, Host, Job, JobError, Operand, Profile, Shape, yield_now,
};
use faer::{Accum, Par};
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};
use rayon::prelude::*;

use super::block::Block;
use super::{Kernels, Layouts, Place, Products};
use crate::dense_host::{self, Dense, WORK_PER_VALUE, parallelism_for, with_real};
use crate::{panel, part_of};
use clotilla_core::Precision;
use clotilla_core::data::{Dimensions, Layout, Made, host_bytes};
use clotilla_core::task::key_of;

/// Larger panels gain no speed, and the last one's download overlaps nothing.
const PANEL_BYTES: usize = 32 << 20;
/// A GPU takes a product whole if it has no more result than this, and no more seconds of arithmetic.
/// Putting panels together in fresh memory would take longer than sharing them could save.
const UNDIVIDED: (usize, f64) = (256 << 20, 20e-3);
/// Outputs that keep a GPU's compute unit busy.
const FILLING: usize = 2 * 128 * 128;

pub(super) struct Factor {
    pub(super) values: Operand,
    pub(super) dimensions: Dimensions,
    /// Whether one matrix serves every product.
    pub(super) is_repeated: bool,
}

impl Factor {
    fn each(&self) -> usize {
        self.dimensions.rows * self.dimensions.columns
    }

    fn matrix<'a, T>(&self, values: &'a [T], product: usize) -> faer::MatRef<'a, T> {
        let first = if self.is_repeated { 0 } else { product * self.each() };
        dense_host::view(&values[first..][..self.each()], self.dimensions)
    }

    fn place<'a>(&self, buffer: &'a Buffer) -> Place<'a> {
        let place = Place::new(buffer, self.dimensions);
        if self.is_repeated { place.repeated() } else { place }
    }
}

/// Checked products, with row-major results.
pub(super) struct Product {
    pub(super) precision: Precision,
    pub(super) count: usize,
    pub(super) a: Factor,
    pub(super) b: Factor,
    pub(super) alpha: f64,
    pub(super) addend: Option<(f64, Operand)>,
}

impl Product {
    /// The size of the whole result must have been checked.
    pub(super) fn into_job(self, name: &'static str, keep: bool) -> Arc<dyn Job> {
        let mut job =
            GemmJob { product: self, name, keep, units: Units::Whole, repeated: Default::default() };
        let is_shared = |operand: &&Operand| matches!(operand, Operand::Shared(_));
        if !keep && job.whole().outputs() > 0.0 && !job.operands().iter().any(is_shared) {
            job.units = if job.product.count == 1 { Units::Rows } else { Units::Products };
        }
        Arc::new(job)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Units {
    Whole,
    Rows,
    Products,
}

struct GemmJob {
    product: Product,
    name: &'static str,
    keep: bool,
    units: Units,
    /// A and B as resident data, if every chunk needs all of one, so that it goes up only once.
    repeated: [OnceLock<Operand>; 2],
}

impl GemmJob {
    fn layouts(&self) -> Layouts {
        [self.product.a.dimensions.layout, self.product.b.dimensions.layout]
    }

    fn inner(&self) -> usize {
        self.product.a.dimensions.columns
    }

    fn whole(&self) -> Block {
        let Product { count, a, b, .. } = &self.product;
        Block { products: 0..*count, rows: 0..a.dimensions.rows, columns: 0..b.dimensions.columns }
    }

    fn unit_count(&self) -> usize {
        match self.units {
            Units::Whole => 1,
            Units::Rows => self.whole().rows.len(),
            Units::Products => self.product.count,
        }
    }

    fn block(&self, units: Range<u64>) -> Block {
        let units = units.start as usize..units.end as usize;
        match self.units {
            Units::Whole => self.whole(),
            Units::Rows => Block { rows: units, ..self.whole() },
            Units::Products => Block { products: units, ..self.whole() },
        }
    }

    /// Where a block's outputs lie among all of them.
    fn outputs(&self, block: &Block) -> Range<usize> {
        if block.outputs() == 0.0 {
            return 0..0;
        }
        let first = (block.products.start * self.whole().rows.len() + block.rows.start) * block.columns.len();
        first..first + block.products.len() * block.rows.len() * block.columns.len()
    }

    /// Multiplications, or what the values' trips through memory are worth in them if that is more.
    fn work_per_output(&self) -> f64 {
        let (Block { rows, columns, .. }, inner) = (self.whole(), self.inner() as f64);
        let values = 1.0 + inner / rows.len().max(1) as f64 + inner / columns.len().max(1) as f64;
        inner.max(values * WORK_PER_VALUE)
    }

    fn value_bytes(&self) -> usize {
        with_real!(self.product.precision, T => size_of::<T>())
    }

    async fn run_on_host<T: Dense>(&self, all: &Block, host: &Host) -> Result<Made<T>, JobError> {
        let Product { a, b, alpha, addend, .. } = &self.product;
        let (a_values, b_values) = (host.read(&a.values).await?, host.read(&b.values).await?);
        let (mut c, how) = match addend {
            Some((beta, c)) => {
                let mut c = dense_host::copy(&host.read(c).await?.as_slice::<T>()[self.outputs(all)])?;
                let beta = T::nearest(*beta);
                c.par_chunks_mut(1 << 17).for_each(|c| c.iter_mut().for_each(|c| *c = beta * *c));
                (c, Accum::Add)
            }
            None => (dense_host::zeros(self.outputs(all).len())?, Accum::Replace),
        };
        let each = Dimensions { rows: all.rows.len(), columns: all.columns.len(), layout: Layout::RowMajor };
        let parts = all.clone().parts(dense_host::slice_work(host) / self.work_per_output());
        for (index, part) in parts.enumerate() {
            if index > 0 {
                yield_now().await;
            }
            let (Block { products, rows, columns }, size) = (&part, each.rows * each.columns);
            let work = part.outputs() * self.work_per_output();
            let one = |(index, c): (usize, &mut [T]), parallelism| {
                let c = dense_host::view_mut(c, each).submatrix_mut(
                    rows.start - all.rows.start,
                    columns.start,
                    rows.len(),
                    columns.len(),
                );
                let a = a.matrix(a_values.as_slice(), products.start + index).subrows(rows.start, rows.len());
                let b = b
                    .matrix(b_values.as_slice(), products.start + index)
                    .subcols(columns.start, columns.len());
                dense_host::multiply(c, how, a, b, T::nearest(*alpha), parallelism);
            };
            let c = &mut c[(products.start - all.products.start) * size..][..products.len() * size];
            let parallelism = parallelism_for(work, host);
            if parallelism != Par::Seq && products.len() >= parallelism.degree() {
                c.par_chunks_mut(size).enumerate().for_each(|product| one(product, Par::Seq));
            } else {
                c.chunks_mut(size).enumerate().for_each(|product| one(product, parallelism));
            }
        }
        Ok(Made::on_host(c, self.keep, host))
    }

    /// Whether a chunk may have all of `operand` on the device. `share` of its size must fit there.
    fn fits(&self, operand: &Operand, share: usize, session: &Session) -> bool {
        let is_there = matches!(operand, Operand::Resident(data) if data.is_on(&session.device().id));
        self.units == Units::Whole || is_there || session.could_hold(share, operand.size())
    }

    /// All of A or B, or nothing if it is the job's own handle that serves.
    fn repeat(&self, index: usize, factor: &Factor, block: &Block, session: &Session) -> Option<Operand> {
        let bytes = factor.values.as_host().filter(|_| block.outputs() < self.whole().outputs())?;
        Some(self.repeated[index].get_or_init(|| Operand::Resident(session.keep_host(bytes.clone()))).clone())
    }

    /// What a chunk needs of a factor unless that is all of it, and the product that this starts at.
    async fn products_of<T: Dense>(
        &self,
        index: usize,
        factor: &Factor,
        block: &Block,
        session: &Session,
    ) -> Result<(Option<Operand>, usize), JobError> {
        if factor.is_repeated {
            return Ok((self.repeat(index, factor, block, session), 0));
        } else if factor.values.as_host().is_none() && self.fits(&factor.values, 4, session) {
            return Ok((None, block.products.start));
        }
        let values = block.products.start * factor.each()..block.products.end * factor.each();
        Ok((Some(part_of::<T>(&factor.values, values, session).await?), 0))
    }

    async fn run_on_device<T: Dense>(&self, block: &Block, session: &Session) -> Result<Made<T>, JobError> {
        let Product { precision, a, b, alpha, addend, .. } = &self.product;
        let kernels = Kernels::new(session, *precision, self.layouts()).await?;
        let ([m, n, k], outputs) =
            ([block.rows.len(), block.columns.len(), self.inner()], self.outputs(block));
        let whole = async |factor: &Factor| part_of::<T>(&factor.values, 0..factor.each(), session).await;

        let (mut a_dimensions, mut first_row) = (a.dimensions, block.rows.start);
        let (a_part, first_a) = if self.units != Units::Rows {
            self.products_of::<T>(0, a, block, session).await?
        } else if a.values.as_host().is_none() && self.fits(&a.values, 4, session) {
            (None, 0)
        } else {
            (a_dimensions.rows, first_row) = (m, 0);
            (Some(panel::<T>(&whole(a).await?, a.dimensions, &block.rows).into_owned()), 0)
        };
        // A B that is too large passes through one buffer, some of its rows at a time.
        let streamed = if self.units == Units::Rows && !self.fits(&b.values, 2, session) {
            Some(whole(b).await?)
        } else {
            None
        };
        let (b_part, first_b) =
            if streamed.is_none() { self.products_of::<T>(1, b, block, session).await? } else { (None, 0) };
        let mut depth = k;
        while streamed.is_some() && depth > 1 && !session.could_hold(8, depth * n * size_of::<T>()) {
            depth = depth.div_ceil(2);
        }
        let c_part = match addend {
            Some((_, c)) if outputs.len() * size_of::<T>() < c.size() => {
                Some(part_of::<T>(c, outputs.clone(), session).await?)
            }
            _ => None,
        };
        let needs = [
            Need::Read(a_part.as_ref().unwrap_or(&a.values)),
            if streamed.is_some() {
                Need::Fresh(depth * n * size_of::<T>())
            } else {
                Need::Read(b_part.as_ref().unwrap_or(&b.values))
            },
            c_part
                .as_ref()
                .or(addend.as_ref().map(|(_, c)| c))
                .map_or(Need::Fresh(outputs.len() * size_of::<T>()), Need::Update),
        ];
        let [a_buffer, b_buffer, c_buffer] = session.reserve(needs).await?;
        if outputs.is_empty() {
            return Made::on_device(c_buffer, self.keep, session).await;
        }

        let a_place =
            if self.units == Units::Rows { Place::new(&a_buffer, a_dimensions) } else { a.place(&a_buffer) };
        let mut products = Products {
            a: a_place.at(first_a, first_row, 0),
            b: b.place(&b_buffer).at(first_b, 0, 0),
            c: Place::new(&c_buffer, Dimensions { rows: m, columns: n, layout: Layout::RowMajor }),
            count: block.products.len(),
            sizes: [m, n, k],
            alpha: *alpha,
            beta: addend.as_ref().map_or(0.0, |(beta, _)| *beta),
        };
        for first in (0..k.max(1)).step_by(depth.max(1)) {
            if let Some(values) = &streamed {
                let rows = first..k.min(first + depth);
                let part = panel::<T>(values, b.dimensions, &rows);
                session.finish().await;
                session.write(&b_buffer, part.as_host().map(|bytes| bytes.as_slice()).as_slice()).await?;
                products.a = a_place.at(0, first_row, first);
                products.b = Place::new(&b_buffer, Dimensions { rows: rows.len(), ..b.dimensions });
                products.sizes[2] = rows.len();
            }
            // SAFETY: each buffer has either the block's matrices from its start, or all of them, and
            // then its place is moved on to the block's. The shapes were checked against each other.
            // C is this run's own.
            unsafe { kernels.multiply(products).await? };
            products.beta = 1.0;
        }
        Made::on_device(c_buffer, self.keep, session).await
    }

    fn done(&self, made: impl Send + 'static, block: &Block) -> Done {
        Done::part(made, (block.outputs() * self.work_per_output()).max(1.0))
    }
}

impl Job for GemmJob {
    fn profile(&self) -> Profile {
        let (whole, units) = (self.whole(), self.unit_count());
        let result = self.outputs(&whole).len();
        let values = self
            .operands()
            .iter()
            .map(|operand| operand.size() / self.value_bytes())
            .fold(result, usize::max);
        Profile {
            name: self.name,
            size: values as u64,
            key: key_of((self.name, self.product.precision, self.layouts())),
            merge_key: None,
            units: units as u64,
            work_per_unit: (whole.outputs() * self.work_per_output() / units as f64).max(1.0),
            // The result is counted here, since it is made whole and its size must not limit chunks.
            input_bytes: host_bytes(self.operands())
                + if self.keep { 0 } else { (result * self.value_bytes()) as u64 },
            output_bytes_per_unit: 0,
        }
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        let (efficiency, units) = (self.product.precision.efficiency(device)?, self.unit_count());
        if device.kind == DeviceKind::Host {
            // All or nothing: copying panels into place would take a good part of the host's time.
            let (min_saturating_units, efficiency) = (units as u64, efficiency * dense_host::EFFICIENCY);
            return Ok(Shape {
                min_saturating_units,
                min_efficient_units: min_saturating_units,
                efficiency,
                ..Shape::default()
            });
        }
        let (outputs, bytes) = (self.outputs(&self.whole()).len(), self.value_bytes());
        let whole = Shape {
            efficiency: efficiency * if device.kind.is_cpu() { 0.15 } else { 0.9 },
            traffic: if self.keep { 0.0 } else { (outputs * bytes) as f64 },
            needs_build: true,
            ..Shape::default()
        };
        let (per_unit, Product { a, b, .. }) = (outputs / units, &self.product);
        let (grain, inputs) = match self.units {
            Units::Whole => return Ok(whole),
            Units::Rows => (if device.kind.is_cpu() { 8 } else { 128 }, self.inner()),
            Units::Products => {
                (1, [a, b].iter().filter(|factor| !factor.is_repeated).map(|factor| factor.each()).sum())
            }
        };
        let filling = device.compute_units as usize * if device.kind.is_cpu() { 1024 } else { FILLING };
        let min_saturating_units = (filling / per_unit / grain).max(1) * grain;
        let seconds = outputs as f64 * self.work_per_output() / (device.rate() * whole.efficiency);
        let is_quick = !device.kind.is_cpu() && outputs * bytes <= UNDIVIDED.0 && seconds <= UNDIVIDED.1;
        let min_efficient_units = if is_quick && self.units == Units::Rows {
            units.next_multiple_of(grain).max(min_saturating_units)
        } else {
            min_saturating_units
        };
        Ok(Shape {
            granularity: grain as u64,
            min_saturating_units: min_saturating_units.min(units) as u64,
            min_efficient_units: min_efficient_units as u64,
            max_units: (PANEL_BYTES / bytes / per_unit).max(min_efficient_units) as u64,
            memory_per_unit: ((inputs + per_unit) * bytes) as u64,
            ..whole
        })
    }

    fn operands(&self) -> Vec<&Operand> {
        let Product { a, b, addend, .. } = &self.product;
        [&a.values, &b.values].into_iter().chain(addend.iter().map(|(_, c)| c)).collect()
    }

    fn listing(&self, device: &Capabilities) -> Option<String> {
        (device.kind != DeviceKind::Host)
            .then(|| Kernels::source(device, self.product.precision, self.layouts()).text)
    }

    fn build(self: Arc<Self>, session: Session) -> LocalBoxFuture<'static, Result<(), JobError>> {
        async move { Kernels::new(&session, self.product.precision, self.layouts()).await.map(drop) }
            .boxed_local()
    }

    fn on_host(self: Arc<Self>, range: Range<u64>, host: Host) -> BoxFuture<'static, Result<Done, JobError>> {
        async move {
            let block = self.block(range);
            with_real!(self.product.precision, T => Ok(self.done(self.run_on_host::<T>(&block, &host).await?, &block)))
        }
        .boxed()
    }

    fn on_opencl(
        self: Arc<Self>,
        range: Range<u64>,
        session: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>> {
        async move {
            let block = self.block(range);
            with_real!(self.product.precision, T => Ok(self.done(self.run_on_device::<T>(&block, &session).await?, &block)))
        }
        .boxed_local()
    }
}
