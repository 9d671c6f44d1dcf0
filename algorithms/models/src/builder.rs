//! Building a model in Rust.

use clotilla_codegen::expr::MAX_RANK;
use clotilla_input::{InputError, InputErrorKind, Key, Named, TableOr, within};

use crate::definition::Definition;
use crate::file::{ModelFile, ReactionFile};
use crate::table::TableFile;
use crate::{Between, Formula, Model};

/// The parts of a [`Model`], in any order. Mistakes are reported by [`build`](Self::build).
///
/// A name may be an element such as `v[0]`, or a family such as `v[i in 1..n]`, as in a sweep file.
///
/// ```
/// # use clotilla_models::Model;
/// let chain = Model::builder()
///     .constant("n", 3)
///     .parameter_array("k", [3], [1.0, 0.5, 0.25])
///     .state("v[0]", 1.0, "-k[0] * v[0]")
///     .state("v[i in 1..n]", 0.0, "k[i - 1] * v[i - 1] - k[i] * v[i]")
///     .build()?;
/// assert_eq!(chain.states(), ["v[0]", "v[1]", "v[2]"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ModelBuilder {
    file: ModelFile,
    /// The first array whose values did not fit its shape.
    mistake: Option<InputError>,
}

impl Model {
    /// A model with nothing in it yet.
    pub fn builder() -> ModelBuilder {
        ModelBuilder::default()
    }
}

impl ModelBuilder {
    /// Adds a number that is fixed when the model is built, such as a size. It may be an expression of
    /// other constants.
    pub fn constant(mut self, name: impl Into<String>, value: impl Into<Formula>) -> Self {
        self.file.constants.push((name.into(), Definition::One(value.into().0)));
        self
    }

    /// Adds an array of constants, such as a list of indices. `shape` has the length along each index, and
    /// in `values` the last index runs fastest.
    pub fn constant_array(
        mut self,
        name: impl Into<String>,
        shape: impl AsRef<[usize]>,
        values: impl IntoIterator<Item = impl Into<f64>>,
    ) -> Self {
        let entry = self.array("constants", name.into(), shape.as_ref(), values);
        self.file.constants.extend(entry);
        self
    }

    /// Adds a parameter, with the value that it has unless a sweep sets or varies it.
    pub fn parameter(self, name: impl Into<String>, value: f64) -> Self {
        self.computed_parameter(name, value)
    }

    /// Adds a parameter, or a family of them, whose value is an expression of constants and indices. A single
    /// one may use other parameters too, and follows them unless a sweep sets or varies it.
    pub fn computed_parameter(mut self, name: impl Into<String>, value: impl Into<Formula>) -> Self {
        self.file.parameters.push((name.into(), Definition::One(value.into().0)));
        self
    }

    /// Adds an array of parameters, as [`constant_array`](Self::constant_array) adds one of constants.
    pub fn parameter_array(
        mut self,
        name: impl Into<String>,
        shape: impl AsRef<[usize]>,
        values: impl IntoIterator<Item = impl Into<f64>>,
    ) -> Self {
        let entry = self.array("parameters", name.into(), shape.as_ref(), values);
        self.file.parameters.extend(entry);
        self
    }

    /// Adds a state, with its time derivative. It starts from a number or an expression of parameters.
    pub fn state(
        self,
        name: impl Into<String>,
        initial: impl Into<Formula>,
        derivative: impl Into<Formula>,
    ) -> Self {
        let name = name.into();
        self.initial(name.clone(), initial).equation(name, derivative)
    }

    /// Adds states without their derivatives, for an array whose [`equation`](Self::equation)s are divided
    /// in another way than its initial values, or for the species of [`reaction`](Self::reaction)s.
    pub fn initial(mut self, name: impl Into<String>, value: impl Into<Formula>) -> Self {
        self.file.states.push((name.into(), Definition::One(value.into().0)));
        self
    }

    /// Adds an array of states that start from these values, as [`constant_array`](Self::constant_array)
    /// adds one of constants. Each needs an [`equation`](Self::equation) or a [`reaction`](Self::reaction).
    pub fn initial_array(
        mut self,
        name: impl Into<String>,
        shape: impl AsRef<[usize]>,
        values: impl IntoIterator<Item = impl Into<f64>>,
    ) -> Self {
        let entry = self.array("states", name.into(), shape.as_ref(), values);
        self.file.states.extend(entry);
        self
    }

    /// Adds a value that only events change. It starts from a number or an expression of parameters.
    pub fn discrete(mut self, name: impl Into<String>, initial: impl Into<Formula>) -> Self {
        self.file.discrete.push((name.into(), Definition::One(initial.into().0)));
        self
    }

    /// Adds an array of [`discrete`](Self::discrete) values that start from these numbers, as
    /// [`constant_array`](Self::constant_array) adds one of constants.
    pub fn discrete_array(
        mut self,
        name: impl Into<String>,
        shape: impl AsRef<[usize]>,
        values: impl IntoIterator<Item = impl Into<f64>>,
    ) -> Self {
        let entry = self.array("discrete", name.into(), shape.as_ref(), values);
        self.file.discrete.extend(entry);
        self
    }

    /// Gives the time derivative of states that [`initial`](Self::initial) adds.
    pub fn equation(mut self, name: impl Into<String>, derivative: impl Into<Formula>) -> Self {
        self.file.equations.push((name.into(), derivative.into().0));
        self
    }

