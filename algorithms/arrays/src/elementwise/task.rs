//! The element-wise task: its builder, and the checks of its names and vectors.

use std::sync::Arc;

use clotilla_codegen::expr::is_name;
use clotilla_core::data::{
    self, Keep, Keepable, Resident, ResultArray, Vector, VectorOperand, VectorOperandExt,
};
use clotilla_core::task::{Sealed, key_of, misshapen};
use clotilla_core::{Plan, Real, SlowPlan, Task};
use clotilla_input::{InputError, InputErrorKind, Key};

use super::compile::compile;
use super::job::ElementwiseJob;

// Each name is an argument of the kernel, and OpenCL guarantees room for only 128 arguments.
const MAX_SCALARS: usize = 64;
const MAX_VECTORS: usize = 32;
/// The longest expression, in bytes, that is compiled on the thread that submits it.
const QUICK_EXPRESSION_BYTES: usize = 256;

/// An expression such as `a * sin(x) + y`, computed for each element of its vectors in one pass.
///
/// The language is that of a sweep's equations. It runs on every device, the host included, and
/// other values for its names need no new build. It may have up to 32 vectors, 64 scalars and
/// 10,000 operations, where a function such as `sin` counts as 25. Everything is checked when it is
/// submitted.
///
/// ```
/// # use clotilla::{Elementwise, Scheduler};
/// # futures::executor::block_on(async {
/// # let scheduler = Scheduler::builder().start().await?;
/// let task = Elementwise::new("a * abs(x) + 1").scalar("a", 2.0).vector("x", [3.0, -4.0]);
/// assert_eq!(scheduler.submit(task).await?, [7.0, 9.0]);
/// # Ok::<(), clotilla::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct Elementwise<T> {
    expression: Arc<str>,
    scalars: Vec<(String, T)>,
    vectors: Vec<(String, VectorOperand<T>)>,
}

impl<T: Real> Elementwise<T> {
    /// The task that computes `expression`. Each name in it must then be given a value, and at least one must
    /// be a vector.
    pub fn new(expression: impl AsRef<str>) -> Self {
        Self { expression: expression.as_ref().into(), scalars: Vec::new(), vectors: Vec::new() }
    }

    /// Gives `name` the same value for every element.
    pub fn scalar(mut self, name: impl Into<String>, value: T) -> Self {
        self.scalars.push((name.into(), value));
        self
    }

    /// Gives `name` a value for each element. Every vector must be as long as the others.
    pub fn vector(mut self, name: impl Into<String>, values: impl Into<VectorOperand<T>>) -> Self {
        self.vectors.push((name.into(), values.into()));
        self
    }

    /// Leaves the result on the device: the task's output becomes a `Resident<Vector<T>>`.
    pub fn keep(self) -> Keep<Self> {
        data::keep(self)
    }

    /// The names of the scalars and then of the vectors, if they are valid, distinct and not too many.
    fn checked_names(&self) -> Result<Vec<&str>, InputError> {
        for (count, limit, noun) in
            [(self.scalars.len(), MAX_SCALARS, "scalars"), (self.vectors.len(), MAX_VECTORS, "vectors")]
        {
            if count > limit {
                let message = format!("{count} {noun} are above an expression's limit of {limit}");
                return Err(Key::default().error(InputErrorKind::Limit, message));
            }
        }
        let names = self.scalars.iter().map(|(name, _)| &**name);
        let names: Vec<_> = names.chain(self.vectors.iter().map(|(name, _)| &**name)).collect();
        for (position, &name) in names.iter().enumerate() {
            let (kind, fault) = match name {
                "pi" => (InputErrorKind::Duplicate, "is a constant already"),
                _ if names[..position].contains(&name) => (InputErrorKind::Duplicate, "is given twice"),
                _ if !is_name(name) => (InputErrorKind::Invalid, "is not a name"),
                _ => continue,
            };
            return Err(Key::default().error(kind, format!("`{}` {fault}", name.escape_debug())));
        }
        Ok(names)
    }

    /// The length of the vectors, if there is at least one and all are as long.
    fn checked_len(&self) -> Result<usize, InputError> {
        let Some((first, len)) = self.vectors.first().map(|(name, values)| (name, values.length())) else {
            return Err(Key::default().error(InputErrorKind::Missing, "an element-wise task needs a vector"));
        };
        match self.vectors.iter().find(|(_, values)| values.length() != len) {
            Some((name, other)) => {
                Err(misshapen(format!("`{first}` has {len} values and `{name}` has {}", other.length())))
            }
            None => Ok(len),
        }
    }

    /// The bytes of the task's vectors in host memory, if its expression is too long to compile at once.
    fn slow_plan_bytes(&self) -> Option<u64> {
        let vectors = self.vectors.iter().map(|(_, values)| values.untyped());
        (self.expression.len() > QUICK_EXPRESSION_BYTES).then(|| data::host_bytes(vectors))
    }

    fn job(&self, keep: bool) -> Result<ElementwiseJob, InputError> {
        let (names, len) = (self.checked_names()?, self.checked_len()?);
        let key = key_of(("elementwise", T::PRECISION, &self.expression, &names, self.scalars.len()));
        let (program, operations) = compile(&self.expression, names, self.scalars.len(), T::PRECISION)?;
        let vectors: Vec<_> = self.vectors.iter().map(|(_, values)| values.untyped().clone()).collect();
        Ok(ElementwiseJob {
            program: Arc::new(program),
            precision: T::PRECISION,
            key,
            work_per_element: (operations + vectors.len()) as f64,
            len,
            scalars: self.scalars.iter().map(|&(_, value)| value.into()).collect(),
            divisible: !keep && vectors.iter().all(|vector| vector.as_host().is_some()),
            vectors,
            keep,
        })
    }
}

impl<T: Real> Sealed for Elementwise<T> {}

impl<T: Real> Task for Elementwise<T> {
    type Output = Vec<T>;

    fn plan(&self) -> Result<Plan<Vec<T>>, InputError> {
        Ok(Plan::joining(self.job(false)?, ResultArray::concatenate))
    }

    fn slow_plan(&self) -> Option<SlowPlan<Vec<T>>> {
        self.slow_plan_bytes().map(|bytes| SlowPlan::new(self.clone(), bytes))
    }
}

impl<T: Real> Keepable for Elementwise<T> {
    type Kept = Resident<Vector<T>>;

    fn plan_kept(&self) -> Result<Plan<Self::Kept>, InputError> {
        Ok(Plan::joining(self.job(true)?, ResultArray::resident_vector))
    }

    fn slow_plan_kept(&self) -> Option<SlowPlan<Self::Kept>> {
        self.slow_plan_bytes().map(|bytes| SlowPlan::new(self.clone().keep(), bytes))
    }
}
