//! Placing arrays in a lane's memory. Those that are never in use together share their places, and those that
//! are used most go to local memory.

use super::Program;
use super::program::{Statement, walk};

/// An access outside the loops counts this much, where one directly inside them counts 1.
const WEIGHT_OUTSIDE_LOOPS: f64 = 1.0 / 64.0;
/// An access under a branch counts this share of one beside the branch.
const WEIGHT_OF_BRANCH: f64 = 1.0 / 8.0;

/// When and how much an array is used. Time counts the accesses, and all of one divided stretch are at once.
#[derive(Clone, Copy)]
struct Use {
    first: usize,
    last: usize,
    weight: f64,
}

/// Places the arrays of `program`, with up to `local` reals of local memory for each lane.
pub(super) fn allocate(program: &mut Program, local: usize) {
    let mut uses: Vec<_> =
        uses(program).into_iter().enumerate().filter_map(|(array, used)| Some((array, used?))).collect();
    uses.sort_by(|(_, a), (_, b)| b.weight.total_cmp(&a.weight));
    // If an array took the place of the one that was used just before it, the parts would have to wait between.
    let gap = usize::from(program.parts > 1);
    (program.memory, program.local_memory) = (0, 0);
    for (done, &(array, own)) in uses.iter().enumerate() {
        let len = program.arrays[array].len;
        let first_fit = |is_local| {
            let rivals = uses[..done]
                .iter()
                .filter(|(_, it)| it.first <= own.last + gap && own.first <= it.last + gap);
            let rivals = rivals.map(|&(other, _)| program.arrays[other]).filter(|it| it.is_local == is_local);
            let mut taken: Vec<_> = rivals.map(|rival| (rival.start, rival.start + rival.len)).collect();
            taken.sort_unstable();
            taken
                .into_iter()
                .fold(0, |start, (from, to)| if start + len <= from { start } else { start.max(to) })
        };
        let local_start = Some(first_fit(true)).filter(|start| start + len <= local);
        let start = local_start.unwrap_or_else(|| first_fit(false));
        (program.arrays[array].start, program.arrays[array].is_local) = (start, local_start.is_some());
        let size = if local_start.is_some() { &mut program.local_memory } else { &mut program.memory };
        *size = (start + len).max(*size);
    }
}

/// The reals that a lane needs for the arrays that every iteration of the program's loop uses.
pub fn hot_memory(program: &Program) -> usize {
    let hot = uses(program)
        .into_iter()
        .zip(&program.arrays)
        .filter_map(|(used, array)| used.filter(|used| used.weight >= 1.0).map(|_| array.start + array.len));
    hot.max().unwrap_or(0)
}

fn uses(program: &Program) -> Vec<Option<Use>> {
    let mut scan = Scan {
        program,
        uses: vec![None; program.arrays.len()],
        time: 0,
        has_access: false,
        loops: Vec::new(),
    };
    scan.block(&program.body, WEIGHT_OUTSIDE_LOOPS, false);
    scan.uses
}

struct Scan<'a> {
    program: &'a Program,
    uses: Vec<Option<Use>>,
    time: usize,
    /// Whether there has been an access at this time.
    has_access: bool,
    loops: Vec<Loop>,
}

/// A loop that is open.
struct Loop {
    has_condition: bool,
    /// The arrays that may carry values from one of its iterations to the next.
    carried: Vec<usize>,
}

impl Scan<'_> {
    fn block(&mut self, body: &[Statement], weight: f64, mut is_divided: bool) {
        for statement in body {
            statement.array().into_iter().for_each(|array| self.access(array, weight));
            match statement {
                Statement::Divide | Statement::Join => is_divided = *statement == Statement::Divide,
                Statement::If { body, .. } => {
                    self.block(body, weight * if is_divided { 1.0 } else { WEIGHT_OF_BRANCH }, is_divided);
                }
                Statement::For { body, .. } => self.iterate(body, weight, is_divided),
                Statement::Call { routine, .. } => {
                    let program = self.program;
                    walk(&program.routines[*routine].body, &mut |inner| {
                        inner.array().into_iter().for_each(|array| self.access(array, weight));
                    });
                }
                _ => {}
            }
            if !is_divided && std::mem::take(&mut self.has_access) {
                self.time += 1;
            }
        }
    }

    fn iterate(&mut self, body: &[Statement], weight: f64, is_divided: bool) {
        let has_condition = body.iter().any(|statement| matches!(statement, Statement::BreakUnless(_)));
        let (first, is_main) = (self.time, self.loops.is_empty() && has_condition);
        self.loops.push(Loop { has_condition, carried: Vec::new() });
        self.block(body, if is_main { weight / WEIGHT_OUTSIDE_LOOPS } else { weight }, is_divided);
        for array in self.loops.pop().into_iter().flat_map(|it| it.carried) {
            self.extend(array, Use { first, last: self.time - usize::from(!is_divided), weight: 0.0 });
        }
    }

    fn access(&mut self, array: usize, weight: f64) {
        self.extend(array, Use { first: self.time, last: self.time, weight });
        self.has_access = true;
        let outermost = match self.program.arrays[array].loops {
            Some(outer) => self.loops.get_mut(outer),
            None => self.loops.iter_mut().find(|it| !it.has_condition),
        };
        outermost.into_iter().for_each(|it| it.carried.push(array));
    }

    fn extend(&mut self, array: usize, more: Use) {
        let old = self.uses[array].unwrap_or(Use { weight: 0.0, ..more });
        let (first, last) = (old.first.min(more.first), old.last.max(more.last));
        self.uses[array] = Some(Use { first, last, weight: old.weight + more.weight });
    }
}
