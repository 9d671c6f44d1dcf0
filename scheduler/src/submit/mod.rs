//! The futures and streams of submitted tasks.

mod chunks;
#[cfg(feature = "metrics")]
mod counting;
mod future;
mod submission;
mod work;

pub use chunks::Chunks;
pub use future::{Submit, WithReport};
pub(crate) use work::Source;

/// Defines the builder methods that [`Submit`] and [`Chunks`] share.
macro_rules! settings {
    () => {
        /// Sets how soon the task should run. Like the other settings, this has no effect after the first
        /// poll.
        pub fn priority(mut self, priority: $crate::Priority) -> Self {
            self.submission.envelope.placement.priority = priority;
            self
        }

        /// Stops the work and gives [`Error::Timeout`] if the task is not done this long after the first
        /// poll. The waits for admission and for planning count.
        pub fn timeout(mut self, timeout: std::time::Duration) -> Self {
            self.submission.timeout = Some(timeout);
            self
        }

        /// Pins the task to the devices that `word` names: a kind, an id such as `gpu:1`, or part of a
        /// name. A second call adds devices. Rules still apply, and no other device is a fallback.
        pub fn device(mut self, word: impl Into<String>) -> Self {
            self.submission.envelope.placement.pins.push(word.into());
            self
        }

        /// Limits the units in a chunk and the operations in a launch.
        #[cfg(feature = "testing")]
        #[doc(hidden)]
        pub fn chunking(mut self, most_units: u64, launch_work: f64) -> Self {
            self.submission.envelope.placement.chunking = Some((most_units, launch_work));
            self
        }
    };
}

use settings;
