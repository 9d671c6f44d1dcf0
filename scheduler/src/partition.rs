//! Vectors and matrices whose parts lie on several devices.
//!
//! A partitioned value is a [`Resident`](crate::Resident) like any other. Element-wise tasks, reductions,
//! products, divisible kernels and CG run on each part where it lies, and the results that they keep are
//! partitioned alike. Any other task gathers the parts on one device.
//!
//! ```
//! use clotilla::{Dot, Scale, Scheduler};
//!
//! # futures::executor::block_on(async {
//! let scheduler = Scheduler::builder().start().await?;
//! let ids: Vec<_> = scheduler.devices().iter().map(|device| device.id()).collect();
//! let x = scheduler.partition(vec![1.0; 1000], ids).await?;
//! let doubled = scheduler.defer(Scale::new(2.0, &x).keep())?;
//! assert_eq!(scheduler.submit(Dot::new(&x, &doubled)).await?, 2000.0);
//! # Ok::<(), clotilla::Error>(()) }).unwrap();
//! ```

use std::sync::Arc;

use clotilla_core::data::partition::distribute;
pub use clotilla_core::data::partition::{Distribute, Part, Partitionable};
use clotilla_input::{InputErrorKind, Key};
use clotilla_policies::Device;

use crate::{InputError, IntoStorable, Scheduler, Submit};

impl Scheduler {
    /// Makes a vector or matrix resident in parts, on the devices that `words` name: kinds, ids or parts of
    /// names. Each gets a run of values or rows, in proportion to its estimated speed.
    ///
    /// A dense matrix becomes row-major. A word that names no device in use is an input error.
    pub fn partition<V: IntoStorable<Stored: Partitionable>>(
        &self,
        value: V,
        words: impl IntoIterator<Item: AsRef<str>>,
    ) -> Submit<Distribute<V::Stored>> {
        let weights = self.weights(words.into_iter().map(|word| (word, None)));
        self.submit(distribute(value.into_storable(), weights))
    }

    /// Like [`partition`](Self::partition), with a weight above 0 for each device that a word names.
    pub fn partition_by<V: IntoStorable<Stored: Partitionable>, Word: AsRef<str>>(
        &self,
        value: V,
        weights: impl IntoIterator<Item = (Word, f64)>,
    ) -> Submit<Distribute<V::Stored>> {
        let weights = self.weights(weights.into_iter().map(|(word, weight)| (word, Some(weight))));
        self.submit(distribute(value.into_storable(), weights))
    }

    /// The id and weight of each device that `words` name, in their order. The first word to name a device counts.
    fn weights(
        &self,
        words: impl Iterator<Item = (impl AsRef<str>, Option<f64>)>,
    ) -> Result<Vec<(Arc<str>, f64)>, InputError> {
        let (devices, key, mut weights) =
            (&self.inner.pool.devices, Key::default(), Vec::<(Arc<str>, f64)>::new());
        for (word, weight) in words {
            let word = word.as_ref();
            if let Some(weight) = weight.filter(|weight| !(weight.is_finite() && *weight > 0.0)) {
                return Err(
                    key.invalid(format!("the weight of {word:?} must be finite and above 0, not {weight}"))
                );
            } else if !devices.iter().any(|device| device.answers_to(word)) {
                let ids: Vec<_> = devices.iter().map(|device| &*device.id).collect();
                return Err(
                    key.invalid(format!("{word:?} names none of the devices in use: {}", ids.join(", ")))
                );
            }
            for Device { id, rate, .. } in devices.iter().filter(|device| device.answers_to(word)) {
                if weights.iter().all(|(other, _)| **other != **id) {
                    weights.push((id.as_str().into(), weight.unwrap_or(*rate)));
                }
            }
        }
        if weights.is_empty() {
            return Err(key.error(InputErrorKind::Missing, "a partition needs at least one device"));
        }
        Ok(weights)
    }
}
