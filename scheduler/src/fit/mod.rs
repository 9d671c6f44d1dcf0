//! Comparing a model with measurements, and fitting its parameters to them.
//!
//! [`Data`] give a [`Sweep`](crate::Sweep) the summary `loss`. A [`Fit`] searches for its least value by a bounded
//! Levenberg–Marquardt method, from many starts that advance together as one ensemble.
//!
//! ```
//! use clotilla::fit::{Data, Fit};
//! use clotilla::{Model, Scheduler, Sweep};
//!
//! # futures::executor::block_on(async {
//! let decay = Model::builder().parameter("k", 1.0).state("y", 1.0, "-k * y").build()?;
//! let data = Data::new([1.0, 2.0, 4.0, 8.0]).column("y", [7.4, 5.5, 3.0, 0.9]);
//! let fit = Fit::new(Sweep::<f64>::new(decay, 0.0..8.0).data(data)).vary("k", 0.001..100.0).vary("y", 0.0..50.0);
//!
//! let fitted = Scheduler::builder().start().await?.fit(fit).await?;
//! assert_eq!(fitted.failure(), None);
//! assert!((fitted.parameters()[0].value() - 0.3).abs() < 0.01);
//! # Ok::<(), clotilla::Error>(()) }).unwrap();
//! ```

mod future;

pub use clotilla_ensembles::Data;
pub use clotilla_ensembles::fit::{Estimate, Fit, Fitted, Progress, Series, Start, StartStatus};
pub use future::Fitting;
