//! Metering one device's time by tenant.
//!
//! `load` shares time out in proportion to estimates, so it would charge a tenant with a wrong estimate
//! wrongly for ever. The meter relies on the order of events instead. A device mostly works on its oldest
//! work order, so that order is taken to use all the time, less the estimates of younger ones that end before
//! it does.

use std::collections::VecDeque;

use super::decision::OrderId;
use super::shares::Shares;
use crate::TenantId;

/// The most seconds by which a tenant's charge for a work order is raised at once. While tenants compete it
/// is raised far more often, so any more was used while nobody else was waiting.
const MAX_EXCESS_SECONDS: f64 = 50e-3;

#[derive(Clone, Copy, Debug)]
struct Metered {
    order: OrderId,
    tenant: TenantId,
    /// The seconds of the whole device that the work order was expected to take.
    estimate: f64,
    /// The seconds that the work order has used so far, and that its tenant has been charged for it.
    used: f64,
    charged: f64,
    /// Seconds during which the device seemed stalled. They are charged only if the order gives results.
    stalled: f64,
}

#[derive(Debug, Default)]
pub(super) struct Meter {
    /// The oldest work order first.
    in_flight: VecDeque<Metered>,
    /// The work orders that have ended since the last settlement. Those that are reported together share its
    /// time.
    ended: Vec<Metered>,
    /// The time up to which the device's time has been settled.
    settled: f64,
    /// The time at which the latest work order was added.
    pub(super) last_start: f64,
}

impl Meter {
    /// Adds a work order whose tenant has been charged its `estimate`.
    pub(super) fn start(&mut self, order: OrderId, tenant: TenantId, estimate: f64, now: f64) {
        if self.in_flight.is_empty() && self.ended.is_empty() {
            self.settled = now;
        }
        self.last_start = now;
        self.in_flight.push_back(Metered {
            order,
            tenant,
            estimate: estimate.max(1e-9),
            used: 0.0,
            charged: estimate,
            stalled: 0.0,
        });
    }

    /// Removes a work order, and returns the seconds for which it is known to have been the oldest.
    pub(super) fn end(&mut self, order: OrderId, has_results: bool, now: f64) -> f64 {
        let Some(position) = self.in_flight.iter().position(|metered| metered.order == order) else {
            return 0.0;
        };
        let is_next = position == 0 && self.ended.is_empty();
        let seconds = self.in_flight[position].used + if is_next { now - self.settled } else { 0.0 };
        self.in_flight[position].stalled *= f64::from(has_results);
        self.ended.extend(self.in_flight.remove(position));
        seconds
    }

    /// Whether any work order in flight is `tenant`'s.
    pub(super) fn holds(&self, tenant: TenantId) -> bool {
        self.in_flight.iter().any(|metered| metered.tenant == tenant)
    }

    /// Attributes the time since the last call, and corrects the tenants' charges.
    pub(super) fn settle(&mut self, shares: &mut Shares, is_stalled: bool, now: f64) {
        if now == self.settled && self.ended.is_empty() {
            return;
        }
        let elapsed = now - std::mem::replace(&mut self.settled, now);
        let estimates: f64 = self.ended.iter().map(|metered| metered.estimate).sum();
        let oldest = self
            .in_flight
            .front_mut()
            .filter(|first| self.ended.iter().all(|ended| ended.order > first.order));
        let share = if oldest.is_some() { 1.0 } else { elapsed / estimates };
        if let Some(oldest) = oldest {
            *(if is_stalled { &mut oldest.stalled } else { &mut oldest.used }) += elapsed - estimates;
            if oldest.used > oldest.charged {
                shares.correct(oldest.tenant, (oldest.used - oldest.charged).min(MAX_EXCESS_SECONDS), 0.0);
                oldest.charged = oldest.used;
            }
        }
        for orders in self.ended.chunk_by(|a, b| a.tenant == b.tenant) {
            let used: f64 =
                orders.iter().map(|metered| (metered.used + share * metered.estimate).max(0.0)).sum();
            let charged: f64 = orders.iter().map(|metered| metered.charged).sum();
            let stalled: f64 = orders.iter().map(|metered| metered.stalled).sum();
            let excess =
                (used - charged).min(MAX_EXCESS_SECONDS) + if shares.is_contended() { stalled } else { 0.0 };
            shares.correct(orders[0].tenant, excess, used + stalled);
        }
        self.ended.clear();
    }
}
