//! Statistics of results that stay on their device.

use clotilla_core::task::key_of;
use clotilla_core::{Precision, PrecisionExt};
use clotilla_device_actors::JobError;
use clotilla_device_actors::launch::{Group, Request};
use clotilla_device_actors::opencl::{Argument, Buffer, Program, Session, Source};

use super::SweepPart;
use crate::Status;
use crate::layout::{BlockLayout, Outcome};
use crate::results::{Moments, Quantity, Statistics};

const MAX_GROUP_SIZE: usize = 128;
/// A work-item takes at least this many members, to make up for merging the work-items' totals.
const MEMBERS_PER_ITEM: usize = 32;
/// More work-groups than this for each compute unit gain nothing.
const GROUPS_PER_UNIT: usize = 16;

/// A column to take statistics of, as the struct of the same name in `reduce.cl`.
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
    let failure = format!(
        "#define IS_FAILURE(outcome) (((outcome) & {}) > {})\n",
        Outcome::STATUS_MASK,
        Status::Stopped as u32
    );
    [precision.preamble(), &failure, include_str!("reduce.cl")].concat()
}

pub(super) async fn program(precision: Precision, session: &Session) -> Result<Program, JobError> {
    let text = statistics_source(precision);
    session.program(key_of(("statistics", precision)), |_| Source { text, ..Source::default() }).await
}

/// The statistics of the block in `result`. `counts` has how many members ended with each status.
pub(super) async fn statistics(
    part: &SweepPart,
    session: &Session,
    result: &Buffer,
    layout @ BlockLayout { count, stride, reals_at, .. }: BlockLayout,
    counts: &[u64],
) -> Result<Statistics, JobError> {
    let (problem, device) = (&*part.problem, session.device());
    if problem.statistics.is_empty() {
        return Ok(Statistics::new(problem, counts, |column| Quantity::new(column, Moments::default(), &[])));
    }
    let (mut columns, mut cells) = (Vec::new(), 0);
    for column in &problem.statistics {
        let mut described =
            Column { offset: column.column.offset() as u32, first_cell: cells, ..Column::default() };
        if let Some(bins) = column.bins {
            [described.low, described.high] = bins.range;
            (described.scale, described.bins) = (bins.scale(), bins.count as u32);
            cells += described.bins + 2;
        }
        columns.push(described);
    }
    let program = program(problem.precision(), session).await?;
    let group = if device.kind.is_cpu() {
        1
    } else {
        1 << session.group_limit(&program, "reduce")?.clamp(1, MAX_GROUP_SIZE).ilog2()
    };
    let max_parts = (device.compute_units as usize * GROUPS_PER_UNIT).div_ceil(columns.len());
    let parts = (count / (group * MEMBERS_PER_ITEM)).min(max_parts).max(1);
    let (total_bytes, cell_bytes) =
        (columns.len() * parts * size_of::<Moments>(), cells as usize * size_of::<u32>());
    let (described, totals, histograms) =
        (session.upload(&columns).await?, session.buffer(total_bytes)?, session.buffer(cell_bytes.max(4))?);
    session.zero(&histograms, 0..cell_bytes)?;

    let max_cells = columns.iter().map(|column| column.bins as usize + 2).max().unwrap_or(2);
    let longs = [
        part.indices.start,
        (reals_at / size_of::<u32>()) as u64,
        layout.int_start(problem.layout().outcome) as u64,
    ];
    let ints = [count, stride, count.div_ceil(parts), parts].map(|int| int as u32);
    let arguments: Vec<_> = ([result, &described, &totals, &histograms].into_iter().map(Argument::Buffer))
        .chain([group * size_of::<Moments>(), max_cells * size_of::<u32>()].map(Argument::Local))
        .chain(longs.iter().map(Argument::value))
        .chain(ints.iter().map(Argument::value))
        .collect();
    let request = Request {
        group: Group::Exactly([group, 1, 1]),
        ..Request::guarded(columns.len() * parts * group, group)
    };
    // SAFETY: there is one group for each total, and no padding. A group reads positions below `count` of
    // a column that the result has, and counts in its column's own cells, which both arrays hold.
    unsafe { session.launch(&program, "reduce", &request, &arguments) }?;

    let (totals, histograms) = (
        session.download(&totals, 0..total_bytes).await?,
        session.download(&histograms, 0..cell_bytes).await?,
    );
    let mut found = totals.as_slice::<Moments>().chunks(parts).zip(&columns);
    Ok(Statistics::new(problem, counts, |column| {
        let (parts, first_cell) =
            found.next().map_or((&[][..], 0), |(parts, column)| (parts, column.first_cell));
        let moments = parts.iter().fold(Moments::default(), |total, more| total.merged(more.bounded()));
        Quantity::new(column, moments, &histograms.as_slice()[first_cell as usize..])
    }))
}
