//! Models in SBML, the format of BioModels. This module needs the feature `sbml`.
//!
//! A sweep file names such a model with its key `model`. An [`Import`] does the same from Rust.
//!
//! ```
//! use clotilla::Scheduler;
//! use clotilla::sbml::Import;
//!
//! # futures::executor::block_on(async {
//! let growth = Import::from_text(
//!     r#"<sbml xmlns="http://www.sbml.org/sbml/level2/version4" level="2" version="4"><model>
//!       <listOfParameters><parameter id="k" value="1"/><parameter id="y" value="0" constant="false"/></listOfParameters>
//!       <listOfRules>
//!         <rateRule variable="y"><math xmlns="http://www.w3.org/1998/Math/MathML"><ci>k</ci></math></rateRule>
//!       </listOfRules>
//!     </model></sbml>"#,
//! )?;
//! let sweep = growth.sweep::<f64>(0.0..10.0)?.vary("k", [1.0, 2.0, 3.0]);
//! assert_eq!(Scheduler::builder().start().await?.submit(sweep).await?.len(), 3);
//! # Ok::<(), clotilla::Error>(()) }).unwrap();
//! ```

pub use clotilla_ensembles::Import;
