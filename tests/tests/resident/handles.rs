//! Resident handles: transfers, placement, eviction and device faults.

use std::time::Duration;

use clotilla::testing::{Fault, Probe};
use clotilla::{Config, DeviceKind, Error, Gemv, Health, InputErrorKind, Matrix, Policy, Shutdown};
use clotilla_tests::{Drivers, Rig, begin, device_ids, start, until};
use futures::executor::block_on;
use futures::future::try_join_all;

use crate::{Handle, add, config_with_memory, first_opencl_id, ramp, values};

const LEN: usize = 1024;
const BYTES: usize = 4 * LEN;

/// `ramp(LEN, step)`, with its only copy on `device`.
fn computed_on(rig: &Rig, device: &str, step: u32) -> Handle {
    block_on(rig.scheduler.submit(add(LEN, ramp(LEN, step), vec![0; LEN])).device(device)).unwrap()
}

#[test]
fn an_upload_downloads_unchanged_on_every_device() {
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        for (device, len) in device_ids(&scheduler).iter().flat_map(|id| [0, 1, 1009].map(|len| (id, len))) {
            let bytes: Vec<u8> = (0..len).map(|index| index as u8).collect();
            let handle = block_on(scheduler.upload(bytes.clone()).device(device)).unwrap();
            assert_eq!((handle.len(), values(&scheduler, &handle)), (len, bytes));
        }
        let matrix = Matrix::from_row_major(2, 3, [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]).unwrap();
        let transposed = block_on(scheduler.upload(&matrix)).unwrap().transposed();
        let back = block_on(scheduler.download(&transposed)).unwrap();
        assert_eq!((back.rows(), back.columns(), back.get(2, 0), back.get(0, 2)), (3, 2, Some(3.0), None));
    });
}

#[test]
fn resident_data_works_with_no_driver() {
    Drivers::None.run(|| {
        let scheduler = start(&[]);
        let double = block_on(scheduler.upload(Matrix::from_row_major(1, 1, [2.0]).unwrap())).unwrap();
        let once = block_on(scheduler.submit(Gemv::new(&double, [3.0]).keep())).unwrap();
        assert_eq!(block_on(scheduler.submit(Gemv::new(&double, once))).unwrap(), [12.0]);
    });
}

#[test]
fn an_upload_goes_to_a_gpu() {
    Drivers::Oclgrind(256).run(|| {
        let scheduler = start(&[]);
        for _ in 0..20 {
            let (_, report) = block_on(scheduler.upload([1.0; 4]).with_report()).unwrap();
            assert_eq!(report.shares()[0].device().kind(), DeviceKind::Gpu);
        }
    });
}

#[test]
fn a_chain_of_tasks_moves_nothing_through_the_host() {
    Drivers::Real.run(|| {
        let rig = Rig::new(Config::default());
        let (scheduler, device) = (&rig.scheduler, first_opencl_id(&rig.scheduler));
        let swap = Matrix::from_row_major(2, 2, [0.0f32, 2.0, 1.0, 0.0]).unwrap();
        let swap = block_on(scheduler.upload(swap).device(&device)).unwrap();
        let mut x = block_on(scheduler.submit(Gemv::new(&swap, [1.0, 3.0]).keep()).device(&device)).unwrap();
        for _ in 1..20 {
            x = block_on(scheduler.submit(Gemv::new(&swap, x).keep())).unwrap();
        }
        let moved = || (rig.device(&device).uploaded_bytes, rig.device(&device).downloaded_bytes);
        assert_eq!(moved(), (16 + 8, 0));
        assert_eq!([values(scheduler, &x), values(scheduler, &x)], [[1024.0, 3072.0]; 2]);
        assert_eq!(moved(), (16 + 8, 8));
        drop((swap, x));
        rig.until_empty();
    });
}

