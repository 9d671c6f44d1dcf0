//! The operands of checked matrix products, and their sizes and cost.

use std::ops::Range;

use clotilla_core::Precision;
use clotilla_core::data::{Dimensions, Layout};
use clotilla_device_actors::Operand;

use super::block::OutputBlock;
use crate::dense_host::WORK_PER_VALUE;

/// The matrices `A`, or the matrices `B`, of a batch of products.
pub(super) struct Multiplicand {
    pub(super) values: Operand,
    /// The dimensions of each matrix.
    pub(super) dimensions: Dimensions,
    /// Whether one matrix is repeated in every product.
    pub(super) is_repeated: bool,
}

impl Multiplicand {
    /// The number of values in each matrix.
    pub(super) fn matrix_len(&self) -> usize {
        self.dimensions.rows * self.dimensions.columns
    }
}

/// What a unit of the job is, and so how the job can be divided among devices.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Division {
    /// The job is one unit.
    Whole,
    /// A unit is a row of the only product's result.
    ByRows,
    /// A unit is one product of the batch.
    ByProducts,
}

/// `count` products `alpha·A·B + beta·C` whose shapes have been checked. `C` and the results are row-major.
pub(super) struct GemmProblem {
    pub(super) precision: Precision,
    pub(super) count: usize,
    pub(super) a: Multiplicand,
    pub(super) b: Multiplicand,
    pub(super) alpha: f64,
    /// `beta` and the matrices `C`. `None` if there are none, or `beta` is 0.
    pub(super) addend: Option<(f64, Operand)>,
}

impl GemmProblem {
    /// The layouts of `A` and `B`.
    pub(super) fn layouts(&self) -> [Layout; 2] {
        [self.a.dimensions.layout, self.b.dimensions.layout]
    }

    /// The inner dimension: the columns of `A` and the rows of `B`.
    pub(super) fn inner(&self) -> usize {
        self.a.dimensions.columns
    }

    /// The block of all outputs.
    pub(super) fn whole(&self) -> OutputBlock {
        let GemmProblem { count, a, b, .. } = self;
        OutputBlock { products: 0..*count, rows: 0..a.dimensions.rows, columns: 0..b.dimensions.columns }
    }

    pub(super) fn operands(&self) -> Vec<&Operand> {
        let GemmProblem { a, b, addend, .. } = self;
        [&a.values, &b.values].into_iter().chain(addend.iter().map(|(_, c)| c)).collect()
    }

    /// How the job can be divided. A result that stays on the device, or a shared operand, needs one device.
    pub(super) fn division(&self, keep: bool) -> Division {
        let is_shared = |operand: &&Operand| matches!(operand, Operand::Shared(_));
        if keep || self.whole().outputs() == 0.0 || self.operands().iter().any(is_shared) {
            Division::Whole
        } else if self.count == 1 {
            Division::ByRows
        } else {
            Division::ByProducts
        }
    }

    /// The positions of a block's outputs among all outputs. The block must span all columns.
    pub(super) fn output_range(&self, block: &OutputBlock) -> Range<usize> {
        if block.outputs() == 0.0 {
            return 0..0;
        }
        let first = (block.products.start * self.whole().rows.len() + block.rows.start) * block.columns.len();
        first..first + block.products.len() * block.rows.len() * block.columns.len()
    }

    /// The cost of one output, in multiplications: its arithmetic, or its memory traffic if that costs more.
    pub(super) fn work_per_output(&self) -> f64 {
        let (OutputBlock { rows, columns, .. }, inner) = (self.whole(), self.inner() as f64);
        let values = 1.0 + inner / rows.len().max(1) as f64 + inner / columns.len().max(1) as f64;
        inner.max(values * WORK_PER_VALUE)
    }
}
