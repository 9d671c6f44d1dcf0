//! The type of a call's result, which grows by one for each output.

use clotilla_core::data::{Element, Made, Resident, Vector};

/// Keeps [`KernelOutputs`] from being implemented elsewhere.
pub trait Sealed {}

/// One output, from what each chunk made of it.
pub trait Output: Sized + Send + 'static {
    fn assemble(parts: Vec<Made<u8>>) -> Option<Self>;
}

impl<T: Element> Output for Vec<T> {
    fn assemble(parts: Vec<Made<u8>>) -> Option<Self> {
        Made::concatenate(parts.into_iter().map(Made::cast).collect::<Option<_>>()?)
    }
}

impl<T: Element> Output for Resident<Vector<T>> {
    fn assemble(parts: Vec<Made<u8>>) -> Option<Self> {
        Made::kept_vector(parts.into_iter().map(Made::cast).collect::<Option<_>>()?)
    }
}

/// A tuple of the outputs of a [`KernelCall`](super::KernelCall), at most eight.
pub trait KernelOutputs: Sealed + Send + 'static {
    /// What the task gives: `()`, the only output, or a tuple of them all in their order.
    type Value: Send + 'static;

    #[doc(hidden)]
    fn assemble(outputs: impl Iterator<Item = Vec<Made<u8>>>) -> Option<Self::Value>;
}

/// Outputs that have room for one more.
#[diagnostic::on_unimplemented(message = "a kernel has at most eight outputs")]
pub trait ThenOutput<Next>: KernelOutputs {
    /// These, and then `Next`.
    type All: KernelOutputs;
}

impl Sealed for () {}

impl KernelOutputs for () {
    type Value = ();

    fn assemble(_: impl Iterator<Item = Vec<Made<u8>>>) -> Option<()> {
        Some(())
    }
}

macro_rules! outputs {
    ($($earlier:ident)*;) => {};
    ($($earlier:ident)*; $next:ident $($later:ident)*) => {
        impl<$($earlier: Output,)* $next: Output> ThenOutput<$next> for ($($earlier,)*) {
            type All = ($($earlier,)* $next,);
        }

        impl<$($earlier,)* $next> Sealed for ($($earlier,)* $next,) {}

        #[allow(unused_parens, clippy::needless_question_mark, reason = "without a comma, one output is not a tuple")]
        impl<$($earlier: Output,)* $next: Output> KernelOutputs for ($($earlier,)* $next,) {
            type Value = ($($earlier,)* $next);

            fn assemble(mut outputs: impl Iterator<Item = Vec<Made<u8>>>) -> Option<Self::Value> {
                Some(($($earlier::assemble(outputs.next()?)?,)* $next::assemble(outputs.next()?)?))
            }
        }

        outputs!($($earlier)* $next; $($later)*);
    };
}

outputs!(; A B C D E F G H);
