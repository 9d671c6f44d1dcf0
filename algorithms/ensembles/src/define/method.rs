//! The choice of an integration method, for the first attempt and for a rescue.

use std::fmt;
use std::str::FromStr;

use clotilla_core::Precision;
use clotilla_input::{InputError, Key, choose};
use serde::{Deserialize, Serialize};

/// How to integrate. Any method can take fixed steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename = "method", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Method {
    /// Tsitouras's explicit method of order 5: the first to try.
    #[default]
    Tsit5,
    /// The classical Runge–Kutta method of order 4. It needs a fixed step.
    Rk4,
    /// Dormand and Prince's explicit method of order 5, as in MATLAB's `ode45` and SciPy's `RK45`.
    Dopri5,
    /// Verner's explicit method of order 7, for tolerances below about 1e-8.
    Vern7,
    /// Steinebach's Rosenbrock method of order 5, for stiff systems.
    Rodas5p,
}

impl Method {
    /// Every method.
    pub const ALL: &[Self] = &[Self::Tsit5, Self::Rk4, Self::Dopri5, Self::Vern7, Self::Rodas5p];

    /// Its word in a sweep file.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Tsit5 => "tsit5",
            Self::Rk4 => "rk4",
            Self::Dopri5 => "dopri5",
            Self::Vern7 => "vern7",
            Self::Rodas5p => "rodas5p",
        }
    }

    /// Whether it is made for stiff systems.
    pub fn is_stiff(self) -> bool {
        self == Self::Rodas5p
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Method {
    type Err = InputError;

    fn from_str(word: &str) -> Result<Self, InputError> {
        let words: Vec<_> = Self::ALL.iter().map(|method| method.as_str()).collect();
        Ok(Self::ALL[choose(&Key::default(), "method", word, &words)?])
    }
}

/// How to solve failed members again, from the start. What it does not name stays as in the sweep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct Rescue {
    pub(crate) method: Option<Method>,
    pub(crate) precision: Option<Precision>,
    pub(crate) max_steps: Option<u64>,
}

impl Rescue {
    /// A rescue that changes nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses this method.
    pub fn method(self, method: Method) -> Self {
        Self { method: Some(method), ..self }
    }

    /// Uses this precision. The results are rounded to the sweep's own.
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision: Some(precision), ..self }
    }

    /// Allows this many attempted steps.
    pub fn max_steps(self, max_steps: u64) -> Self {
        Self { max_steps: Some(max_steps), ..self }
    }
}
