//! Uploads, tasks, clones, drops and cancellations from many threads, on devices with room for few handles.

use std::sync::Mutex;

use clotilla::{Error, Scheduler};
use clotilla_tests::{Drivers, Rig, begin, device_ids, runner};
use futures::executor::block_on;
use proptest::prelude::*;

use crate::{Handle, add, config_with_memory, on_threads_at_once, ramp, values};

const LEN: usize = 1000;
const THREADS: usize = 6;

/// Handles that every thread uses, each with the step of the ramp that it must hold.
type Pool = Mutex<Vec<(Handle, u32)>>;

/// Performs the operation that `action` chooses, on the two handles and the device that `picks` choose.
fn perform(scheduler: &Scheduler, pool: &Pool, action: u8, picks: [usize; 3]) -> Result<(), Error> {
    let pick = |pick: usize, remove: bool| {
        let mut pool = pool.lock().unwrap();
        let index = pick % pool.len();
        if remove && pool.len() > 1 { pool.swap_remove(index) } else { pool[index].clone() }
    };
    let devices = device_ids(scheduler);
    let (any_device, first_opencl_id) =
        (&devices[picks[2] % devices.len()], &devices[picks[2] % (devices.len() - 1)]);
    // Taking a handle out of the pool often makes it the last handle, whose memory a task then reuses.
    let ((a, a_step), (b, b_step)) = (pick(picks[0], action.is_multiple_of(2)), pick(picks[1], false));
    let computed = match action {
        0 | 1 => {
            (block_on(scheduler.upload(ramp(LEN, picks[0] as u32)).device(any_device))?, picks[0] as u32)
        }
        2 | 3 => {
            (block_on(scheduler.submit(add(LEN, a, b)).device(first_opencl_id))?, a_step.wrapping_add(b_step))
        }
        4 | 5 => (block_on(scheduler.submit(add(LEN, a, b)))?, a_step.wrapping_add(b_step)),
        6 | 7 => {
            let cancelled = (
                begin(scheduler.download(&b)),
                begin(scheduler.submit(add(LEN, a, b)).device(first_opencl_id)),
            );
            std::thread::sleep(std::time::Duration::from_micros(picks[0] as u64 % 300));
            drop(cancelled);
            return Ok(());
        }
        8 => {
            assert_eq!(block_on(scheduler.download(&a).device(any_device))?, ramp(LEN, a_step));
            return Ok(());
        }
        _ => (a, a_step),
    };
    pool.lock().unwrap().push(computed);
    Ok(())
}

#[test]
fn any_interleaving_gives_right_answers_and_leaves_no_bytes() {
    for drivers in [Drivers::TwoPocl, Drivers::Real] {
        drivers.run(|| {
            // The device has room for four vectors, and one task may need three.
            let rig = Rig::new(config_with_memory(4 * LEN * 9 / 2));
            let script = prop::collection::vec((0..10u8, prop::array::uniform3(0..1000usize)), 0..30);
            let result = runner(24).run(&prop::collection::vec(script, THREADS), |scripts| {
                let pool = Mutex::new(vec![(block_on(rig.scheduler.upload(ramp(LEN, 1))).unwrap(), 1)]);
                on_threads_at_once(THREADS, |thread| {
                    for &(action, picks) in &scripts[thread] {
                        perform(&rig.scheduler, &pool, action, picks).unwrap();
                    }
                });
                for (handle, step) in pool.into_inner().unwrap() {
                    prop_assert_eq!(values(&rig.scheduler, &handle), ramp(LEN, step));
                }
                rig.until_empty();
                Ok(())
            });
            result.unwrap();
            let devices = rig.snapshot().devices;
            assert!(
                devices[0].evictions > 0 && devices.iter().all(|device| device.faults == 0),
                "{devices:?}"
            );
        });
    }
}
