//! What the scheduler needs of a task.

use std::ops::Range;
use std::sync::Arc;

use clotilla_device_actors::{Job, Part};
use clotilla_input::{InputError, InputErrorKind, Key};

/// Keeps [`Task`] and [`Real`](crate::Real) from being implemented elsewhere.
pub trait Sealed {}

/// Work that a scheduler can run. It cannot be implemented outside this library.
pub trait Task: Sealed + Send + 'static {
    /// What awaiting it gives.
    type Output: Send + 'static;

    /// Checks the task and turns it into a job.
    #[doc(hidden)]
    fn plan(&self) -> Result<Plan<Self::Output>, InputError>;
}

/// A task whose result can be taken a chunk at a time.
pub trait StreamTask: Task {
    /// What its stream yields.
    type Chunk: Send + 'static;

    /// The chunks in one part of the job's result, in order.
    #[doc(hidden)]
    fn chunks(part: Part) -> Vec<Self::Chunk>;
}

/// A checked task.
pub struct Plan<Output> {
    /// What devices run.
    pub job: Arc<dyn Job>,
    /// What makes the output of the job's parts.
    pub collect: Box<dyn Collect<Output>>,
}

/// Reduces a job's parts, which come in any order and cover each unit once.
///
/// A run that finds an operand's values wrong gives an [`InputError`] as its part. The task ends with
/// that, and this never sees it.
pub trait Collect<Output>: Send {
    /// Takes the result of `range`.
    fn push(&mut self, range: Range<u64>, part: Part);

    /// Gives the output, or nothing if the parts were not those of this task.
    fn finish(self: Box<Self>) -> Option<Output>;
}

impl<Output: Send + 'static> Plan<Output> {
    /// A job whose parts are of type `P`, and are given to `join` in the order of their units.
    pub fn joining<P: Send + 'static>(
        job: impl Job,
        join: impl FnOnce(Vec<P>) -> Option<Output> + Send + 'static,
    ) -> Self {
        Self { job: Arc::new(job), collect: Box::new(Joining { parts: Some(Vec::new()), join }) }
    }

    /// A job of one unit, whose part is the output.
    pub fn single(job: impl Job) -> Self {
        Self::joining(job, |mut parts| parts.pop())
    }
}

struct Joining<P, F> {
    parts: Option<Vec<(u64, P)>>,
    join: F,
}

impl<Output, P: Send + 'static, F: FnOnce(Vec<P>) -> Option<Output> + Send> Collect<Output>
    for Joining<P, F>
{
    fn push(&mut self, range: Range<u64>, part: Part) {
        match (part.downcast(), &mut self.parts) {
            (Ok(part), Some(parts)) => parts.push((range.start, *part)),
            _ => self.parts = None,
        }
    }

    fn finish(self: Box<Self>) -> Option<Output> {
        let mut parts = self.parts?;
        parts.sort_unstable_by_key(|&(start, _)| start);
        (self.join)(parts.into_iter().map(|(_, part)| part).collect())
    }
}

/// The error of operands that do not fit each other.
pub fn misshapen(message: String) -> InputError {
    Key::default().error(InputErrorKind::Shape, message)
}

/// A job's key, from everything that determines its code.
pub fn key_of(parts: impl std::hash::Hash) -> u128 {
    struct Hasher(blake3::Hasher);
    impl std::hash::Hasher for Hasher {
        fn write(&mut self, bytes: &[u8]) {
            self.0.update(bytes);
        }

        fn finish(&self) -> u64 {
            bytemuck::pod_read_unaligned(&self.0.finalize().as_bytes()[..8])
        }
    }
    let mut hasher = Hasher(blake3::Hasher::new());
    parts.hash(&mut hasher);
    bytemuck::pod_read_unaligned(&hasher.0.finalize().as_bytes()[..16])
}
