//! Conversions from and to other libraries' types, each behind a feature that names its version.

#[cfg(feature = "faer-0_24")]
mod faer;
mod macros;
#[cfg(feature = "nalgebra-0_35")]
mod nalgebra;
#[cfg(feature = "ndarray-0_17")]
mod ndarray;
