//! Comparing a configuration with a scheduler's devices, and with the configuration that it is running.

use clotilla_input::{InputError, Key};

use super::device_words::list;
use super::{Policy, Settings};
use crate::Device;

impl Settings {
    /// For each word here or in `policy` that names none of `devices`, its key and a message. Such a word is
    /// no error, since one file may serve machines with different devices, but it may be a misspelling.
    pub fn unmatched_words(&self, policy: &Policy, devices: &[Device]) -> Vec<(&'static str, String)> {
        let included = self.include.iter().flatten().map(|word| ("devices.include", word));
        let excluded = self.exclude.iter().map(|word| ("devices.exclude", word));
        let words = included.chain(excluded).chain(policy.device_words());
        let unmatched = words.filter(|(_, word)| !devices.iter().any(|device| device.answers_to(word)));
        unmatched
            .map(|(key, word)| (key, format!("{word:?} names no device (valid: {})", list(devices))))
            .collect()
    }

    /// Refuses settings that differ from the `running` ones in a key that is fixed when devices start. The
    /// error names every such key, and is placed at the first.
    pub fn check_change(&self, running: &Self) -> Result<(), InputError> {
        let fixed = [
            (["limits", "device_memory"], self.device_memory == running.device_memory),
            (["limits", "pooled_bytes"], self.pooled_bytes == running.pooled_bytes),
            (["limits", "host_threads"], self.host_threads == running.host_threads),
            (["cache", "disk"], self.disk_cache == running.disk_cache),
            (["cache", "directory"], self.cache_directory == running.cache_directory),
        ];
        let changed: Vec<_> = fixed.iter().filter(|(_, same)| !same).map(|(key, _)| key).collect();
        let Some(&first) = changed.first() else { return Ok(()) };
        let names = changed.iter().map(|key| key.join(".")).collect::<Vec<_>>().join(", ");
        Err(self.locate(Key::of(first).invalid(format!("{names} cannot change while a scheduler runs"))))
    }

    /// The error for a device filter that selects `devices`, which the scheduler did not start.
    pub fn not_started(&self, devices: &str) -> InputError {
        let message =
            format!("{devices} cannot be added: only devices that the scheduler started can be used");
        let error = Key::of(&["devices"]).invalid(message);
        self.filter_source.iter().fold(error, |error, source| source.locate(error))
    }

    /// The settings that go with a new `policy`. If the policy was taken from a whole configuration, they
    /// have the keys in which that one departs from the defaults, and otherwise they are these settings.
    pub fn beside(&self, policy: &Policy) -> Result<Self, InputError> {
        let (mut merged, defaults) = (self.clone(), Self::default());
        let Some(given) = &policy.settings else { return Ok(merged) };
        given.check()?;
        macro_rules! take_unless_default {
            ($($field:ident),*) => {$(
                if given.$field != defaults.$field {
                    merged.$field.clone_from(&given.$field);
                }
            )*};
        }
        take_unless_default!(include, exclude, tenants, queued_tasks, queued_bytes, device_memory);
        take_unless_default!(pooled_bytes, device_timeout, host_threads, spin, disk_cache, cache_directory);
        (merged.source, merged.filter_source) = (given.source.clone(), given.filter_source.clone());
        Ok(merged)
    }

    fn locate(&self, error: InputError) -> InputError {
        self.source.iter().fold(error, |error, source| source.locate(error))
    }
}
