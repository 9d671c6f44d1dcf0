//! Which tenants have a label of their own.
//!
//! A recorder belongs to the process and never forgets a series. So the set of labels is the process's, and
//! is bounded over all of its schedulers and their reconfigurations.

use std::sync::OnceLock;

use clotilla_policies::config::DEFAULT_TENANT;

/// The most tenants with a label of their own, besides the default one.
const MAX_TENANT_LABELS: usize = 256;

/// The label that all other tenants share.
pub(super) const UNLISTED: &str = "(unlisted)";

/// The names that have a label, filled from the front and never removed, so that reading takes no lock.
static NAMES: [OnceLock<Box<str>>; MAX_TENANT_LABELS] = [const { OnceLock::new() }; MAX_TENANT_LABELS];

/// Gives a tenant that a configuration lists a label of its own, if any is left.
pub(crate) fn label_tenant(name: &str) {
    if name != DEFAULT_TENANT && !NAMES.iter().any(|slot| **slot.get_or_init(|| name.into()) == *name) {
        tracing::warn!(tenant = name, "metrics label {MAX_TENANT_LABELS} tenants, so this one is {UNLISTED}");
    }
}

/// The value of the label `tenant` for the tenant `name`.
pub(super) fn tenant_label(name: &str) -> &'static str {
    let listed = NAMES.iter().map_while(OnceLock::get).map(|listed| &**listed);
    [DEFAULT_TENANT].into_iter().chain(listed).find(|&label| label == name).unwrap_or(UNLISTED)
}
