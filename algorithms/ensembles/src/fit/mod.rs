//! Fitting a model to data by least squares, from many starts at once.
//!
//! Each round solves one sweep, with a member for each experiment and each start that is still descending. The
//! members save their observed values and gradients at the measured times, and the host does the rest.
//!
//! - `triangle` reduces a least-squares problem a row at a time, and `trust_region` finds a bounded step in it.
//! - `parameter` has the scale on which one name is searched, and `descent` is the way of one start.
//! - `experiments` makes a round's sweep, and reads residuals from its results.
//! - `uncertainty` finds standard errors, and what the data leave undetermined.
//! - `builder` is what users write, `search` runs the rounds, and `report` makes the `fitted` result.

mod builder;
mod descent;
mod experiments;
mod fitted;
mod parameter;
mod report;
mod search;
mod triangle;
mod trust_region;
mod uncertainty;

pub use builder::Fit;
pub use fitted::{Estimate, Fitted, Series, Start, StartStatus};
pub use search::{Progress, search};
