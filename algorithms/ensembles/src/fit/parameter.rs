//! One fitted name, and the scale on which it is searched.

/// Beside a bound of zero, half of the starts are spread over this many decades below the other bound.
const DECADES_NEAR_ZERO: f64 = 6.0;
/// Narrow bounds count as this far apart on a log scale, when a standard error is compared with them.
const LEAST_LOG_WIDTH: f64 = 2.0;

/// A parameter or an initial state. Its *coordinate* is its logarithm if both bounds are positive, and otherwise
/// its value over the width of the bounds.
pub(super) struct Parameter {
    pub(super) name: String,
    pub(super) bounds: [f64; 2],
    /// The value that the sweep gives it, if any.
    pub(super) guess: Option<f64>,
}

impl Parameter {
    fn is_logarithmic(&self) -> bool {
        self.bounds[0] > 0.0
    }

    fn width(&self) -> f64 {
        self.bounds[1] - self.bounds[0]
    }

    /// The derivative of its value by its coordinate.
    pub(super) fn slope(&self, value: f64) -> f64 {
        if self.is_logarithmic() { value } else { self.width() }
    }

    /// The changes of its coordinate that take it from `value` to its bounds.
    pub(super) fn room(&self, value: f64) -> [f64; 2] {
        let to = |bound: f64| {
            if self.is_logarithmic() { bound.ln() - value.ln() } else { (bound - value) / self.width() }
        };
        self.bounds.map(to)
    }

    /// Its value after a `change` of its coordinate.
    pub(super) fn moved(&self, value: f64, change: f64) -> f64 {
        let ([low, high], [down, up]) = (self.bounds, self.room(value));
        match change {
            _ if change <= down => low,
            _ if change >= up => high,
            _ if self.is_logarithmic() => (value * change.exp()).clamp(low, high),
            _ => change.mul_add(self.width(), value).clamp(low, high),
        }
    }

    /// The change of its coordinate that counts as a step of length 1, where a change of `noticeable` matters.
    ///
    /// Wide bounds say nothing of the scale on a linear axis. The value does, unless it is near zero.
    pub(super) fn unit(&self, value: f64, noticeable: f64) -> f64 {
        if self.is_logarithmic() {
            1.0
        } else {
            (value.abs() / self.width()).max(noticeable).clamp(1e-100, 1.0)
        }
    }

    /// The largest standard error of its coordinate at which the data still tell more than the bounds.
    pub(super) fn largest_error(&self, value: f64) -> f64 {
        let [down, up] = self.room(value);
        if self.is_logarithmic() && value > self.bounds[0] {
            (up - down).max(LEAST_LOG_WIDTH)
        } else {
            self.width().max(value.abs()) / self.slope(value)
        }
    }

    /// The start at this `share` of the way between the bounds. If one bound is zero, a start that `may_be_small`
    /// has its magnitude spread instead.
    pub(super) fn start(&self, share: f64, may_be_small: bool) -> f64 {
        let [low, high] = self.bounds;
        match (low, high) {
            (0.0, far) | (far, 0.0) if may_be_small => far * 10f64.powf(-DECADES_NEAR_ZERO * share),
            _ if self.is_logarithmic() => (low.ln() + share * self.room(low)[1]).exp().clamp(low, high),
            _ => self.moved(low, share),
        }
    }
}
