//! Evaluating a model's expressions inside a program, with a member's own parameters.

use std::collections::HashMap;

use clotilla_codegen::expr::{Bindings, Group, Id, Input, Routine};
use clotilla_codegen::ir::{Array, Builder, Value};

use super::shell::Memory;

/// The array that holds each group of variables that a routine reads.
pub(crate) type Arguments<'a, 'b> = &'a [(Group, &'a Array<'b>)];

/// One member's parameters, and the means to evaluate routines with them.
pub(crate) struct System<'b> {
    pub(crate) b: &'b Builder,
    pub(crate) memory: Memory<'b>,
    /// For each of the model's inputs that is varied, its place in `varied`.
    places: HashMap<usize, usize>,
    varied: Array<'b>,
}

/// A routine that is evaluated in several places, or again and again.
pub(crate) struct Function<'b> {
    routine: &'b Routine,
    /// The variables that every call reads where they are.
    bound: Vec<(Group, Array<'b>)>,
    linkage: Linkage<'b>,
}

enum Linkage<'b> {
    /// Each call is a copy. The values that depend only on parameters are computed once, before.
    Inline { hoisted: HashMap<Id, Value<'b>> },
    /// There is one copy, with this number, which has its arguments and outputs in memory.
    Called { number: usize, arguments: Vec<(Group, Array<'b>)>, outputs: Array<'b> },
}

impl<'b> System<'b> {
    /// `inputs` are the model's inputs that differ between members.
    pub(crate) fn new(b: &'b Builder, memory: Memory<'b>, inputs: &[usize]) -> Self {
        let varied = b.map(inputs.len(), |name| memory.varied(name));
        let places = inputs.iter().enumerate().map(|(place, &input)| (input, place)).collect();
        Self { b, memory, places, varied }
    }

    /// How many states the model has.
    pub(crate) fn states(&self) -> usize {
        self.memory.layout.counts.states
    }

    /// An array with an entry for each state.
    pub(crate) fn vector(&self, entry: impl FnMut(Value<'b>) -> Value<'b>) -> Array<'b> {
        self.b.map(self.states(), entry)
    }

    fn with_bindings<R>(
        &self,
        arguments: Arguments<'_, 'b>,
        hoisted: &HashMap<Id, Value<'b>>,
        emit: impl FnOnce(&Bindings<'_, 'b>) -> R,
    ) -> R {
        let input = |input| match input {
            Input::Parameter(input) if let Some(&place) = self.places.get(&input) => self.varied.get(place),
            Input::Parameter(input) => self.memory.real(self.memory.layout.input(input)),
            Input::Variable(group, index) => argument(arguments, group).get(index),
        };
        emit(&Bindings { input: &input, first_table: self.memory.layout.tables.range().start, hoisted })
    }

    fn emit_into(
        &self,
        routine: &Routine,
        arguments: Arguments<'_, 'b>,
        hoisted: &HashMap<Id, Value<'b>>,
        outputs: &Array<'b>,
    ) {
        self.with_bindings(arguments, hoisted, |bindings| {
            routine.emit_each(self.b, bindings, |index, value| outputs.set(index, value));
        });
    }

    /// Emits a copy of `routine` here, which sets `outputs` one by one. It must not read them.
    pub(crate) fn evaluate_into(&self, routine: &Routine, arguments: Arguments<'_, 'b>, outputs: &Array<'b>) {
        self.emit_into(routine, arguments, &HashMap::new(), outputs);
    }

    /// Emits a copy of `routine` here, and gives its outputs.
    pub(crate) fn evaluate(&self, routine: &Routine, arguments: Arguments<'_, 'b>) -> Array<'b> {
        let outputs = self.b.workspace(routine.outputs());
        self.evaluate_into(routine, arguments, &outputs);
        outputs
    }

    /// Prepares `routine` for [`call`](Self::call). Every call reads the `bound` arrays as they are then.
    pub(crate) fn function(&self, routine: &'b Routine, bound: Arguments<'_, 'b>) -> Function<'b> {
        let mut function = self.rare_function(routine, bound);
        if let Linkage::Inline { hoisted } = &mut function.linkage {
            *hoisted = self.with_bindings(&[], &HashMap::new(), |bindings| routine.hoist(self.b, bindings));
        }
        function
    }

    /// As [`function`](Self::function), for a routine that most steps do not call. It keeps no value in
    /// registers between calls.
    pub(crate) fn rare_function(&self, routine: &'b Routine, bound: Arguments<'_, 'b>) -> Function<'b> {
        let linkage = if self.b.is_unrolled() {
            Linkage::Inline { hoisted: HashMap::new() }
        } else {
            let is_passed = |(group, _): &(Group, _)| bound.iter().all(|(other, _)| other != group);
            let arguments: Vec<_> = (routine.groups().into_iter().filter(is_passed))
                .map(|(group, len)| (group, self.b.workspace(len)))
                .collect();
            let outputs = self.b.workspace(routine.outputs());
            let number = self.b.routine(|| self.evaluate_into(routine, &joined(bound, &arguments), &outputs));
            Linkage::Called { number, arguments, outputs }
        };
        Function {
            routine,
            bound: bound.iter().map(|&(group, array)| (group, array.clone())).collect(),
            linkage,
        }
    }

    /// Evaluates a function, and gives its outputs.
    pub(crate) fn call(&self, function: &Function<'b>, arguments: Arguments<'_, 'b>) -> Array<'b> {
        let outputs = self.b.workspace(function.routine.outputs());
        match &function.linkage {
            Linkage::Inline { hoisted } => {
                self.emit_into(function.routine, &joined(arguments, &function.bound), hoisted, &outputs);
            }
            Linkage::Called { number, arguments: slots, outputs: results } => {
                slots.iter().for_each(|(group, slot)| slot.copy_from(argument(arguments, *group)));
                self.b.call(*number);
                outputs.copy_from(results);
            }
        }
        outputs
    }
}

fn argument<'a, 'b>(arguments: Arguments<'a, 'b>, group: Group) -> &'a Array<'b> {
    let found = arguments.iter().find(|&&(other, _)| other == group);
    found.unwrap_or_else(|| unreachable!("a routine reads {group:?}, which it is not given")).1
}

fn joined<'a, 'b>(first: Arguments<'a, 'b>, second: &'a [(Group, Array<'b>)]) -> Vec<(Group, &'a Array<'b>)> {
    first.iter().copied().chain(second.iter().map(|(group, array)| (*group, array))).collect()
}
