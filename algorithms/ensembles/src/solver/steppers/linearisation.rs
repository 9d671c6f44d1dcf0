//! The equations' symbolic derivatives, and the matrix that a stiff method factorises in each step.

use clotilla_codegen::Function::{FiniteOrZero, Neg};
use clotilla_codegen::expr::{Graph, Id, Input, Routine};
use clotilla_codegen::ir::{Array, Flags, Form, Value, Vectors};
use clotilla_input::{InputError, InputErrorKind, Key};
use clotilla_models::{STATES, TIME};

use super::lu::{
    Blocks, BlocksByRows, ByLevels, ByRows, Elimination, Factors, Ordering, Origin, Pattern, Shift,
};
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
    /// The row and the column of each entry of −J, with its output. The rows of sensitivities are apart.
    entries: Vec<([usize; 2], usize)>,
    coupling: Vec<([usize; 2], usize)>,
    /// What the last states are sensitivities of.
    origins: Vec<Origin>,
    /// The output at which the derivatives by the time begin, if there are any.
    by_time: Option<usize>,
    pattern: Pattern,
    blocks: Blocks,
    /// For each state, whether its rate is a residual.
    is_algebraic: Vec<bool>,
}

impl Linearisation {
    /// For a step. The rates of the `algebraic` states are residuals. The last states are sensitivities, with
    /// these `origins`.
    pub(crate) fn new(
        graph: &mut Graph,
        rates: &[Id],
        algebraic: &[usize],
        origins: &[Origin],
    ) -> Result<Self, InputError> {
        Self::by(graph, rates, (algebraic, origins), &Vec::from_iter(0..rates.len()), |_| None)
    }

    /// For solving `residuals` for the `algebraic` states. In its derivatives by the time, the other states
    /// move at their `rates`.
    pub(crate) fn of_constraints(
        graph: &mut Graph,
        residuals: &[Id],
        rates: &[Id],
        algebraic: &[usize],
        origins: &[Origin],
    ) -> Result<Self, InputError> {
        let mut rates = Vec::from_iter(rates.iter().copied().map(Some));
        algebraic.iter().for_each(|&state| rates[state] = None);
        Self::by(graph, residuals, (algebraic, origins), algebraic, |state| rates[state])
    }

    /// Differentiates by the states `unknowns`, and by the time while each state moves at its `speed`.
    fn by(
        graph: &mut Graph,
        rates: &[Id],
        (algebraic, origins): (&[usize], &[Origin]),
        unknowns: &[usize],
        speed: impl Fn(usize) -> Option<Id>,
    ) -> Result<Self, InputError> {
        let too_large = |what: String| {
            let message = format!("the Jacobian is too large for a stiff method: {what}");
            Key::of(&["solve", "method"]).error(InputErrorKind::Limit, message)
        };
        let (states, needed, zero) = (rates.len(), graph.needed(rates), graph.constant(0.0));
        let own = states - origins.len();
        let unknowns = Vec::from_iter(unknowns.iter().copied().filter(|&state| state < own));
        let inputs = unknowns.iter().map(|&state| Input::Variable(STATES, state));
        let check = |graph: &Graph, entries| graph.check_size().and(Pattern::check_size(entries));
        let (mut outputs, mut entries) = ([rates, &[zero]].concat(), Vec::new());
        for ([row, column], entry) in graph.jacobian(rates, inputs, check).map_err(too_large)? {
            entries.push(([row, unknowns[column]], outputs.len()));
            outputs.push(graph.apply(Neg, &[entry]));
        }
        let (entries, coupling): (Vec<_>, Vec<_>) = entries.into_iter().partition(|&([row, _], _)| row < own);
        let pattern = Pattern::new(own, &entries, states, Ordering::Sparsest).map_err(too_large)?;
        let blocks = Blocks::new(&pattern, origins, &coupling).map_err(too_large)?;
        let seed = |graph: &mut Graph, input| match input {
            Input::Variable(STATES, state) => speed(state),
            _ => (input == Input::Variable(TIME, 0)).then(|| graph.constant(1.0)),
        };
        let derivatives = graph.derive(&needed, rates, seed);
        let by_time = derivatives.iter().any(Option::is_some).then_some(outputs.len());
        outputs.extend(derivatives.iter().filter(|_| by_time.is_some()).map(|rate| rate.unwrap_or(zero)));
        // A rate can be finite where its symbolic derivative is 0·∞, as that of exp(−1/t) is at 0. Such a
        // derivative counts as zero, and the error estimate then judges the step.
        let may_be_undefined = graph.may_be_undefined();
        for derivative in outputs[states..].iter_mut().filter(|id| may_be_undefined[id.index()]) {
            *derivative = graph.apply(FiniteOrZero, &[*derivative]);
        }
        let mut is_algebraic = vec![false; states];
        algebraic.iter().for_each(|&state| is_algebraic[state] = true);
        let (routine, origins) = (Routine::new(graph, &outputs), origins.to_vec());
        Ok(Self { states, routine, entries, coupling, origins, by_time, pattern, blocks, is_algebraic })
    }

