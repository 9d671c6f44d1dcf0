//! Lists of the words that name devices: kinds, ids, and parts of names.

use clotilla_input::{InputError, InputErrorKind, Key};

use crate::Device;

/// The words that a builder's method was given, as owned strings.
pub(super) fn strings(words: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    words.into_iter().map(Into::into).collect()
}

/// The error for `words` that leave none of `devices` to use.
pub(super) fn no_device(key: &Key, words: &[String], devices: &[Device]) -> InputError {
    key.error(InputErrorKind::Unknown, format!("{words:?} leaves no device (valid: {})", list(devices)))
}

/// The ids and names of `devices`, for a message.
pub(super) fn list(devices: &[Device]) -> String {
    devices.iter().map(|device| format!("{} ({})", device.id, device.name)).collect::<Vec<_>>().join(", ")
}
