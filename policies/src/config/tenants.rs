//! The weights and quotas of tenants, as users build them and as a configuration file spells them.

use clotilla_input::{Count, InputError, Key, Number};
use serde::{Deserialize, Serialize};

use super::units::Bytes;

/// The tenant of a scheduler that names none. Its settings are also the defaults of every other tenant.
pub const DEFAULT_TENANT: &str = "default";

/// The range of a weight. With a wider one, rounding would lose a heavy tenant's device time.
const WEIGHTS: std::ops::RangeInclusive<f64> = 0.001..=1000.0;

/// A tenant's weight and quotas, for [`Config::tenant`](super::Config::tenant). What it leaves unset is taken
/// from the tenant `default`.
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct TenantConfig {
    weight: Option<f64>,
    queued_tasks: Option<u64>,
    queued_bytes: Option<u64>,
    resident_bytes: Option<u64>,
}

/// A tenant's weight and quotas, with the defaults filled in. A quota of `u64::MAX` is no limit.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "each field is documented at the `TenantConfig` method that sets it")]
pub struct TenantSettings {
    pub weight: f64,
    pub queued_tasks: u64,
    pub queued_bytes: u64,
    pub resident_bytes: u64,
}

impl Default for TenantSettings {
    fn default() -> Self {
        Self { weight: 1.0, queued_tasks: u64::MAX, queued_bytes: u64::MAX, resident_bytes: u64::MAX }
    }
}

impl TenantConfig {
    /// Busy tenants share device time, and a full queue, in proportion to their weights: from 0.001 to
    /// 1,000. Default: 1.
    pub fn weight(self, weight: f64) -> Self {
        Self { weight: Some(weight), ..self }
    }

    /// The most of the tenant's tasks admitted at once, even if the queue has room. Default: no quota.
    pub fn queued_tasks(self, tasks: u64) -> Self {
        Self { queued_tasks: Some(tasks), ..self }
    }

    /// The most bytes of operands and results among the tenant's admitted tasks. A larger task is admitted
    /// when the tenant has no other bytes queued. Default: no quota.
    pub fn queued_bytes(self, bytes: u64) -> Self {
        Self { queued_bytes: Some(bytes), ..self }
    }

    /// The most bytes of resident data that the tenant's tasks have made and that still exist. Default: no
    /// quota.
    pub fn resident_bytes(self, bytes: u64) -> Self {
        Self { resident_bytes: Some(bytes), ..self }
    }

    pub(super) fn or(&self, defaults: TenantSettings) -> TenantSettings {
        TenantSettings {
            weight: self.weight.unwrap_or(defaults.weight),
            queued_tasks: self.queued_tasks.unwrap_or(defaults.queued_tasks),
            queued_bytes: self.queued_bytes.unwrap_or(defaults.queued_bytes),
            resident_bytes: self.resident_bytes.unwrap_or(defaults.resident_bytes),
        }
    }

    /// Refuses values that are out of range. `key` is the tenant's table.
    pub(super) fn check(&self, key: &Key) -> Result<(), InputError> {
        if let Some(weight) = self.weight.filter(|weight| !WEIGHTS.contains(weight)) {
            let (least, most) = WEIGHTS.into_inner();
            return Err(key.at("weight").invalid(format!("must be from {least} to {most}, not {weight}")));
        }
        let quotas = [("queued_tasks", self.queued_tasks), ("queued_bytes", self.queued_bytes)];
        match quotas.iter().find(|(_, quota)| *quota == Some(0)) {
            Some((name, _)) => Err(key.at(name).invalid("must be above zero")),
            None => Ok(()),
        }
    }
}

/// A `[tenants.NAME]` table.
#[derive(Serialize, Deserialize)]
pub(super) struct TenantFile {
    #[serde(skip_serializing_if = "Option::is_none")]
    weight: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    queued_tasks: Option<Count>,
    #[serde(skip_serializing_if = "Option::is_none")]
    queued_bytes: Option<Bytes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resident_bytes: Option<Bytes>,
}

impl TenantFile {
    pub(super) fn of(tenant: &TenantConfig) -> Self {
        Self {
            weight: tenant.weight.map(Number),
            queued_tasks: tenant.queued_tasks.map(Count),
            queued_bytes: tenant.queued_bytes.map(Count).map(Bytes),
            resident_bytes: tenant.resident_bytes.map(Count).map(Bytes),
        }
    }

    pub(super) fn into_config(self) -> TenantConfig {
        TenantConfig {
            weight: self.weight.map(|weight| weight.0),
            queued_tasks: self.queued_tasks.map(|tasks| tasks.0),
            queued_bytes: self.queued_bytes.map(|bytes| bytes.0.0),
            resident_bytes: self.resident_bytes.map(|bytes| bytes.0.0),
        }
    }
}
