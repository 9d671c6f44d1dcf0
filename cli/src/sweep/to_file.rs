//! Solving a sweep into one file.

use clotilla::{Scheduler, Statistics};
use futures::{TryStreamExt, stream};

use super::study::Study;
use super::tally::Tally;
use crate::failure::{Failure, Result};
use crate::table::{Batch, Output};

pub async fn solve(scheduler: &Scheduler, study: &Study, output: Output) -> Result<Tally> {
    let members = study.schema.member_count();
    let (mut tally, mut rows) = (Tally::start(members), study.rows(scheduler, 0..members));
    let batch_members = (output.batch_values() / study.values_per_member()).max(1);
    // Batches end at fixed members, so that a file does not depend on how the work was divided.
    let batches = stream::try_unfold(&mut rows, move |rows| async move {
        let (mut pieces, mut wanted) = (Vec::new(), batch_members);
        while wanted > 0
            && let Some(piece) = rows.next(wanted).await?
        {
            wanted -= piece.members();
            pieces.push(piece);
        }
        Ok::<_, Failure>((!pieces.is_empty()).then_some((pieces, rows)))
    });
    let makers = batches.map_ok(|pieces| {
        let (mut batch, mut statistics) = (Batch::empty(&study.heading.columns), Statistics::default());
        move || {
            pieces.into_iter().try_for_each(|piece| piece.append_to(&mut batch, &mut statistics))?;
            Ok((batch, statistics))
        }
    });
    output.write(&study.heading, makers, |statistics| tally.add(&statistics)).await?;
    tally.credit(&rows.report());
    Ok(tally)
}
