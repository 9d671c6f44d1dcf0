//! A checked model, in the form that solvers read.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::hash::Hash;

use clotilla_codegen::expr::{Array, Budget, Family, Graph, Id, Parsed, Scope, Shape, Values, element_name};
use clotilla_input::{InputError, InputErrorKind, Key, suggestion};

use crate::Table;
use crate::declaration::array_name;

/// What a name in a model stands for. An array has the number of its first element, and the others follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Name {
    /// `t`
    Time,
    /// A number that is fixed when the model is built.
    Constant,
    /// The parameter with this number.
    Parameter(usize),
    /// The state with this number.
    State(usize),
    /// The named expression with this number.
    Let(usize),
    /// The discrete value with this number.
    Discrete(usize),
}

/// One reaction. [`Equations::rates`] include what it does.
#[derive(Clone, Debug, PartialEq)]
pub struct Reaction {
    /// Its name, with its indices if it is one of a family.
    pub name: String,
    /// The numbers of the states that it uses up, ascending, each with its coefficient.
    pub reactants: Vec<(usize, f64)>,
    /// The same, for the states that it makes.
    pub products: Vec<(usize, f64)>,
    /// Its whole rate.
    pub rate: Id,
    /// Its `k`, if it follows mass action.
    pub rate_constant: Option<Id>,
}

/// A Wiener process. They are ordered: the states' own, and then the others by name and index.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Process {
    /// That of the state with this number alone.
    Own(usize),
    /// One that states may share, by its name and its indices.
    Named(String, Vec<i64>),
}

/// What one Wiener process adds to one state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NoiseTerm {
    /// The number of the state.
    pub state: usize,
    /// The place of the process among the model's.
    pub process: usize,
    /// What the process's increment is multiplied by.
    pub factor: Id,
}

/// A model's expressions as one graph, with their names and numbers. Arrays are written out: each element
/// is a parameter or a state of its own, with a name such as `u[3,4]`.
///
/// Its *variables* are the states and then the discrete values. The graph's `Input::Parameter`s are the
/// model's *inputs*: each parameter, and then each variable's initial value.
#[derive(Debug, Default)]
pub struct Equations {
    /// Every expression of the model.
    pub graph: Graph,
    /// The names that expressions may use, with their nodes in the graph.
    pub scope: Scope,
    /// What each of the scope's arrays stands for.
    pub kinds: Vec<Name>,
    /// The names of the parameters, in order.
    pub parameters: Vec<String>,
    /// The names of the states, in order.
    pub states: Vec<String>,
    /// The names of the discrete values, in order.
    pub discrete: Vec<String>,
    /// Default value of each input. None if a variable starts from an expression.
    pub defaults: Vec<Option<f64>>,
    /// Each variable's initial value, unless it has a default.
    pub initial: Vec<Id>,
    /// Each state's time derivative. An algebraic state has the constraint that determines it instead.
    pub rates: Vec<Id>,
    /// The states whose own equation is not 0, whatever reactions add to it.
    pub with_equations: Vec<usize>,
    /// The terms of the noise, in the order of their states and then of their processes.
    pub noise: Vec<NoiseTerm>,
    /// The processes of the noise, in their order.
    pub processes: Vec<Process>,
    /// The algebraic states, in blocks whose constraints must be solved together.
    pub algebraic: Vec<Vec<usize>>,
    /// The reactions, with families written out.
    pub reactions: Vec<Reaction>,
    /// The states that are concentrations, ascending, each with its volume. A reaction changes such a state
    /// by its coefficient over that volume.
    pub volumes: Vec<(usize, Id)>,
    /// The inputs that are expressions which other expressions read. Each is built as its expression plus
    /// the input, which must be zero: that gives derivatives by it. To give one a value, build the model anew.
    pub computed: Vec<usize>,
    /// The tables, in the order in which the graph numbers them.
    pub tables: Vec<Table>,
    /// Every expression in the graph as it was written, under its key, such as `equations.x`.
    pub texts: Vec<(String, String)>,
}