    /// About how many operations it takes to linearise, factorise, and then solve this many times.
    pub(crate) fn operations(&self, solves: usize) -> usize {
        self.routine.operations() + self.pattern.operations(solves) + solves * self.blocks.operations()
    }

    /// Whether several work-items can share the factorisation.
    pub(crate) fn can_be_shared(&self) -> bool {
        self.pattern.updates <= MAX_SHARED_UPDATES
    }

    /// The elimination by levels, if it suits a program's form better than that by rows.
    fn elimination(&self, form: &Form) -> Option<Elimination> {
        let own = self.states - self.origins.len();
        let is_sparse = self.pattern.updates <= MAX_SPARSE_UPDATES * own;
        if matches!(form.vectors, Vectors::Unrolled) || form.parts == 1 && !is_sparse {
            return None;
        }
        let shallow = Pattern::new(own, &self.entries, self.states, Ordering::Shallowest).ok();
        let shallow = shallow.filter(|pattern| pattern.updates <= MAX_SHARED_UPDATES);
        let shallow =
            shallow.and_then(|it| Some((Blocks::new(&it, &self.origins, &self.coupling).ok()?, it)));
        let (blocks, pattern) = shallow.as_ref().map_or((&self.blocks, &self.pattern), |it| (&it.0, &it.1));
        let elimination = Elimination::new(pattern, blocks, self.states, form.parts);
        // One part gains only from loops whose updates all have one length, and do not wait for each other.
        Some(elimination).filter(|it| form.parts > 1 || it.has_few_rounds())
    }
}

/// A [`Linearisation`], inside a program.
pub(crate) struct Lineariser<'b> {
    linearisation: &'b Linearisation,
    /// Gives the routine's outputs, or with an `elimination`, its matrix and then any derivatives by the time.
    function: Function<'b>,
    /// How the matrix is factorised, unless that is by rows.
    elimination: Option<Elimination>,
    /// For each state, whether its rate is a residual.
    pub(crate) is_algebraic: Flags<'b>,
}

/// The equations at the start of a step.
pub(crate) struct Linear<'b> {
    pub(crate) rates: Array<'b>,
    /// The rates' derivatives by the time, unless they are all zero.
    pub(crate) by_time: Option<Array<'b>>,
    /// The factors of `shift · M − J`, where M is the identity but for zeros at the algebraic states.
    pub(crate) factors: Box<dyn Factors<'b> + 'b>,
}

impl<'b> Lineariser<'b> {
    pub(crate) fn new(right_side: &RightSide<'_, 'b>, linearisation: &'b Linearisation) -> Self {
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
        let function = right_side.function(routine, outputs);
        let is_algebraic = right_side.system.b.flags(linearisation.is_algebraic.iter().copied());
        Self { linearisation, function, elimination, is_algebraic }
    }

    /// Linearises `right_side` at a point.
    pub(crate) fn at(
        &self,
        right_side: &RightSide<'_, 'b>,
        point: Point<'_, 'b>,
        shift: Value<'b>,
    ) -> Linear<'b> {
        let (system, Linearisation { by_time, pattern, blocks, origins, .. }) =
            (right_side.system, self.linearisation);
        let (b, outputs) = (system.b, right_side.call(&self.function, point));
        let shift = Shift { value: shift, is_algebraic: self.is_algebraic };
        let vector = |first: usize| system.vector(|state| outputs.get(state + first));
        match &self.elimination {
            Some(elimination) => Linear {
                by_time: by_time.map(|_| vector(elimination.sources.len())),
                factors: Box::new(ByLevels::new(b, elimination, &outputs, shift)),
                rates: right_side.rates(point),
            },
            None => Linear {
                by_time: by_time.map(vector),
                factors: match b
                    .with_unrolling(!outputs.is_in_memory(), || ByRows::new(b, pattern, &outputs, shift))
                {
                    factors if origins.is_empty() => Box::new(factors),
                    factors => Box::new(BlocksByRows::new(b, factors, (pattern, blocks), &outputs)),
                },
                rates: vector(0),
            },
        }
    }
}
