//! Which work-items a custom kernel gets, in which groups and on which devices.

use clotilla::{Config, Error, Kernel, KernelCall, KernelTask, Policy, Scheduler, VectorOperand};
use clotilla_tests::{Drivers, Rig, start};
use futures::executor::block_on;

use crate::{build_task, config_with_memory, ramp};

const COUNT: &str = "
ATTRIBUTE __kernel void count(__global uint *runs, __global uint *group) {
    atomic_inc(runs);
    if (get_global_id(0) + get_global_id(1) + get_global_id(2) == 0)
        for (uint d = 0; d < 3; d++) group[d] = get_local_size(d);
}";

fn counting() -> Kernel {
    Kernel::new(COUNT, "count").options("-DATTRIBUTE=")
}

/// Runs a call of `COUNT`. Returns the number of work-items that ran, and the size of a work-group.
fn run(scheduler: &Scheduler, call: KernelCall<()>) -> Result<(usize, Vec<u32>), Error> {
    let (runs, group) = block_on(scheduler.submit(build_task(call.output::<u32>(1).output::<u32>(3))))?;
    Ok((runs[0] as usize, group))
}

#[test]
fn a_global_size_alone_runs_exactly_those_items_under_any_group_limit() {
    for drivers in [Drivers::Real, Drivers::Oclgrind(128), Drivers::Oclgrind(7), Drivers::Oclgrind(1)] {
        drivers.run(|| {
            let scheduler = start(&[]);
            let items = |call| run(&scheduler, call).unwrap().0;
            for size in [0, 1, 5, 256, 1009, 1024] {
                assert_eq!(items(counting().call([size])), size);
            }
            assert_eq!(items(counting().call([13, 6])), 78);
            assert_eq!(items(counting().call([3, 0, 2])), 0);
            assert_eq!(items(counting().call([2, 7, 67])), 938);
            if drivers == Drivers::Real {
                // More groups than a GPU's grid has in its later dimensions.
                assert_eq!(items(counting().call([1, 100_003])), 100_003);
            }
        });
    }
}

#[test]
fn only_a_kernel_that_guards_its_tail_is_padded() {
    Drivers::Oclgrind(64).run(|| {
        let scheduler = start(&[]);
        assert_eq!(run(&scheduler, counting().call([67]).guards_tail()), Ok((128, vec![64, 1, 1])));
        assert_eq!(
            run(&scheduler, counting().call([67]).local_size([10]).guards_tail()),
            Ok((70, vec![10, 1, 1]))
        );
    });
}

#[test]
fn a_fixed_local_size_is_used_exactly_or_refused_with_the_reason() {
    for drivers in [Drivers::Real, Drivers::Oclgrind(128)] {
        drivers.run(|| {
            let scheduler = start(&[]);
            assert_eq!(run(&scheduler, counting().call([14, 6]).local_size([7, 3])), Ok((84, vec![7, 3, 1])));
            let demanding = || {
                Kernel::new(
                    COUNT.replace("ATTRIBUTE", "__attribute__((reqd_work_group_size(3, 1, 1)))"),
                    "count",
                )
            };
            assert_eq!(run(&scheduler, demanding().call([12])), Ok((12, vec![3, 1, 1])));
            let limit =
                scheduler.devices().iter().filter_map(|device| device.max_group_size()).max().unwrap();
            for (call, reason) in [
                (counting().call([2 * limit]).local_size([2 * limit]), &*format!("limit of {limit}")),
                (counting().call([15]).local_size([7]), "the group size 7 does not divide the 15"),
                (counting().call([4, 4]).local_size([2]), "does not suit"),
                (counting().call([4]).local_size([0]), "does not suit"),
                (counting().call([1; 4]), "1 to 3 dimensions"),
                (counting().call([usize::MAX]), "above the limit of 2147483648"),
                (counting().call([2, 2]).divisible(), "1 dimension"),
                (
                    counting().call([2]).divisible(),
                    "argument 1 has 1 values, which 2 work-items cannot share",
                ),
                (demanding().call([12]).local_size([4]), "requires groups of [3, 1, 1]"),
            ] {
                let error = run(&scheduler, call).unwrap_err().to_string();
                assert!(error.contains(reason), "{error}");
            }
        });
    }
}

const PAIRS: &str = "
__kernel void pairs(ulong first, ulong count, __global const uint *table, __global const uint *x,
                    __global uint *pairs) {
    const size_t i = get_global_id(0);
    if (i >= count) return;
    pairs[2 * i] = x[i] + table[1];
    pairs[2 * i + 1] = first + i;
}";

/// Checks a divisible call, and returns how many devices took part.
fn check_divisible_call(
    scheduler: &Scheduler,
    len: usize,
    max_units: u64,
    set: fn(KernelCall<()>) -> KernelCall<()>,
) -> usize {
    let call = set(Kernel::new(PAIRS, "pairs").call([len]).divisible()).first_item().item_count();
    let task = build_task(call.whole_input([0u32, 5, 0]).input(ramp(len, 3)).output::<u32>(2 * len));
    run_pairs(scheduler, task, len, max_units)
}

/// Runs a call of `PAIRS` in chunks of at most `max_units`, checks it, and returns how many devices took
/// part.
fn run_pairs(scheduler: &Scheduler, task: KernelTask<(Vec<u32>,)>, len: usize, max_units: u64) -> usize {
    block_on(scheduler.prepare(&task)).unwrap();
    let (pairs, report) = block_on(scheduler.submit(task).chunking(max_units, 1e9).with_report()).unwrap();
    assert!(pairs.into_iter().eq((0..len as u32).flat_map(|i| [3 * i + 5, i])));
    report.shares().len()
}

#[test]
fn a_divisible_kernel_is_shared_among_devices() {
    Drivers::TwoPocl.run(|| {
        let rig = Rig::new(Config::default().policy(Policy::round_robin()));
        assert_eq!(check_divisible_call(&rig.scheduler, 100_003, 4096, |call| call), 2);
        assert_eq!(
            check_divisible_call(&rig.scheduler, 100_003, 100, |call| call.local_size([24]).guards_tail()),
            2
        );
        assert_eq!(check_divisible_call(&rig.scheduler, 0, 1, |call| call), 1);
    });
}

#[test]
fn a_resident_input_keeps_a_divisible_call_whole_and_a_resident_whole_input_does_not() {
    Drivers::TwoPocl.run(|| {
        let (rig, len) = (Rig::new(Config::default().policy(Policy::round_robin())), 10_000);
        let devices_used = |table: VectorOperand<u32>, x: VectorOperand<u32>| {
            let call = Kernel::new(PAIRS, "pairs").call([len]).divisible().first_item().item_count();
            let task = build_task(call.whole_input(table).input(x).output::<u32>(2 * len));
            run_pairs(&rig.scheduler, task, len, 256)
        };
        let [table, x] =
            [vec![0, 5, 0], ramp(len, 3)].map(|values| block_on(rig.scheduler.upload(values)).unwrap());
        assert_eq!(devices_used((&table).into(), ramp(len, 3).into()), 2);
        assert_eq!(devices_used(table.into(), x.into()), 1);
    });
}

#[test]
fn a_divisible_kernel_larger_than_the_device_goes_through_in_chunks() {
    for drivers in [Drivers::Real, Drivers::Oclgrind(64)] {
        drivers.run(|| {
            _ = check_divisible_call(
                &Rig::new(config_with_memory(16 << 10)).scheduler,
                5003,
                u64::MAX,
                KernelCall::guards_tail,
            )
        });
    }
}
