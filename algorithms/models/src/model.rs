//! [`Model`], the checked and shared form of a system of equations.

use std::any::Any;
use std::collections::HashSet;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, OnceLock};

use clotilla_codegen::expr::Budget;
use clotilla_input::{InputError, Key, NamedFiles, Tree};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Equations, ModelFile, check};

/// A checked system of ordinary differential equations, with its parameters and initial state.
///
/// Clones are cheap and share what has been compiled, so build a model once and sweep it often.
/// It is `Serialize` and `Deserialize` with the keys of a sweep file's model.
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
    /// The model as it was written, which is what gets serialised.
    file: Arc<ModelFile>,
    equations: Arc<Equations>,
    /// What solvers have compiled from it. Their types are not known to this crate.
    cache: Arc<OnceLock<Box<dyn Any + Send + Sync + RefUnwindSafe + UnwindSafe>>>,
}

impl Model {
    /// The names of its parameters, in their order. Each element of an array has one, such as `contact[0,1]`.
    pub fn parameters(&self) -> &[String] {
        &self.equations.parameters
    }

    /// The names of its states, in their order. Each element of an array has one, such as `v[3]`.
    pub fn states(&self) -> &[String] {
        &self.equations.states
    }

    /// The names of its discrete values, in their order. Each element of an array has one.
    pub fn discrete(&self) -> &[String] {
        &self.equations.discrete
    }

    /// The value of an expression of its constants, such as `"n"` or `"2 * pi / omega"`.
    ///
    /// # Errors
    /// If the expression is malformed, or has a name that is no constant.
    pub fn constant(&self, expression: &str) -> Result<f64, InputError> {
        self.equations.evaluate(expression, Key::default(), &mut Budget::default())
    }

    pub(crate) fn new(file: ModelFile) -> Result<Self, InputError> {
        let mut equations = check::equations(&file)?;
        // `[overrides]` has given a computed input a number, which must take the place of its expression.
        if equations.computed.iter().any(|&input| equations.defaults[input].is_some()) {
            equations = check::equations(&file.with_values(&[]))?;
        }
        Ok(Self { file: Arc::new(file), equations: Arc::new(equations), cache: Arc::default() })
    }
}

/// What solvers need of a [`Model`]. It is a trait so that it stays out of the public API.
pub trait ModelExt: Sized {
    /// Reads and checks a model from a tree that has only the keys of a [`ModelFile`]. `files` opens the
    /// files that it names.
    ///
    /// # Errors
    /// For any mistake in the model.
    fn read(tree: Tree, files: &mut NamedFiles) -> Result<Self, InputError>;

    /// The model as it was written.
    fn file(&self) -> &ModelFile;

    /// If any of `names` is one of the model's [computed](Equations::computed) inputs, a model in which those
    /// are plain numbers, so that a sweep can set or vary them.
    ///
    /// # Errors
    /// None that the model itself did not have.
    fn with_given<'a>(&self, names: impl Iterator<Item = &'a str>) -> Result<Option<Self>, InputError>;

    /// The model's checked equations.
    fn equations(&self) -> &Equations;

    /// A value that all clones of the model share, for what has been compiled from it. It is made on
    /// first use. Gives `None` if the first use asked for another type.
    fn cache<T: Any + Default + Send + Sync + RefUnwindSafe + UnwindSafe>(&self) -> Option<&T>;
}

impl ModelExt for Model {
    fn read(tree: Tree, files: &mut NamedFiles) -> Result<Self, InputError> {
        check::equation_names(&tree)?;
        let mut file: ModelFile = tree.read()?;
        file.load(files)?;
        Self::new(file)
    }

    fn file(&self) -> &ModelFile {
        &self.file
    }

    fn with_given<'a>(&self, names: impl Iterator<Item = &'a str>) -> Result<Option<Self>, InputError> {
        let model = &self.equations;
        let computed: HashSet<&str> =
            model.computed.iter().map(|&it| model.input_name(it).as_str()).collect();
        let given =
            Vec::from_iter(names.filter(|name| computed.contains(name)).map(|name| (name.into(), 0.0)));
        (!given.is_empty()).then(|| Self::new(self.file.with_values(&given))).transpose()
    }

    fn equations(&self) -> &Equations {
        &self.equations
    }

    fn cache<T: Any + Default + Send + Sync + RefUnwindSafe + UnwindSafe>(&self) -> Option<&T> {
        let cache: &dyn Any = &**self.cache.get_or_init(|| Box::new(T::default()));
        cache.downcast_ref()
    }
}

impl Serialize for Model {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.file.key_order().serialize_after(self.file(), serializer)
    }
}

impl<'de> Deserialize<'de> for Model {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Tree::deserialize_with(deserializer, |tree| Self::read(tree, &mut NamedFiles::default()))
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Model");
        fields.field("parameters", &self.parameters()).field("states", &self.states()).finish_non_exhaustive()
    }
}