#[test]
fn work_goes_where_its_data_is() {
    Drivers::TwoPocl.run(|| {
        for policy in [Policy::default(), Policy::locality()] {
            let rig = Rig::new(Config::default().policy(policy));
            let len = 4 << 20;
            let make =
                |device| block_on(rig.scheduler.submit(add(len, vec![1; len], vec![1; len])).device(device));
            for (device, handle) in ["cpu:0", "cpu:1"].map(|device| (device, make(device).unwrap())) {
                let (_, report) = block_on(rig.scheduler.submit(add(1, [0], &handle)).with_report()).unwrap();
                assert_eq!(report.shares()[0].device().id(), device);
            }
        }
    });
}

#[test]
fn operands_on_different_devices_are_moved_once() {
    Drivers::TwoPocl.run(|| {
        let rig = Rig::new(Config::default());
        let (a, b) = (computed_on(&rig, "cpu:0", 1), computed_on(&rig, "cpu:1", 2));
        let sums = ["cpu:0", "cpu:1"]
            .repeat(4)
            .into_iter()
            .map(|id| rig.scheduler.submit(add(LEN, &a, &b)).device(id));
        let sums = block_on(try_join_all(sums)).unwrap();
        for device in ["cpu:0", "cpu:1"].map(|id| rig.device(id)) {
            assert_eq!((device.uploaded_bytes, device.downloaded_bytes), (3 * BYTES as u64, BYTES as u64));
        }
        sums.iter().for_each(|sum| assert_eq!(values(&rig.scheduler, sum), ramp(LEN, 3)));
        assert_eq!(values(&rig.scheduler, &a), ramp(LEN, 1));
    });
}

#[test]
fn a_handle_of_another_scheduler_is_a_typed_error() {
    let (maker, other) = (start(&["host"]), start(&["host"]));
    let x = block_on(maker.upload([1.0])).unwrap();
    let product = Gemv::new(Matrix::from_row_major(1, 1, [1.0]).unwrap(), &x);
    for error in [block_on(other.submit(product)).unwrap_err(), block_on(other.download(&x)).unwrap_err()] {
        assert!(matches!(&error, Error::Input(error) if error.kind() == InputErrorKind::Foreign), "{error}");
    }
    block_on(maker.shutdown(Shutdown::Drain));
    assert_eq!(block_on(maker.download(&x)).unwrap_err(), Error::ShutDown);
}

#[test]
fn the_least_recently_used_is_evicted_and_an_only_copy_is_spilled() {
    Drivers::Real.run(|| {
        let rig = Rig::new(config_with_memory(4 * BYTES + 100));
        let device = first_opencl_id(&rig.scheduler);
        let touch = |handle: &Handle| {
            drop(block_on(rig.scheduler.submit(add(1, [0], handle)).device(&device)).unwrap())
        };
        let mut handles = [1, 2, 3].map(|step| computed_on(&rig, &device, step)).to_vec();
        touch(&handles[0]);
        handles.push(computed_on(&rig, &device, 4));
        let before = rig.device(&device);
        assert_eq!((before.evictions, before.downloaded_bytes), (1, BYTES as u64));
        [0, 2, 3].into_iter().for_each(|kept| touch(&handles[kept]));
        assert_eq!(rig.device(&device).uploaded_bytes, before.uploaded_bytes + 3 * 4);
        touch(&handles[1]);
        assert_eq!(rig.device(&device).uploaded_bytes, before.uploaded_bytes + 4 * 4 + BYTES as u64);
        for (handle, step) in handles.into_iter().zip(1..) {
            assert_eq!(values(&rig.scheduler, &handle), ramp(LEN, step));
        }
        rig.until_empty();
    });
}

#[test]
fn tasks_that_each_fill_most_of_a_device_all_finish() {
    Drivers::Real.run(|| {
        let rig = Rig::new(config_with_memory(BYTES * 5 / 2));
        let (scheduler, device) = (&rig.scheduler, first_opencl_id(&rig.scheduler));
        let inputs = [1, 2].map(|step| block_on(scheduler.upload(ramp(LEN, step))).unwrap());
        let doubling = |input| scheduler.submit(add(LEN, input, input)).device(&device);
        let doubled = block_on(try_join_all(inputs.iter().cycle().take(16).map(doubling))).unwrap();
        for (handle, step) in doubled.iter().zip([2, 4].repeat(8)) {
            assert_eq!(values(scheduler, handle), ramp(LEN, step));
        }
    });
}

