//! Planners and tasks for the tests.

use smallvec::smallvec;

use crate::config::{Policy, Routing};
use crate::{Decision, Device, Kind, Offer, Planner, Priority, Task, TenantId, WorkOrder};

/// A planner over devices of these kinds and rates.
pub(super) fn planner(devices: &[(Kind, f64)]) -> Planner {
    let device = |(index, &(kind, rate)): (usize, &(Kind, f64))| {
        let (id, name) = (format!("{}:{index}", kind.word()), String::new());
        Device {
            id,
            name,
            kind,
            rate,
            launch: if kind == Kind::Host { 5e-6 } else { 40e-6 },
            bandwidth: 1e10,
        }
    };
    let devices: Vec<_> = devices.iter().enumerate().map(device).collect();
    Planner::new(devices.clone(), Routing::new(&Policy::default(), &devices, &[]).unwrap())
}

pub(super) fn task(planner: &Planner, units: u64, work_per_unit: f64) -> Task {
    let offers = smallvec![Some(Offer::default()); planner.devices.len()];
    let priority = Priority::Normal;
    Task {
        name: "sweep",
        size: units,
        key: 1,
        merge_key: None,
        units,
        work_per_unit,
        priority,
        tenant: TenantId::default(),
        repeatable: false,
        window: None,
        offers,
    }
}

/// A task whose code every device other than the host must build first.
pub(super) fn unbuilt_task(planner: &Planner, units: u64, work_per_unit: f64) -> Task {
    let offer = |device: &Device| Some(Offer { needs_build: device.kind != Kind::Host, ..Offer::default() });
    Task { offers: planner.devices.iter().map(offer).collect(), ..task(planner, units, work_per_unit) }
}

pub(super) fn decisions(planner: &mut Planner, now: f64) -> Vec<Decision> {
    std::iter::from_fn(|| planner.next(now)).collect()
}

pub(super) fn orders(planner: &mut Planner, now: f64) -> Vec<WorkOrder> {
    let order = |decision| if let Decision::Run(order) = decision { Some(order) } else { None };
    decisions(planner, now).into_iter().filter_map(order).collect()
}
