//! Metering one device's time by tenant.
//!
//! `load` shares time out in proportion to estimates, so it would charge a tenant with a wrong estimate
//! wrongly for ever. The meter relies on the order of events instead. A device mostly works on its oldest
//! work order, so that order is taken to use all the time, less the estimates of younger ones that end before
//! it does.
//!
//! A device that interleaves its work orders ends them in clusters, and the oldest would pay for the rest. So
//! the orders of a cluster share its time by their estimates, and orders of one kind and of similar size all
//! pay their recent mean time for each operation.

use std::collections::VecDeque;

use super::decision::OrderId;
use super::shares::Shares;
use crate::TenantId;

/// The most seconds by which a tenant's charge for a work order is raised at once. While tenants compete it
/// is raised far more often, so any more was used while nobody else was waiting.
const MAX_EXCESS_SECONDS: f64 = 50e-3;

/// A work order that ends within this fraction of its estimate after another ran beside that one.
const CLUSTER_FRACTION: f64 = 0.125;
/// A cluster of this many work orders is settled at once: a device interleaves no more.
const MAX_CLUSTER: usize = 5;

/// The most groups of similar work orders whose mean is remembered.
const MAX_MEANS: usize = 16;
/// The factor by which each work order fades the earlier ones in a mean.
const MEAN_DECAY: f64 = 0.97;

/// The recent seconds and operations of the work orders in one group, as fading sums.
#[derive(Clone, Copy, Debug)]
struct Mean {
    /// The tasks' key, and the base-4 logarithm of an order's operations.
    group: (u128, i32),
    seconds: f64,
    work: f64,
}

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
    /// The key of the order's task and the operations done, once it has given results.
    done: Option<(u128, f64)>,
}

#[derive(Debug, Default)]
pub(super) struct Meter {
    /// The oldest work order first.
    in_flight: VecDeque<Metered>,
    /// The work orders that have ended since the last settlement, which form one cluster.
    ended: Vec<Metered>,
    /// The time at which the last of those ended.
    last_end: f64,
    /// The most recently used last.
    means: Vec<Mean>,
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
            done: None,
        });
    }

    /// Removes a work order, and returns the seconds for which it is known to have been the oldest. `done` has
    /// the key and the operations of an order that gave results.
    pub(super) fn end(&mut self, order: OrderId, done: Option<(u128, f64)>, now: f64) -> f64 {
        let Some(position) = self.in_flight.iter().position(|metered| metered.order == order) else {
            return 0.0;
        };
        let is_next = position == 0 && self.ended.is_empty();
        let seconds = self.in_flight[position].used + if is_next { now - self.settled } else { 0.0 };
        (self.in_flight[position].done, self.last_end) = (done, now);
        self.ended.extend(self.in_flight.remove(position));
        seconds
    }

    /// Whether any work order in flight is `tenant`'s.
    pub(super) fn holds(&self, tenant: TenantId) -> bool {
        self.in_flight.iter().any(|metered| metered.tenant == tenant)
    }

    /// Settles the cluster of ended work orders, unless one that ends at `now` would be part of it.
    pub(super) fn close_cluster(&mut self, shares: &mut Shares, is_stalled: bool, now: f64) {
        if !self.ended.is_empty() && now > self.last_end && !self.may_cluster_grow(shares, now) {
            self.attribute(shares, is_stalled, self.last_end);
        }
    }

    /// Attributes the time since the last settlement and corrects the tenants' charges, unless more work
    /// orders may be about to end.
    pub(super) fn settle(&mut self, shares: &mut Shares, is_stalled: bool, now: f64) {
        if self.ended.is_empty() || !self.may_cluster_grow(shares, now) {
            self.close_cluster(shares, is_stalled, now);
            self.attribute(shares, is_stalled, now);
        }
    }

    fn may_cluster_grow(&self, shares: &Shares, now: f64) -> bool {
        shares.is_contended()
            && self.ended.len() < MAX_CLUSTER
            && self
                .in_flight
                .front()
                .is_some_and(|next| now - self.last_end < CLUSTER_FRACTION * next.estimate)
    }

    fn attribute(&mut self, shares: &mut Shares, is_stalled: bool, now: f64) {
        if now == self.settled && self.ended.is_empty() {
            return;
        }
        let elapsed = now - std::mem::replace(&mut self.settled, now);
        let estimates: f64 = self.ended.iter().map(|metered| metered.estimate).sum();
        let oldest = self
            .in_flight
            .front_mut()
            .filter(|first| self.ended.iter().all(|ended| ended.order > first.order));
        let used: f64 = self.ended.iter().map(|metered| metered.used).sum();
        let share = if oldest.is_some() { 1.0 } else { (used + elapsed).max(0.0) / estimates };
        if let Some(oldest) = oldest {
            *(if is_stalled { &mut oldest.stalled } else { &mut oldest.used }) += elapsed - estimates;
            if oldest.used > oldest.charged {
                shares.correct(oldest.tenant, (oldest.used - oldest.charged).min(MAX_EXCESS_SECONDS), 0.0);
                oldest.charged = oldest.used;
            }
        }
        let (mut excess, mut busy) = (0.0, 0.0);
        for (index, metered) in self.ended.iter().enumerate() {
            let (mut used, mut stalled) = (share * metered.estimate, 0.0);
            if let Some((key, work)) = metered.done {
                stalled = metered.stalled;
                if shares.is_contended() {
                    used = at_mean_time(&mut self.means, key, work.max(1.0), used);
                    excess += stalled;
                }
            }
            excess += (used - metered.charged).min(MAX_EXCESS_SECONDS);
            busy += used + stalled;
            if self.ended.get(index + 1).is_none_or(|next| next.tenant != metered.tenant) {
                shares.correct(metered.tenant, std::mem::take(&mut excess), std::mem::take(&mut busy));
            }
        }
        self.ended.clear();
    }
}

/// Adds a work order that did `work` in `seconds` to its group's mean, and returns its time by that mean.
fn at_mean_time(means: &mut Vec<Mean>, key: u128, work: f64, seconds: f64) -> f64 {
    let group = (key, (work.log2() / 2.0) as i32);
    let earlier = means.iter().rposition(|mean| mean.group == group).map(|position| means.remove(position));
    let (old_seconds, old_work) = earlier.map_or((0.0, 0.0), |mean| (mean.seconds, mean.work));
    let mean =
        Mean { group, seconds: MEAN_DECAY * old_seconds + seconds, work: MEAN_DECAY * old_work + work };
    if means.len() == MAX_MEANS {
        means.remove(0);
    }
    means.push(mean);
    work * mean.seconds / mean.work
}
