//! The scheduler as a tower service, bare and under tower's own layers.

use std::time::Duration;

use clotilla::tenants::TenantConfig;
use clotilla::testing::Probe;
use clotilla::tower::TaskService;
use clotilla::{Config, Error, Priority, Shutdown};
use clotilla_tests::sweeps::{load, slow_decay};
use clotilla_tests::{Rig, begin};
use futures::FutureExt;
use futures::executor::block_on;
use futures::future::try_join_all;
use tokio::runtime::Runtime;
use tower::load_shed::error::Overloaded;
use tower::timeout::error::Elapsed;
use tower::{Service, ServiceBuilder, ServiceExt};

use crate::{answer, on_rig, product};

fn with_room_for(tasks: u64, test: impl FnOnce(&Rig)) {
    on_rig(Config::default().devices(["host"]).queued_tasks(tasks), test);
}

fn is_ready<T: clotilla::Task>(service: &mut TaskService<T>) -> bool {
    service.ready().now_or_never().is_some_and(|ready| ready.is_ok())
}

#[test]
fn readiness_holds_one_place_until_the_call_ends_and_a_clone_has_none() {
    with_room_for(1, |rig| {
        let mut first = TaskService::new(rig.scheduler.clone());
        assert!(is_ready(&mut first) && is_ready(&mut first));
        let mut second = first.clone();
        assert!(!is_ready(&mut second));
        let response = first.call(product(3));
        assert!(!is_ready(&mut second));
        assert_eq!(block_on(response), Ok(answer(3)));
        assert!(is_ready(&mut second) && !is_ready(&mut first));
        drop((second, first));
        rig.until_empty();
    });
}

#[test]
fn a_call_to_a_service_that_is_not_ready_waits_for_room() {
    with_room_for(1, |rig| {
        let (place, mut service) =
            (block_on(rig.scheduler.reserve()), TaskService::new(rig.scheduler.clone()));
        let unasked = begin(service.call(product(2)));
        assert!(!is_ready(&mut service));
        let told_to_wait = begin(service.call(product(3)));
        assert_eq!((rig.snapshot().queued_tasks, rig.snapshot().waiting_for_room), (1, 2));
        drop(place);
        assert_eq!(block_on(try_join_all([unasked, told_to_wait])), Ok(vec![answer(2), answer(3)]));
        rig.until_empty();
    });
}

#[test]
fn readiness_follows_the_tenants_quota_and_the_priority_and_fails_at_shutdown() {
    let config = Config::default().devices(["host"]).tenant("lab", TenantConfig::default().queued_tasks(1));
    on_rig(config, |rig| {
        let lab = TaskService::<Probe>::new(rig.scheduler.tenant("lab"));
        let [mut first, mut low, mut high] = [Priority::Normal, Priority::Low, Priority::High]
            .map(|priority| lab.clone().priority(priority).clone());
        assert!(is_ready(&mut first) && !is_ready(&mut low) && !is_ready(&mut high));
        assert!(is_ready(&mut TaskService::<Probe>::new(rig.scheduler.clone())));
        drop(first);
        assert!(!is_ready(&mut low) && is_ready(&mut high));
        block_on(rig.scheduler.shutdown(Shutdown::Abort));
        assert_eq!(block_on(low.ready()).err(), Some(Error::ShutDown));
        assert_eq!(block_on(high.oneshot(Probe::Empty)), Err(Error::ShutDown));
    });
}

#[test]
fn load_shed_refuses_while_the_queue_is_full() {
    with_room_for(1, |rig| {
        let service = ServiceBuilder::new().load_shed().service(TaskService::new(rig.scheduler.clone()));
        let place = block_on(rig.scheduler.reserve());
        assert!(block_on(service.clone().oneshot(product(3))).unwrap_err().is::<Overloaded>());
        drop(place);
        assert_eq!(block_on(service.oneshot(product(3))).unwrap(), answer(3));
        rig.until_empty();
    });
}

#[test]
fn a_timeout_layer_stops_the_work() {
    with_room_for(1, |rig| {
        let layers = ServiceBuilder::new().timeout(Duration::from_millis(20));
        let service = layers.service(TaskService::new(rig.scheduler.clone()));
        let response = service.oneshot(load(&slow_decay(1 << 32, 100)).reduce());
        assert!(Runtime::new().unwrap().block_on(response).is_err_and(|error| error.is::<Elapsed>()));
        rig.until_empty();
    });
}

#[test]
fn a_buffer_passes_many_spawned_callers_through_a_small_queue() {
    with_room_for(2, |rig| {
        let responses = Runtime::new().unwrap().block_on(async {
            let service = ServiceBuilder::new().buffer(4).service(TaskService::new(rig.scheduler.clone()));
            try_join_all((1..100).map(|rows| tokio::spawn(service.clone().oneshot(product(rows))))).await
        });
        assert!(responses.unwrap().into_iter().map(Result::unwrap).eq((1..100).map(answer)));
        rig.until_empty();
    });
}
