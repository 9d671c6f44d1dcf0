//! The expression language: text becomes one graph with shared subexpressions.
//!
//! Names are resolved to numbered [`Input`]s as the graph is built, so nothing that a user wrote
//! can reach generated source.

mod cheapen;
mod derive;
mod function;
mod graph;
mod lower;
mod parse;
#[cfg(test)]
mod tests;

pub use function::Function;
pub use graph::{Graph, Id, Input, Node};
pub use lower::{Bindings, Routine};
pub use parse::{Parsed, Scope, is_name};
