//! Drivers that are missing, broken or limited, their build errors, and the disk cache of built programs.

use std::fs;
use std::path::{Path, PathBuf};

use clotilla::testing::{Fault, Faults, Probe};
use clotilla::{Config, Error, Gemv, Kernel, Matrix, Scheduler};
use clotilla_tests::{Drivers, Rig, device_ids, start};
use futures::executor::block_on;

use crate::spans::Recorder;
use crate::{DEVICES, answer, on_rig, problems, product, threads};

fn f32_product() -> Gemv<f32> {
    Gemv::new(Matrix::from_row_major(3, 2, vec![1.0; 6]).unwrap(), [1.0, 2.0])
}

#[test]
fn with_no_driver_the_host_does_the_work() {
    Drivers::None.run(|| {
        let scheduler = start(&[]);
        assert_eq!(scheduler.devices().len(), 1);
        assert_eq!(problems(&scheduler), "OpenCL: no working driver is installed");
        assert_eq!(block_on(scheduler.submit(product(5))), Ok(answer(5)));
    });
}

#[test]
fn broken_drivers_are_named_and_the_others_work() {
    Drivers::Broken.run(|| {
        let scheduler = start(&[]);
        assert_eq!(device_ids(&scheduler), ["cpu:0", "host"]);
        let problems = problems(&scheduler);
        assert!(
            problems.contains("missing.icd: ") && problems.contains("libno-such-driver.so"),
            "{problems}"
        );
        assert!(problems.contains("wrong.icd: `libm.so.6` is not an OpenCL driver"), "{problems}");
        assert_eq!(block_on(scheduler.submit(product(5)).device("cpu")), Ok(answer(5)));
    });
}

#[test]
fn a_device_that_does_not_start_is_left_out_unless_it_is_the_only_one() {
    Drivers::TwoPocl.run(|| {
        let start = |config| {
            let builder = Scheduler::builder().config(config).with_backends(|backends| {
                let faults = Faults::default();
                faults.set_broken(true);
                faults.attach(&mut backends[0]);
            });
            block_on(builder.start())
        };
        let scheduler = start(Config::default()).unwrap();
        assert_eq!(device_ids(&scheduler), ["cpu:1", "host"]);
        assert_eq!(scheduler.problems()[0].device().unwrap().id(), "cpu:0");
        let error = start(Config::default().devices(["cpu:0"])).unwrap_err();
        assert!(
            matches!(error, Error::Start { .. }) && error.to_string().contains("it is broken"),
            "{error}"
        );
    });
}

#[test]
fn a_device_without_f64_runs_f32_and_refuses_f64_by_name() {
    Drivers::Real.run(|| {
        let Rig { scheduler, .. } =
            Rig::with_backends(Config::default(), |backends| backends[0].disable_f64());
        let device = scheduler.devices()[0].id();
        assert_eq!(block_on(scheduler.submit(f32_product()).device(device)), Ok(vec![3.0; 3]));
        let (_, source) = scheduler.kernels(&f32_product()).unwrap().remove(0);
        assert!(
            source.contains("kernel") && !source.contains("double") && !source.contains("fp64"),
            "{source}"
        );

        scheduler.set_policy(clotilla::Policy::round_robin()).unwrap();
        let (y, report) = block_on(scheduler.submit(product(50)).chunking(1, 1e9).with_report()).unwrap();
        assert!(y == answer(50) && report.shares().iter().all(|share| share.device().id() != device));
        let error = block_on(scheduler.submit(product(5)).device(device)).unwrap_err().to_string();
        assert!(error.contains(scheduler.devices()[0].name()) && error.contains("no f64"), "{error}");
    });
}

