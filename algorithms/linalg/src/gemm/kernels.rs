//! Products of matrices that are already in an OpenCL device's buffers.

use std::sync::LazyLock;

use clotilla_device_actors::launch::{Group, Request};
use clotilla_device_actors::opencl::{Argument, Buffer, Need, Program, Session, Source};
use clotilla_device_actors::{Capabilities, JobError};
use dashmap::DashMap;

use super::Layouts;
use super::block::Block;
use super::tiling::{self, PLAIN_GROUP, Tiling, Unit};
use crate::dense_host::with_real;
use crate::reals;
use clotilla_core::Precision;
use clotilla_core::data::{Dimensions, Layout};
use clotilla_core::task::key_of;

/// The most of the inner dimension that a group goes through in one launch.
const LONGEST_INNER: usize = 1 << 16;
/// The least of it that is worth a group of its own.
const SHORTEST_INNER: usize = 256;

/// The unit that passed the probe, for each model of device and driver.
static PROBED: LazyLock<DashMap<u128, Unit>> = LazyLock::new(DashMap::new);

fn model(device: &Capabilities) -> u128 {
    key_of((&device.name, &device.driver))
}

/// The units that may work, the fastest first.
fn candidates(device: &Capabilities, precision: Precision) -> Vec<Unit> {
    if precision != Precision::F64 || !device.ptx {
        return vec![Unit::Portable];
    }
    PROBED.get(&model(device)).map_or(vec![Unit::Mma16, Unit::Mma8, Unit::Portable], |unit| vec![*unit])
}

/// Where a matrix, or each of a batch, lies in a buffer.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    buffer: &'a Buffer,
    layout: Layout,
    first: usize,
    /// From one line to the next.
    pitch: usize,
    /// From one matrix to the next.
    next: usize,
}

impl<'a> Place<'a> {
    /// Matrices of these dimensions, one after another from the buffer's start.
    pub(crate) fn new(buffer: &'a Buffer, Dimensions { rows, columns, layout }: Dimensions) -> Self {
        let pitch = if layout == Layout::RowMajor { columns } else { rows };
        Self { buffer, layout, first: 0, pitch, next: rows * columns }
    }

    /// One matrix, for every product.
    pub(super) fn repeated(self) -> Self {
        Self { next: 0, ..self }
    }

    /// From this matrix, row and column on.
    pub(crate) fn at(self, matrix: usize, row: usize, column: usize) -> Self {
        let (line, along) = if self.layout == Layout::RowMajor { (row, column) } else { (column, row) };
        Self { first: self.first + matrix * self.next + line * self.pitch + along, ..self }
    }
}

/// `C = alpha·A·B + beta·C`, `count` times, where C is row-major.
#[derive(Clone, Copy)]
pub(crate) struct Products<'a> {
    pub(crate) a: Place<'a>,
    pub(crate) b: Place<'a>,
    pub(crate) c: Place<'a>,
    pub(crate) count: usize,
    /// The rows of A, the columns of B, and the inner dimension.
    pub(crate) sizes: [usize; 3],
    pub(crate) alpha: f64,
    pub(crate) beta: f64,
}

/// The product kernels of one device, for one precision and pair of layouts.
pub(crate) struct Kernels<'a> {
    session: &'a Session,
    program: Program,
    precision: Precision,
    layouts: Layouts,
    tilings: Vec<Tiling>,
}

impl<'a> Kernels<'a> {
    /// The code that a device runs, or that it will try first.
    pub(super) fn source(device: &Capabilities, precision: Precision, layouts: Layouts) -> Source {
        tiling::source(device, precision, layouts, candidates(device, precision)[0])
    }

    /// Builds them if need be. A matrix instruction is used only if it builds and multiplies rightly.
    pub(crate) async fn new(
        session: &'a Session,
        precision: Precision,
        layouts: Layouts,
    ) -> Result<Self, JobError> {
        let units = candidates(session.device(), precision);
        let (&last, doubtful) = units.split_last().unwrap_or((&Unit::Portable, &[]));
        for &unit in doubtful {
            let probed = async {
                let kernels = Self::with(session, precision, layouts, unit).await?;
                Ok(kernels.probe().await?.then_some(kernels))
            };
            match probed.await {
                Ok(Some(kernels)) => {
                    PROBED.insert(model(session.device()), unit);
                    return Ok(kernels);
                }
                Ok(None) | Err(JobError::Build(_) | JobError::Refused(_)) => {}
                // This says nothing of the instruction, so the next product probes again.
                Err(JobError::OutOfMemory) => return Self::with(session, precision, layouts, last).await,
                Err(error) => return Err(error),
            }
        }
        if !doubtful.is_empty() {
            PROBED.insert(model(session.device()), last);
        }
        Self::with(session, precision, layouts, last).await
    }

