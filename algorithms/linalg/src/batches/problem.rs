//! The operands of a checked task on a batch, and what it computes from them.

use std::ops::Range;

use clotilla_core::data::partition::slice;
use clotilla_core::data::{Dimensions, Layout};
use clotilla_core::{Precision, PrecisionExt};
use clotilla_device_actors::Operand;

use crate::dense_host::WORK_PER_VALUE;

/// The limits on one matrix, which bound the time for which it holds a thread or a work-group.
pub(super) const MAX_ORDER: usize = 1024;
pub(super) const MAX_RIGHT_SIDE_VALUES: usize = 1 << 22;

/// Matrices of one shape, one after another.
#[derive(Clone, Debug)]
pub(super) struct Matrices {
    pub(super) values: Operand,
    pub(super) dimensions: Dimensions,
    /// The distance from one matrix to the next, which is 0 if one is repeated.
    pub(super) stride: usize,
}

/// The square matrices of a task.
#[derive(Clone, Debug)]
pub(super) struct Squares {
    /// The matrices, or their row-major factors if they are `factorised`.
    pub(super) matrices: Matrices,
    /// The number of matrices. `None` if one is repeated.
    pub(super) count: Option<usize>,
    pub(super) is_cholesky: bool,
    /// The pivots and the statuses that go with the factors.
    pub(super) factorised: Option<[Operand; 2]>,
}

#[derive(Clone, Debug)]
pub(super) enum Goal {
    Factors,
    Determinants,
    Inverses,
    /// The solutions for these right sides.
    Solutions(Matrices),
}

#[derive(Clone)]
pub(super) struct BatchProblem {
    pub(super) precision: Precision,
    pub(super) count: usize,
    pub(super) squares: Squares,
    pub(super) goal: Goal,
    /// Whether the results stay on the device.
    pub(super) keep: bool,
}

impl BatchProblem {
    pub(super) fn order(&self) -> usize {
        self.squares.matrices.dimensions.rows
    }

    pub(super) fn right_sides(&self) -> Option<&Matrices> {
        if let Goal::Solutions(b) = &self.goal { Some(b) } else { None }
    }

    /// The dimensions of one matrix's result.
    pub(super) fn result(&self) -> Dimensions {
        match &self.goal {
            Goal::Factors => Dimensions { layout: Layout::RowMajor, ..self.squares.matrices.dimensions },
            Goal::Determinants => Dimensions::column(1),
            Goal::Inverses => self.squares.matrices.dimensions,
            Goal::Solutions(b) => b.dimensions,
        }
    }

    /// The values in one matrix's result.
    pub(super) fn result_len(&self) -> usize {
        self.result().rows * self.result().columns
    }

    /// The pivots of one matrix.
    pub(super) fn pivots_len(&self) -> usize {
        if self.squares.is_cholesky { 0 } else { self.order() }
    }

    /// The cost of one matrix, in multiplications.
    pub(super) fn work_per_matrix(&self) -> f64 {
        let (order, results) = (self.order() as f64, self.result_len() as f64);
        let factorising = if self.squares.factorised.is_some() { 0.0 } else { order.powi(3) / 3.0 };
        let solving =
            if matches!(self.goal, Goal::Inverses | Goal::Solutions(_)) { order * results } else { 0.0 };
        factorising + solving + WORK_PER_VALUE * (order * order + results + 1.0)
    }

    pub(super) fn operands(&self) -> Vec<&Operand> {
        let matrices = [&self.squares.matrices].into_iter().chain(self.right_sides()).map(|it| &it.values);
        matrices.chain(self.squares.factorised.iter().flatten()).collect()
    }

    /// Whether it can be divided into [`part`](Self::part)s.
    pub(super) fn is_divisible(&self) -> bool {
        !self.keep && self.count > 1 && self.operands().iter().all(|operand| operand.as_host().is_some())
    }

    /// The problem of these of a job's units: matrices if it is divisible, and otherwise the whole.
    pub(super) fn part(&self, units: Range<u64>) -> Self {
        let (mut part, units) = (self.clone(), units.start as usize..units.end as usize);
        if self.is_divisible() {
            let sides = if let Goal::Solutions(b) = &mut part.goal { Some(b) } else { None };
            for matrices in [&mut part.squares.matrices].into_iter().chain(sides).filter(|it| it.stride > 0) {
                matrices.values = slice(&matrices.values, &units, matrices.stride * self.precision.bytes());
            }
            part.count = units.len();
        }
        part
    }
}
