//! Solving a sweep into a run directory.
//!
//! A part is often far too small to fill a GPU. So each span of consecutive missing parts is one task,
//! which the scheduler divides as it sees fit, and its results are cut into parts afterwards.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clotilla::{Report, Scheduler, Statistics};
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};

use super::piece::Piece;
use super::study::{Rows, Study};
use super::tally::Tally;
use crate::common::{in_parallel, parallel_depth};
use crate::failure::{Failure, Result};
use crate::run_directory::{RunDirectory, Shard, Stage};
use crate::table::Batch;

/// How long solved members may go unstored.
const KEEP_EVERY: Duration = Duration::from_secs(2);
/// Short spans are solved side by side, up to this many values in all.
const VALUES_AT_ONCE: u64 = 1 << 24;
const MOST_SPANS_AT_ONCE: u64 = 16;

pub async fn solve(
    scheduler: &Scheduler,
    study: &Study,
    directory: &Arc<RunDirectory>,
    shard: Shard,
) -> Result<Tally> {
    let manifest = &directory.manifest;
    let blocks = shard.blocks(manifest.parts());
    let members = |parts: &Range<u64>| manifest.first_of(parts.end) - manifest.first_of(parts.start);
    let mut tally = Tally::start(blocks.iter().map(members).sum());
    let finished = count_finished(directory, &blocks, &mut tally).await?;
    let spans = spans(&blocks, &finished, &directory.present(Stage::Partial)?);

    let longest = spans.iter().map(members).max().unwrap_or(0).saturating_mul(study.values_per_member());
    let at_once = (VALUES_AT_ONCE / longest.max(1)).clamp(2, MOST_SPANS_AT_ONCE);
    let stores = stream::iter(spans).flat_map_unordered(at_once as usize, |parts| {
        let span = Span::begin(scheduler, study, directory, parts);
        stream::try_unfold(span, async |mut span| Ok(span.next_part().await?.map(|store| (store, span))))
            .boxed_local()
    });
    let mut stored = std::pin::pin!(stores.try_buffered(parallel_depth()));
    while let Some((statistics, report)) = stored.try_next().await? {
        tally.add(&statistics)?;
        report.iter().for_each(|report| tally.credit(report));
    }
    directory.tidy();
    Ok(tally)
}

/// Finds the sound parts in `blocks`, and adds their statistics to `tally`.
async fn count_finished(
    directory: &Arc<RunDirectory>,
    blocks: &[Range<u64>],
    tally: &mut Tally,
) -> Result<BTreeSet<u64>> {
    let (present, mut finished) = (directory.present(Stage::Finished)?, BTreeSet::new());
    let check = |&part| {
        let directory = directory.clone();
        in_parallel(move || {
            Ok((part, directory.load(part, Stage::Finished).and_then(|stored| stored.statistics())))
        })
    };
    let checks = blocks.iter().flat_map(|block| present.range(block.clone())).map(check);
    let mut checked = stream::iter(checks).buffered(parallel_depth());
    while let Some((part, statistics)) = checked.try_next().await? {
        if let Some(statistics) = statistics {
            tally.add(&statistics)?;
            finished.insert(part);
        }
    }
    tally.restart_estimate();
    Ok(finished)
}

/// What `finished` leaves of `blocks`. A part that has been `begun` is the first of its span.
fn spans(blocks: &[Range<u64>], finished: &BTreeSet<u64>, begun: &BTreeSet<u64>) -> Vec<Range<u64>> {
    let (breaks, mut spans) = (finished | begun, Vec::new());
    for block in blocks {
        let mut start = block.start;
        for &end in breaks.range(block.clone()).chain([&block.end]) {
            spans.extend((start < end).then_some(start..end));
            start = end + u64::from(finished.contains(&end));
        }
    }
    spans
}

/// A part's members so far.
struct Held {
    batch: Batch,
    statistics: Statistics,
}

/// Consecutive parts that are being solved.
struct Span<'a> {
    directory: &'a Arc<RunDirectory>,
    parts: Range<u64>,
    /// What an earlier run kept of the first part.
    kept: Option<Held>,
    rows: Rows,
}

impl<'a> Span<'a> {
    fn begin(
        scheduler: &Scheduler,
        study: &Study,
        directory: &'a Arc<RunDirectory>,
        parts: Range<u64>,
    ) -> Self {
        let manifest = &directory.manifest;
        let kept = directory.load(parts.start, Stage::Partial).and_then(|stored| {
            let batch = stored.0.read_all(&manifest.heading.columns).ok()?;
            Some(Held { batch, statistics: stored.statistics()? })
        });
        let first =
            manifest.first_of(parts.start) + kept.as_ref().map_or(0, |kept| kept.statistics.member_count());
        Self { directory, kept, rows: study.rows(scheduler, first..manifest.first_of(parts.end)), parts }
    }

    /// Waits until the next part is solved, and starts to store it. That gives its statistics, and
    /// after the span's last part the report of them all.
    async fn next_part(
        &mut self,
    ) -> Result<Option<impl Future<Output = Result<(Statistics, Option<Report>)>> + use<>>> {
        let Some(part) = self.parts.next() else { return Ok(None) };
        let manifest = &self.directory.manifest;
        let mut held = self.kept.take().unwrap_or_else(|| Held {
            batch: Batch::empty(&manifest.heading.columns),
            statistics: Statistics::default(),
        });
        let members = manifest.members_of(part);
        let mut wanted = (members.end - members.start).saturating_sub(held.statistics.member_count());
        let (mut pieces, mut since) = (Vec::new(), Instant::now());
        while wanted > 0 {
            let piece = self.rows.next(wanted).await?;
            let piece = piece.ok_or_else(|| Failure::Running("the results ended early".into()))?;
            wanted -= piece.members();
            pieces.push(piece);
            if wanted > 0 && since.elapsed() >= KEEP_EVERY {
                held = self.store(part, Stage::Partial, held, std::mem::take(&mut pieces)).await?;
                since = Instant::now();
            }
        }
        let report = self.parts.is_empty().then(|| self.rows.report());
        Ok(Some(self.store(part, Stage::Finished, held, pieces).map_ok(|held| (held.statistics, report))))
    }

    fn store(
        &self,
        part: u64,
        stage: Stage,
        mut held: Held,
        pieces: Vec<Piece>,
    ) -> impl Future<Output = Result<Held>> + use<> {
        let directory = self.directory.clone();
        in_parallel(move || {
            let _span = tracing::info_span!("store", part);
            for piece in pieces {
                piece.append_to(&mut held.batch, &mut held.statistics)?;
            }
            directory.store(part, stage, &held.batch, &held.statistics).map(|()| held)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_skip_finished_parts_and_start_at_begun_ones() {
        let found = spans(&[0..8, 10..12, 20..21], &[0, 3, 4, 8, 20].into(), &[3, 6, 10].into());
        assert_eq!(found, [1..3, 5..6, 6..8, 10..12]);
    }
}
