//! Slow devices and injected faults, for tests. Outside the compatibility promise.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::JobError;

/// A fault to inject into one work order, which is one chunk on one device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The work order runs normally.
    None,
    /// The driver reports an error.
    Error,
    /// The device's own code panics.
    Panic,
    /// The device's thread blocks for this long, as in a stuck driver, and then carries on.
    Stall(Duration),
    /// The device has no memory for the work order.
    OutOfMemory,
}

#[derive(Debug, Default)]
struct FaultPlan {
    next: VecDeque<Fault>,
    broken: bool,
    held: bool,
    seconds_per_operation: f64,
    seconds_per_unit: f64,
    max_units: Option<u64>,
    starts: u64,
    orders: u64,
}

/// Controls the faults of one device while it runs.
#[derive(Clone, Debug, Default)]
pub struct Faults(Arc<Mutex<FaultPlan>>);

impl Faults {
    /// Queues faults for the device's next work orders, one fault for each.
    pub fn inject(&self, faults: impl IntoIterator<Item = Fault>) {
        self.0.lock().next.extend(faults);
    }

    /// While the device is broken, every work order and every start fails.
    pub fn set_broken(&self, broken: bool) {
        self.0.lock().broken = broken;
    }

    /// While the device is held, work orders block its thread, as in a stuck driver.
    pub fn set_held(&self, held: bool) {
        self.0.lock().held = held;
    }

    /// Delays each work order as if the device did only `rate` of the job's estimated operations a second.
    pub fn set_rate(&self, rate: f64) {
        self.0.lock().seconds_per_operation = 1.0 / rate;
    }

    /// Delays each work order by this many seconds for each of its units.
    pub fn set_unit_delay(&self, seconds: f64) {
        self.0.lock().seconds_per_unit = seconds;
    }

    /// Makes work orders of more than this many units run out of memory.
    pub fn set_most_units(&self, units: u64) {
        self.0.lock().max_units = Some(units);
    }

    /// How often the device has been started, or has failed to.
    pub fn starts(&self) -> u64 {
        self.0.lock().starts
    }

    /// How many work orders have reached the device.
    pub fn orders(&self) -> u64 {
        self.0.lock().orders
    }

    pub(crate) fn on_start(&self) -> Result<(), String> {
        let mut plan = self.0.lock();
        plan.starts += 1;
        if plan.broken { Err("injected: it is broken".into()) } else { Ok(()) }
    }

    /// Applies the delay and the fault that are due to a work order of this size.
    pub(crate) fn on_order(&self, units: u64, work_per_unit: f64) -> Result<(), JobError> {
        let mut plan = self.0.lock();
        plan.orders += 1;
        let fault = match plan.max_units {
            _ if plan.broken => Fault::Error,
            Some(most) if units > most => Fault::OutOfMemory,
            _ => plan.next.pop_front().unwrap_or(Fault::None),
        };
        let delay = units as f64 * (plan.seconds_per_unit + plan.seconds_per_operation * work_per_unit);
        drop(plan);
        while self.0.lock().held {
            std::thread::sleep(Duration::from_micros(200));
        }
        std::thread::sleep(Duration::from_secs_f64(delay));
        match fault {
            Fault::None => Ok(()),
            Fault::Error => Err(JobError::Device("injected: a driver error".into())),
            // Unwinds without calling the panic hook, which would only clutter the test's output.
            Fault::Panic => std::panic::resume_unwind(Box::new("injected")),
            Fault::Stall(time) => {
                std::thread::sleep(time);
                Ok(())
            }
            Fault::OutOfMemory => Err(JobError::OutOfMemory),
        }
    }
}
