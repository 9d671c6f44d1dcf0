//! Checks that a number is usable in a sweep's precision.

use clotilla_core::{Precision, PrecisionExt};
use clotilla_input::{InputError, Key};

pub(crate) fn finite(key: &Key, value: f64, precision: Precision) -> Result<f64, InputError> {
    let is_finite = precision.round(value).is_finite();
    is_finite
        .then_some(value)
        .ok_or_else(|| key.invalid(format!("{value:e} is not a finite number in {precision}")))
}

/// Refuses a value that is not a positive, normal number.
pub(crate) fn positive(key: &Key, value: f64, precision: Precision) -> Result<f64, InputError> {
    match finite(key, value, precision)? {
        ..=0.0 => Err(key.invalid(format!("must be above zero, but is {value}"))),
        tiny if tiny < precision.least_normal() => {
            Err(key.invalid(format!("{value:e} is too small for {precision}")))
        }
        _ => Ok(value),
    }
}

/// The distance from the first end to the last, all of which must be finite.
pub(crate) fn width([first, last]: [f64; 2], key: &Key, precision: Precision) -> Result<f64, InputError> {
    finite(key, first, precision).and(finite(key, last, precision)).and(finite(key, last - first, precision))
}

/// The logarithm to base 10 of the ratio of `ends`, which must have one sign.
pub(crate) fn decades(ends: [f64; 2], key: &Key, precision: Precision) -> Result<f64, InputError> {
    width(ends, key, precision)?;
    let [first, last] = ends.map(|end| precision.round(end));
    if first == 0.0 || last == 0.0 || (first < 0.0) != (last < 0.0) {
        return Err(key.invalid(format!("the ends must have the same sign, and not be zero in {precision}")));
    }
    if [first / last, last / first].iter().any(|&ratio| precision.round(ratio) < precision.least_normal()) {
        return Err(key.invalid(format!("the ratio of the ends is too large for {precision}")));
    }
    Ok(libm::log10(ends[1].abs()) - libm::log10(ends[0].abs()))
}
