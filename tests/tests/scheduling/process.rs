//! Living in somebody else's process: its forks, its exit and its signal handlers.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use clotilla::{Error, Policy, Scheduler, Shutdown};
use clotilla_tests::sweeps::{decay, load};
use clotilla_tests::{Drivers, begin, start, until};
use futures::StreamExt;
use futures::executor::block_on;

use crate::{answer, compile_library, problems, product};

/// Forks. The parent waits for the child to end with status 0, and gets `false`. The child gets `true`.
fn is_child() -> bool {
    // SAFETY: glibc keeps its allocator usable in a child, and the rest is what these tests are about.
    unsafe {
        let (child, mut status) = (libc::fork(), 0);
        if child == 0 {
            // The watchdog of the child.
            libc::alarm(120);
            return true;
        }
        assert!(
            libc::waitpid(child, &mut status, 0) == child && status == 0,
            "the child's status is {status}"
        );
    }
    false
}

/// Ends the process after `test`, with status 0 unless that panics.
fn exit_after(test: impl FnOnce()) -> ! {
    let passed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(test)).is_ok();
    // SAFETY: nothing runs afterwards.
    unsafe { libc::_exit(i32::from(!passed)) }
}

#[test]
fn after_a_fork_the_old_scheduler_refuses_and_a_new_one_works_on_the_host() {
    Drivers::Real.run(|| {
        let (old, global) = (start(&[]), block_on(Scheduler::global()).unwrap());
        assert_eq!(block_on(old.submit(product(5)).device("cpu")), Ok(answer(5)));
        let admitted = old.try_submit(product(5)).unwrap();
        let under_way = begin(old.submit(load(&decay(1 << 40)).reduce()).device("host"));
        if is_child() {
            exit_after(|| {
                assert_eq!(block_on(admitted), Err(Error::Forked));
                assert!(matches!(block_on(under_way), Err(Error::Forked)));
                assert_eq!(block_on(old.submit(product(5))), Err(Error::Forked));
                assert_eq!(block_on(global.try_submit(product(5)).unwrap()), Err(Error::Forked));
                assert!(matches!(block_on(old.stream(load(&decay(5))).next()), Some(Err(Error::Forked))));
                assert_eq!(block_on(old.prepare(&product(5))), Err(Error::Forked));
                assert_eq!(block_on(old.snapshot()), Err(Error::Forked));
                assert_eq!(old.set_policy(Policy::default()), Err(Error::Forked));
                block_on(old.shutdown(Shutdown::Drain));
                drop(old);

                let new = block_on(Scheduler::global()).unwrap();
                assert!(new.devices().len() == 1 && problems(new).contains("forked"), "{}", problems(new));
                assert_eq!(block_on(new.submit(load(&decay(9)).reduce())).unwrap().member_count(), 9);
            });
        }
        drop(under_way);
        assert_eq!(block_on(admitted), Ok(answer(5)));
    });
}

#[test]
fn children_of_a_parent_with_idle_schedulers_can_start_their_own() {
    Drivers::None.run(|| {
        let idle = [(); 8].map(|()| start(&[]));
        for _ in 0..20 {
            if is_child() {
                exit_after(|| {
                    for scheduler in [(); 8].map(|()| start(&[])) {
                        assert_eq!(block_on(scheduler.submit(product(5))), Ok(answer(5)));
                    }
                });
            }
        }
        assert_eq!(block_on(idle[0].submit(product(5))), Ok(answer(5)));
    });
}

#[test]
fn a_child_uses_drivers_that_its_parent_never_loaded_even_after_its_main_thread_ends() {
    Drivers::TwoPocl.run(|| {
        let _parent = start(&["host"]);
        // In the child, this thread is the main one.
        let fork = || {
            if is_child() {
                let scheduler = start(&[]);
                std::thread::spawn(move || {
                    exit_after(|| {
                        let status = || std::fs::read_to_string("/proc/self/status").unwrap();
                        until("the main thread has ended", || status().contains("zombie"));
                        assert_eq!(block_on(scheduler.submit(product(5)).device("cpu:0")), Ok(answer(5)));
                    })
                });
            }
        };
        std::thread::spawn(fork).join().unwrap();
    });
}

#[test]
fn a_task_that_an_exit_handler_awaits_goes_to_the_host() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_submit-at-exit"));
    let _drivers = Drivers::Real.apply(&mut command);
    let mut child = command.spawn().unwrap();
    let deadline = std::time::Instant::now() + Duration::from_secs(120);
    while child.try_wait().unwrap().is_none() && std::time::Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(5));
    }
    let _ = child.kill();
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_handler_that_the_application_installs_from_a_library_stays_and_a_drivers_goes() {
    let mock = |command: &mut Command, folder: &Path| {
        let (application, driver) = (folder.join("libapplication.so"), folder.join("libdriver.so"));
        let handler = "#include <signal.h>\nstatic void ignore(int signal) {}\n";
        compile_library(
            &format!("{handler}void install(void) {{ signal(SIGUSR1, ignore); }}"),
            &application,
            &[],
        );
        // The call of `install` stands for a thread of the application's that runs while drivers load.
        let listing = "void install(void);
            int clGetPlatformIDs(void) { install(); signal(SIGHUP, ignore); return -1001; }";
        compile_library(&format!("{handler}{listing}"), &driver, &[]);
        command.env("LD_PRELOAD", application).env("OPENCL_DYLIB_PATH", driver);
    };
    Drivers::None.run_with(mock, || {
        start(&[]);
        let is_handled = |signal| {
            // SAFETY: ignoring these signals harms nothing here.
            ![libc::SIG_DFL, libc::SIG_IGN].contains(&unsafe { libc::signal(signal, libc::SIG_IGN) })
        };
        assert_eq!([libc::SIGUSR1, libc::SIGHUP].map(is_handled), [true, false]);
    });
}
