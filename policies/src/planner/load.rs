//! The orders that one device holds, and how long each has really taken.
//!
//! Orders overlap, so wall time says little about any one of them. The device's time is instead
//! shared out among the orders in flight, in proportion to what each was expected to need.

use super::OrderId;

/// The most orders in flight for each place in a device's pipeline, when they are tiny.
const TINY_PER_PLACE: f64 = 32.0;
/// An order shorter than this takes only part of a place, or the trip to the router would idle
/// the device.
const SHORT: f64 = 0.3e-3;

#[derive(Clone, Debug)]
struct Flight {
    order: OrderId,
    expected: f64,
    /// The share of the device that it can use at once.
    breadth: f64,
    places: f64,
    spent: f64,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Load {
    flights: Vec<Flight>,
    updated: f64,
    /// Seconds with any order in flight.
    pub(super) busy: f64,
}

impl Load {
    pub(super) fn advance(&mut self, now: f64) {
        let elapsed = now - std::mem::replace(&mut self.updated, now);
        if elapsed <= 0.0 || self.flights.is_empty() {
            return;
        }
        self.busy += elapsed;
        let demand: f64 = self.flights.iter().map(|flight| flight.expected * flight.breadth).sum();
        for flight in &mut self.flights {
            flight.spent += elapsed * (flight.expected / demand).min(1.0);
        }
    }

    /// `whole` keeps a whole place however short the order is, so that what waits behind it
    /// can merge or grow.
    pub(super) fn start(&mut self, order: OrderId, expected: f64, breadth: f64, whole: bool) {
        let places =
            if whole { 1.0 } else { (breadth * (expected / SHORT).min(1.0)).max(1.0 / TINY_PER_PLACE) };
        self.flights.push(Flight { order, expected: expected.max(1e-9), breadth, places, spent: 0.0 });
    }

    /// Ends an order and returns the seconds that it took.
    pub(super) fn end(&mut self, order: OrderId) -> f64 {
        let position = self.flights.iter().position(|flight| flight.order == order);
        position.map_or(0.0, |position| self.flights.swap_remove(position).spent)
    }

    pub(super) fn orders(&self) -> impl ExactSizeIterator<Item = OrderId> {
        self.flights.iter().map(|flight| flight.order)
    }

    pub(super) fn places(&self) -> f64 {
        self.flights.iter().map(|flight| flight.places).sum()
    }

    /// Seconds of work ahead. An order that is overdue is taken to need half as long again.
    pub(super) fn backlog(&self) -> f64 {
        let ahead = |flight: &Flight| (flight.expected - flight.spent).max(flight.spent / 2.0);
        self.flights.iter().map(|flight| ahead(flight) * flight.breadth).sum()
    }
}
