use std::any::Any;
use std::collections::HashMap;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, OnceLock};

use super::ModelBuilder;
use clotilla_codegen::expr::{Graph, Id, Scope};

/// A checked system of ordinary differential equations, with its parameters and initial state.
///
/// Clones are cheap and share what has been compiled, so build a model once and sweep it often.
///
/// ```
/// # use clotilla_models::Model;
/// let pendulum = Model::builder()
///     .parameter("length", 2.0)
///     .define("ω2", "9.81 / length")
///     .state("angle", "pi / 4", "speed")
///     .state("speed", 0.0, "-ω2 * sin(angle)")
///     .build()?;
/// assert_eq!(pendulum.states(), ["angle", "speed"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Model {
    #[doc(hidden)]
    pub equations: Arc<Equations>,
    compiled: Arc<OnceLock<Box<dyn Any + Send + Sync + RefUnwindSafe + UnwindSafe>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum Name {
    Time,
    Parameter(usize),
    State(usize),
    Let,
}

/// Its inputs of the kind `Parameter` are the parameters, and then an initial value for each state.
#[derive(Debug, Default)]
#[doc(hidden)]
pub struct Equations {
    #[doc(hidden)]
    pub graph: Graph,
    #[doc(hidden)]
    pub names: HashMap<String, (Name, Id)>,
    #[doc(hidden)]
    pub parameters: Vec<String>,
    #[doc(hidden)]
    pub states: Vec<String>,
    /// For each of those inputs. A state that starts from an expression has none.
    #[doc(hidden)]
    pub numbers: Vec<Option<f64>>,
    #[doc(hidden)]
    pub initial: Vec<Id>,
    #[doc(hidden)]
    pub rates: Vec<Id>,
    /// Each with its x and its y.
    #[doc(hidden)]
    pub tables: Vec<(String, [Vec<f64>; 2])>,
    /// Every expression as it was written, under its key.
    #[doc(hidden)]
    pub texts: Vec<(String, String)>,
}

impl Model {
    /// A model with nothing in it yet.
    pub fn builder() -> ModelBuilder {
        ModelBuilder::default()
    }

    /// The names of its parameters, in their order.
    pub fn parameters(&self) -> &[String] {
        &self.equations.parameters
    }

    /// The names of its states, in their order.
    pub fn states(&self) -> &[String] {
        &self.equations.states
    }

    #[doc(hidden)]
    pub fn new(equations: Equations) -> Self {
        Self { equations: Arc::new(equations), compiled: Arc::default() }
    }

    #[doc(hidden)]
    pub fn compiled<T: Any + Default + Send + Sync + RefUnwindSafe + UnwindSafe>(&self) -> Option<&T> {
        let any: &dyn Any = &**self.compiled.get_or_init(|| Box::new(T::default()));
        any.downcast_ref()
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Model");
        fields.field("parameters", &self.parameters()).field("states", &self.states()).finish_non_exhaustive()
    }
}

impl Scope for Equations {
    fn value(&self, name: &str) -> Option<Id> {
        self.names.get(name).map(|&(_, id)| id)
    }

    fn names(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.names.keys().map(String::as_str).collect();
        names.sort_unstable();
        names
    }

    fn tables(&self) -> Vec<&str> {
        self.tables.iter().map(|(name, _)| name.as_str()).collect()
    }
}
