//! The task that divides a vector or matrix among devices.

use std::sync::Arc;

use clotilla_device_actors::Data;
use clotilla_input::InputError;

use super::job::Partition;
use super::ranges::Part;
use crate::data::transfer::upload_job;
use crate::data::{Dimensions, Element, Layout, Matrix, Resident, Storable, Vector};
use crate::task::Sealed;
use crate::{Plan, Real, SlowPlan, Task};

/// What can be partitioned over devices: a vector, or a dense or sparse matrix. It cannot be implemented outside
/// this library.
pub trait Partitionable: Storable + Clone {
    /// Whether dividing it takes a pass over its values.
    #[doc(hidden)]
    fn is_slow_to_divide(&self) -> bool;

    /// The plan that divides it among the devices with these ids, by these positive weights.
    #[doc(hidden)]
    fn plan_parts(&self, weights: &[(Arc<str>, f64)]) -> Result<Plan<Resident<Self>>, InputError>;
}

impl<T: Element> Partitionable for Vector<T> {
    fn is_slow_to_divide(&self) -> bool {
        false
    }

    fn plan_parts(&self, weights: &[(Arc<str>, f64)]) -> Result<Plan<Resident<Self>>, InputError> {
        plan_rows(self, self.len(), weights)
    }
}

impl<T: Real> Partitionable for Matrix<T> {
    fn is_slow_to_divide(&self) -> bool {
        self.layout() != Layout::RowMajor
    }

    fn plan_parts(&self, weights: &[(Arc<str>, f64)]) -> Result<Plan<Resident<Self>>, InputError> {
        let (rows, columns, old) = (self.rows(), self.columns(), self.values());
        let values = if self.layout() == Layout::RowMajor {
            self.values.clone()
        } else {
            (0..old.len()).map(|index| old[index % columns * rows + index / columns]).collect()
        };
        let dimensions = Dimensions { rows, columns, layout: Layout::RowMajor };
        plan_rows(&Self { dimensions, values }, rows, weights)
    }
}

/// The plan that divides the one array of `value`, in which each of its `rows` is contiguous.
fn plan_rows<V: Storable>(
    value: &V,
    rows: usize,
    weights: &[(Arc<str>, f64)],
) -> Result<Plan<Resident<V>>, InputError> {
    let (metadata, arrays) = value.to_parts();
    let (bytes, row_bytes) = (&arrays[0], arrays[0].size() / rows.max(1));
    let job = if bytes.size() == 0 {
        upload_job::<V>(arrays, 0)
    } else {
        let part = |rows: &std::ops::Range<usize>| bytes.slice(rows.start * row_bytes..rows.end * row_bytes);
        Partition(divide(rows, weights)).job(|rows| Ok(upload_job::<V>(vec![part(rows)], 0)))?
    };
    Ok(Plan::joining_shared(job, |parts: Vec<Vec<Data>>| {
        Some(Resident { metadata, arrays: vec![Data::partitioned(parts.concat())?] })
    }))
}

/// The task of `Scheduler::partition`.
#[derive(Clone, Debug)]
pub struct Distribute<V> {
    value: V,
    /// The id and the positive weight of each device, of which there is at least one.
    weights: Result<Vec<(Arc<str>, f64)>, InputError>,
}

/// The task that divides `value` among devices by `weights`, or fails with their error.
pub fn distribute<V: Partitionable>(
    value: V,
    weights: Result<Vec<(Arc<str>, f64)>, InputError>,
) -> Distribute<V> {
    Distribute { value, weights }
}

/// Divides `rows` in proportion to `weights`. A device whose share rounds to nothing gets no part.
pub(super) fn divide(rows: usize, weights: &[(Arc<str>, f64)]) -> Vec<Part> {
    // Scaled first, so that the sum cannot overflow.
    let largest = weights.iter().map(|&(_, weight)| weight).fold(0.0, f64::max);
    let total: f64 = weights.iter().map(|(_, weight)| weight / largest).sum();
    let (mut so_far, mut end) = (0.0, 0);
    let part = |(device, weight): &(Arc<str>, f64)| {
        let start = end;
        so_far += weight / largest;
        end =
            if so_far >= total { rows } else { ((so_far / total * rows as f64).round() as usize).min(rows) };
        Part { range: start..end, device: device.clone() }
    };
    weights.iter().map(part).filter(|part| !part.range.is_empty()).collect()
}

impl<V> Sealed for Distribute<V> {}

impl<V: Partitionable> Task for Distribute<V> {
    type Output = Resident<V>;

    fn plan(&self) -> Result<Plan<Resident<V>>, InputError> {
        self.value.plan_parts(self.weights.as_ref().map_err(Clone::clone)?)
    }

    fn slow_plan(&self) -> Option<SlowPlan<Resident<V>>> {
        let bytes = || self.value.to_parts().1.iter().map(|array| array.size() as u64).sum();
        self.value.is_slow_to_divide().then(|| SlowPlan::new(self.clone(), bytes()))
    }
}
