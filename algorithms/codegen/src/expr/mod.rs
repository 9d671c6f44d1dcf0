//! The expression language: text becomes one graph with shared subexpressions.
//!
//! Names are resolved to numbered [`Input`]s as the graph is built, so nothing that a user wrote
//! can reach generated source.

mod derive;
mod enclose;
mod graph;
mod order;
mod parse;
mod reduce_strength;
mod resolve;
mod routine;
mod share_exponentials;
mod symbol;
#[cfg(test)]
mod tests;

pub use enclose::Enclosure;
pub use graph::{Graph, Group, Id, Input, Node};
pub use parse::{Parsed, is_name};
pub use resolve::Scope;
pub use routine::{Bindings, Routine};
pub use symbol::{IntoSymbol, Symbol, Symbols};
