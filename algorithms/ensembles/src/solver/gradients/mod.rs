//! Gradients, by forward sensitivities.
//!
//! The derivative of a state by a name is one more state, and that of a discrete value is one more discrete
//! value. So steppers, saves and events treat them as they do the model's own, and the gradient of any
//! expression is another expression.
//!
//! - `plan` says what is differentiated, and by what.
//! - `dependence` finds the variables that each name can change. Only those get a sensitivity.
//! - `sensitivities` differentiates expressions, and `extend` adds the results to a sweep's own.
//! - `roots` finds where switches and events happen, `shifts` how their times move with the names, and `jumps`
//!   adds the terms that follow from that.
//! - `summaries` has the gradients of summaries, and `peaks` keeps those of extremes along the steps.
//! - `code` joins them for a solver's routines, and `member` for its integrator.

mod code;
mod dependence;
mod extend;
mod jumps;
mod member;
mod peaks;
mod plan;
mod roots;
mod sensitivities;
mod shifts;
mod summaries;

pub(super) use code::Gradients;
pub(super) use extend::Expressions;
pub(super) use jumps::{Approach, Arrival};
pub(super) use member::{JumpHooks, MemberGradients};
pub(crate) use plan::{GradientPlan, Subject};
