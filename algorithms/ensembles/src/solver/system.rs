//! The model's expressions, inside a program.

use std::collections::HashMap;

use super::{Layout, word};
use clotilla_codegen::expr::{Bindings, Id, Input, Routine};
use clotilla_codegen::ir::{Array, Builder, Op, Type, Value};

pub(super) struct System<'b> {
    pub(super) b: &'b Builder,
    pub(super) layout: Layout,
    /// For each varied input, its place in `varied`.
    places: HashMap<usize, usize>,
    varied: Array<'b>,
    /// The arguments of a rolled program's routines.
    time: Array<'b>,
    states: Array<'b>,
}

/// A time and states. As a direction, it holds how fast those change.
pub(super) type Point<'a, 'b> = (Value<'b>, &'a Array<'b>);

/// A routine of the time and the states that is evaluated again and again.
pub(super) enum Function<'b> {
    Inline(&'b Routine, HashMap<Id, Value<'b>>),
    Called(usize, Array<'b>),
}

impl<'b> System<'b> {
    pub(super) fn new(b: &'b Builder, layout: Layout, inputs: &[usize]) -> Self {
        let varied = b.map(inputs.len(), |name| name.convert(Op::Varied, Type::Real));
        let places = inputs.iter().enumerate().map(|(place, &input)| (input, place)).collect();
        Self { b, layout, places, varied, time: b.workspace(1), states: b.workspace(layout.states) }
    }

    /// An array with an entry for each state.
    pub(super) fn vector(&self, entry: impl FnMut(Value<'b>) -> Value<'b>) -> Array<'b> {
        self.b.map(self.layout.states, entry)
    }

    pub(super) fn is_finite(&self, vector: &Array<'b>) -> Value<'b> {
        self.b.fold(vector.len(), 0.0, |sum, index| vector.get(index).mul_add(0.0, sum)).eq(0.0)
    }

    fn bound<R>(
        &self,
        [(t, y), (time_rate, rates)]: [Point<'_, 'b>; 2],
        hoisted: &HashMap<Id, Value<'b>>,
        emit: impl FnOnce(&Bindings<'_, 'b>) -> R,
    ) -> R {
        let input = |input| match input {
            Input::Parameter(input) if let Some(&place) = self.places.get(&input) => self.varied.get(place),
            Input::Parameter(input) => self.b.data(self.layout.input(input)),
            Input::Time => t,
            Input::State(state) => y.get(state),
            Input::TimeRate => time_rate,
            Input::StateRate(state) => rates.get(state),
        };
        emit(&Bindings { input: &input, first_table: word::TABLES, hoisted })
    }

    /// Emits `routine` here.
    pub(super) fn evaluate(
        &self,
        routine: &Routine,
        at: Point<'_, 'b>,
        direction: Point<'_, 'b>,
    ) -> Vec<Value<'b>> {
        self.bound([at, direction], &HashMap::new(), |bindings| routine.emit(self.b, bindings))
    }

    /// Emits `routine` here, with its outputs going to `outputs` one by one.
    pub(super) fn evaluate_into(&self, routine: &Routine, at: Point<'_, 'b>, outputs: &Array<'b>) {
        let emit = |bindings: &Bindings<'_, 'b>| {
            routine.emit_each(self.b, bindings, |index, value| outputs.set(index, value))
        };
        self.bound([at, at], &HashMap::new(), emit);
    }

    pub(super) fn function(&self, routine: &'b Routine) -> Function<'b> {
        if self.b.is_unrolled() {
            let nowhere = (self.b.real(0.0), &self.states);
            let hoisted =
                self.bound([nowhere; 2], &HashMap::new(), |bindings| routine.hoist(self.b, bindings));
            return Function::Inline(routine, hoisted);
        }
        let outputs = self.b.workspace(routine.outputs());
        Function::Called(
            self.b.routine(|| self.evaluate_into(routine, (self.time.get(0), &self.states), &outputs)),
            outputs,
        )
    }

    pub(super) fn call(&self, function: &Function<'b>, (t, y): Point<'_, 'b>) -> Array<'b> {
        match function {
            Function::Inline(routine, hoisted) => {
                let outputs = self.b.workspace(routine.outputs());
                self.bound([(t, y); 2], hoisted, |bindings| {
                    routine.emit_each(self.b, bindings, |index, value| outputs.set(index, value));
                });
                outputs
            }
            Function::Called(routine, outputs) => {
                self.time.set(0, t);
                self.states.copy_from(y);
                self.b.call(*routine);
                self.b.map(outputs.len(), |index| outputs.get(index))
            }
        }
    }
}
