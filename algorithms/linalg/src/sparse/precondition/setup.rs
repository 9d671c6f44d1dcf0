//! Building a preconditioner of any kind. The arithmetic is in f64, whatever the precision of the result.

use clotilla_core::Real;
use clotilla_core::data::csr::{CsrArrays, CsrMetadata};

use super::inverse::{INPUT, Inverse, OUTPUT, Step};
use super::{Preconditioner, incomplete, multigrid};
use crate::sparse::construct::{map_rows, map_values};
use crate::sparse::error::RunError;
use crate::sparse::host::HostCsr;
use crate::sparse::residual::{divide_rows, row_maxima};
use crate::sparse::scale::scale_of;
use crate::sparse::site::Site;

/// An estimate of the cost of building, in values touched.
pub(in crate::sparse) fn build_work(kind: Preconditioner, metadata: &CsrMetadata) -> f64 {
    metadata.product_work()
        * match kind {
            Preconditioner::None | Preconditioner::Jacobi => 2.0,
            Preconditioner::Ilu0 | Preconditioner::Ic0 => 50.0,
            Preconditioner::Amg => 200.0,
        }
}

/// The preconditioner of this `kind` for `matrix`, which has passed [`Preconditioner::check`]. With
/// `divides_rows` it is that of the matrix whose rows are divided by their largest magnitudes.
pub(in crate::sparse) async fn build<T: Real>(
    kind: Preconditioner,
    matrix: &CsrArrays,
    divides_rows: bool,
    site: &impl Site,
) -> Result<Inverse, RunError> {
    let (given, arrays) = (HostCsr::<T>::new(matrix, site).await?, matrix.clone());
    site.compute(from_host(kind, given, arrays, divides_rows)).await?
}

async fn from_host<T: Real>(
    kind: Preconditioner,
    mut given: HostCsr<T>,
    arrays: CsrArrays,
    divides_rows: bool,
) -> Result<Inverse, RunError> {
    let mut scale = scale_of(&arrays.metadata, T::PRECISION);
    if divides_rows {
        (given, scale) = (divide_rows(&given, &row_maxima(&given)?)?, 1.0);
    }
    let mut inverse = Inverse::new(kind, given.row_count(), scale);
    if kind == Preconditioner::None {
        return Ok(inverse);
    } else if kind == Preconditioner::Jacobi {
        let weight = |row| 1.0 / (scale * given.diagonal(row).into());
        let weights = inverse.add_values::<T>(&map_rows(&given, weight).await).await?;
        inverse.steps.push(Step::Scale { factor: 1.0, weights, from: INPUT, to: OUTPUT });
        return Ok(inverse);
    }
    let scaled = given.with_values(map_values(given.values(), |value| scale * value.into()).await?);
    match kind {
        Preconditioner::Amg => multigrid::build::<T>(&mut inverse, scaled, arrays).await?,
        Preconditioner::Ic0 => incomplete::cholesky::<T>(&mut inverse, scaled).await?,
        _ => incomplete::lu::<T>(&mut inverse, scaled).await?,
    }
    Ok(inverse)
}
