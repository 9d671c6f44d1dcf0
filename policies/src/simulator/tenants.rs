//! Tenants that compete for simulated devices.

use clotilla_input::InputError;

use super::devices::{Event, Simulation};
use crate::config::Policy;
use crate::{Priority, Task, TenantId, Weights, WorkOrder};

/// A tenant whose clients each submit a sweep again as soon as their last one has ended.
#[derive(Clone, Copy, Debug)]
pub struct BusyTenant {
    /// The tenant's weight.
    pub weight: f64,
    /// The number of sweeps that it has queued at any time.
    pub clients: u64,
    /// The priority of all of its sweeps.
    pub priority: Priority,
    /// The members in each sweep.
    pub members: u64,
    /// The arithmetic operations in each member.
    pub work_per_member: f64,
}

/// The device time that each of `tenants` gets within `seconds`, on devices of these constant speeds.
///
/// # Errors
/// If `policy` does not fit the devices.
pub fn device_seconds(
    speeds: &[f64],
    tenants: &[BusyTenant],
    policy: &Policy,
    seconds: f64,
) -> Result<Vec<f64>, InputError> {
    let speeds: Vec<_> = speeds.iter().map(|&speed| vec![(0.0, speed)]).collect();
    let mut simulation = Simulation::new(&speeds, policy)?;
    let listed = (0..).map(TenantId).zip(tenants.iter().map(|tenant| tenant.weight)).collect();
    simulation.planner.set_weights(Weights { listed, ..Weights::default() });

    // A task's id tells its tenant: it is the tenant's index, modulo the number of tenants.
    let count = tenants.len() as u64;
    let mut submitted = 0;
    let mut submit = |simulation: &mut Simulation<'_>, index: u64| {
        let BusyTenant { priority, members, work_per_member, .. } = tenants[index as usize];
        let sweep = simulation.sweep(members, work_per_member);
        submitted += 1;
        let task = Task { tenant: TenantId(index), key: index.into(), priority, ..sweep };
        simulation.planner.add(submitted * count + index, task);
    };
    for (index, tenant) in (0..).zip(tenants) {
        (0..tenant.clients).for_each(|_| submit(&mut simulation, index));
    }
    let tenant_of = |order: &WorkOrder| (order.tasks[0] % count) as usize;
    let work = |order: &WorkOrder| {
        (order.range.end - order.range.start) as f64 * tenants[tenant_of(order)].work_per_member
    };
    let mut used = vec![0.0; tenants.len()];
    while let Some(event) = simulation.next_event(work).filter(|_| simulation.now < seconds) {
        match event {
            Event::Delivered(order, seconds) => used[tenant_of(&order)] += seconds,
            Event::Finished(task) => submit(&mut simulation, task % count),
        }
    }
    Ok(used)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Enough queued work that the policy never leaves a slower device to the rival alone.
    const SWEEPS: BusyTenant = BusyTenant {
        weight: 1.0,
        clients: 32,
        priority: Priority::Normal,
        members: 100_000,
        work_per_member: 1e3,
    };

    #[test]
    fn busy_tenants_share_device_time_by_weight_whatever_they_submit() {
        let rivals = [
            SWEEPS,
            BusyTenant { clients: 200, priority: Priority::High, ..SWEEPS },
            BusyTenant { clients: 64, members: 1, work_per_member: 4e5, ..SWEEPS },
            BusyTenant { clients: 16, members: 1, work_per_member: 2e7, priority: Priority::High, ..SWEEPS },
        ];
        for speeds in [&[1.0][..], &[1.0, 4.0]] {
            for (rival, weight) in
                rivals.into_iter().flat_map(|rival| [0.25, 1.0, 3.0].map(|weight| (rival, weight)))
            {
                let tenants = [BusyTenant { weight, ..SWEEPS }, rival];
                let used = device_seconds(speeds, &tenants, &Policy::default(), 4.0).unwrap();
                assert!(
                    (used[0] / used[1] / weight - 1.0).abs() < 0.05,
                    "{used:?} on {speeds:?} for {tenants:?}"
                );
            }
        }
    }

    #[test]
    fn an_idle_tenants_share_goes_to_the_others() {
        let tenants = [SWEEPS, BusyTenant { weight: 100.0, clients: 0, ..SWEEPS }];
        assert!(device_seconds(&[1.0], &tenants, &Policy::default(), 1.0).unwrap()[0] > 0.99);
    }
}
