//! A configuration's values and their checks, as the scheduler reads them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clotilla_input::{Document, InputError, Key};

use super::device_words::no_device;
use super::{DEFAULT_TENANT, MemoryLimit, TenantConfig, TenantSettings};
use crate::{Device, DeviceSet, Kind};

/// All of a [`Config`](super::Config) but its policy, for the scheduler.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "each field is documented at the `Config` method that sets it")]
pub struct Settings {
    /// Words that name the devices to use. `None` means all of them.
    pub(super) include: Option<Vec<String>>,
    pub(super) exclude: Vec<String>,
    pub(super) tenants: BTreeMap<String, TenantConfig>,
    pub queued_tasks: u64,
    pub queued_bytes: u64,
    pub device_memory: MemoryLimit,
    pub pooled_bytes: u64,
    pub device_timeout: Duration,
    pub host_threads: u64,
    pub spin: bool,
    pub disk_cache: bool,
    pub cache_directory: Option<PathBuf>,
    /// The file that `include` and `exclude` came from, to place the error if they leave no device.
    pub(super) filter_source: Option<Arc<Document>>,
    /// The file that the other keys came from, to place the error if one cannot change while a scheduler
    /// runs.
    pub(super) source: Option<Arc<Document>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            include: None,
            exclude: Vec::new(),
            tenants: BTreeMap::new(),
            queued_tasks: 4096,
            queued_bytes: 2 << 30,
            device_memory: MemoryLimit::Percent(80.0),
            pooled_bytes: 2 << 30,
            device_timeout: Duration::from_secs(60),
            host_threads: u64::MAX,
            spin: true,
            disk_cache: true,
            cache_directory: None,
            filter_source: None,
            source: None,
        }
    }
}

impl Settings {
    /// Refuses limits and quotas that are out of range.
    pub(super) fn check(&self) -> Result<(), InputError> {
        self.tenants.iter().try_for_each(|(name, tenant)| tenant.check(&Key::of(&["tenants", name])))?;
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
            None => Ok(()),
        }
    }

    /// The weight and quotas of the tenant `name`, whether or not it is listed.
    pub fn tenant(&self, name: &str) -> TenantSettings {
        let layers = [DEFAULT_TENANT, name].into_iter().filter_map(|name| self.tenants.get(name));
        layers.fold(TenantSettings::default(), |defaults, tenant| tenant.or(defaults))
    }

    /// The names of the tenants that have settings of their own.
    pub fn listed_tenants(&self) -> impl Iterator<Item = &str> {
        self.tenants.keys().map(String::as_str)
    }

    /// Whether `include` could let an OpenCL device through. If not, no driver need be loaded.
    pub fn may_use_opencl(&self) -> bool {
        let is_host = |word: &String| word.trim().eq_ignore_ascii_case(Kind::Host.word());
        !self.include.as_ref().is_some_and(|words| !words.is_empty() && words.iter().all(is_host))
    }

    /// Those of `devices` that are included and not excluded.
    ///
    /// # Errors
    /// If no device is left.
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
        Err(match &self.filter_source {
            Some(source) => source.locate(no_device(&Key::of(&["devices", name]), words, devices)),
            None => no_device(&Key::default(), words, devices),
        })
    }
}
