//! The clients, which make one request after another, and the tally of how those ended.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use clotilla::{DeviceKind, Error, Scheduler};
use tokio::time::{sleep, timeout};

use crate::requests::{as_new_tenant, new_model, request};

/// A request with no answer after this long counts as lost.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);
/// The outcome of a request whose chunk met a second fault while it was being retried alone. The scheduler
/// must then take the chunk for the cause, so a few of these are expected.
pub const FAILED_AS_SUSPECT: &str = "failed, after two devices were lost under it";

/// For each outcome, how many requests had it, and the longest that any of them took.
#[derive(Default)]
pub struct Outcomes(pub BTreeMap<&'static str, (u64, Duration)>);

impl Outcomes {
    pub fn add(&mut self, outcome: &'static str, (more, longer): (u64, Duration)) {
        let (count, longest) = self.0.entry(outcome).or_default();
        (*count, *longest) = (*count + more, longer.max(*longest));
    }

    async fn record(&mut self, request: impl Future<Output = Result<&'static str, Error>>) {
        let start = Instant::now();
        let outcome = match timeout(REQUEST_TIMEOUT, request).await.expect("a request got no answer") {
            Err(Error::Device { .. }) => FAILED_AS_SUSPECT,
            other => other.expect("a request failed"),
        };
        self.add(outcome, (1, start.elapsed()));
    }
}

/// Makes requests until `end`. The client's `number` chooses its tenant, and seeds its requests.
pub async fn client(scheduler: Scheduler, number: u64, end: Instant) -> Outcomes {
    // A tenant's clients are about in proportion to its weight. Otherwise a crowd would wait behind one small
    // share for so long that its requests counted as lost.
    let tenant = match number % 64 {
        0 => None,
        1 => Some(scheduler.clone()),
        2 | 3 => Some(scheduler.tenant("capped")),
        4..30 => Some(scheduler.tenant("lab-a")),
        _ => Some(scheduler.tenant("lab-b")),
    };
    let (mut outcomes, mut seed) = (Outcomes::default(), number);
    while Instant::now() < end {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        match &tenant {
            Some(tenant) => outcomes.record(request(tenant, seed >> 24)).await,
            None => outcomes.record(as_new_tenant(&scheduler, seed >> 24)).await,
        }
    }
    outcomes
}

/// Has the OpenCL devices build new models in turn, until `end`. Other clients' new models are too small to
/// be worth a build.
pub async fn building_client(scheduler: Scheduler, end: Instant) -> Outcomes {
    let (tenant, mut outcomes) = (scheduler.tenant("builds"), Outcomes::default());
    let devices = scheduler.devices().iter().filter(|device| device.kind() != DeviceKind::Host);
    for device in devices.cycle().take_while(|_| Instant::now() < end) {
        let build = async {
            match new_model(&tenant, Some(device.id())).await {
                Err(Error::NoDevice { reason, .. }) if reason.contains("drained") => {
                    Ok("sweep, pinned to a drained device")
                }
                other => other.map(|()| "sweep of a new model, built"),
            }
        };
        outcomes.record(build).await;
        sleep(Duration::from_secs(2)).await;
    }
    outcomes
}
