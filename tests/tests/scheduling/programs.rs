//! The bounds on a device's built programs, and which cache folders are trusted with them.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use clotilla::{Config, Kernel, KernelTask, Shutdown};
use clotilla_tests::{Drivers, Rig, begin, until};
use futures::executor::block_on;

use crate::discovery::{mock_loader, set_hardware};
use crate::spans::Recorder;

/// A kernel that gives `value`, with a comment of `megabytes` in its source.
fn constant(value: u32, megabytes: usize) -> KernelTask<(Vec<u32>,)> {
    let source =
        format!("kernel void f(global uint *x) {{ *x = {value}; }} // {}", "x".repeat(megabytes << 20));
    // SAFETY: the kernel has one work-item, which writes one value.
    unsafe { Kernel::new(source, "f").call([1]).output::<u32>(1).build() }
}

/// For each build since the last call, whether its program came from the disk cache.
fn builds(recorder: &Recorder) -> Vec<bool> {
    recorder.take("build").iter().map(|build| build.contains("cached=true")).collect()
}

#[test]
fn an_evicted_program_comes_back_from_disk_but_only_while_a_task_awaits_it() {
    Drivers::TwoPocl.run_with(mock_loader, || {
        set_hardware("khr 1 khr 2");
        let (recorder, rig) = (Recorder::install(), Rig::new(Config::default().devices(["gpu:0"])));
        let submit = |value, megabytes| rig.scheduler.submit(constant(value, megabytes));
        // The two do not fit in the device's cache together.
        for value in [1, 1, 2, 1] {
            assert_eq!(block_on(submit(value, 5)), Ok(vec![value]));
        }
        assert_eq!(builds(&recorder), [false, false, true]);

        let hold = PathBuf::from(std::env::var_os("MOCK_HOLD_BUILDS").unwrap());
        fs::write(&hold, "").unwrap();
        let slow = begin(submit(3, 0));
        until("the compiler is held", || fs::metadata(&hold).unwrap().len() > 0);
        let (orders, abandoned) = (rig.faults("gpu:0").orders(), begin(submit(2, 5)));
        until("it has reached the device", || rig.faults("gpu:0").orders() > orders);
        drop(abandoned);
        until("it has left the device", || rig.device("gpu:0").running_chunks == 0);
        fs::remove_file(hold).unwrap();
        assert_eq!((block_on(slow), block_on(submit(4, 0))), (Ok(vec![3]), Ok(vec![4])));
        assert_eq!(builds(&recorder), [false, false]);
        assert_eq!(block_on(submit(2, 5)), Ok(vec![2]));
    });
}

#[test]
fn no_code_is_loaded_from_where_other_users_may_write() {
    Drivers::Oclgrind(64).run(|| {
        let (recorder, folder) = (Recorder::install(), tempfile::tempdir().unwrap());
        let cache = folder.path().join("cache");
        let is_cached = || {
            let rig = Rig::new(Config::default().cache_directory(&cache));
            assert_eq!(block_on(rig.scheduler.submit(constant(1, 0))), Ok(vec![1]));
            block_on(rig.scheduler.shutdown(Shutdown::Drain));
            builds(&recorder) == [true]
        };
        let set_mode = |path: &Path, mode| fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
        let entries = || fs::read_dir(&cache).unwrap().map(|entry| entry.unwrap().path());
        assert!(!is_cached() && is_cached());
        assert_eq!(fs::metadata(&cache).unwrap().permissions().mode() & 0o777, 0o700);

        set_mode(&entries().next().unwrap(), 0o660);
        assert!(!is_cached() && is_cached());
        set_mode(&cache, 0o770);
        assert!(!is_cached() && is_cached(), "a shared folder gets a private one inside it");
        set_mode(&entries().find(|entry| entry.is_dir()).unwrap(), 0o707);
        assert!(!is_cached() && !is_cached());
    });
}