impl Equations {
    /// All that generated code depends on. The values of parameters and of tables are not part of it.
    pub fn structure(&self) -> impl Hash {
        let bits = |values: &[f64]| Vec::from_iter(values.iter().map(|value| value.to_bits()));
        let constants: Vec<_> = self.constants().map(|(_, values)| bits(values)).collect();
        let arrays: Vec<_> = self.scope.arrays().iter().map(|array| (&array.name, &array.shape)).collect();
        (
            arrays,
            [self.parameters.len(), self.states.len(), self.discrete.len()],
            constants,
            &self.scope.tables,
            &self.texts,
        )
    }

    /// Each constant, with its values.
    pub fn constants(&self) -> impl Iterator<Item = (&Array, &[f64])> {
        self.scope.arrays().iter().filter_map(|array| match &array.values {
            Values::Constants(values) => Some((array, &values[..])),
            Values::Nodes(_) => None,
        })
    }

    /// The value of an expression of the model's constants.
    ///
    /// # Errors
    /// At `key`, for any mistake in it.
    pub fn evaluate(&self, text: &str, key: Key, budget: &mut Budget) -> Result<f64, InputError> {
        Parsed::new(text, key)?.value(&self.scope, budget)
    }

    /// The number of the input that `name` is: a parameter or an initial value.
    pub fn input_of(&self, name: Name) -> Option<usize> {
        match name {
            Name::Parameter(parameter) => Some(parameter),
            _ => self.variable_of(name).map(|variable| self.parameters.len() + variable),
        }
    }

    /// The number of the variable that `name` is: a state or a discrete value.
    pub fn variable_of(&self, name: Name) -> Option<usize> {
        match name {
            Name::State(state) => Some(state),
            Name::Discrete(discrete) => Some(self.states.len() + discrete),
            _ => None,
        }
    }

    /// The numbers of the states that take part in reactions, ascending.
    pub fn species(&self) -> Vec<usize> {
        let participants = self.reactions.iter().flat_map(|it| it.reactants.iter().chain(&it.products));
        BTreeSet::from_iter(participants.map(|&(state, _)| state)).into_iter().collect()
    }

    /// Whether any noise drives the state with this number.
    pub fn is_noisy(&self, state: usize) -> bool {
        self.noise.binary_search_by_key(&state, |term| term.state).is_ok()
    }

    /// Whether a constraint determines the state with this number.
    pub fn is_algebraic(&self, state: usize) -> bool {
        self.algebraic.iter().any(|block| block.contains(&state))
    }

    /// The names of the variables, in order.
    pub fn variables(&self) -> impl Iterator<Item = &String> {
        self.states.iter().chain(&self.discrete)
    }

    /// The name of the variable with this number.
    pub fn variable_name(&self, variable: usize) -> &String {
        self.states.get(variable).unwrap_or_else(|| &self.discrete[variable - self.states.len()])
    }

    /// Whether the name before any brackets in `name` is that of a state or a discrete value.
    pub fn is_variable(&self, name: &str) -> bool {
        self.kind_of(name).and_then(|kind| self.variable_of(kind)).is_some()
    }

    /// The name of the input with this number.
    pub fn input_name(&self, input: usize) -> &String {
        self.parameters.get(input).unwrap_or_else(|| self.variable_name(input - self.parameters.len()))
    }

    /// What the name before any brackets in `name` stands for.
    pub fn kind_of(&self, name: &str) -> Option<Name> {
        self.scope.find(array_name(name)).map(|array| self.kinds[array])
    }

    /// The names of the single values and arrays whose kind is `wanted`, for suggestions.
    pub fn names_of(&self, wanted: impl Fn(Name) -> bool) -> impl Iterator<Item = &str> {
        let arrays = self.scope.arrays().iter().zip(&self.kinds);
        arrays.filter(move |&(_, &kind)| wanted(kind)).map(|(array, _)| array.name.as_str())
    }

    /// The numbers of the states that `name` stands for: one, all of an array, or a family such as
    /// `v[i in 0..4]`.
    ///
    /// # Errors
    /// At `key`, if it is no state, or has an index out of range.
    pub fn states_named(&self, name: &str, key: &Key, budget: &mut Budget) -> Result<Vec<usize>, InputError> {
        let Some(Name::State(first)) = self.kind_of(name) else {
            let hint = suggestion(array_name(name), self.names_of(|kind| matches!(kind, Name::State(_))));
            return Err(
                key.error(InputErrorKind::Unknown, format!("`{}` is not a state{hint}", name.escape_debug()))
            );
        };
        self.numbers(name, first, key, budget)
    }

