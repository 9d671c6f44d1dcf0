//! From XML files to one flat network.

mod elements;
mod events;
mod files;
mod hierarchy;
mod mathml;
mod packages;
mod scope;
mod units;
mod xml;

use clotilla_input::NamedFiles;

pub(super) use self::files::Files;
use self::files::{Loader, Parsed};
use self::hierarchy::Hierarchy;
use super::fault::Result;
use super::limits::Budget;
use super::network::Network;

/// Reads the first of `files`. Those of its external submodels are added to them, from `disk`.
pub(super) fn network(files: &Files, disk: &mut NamedFiles, budget: &mut Budget) -> Result<Network> {
    let parsed = Parsed::default();
    elements::network(&Hierarchy::new(&mut Loader::new(files, &parsed, disk), budget)?, budget)
}
