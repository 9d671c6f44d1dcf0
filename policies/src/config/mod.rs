//! The configuration, as built in Rust or read from TOML.

mod file;
mod policy;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use policy::Strategy;
pub use policy::{Policy, Routing, Rule};

use crate::{Device, DeviceSet, Kind};
use clotilla_input::{Document, InputError, InputErrorKind, Key};

/// Which devices a scheduler uses, how it shares work among them, and its limits.
///
/// The default uses every device and suits most programs. Values are checked when the scheduler
/// starts.
///
/// ```
/// # use clotilla_policies::config::{Config, Policy, Rule};
/// let small_products_on_the_host = Rule::new(["host"]).task("gemv").max_size(4096);
/// let built = Config::default()
///     .exclude(["Iris"])
///     .policy(Policy::least_loaded().rule(small_products_on_the_host))
///     .queued_tasks(64);
///
/// let read = Config::from_toml("policy.kind = 'least-loaded'\nlimits.queued_tasks = 64")?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Config(Settings);

/// How much of each device's memory the scheduler may use.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum MemoryLimit {
    /// A share of the device's memory, above 0 and at most 100.
    Percent(f64),
    /// A fixed size.
    Bytes(u64),
}

/// The inside of a [`Config`], for the scheduler.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "each field is documented at the `Config` method that sets it")]
pub struct Settings {
    include: Option<Vec<String>>,
    exclude: Vec<String>,
    pub policy: Policy,
    pub queued_tasks: u64,
    pub queued_bytes: u64,
    pub device_memory: MemoryLimit,
    pub pooled_bytes: u64,
    pub device_timeout: Duration,
    pub host_threads: u64,
    pub disk_cache: bool,
    pub cache_directory: Option<PathBuf>,
    source: Option<Arc<Document>>,
    filter_from_source: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            include: None,
            exclude: Vec::new(),
            policy: Policy::default(),
            queued_tasks: 4096,
            queued_bytes: 2 << 30,
            device_memory: MemoryLimit::Percent(80.0),
            pooled_bytes: 2 << 30,
            device_timeout: Duration::from_secs(60),
            host_threads: u64::MAX,
            disk_cache: true,
            cache_directory: None,
            source: None,
            filter_from_source: false,
        }
    }
}

fn strings(words: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    words.into_iter().map(Into::into).collect()
}

impl Config {
    /// Reads a configuration file.
    ///
    /// # Errors
    /// If the file cannot be read, or has an unknown key or a value out of range.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self, InputError> {
        file::read(Document::from_path(path.as_ref())?).map(Self)
    }

    /// Reads the text of a configuration file.
    ///
    /// # Errors
    /// If it has an unknown key or a value out of range.
    pub fn from_toml(text: &str) -> Result<Self, InputError> {
        file::read(Document::from_text(text)?).map(Self)
    }

    /// Uses only the devices that these words name, in place of any earlier inclusion or exclusion.
    ///
    /// A word is a kind (`host`, `cpu`, `gpu`, `accelerator`), an id such as `gpu:1`, or else part
    /// of a device's name in any letter case.
    pub fn devices(mut self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        (self.0.include, self.0.exclude, self.0.filter_from_source) =
            (Some(strings(words)), Vec::new(), false);
        self
    }

    /// Leaves out the devices that these words name, even if they are included.
    pub fn exclude(mut self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.0.exclude.extend(strings(words));
        self
    }

    /// Sets the policy and its rules.
    pub fn policy(mut self, policy: Policy) -> Self {
        self.0.policy = policy;
        self
    }

    /// The most tasks admitted at once. Default: 4,096.
    pub fn queued_tasks(mut self, tasks: u64) -> Self {
        self.0.queued_tasks = tasks;
        self
    }

    /// The most bytes of operands and results admitted at once. Default: 2 GiB.
    ///
    /// A larger task is admitted alone.
    pub fn queued_bytes(mut self, bytes: u64) -> Self {
        self.0.queued_bytes = bytes;
        self
    }

    /// How much of each device's memory to use. Default: 80%.
    pub fn device_memory(mut self, limit: MemoryLimit) -> Self {
        self.0.device_memory = limit;
        self
    }

    /// The most host memory that each device keeps for results, pinned where that is faster.
    /// Results beyond it use ordinary memory. Default: 2 GiB.
    pub fn pooled_bytes(mut self, bytes: u64) -> Self {
        self.0.pooled_bytes = bytes;
        self
    }

    /// How long a busy device may go without progress before it is set aside. Default: 60 s.
    ///
    /// A device that is building a kernel gets ten times as long.
    pub fn device_timeout(mut self, timeout: Duration) -> Self {
        self.0.device_timeout = timeout;
        self
    }

    /// The most cores that the host device uses, counting those that it leaves to the workers of
    /// GPUs. Default: all that the process may use.
    pub fn host_threads(mut self, threads: u64) -> Self {
        self.0.host_threads = threads;
        self
    }

    /// Whether built kernels are kept on disk for later processes. Default: yes.
    pub fn disk_cache(mut self, enabled: bool) -> Self {
        self.0.disk_cache = enabled;
        self
    }

    /// Where built kernels are kept. Default: `CLOTILLA_CACHE_DIR`, or else `clotilla` in the
    /// user's cache folder.
    pub fn cache_directory(mut self, directory: impl Into<PathBuf>) -> Self {
        self.0.cache_directory = Some(directory.into());
        self
    }
}

