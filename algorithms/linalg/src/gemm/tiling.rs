//! The matrix product kernels that a device gets, their source, and which of them suits a shape.

use clotilla_core::data::Layout;
use clotilla_core::{Precision, PrecisionExt};
use clotilla_device_actors::Capabilities;
use clotilla_device_actors::opencl::Source;

use crate::opencl::{define, program_source};

/// The instruction that multiplies a tile. Its number is the value of `MMA` in the kernels' source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Instruction {
    /// Multiply-adds in plain OpenCL C.
    Portable = 0,
    /// NVIDIA's f64 matrix instruction of compute capability 8.0.
    Mma8 = 8,
    /// NVIDIA's f64 matrix instruction of compute capability 9.0, which is twice as fast.
    Mma16 = 16,
}

/// The sizes of one instance of the kernel in `tiled.cl`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tiling {
    /// The name of the instance.
    pub(super) kernel: &'static str,
    /// The rows and columns of the result that one work-group computes.
    pub(super) tile: [usize; 2],
    /// The rows and columns of the result that one work-item computes.
    item_tile: [usize; 2],
    /// The part of the inner dimension that is staged in local memory at a time.
    depth: usize,
    /// The measured speed in TFLOP/s on an H100 or H200. Only the ratios between tilings matter.
    speed: f64,
}

const LARGE_KERNEL: &str = "gemm_large";
/// The speed of the untiled kernel `gemm_plain`, on the scale of [`Tiling::speed`].
const PLAIN_SPEED: f64 = 4.0;
/// The work-group size of the untiled kernels on a GPU.
pub(super) const PLAIN_GROUP_SIZE: usize = 128;

impl Tiling {
    /// The tilings whose work-groups `device` allows, the largest first. A CPU has none.
    pub(super) fn all(device: &Capabilities, precision: Precision, instruction: Instruction) -> Vec<Self> {
        let tilings = match (precision, instruction) {
            _ if device.kind.is_cpu() => return Vec::new(),
            (Precision::F32, _) => [
                // Few GPUs but NVIDIA's give a work-item the 255 registers that 16 × 8 outputs need.
                if device.ptx { ([128, 128], [16, 8], 8, 49.0) } else { ([128, 128], [8, 8], 8, 44.0) },
                ([64, 64], [8, 4], 16, 39.0),
                ([32, 32], [4, 4], 16, 27.0),
            ],
            (Precision::F64, Instruction::Portable) => {
                [([128, 64], [8, 4], 8, 22.0), ([64, 64], [4, 4], 8, 17.0), ([32, 32], [4, 4], 16, 14.0)]
            }
            _ => [([128, 128], [4, 8], 8, 54.0), ([64, 64], [4, 8], 16, 43.0), ([32, 32], [2, 4], 16, 23.0)],
        };
        let named = [LARGE_KERNEL, "gemm_medium", "gemm_small"].into_iter().zip(tilings);
        let limit = device.max_group_size.unwrap_or(usize::MAX).min(device.max_group_sizes[0]);
        let tilings = named.map(|(kernel, (tile, item_tile, depth, speed))| Self {
            kernel,
            tile,
            item_tile,
            depth,
            speed,
        });
        tilings.filter(|tiling| tiling.group_size() <= limit).collect()
    }

    pub(super) fn group_size(&self) -> usize {
        self.tile[0] / self.item_tile[0] * (self.tile[1] / self.item_tile[1])
    }

    /// The number of tiles that cover a result of `m` rows and `n` columns.
    pub(super) fn tiles(&self, m: usize, n: usize) -> usize {
        m.div_ceil(self.tile[0]) * n.div_ceil(self.tile[1])
    }

    /// Whether the kernel can compute a result that is smaller than one tile.
    fn checks_bounds(&self) -> bool {
        self.kernel != LARGE_KERNEL
    }

    /// The tiling with which the busiest compute unit would finish `count` results of `m × n` first. `None`
    /// if the untiled kernel `gemm_plain` would be faster.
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
        let plain = time((count * m * n).div_ceil(PLAIN_GROUP_SIZE), PLAIN_GROUP_SIZE, PLAIN_SPEED);
        let fitting = tilings
            .iter()
            .filter(|tiling| tiling.checks_bounds() || (m >= tiling.tile[0] && n >= tiling.tile[1]));
        let timed = fitting.map(|&tiling| {
            (tiling, time(count * tiling.tiles(m, n), tiling.tile[0] * tiling.tile[1], tiling.speed))
        });
        timed.filter(|&(_, time)| time < plain).min_by(|a, b| a.1.total_cmp(&b.1)).map(|(tiling, _)| tiling)
    }
}

/// The rows and columns of the result that one work-item of `gemm_plain` computes.
pub(super) fn plain_block(device: &Capabilities, precision: Precision) -> [usize; 2] {
    let lanes = device.vector_bytes / precision.bytes();
    if device.kind.is_cpu() { [8, lanes.next_power_of_two().clamp(2, 16)] } else { [1, 1] }
}

/// The program for matrices `A` and `B` in these layouts: `common.cl`, and `tiled.cl` once for each tiling.
pub(super) fn source(
    device: &Capabilities,
    precision: Precision,
    [a, b]: [Layout; 2],
    instruction: Instruction,
) -> Source {
    let [rows, columns] = plain_block(device, precision);
    let mut text = String::new();
    define(
        &mut text,
        [
            ("A_ALONG_K", usize::from(a == Layout::RowMajor)),
            ("B_ALONG_K", usize::from(b == Layout::ColumnMajor)),
            ("MMA", instruction as usize),
            ("NVIDIA", device.ptx.into()),
            ("PLAIN_ROWS", rows),
            ("PLAIN_COLUMNS", columns),
        ],
    );
    text += include_str!("common.cl");
    for tiling in Tiling::all(device, precision, instruction) {
        let Tiling { kernel, tile, item_tile, depth, .. } = tiling;
        define(&mut text, [("KERNEL", kernel)]);
        define(
            &mut text,
            [("TILE_M", tile[0]), ("TILE_N", tile[1]), ("ITEM_M", item_tile[0]), ("ITEM_N", item_tile[1])],
        );
        define(&mut text, [("DEPTH", depth), ("CHECK_BOUNDS", tiling.checks_bounds().into())]);
        text += include_str!("tiled.cl");
    }
    program_source(precision, device, &text)
}
