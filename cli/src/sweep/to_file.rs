//! Solving a sweep into one file.

use clotilla::{Scheduler, Statistics};
use futures::{TryStreamExt, stream};

use super::piece::Piece;
use super::study::Study;
use super::tally::Tally;
use crate::failure::{Failure, Result};
use crate::table::{Batch, Output};

pub async fn solve(scheduler: &Scheduler, study: &Study, output: Output) -> Result<Tally> {
    let members = study.schema.members();
    let (mut tally, mut chunks) = (Tally::start(members), study.rows(scheduler, 0..members));
    let batch_members = (output.batch_values() / study.values_per_member()).max(1);
    // Batches end at fixed members, so that a file does not depend on how the work was divided.
    let batches = stream::try_unfold((&mut chunks, None::<Piece>), move |(chunks, mut rest)| async move {
        let (mut pieces, mut wanted) = (Vec::new(), batch_members);
        while wanted > 0 {
            let next = if rest.is_some() { rest.take() } else { chunks.next().await? };
            let Some(mut piece) = next else { break };
            rest = piece.split_off(wanted);
            wanted -= piece.members();
            pieces.push(piece);
        }
        Ok::<_, Failure>((!pieces.is_empty()).then_some((pieces, (chunks, rest))))
    });
    let makers = batches.map_ok(|pieces| {
        let (mut batch, mut statistics) = (Batch::empty(&study.heading.columns), Statistics::default());
        move || {
            pieces.into_iter().try_for_each(|piece| piece.append_to(&mut batch, &mut statistics))?;
            Ok((batch, statistics))
        }
    });
    output.write(&study.heading, makers, |statistics| tally.add(&statistics)).await?;
    tally.credit(&chunks.report());
    Ok(tally)
}
