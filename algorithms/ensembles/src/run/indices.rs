//! The totals of Sobol indices, from results that stay on their device.

use std::collections::BTreeSet;
use std::ops::Range;

use clotilla_core::Precision;
use clotilla_core::task::key_of;
use clotilla_device_actors::JobError;
use clotilla_device_actors::opencl::{Buffer, Program, Session, Source};

use super::resident::{self, ResidentBlock};
use crate::results::{DrawSums, Indices};

/// Each work-item has its sums in local memory, of which OpenCL promises 32 KiB.
const MAX_GROUP_SIZE: usize = 128;
/// A work-item takes at least this many draws, to make up for adding the work-items' sums.
const DRAWS_PER_ITEM: usize = 16;
/// More work-groups than this for each compute unit gain nothing.
const GROUPS_PER_UNIT: usize = 8;

/// The OpenCL C that sums the draws of Saltelli's scheme, in results of this precision. Only a device with f64
/// runs it.
pub fn indices_source(precision: Precision) -> String {
    resident::source(precision, &[include_str!("indices.cl")])
}

pub(super) async fn program(precision: Precision, session: &Session) -> Result<Program, JobError> {
    let source = move |_: &_| Source { text: indices_source(precision), ..Source::default() };
    session.program(key_of(("indices", precision)), source).await
}

/// The totals of a block, if its sweep has indices. `awaiting` are the members that await their rescue, in order.
pub(super) async fn totals(block: &ResidentBlock<'_>, awaiting: &[u64]) -> Result<Option<Indices>, JobError> {
    let ResidentBlock { problem, session, first, .. } = *block;
    let Some(mut indices) = Indices::empty(problem) else { return Ok(None) };
    let offsets = Vec::from_iter(problem.at_end().iter().map(|column| column.column.offset() as u32));
    let (program, offsets) = (program(problem.precision(), session).await?, session.upload(&offsets).await?);
    let (size, end) = (indices.draw_size() as u64, first + block.layout.count as u64);
    let whole = first.next_multiple_of(size).min(end);
    let whole = whole..(end - end % size).max(whole);
    add_draws(block, (&program, &offsets), whole.clone(), &mut indices).await?;

    // The other members wait for the rest of their draws, which another chunk or a rescue brings.
    let rescued_draws = BTreeSet::from_iter(awaiting.iter().map(|member| member - member % size));
    let beside_failures = rescued_draws.range(whole.clone()).flat_map(|&draw| draw..draw + size);
    let members = (first..whole.start).chain(beside_failures).chain(whole.end..end);
    let members = Vec::from_iter(members.filter(|member| awaiting.binary_search(member).is_err()));
    add_members(block, (&program, &offsets), &members, &mut indices).await?;
    Ok(Some(indices))
}

/// Adds the whole draws that these `members` make up.
async fn add_draws(
    block: &ResidentBlock<'_>,
    (program, offsets): (&Program, &Buffer),
    members: Range<u64>,
    indices: &mut Indices,
) -> Result<(), JobError> {
    let ResidentBlock { problem, session, first, .. } = *block;
    let (size, quantities) = (indices.draw_size(), problem.at_end().len());
    let (draws, pairs) = ((members.end - members.start) as usize / size, quantities * (size - 2));
    if draws == 0 {
        return Ok(());
    }
    let items = block.items(program, "sum_draws", (block.period() / size).min(MAX_GROUP_SIZE))?;
    let parts = (session.device().compute_units as usize * GROUPS_PER_UNIT).div_ceil(pairs);
    let (longest, head) =
        (draws.div_ceil(parts).max(items * DRAWS_PER_ITEM) * size, (members.start - first) as usize);
    let mut spans = Vec::new();
    for (_, point) in problem.grouping.groups(members) {
        let span = |start: usize| [head + start, (point.end - start).min(longest) / size].map(|it| it as u32);
        spans.extend(point.clone().step_by(longest).map(span));
    }
    let bytes = spans.len() * pairs * size_of::<DrawSums>();
    let (described, sums) = (session.upload(spans.as_flattened()).await?, session.buffer(bytes)?);
    // SAFETY: there is one work-group for each of the sums, and an offset for each quantity. Every span's draws lie
    // within the block, and each work-item has room for its products in local memory.
    unsafe {
        block.launch(
            (program, "sum_draws"),
            [spans.len() * pairs, items],
            &[offsets, &described, &sums],
            &[items * size_of::<DrawSums>()],
            &[quantities, size - 2],
        )
    }?;
    let sums = session.download(&sums, 0..bytes).await?;
    for ([start, _], sums) in spans.into_iter().zip(sums.as_slice::<DrawSums>().chunks(pairs)) {
        indices.add_sums(first + u64::from(start), sums);
    }
    Ok(())
}

/// Adds these `members` one by one.
async fn add_members(
    block: &ResidentBlock<'_>,
    (program, offsets): (&Program, &Buffer),
    members: &[u64],
    indices: &mut Indices,
) -> Result<(), JobError> {
    let ResidentBlock { problem, session, first, .. } = *block;
    if members.is_empty() {
        return Ok(());
    }
    let (quantities, items) = (problem.at_end().len(), block.items(program, "copy_members", MAX_GROUP_SIZE)?);
    let positions = Vec::from_iter(members.iter().map(|member| (member - first) as u32));
    let bytes = members.len() * quantities * size_of::<f64>();
    let (positions, copies) = (session.upload(&positions).await?, session.buffer(bytes)?);
    // SAFETY: every position is in the block, there is an offset for each quantity, and room for each copy.
    unsafe {
        block.launch(
            (program, "copy_members"),
            [members.len().div_ceil(items), items],
            &[offsets, &positions, &copies],
            &[],
            &[quantities, members.len()],
        )
    }?;
    let copies = session.download(&copies, 0..bytes).await?;
    for (&member, values) in members.iter().zip(copies.as_slice::<f64>().chunks(quantities)) {
        indices.add_member(member, values.into());
    }
    Ok(())
}