    async fn with(
        session: &'a Session,
        precision: Precision,
        layouts: Layouts,
        unit: Unit,
    ) -> Result<Self, JobError> {
        let generate = move |device: &Capabilities| tiling::source(device, precision, layouts, unit);
        let program = session.program(key_of(("gemm", precision, layouts, unit)), generate).await?;
        let mut tilings = Tiling::all(session.device(), precision, unit);
        // NVIDIA's driver reports 256 even for a kernel that it has built for larger groups.
        let fits = |tiling: &Tiling| {
            session.group_limit(&program, tiling.kernel).is_ok_and(|limit| tiling.group() <= limit)
        };
        tilings.retain(|tiling| session.device().ptx || fits(tiling));
        Ok(Self { session, program, precision, layouts, tilings })
    }

    /// Whether every tiling gets a product of integers exactly right. It must be for f64.
    async fn probe(&self) -> Result<bool, JobError> {
        let ([m, n, k], session) = ([131, 133, 19], self.session);
        let values: Vec<f64> = (0..n * k).map(|index| (index * index % 1009) as f64 - 504.0).collect();
        let of_a = Dimensions { rows: m, columns: k, layout: self.layouts[0] };
        let of_b = Dimensions { rows: k, columns: n, layout: self.layouts[1] };
        let entry = |of: Dimensions, row: usize, column: usize| {
            values[row * of.strides()[0] + column * of.strides()[1]]
        };
        let expected: Vec<f64> = (0..m * n)
            .map(|at| (0..k).map(|z| entry(of_a, at / n, z) * entry(of_b, z, at % n)).sum())
            .collect();

        let [inputs, output] = session
            .reserve([Need::Fresh(size_of_val(&*values)), Need::Fresh(size_of_val(&*expected))])
            .await?;
        session.write(&inputs, &[bytemuck::cast_slice(&values)]).await?;
        let c = Place::new(&output, Dimensions { rows: m, columns: n, layout: Layout::RowMajor });
        let (a, b) = (Place::new(&inputs, of_a), Place::new(&inputs, of_b));
        let product = Products { a, b, c, count: 1, sizes: [m, n, k], alpha: 1.0, beta: 0.0 };
        for &tiling in &self.tilings {
            session.zero(&output, 0..output.bytes())?;
            // SAFETY: `inputs` has n·k values, which is more than m·k, and the sizes are above any tile's.
            unsafe { self.launch_with(Some(tiling), &product, k)? };
            if session.download(&output, 0..output.bytes()).await?.as_slice::<f64>() != expected {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Enqueues the products, in launches that are short enough to let other work in between.
    ///
    /// # Safety
    /// Every matrix must lie within its buffer, A and B in the layouts that these kernels are for,
    /// and C must overlap neither of them.
    pub(crate) async unsafe fn multiply(&self, all: Products<'_>) -> Result<(), JobError> {
        let ([m, n, k], device) = (all.sizes, self.session.device());
        // SAFETY: passed on.
        if unsafe { self.share_inner(&all)? } {
            return Ok(());
        }
        let filling =
            if device.kind.is_cpu() { 0.0 } else { f64::from(device.compute_units) * 4.0 * 128.0 * 128.0 };
        let outputs = (self.session.launch_work() / k.clamp(1, LONGEST_INNER) as f64).max(filling);
        let mut is_first = true;
        for Block { products, rows, columns } in
            (Block { products: 0..all.count, rows: 0..m, columns: 0..n }).parts(outputs)
        {
            for inner in (0..k.max(1)).step_by(LONGEST_INNER) {
                if !std::mem::take(&mut is_first) {
                    self.session.finish().await;
                }
                let part = Products {
                    a: all.a.at(products.start, rows.start, inner),
                    b: all.b.at(products.start, inner, columns.start),
                    c: all.c.at(products.start, rows.start, columns.start),
                    count: products.len(),
                    sizes: [rows.len(), columns.len(), LONGEST_INNER.min(k - inner)],
                    beta: if inner == 0 { all.beta } else { 1.0 },
                    ..all
                };
                // SAFETY: it is a part of what the caller vouches for, with few enough outputs.
                unsafe { self.launch(&part, part.count * part.sizes[2])? };
            }
        }
        Ok(())
    }

    /// Does a product that has too few tiles to fill a GPU as several shorter ones, and adds them up.
    /// Returns whether it did.
    ///
    /// # Safety
    /// As for [`multiply`](Self::multiply).
    unsafe fn share_inner(&self, whole: &Products<'_>) -> Result<bool, JobError> {
        let ([m, n, k], device) = (whole.sizes, self.session.device());
        let tiles = m.div_ceil(32).saturating_mul(n.div_ceil(32)).max(1);
        let wanted = (8 * device.compute_units as usize / tiles).min(k / SHORTEST_INNER);
        if device.kind.is_cpu() || whole.count != 1 || wanted < 2 || k / wanted > LONGEST_INNER {
            return Ok(false);
        }
        let inner = k.div_ceil(wanted).next_multiple_of(16);
        let count = k.div_ceil(inner);
        let Ok(sums) = self.session.buffer(with_real!(self.precision, T => count * m * n * size_of::<T>()))
        else {
            return Ok(false);
        };
        let sums = Place::new(&sums, Dimensions { rows: m, columns: n, layout: Layout::RowMajor });
        let a = Place { next: whole.a.at(0, 0, inner).first - whole.a.first, ..whole.a };
        let b = Place { next: whole.b.at(0, inner, 0).first - whole.b.first, ..whole.b };
        let parts = Products { a, b, c: sums, count, sizes: [m, n, inner], alpha: 1.0, beta: 0.0 };
        // SAFETY: together the parts read the `k` that the caller vouches for, and `sums` has room
        // for all their results, which is what `gemm_gather` reads. That guards its tail.
        unsafe {
            self.launch(&parts, k)?;
            self.enqueue(
                "gemm_gather",
                Request::guarded(m * n, PLAIN_GROUP),
                &Products { a: sums, count, ..*whole },
                k,
            )?;
        }
        Ok(true)
    }

    /// # Safety
    /// As for [`multiply`](Self::multiply), and the outputs must be no more than a [`Block`]'s part has.
    unsafe fn launch(&self, products: &Products<'_>, all_k: usize) -> Result<(), JobError> {
        let ([m, n, _], units) = (products.sizes, self.session.device().compute_units.max(1) as usize);
        // SAFETY: passed on, and the best tiling is one that fits.
        unsafe { self.launch_with(Tiling::best(&self.tilings, products.count, m, n, units), products, all_k) }
    }

    /// # Safety
    /// As for [`launch`](Self::launch), and a tiling without guards needs a whole tile of outputs.
    unsafe fn launch_with(
        &self,
        tiling: Option<Tiling>,
        products: &Products<'_>,
        all_k: usize,
    ) -> Result<(), JobError> {
        let ([m, n, _], device) = (products.sizes, self.session.device());
        let (kernel, request) = if let Some(tiling) = tiling {
            let (items, group) = (
                products.count * tiling.tiles(m, n) * tiling.group(),
                Group::Exactly([tiling.group(), 1, 1]),
            );
            (tiling.kernel, Request { items: [items, 1, 1], dimensions: 1, group, guards_tail: false })
        } else {
            let [rows, columns] = tiling::plain_block(device, self.precision);
            let group = if device.kind.is_cpu() { 8 } else { PLAIN_GROUP };
            ("gemm_plain", Request::guarded(products.count * m.div_ceil(rows) * n.div_ceil(columns), group))
        };
        // SAFETY: there is a group for each tile, or a work-item for each block and a guarded tail.
        unsafe { self.enqueue(kernel, request, products, all_k) }
    }

    /// # Safety
    /// As for [`Session::launch`].
    unsafe fn enqueue(
        &self,
        kernel: &str,
        request: Request,
        products: &Products<'_>,
        all_k: usize,
    ) -> Result<(), JobError> {
        let Products { a, b, c, count, sizes: [m, n, k], alpha, beta } = *products;
        let places = [a, b, c].map(|place| [place.first, place.pitch, place.next].map(|size| size as u64));
        let (inner, outer) = ([k as u64, all_k as u64], [m as u32, n as u32, count as u32]);
        let factors = reals(self.precision, [alpha, beta]);
        let arguments: Vec<_> = [a, b, c]
            .iter()
            .map(|place| Argument::Buffer(place.buffer))
            .chain(places.as_flattened().iter().chain(&inner).map(Argument::value))
            .chain(outer.iter().map(Argument::value))
            .chain(factors.iter().map(|bytes| Argument::Value(bytes)))
            .collect();
        // SAFETY: these are the kernels' PARAMETERS, and the caller vouches for the bounds.
        unsafe { self.session.launch(&self.program, kernel, &request, &arguments) }
    }
}