#[test]
fn a_build_error_carries_the_compilers_log_and_harms_nothing() {
    for drivers in [Drivers::Real, Drivers::Oclgrind(64)] {
        drivers.run(|| {
            let rig = Rig::new(Config::default());
            let first = rig.scheduler.devices()[0].id();
            for _ in 0..2 {
                let error = block_on(rig.scheduler.submit(Probe::Unbuildable).device(first)).unwrap_err();
                let Error::Build { device, log, .. } = &error else { panic!("{error}") };
                assert!(device == first && log.contains("no_such_name"), "{error}");
            }
            assert_eq!(block_on(rig.scheduler.submit(product(5)).device(first)), Ok(answer(5)));
            assert_eq!((rig.device(first).faults, rig.device(first).builds), (0, 2));
        });
    }
}

#[test]
fn a_build_prints_no_warnings_unless_they_are_errors() {
    let output = Drivers::Real.run_with(
        |command, _| _ = command.env("POCL_KERNEL_CACHE", "0"),
        || assert_eq!(kernel_with_a_warning(""), Ok(vec![1])),
    );
    assert!(!output.contains("generated"), "{output}");
    Drivers::TwoPocl.run(|| assert!(matches!(kernel_with_a_warning("-Werror"), Err(Error::Build { .. }))));
}

fn kernel_with_a_warning(options: &str) -> Result<Vec<u8>, Error> {
    let kernel = Kernel::new("kernel void f(global uchar *x) { x[0] = 257; }", "f").options(options);
    // SAFETY: the kernel has one work-item, which writes one value.
    block_on(start(&[]).submit(unsafe { kernel.call([1]).output::<u8>(1).build() }))
}

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn a_cached_program_is_used_only_if_it_is_whole_and_of_this_source() {
    Drivers::Real.run(|| {
        let (recorder, folder) = (Recorder::install(), tempfile::tempdir().unwrap());
        let config = Config::default().cache_directory(folder.path());
        // Whether a new scheduler finds the product's program in the disk cache.
        let cached = |config: &Config| {
            let Rig { scheduler, .. } = Rig::new(config.clone());
            for _ in 0..2 {
                let task = scheduler.submit(product(5)).device(scheduler.devices()[0].id());
                assert_eq!(block_on(task), Ok(answer(5)));
            }
            block_on(scheduler.shutdown(clotilla::Shutdown::Drain));
            let builds = recorder.take("build");
            assert_eq!(builds.len(), 1, "{builds:?}");
            builds[0].contains("cached=true")
        };
        assert!(!cached(&config) && cached(&config));
        assert!(!cached(&config.clone().disk_cache(false)));
        let file = files(folder.path()).remove(0);
        let whole = fs::read(&file).unwrap();

        let Rig { scheduler, .. } = Rig::new(config.clone());
        block_on(scheduler.submit(f32_product()).device(scheduler.devices()[0].id())).unwrap();
        block_on(scheduler.shutdown(clotilla::Shutdown::Drain));
        assert!(!recorder.take("build")[0].contains("cached=true"));
        let of_other_source =
            fs::read(files(folder.path()).into_iter().find(|other| *other != file).unwrap());

        let mut flipped = whole.clone();
        flipped[whole.len() / 2] ^= 1;
        for damaged in [&whole[..whole.len() / 2], &[], &flipped, &of_other_source.unwrap()] {
            fs::write(&file, damaged).unwrap();
            assert!(!cached(&config));
        }
        assert!(cached(&config));
        // If the cache's folder cannot be made, tasks still run, without the cache.
        assert!(!cached(&config.cache_directory(file.join("below-a-file"))));
    });
}

#[test]
fn a_restarted_device_reuses_its_threads() {
    on_rig(Config::default(), |rig| {
        let restart_all = |fault| {
            for device in DEVICES {
                rig.faults(device).inject([fault]);
                assert_eq!(block_on(rig.scheduler.submit(product(5)).device(device)), Ok(answer(5)));
            }
        };
        restart_all(Fault::None);
        let before = threads();
        restart_all(Fault::Error);
        restart_all(Fault::Panic);
        assert_eq!(DEVICES.map(|device| rig.faults(device).starts()), [3; 3]);
        assert_eq!(threads(), before);
    });
}
