//! The product of a partitioned sparse matrix and a vector.

use std::sync::Arc;

use clotilla_core::data::csr::CsrPart;
use clotilla_core::data::partition::slice;
use clotilla_core::{Precision, Real, with_real};
use clotilla_device_actors::{Job, JobError, Operand, Part, Profile};
use futures::FutureExt;

use super::parts::Parts;
use super::step::Step;

/// The job of `alpha·A·x + beta·y`, whose part is a `ResultArray`. Neither vector may be a shared buffer.
pub(in crate::sparse) fn product(
    precision: Precision,
    parts: &Arc<[CsrPart]>,
    task: Profile,
    (x, y): (&Operand, Option<&Operand>),
    [alpha, beta]: [f64; 2],
    keep: bool,
) -> Arc<dyn Job> {
    with_real!(precision, T => {
        let x = Vec::from_iter(parts.iter().map(|part| slice(x, &part.columns, size_of::<T>())));
        let y = y.map(|y| Parts::<T>::divide(parts, y));
        let (vectors, layout) = (x.iter().chain(y.iter().flatten()).cloned().collect(), parts.clone());
        Parts::<T>::job(parts, task, vectors, |parts| drive(parts, layout, x, y, Step::Multiply { alpha, beta }, keep).boxed())
    })
}

async fn drive<T: Real>(
    parts: Parts<T>,
    layout: Arc<[CsrPart]>,
    x: Vec<Operand>,
    y: Option<Vec<Operand>>,
    step: Step,
    keep: bool,
) -> Result<Part, JobError> {
    let shared = match shared_on_host(&layout, &x) {
        Some(shared) => shared,
        None => parts.run::<0>(Step::Share, &[&x], &[]).await?.shared,
    };
    let inputs = Vec::from_iter([&x[..]].into_iter().chain(y.as_deref()));
    Ok(Box::new(parts.result(step, &inputs, &shared, keep).await?))
}

/// The shared values of `x`, if the host has them all, which saves a round.
fn shared_on_host<T: Real>(parts: &[CsrPart], x: &[Operand]) -> Option<Vec<T>> {
    let mut shared = Vec::new();
    for (part, x) in parts.iter().zip(x).filter(|(part, _)| part.shared.size() > 0) {
        let values =
            if let Operand::Resident(data) = x { data.host()? } else { x.as_host()? }.as_slice::<T>();
        shared.extend(part.shared.as_slice::<u32>().iter().map(|&position| values[position as usize]));
    }
    Some(shared)
}
