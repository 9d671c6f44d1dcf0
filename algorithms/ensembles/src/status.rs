//! How a member ended.

use std::fmt;
use std::str::FromStr;

use clotilla_input::{InputError, Key, choose};
use serde::{Deserialize, Serialize};

/// How a member ended. One member's failure never affects another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// It reached the end of the span.
    Ok,
    /// An event stopped it.
    Stopped,
    /// It used up its attempts. Under an explicit method, that often means that it is stiff.
    MaxSteps,
    /// No step that changes the time meets the tolerances, as at a singularity.
    StepTooSmall,
    /// A state or a derivative became infinite or NaN.
    NotFinite,
    /// Its events piled up, as when a ball comes to rest.
    Chatter,
    /// No solution of its constraints was found, at the start or after a jump.
    Inconsistent,
    /// More firings of its events were pending at once than it has room for.
    MaxPending,
    /// The delay of one of its events was negative.
    NegativeDelay,
    /// Under `ssa`, the rate of a reaction was negative.
    NegativeRate,
    /// Under `ssa`, a count became negative or fractional.
    InvalidCount,
    /// Under `ssa`, a count became too large for the precision to hold exactly.
    CountOverflow,
}

impl Status {
    /// Every status.
    pub const ALL: &[Self] = &[
        Self::Ok,
        Self::Stopped,
        Self::MaxSteps,
        Self::StepTooSmall,
        Self::NotFinite,
        Self::Chatter,
        Self::Inconsistent,
        Self::MaxPending,
        Self::NegativeDelay,
        Self::NegativeRate,
        Self::InvalidCount,
        Self::CountOverflow,
    ];

    /// Its word in the results.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Stopped => "stopped",
            Self::MaxSteps => "max_steps",
            Self::StepTooSmall => "step_too_small",
            Self::NotFinite => "not_finite",
            Self::Chatter => "chatter",
            Self::Inconsistent => "inconsistent",
            Self::MaxPending => "max_pending",
            Self::NegativeDelay => "negative_delay",
            Self::NegativeRate => "negative_rate",
            Self::InvalidCount => "invalid_count",
            Self::CountOverflow => "count_overflow",
        }
    }

    /// Whether it is neither [`Ok`](Self::Ok) nor [`Stopped`](Self::Stopped).
    #[inline]
    pub fn is_failure(self) -> bool {
        self > Self::Stopped
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Status {
    type Err = InputError;

    fn from_str(word: &str) -> Result<Self, InputError> {
        match Self::ALL.iter().find(|status| status.as_str() == word) {
            Some(&status) => Ok(status),
            None => {
                let words: Vec<_> = Self::ALL.iter().map(|status| status.as_str()).collect();
                Ok(Self::ALL[choose(&Key::default(), "status", word, &words)?])
            }
        }
    }
}
