//! Bringing a matrix's largest entry near 1, so that the sums of a method neither overflow nor underflow.

use clotilla_core::Precision;
use clotilla_core::data::csr::CsrMetadata;

fn max_exponent(precision: Precision) -> i32 {
    (if precision == Precision::F32 { f32::MAX_EXP } else { f64::MAX_EXP }) - 2
}

/// The factor for the matrix of `metadata`. It is a power of two, so that scaling rounds nothing.
pub(super) fn scale_of(metadata: &CsrMetadata, precision: Precision) -> f64 {
    let limit = max_exponent(precision);
    if metadata.max_magnitude > 0.0 {
        libm::ldexp(1.0, -libm::ilogb(metadata.max_magnitude).clamp(-limit, limit))
    } else {
        1.0
    }
}

/// Whether every entry on the scaled matrix's diagonal has a finite inverse.
pub(super) fn has_invertible_diagonal(metadata: &CsrMetadata, precision: Precision) -> bool {
    metadata.min_diagonal.0 * scale_of(metadata, precision) >= libm::ldexp(1.0, -max_exponent(precision))
}
