//! [`Config`], the configuration as users build, read and serialise it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clotilla_input::{Document, InputError, Key, Tree};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::device_words::strings;
use super::{MemoryLimit, Policy, Settings, TenantConfig, file};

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
pub struct Config {
    settings: Settings,
    policy: Policy,
}

impl Config {
    fn of((settings, policy): (Settings, Policy)) -> Self {
        Self { settings, policy }
    }

    /// Reads a configuration file.
    ///
    /// # Errors
    /// If the file cannot be read, or has an unknown key or a value out of range.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self, InputError> {
        file::read_document(Document::from_path(path.as_ref())?).map(Self::of)
    }

    /// Reads the text of a configuration file.
    ///
    /// # Errors
    /// If it has an unknown key or a value out of range.
    pub fn from_toml(text: &str) -> Result<Self, InputError> {
        file::read_document(Document::from_text(text)?).map(Self::of)
    }

    /// Uses only the devices that these words name, in place of any earlier inclusion or exclusion.
    ///
    /// A word is a kind (`host`, `cpu`, `gpu`, `accelerator`), an id such as `gpu:1`, or else part
    /// of a device's name in any letter case.
    pub fn devices(mut self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        (self.settings.include, self.settings.exclude, self.settings.filter_source) =
            (Some(strings(words)), Vec::new(), None);
        self
    }

    /// Leaves out the devices that these words name, even if they are included.
    pub fn exclude(mut self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.settings.exclude.extend(strings(words));
        self
    }

    /// Sets the policy and its rules.
    pub fn policy(mut self, policy: Policy) -> Self {
        self.policy = Policy { settings: None, ..policy };
        self
    }

    /// Sets the weight and quotas of the tenant `name`. The tenant `default` is that of a scheduler that
    /// names none, and its settings are the defaults of every other.
    pub fn tenant(mut self, name: impl Into<String>, tenant: TenantConfig) -> Self {
        self.settings.tenants.insert(name.into(), tenant);
        self
    }

    /// The most tasks admitted at once. Default: 4,096.
    ///
    /// A tenant below its share of a full queue is still admitted, up to twice this many tasks in all.
    pub fn queued_tasks(mut self, tasks: u64) -> Self {
        self.settings.queued_tasks = tasks;
        self
    }

    /// The most bytes of operands and results admitted at once. Default: 2 GiB.
    ///
    /// A larger task is admitted alone.
    pub fn queued_bytes(mut self, bytes: u64) -> Self {
        self.settings.queued_bytes = bytes;
        self
    }

    /// How much of each device's memory to use. Default: 80%.
    pub fn device_memory(mut self, limit: MemoryLimit) -> Self {
        self.settings.device_memory = limit;
        self
    }

    /// The most host memory that each device keeps for results, pinned where that is faster.
    /// Results beyond it use ordinary memory. Default: 2 GiB.
    pub fn pooled_bytes(mut self, bytes: u64) -> Self {
        self.settings.pooled_bytes = bytes;
        self
    }

    /// How long a busy device may go without progress before it is set aside. Default: 60 s.
    ///
    /// A device that is building a kernel gets ten times as long.
    pub fn device_timeout(mut self, timeout: Duration) -> Self {
        self.settings.device_timeout = timeout;
        self
    }

    /// The most cores that the host device uses, counting those that it leaves to the workers of
    /// GPUs. Default: all that the process may use.
    pub fn host_threads(mut self, threads: u64) -> Self {
        self.settings.host_threads = threads;
        self
    }

    /// Whether threads may poll instead of sleeping while a GPU works. That cuts the latency of small tasks,
    /// and keeps up to a core for each GPU and two more busy meanwhile. Default: yes.
    pub fn spin(mut self, enabled: bool) -> Self {
        self.settings.spin = enabled;
        self
    }

    /// Whether built kernels are kept on disk for later processes. Default: yes.
    pub fn disk_cache(mut self, enabled: bool) -> Self {
        self.settings.disk_cache = enabled;
        self
    }

    /// Where built kernels are kept. Default: `CLOTILLA_CACHE_DIR`, or else `clotilla` in the
    /// user's cache folder.
    pub fn cache_directory(mut self, directory: impl Into<PathBuf>) -> Self {
        self.settings.cache_directory = Some(directory.into());
        self
    }
}

impl From<Config> for Policy {
    /// The policy and rules of a configuration.
    fn from(config: Config) -> Self {
        Self { settings: Some(Arc::new(config.settings)), ..config.policy }
    }
}

impl Serialize for Config {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        file::write(&self.settings, &self.policy, serializer)
    }
}

impl<'de> Deserialize<'de> for Config {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Tree::deserialize_with(deserializer, file::read).map(Self::of)
    }
}

impl Settings {
    /// Takes `config` apart, and checks all that can be checked without knowing the devices.
    pub fn new(Config { settings, policy }: Config) -> Result<(Self, Policy), InputError> {
        settings.check()?;
        policy.check(&Key::of(&["policy"]))?;
        Ok((settings, policy))
    }
}