    /// As [`states_named`](Self::states_named), for the variables: states and discrete values.
    ///
    /// # Errors
    /// At `key`, if it is neither, or has an index out of range.
    pub fn variables_named(
        &self,
        name: &str,
        key: &Key,
        budget: &mut Budget,
    ) -> Result<Vec<usize>, InputError> {
        match self.kind_of(name) {
            Some(Name::Discrete(first)) => self.numbers(name, self.states.len() + first, key, budget),
            _ => self.states_named(name, key, budget),
        }
    }

    /// As [`states_named`](Self::states_named), for the inputs: parameters and initial states.
    ///
    /// # Errors
    /// At `key`, if it is neither, or has an index out of range.
    pub fn inputs_named(&self, name: &str, key: &Key, budget: &mut Budget) -> Result<Vec<usize>, InputError> {
        match self.kind_of(name) {
            Some(kind) if let Some(first) = self.input_of(kind) => self.numbers(name, first, key, budget),
            Some(Name::Constant) => Err(key.invalid(format!(
                "`{name}` is a constant, which is fixed when the model is built; make it a parameter"
            ))),
            Some(_) => {
                // SBML's concentration in a compartment that varies is computed from one of these.
                let inputs = ["initial", "amount"].map(|suffix| format!("{name}_{suffix}"));
                let input =
                    inputs.iter().find(|it| self.kind_of(it).and_then(|it| self.input_of(it)).is_some());
                let hint = input.map(|input| format!("; did you mean `{input}`?")).unwrap_or_default();
                Err(key.invalid(format!("`{name}` is neither a parameter nor a state{hint}")))
            }
            None => {
                let hint = suggestion(array_name(name), self.names_of(|kind| self.input_of(kind).is_some()));
                let message = format!("unknown parameter or state `{}`{hint}", name.escape_debug());
                Err(key.error(InputErrorKind::Unknown, message))
            }
        }
    }

    /// The number of the one input that `name` stands for.
    ///
    /// # Errors
    /// As [`inputs_named`](Self::inputs_named), or if it stands for several.
    pub fn input_named(&self, name: &str, key: &Key, budget: &mut Budget) -> Result<usize, InputError> {
        match self.inputs_named(name, key, budget)?[..] {
            [input] => Ok(input),
            ref inputs => {
                let example = inputs.first().map(|&first| format!(", such as `{}`", self.input_name(first)));
                let message = format!(
                    "`{name}` has {} elements; name one{}",
                    inputs.len(),
                    example.unwrap_or_default()
                );
                Err(key.error(InputErrorKind::Shape, message))
            }
        }
    }

    /// The numbers of the elements that `text` names, in an array whose first element has the number `first`.
    fn numbers(
        &self,
        text: &str,
        first: usize,
        key: &Key,
        budget: &mut Budget,
    ) -> Result<Vec<usize>, InputError> {
        let (name, single) = (array_name(text), Shape::default());
        let shape = self.scope.find(name).map_or(&single, |array| &self.scope.arrays()[array].shape);
        if name == text {
            budget.charge_elements(shape.count(), key)?;
            return Ok((first..first + shape.count()).collect());
        }
        let number = |indices: &[i64]| {
            shape.position(indices).map(|position| first + position).ok_or_else(|| {
                let message = if indices.len() == shape.rank() {
                    format!("`{}` is out of range: {}", element_name(name, indices), shape.describe(name))
                } else {
                    shape.wrong_rank(name, indices.len())
                };
                key.error(InputErrorKind::Shape, message)
            })
        };
        Family::new(text, key.clone())?.elements(&self.scope, budget)?.iter().map(number).collect()
    }
}

/// Each element of `entries` with its entry's value, where those of the entries with fewer elements come
/// later. If the last value counts, `v[0]` thus wins over `v` in any order.
pub fn narrowest_last<T: Copy>(mut entries: Vec<(Vec<usize>, T)>) -> impl Iterator<Item = (usize, T)> {
    entries.sort_by_key(|(elements, _)| Reverse(elements.len()));
    entries
        .into_iter()
        .flat_map(|(elements, value)| elements.into_iter().map(move |element| (element, value)))
}
