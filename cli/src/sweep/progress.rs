//! Counting a sweep's progress.

use std::time::Instant;

use clotilla::{DeviceInfo, Report, Statistics};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::failure::Result;

pub struct Tally {
    statistics: Statistics,
    shares: Vec<(DeviceInfo, u64)>,
    bar: ProgressBar,
    start: Instant,
}

pub struct Outcome {
    pub statistics: Statistics,
    /// The members that each device has solved in this process.
    pub shares: Vec<(DeviceInfo, u64)>,
    pub seconds: f64,
}

impl Tally {
    /// Starts the clock, and the progress bar if standard error is a terminal.
    pub fn start(members: u64) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} members, {eta} left");
        let bar = ProgressBar::new(members).with_finish(ProgressFinish::AndClear);
        bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        Self { statistics: Statistics::default(), shares: Vec::new(), bar, start: Instant::now() }
    }

    pub fn add(&mut self, statistics: &Statistics) -> Result<()> {
        self.statistics.merge(statistics)?;
        self.bar.set_position(self.statistics.member_count());
        Ok(())
    }

    /// Leaves what has been added so far out of the time that the bar expects.
    pub fn restart_estimate(&self) {
        self.bar.reset_eta();
    }

    pub fn credit(&mut self, report: &Report) {
        for share in report.shares() {
            match self.shares.binary_search_by_key(&share.device().id(), |(device, _)| device.id()) {
                Ok(position) => self.shares[position].1 += share.units(),
                Err(position) => self.shares.insert(position, (share.device().clone(), share.units())),
            }
        }
    }

    pub fn finish(self) -> Outcome {
        Outcome {
            statistics: self.statistics,
            shares: self.shares,
            seconds: self.start.elapsed().as_secs_f64(),
        }
    }
}