#[test]
fn what_does_not_fit_a_device_stays_usable_on_the_host() {
    Drivers::Real.run(|| {
        let rig = Rig::new(config_with_memory(BYTES));
        let (scheduler, device) = (&rig.scheduler, first_opencl_id(&rig.scheduler));
        let wide = Matrix::from_row_major(1, LEN + 1, vec![1.0f32; LEN + 1]).unwrap();
        let product =
            Gemv::new(block_on(scheduler.upload(wide).device(&device)).unwrap(), vec![1.0; LEN + 1]);
        let pinned = block_on(scheduler.submit(product.clone()).device(&device));
        assert!(matches!(pinned, Err(Error::OutOfMemory { .. })), "{pinned:?}");
        assert_eq!(block_on(scheduler.submit(product)).unwrap(), [1025.0]);
        assert_eq!(values(scheduler, &block_on(scheduler.submit(add(1, [2], [3]))).unwrap()), [5]);
    });
}

#[test]
fn the_last_handle_gives_its_memory_to_an_update() {
    Drivers::Real.run(|| {
        // The device has room for one copy of the vector, and not for two.
        let rig = Rig::new(config_with_memory(BYTES + 100));
        let mut x = block_on(rig.scheduler.submit(add(1, vec![0; LEN], [1]))).unwrap();
        x = block_on(rig.scheduler.submit(add(1, x, [1]))).unwrap();
        let copying = block_on(rig.scheduler.submit(add(1, &x, [1])));
        assert!(matches!(copying, Err(Error::OutOfMemory { .. })), "{copying:?}");
        assert_eq!(values(&rig.scheduler, &x)[..2], [2, 0]);
    });
}

#[test]
fn an_only_copy_is_lost_with_its_device_and_an_upload_is_not() {
    Drivers::TwoPocl.run(|| {
        let rig = Rig::new(Config::default());
        let scheduler = &rig.scheduler;
        let (computed, uploaded) =
            (computed_on(&rig, "cpu:0", 1), scheduler.upload(ramp(LEN, 2)).device("cpu:0"));
        let uploaded = block_on(uploaded).unwrap();
        rig.faults("cpu:0").inject([Fault::Error]);
        block_on(scheduler.submit(Probe::Empty).device("cpu:0")).unwrap();
        assert_eq!((rig.device("cpu:0").faults, rig.device("cpu:0").health), (1, Health::Healthy));
        for device in ["cpu:0", "cpu:1", "host"] {
            let error = block_on(scheduler.download(&computed).device(device)).unwrap_err();
            assert!(matches!(&error, Error::DataLost { device, .. } if device == "cpu:0"), "{error}");
        }
        assert!(matches!(
            block_on(scheduler.submit(add(LEN, &computed, &uploaded))),
            Err(Error::DataLost { .. })
        ));
        let sum = block_on(scheduler.submit(add(LEN, &uploaded, &uploaded)).device("cpu:0")).unwrap();
        assert_eq!(values(scheduler, &sum), ramp(LEN, 4));
    });
}

#[test]
fn waiting_for_data_on_a_stuck_device_ends_and_harms_no_other() {
    Drivers::TwoPocl.run(|| {
        let rig = Rig::new(Config::default().device_timeout(Duration::from_secs(3)));
        let (computed, _) = (computed_on(&rig, "cpu:0", 1), computed_on(&rig, "cpu:1", 1));
        let (stuck, orders) = (rig.faults("cpu:0"), rig.faults("cpu:0").orders());
        stuck.inject([Fault::Stall(Duration::from_secs(600))]);
        let _stalling = begin(rig.scheduler.submit(Probe::Empty).device("cpu:0"));
        until("the device is stuck", || stuck.orders() > orders);
        let result = block_on(rig.scheduler.submit(add(LEN, &computed, &computed)).device("cpu:1"));
        assert!(matches!(result, Err(Error::DataLost { .. })), "{result:?}");
        assert_eq!(rig.device("cpu:1").faults, 0);
    });
}
