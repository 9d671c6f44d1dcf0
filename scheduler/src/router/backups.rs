//! Settling the race between a late work order and its backup, of which only one may deliver results.

use std::sync::Arc;

use clotilla_device_actors::{Command, Recipients};
use clotilla_policies::OrderId;

use super::state::{Router, RunningOrder};
use crate::recipients::OrderRecipients;

impl Router {
    /// Pairs the work order `original` with its new `backup`, and returns the original's recipients.
    pub(super) fn pair_with_backup(
        &mut self,
        original: OrderId,
        backup: OrderId,
    ) -> Option<Arc<OrderRecipients>> {
        let running = self.running.get_mut(&original)?;
        running.rival = Some(backup);
        Some(running.recipients.clone())
    }

    /// Settles the race of a work order that is leaving its device, and returns whether the order's outcome
    /// counts. An original wins however it ends, unless its backup has won already. A backup wins only if it
    /// `has_results`.
    pub(super) fn settle(
        &mut self,
        order: OrderId,
        running: &RunningOrder,
        has_results: bool,
        now: f64,
    ) -> bool {
        let Some(rival) = running.rival else { return true };
        let is_backup = running.recipients.is_backup();
        if is_backup && !has_results {
            return false;
        }
        let has_won = running.recipients.try_win();
        if has_won == is_backup {
            self.planner.superseded(if is_backup { rival } else { order }, now);
        }
        if let Some(loser) = self.running.get(&rival).filter(|_| has_won) {
            self.devices[loser.device].actor.mailbox.do_send(Command::CheckCancellations);
        }
        has_won
    }
}
