//! The default scheduler. Each test runs in a process of its own, and so has its own default.

use std::sync::Mutex;

use clotilla::{Error, Scheduler};
use clotilla_tests::{Drivers, begin, start};
use futures::executor::block_on;

use crate::{add, on_threads_at_once, values};

#[test]
fn racing_first_uses_all_get_the_same_scheduler() {
    Drivers::Real.run(|| {
        // A caller that stops polling its future must not block the other callers.
        let _forgotten = begin(Box::pin(Scheduler::global()));
        let handles = Mutex::new(Vec::new());
        on_threads_at_once(32, |thread| {
            let scheduler = block_on(Scheduler::global()).unwrap();
            let handle = block_on(scheduler.submit(add(1, [thread as u32], [1]))).unwrap();
            handles.lock().unwrap().push(handle);
        });
        let (scheduler, handles) = (block_on(Scheduler::global()).unwrap(), handles.into_inner().unwrap());
        assert_eq!(handles.iter().map(|handle| values(scheduler, handle)[0]).sum::<u32>(), 32 * 33 / 2);
        assert_eq!(scheduler.clone().set_global(), Ok(()));
        assert_eq!(start(&["host"]).set_global(), Err(Error::GlobalAlreadySet));
    });
}

#[test]
fn of_racing_settings_one_wins_and_the_others_are_told() {
    Drivers::None.run(|| {
        let (schedulers, winners) = ([(); 8].map(|()| start(&[])), Mutex::new(Vec::new()));
        on_threads_at_once(8, |thread| match schedulers[thread].set_global() {
            Ok(()) => winners.lock().unwrap().push(thread),
            Err(error) => assert_eq!(error, Error::GlobalAlreadySet),
        });
        let [winner] = winners.into_inner().unwrap()[..] else { panic!("not one winner") };
        let handle = block_on(schedulers[winner].upload([7])).unwrap();
        assert_eq!(values(block_on(Scheduler::global()).unwrap(), &handle), [7]);
    });
}