impl From<Config> for Policy {
    /// The policy and rules of a configuration.
    fn from(config: Config) -> Self {
        config.0.policy
    }
}

impl Settings {
    /// Checks all that can be checked without knowing the devices.
    pub fn new(config: Config) -> Result<Self, InputError> {
        config.0.check()?;
        Ok(config.0)
    }

    fn check(&self) -> Result<(), InputError> {
        let memory = match self.device_memory {
            MemoryLimit::Percent(percent) if percent > 100.0 => {
                return Err(Key::of(&["limits", "device_memory"]).invalid("must be at most 100%"));
            }
            MemoryLimit::Percent(percent) => percent > 0.0,
            MemoryLimit::Bytes(bytes) => bytes > 0,
        };
        let positive = [
            ("queued_tasks", self.queued_tasks > 0),
            ("queued_bytes", self.queued_bytes > 0),
            ("device_memory", memory),
            ("pooled_bytes", self.pooled_bytes > 0),
            ("host_threads", self.host_threads > 0),
            ("device_timeout", !self.device_timeout.is_zero()),
        ];
        match positive.iter().find(|(_, positive)| !positive) {
            Some((name, _)) => Err(Key::of(&["limits", name]).invalid("must be above zero")),
            None => self.policy.check(),
        }
    }

    /// Whether the filter could let an OpenCL device through. If not, no driver need be loaded.
    pub fn may_use_opencl(&self) -> bool {
        let is_host = |word: &String| word.trim().eq_ignore_ascii_case(Kind::Host.word());
        !self.include.as_ref().is_some_and(|words| !words.is_empty() && words.iter().all(is_host))
    }

    /// Those of `devices` that the filter lets through.
    ///
    /// # Errors
    /// If that is none.
    pub fn select(&self, devices: &[Device]) -> Result<DeviceSet, InputError> {
        let included = match &self.include {
            Some(words) => DeviceSet::named(devices, words),
            None => (0..devices.len()).collect(),
        };
        let selected = included.without(DeviceSet::named(devices, &self.exclude));
        if !selected.is_empty() {
            return Ok(selected);
        }
        let (name, words) = match &self.include {
            Some(words) if included.is_empty() => ("include", words),
            _ => ("exclude", &self.exclude),
        };
        Err(match self.source.as_ref().filter(|_| self.filter_from_source) {
            Some(source) => source.locate(no_device(&Key::of(&["devices", name]), words, devices)),
            None => no_device(&Key::default(), words, devices),
        })
    }
}

fn no_device(key: &Key, words: &[String], devices: &[Device]) -> InputError {
    let valid: Vec<_> = devices.iter().map(|device| format!("{} ({})", device.id, device.name)).collect();
    key.error(InputErrorKind::Unknown, format!("{words:?} leaves no device (valid: {})", valid.join(", ")))
}
