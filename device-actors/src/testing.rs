//! Slow devices and injected faults. Outside the compatibility promise.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::{Backend, JobError, Order};

/// What befalls one order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Nothing.
    None,
    /// The driver reports an error.
    Error,
    /// The device's own code panics.
    Panic,
    /// The device's thread blocks for this long, as in a stuck driver, and then carries on.
    Stall(Duration),
    /// The device has no memory for it.
    OutOfMemory,
}

#[derive(Debug, Default)]
struct Plan {
    next: VecDeque<Fault>,
    broken: bool,
    held: bool,
    seconds_per_operation: f64,
    seconds_per_unit: f64,
    most_units: Option<u64>,
    starts: u64,
    orders: u64,
}

/// Controls the faults of one device while it runs.
#[derive(Clone, Debug, Default)]
pub struct Faults(Arc<Mutex<Plan>>);

impl Faults {
    /// Puts the device under this control.
    pub fn attach(&self, backend: &mut Backend) {
        backend.faults = Some(self.clone());
    }

    /// These befall its next orders, one each.
    pub fn inject(&self, faults: impl IntoIterator<Item = Fault>) {
        self.0.lock().next.extend(faults);
    }

    /// While broken, every order and every start fails.
    pub fn set_broken(&self, broken: bool) {
        self.0.lock().broken = broken;
    }

    /// While held, orders block the device's thread, as in a stuck driver.
    pub fn set_held(&self, held: bool) {
        self.0.lock().held = held;
    }

    /// Delays each order as if the device did only this many of its guessed operations a second.
    pub fn set_rate(&self, rate: f64) {
        self.0.lock().seconds_per_operation = 1.0 / rate;
    }

    /// Delays each order by this many seconds for each of its units.
    pub fn set_unit_delay(&self, seconds: f64) {
        self.0.lock().seconds_per_unit = seconds;
    }

    /// Orders of more units than this run out of memory.
    pub fn set_most_units(&self, units: u64) {
        self.0.lock().most_units = Some(units);
    }

    /// How often the device has been started, or has failed to.
    pub fn starts(&self) -> u64 {
        self.0.lock().starts
    }

    /// How many orders have reached the device.
    pub fn orders(&self) -> u64 {
        self.0.lock().orders
    }

    pub(crate) fn on_start(&self) -> Result<(), String> {
        let mut plan = self.0.lock();
        plan.starts += 1;
        if plan.broken { Err("injected: it is broken".into()) } else { Ok(()) }
    }

    pub(crate) fn on_order(&self, order: &Order) -> Result<(), JobError> {
        let units = order.range.end - order.range.start;
        let mut plan = self.0.lock();
        plan.orders += 1;
        let fault = match plan.most_units {
            _ if plan.broken => Fault::Error,
            Some(most) if units > most => Fault::OutOfMemory,
            _ => plan.next.pop_front().unwrap_or(Fault::None),
        };
        let delay = units as f64
            * (plan.seconds_per_unit + plan.seconds_per_operation * order.job.profile().work_per_unit);
        drop(plan);
        while self.0.lock().held {
            std::thread::sleep(Duration::from_micros(200));
        }
        std::thread::sleep(Duration::from_secs_f64(delay));
        match fault {
            Fault::None => Ok(()),
            Fault::Error => Err(JobError::Device("injected: a driver error".into())),
            // Without the panic hook, which would only clutter the test's output.
            Fault::Panic => std::panic::resume_unwind(Box::new("injected")),
            Fault::Stall(time) => {
                std::thread::sleep(time);
                Ok(())
            }
            Fault::OutOfMemory => Err(JobError::OutOfMemory),
        }
    }
}