    /// Gives states that [`initial`](Self::initial) adds an expression that stays zero, in place of an
    /// [`equation`](Self::equation). Their initial values are then only first guesses.
    ///
    /// Together, the constraints must determine these states. Only the method `rodas5p` solves such a model.
    pub fn constraint(mut self, name: impl Into<String>, residual: impl Into<Formula>) -> Self {
        self.file.constraints.push((name.into(), residual.into().0));
        self
    }

    /// Adds noise to a state, or to each of a family: `factor` times the increment of a Wiener process that is
    /// the state's own. Only the methods `euler_maruyama` and `sriw1` solve such a model.
    pub fn noise(mut self, state: impl Into<String>, factor: impl Into<Formula>) -> Self {
        self.file.noise.push((state.into(), TableOr::Other(factor.into().0)));
        self
    }

    /// As [`noise`](Self::noise), with a `process` that is the same for every state that names it. A state may
    /// have several of these, but then no process of its own.
    pub fn named_noise(
        mut self,
        state: impl Into<String>,
        process: impl Into<String>,
        factor: impl Into<Formula>,
    ) -> Self {
        let (state, term) = (state.into(), (process.into(), factor.into().0));
        match self.file.noise.iter_mut().rfind(|(name, _)| *name == state) {
            Some((_, TableOr::Table(terms))) => terms.push(term),
            _ => self.file.noise.push((state, TableOr::Table(Named(vec![term])))),
        }
        self
    }

    /// Names an expression, as a file does under `[let]`.
    pub fn define(mut self, name: impl Into<String>, expression: impl Into<Formula>) -> Self {
        self.file.lets.push((name.into(), expression.into().0));
        self
    }

    /// Adds a function of one argument, which is linear between these points and constant beyond them.
    pub fn table(mut self, name: impl Into<String>, x: impl Into<Vec<f64>>, y: impl Into<Vec<f64>>) -> Self {
        self.file.tables.push((name.into(), TableFile::new(&x.into(), &y.into(), Between::Linear)));
        self
    }

    /// Adds a [`table`](Self::table) that keeps each point's value up to the next point.
    pub fn step_table(
        mut self,
        name: impl Into<String>,
        x: impl Into<Vec<f64>>,
        y: impl Into<Vec<f64>>,
    ) -> Self {
        self.file.tables.push((name.into(), TableFile::new(&x.into(), &y.into(), Between::Step)));
        self
    }

    /// Adds a function with a `signature` such as `hill(x, half, n)`. Its body takes the place of each call.
    pub fn function(mut self, signature: impl Into<String>, body: impl Into<Formula>) -> Self {
        self.file.functions.push((signature.into(), body.into().0));
        self
    }

    /// Adds a reaction with an `equation` such as `A + 2 B -> C`, and its whole rate. Its species are states,
    /// which [`initial`](Self::initial) adds. They need no [`equation`](Self::equation).
    pub fn reaction(
        mut self,
        name: impl Into<String>,
        equation: impl Into<String>,
        rate: impl Into<Formula>,
    ) -> Self {
        let reaction = ReactionFile { equation: equation.into(), k: None, rate: Some(rate.into().0) };
        self.file.reactions.push((name.into(), reaction));
        self
    }

    /// Adds a [`reaction`](Self::reaction) whose rate is `k` times each reactant to the power of its coefficient.
    pub fn mass_action(
        mut self,
        name: impl Into<String>,
        equation: impl Into<String>,
        k: impl Into<Formula>,
    ) -> Self {
        let reaction = ReactionFile { equation: equation.into(), k: Some(k.into().0), rate: None };
        self.file.reactions.push((name.into(), reaction));
        self
    }

    /// Makes a state, or an array of them, a concentration: what [`reaction`](Self::reaction)s add to its
    /// derivative is divided by `volume`.
    pub fn volume(mut self, state: impl Into<String>, volume: impl Into<Formula>) -> Self {
        self.file.volumes.push((state.into(), volume.into().0));
        self
    }

    /// Checks the model.
    ///
    /// # Errors
    /// For a malformed expression, a name that is unknown or given twice, definitions that form a
    /// cycle, a table whose x does not increase, an index out of range, an element with no equation
    /// or with two, a function that calls itself, an unknown species, constraints whose index is above 1,
    /// or a size beyond a limit.
    pub fn build(self) -> Result<Model, InputError> {
        self.mistake.map_or_else(|| Model::new(self.file), Err)
    }

    /// The entry of an array in `section`, unless its values do not fit its shape.
    fn array(
        &mut self,
        section: &str,
        name: String,
        shape: &[usize],
        values: impl IntoIterator<Item = impl Into<f64>>,
    ) -> Option<(String, Definition)> {
        let (key, values) = (Key::of(&[section, &name]), Vec::from_iter(values.into_iter().map(Into::into)));
        let fits =
            if shape.iter().try_fold(1, |count: usize, &it| count.checked_mul(it)) == Some(values.len()) {
                within(&key, shape.len(), MAX_RANK, "indices")
            } else {
                Err(key.error(
                    InputErrorKind::Shape,
                    format!("{} values do not fill the shape {shape:?}", values.len()),
                ))
            };
        fits.map_err(|error| self.mistake.get_or_insert(error)).ok()?;
        Some((name, Definition::nested(shape, &values)))
    }
}
