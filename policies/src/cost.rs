//! What has been measured of one kind of task on one device.
//!
//! An order takes `launch + slowness × nominal` seconds, where `nominal` is what the device's
//! guessed rate and bandwidth predict. Disturbances only ever make a sample longer, so each term is
//! the best of its last few samples: a fast sample counts at once, a slow one must be confirmed.

/// More than the orders that a device holds at once, all of which one stall makes late.
const SAMPLES: usize = 4;
/// Any more time than this is put down to slowness, not to launching.
const LONGEST_LAUNCH: f64 = 5e-3;
/// Tasks that may pass a device over before it gets another try.
const FIRST_PATIENCE: u32 = 4;

#[derive(Clone, Copy, Debug)]
struct Recent([f64; SAMPLES]);

impl Recent {
    fn push(&mut self, sample: f64) {
        self.0.rotate_right(1);
        self.0[0] = sample;
    }

    fn best(&self) -> f64 {
        self.0.into_iter().fold(f64::INFINITY, f64::min)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Cost {
    launch: Recent,
    slowness: Recent,
    /// The best `(launch, slowness)` ever believed, the first guess included.
    hope: (f64, f64),
    passed_over: u32,
    patience: u32,
}

impl Cost {
    pub(crate) fn new(launch: f64) -> Self {
        // The guess is the newest sample; the infinite ones lose to any measurement.
        let guess = |value| Recent(std::array::from_fn(|age| if age == 0 { value } else { f64::INFINITY }));
        Self {
            launch: guess(launch),
            slowness: guess(1.0),
            hope: (launch, 1.0),
            passed_over: 0,
            patience: FIRST_PATIENCE,
        }
    }

    pub(crate) fn launch(&self) -> f64 {
        self.launch.best()
    }

    pub(crate) fn slowness(&self) -> f64 {
        self.slowness.best()
    }

    /// Takes a sample, and returns the slowness that it alone suggests.
    pub(crate) fn observe(&mut self, nominal: f64, seconds: f64) -> f64 {
        let (launch, working) = (self.launch(), self.slowness() * nominal);
        self.passed_over = 0;
        // One sample cannot tell both terms, so it corrects the one that was expected to dominate.
        if working < launch {
            self.launch.push((seconds - working).max(seconds / 2.0).min(LONGEST_LAUNCH));
        }
        let slowness = if working >= launch || seconds > 2.0 * LONGEST_LAUNCH {
            self.slowness.push(((seconds - launch).max(seconds / 2.0) / nominal).clamp(1e-6, 1e9));
            self.slowness.0[0]
        } else {
            self.slowness()
        };
        self.hope = (self.hope.0.min(self.launch()), self.hope.1.min(self.slowness()));
        slowness
    }

    /// Notes a task that went elsewhere. A device that is never used is never measured again, so
    /// after a while it is believed at its best once more; each time the wait is four times longer.
    pub(crate) fn pass_over(&mut self) {
        self.passed_over += 1;
        if self.passed_over >= self.patience {
            (self.passed_over, self.patience) = (0, (self.patience * 4).min(4096));
            // In the oldest place, so that the next sample replaces it.
            self.launch.0[SAMPLES - 1] = self.hope.0;
            self.slowness.0[SAMPLES - 1] = self.hope.1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn launch_cost_and_rate_are_learnt_apart() {
        let mut cost = Cost::new(10e-6);
        for nominal in [1e-8, 1e-2].repeat(12) {
            cost.observe(nominal, 300e-6 + 7.0 * nominal);
        }
        assert!((cost.launch() / 300e-6 - 1.0).abs() < 0.01, "{cost:?}");
        assert!((cost.slowness() / 7.0 - 1.0).abs() < 0.01, "{cost:?}");
    }

    #[test]
    fn one_slow_sample_changes_nothing() {
        let mut cost = Cost::new(0.0);
        cost.observe(1e-3, 1e-3);
        assert!(cost.observe(1e-3, 0.1) > 99.0);
        assert_eq!(cost.slowness(), 1.0);
    }

    #[test]
    fn a_device_that_was_slow_for_long_gets_one_more_try() {
        let mut cost = Cost::new(0.0);
        (0..SAMPLES).for_each(|_| _ = cost.observe(1.0, 100.0));
        assert_eq!(cost.slowness(), 100.0);
        (0..FIRST_PATIENCE).for_each(|_| cost.pass_over());
        assert_eq!(cost.slowness(), 1.0);
        cost.observe(1.0, 100.0);
        assert_eq!(cost.slowness(), 100.0);
    }
}
