//! Two busy tenants' device time, against their weights.
//!
//! The scheduler's own accounts are not trusted here. A tenant's share is the work that it gets done, over the
//! work that it gets done with the whole device. Both tenants stay busy throughout, and the weights alternate
//! between 3 : 1 and those that give one of them everything, so a change in the machine's speed affects all.

use std::time::Instant;

use clotilla::custom::Custom;
use clotilla::tenants::TenantConfig;
use clotilla::{Config, DeviceInfo, DeviceKind, Gemm, Matrix, Priority, Resident, Scheduler, Sweep};
use clotilla_benches::RUNS;
use clotilla_tests::start;
use clotilla_tests::sweeps::{load, slow_decay};
use futures::StreamExt;
use futures::executor::block_on;
use futures::stream::{self, LocalBoxStream, Stream};

/// The weights of the two tenants in each phase of a round, and the phase's relative length.
const PHASES: [([f64; 2], f64); 3] = [([1000.0, 0.001], 3.0), ([3.0, 1.0], 8.0), ([0.001, 1000.0], 3.0)];

/// The lighter tenant calls everything `High`. It has more clients too.
const TENANTS: [(&str, Priority); 2] = [("heavy", Priority::Normal), ("light", Priority::High)];

/// Work that never runs out.
enum Workload {
    Statistics(Sweep<f64>),
    Results(Sweep<f64>),
    Products(Resident<Matrix<f32>>),
}

impl Workload {
    /// One client, as a stream of the members or products that it has had done since its last item.
    fn client(&self, tenant: Scheduler, device: &str, priority: Priority) -> LocalBoxStream<'static, u64> {
        let device = device.to_owned();
        match self {
            Self::Statistics(sweep) => {
                let chunks = tenant.stream(sweep.clone().reduce()).device(device).priority(priority);
                chunks.map(|chunk| chunk.unwrap().member_count()).boxed_local()
            }
            Self::Results(sweep) => {
                let chunks = tenant.stream(sweep.clone()).device(device).priority(priority);
                chunks
                    .map(|chunk| chunk.unwrap().members())
                    .map(|range| range.end - range.start)
                    .boxed_local()
            }
            Self::Products(a) => {
                let a = a.clone();
                let product =
                    move || tenant.submit(Gemm::new(&a, &a).keep()).device(&device).priority(priority);
                stream::repeat_with(product).buffer_unordered(4).map(|c| c.map(|_| 1).unwrap()).boxed_local()
            }
        }
    }
}

/// Reads `clients` for this many `seconds`, and returns the work done for each tenant, and the exact time.
fn run(clients: &mut (impl Stream<Item = (usize, u64)> + Unpin), seconds: f64) -> [f64; 3] {
    let (start, mut totals) = (Instant::now(), [0.0; 3]);
    while totals[2] < seconds {
        let (tenant, done) = block_on(clients.next()).unwrap();
        (totals[tenant], totals[2]) = (totals[tenant] + done as f64, start.elapsed().as_secs_f64());
    }
    totals
}

pub fn weights(kind: DeviceKind) {
    let scheduler = start(&[]);
    scheduler
        .devices()
        .iter()
        .filter(|it| it.kind() == kind)
        .for_each(|device| on_device(&scheduler, device));
}

fn set_weights(scheduler: &Scheduler, weights: [f64; 2]) {
    let [heavy, light] = weights.map(|weight| TenantConfig::default().weight(weight));
    scheduler.reconfigure(Config::default().tenant("heavy", heavy).tenant("light", light)).unwrap();
}

/// The seconds of device time that the scheduler has counted for each tenant.
fn charged(scheduler: &Scheduler) -> [f64; 2] {
    let tenants = block_on(scheduler.snapshot()).unwrap().tenants;
    TENANTS.map(|(name, _)| tenants.iter().find(|tenant| tenant.name == name).unwrap().busy.as_secs_f64())
}

