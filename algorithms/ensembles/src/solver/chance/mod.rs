//! The stochastic methods. Each is a stepper, so that every observer works with it.
//!
//! - `streams` says which random numbers a member draws for what.
//! - `diffusion` prepares equations with noise, `wiener` follows a member's Wiener processes, and `sde` steps
//!   by Euler and Maruyama's method or by `sriw1`.
//! - `network` prepares reactions, and `gillespie` fires them one by one. It keeps their rates in a `rate_list`
//!   or in a `rate_tree`, and `thinning` bounds those that change with the time.
//!
//! A usual attempt costs several times as much as such a step itself. So where nothing follows every step, a
//! stepper first *coasts*: it takes, in a loop of its own, the steps that surely end before the next saved time
//! or stop. Those give the same bits as attempts would.

mod diffusion;
mod gillespie;
mod network;
mod rate_list;
mod rate_tree;
mod rates;
mod sde;
mod sriw1;
mod streams;
mod thinning;
mod wiener;

pub(super) use diffusion::Diffusion;
pub(super) use gillespie::Gillespie;
pub(super) use network::Network;
pub(crate) use rates::WHOLE_ROUNDINGS;
pub(super) use sde::Sde;
