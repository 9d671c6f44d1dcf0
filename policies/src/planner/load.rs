//! The orders that one device holds, and how long each has really taken.
//!
//! Orders overlap, so wall time says little about any one of them. The device's time is instead
//! shared out among the orders in flight, in proportion to what each was expected to need.

use super::OrderId;

/// The most orders in flight for each place in a device's pipeline, when they are tiny.
const TINY_PER_PLACE: f64 = 32.0;
/// An order shorter than this takes only part of a place, or the trip to the router would idle
/// the device.
pub(super) const SHORT: f64 = 0.3e-3;
/// Sharing time out costs as much as there are orders, so it waits until each has this much coming.
const RESOLUTION: f64 = 1e-6;

#[derive(Clone, Debug)]
struct Flight {
    order: OrderId,
    expected: f64,
    /// The share of the device that it can use at once.
    breadth: f64,
    places: f64,
    spent: f64,
}

impl Flight {
    /// An order that is overdue is taken to need half as long again.
    fn ahead(&self) -> f64 {
        (self.expected - self.spent).max(self.spent / 2.0) * self.breadth
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Load {
    flights: Vec<Flight>,
    updated: f64,
    /// The sums of the flights' places and of their time ahead, which every decision asks for.
    places: f64,
    backlog: f64,
    /// Seconds with any order in flight.
    pub(super) busy: f64,
}

impl Load {
    pub(super) fn advance(&mut self, now: f64) {
        let elapsed = now - self.updated;
        if elapsed < RESOLUTION * self.flights.len() as f64 {
            return;
        }
        self.updated = now;
        if self.flights.is_empty() {
            return;
        }
        self.busy += elapsed;
        let demand: f64 = self.flights.iter().map(|flight| flight.expected * flight.breadth).sum();
        for flight in &mut self.flights {
            flight.spent += elapsed * (flight.expected / demand).min(1.0);
        }
        self.backlog = self.flights.iter().map(Flight::ahead).sum();
    }

    /// `whole` keeps a whole place however short the order is, so that what waits behind it
    /// can merge or grow.
    pub(super) fn start(&mut self, order: OrderId, expected: f64, breadth: f64, whole: bool) {
        let places =
            if whole { 1.0 } else { (breadth * (expected / SHORT).min(1.0)).max(1.0 / TINY_PER_PLACE) };
        let flight = Flight { order, expected: expected.max(1e-9), breadth, places, spent: 0.0 };
        (self.places, self.backlog) = (self.places + places, self.backlog + flight.ahead());
        self.flights.push(flight);
    }

    /// Ends an order and returns the seconds that it took.
    pub(super) fn end(&mut self, order: OrderId) -> f64 {
        let Some(position) = self.flights.iter().position(|flight| flight.order == order) else { return 0.0 };
        let flight = self.flights.swap_remove(position);
        (self.places, self.backlog) = match self.flights[..] {
            [] => (0.0, 0.0),
            _ => (self.places - flight.places, (self.backlog - flight.ahead()).max(0.0)),
        };
        flight.spent
    }

    pub(super) fn orders(&self) -> impl ExactSizeIterator<Item = OrderId> {
        self.flights.iter().map(|flight| flight.order)
    }

    pub(super) fn places(&self) -> f64 {
        self.places
    }

    /// Seconds of work ahead.
    pub(super) fn backlog(&self) -> f64 {
        self.backlog
    }
}
