//! [`Config`], the configuration as users build, read and serialise it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clotilla_input::{Document, InputError, Tree};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::device_words::strings;
use super::{MemoryLimit, Policy, Settings, file};

/// Which devices a scheduler uses, how it shares work among them, and its limits.
///
/// The default uses every device and suits most programs. Values are checked when the scheduler
/// starts. It is `Serialize` and `Deserialize` with the keys of a configuration file.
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

impl Config {
    /// Reads a configuration file.
    ///
    /// # Errors
    /// If the file cannot be read, or has an unknown key or a value out of range.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self, InputError> {
        file::read_document(Document::from_path(path.as_ref())?).map(Self)
    }

    /// Reads the text of a configuration file.
    ///
    /// # Errors
    /// If it has an unknown key or a value out of range.
    pub fn from_toml(text: &str) -> Result<Self, InputError> {
        file::read_document(Document::from_text(text)?).map(Self)
    }

    /// Uses only the devices that these words name, in place of any earlier inclusion or exclusion.
    ///
    /// A word is a kind (`host`, `cpu`, `gpu`, `accelerator`), an id such as `gpu:1`, or else part
    /// of a device's name in any letter case.
    pub fn devices(mut self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        (self.0.include, self.0.exclude, self.0.filter_source) = (Some(strings(words)), Vec::new(), None);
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

impl Serialize for Config {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        file::write(&self.0, serializer)
    }
}

impl<'de> Deserialize<'de> for Config {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Tree::deserialize_with(deserializer, file::read).map(Self)
    }
}

impl Settings {
    /// Checks all that can be checked without knowing the devices.
    pub fn new(config: Config) -> Result<Self, InputError> {
        config.0.check()?;
        Ok(config.0)
    }
}
