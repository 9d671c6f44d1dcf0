//! Which random numbers a member draws for what. `docs/chance.md` promises this layout for every release.
//!
//! The key is the seed. The counter is a position, the two words of the member's number, and a stream.

use clotilla_codegen::ir::{Builder, Op, Type, Value};
use clotilla_codegen::random::{self, NAMED_NOISE_STREAM, OWN_NOISE_STREAM, REACTION_STREAM};
use clotilla_models::Process;

use crate::solver::shell::Shell;

/// How many steps of one process a block of four words has the normal draws for.
pub(super) const STEPS_IN_BLOCK: usize = 4;
/// What is added to a process's stream for the second draw of a step, which `sriw1` needs.
pub(super) const SECOND_DRAW: i32 = 1;
/// What is added to a process's stream for the pieces of a step that follow a stop inside it.
pub(super) const LATER_PIECES: i32 = 2;

/// The stream of each of a model's processes.
pub(super) fn of_processes(processes: &[Process]) -> Vec<usize> {
    let first_named = processes.partition_point(|process| matches!(process, Process::Own(_)));
    let stream = |(place, process): (usize, &Process)| match *process {
        Process::Own(state) => OWN_NOISE_STREAM as usize | state << 8,
        Process::Named(..) => NAMED_NOISE_STREAM as usize | (place - first_named) << 8,
    };
    processes.iter().enumerate().map(stream).collect()
}

/// One member's random numbers. Positions and streams are ints.
#[derive(Clone, Copy)]
pub(super) struct Streams<'b> {
    b: &'b Builder,
    seed: [Value<'b>; 2],
    member: [Value<'b>; 2],
}

fn unsigned(int: Value<'_>) -> Value<'_> {
    int.convert(Op::Reinterpret, Type::Unsigned)
}

impl<'b> Streams<'b> {
    pub(super) fn new(&Shell { b, memory, .. }: &Shell<'b>) -> Self {
        Self { b, seed: memory.seed(), member: memory.member() }
    }

    fn block(self, position: Value<'b>, stream: Value<'b>) -> [Value<'b>; 4] {
        random::philox([unsigned(position), self.member[0], self.member[1], unsigned(stream)], self.seed)
    }

    /// The normal draws of the steps in the `block` with this number.
    pub(super) fn normals(self, block: Value<'b>, stream: Value<'b>) -> Vec<Value<'b>> {
        self.block(block, stream).chunks(2).flat_map(|pair| random::normal_pair([pair[0], pair[1]])).collect()
    }

    /// The normal draw of the `step` with this number, as [`normals`](Self::normals) has it.
    pub(super) fn normal(self, step: Value<'b>, stream: Value<'b>) -> Value<'b> {
        let [is_odd, is_late] = [1, 2].map(|bit| (unsigned(step) & bit).ne(0));
        let [w0, w1, w2, w3] = self.block(step >> STEPS_IN_BLOCK.ilog2(), stream);
        let [cosine, sine] = random::normal_pair([is_late.select(w2, w0), is_late.select(w3, w1)]);
        is_odd.select(sine, cosine)
    }

    /// The exponential draw that times the `firing` with this number, and the uniform one that chooses it.
    pub(super) fn for_firing(self, firing: Value<'b>) -> [Value<'b>; 2] {
        random::exponential_and_uniform(self.block(firing, self.b.int(REACTION_STREAM as i32)))
    }
}
