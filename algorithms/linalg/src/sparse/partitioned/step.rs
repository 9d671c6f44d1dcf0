//! What one part of a partitioned matrix can be asked to do.

use clotilla_core::Precision;
use clotilla_core::data::ResultArray;
use clotilla_core::data::csr::CsrPart;
use clotilla_device_actors::Operand;
use clotilla_device_actors::memory::Bytes;

/// A step reads the part's share of some vectors, and makes new ones. `A` is the part's rows, and multiplies a
/// vector together with the step's ghosts. A vector that is *shared* has its shared values sent to the host.
#[derive(Clone, Copy, Debug)]
pub(in crate::sparse) enum Step {
    /// Shares `[x]`.
    Share,
    /// From `[x]` or `[x, y]`, makes `alpha·A·x + beta·y`.
    Multiply { alpha: f64, beta: f64 },
    /// Makes the largest magnitude in each row, the preconditioner's weights, and zeros. The weights are ones,
    /// or with `jacobi` the inverse of the diagonal of `scale·A`.
    Prepare { scale: f64, jacobi: bool },
    /// From `[x, b, row_maxima]`, makes the true residual. Its sums are the residual's plain and scaled norms.
    Residual,
    /// From `[x, d]`, makes and shares `x + d·norm·scale`.
    Correct { norm: f64, scale: f64 },
    /// From `[z, p]`, makes `p = z + beta·p` and `q = scale·A·p`. Its sum is `p·q`.
    Direct { beta: f64, scale: f64 },
    /// From `[r, d, p, q, weights, row_maxima]`, makes and shares `z = weights∘r`, and makes `r = r/norm − alpha·q`
    /// and `d = d + alpha·p`. Its sums are `r·z` and `r·r`. Unless `plain_per_scaled` is 0, the second is that of
    /// `r` times that number, with its rows divided by their maxima.
    Advance { alpha: f64, norm: f64, plain_per_scaled: f64 },
}

impl Step {
    /// The number of vectors that it makes.
    pub(super) fn outputs(self) -> usize {
        match self {
            Self::Share => 0,
            Self::Multiply { .. } | Self::Residual | Self::Correct { .. } => 1,
            Self::Direct { .. } => 2,
            Self::Prepare { .. } | Self::Advance { .. } => 3,
        }
    }

    pub(super) fn reads_matrix(self) -> bool {
        !matches!(self, Self::Share | Self::Correct { .. } | Self::Advance { .. })
    }

    pub(super) fn shares(self) -> bool {
        !self.reads_matrix()
    }
}

/// One step on one part.
pub(super) struct PartStep {
    pub(super) precision: Precision,
    pub(super) step: Step,
    pub(super) part: CsrPart,
    pub(super) inputs: Vec<Operand>,
    /// The values of the part's ghosts, if the step multiplies.
    pub(super) ghosts: Operand,
    /// Whether the vectors that it makes stay on the device.
    pub(super) keep: bool,
}

/// What one step made on one part.
pub(super) struct Made<T> {
    pub(super) vectors: Vec<ResultArray<T>>,
    pub(super) sums: [f64; 2],
    pub(super) shared: Bytes,
}
