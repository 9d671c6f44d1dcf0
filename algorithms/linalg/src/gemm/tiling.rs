//! The product kernels that a device gets, and which of them suits a shape.

use std::fmt::Write;

use clotilla_device_actors::Capabilities;
use clotilla_device_actors::opencl::Source;

use super::Layouts;
use crate::source_in;
use clotilla_core::Precision;
use clotilla_core::data::Layout;

/// What multiplies a tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Unit {
    /// Plain OpenCL C.
    Portable = 0,
    /// NVIDIA's f64 matrix instruction of compute capability 8.0.
    Mma8 = 8,
    /// That of 9.0, which is twice as fast.
    Mma16 = 16,
}

/// One copy of the kernel in `tiled.cl`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tiling {
    pub(super) kernel: &'static str,
    pub(super) tile: [usize; 2],
    item: [usize; 2],
    depth: usize,
    /// In TFLOP/s on an H100 or H200. Only the ratios matter.
    speed: f64,
}

const LARGE: &str = "gemm_large";
/// The speed of `gemm_plain`, on the same scale.
const PLAIN_SPEED: f64 = 4.0;
pub(super) const PLAIN_GROUP: usize = 128;

impl Tiling {
    pub(super) fn all(device: &Capabilities, precision: Precision, unit: Unit) -> Vec<Self> {
        let tilings = match (precision, unit) {
            _ if device.kind.is_cpu() => return Vec::new(),
            (Precision::F32, _) => [
                // Few other GPUs give a work-item 255 registers.
                if device.ptx { ([128, 128], [16, 8], 8, 49.0) } else { ([128, 128], [8, 8], 8, 44.0) },
                ([64, 64], [8, 4], 16, 39.0),
                ([32, 32], [4, 4], 16, 27.0),
            ],
            (Precision::F64, Unit::Portable) => {
                [([128, 64], [8, 4], 8, 22.0), ([64, 64], [4, 4], 8, 17.0), ([32, 32], [4, 4], 16, 14.0)]
            }
            _ => [([128, 128], [4, 8], 8, 54.0), ([64, 64], [4, 8], 16, 43.0), ([32, 32], [2, 4], 16, 23.0)],
        };
        let named = [LARGE, "gemm_medium", "gemm_small"].into_iter().zip(tilings);
        let limit = device.max_group_size.unwrap_or(usize::MAX).min(device.max_group_sizes[0]);
        let tilings =
            named.map(|(kernel, (tile, item, depth, speed))| Self { kernel, tile, item, depth, speed });
        tilings.filter(|tiling| tiling.group() <= limit).collect()
    }

    pub(super) fn group(&self) -> usize {
        self.tile[0] / self.item[0] * (self.tile[1] / self.item[1])
    }

    pub(super) fn tiles(&self, m: usize, n: usize) -> usize {
        m.div_ceil(self.tile[0]) * n.div_ceil(self.tile[1])
    }

    fn is_guarded(&self) -> bool {
        self.kernel != LARGE
    }

    /// The one with which the busiest compute unit would end first. Nothing means `gemm_plain`.
    pub(super) fn best(
        tilings: &[Self],
        count: usize,
        m: usize,
        n: usize,
        compute_units: usize,
    ) -> Option<Self> {
        let time = |groups: usize, outputs: usize, speed: f64| {
            (groups.div_ceil(compute_units) * outputs) as f64 / speed
        };
        let plain = time((count * m * n).div_ceil(PLAIN_GROUP), PLAIN_GROUP, PLAIN_SPEED);
        let fitting = tilings
            .iter()
            .filter(|tiling| tiling.is_guarded() || (m >= tiling.tile[0] && n >= tiling.tile[1]));
        let timed = fitting.map(|&tiling| {
            (tiling, time(count * tiling.tiles(m, n), tiling.tile[0] * tiling.tile[1], tiling.speed))
        });
        timed.filter(|&(_, time)| time < plain).min_by(|a, b| a.1.total_cmp(&b.1)).map(|(tiling, _)| tiling)
    }
}

/// The rows and columns that a work-item of `gemm_plain` makes.
pub(super) fn plain_block(device: &Capabilities, precision: Precision) -> [usize; 2] {
    let lanes = device.vector_bytes / if precision == Precision::F32 { 4 } else { 8 };
    if device.kind.is_cpu() { [8, lanes.next_power_of_two().clamp(2, 16)] } else { [1, 1] }
}

pub(super) fn source(device: &Capabilities, precision: Precision, [a, b]: Layouts, unit: Unit) -> Source {
    let [rows, columns] = plain_block(device, precision);
    let mut text = String::new();
    define(
        &mut text,
        [
            ("A_ALONG_K", usize::from(a == Layout::RowMajor)),
            ("B_ALONG_K", usize::from(b == Layout::ColumnMajor)),
            ("MMA", unit as usize),
            ("PLAIN_ROWS", rows),
            ("PLAIN_COLUMNS", columns),
        ],
    );
    text += include_str!("common.cl");
    for tiling in Tiling::all(device, precision, unit) {
        let Tiling { kernel, tile, item, depth, .. } = tiling;
        define(&mut text, [("KERNEL", kernel)]);
        define(
            &mut text,
            [("TILE_M", tile[0]), ("TILE_N", tile[1]), ("ITEM_M", item[0]), ("ITEM_N", item[1])],
        );
        define(&mut text, [("DEPTH", depth), ("GUARDED", tiling.is_guarded().into())]);
        text += include_str!("tiled.cl");
    }
    source_in(precision, device, &text)
}

fn define(text: &mut String, macros: impl IntoIterator<Item = (&'static str, impl std::fmt::Display)>) {
    for (name, value) in macros {
        let _ = writeln!(text, "#undef {name}\n#define {name} {value}");
    }
}
