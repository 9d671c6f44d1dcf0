//! The equations' symbolic derivatives, and the matrix that a stiff method factorises in each step.

use clotilla_codegen::Function::{FiniteOrZero, Neg};
use clotilla_codegen::expr::{Graph, Id, Input, Routine};
use clotilla_codegen::ir::{Array, Form, Value, Vectors};
use clotilla_input::{InputError, InputErrorKind, Key};
use clotilla_models::{STATES, TIME};

use super::lu::{ByLevels, ByRows, Elimination, Factors, Ordering, Pattern};
use crate::solver::right_side::{Point, RightSide};
use crate::solver::system::Function;

/// The parts of a member have a table entry for each update of its factors. Past this many, a member has one part.
const MAX_SHARED_UPDATES: usize = 2_000_000;
/// A matrix with more updates than this for each row would have too many levels to gain from them alone.
const MAX_SPARSE_UPDATES: usize = 50;

/// The equations with their symbolic derivatives.
pub(crate) struct Linearisation {
    states: usize,
    /// Gives the rates, a zero, the entries of −J, and last, unless they are all zero, the rates'
    /// derivatives by the time.
    routine: Routine,
    /// The row and the column of each entry of −J, with its output.
    entries: Vec<([usize; 2], usize)>,
    /// The output at which the derivatives by the time begin, if there are any.
    by_time: Option<usize>,
    pattern: Pattern,
}

impl Linearisation {
    pub(crate) fn new(graph: &mut Graph, rates: &[Id]) -> Result<Self, InputError> {
        let too_large = |what: String| {
            let message = format!("the Jacobian is too large for a stiff method: {what}");
            Key::of(&["solve", "method"]).error(InputErrorKind::Limit, message)
        };
        let (states, needed, zero) = (rates.len(), graph.needed(rates), graph.constant(0.0));
        let inputs = (0..states).map(|state| Input::Variable(STATES, state));
        let check = |graph: &Graph, entries| graph.check_size().and(Pattern::check_size(entries));
        let (mut outputs, mut entries) = ([rates, &[zero]].concat(), Vec::new());
        for (place, entry) in graph.jacobian(rates, inputs, check).map_err(too_large)? {
            entries.push((place, outputs.len()));
            outputs.push(graph.apply(Neg, &[entry]));
        }
        let pattern = Pattern::new(states, &entries, states, Ordering::Sparsest).map_err(too_large)?;
        let seed =
            |graph: &mut Graph, input| (input == Input::Variable(TIME, 0)).then(|| graph.constant(1.0));
        let derivatives = graph.derive(&needed, rates, seed);
        let by_time = derivatives.iter().any(Option::is_some).then_some(outputs.len());
        outputs.extend(derivatives.iter().filter(|_| by_time.is_some()).map(|rate| rate.unwrap_or(zero)));
        // A rate can be finite where its symbolic derivative is 0·∞, as that of exp(−1/t) is at 0. Such a
        // derivative counts as zero, and the error estimate then judges the step.
        let may_be_undefined = graph.may_be_undefined();
        for derivative in outputs[states..].iter_mut().filter(|id| may_be_undefined[id.index()]) {
            *derivative = graph.apply(FiniteOrZero, &[*derivative]);
        }
        Ok(Self { states, routine: Routine::new(graph, &outputs), entries, by_time, pattern })
    }

    /// About how many operations it takes to linearise, factorise, and then solve this many times.
    pub(crate) fn operations(&self, solves: usize) -> usize {
        self.routine.operations() + self.pattern.operations(solves)
    }

    /// Whether several work-items can share the factorisation.
    pub(crate) fn can_be_shared(&self) -> bool {
        self.pattern.updates <= MAX_SHARED_UPDATES
    }

    /// The elimination by levels, if it suits a program's form better than that by rows.
    fn elimination(&self, form: &Form) -> Option<Elimination> {
        let is_sparse = self.pattern.updates <= MAX_SPARSE_UPDATES * self.states;
        if matches!(form.vectors, Vectors::Unrolled) || form.parts == 1 && !is_sparse {
            return None;
        }
        let shallow = Pattern::new(self.states, &self.entries, self.states, Ordering::Shallowest).ok();
        let shallow = shallow.filter(|pattern| pattern.updates <= MAX_SHARED_UPDATES);
        let elimination =
            Elimination::new(shallow.as_ref().unwrap_or(&self.pattern), self.states, form.parts);
        // One part gains only from loops whose updates all have one length, and do not wait for each other.
        Some(elimination).filter(|it| form.parts > 1 || it.has_few_rounds())
    }
}

/// A [`Linearisation`], inside a program.
pub(super) struct Lineariser<'a, 'b> {
    right_side: &'a RightSide<'a, 'b>,
    linearisation: &'b Linearisation,
    /// Gives the routine's outputs, or with an `elimination`, its matrix and then any derivatives by the time.
    function: Function<'b>,
    /// How the matrix is factorised, unless that is by rows.
    elimination: Option<Elimination>,
}

/// The equations at the start of a step.
pub(super) struct Linear<'b> {
    pub(super) rates: Array<'b>,
    /// The rates' derivatives by the time, unless they are all zero.
    pub(super) by_time: Option<Array<'b>>,
    /// The factors of `shift · I − J`.
    pub(super) factors: Box<dyn Factors<'b> + 'b>,
}

impl<'a, 'b> Lineariser<'a, 'b> {
    pub(super) fn new(right_side: &'a RightSide<'a, 'b>, linearisation: &'b Linearisation) -> Self {
        let Linearisation { routine, by_time, .. } = linearisation;
        let elimination = linearisation.elimination(&right_side.system.b.form);
        let outputs = match &elimination {
            Some(it) => it
                .sources
                .iter()
                .copied()
                .chain(by_time.iter().flat_map(|&first| first..routine.outputs()))
                .collect(),
            None => (0..routine.outputs()).collect(),
        };
        Self { right_side, linearisation, function: right_side.function(routine, outputs), elimination }
    }

    /// Linearises the equations at a point.
    pub(super) fn at(&self, point: Point<'_, 'b>, shift: Value<'b>) -> Linear<'b> {
        let (system, Linearisation { by_time, pattern, .. }) = (self.right_side.system, self.linearisation);
        let (b, outputs) = (system.b, self.right_side.call(&self.function, point));
        let vector = |first: usize| system.vector(|state| outputs.get(state + first));
        match &self.elimination {
            Some(elimination) => Linear {
                by_time: by_time.map(|_| vector(elimination.sources.len())),
                factors: Box::new(ByLevels::new(b, elimination, &outputs, shift)),
                rates: self.right_side.rates(point),
            },
            None => Linear {
                by_time: by_time.map(vector),
                factors: Box::new(
                    b.with_unrolling(!outputs.is_in_memory(), || ByRows::new(b, pattern, &outputs, shift)),
                ),
                rates: vector(0),
            },
        }
    }
}
