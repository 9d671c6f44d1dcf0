//! Putting together a result whose units are equal runs of values.

use std::ops::Range;
use std::sync::Arc;

use clotilla_device_actors::{Job, Part};
use clotilla_input::{InputError, InputErrorKind, Key};

use super::dense_host::zeros;
use clotilla_core::data::{Made, Vector};
use clotilla_core::{Collect, Plan, Real};

/// Memory for less than this is not asked for in advance.
const SURELY_FITS: usize = 1 << 28;

/// The number of values in a result with these extents, unless no memory could hold them.
pub(super) fn result_len<T>(extents: &[usize]) -> Result<usize, InputError> {
    let len = if extents.contains(&0) { 0 } else { extents.iter().copied().fold(1, usize::saturating_mul) };
    // Reserving touches no page, so this is quick.
    if len < SURELY_FITS || Vec::<T>::new().try_reserve_exact(len).is_ok() {
        return Ok(len);
    }
    let extents: Vec<_> = extents.iter().map(usize::to_string).collect();
    let message = format!("a result of {} values does not fit in this machine's memory", extents.join(" × "));
    Err(Key::default().error(InputErrorKind::Limit, message))
}

/// A job whose parts are [`Made`] and have `len` values together. A part that is the whole result is
/// not copied, and others are copied as they arrive, while devices work on the rest.
pub(super) fn assembled<T: Real, Output: Send + 'static>(
    job: Arc<dyn Job>,
    len: usize,
    finish: impl FnOnce(Made<T>) -> Option<Output> + Send + 'static,
) -> Plan<Output> {
    let units = job.profile().units;
    Plan { job, collect: Box::new(Assembly { len, units, made: Some(Made::Values(Vec::new())), finish }) }
}

pub(super) fn into_vec<T: Real>(made: Made<T>) -> Option<Vec<T>> {
    Made::concatenate(vec![made])
}

pub(super) fn into_vector<T: Real>(made: Made<T>) -> Option<Vector<T>> {
    match made {
        Made::Downloaded(bytes) => Some(Vector::from_bytes(bytes)),
        made => into_vec(made).map(Vector::from),
    }
}

struct Assembly<T, F> {
    len: usize,
    units: u64,
    /// Nothing, once a part has not fitted.
    made: Option<Made<T>>,
    finish: F,
}

impl<T: Real, F> Assembly<T, F> {
    fn with(&mut self, range: Range<u64>, part: Part) -> Option<Made<T>> {
        let part = *part.downcast::<Made<T>>().ok()?;
        if range == (0..self.units) {
            return Some(part);
        }
        let Made::Values(mut values) = self.made.take()? else { return None };
        if values.is_empty() {
            values = zeros(self.len).ok()?;
        }
        let (part, first) = (into_vector(part)?, range.start as usize * (self.len / self.units as usize));
        values.get_mut(first..first + part.len())?.copy_from_slice(&part);
        Some(Made::Values(values))
    }
}

impl<T: Real, Output, F: FnOnce(Made<T>) -> Option<Output> + Send> Collect<Output> for Assembly<T, F> {
    fn push(&mut self, range: Range<u64>, part: Part) {
        self.made = self.with(range, part);
    }

    fn finish(self: Box<Self>) -> Option<Output> {
        (self.finish)(self.made?)
    }
}
