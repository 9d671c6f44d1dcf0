//! Statistics of results that stay on their device.

use clotilla_core::PrecisionExt;
use clotilla_device_actors::JobError;
use clotilla_device_actors::launch::{Group, Request};
use clotilla_device_actors::opencl::{Argument, Buffer, Program, Session, Source};

use super::Batch;
use crate::results::{Geometry, Moments};
use crate::{Quantity, Statistics};
use clotilla_core::Precision;
use clotilla_core::task::key_of;

const MOST_IN_GROUP: usize = 128;
/// Enough to make up for merging the work-items' totals.
const MEMBERS_PER_ITEM: usize = 32;
const GROUPS_PER_UNIT: usize = 16;

/// As in `reduce.cl`.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Measure {
    low: f64,
    high: f64,
    scale: f64,
    column: u32,
    bins: u32,
    first_cell: u32,
    unused: u32,
}

pub(super) async fn program(precision: Precision, session: &Session) -> Result<Program, JobError> {
    let text = [precision.preamble(), include_str!("reduce.cl")].concat();
    session.program(key_of(("statistics", precision)), |_| Source { text, ..Source::default() }).await
}

/// `counts` are the members with each status.
pub(super) async fn statistics(
    batch: &Batch,
    session: &Session,
    result: &Buffer,
    Geometry { count, stride, reals_at, .. }: Geometry,
    counts: &[u64],
) -> Result<Statistics, JobError> {
    let (problem, device) = (&*batch.problem, session.device());
    let (mut measures, mut cells) = (Vec::new(), 0);
    for measure in &problem.measures {
        let mut described =
            Measure { column: measure.column as u32, first_cell: cells, ..Measure::default() };
        if let Some(histogram) = &measure.histogram {
            (described.low, described.high) = (histogram.range().start, histogram.range().end);
            (described.scale, described.bins) = (histogram.scale(), histogram.counts().len() as u32);
            cells += described.bins + 2;
        }
        measures.push(described);
    }
    let program = program(problem.precision(), session).await?;
    let group = if device.kind.is_cpu() {
        1
    } else {
        1 << session.group_limit(&program, "reduce")?.clamp(1, MOST_IN_GROUP).ilog2()
    };
    let most_parts = (device.compute_units as usize * GROUPS_PER_UNIT).div_ceil(measures.len());
    let parts = (count / (group * MEMBERS_PER_ITEM)).min(most_parts).max(1);
    let (total_bytes, cell_bytes) =
        (measures.len() * parts * size_of::<Moments>(), cells as usize * size_of::<u32>());
    let (described, totals, histograms) =
        (session.upload(&measures).await?, session.buffer(total_bytes)?, session.buffer(cell_bytes.max(4))?);
    session.zero(&histograms, 0..cell_bytes)?;

    let most_cells = measures.iter().map(|measure| measure.bins as usize + 2).max().unwrap_or(2);
    let longs = [batch.members.start, (reals_at / size_of::<u32>()) as u64];
    let ints = [count, stride, count.div_ceil(parts), parts].map(|int| int as u32);
    let arguments: Vec<_> = ([result, &described, &totals, &histograms].into_iter().map(Argument::Buffer))
        .chain([group * size_of::<Moments>(), most_cells * size_of::<u32>()].map(Argument::Local))
        .chain(longs.iter().map(Argument::value))
        .chain(ints.iter().map(Argument::value))
        .collect();
    let request = Request {
        group: Group::Exactly([group, 1, 1]),
        ..Request::guarded(measures.len() * parts * group, group)
    };
    // SAFETY: there is one group for each total, and no padding. A group reads slots below `count` of
    // a column that the result has, and counts in its measure's own cells, which both arrays hold.
    unsafe { session.launch(&program, "reduce", &request, &arguments) }?;

    let (totals, histograms) = (
        session.download(&totals, 0..total_bytes).await?,
        session.download(&histograms, 0..cell_bytes).await?,
    );
    let mut found = totals.as_slice::<Moments>().chunks(parts).zip(&measures);
    Ok(Statistics::new(problem, counts, |measure| {
        let (parts, first_cell) =
            found.next().map_or((&[][..], 0), |(parts, measure)| (parts, measure.first_cell));
        let moments = parts.iter().fold(Moments::default(), |total, part| total.merged(part.bounded()));
        Quantity::new(measure, moments, &histograms.as_slice()[first_cell as usize..])
    }))
}
