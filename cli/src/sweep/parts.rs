//! Solving a sweep into a run directory, several parts at a time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clotilla::{Report, Scheduler, Statistics};
use futures::{StreamExt, TryStreamExt, stream};

use super::piece::Piece;
use super::study::Study;
use super::tally::Tally;
use crate::common::{in_parallel, parallel_depth};
use crate::failure::Result;
use crate::run_directory::{RunDirectory, Shard, Stage};
use crate::table::Batch;

/// How long solved members may go unstored.
const KEEP_EVERY: Duration = Duration::from_secs(2);
/// The fewest parts under way, since one may be too small to fill a device.
const LEAST_AT_ONCE: usize = 8;

/// A part's members so far.
struct Held {
    batch: Batch,
    statistics: Statistics,
}

enum Found {
    Finished(Statistics),
    Unfinished(Held),
}

pub async fn solve(
    scheduler: &Scheduler,
    study: &Study,
    directory: &Arc<RunDirectory>,
    shard: Shard,
) -> Result<Tally> {
    let (manifest, mut tally) = (&directory.manifest, Tally::start(directory.manifest.members_in(shard)));
    let parts =
        stream::iter(shard.parts(manifest.parts())).map(|part| solve_part(scheduler, study, directory, part));
    let mut ending = parts.buffer_unordered(parallel_depth().max(LEAST_AT_ONCE));
    // They are merged in order, so that a resumed run prints the same means.
    let (mut waiting, mut order) = (BTreeMap::new(), shard.parts(manifest.parts()).peekable());
    while let Some((part, statistics, report)) = ending.try_next().await? {
        tally.credit(&report);
        waiting.insert(part, statistics);
        while let Some(statistics) = order.peek().and_then(|next| waiting.remove(next)) {
            tally.add(&statistics)?;
            order.next();
        }
    }
    directory.tidy();
    Ok(tally)
}

async fn solve_part(
    scheduler: &Scheduler,
    study: &Study,
    directory: &Arc<RunDirectory>,
    part: u64,
) -> Result<(u64, Statistics, Report)> {
    // Looked for only now, since another process may have done it meanwhile.
    let looking = directory.clone();
    let mut held = match in_parallel(move || Ok(find(&looking, part))).await? {
        Found::Finished(statistics) => return Ok((part, statistics, Report::default())),
        Found::Unfinished(held) => held,
    };
    let store = |mut held: Held, pieces: Vec<Piece>, stage| {
        let directory = directory.clone();
        in_parallel(move || {
            let _span = tracing::info_span!("store", part);
            pieces
                .into_iter()
                .try_for_each(|piece| piece.append_to(&mut held.batch, &mut held.statistics))?;
            directory.store(part, stage, &held.batch, &held.statistics).map(|()| held)
        })
    };
    let members = directory.manifest.members_of(part);
    let (mut next, mut pieces, mut kept) =
        (members.start + held.statistics.members(), Vec::new(), Instant::now());
    let mut chunks = study.rows(scheduler, next..members.end);
    while let Some(piece) = chunks.next().await? {
        next += piece.members();
        pieces.push(piece);
        if next < members.end && kept.elapsed() >= KEEP_EVERY {
            held = store(held, std::mem::take(&mut pieces), Stage::Partial).await?;
            kept = Instant::now();
        }
    }
    let report = chunks.report();
    Ok((part, store(held, pieces, Stage::Finished).await?.statistics, report))
}

fn find(directory: &RunDirectory, part: u64) -> Found {
    if let Some(statistics) = directory.load(part, Stage::Finished).and_then(|stored| stored.statistics()) {
        return Found::Finished(statistics);
    }
    let columns = &directory.manifest.heading.columns;
    let partial = directory.load(part, Stage::Partial);
    let held = partial.and_then(|stored| {
        Some(Held { batch: stored.0.read_all(columns).ok()?, statistics: stored.statistics()? })
    });
    Found::Unfinished(
        held.unwrap_or_else(|| Held { batch: Batch::empty(columns), statistics: Statistics::default() }),
    )
}
