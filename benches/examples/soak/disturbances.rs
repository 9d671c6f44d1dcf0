//! What is done to the scheduler while it is under load: faults, stalls, drains and changes of configuration.

use std::time::Duration;

use clotilla::tenants::TenantConfig;
use clotilla::testing::Fault;
use clotilla::{Config, Policy};
use clotilla_tests::Rig;

/// The higher of the two limits on admitted tasks that the configurations have.
pub const QUEUE_LIMIT: u64 = 32;
/// The quotas of the tenant `capped`.
pub const CAPPED_TASKS: u64 = 4;
pub const CAPPED_RESIDENT_BYTES: u64 = 128 << 10;
pub const SECONDS_BETWEEN_FAULTS: usize = 5;
const DEVICE_TIMEOUT: Duration = Duration::from_secs(5);

/// One of two configurations, which differ in their limits, weights, quotas, listed tenants and policy.
pub fn configuration(turn: usize) -> Config {
    let tenant = TenantConfig::default;
    let capped = tenant().queued_tasks(CAPPED_TASKS).resident_bytes(CAPPED_RESIDENT_BYTES);
    let [a, b] = [turn, turn + 1].map(|turn| tenant().weight([15.0, 25.0][turn % 2]));
    let config = Config::default().device_timeout(DEVICE_TIMEOUT).tenant("lab-a", a).tenant("lab-b", b);
    if turn.is_multiple_of(2) {
        config.queued_tasks(QUEUE_LIMIT).tenant("capped", capped).tenant("builds", tenant().weight(5.0))
    } else {
        let config = config.queued_tasks(QUEUE_LIMIT * 3 / 4).policy(Policy::locality());
        config.tenant("capped", capped.queued_bytes(1 << 20).weight(8.0))
    }
}

/// Does what is due in this `second` of the run.
pub fn disturb(rig: &Rig, second: usize) {
    let (scheduler, turn) = (&rig.scheduler, second / SECONDS_BETWEEN_FAULTS);
    let devices = scheduler.devices();
    let device = |offset: usize| devices[(turn + offset) % devices.len()].id();
    match second % SECONDS_BETWEEN_FAULTS {
        0 => rig.faults(device(0)).inject([[Fault::Error, Fault::Panic][turn / devices.len() % 2]]),
        1 if devices.len() > 1 => drop(scheduler.drain_device(device(1))),
        2 => scheduler.restore_device(device(1)).expect("the device exists"),
        // A short stall makes a straggler. A long one has the device restarted, and its thread left behind.
        3 if turn % 7 == 1 => rig.faults(device(1)).inject([Fault::Stall(DEVICE_TIMEOUT * 3 / 2)]),
        3 => rig.faults(device(1)).inject([Fault::Stall(Duration::from_millis(500))]),
        _ => {}
    }
    if second.is_multiple_of(3) {
        scheduler.reconfigure(configuration(second / 3)).expect("the configuration is valid");
        // Its good part must not be applied either, which the checks of the quotas would show.
        let bad = Config::default().tenant("lab-a", TenantConfig::default().weight(0.0));
        scheduler.reconfigure(bad).expect_err("the configuration is invalid");
    }
}
