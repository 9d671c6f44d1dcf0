//! What a factorisation is on any device: its cost, and the rules by which its factors are accepted.

use clotilla_core::data::{Dimensions, Layout};
use clotilla_core::{Precision, PrecisionExt};
use clotilla_device_actors::{Data, Operand, yield_now};
use clotilla_input::InputError;
use faer::MatRef;

use super::condition::{Equilibration, Factorised};
use super::square::{check_finite, singular_error};
use crate::dense_host::{self, FaerReal, WORK_PER_VALUE};
use crate::direct::factorisation::{Factorisation, Substitutions};
use crate::direct::triangle::Triangle;

/// Rows whose largest entries are within this factor of each other do not mislead partial pivoting much.
const HARMLESS_ROW_SPREAD: f64 = 1e3;
/// Good pivots leave a row of `|L|·|U|` up to about as many times that of `|A|` as the matrix has rows. LU is
/// done again if it is this much more.
const HARMLESS_GROWTH_PER_ROW: f64 = 16.0;
/// Factors with bad pivots give only rough scales, so better pivots can take more than one try.
pub(super) const MAX_REFACTORISATIONS: u32 = 3;
/// The limit on the balanced condition number times the machine epsilon. That product is about 1 or more for
/// a singular matrix, and the limit leaves room for the error of its estimate.
const MAX_BALANCED_ERROR: f64 = 0.125;

#[derive(Clone, Copy)]
pub(super) enum Method {
    Lu,
    Cholesky,
    Triangular(Triangle),
}

impl Method {
    /// The solves with the factors that it gives.
    pub(super) fn substitutions(self) -> Substitutions {
        let triangles = match self {
            Self::Lu => vec![Triangle::UNIT_LOWER, Triangle::UPPER],
            Self::Cholesky => vec![Triangle::LOWER, Triangle::LOWER.transposed()],
            Self::Triangular(triangle) => vec![triangle],
        };
        Substitutions { triangles, pivots_last: false }
    }
}

/// What [`FactorProblem::examine`] finds.
pub(super) struct Verdict {
    /// The error is that the matrix is singular.
    pub(super) outcome: Result<(), InputError>,
    /// If the rows' scales misled LU's pivoting, the powers of two to divide them by for another try.
    pub(super) row_scales: Option<Vec<f64>>,
}

#[derive(Clone, Copy)]
pub(super) struct FactorProblem {
    pub(super) precision: Precision,
    pub(super) method: Method,
    pub(super) dimensions: Dimensions,
}

impl FactorProblem {
    pub(super) fn is_lu(self) -> bool {
        matches!(self.method, Method::Lu)
    }

    /// The cost, in multiplications.
    pub(super) fn work(self) -> f64 {
        let order = self.dimensions.rows as f64;
        let multiplications_per_entry = match self.method {
            Method::Lu => order / 3.0,
            Method::Cholesky => order / 6.0,
            Method::Triangular(_) => 0.0,
        };
        order * order * (multiplications_per_entry + WORK_PER_VALUE)
    }

    /// The part of the matrix that is read, unless all of it is.
    pub(super) fn triangle_read(self) -> Option<Triangle> {
        (!self.is_lu()).then(|| self.method.substitutions().triangles[0])
    }

    pub(super) fn check_finite<T: FaerReal>(self, values: &[T]) -> Result<(), InputError> {
        check_finite("matrix", values, self.dimensions, self.triangle_read())
    }

    /// Whether factors with this smallest pivot must be [examined](Self::examine). Rounding leaves a pivot that
    /// should be 0 far below the threshold, so other factors need no estimate of their condition number.
    pub(super) fn is_doubtful(self, smallest_pivot: f64) -> bool {
        smallest_pivot < 8.0 * self.precision.epsilon().sqrt()
    }

    /// Examines the factors `square` and `pivots` of the matrix of `values`, which met a small pivot.
    pub(super) async fn examine<T: FaerReal>(
        self,
        values: &[T],
        square: &[T],
        pivots: &[u32],
        may_retry: bool,
    ) -> Verdict {
        let (order, may_retry) = (self.dimensions.rows, may_retry && self.is_lu());
        let factorised = Factorised {
            matrix: dense_host::view(values, self.dimensions),
            is_symmetric: !self.is_lu(),
            factors: MatRef::from_column_major_slice(square, order, order),
            pivots,
            substitutions: &self.method.substitutions(),
        };
        let Equilibration { condition, row_spread } = factorised.equilibrate();
        let is_regular = condition * T::EPSILON < 1.0;
        if is_regular && (!may_retry || row_spread <= HARMLESS_ROW_SPREAD) {
            return Verdict { outcome: Ok(()), row_scales: None };
        }
        yield_now().await;
        let balancing = factorised.balance();
        let row_scales = (may_retry && balancing.growth > HARMLESS_GROWTH_PER_ROW * order as f64)
            .then(|| balancing.row_scales.iter().map(|scale| scale.log2().round().exp2()).collect());
        if is_regular || balancing.condition * T::EPSILON < MAX_BALANCED_ERROR {
            return Verdict { outcome: Ok(()), row_scales };
        }
        let (condition, precision) = (condition.min(balancing.condition), self.precision);
        let cause = format!("its condition number of {condition:.0e} or more is too large for {precision}");
        Verdict { outcome: Err(singular_error(cause)), row_scales }
    }

    /// The result of LU or Cholesky, from its column-major factors. Empty `pivots` are left out.
    pub(super) fn factorisation(self, square: Data, pivots: Data) -> Factorisation {
        Factorisation {
            dimensions: Dimensions { layout: Layout::ColumnMajor, ..self.dimensions },
            values: Operand::Resident(square),
            pivots: (pivots.size() > 0).then_some(Operand::Resident(pivots)),
            substitutions: self.method.substitutions(),
        }
    }
}
