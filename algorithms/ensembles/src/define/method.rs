//! The choice of an integration method, for the first attempt and for a rescue.

use std::fmt;
use std::str::FromStr;

use clotilla_core::Precision;
use clotilla_input::{InputError, Key, choose};
use serde::{Deserialize, Serialize};

/// How to integrate. Any method but `ssa` can take fixed steps.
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
    /// Euler and Maruyama's method for any noise, of strong order 0.5 and weak order 1. It needs a fixed step.
    EulerMaruyama,
    /// Rößler's method for diagonal noise, of strong order 1.5 and weak order 2. It needs a fixed step.
    Sriw1,
    /// Gillespie's exact method, which fires a model's reactions one by one.
    Ssa,
}

impl Method {
    /// Every method for ordinary differential equations.
    pub const ALL: &[Self] = &[Self::Tsit5, Self::Rk4, Self::Dopri5, Self::Vern7, Self::Rodas5p];

    /// The other methods, which draw random numbers.
    pub const STOCHASTIC: &[Self] = &[Self::EulerMaruyama, Self::Sriw1, Self::Ssa];

    /// Its word in a sweep file.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Tsit5 => "tsit5",
            Self::Rk4 => "rk4",
            Self::Dopri5 => "dopri5",
            Self::Vern7 => "vern7",
            Self::Rodas5p => "rodas5p",
            Self::EulerMaruyama => "euler_maruyama",
            Self::Sriw1 => "sriw1",
            Self::Ssa => "ssa",
        }
    }

    /// Whether it is made for stiff systems.
    pub fn is_stiff(self) -> bool {
        self == Self::Rodas5p
    }

    /// Whether it is one of [`STOCHASTIC`](Self::STOCHASTIC).
    pub fn is_stochastic(self) -> bool {
        Self::STOCHASTIC.contains(&self)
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
        let methods = [Self::ALL, Self::STOCHASTIC].concat();
        let words: Vec<_> = methods.iter().map(|method| method.as_str()).collect();
        Ok(methods[choose(&Key::default(), "method", word, &words)?])
    }
}

/// What an equation with noise means. The two differ only where the noise depends on the states.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename = "calculus", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Calculus {
    /// The noise is taken at the start of each instant, so it adds nothing on average.
    #[default]
    Ito,
    /// The noise is taken at the middle of each instant, as in the limit of a smooth, fast disturbance.
    Stratonovich,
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
