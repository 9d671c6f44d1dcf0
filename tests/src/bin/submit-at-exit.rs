//! A program whose exit handler awaits a task, which the policy would give to an OpenCL device too.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use clotilla::{Config, Gemv, Matrix, Policy, Scheduler};
use clotilla_tests::{device_ids, until};
use futures::executor::block_on;

static EXITING: AtomicBool = AtomicBool::new(false);
static ANSWERED: AtomicBool = AtomicBool::new(false);

extern "C" fn await_task() {
    EXITING.store(true, SeqCst);
    until("the task ends", || ANSWERED.load(SeqCst));
}

fn main() {
    let config = Config::default().device_timeout(Duration::from_secs(3600));
    let scheduler = block_on(Scheduler::builder().config(config).start()).unwrap();
    scheduler.set_policy(Policy::round_robin()).unwrap();
    let product = || Gemv::new(Matrix::from_row_major(8, 1, vec![2.0; 8]).unwrap(), [3.0]);
    block_on(scheduler.submit(product()).device(&device_ids(&scheduler)[0])).unwrap();
    // On another thread, since the main one has no thread-local storage left by then.
    std::thread::spawn(move || {
        until("the exit begins", || EXITING.load(SeqCst));
        assert_eq!(block_on(scheduler.submit(product()).chunking(1, 1e9)), Ok(vec![6.0; 8]));
        ANSWERED.store(true, SeqCst);
    });
    // SAFETY: `await_task` takes no arguments, and a panic in it aborts.
    unsafe { libc::atexit(await_task) };
}
