//! The cost model: what has been measured of one kind of task on one device.
//!
//! A chunk takes `launch + slowdown × nominal` seconds, where `nominal` is the time that the device's
//! estimated rate and bandwidth predict. Disturbances only ever make a sample longer, so each term is the
//! best of its last few samples: a fast sample counts at once, and a slow one must be confirmed.

/// Samples kept of each term: more than the chunks that a device holds at once, since one stall makes all
/// of those late.
const SAMPLES: usize = 4;
/// The longest launch cost, in seconds. Any more time is attributed to slowdown.
const MAX_LAUNCH_SECONDS: f64 = 5e-3;
/// How many tasks may skip a device before it gets its first retry.
const SKIPS_BEFORE_FIRST_RETRY: u32 = 4;
/// The most tasks that may skip a device before it is given another chance.
const MAX_SKIPS: u32 = 4096;

/// The latest samples of one term, the newest first.
#[derive(Clone, Copy, Debug)]
struct RecentSamples([f64; SAMPLES]);

impl RecentSamples {
    fn push(&mut self, sample: f64) {
        self.0.rotate_right(1);
        self.0[0] = sample;
    }

    fn best(&self) -> f64 {
        self.0.into_iter().fold(f64::INFINITY, f64::min)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct CostModel {
    launch: RecentSamples,
    slowdown: RecentSamples,
    /// The best `(launch, slowdown)` that the model has ever held, the initial estimate included.
    best_ever: (f64, f64),
    /// Tasks that have skipped the device since its last sample or retry.
    skips: u32,
    /// The number of skips at which the device gets its next retry.
    skips_before_retry: u32,
    /// How many tasks must skip the device before its probation ends. Zero if it is not on probation.
    probation: u32,
    /// The length of the device's last probation, which doubles with each race that it loses in a row.
    last_probation: u32,
}

impl CostModel {
    pub(crate) fn new(launch: f64) -> Self {
        // The initial estimate is the newest sample. The infinite ones lose to any measurement.
        let guess =
            |value| RecentSamples(std::array::from_fn(|age| if age == 0 { value } else { f64::INFINITY }));
        Self {
            launch: guess(launch),
            slowdown: guess(1.0),
            best_ever: (launch, 1.0),
            skips: 0,
            skips_before_retry: SKIPS_BEFORE_FIRST_RETRY,
            probation: 0,
            last_probation: 0,
        }
    }

    pub(crate) fn launch(&self) -> f64 {
        self.launch.best()
    }

    pub(crate) fn slowdown(&self) -> f64 {
        self.slowdown.best()
    }

    /// Learns from a chunk that took `seconds` where `nominal` were predicted, and returns the slowdown
    /// that this sample alone suggests.
    pub(crate) fn observe(&mut self, nominal: f64, seconds: f64) -> f64 {
        let (launch, working) = (self.launch(), self.slowdown() * nominal);
        self.skips = 0;
        // One sample cannot determine both terms, so it corrects the one that was expected to dominate.
        if working < launch {
            self.launch.push((seconds - working).max(seconds / 2.0).min(MAX_LAUNCH_SECONDS));
        }
        let slowdown = if working >= launch || seconds > 2.0 * MAX_LAUNCH_SECONDS {
            self.slowdown.push(((seconds - launch).max(seconds / 2.0) / nominal).clamp(1e-6, 1e9));
            self.slowdown.0[0]
        } else {
            self.slowdown()
        };
        self.best_ever = (self.best_ever.0.min(self.launch()), self.best_ever.1.min(self.slowdown()));
        slowdown
    }

    /// Whether the device's last chunk lost to its backup. Such a chunk shows only a lower bound of its time,
    /// so the estimates may still be far too low.
    pub(crate) fn is_on_probation(&self) -> bool {
        self.probation > 0
    }

    /// Records whether a chunk on the device gave its results, or lost to its backup.
    pub(crate) fn record_race(&mut self, has_won: bool) {
        self.probation = if has_won {
            0
        } else {
            (2 * self.last_probation).clamp(2 * SKIPS_BEFORE_FIRST_RETRY, MAX_SKIPS)
        };
        self.last_probation = self.probation;
    }

    /// Counts a task that could have used this device and did not. A device that is never used is never
    /// measured again, so after enough skips its best estimate is restored, to give it another try. Each
    /// retry takes four times as many skips as the last.
    pub(crate) fn record_skip(&mut self) {
        (self.skips, self.probation) = (self.skips + 1, self.probation.saturating_sub(1));
        if self.skips >= self.skips_before_retry {
            (self.skips, self.skips_before_retry) = (0, (self.skips_before_retry * 4).min(MAX_SKIPS));
            // Stored as the oldest sample, so that the next real one replaces it.
            self.launch.0[SAMPLES - 1] = self.best_ever.0;
            self.slowdown.0[SAMPLES - 1] = self.best_ever.1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn launch_cost_and_rate_are_learnt_apart() {
        let mut cost = CostModel::new(10e-6);
        for nominal in [1e-8, 1e-2].repeat(12) {
            cost.observe(nominal, 300e-6 + 7.0 * nominal);
        }
        assert!((cost.launch() / 300e-6 - 1.0).abs() < 0.01, "{cost:?}");
        assert!((cost.slowdown() / 7.0 - 1.0).abs() < 0.01, "{cost:?}");
    }

    #[test]
    fn one_slow_sample_changes_nothing() {
        let mut cost = CostModel::new(0.0);
        cost.observe(1e-3, 1e-3);
        assert!(cost.observe(1e-3, 0.1) > 99.0);
        assert_eq!(cost.slowdown(), 1.0);
    }

    #[test]
    fn a_device_that_was_slow_for_long_gets_one_more_try() {
        let mut cost = CostModel::new(0.0);
        (0..SAMPLES).for_each(|_| _ = cost.observe(1.0, 100.0));
        assert_eq!(cost.slowdown(), 100.0);
        (0..SKIPS_BEFORE_FIRST_RETRY).for_each(|_| cost.record_skip());
        assert_eq!(cost.slowdown(), 1.0);
        cost.observe(1.0, 100.0);
        assert_eq!(cost.slowdown(), 100.0);
    }
}
