//! What the code of a timetable depends on. Times, amounts and their number are not among it.

use std::collections::HashSet;

use clotilla_codegen::Function::Add;
use clotilla_codegen::expr::{Graph, Id, Input, Node, Routine};

use crate::layout::SeriesPart;
use crate::solver::groups::INFUSION;

/// About how many operations a visit to a series takes, and how many more for each target.
const VISIT_OPERATIONS: [usize; 2] = [80, 6];

/// Up to this many tracks in registers share one copy of the code, which picks a track's values from among all.
pub(super) const MAX_ROLLED_TRACKS: usize = 16;

/// A target is found by comparing it with each, unless there are more than this many and they are in memory.
pub(super) const MAX_COMPARED_TARGETS: usize = 8;

/// For each part of a series that may differ between members, the number of its formula, if it does.
pub(crate) type SeriesShape = [Option<usize>; SeriesPart::VARYING.len()];

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct TimetablePlan {
    /// The states that can be dosed, ascending.
    pub(crate) dosed: Vec<usize>,
    /// The clock of each timed event, with families written out. Those of a family share one clock, unless their
    /// times depend on their indices.
    pub(crate) clocks: Vec<usize>,
    /// The shape of the series in each of the sweep's own tracks.
    pub(crate) tracks: Vec<SeriesShape>,
    /// The nodes of a graph that has only the formulas, in their order.
    pub(crate) nodes: Vec<Node>,
    /// The expressions of parameters that differ between members.
    pub(crate) formulas: Vec<Id>,
    /// Whether each member has two more tracks, of its own dose records.
    pub(crate) has_records: bool,
}

impl TimetablePlan {
    fn graph(&self) -> Graph {
        let mut graph = Graph::default();
        self.nodes.iter().for_each(|&node| _ = graph.intern(node));
        graph
    }

    pub(crate) fn clock_count(&self) -> usize {
        self.clocks.last().map_or(0, |clock| clock + 1)
    }

    /// The parts whose factors follow the offsets, in each series of the sweep's own tracks.
    pub(crate) fn scaled_parts(&self) -> Vec<SeriesPart> {
        let is_scaled = |part: &SeriesPart| self.tracks.iter().any(|shape| shape[*part as usize].is_some());
        SeriesPart::VARYING.into_iter().filter(is_scaled).collect()
    }
}

/// A [`TimetablePlan`], ready to be emitted.
pub(crate) struct TimetableCode {
    pub(super) plan: TimetablePlan,
    /// Gives the plan's formulas.
    /// Then gives their derivatives by each name that it has been [differentiated](Self::differentiate) by.
    pub(super) formulas: Routine,
    /// How many such names there are.
    pub(super) names: usize,
}

impl TimetableCode {
    pub(crate) fn new(plan: &TimetablePlan) -> Self {
        Self { formulas: Routine::new(&mut plan.graph(), &plan.formulas), names: 0, plan: plan.clone() }
    }

    /// The model's inputs that any time or duration reads, and those that any amount reads.
    pub(crate) fn inputs(&self) -> [HashSet<usize>; 2] {
        use SeriesPart::*;
        let (plan, graph) = (&self.plan, self.plan.graph());
        [&[Start, Period, Duration][..], &[Amount]].map(|parts| {
            let numbers =
                plan.tracks.iter().flat_map(|shape| parts.iter().filter_map(|&part| shape[part as usize]));
            let inputs = graph.inputs(&Vec::from_iter(numbers.map(|number| plan.formulas[number])));
            inputs
                .into_iter()
                .filter_map(|it| if let Input::Parameter(it) = it { Some(it) } else { None })
                .collect()
        })
    }

    /// Adds the derivatives by these `inputs`, each multiplied by the `scale` of that input's value.
    pub(crate) fn differentiate(&mut self, inputs: &[usize], scale: fn(&mut Graph, Id) -> Id) {
        let (graph, formulas) = (&mut self.plan.graph(), &self.plan.formulas);
        let (needed, zero, mut outputs) = (graph.needed(formulas), graph.constant(0.0), formulas.clone());
        for &input in inputs {
            let value = graph.input(Input::Parameter(input));
            let seed = scale(graph, value);
            let slopes =
                graph.derive(&needed, formulas, |_, it| (it == Input::Parameter(input)).then_some(seed));
            outputs.extend(slopes.into_iter().map(|slope| slope.unwrap_or(zero)));
        }
        (self.formulas, self.names) = (Routine::new(graph, &outputs), inputs.len());
    }

    /// Adds the rate of its infusions to the derivative of each state that can be dosed.
    pub(crate) fn add_infusions(&self, graph: &mut Graph, rates: &mut [Id]) {
        for (place, &state) in self.plan.dosed.iter().enumerate() {
            let infusion = graph.input(Input::Variable(INFUSION, place));
            rates[state] = graph.apply(Add, &[rates[state], infusion]);
        }
    }

    /// About how many operations a visit to one series takes.
    pub(super) fn visit_operations(&self, is_unrolled: bool) -> usize {
        let targets = self.plan.dosed.len() + self.plan.clock_count();
        let compared = if is_unrolled { targets } else { targets.min(MAX_COMPARED_TARGETS) };
        (VISIT_OPERATIONS[0] + VISIT_OPERATIONS[1] * compared) * (1 + self.names)
    }

    /// About how many operations it has when unrolled. Tracks are visited at the start, and after a step.
    pub(crate) fn code_size(&self) -> usize {
        let tracks = self.plan.tracks.len();
        let copies = if tracks > MAX_ROLLED_TRACKS { tracks } else { tracks.min(1) }
            + usize::from(self.plan.has_records);
        2 * copies * self.visit_operations(true) + 20 * tracks + self.formulas.operations()
    }
}