/// Closures can time themselves, so here the shares are of the threads' time, with no rate to compare with.
pub fn closures() {
    let scheduler = start(&[]);
    set_weights(&scheduler, [3.0, 1.0]);
    for (name, steps) in [("20 times as costly", 20_000), ("20 times as cheap", 50)] {
        let client = |index: usize| {
            let (name, priority) = TENANTS[index];
            let steps = [1000, steps][index];
            let task = Custom::<u64>::new(name, 1 << 40).on_host(move |units, nanoseconds| {
                let start = Instant::now();
                (0..units.len() * steps).fold(1.0f64, |x, _| std::hint::black_box(x.sqrt()));
                nanoseconds[0] = start.elapsed().as_nanos() as u64;
            });
            let chunks = scheduler.tenant(name).stream(task).priority(priority);
            chunks.map(move |nanoseconds| (index, nanoseconds.unwrap().into_iter().sum()))
        };
        let mut clients = stream::select_all([0, 0, 1, 1, 1, 1, 1, 1, 1, 1].map(client));
        run(&mut clients, 0.5);
        // A few chunks in flight at either end must be a small part of the light tenant's time.
        let before = charged(&scheduler);
        let [heavy, light, _] = run(&mut clients, 6.0);
        let after = charged(&scheduler);
        let [heavy_charged, light_charged] = [0, 1].map(|tenant| after[tenant] - before[tenant]);
        let error = 100.0 * (heavy / light / 3.0 - 1.0);
        println!(
            "weights 3 : 1 on host, a closure against one {name}: off by {error:+.1}% (target ≤ 5%), and by {:+.1}% in the scheduler's accounts",
            100.0 * (heavy_charged / light_charged / 3.0 - 1.0)
        );
    }
}

fn on_device(scheduler: &Scheduler, device: &DeviceInfo) {
    // A product takes a few milliseconds, and `step` is the time of several chunks.
    let (size, step) = match device.kind() {
        DeviceKind::Host => (1536, 0.1),
        DeviceKind::Cpu => (512, 0.1),
        _ => (3072, 0.04),
    };
    let (id, matrix) = (device.id(), Matrix::from_row_major(size, size, vec![1.0; size * size]).unwrap());
    let decay = slow_decay(1 << 40, 1000);
    let rivals = [
        ("another model", Workload::Statistics(load(&decay.replace("-k * y", "k * y * (2 - y) / (1 + t)")))),
        ("a sweep with its results", Workload::Results(load(&decay.replace("-k * y", "-k * y * y")))),
        ("products", Workload::Products(block_on(scheduler.upload(matrix).device(id)).unwrap())),
    ];
    let sweep = Workload::Statistics(load(&decay));
    for (name, rival) in &rivals {
        let client = |index: usize| {
            let ((name, priority), work) = (TENANTS[index], [&sweep, rival][index]);
            work.client(scheduler.tenant(name), id, priority).map(move |done| (index, done))
        };
        // The first results wait for builds, and the first chunks are small.
        block_on(client(0).next());
        block_on(client(1).next());
        let mut clients = stream::select_all([0, 0, 1, 1, 1, 1, 1, 1, 1, 1].map(client));
        run(&mut clients, 6.0 * step);

        let (mut totals, mut accounts) = ([[0.0; 3]; 3], [[0.0; 2]; 3]);
        for (phase, (weights, length)) in (0..RUNS).flat_map(|_| PHASES.into_iter().enumerate()) {
            set_weights(scheduler, weights);
            run(&mut clients, 2.0 * step);
            let before = charged(scheduler);
            totals[phase]
                .iter_mut()
                .zip(run(&mut clients, length * step))
                .for_each(|(sum, more)| *sum += more);
            let after = charged(scheduler);
            (0..2).for_each(|tenant| accounts[phase][tenant] += after[tenant] - before[tenant]);
        }
        // A device goes on timing its chunks for a moment after a rival has left.
        clients = stream::select_all([1; 8].map(client));
        run(&mut clients, 0.3);
        let [_, done, seconds] = run(&mut clients, 8.0 * step);
        set_weights(scheduler, [1.0, 1.0]);
        let rate = |phase: usize, tenant: usize| totals[phase][tenant] / totals[phase][2];
        let (heavy, light) = (rate(1, 0) / rate(0, 0), rate(1, 1) / rate(2, 1));
        println!(
            "weights 3 : 1 on {id}, a sweep against {name}: {:.1}% and {:.1}% of the device, off by {:+.1}% \
             (target ≤ 5%), and by {:+.1}% in the scheduler's accounts; with no rival, the second runs {:.2}× as fast as with the whole device beside one",
            100.0 * heavy,
            100.0 * light,
            100.0 * (heavy / light / 3.0 - 1.0),
            100.0 * (accounts[1][0] / accounts[1][1] / 3.0 - 1.0),
            done / seconds / rate(2, 1),
        );
    }
}
