//! Sizes, shares of memory and durations, as a configuration file spells them.

use std::time::Duration;

use bytesize::ByteSize;
use clotilla_input::{Count, Number, TextOr};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// How much of each device's memory the scheduler may use.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum MemoryLimit {
    /// A share of the device's memory, above 0 and at most 100.
    Percent(f64),
    /// A fixed size.
    Bytes(u64),
}

/// A number of bytes, or text such as `"2 GiB"`.
#[derive(Serialize, Deserialize)]
#[serde(try_from = "TextOr<Count>")]
pub(super) struct Bytes(pub(super) Count);

impl TryFrom<TextOr<Count>> for Bytes {
    type Error = &'static str;

    fn try_from(written: TextOr<Count>) -> Result<Self, Self::Error> {
        match written {
            TextOr::Text(text) => match text.trim().parse::<ByteSize>() {
                Ok(size) => Ok(Self(Count(size.as_u64()))),
                Err(_) => Err("expected a size such as \"2 GiB\""),
            },
            TextOr::Other(bytes) => Ok(Self(bytes)),
        }
    }
}

/// A share such as `"80%"`, or a size as [`Bytes`] spells it.
pub(super) struct Memory(pub(super) MemoryLimit);

impl Serialize for Memory {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            MemoryLimit::Percent(percent) => serializer.collect_str(&format_args!("{percent}%")),
            // A bare number this small would be refused as an attempt at a share.
            MemoryLimit::Bytes(bytes @ ..=100) => serializer.collect_str(&format_args!("{bytes} B")),
            MemoryLimit::Bytes(bytes) => Count(bytes).serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Memory {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let limit = match TextOr::deserialize(deserializer) {
            Ok(TextOr::Text(ref text)) if let Some(percent) = text.trim().strip_suffix('%') => {
                percent.trim().parse().ok().map(MemoryLimit::Percent)
            }
            // A bare 80 is far more likely a share than that many bytes.
            Ok(TextOr::Other(Count(1..=100))) | Err(_) => None,
            Ok(size) => Bytes::try_from(size).ok().map(|Bytes(Count(bytes))| MemoryLimit::Bytes(bytes)),
        };
        let expected = "expected a share such as \"80%\" or a size such as \"8 GiB\"";
        limit.map(Self).ok_or_else(|| de::Error::custom(expected))
    }
}

/// A number of seconds, or text such as `"90s"`.
pub(super) struct Timeout(pub(super) Duration);

impl Serialize for Timeout {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_duration(self.0))
    }
}

impl<'de> Deserialize<'de> for Timeout {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let duration = match TextOr::deserialize(deserializer)? {
            TextOr::Text(text) => humantime::parse_duration(&text).ok(),
            TextOr::Other(Number(seconds)) => Duration::try_from_secs_f64(seconds).ok(),
        };
        duration.map(Self).ok_or_else(|| de::Error::custom("expected seconds, or a time such as \"90s\""))
    }
}
