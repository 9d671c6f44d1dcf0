//! Statistics of results that stay on their device.

use clotilla_core::Precision;
use clotilla_core::task::key_of;
use clotilla_device_actors::JobError;
use clotilla_device_actors::opencl::{Program, Session, Source};

use super::resident::{self, ResidentBlock};
use super::{indices, quantiles, sketches};
use crate::check::Problem;
use crate::results::{DrawSums, Moments, Statistics, Totals};

const MAX_GROUP_SIZE: usize = 128;
/// A work-item takes at least this many members, to make up for merging the work-items' totals.
const MEMBERS_PER_ITEM: usize = 32;
/// More work-groups than this for each compute unit gain nothing.
const GROUPS_PER_UNIT: usize = 16;

/// A column to take statistics of, as the struct of the same name in `resident.cl`.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Column {
    low: f64,
    high: f64,
    scale: f64,
    offset: u32,
    bins: u32,
    first_cell: u32,
    unused: u32,
}

/// The OpenCL C that takes statistics of results in this precision. Only a device with f64 runs it.
pub fn statistics_source(precision: Precision) -> String {
    resident::source(precision, &[include_str!("reduce.cl")])
}

async fn program(precision: Precision, session: &Session) -> Result<Program, JobError> {
    let source = move |_: &_| Source { text: statistics_source(precision), ..Source::default() };
    session.program(key_of(("statistics", precision)), source).await
}

/// Builds the programs that the statistics of `problem` need.
pub(super) async fn build(problem: &Problem, session: &Session) -> Result<(), JobError> {
    program(problem.precision(), session).await?;
    if !problem.grouping.levels.is_empty() {
        quantiles::program(problem.precision(), session).await?;
    }
    if problem.settings.saltelli().is_some() {
        indices::program(problem.precision(), session).await?;
    }
    Ok(())
}

/// The device memory that the totals of all of a point's members take, for each member.
pub(super) fn bytes_per_member(problem: &Problem) -> u64 {
    let column = size_of::<Moments>() + problem.grouping.levels.len() * size_of::<f64>();
    let point: usize = problem.statistics.iter().map(|it| column + it.cells() * size_of::<u32>()).sum();
    let pairs = problem.settings.saltelli().map_or(0, |sample| sample.varied.len() * problem.at_end().len());
    (point + pairs * size_of::<DrawSums>()) as u64 / problem.grouping.members
}

/// The columns as a kernel reads them, and how many cells their histograms have.
fn describe(problem: &Problem) -> (Vec<Column>, usize) {
    let (mut columns, mut cells) = (Vec::with_capacity(problem.statistics.len()), 0);
    for column in &problem.statistics {
        let mut described =
            Column { offset: column.column.offset() as u32, first_cell: cells as u32, ..Column::default() };
        if let Some(bins) = column.bins {
            [described.low, described.high] = bins.range;
            (described.scale, described.bins) = (bins.scale(), bins.count as u32);
        }
        columns.push(described);
        cells += column.cells();
    }
    (columns, cells)
}

/// The statistics of a block. `counts` has how many members ended with each status, and `awaiting` the
/// numbers of those that await their rescue.
pub(super) async fn statistics(
    block: &ResidentBlock<'_>,
    counts: &[u64],
    awaiting: &[u64],
) -> Result<Statistics, JobError> {
    let ResidentBlock { problem, session, first, .. } = *block;
    let points = Vec::from_iter(problem.grouping.groups(first..first + block.layout.count as u64));
    let before = |position: usize| awaiting.partition_point(|&member| member < first + position as u64);
    let mut groups = Vec::from_iter(points.iter().map(|(point, positions)| {
        let members = positions.len() - (before(positions.end) - before(positions.start));
        (*point, Totals { members: members as u64, ..Totals::default() })
    }));
    if problem.statistics.is_empty() || groups.is_empty() {
        return Ok(Statistics::new(problem, counts, groups));
    }

    let ((columns, cells), program) = (describe(problem), program(problem.precision(), session).await?);
    let (period, quantities) = (block.period(), groups.len() * columns.len());
    let items = block.items(&program, "reduce", period.min(MAX_GROUP_SIZE))?;
    let max_parts = (session.device().compute_units as usize * GROUPS_PER_UNIT).div_ceil(quantities);
    let parts = (period / (items * MEMBERS_PER_ITEM)).min(max_parts).max(1);
    let (moment_bytes, cell_bytes) =
        (quantities * parts * size_of::<Moments>(), groups.len() * cells * size_of::<u32>());
    let (described, moments, histograms) =
        (session.upload(&columns).await?, session.buffer(moment_bytes)?, session.buffer(cell_bytes.max(4))?);
    session.zero(&histograms, 0..cell_bytes)?;
    let max_cells = columns.iter().map(|column| column.bins as usize + 2).max().unwrap_or(2);
    // SAFETY: there is one work-group for each of the moments. It counts in its own point's and column's cells,
    // which both arrays hold.
    unsafe {
        block.launch(
            (&program, "reduce"),
            [quantities * parts, items],
            &[&described, &moments, &histograms],
            &[items * size_of::<Moments>(), max_cells * size_of::<u32>()],
            &[period.div_ceil(parts), parts, cells],
        )
    }?;
    let selection = quantiles::select(block, &groups, [&described, &moments], parts).await?;

    let (moments, histograms) = (
        session.download(&moments, 0..moment_bytes).await?,
        session.download(&histograms, 0..cell_bytes).await?,
    );
    let merged =
        |parts: &[Moments]| parts.iter().fold(Moments::default(), |sum, more| sum.merged(more.bounded()));
    let of_points = moments.as_slice::<Moments>().chunks(columns.len() * parts);
    for (point, ((_, totals), moments)) in groups.iter_mut().zip(of_points).enumerate() {
        totals.moments = moments.chunks(parts).map(merged).collect();
        totals.cells =
            histograms.as_slice::<u32>()[point * cells..][..cells].iter().map(|&it| it.into()).collect();
    }
    if let Some(selection) = selection {
        selection.store(block, &mut groups).await?;
    }
    if !problem.grouping.levels.is_empty() {
        let all = groups.iter_mut().zip(points).map(|((_, totals), (_, positions))| (totals, positions));
        sketches::store(block, all.filter(|(totals, _)| totals.quantiles.is_empty()).collect()).await?;
    }
    Ok(Statistics::new(problem, counts, groups).with_indices(indices::totals(block, awaiting).await?))
}
