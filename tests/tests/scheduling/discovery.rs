//! Which drivers are loaded, and what is made of the devices that they offer. Mock libraries stand in for
//! what no installed driver shows.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use clotilla::{AdoptedQueue, Config, Error, Gemv, Matrix, Scheduler};
use clotilla_tests::{Drivers, Rig, device_ids, start};
use futures::executor::block_on;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};

use crate::{answer, compile_library, problems, product};

/// Puts `mocks/loader.c` in front of the OpenCL library.
pub fn mock_loader(command: &mut Command, folder: &Path) {
    let library = folder.join("libmock.so");
    compile_library(include_str!("mocks/loader.c"), &library, &["-l:libOpenCL.so.1"]);
    command.env("OPENCL_DYLIB_PATH", library).env("MOCK_HARDWARE", folder.join("hardware"));
    command.env("MOCK_HOLD_BUILDS", folder.join("hold"));
}

/// Gives the mock loader's devices these identities.
pub fn set_hardware(identities: &str) {
    fs::write(env::var_os("MOCK_HARDWARE").unwrap(), identities).unwrap();
}

/// The first word of the driver of each device but the host.
fn drivers(scheduler: &Scheduler) -> Vec<&str> {
    let drivers = scheduler.devices().iter().map(|device| device.driver().split(' ').next().unwrap());
    drivers.filter(|&driver| driver != "clotilla").collect()
}

#[test]
fn a_gpu_that_two_drivers_offer_counts_once() {
    // The loader lists Oclgrind's device first, and then PoCL's two.
    Drivers::OclgrindAndTwoPocl.run_with(mock_loader, || {
        for (hardware, gpus) in [
            ("uuid 7 uuid 7 uuid 8", 2),
            ("khr 7 amd 8 amd 7", 2),
            ("nv 7 khr 7 khr 8", 2),
            ("amd 7 nv 7 nv 7", 1),
            ("khr 6 amd 7 nv 8", 3),
            ("uuid 0 uuid 0 uuid 0", 3),
            // Two partitions of one GPU, under one driver.
            ("khr 6 khr 7 khr 7", 3),
        ] {
            set_hardware(hardware);
            let scheduler = start(&[]);
            assert_eq!(device_ids(&scheduler)[..gpus], ["gpu:0", "gpu:1", "gpu:2"][..gpus], "{hardware}");
            assert_eq!(drivers(&scheduler), ["Oclgrind", "Portable", "Portable"][..gpus], "{hardware}");
            let problems = problems(&scheduler);
            assert_eq!(problems.matches("the same device is used through Oclgrind").count(), 3 - gpus);
        }

        set_hardware("khr 7 amd 7 amd 8");
        let device = Device::new(get_all_devices(CL_DEVICE_TYPE_ALL).unwrap()[1]);
        let queue = CommandQueue::create_default(&Context::from_device(&device).unwrap(), 0).unwrap();
        // SAFETY: the queue is alive.
        let adopted = unsafe { AdoptedQueue::from_raw(queue.get()) }.unwrap();
        let scheduler = block_on(Scheduler::builder().adopt(adopted).start()).unwrap();
        assert_eq!(drivers(&scheduler), ["Portable"; 2], "the application's choice of driver wins");
    });
}

#[test]
fn a_driver_that_is_registered_twice_counts_once() {
    let register_again = |_: &mut Command, folder: &Path| {
        fs::copy(folder.join("driver.icd"), folder.join("again.icd")).unwrap();
    };
    Drivers::TwoPocl.run_with(register_again, || assert_eq!(device_ids(&start(&[])), crate::DEVICES));
}

#[test]
fn a_buffer_refused_as_out_of_resources_is_out_of_memory_and_no_fault() {
    Drivers::TwoPocl.run_with(mock_loader, || {
        set_hardware("khr 1 khr 2");
        let rig = Rig::new(Config::default());
        // The mock refuses buffers above 1 MiB. Rows can be split into chunks below that, and one row cannot.
        let split = rig.scheduler.submit(product(300_000)).device("gpu:0");
        assert!(block_on(split) == Ok(answer(300_000)));
        let row = Matrix::from_row_major(1, 300_000, vec![1.0; 300_000]).unwrap();
        let error = block_on(rig.scheduler.submit(Gemv::new(row, vec![1.0; 300_000])).device("gpu:0"));
        assert!(matches!(error, Err(Error::OutOfMemory { .. })), "{error:?}");
        assert_eq!(rig.device("gpu:0").faults, 0);
    });
}

#[test]
fn a_driver_that_the_environment_hides_is_not_loaded() {
    let hide = |command: &mut Command, folder: &Path| {
        command.env("OCL_ICD_VENDORS", "").env("OPENCL_VENDOR_PATH", folder);
        fs::write(folder.join("dos.icd"), "libpocl.so.2\r\n").unwrap();
    };
    Drivers::None.run_with(hide, || {
        let problems = problems(&start(&[]));
        assert!(problems.contains(r#"dos.icd: the name "libpocl.so.2\r" has white space"#), "{problems}");
        assert!(!fs::read_to_string("/proc/self/maps").unwrap().contains("libpocl"));
    });
}

#[test]
fn a_broken_driver_is_named_when_it_is_the_only_one_chosen() {
    let choose = |command: &mut Command, folder: &Path| {
        command.env("OCL_ICD_VENDORS", "missing.icd").env("OPENCL_VENDOR_PATH", folder);
    };
    Drivers::Broken.run_with(choose, || {
        let problems = problems(&start(&[]));
        assert!(problems.contains("libno-such-driver.so") && !problems.contains("wrong.icd"), "{problems}");
    });
}

#[test]
fn a_loader_that_lacks_a_dependency_names_it() {
    let break_loader = |command: &mut Command, folder: &Path| {
        let dependency = folder.join("libgone.so");
        compile_library("", &dependency, &[]);
        compile_library("", &folder.join("libOpenCL.so.1"), &[dependency.to_str().unwrap()]);
        fs::remove_file(dependency).unwrap();
        command.env("LD_LIBRARY_PATH", folder);
    };
    Drivers::None.run_with(break_loader, || {
        let scheduler = start(&[]);
        let problems = problems(&scheduler);
        assert!(problems.contains("did not load") && problems.contains("libgone.so"), "{problems}");
        assert_eq!(block_on(scheduler.submit(product(5))), Ok(answer(5)));
    });
}
