//! Building a model in Rust.

use clotilla_input::{InputError, Number};

use crate::file::{ModelFile, TableFile};
use crate::{Formula, Model};

/// The parts of a [`Model`], in any order. Mistakes are reported by [`build`](Self::build).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ModelBuilder(ModelFile);

impl Model {
    /// A model with nothing in it yet.
    pub fn builder() -> ModelBuilder {
        ModelBuilder::default()
    }
}

impl ModelBuilder {
    /// Adds a parameter, with the value that it has unless a sweep sets or varies it.
    pub fn parameter(mut self, name: impl Into<String>, value: f64) -> Self {
        self.0.parameters.push((name.into(), Number(value)));
        self
    }

    /// Adds a state, with its time derivative. It starts from a number or an expression of parameters.
    pub fn state(
        mut self,
        name: impl Into<String>,
        initial: impl Into<Formula>,
        derivative: impl Into<Formula>,
    ) -> Self {
        let name = name.into();
        self.0.states.push((name.clone(), initial.into().0));
        self.0.equations.push((name, derivative.into().0));
        self
    }

    /// Names an expression, as a file does under `[let]`.
    pub fn define(mut self, name: impl Into<String>, expression: impl Into<Formula>) -> Self {
        self.0.lets.push((name.into(), expression.into().0));
        self
    }

    /// Adds a function of one argument, which is linear between these points and constant beyond them.
    pub fn table(mut self, name: impl Into<String>, x: impl Into<Vec<f64>>, y: impl Into<Vec<f64>>) -> Self {
        self.0
            .tables
            .push((name.into(), TableFile { x: Number::list(&x.into()), y: Number::list(&y.into()) }));
        self
    }

    /// Checks the model.
    ///
    /// # Errors
    /// For a malformed expression, a name that is unknown or given twice, definitions that form a
    /// cycle, a table whose x does not increase, or a size beyond a limit.
    pub fn build(self) -> Result<Model, InputError> {
        Model::new(self.0)
    }
}
