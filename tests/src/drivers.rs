//! Running a test on chosen OpenCL drivers, under a watchdog.
//!
//! The environment chooses the drivers, once for each process, so such a test runs itself again in a child
//! process. That also turns a crash or a hang in a driver into one failed test.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use tempfile::TempDir;

/// The environment variable that tells a child process which drivers it was started for.
const CHILD_VARIABLE: &str = "CLOTILLA_TEST_CHILD";
const WATCHDOG: Duration = Duration::from_secs(300);
const POCL: &str = "/etc/OpenCL/vendors/pocl.icd";
const OCLGRIND: &str = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";
/// Where `scripts/unpack-rusticl` puts the libraries of Mesa's OpenCL package.
const MESA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/rusticl/usr/lib");

/// The OpenCL drivers that a process sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Drivers {
    /// No OpenCL driver.
    None,
    /// PoCL on every core. With `CLOTILLA_TEST_DRIVERS=system`, every installed driver, so that
    /// the same tests run on a GPU.
    Real,
    /// Two independent PoCL devices of one core each.
    TwoPocl,
    /// PoCL, beside one driver whose library is missing and one whose library is not a driver.
    Broken,
    /// Oclgrind, which reports itself as a GPU, with work-groups limited to this size. Any error that it
    /// finds fails the test.
    Oclgrind(usize),
    /// Two drivers: Oclgrind, and PoCL with two devices.
    OclgrindAndTwoPocl,
    /// Mesa's Rusticl on llvmpipe, a CPU device that may have no f64.
    Rusticl,
}

impl Drivers {
    /// Makes `command` see these drivers, and a kernel cache of its own, for as long as the returned folder
    /// lives.
    pub fn apply(self, command: &mut Command) -> TempDir {
        let folder = TempDir::new().expect("a temporary folder");
        command.env("CLOTILLA_CACHE_DIR", folder.path().join("cache"));
        let library = match self {
            Self::Real if env::var("CLOTILLA_TEST_DRIVERS").is_ok_and(|drivers| drivers == "system") => {
                return folder;
            }
            Self::None => None,
            Self::Rusticl => {
                command.env("RUSTICL_ENABLE", "llvmpipe");
                let library = format!("{MESA}/{}-linux-gnu/libRusticlOpenCL.so.1", env::consts::ARCH);
                assert!(Path::new(&library).exists(), "Rusticl is missing: run scripts/unpack-rusticl");
                Some(library)
            }
            Self::Real | Self::TwoPocl | Self::Broken | Self::OclgrindAndTwoPocl => {
                Some(fs::read_to_string(POCL).expect("PoCL is installed"))
            }
            Self::Oclgrind(group) => {
                assert!(Path::new(OCLGRIND).exists(), "Oclgrind is not installed");
                command.env("OCLGRIND_DATA_RACES", "1").env("OCLGRIND_MAX_WGSIZE", group.to_string());
                command.env("OCLGRIND_LOG", folder.path().join("findings"));
                Some(OCLGRIND.into())
            }
        };
        if let Some(library) = library {
            fs::write(folder.path().join("driver.icd"), library).expect("the folder is writable");
        }
        if self == Self::Broken {
            for (file, library) in [("missing.icd", "libno-such-driver.so"), ("wrong.icd", "libm.so.6")] {
                fs::write(folder.path().join(file), library).expect("the folder is writable");
            }
        }
        if self == Self::OclgrindAndTwoPocl {
            fs::write(folder.path().join("oclgrind.icd"), OCLGRIND).expect("the folder is writable");
        }
        if matches!(self, Self::TwoPocl | Self::OclgrindAndTwoPocl) {
            command.env("POCL_DEVICES", "basic basic");
        }
        // The ICD loader that comes with CUDA needs the folder's final slash.
        command.env("OCL_ICD_VENDORS", folder.path().join("")).env_remove("OCL_ICD_FILENAMES");
        folder
    }

    /// Runs `test`, the body of the current `#[test]`, in a child process with these drivers.
    pub fn run(self, test: impl FnOnce()) {
        self.run_with(|_, _| {}, test);
    }

    /// Like [`run`](Self::run), but `prepare` first changes the child's command and the folder of its `.icd`
    /// files. Returns what the child printed, which is nothing in the child itself.
    pub fn run_with(self, prepare: impl FnOnce(&mut Command, &Path), test: impl FnOnce()) -> String {
        let [output, findings] = self.run_in_child(prepare, test);
        assert!(findings.is_empty(), "Oclgrind found:\n{findings}");
        output
    }

    /// Like [`run`](Self::run), but returns Oclgrind's log instead of failing on it. The child process gets
    /// an empty log.
    pub fn findings(self, test: impl FnOnce()) -> String {
        let [_, findings] = self.run_in_child(|_, _| {}, test);
        findings
    }

    /// Returns the child's output and Oclgrind's log.
    fn run_in_child(self, prepare: impl FnOnce(&mut Command, &Path), test: impl FnOnce()) -> [String; 2] {
        // One test may run on several sets of drivers, and each child runs only the set that it was started
        // for.
        if let Ok(chosen) = env::var(CHILD_VARIABLE) {
            if chosen == format!("{self:?}") {
                test();
                println!("{CHILD_VARIABLE} ran");
            }
            return Default::default();
        }
        let mut command = Command::new(env::current_exe().expect("the test's own path"));
        let name = std::thread::current().name().expect("tests run on named threads").to_owned();
        command.args([&name, "--exact", "--nocapture"]).env(CHILD_VARIABLE, format!("{self:?}"));
        let folder = self.apply(&mut command);
        prepare(&mut command, folder.path());
        let log = fs::File::create(folder.path().join("output")).expect("the folder is writable");
        command.stdout(log.try_clone().expect("a second handle")).stderr(log);

        let (mut child, start) = (command.spawn().expect("the test starts again"), Instant::now());
        while child.try_wait().expect("the child's status").is_none() && start.elapsed() < WATCHDOG {
            std::thread::sleep(Duration::from_millis(5));
        }
        let hung = child.try_wait().expect("the child's status").is_none() && child.kill().is_ok();
        let status = child.wait().expect("the child's status");
        let read = |file| {
            String::from_utf8_lossy(&fs::read(folder.path().join(file)).unwrap_or_default()).into_owned()
        };
        let output = read("output");
        print!("{output}");
        assert!(!hung, "on {self:?}: no end after {WATCHDOG:?}");
        assert!(
            status.success() && output.contains(&format!("{CHILD_VARIABLE} ran")),
            "on {self:?}: {status}"
        );
        [output, read("findings")]
    }
}
