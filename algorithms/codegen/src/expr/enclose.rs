//! Interval arithmetic: expressions for the least and greatest values of others, over ranges of their
//! inputs. See R. E. Moore, "Interval Analysis" (1966).
//!
//! Bounds are not rounded outwards, so they hold to within rounding. They cover only the part of a range
//! on which the expression is defined. A bound that is NaN says nothing.

use std::collections::HashMap;
use std::f64::consts::PI;

use super::{Graph, Id, Input, Node, Symbol, Symbols};
use crate::Function::{self, *};

const INFINITY: f64 = f64::INFINITY;

/// What is known of some expressions over ranges of their inputs.
pub struct Enclosure {
    /// The lower and the upper bound of each expression.
    pub bounds: Vec<[Id; 2]>,
    /// The widest range of any function's argument, relative to the scale on which that function bends.
    /// Where this is small, every function but a product is nearly linear. It is infinite if a function
    /// may jump, as `atan2` does across its branch cut.
    pub nonlinearity: Id,
    /// 1 if a function may jump although its derivative is finite, and otherwise 0.
    pub may_jump: Id,
}

impl Graph {
    /// Bounds `outputs`. `range` gives an input's lower and upper end, or nothing if it has one value.
    ///
    /// A comparison, a rounding or a table whose argument has a range is taken to be unbounded.
    pub fn enclose(&mut self, outputs: &[Id], range: impl Fn(Input) -> Option<[Input; 2]>) -> Enclosure {
        let needed = self.needed(outputs);
        let symbols = &Symbols::new(self);
        let zero = symbols.constant(0.0);
        let mut encloser = Encloser { symbols, nonlinearity: zero, may_jump: zero };
        let mut intervals = HashMap::<Id, Interval>::new();
        for id in needed {
            let (node, point) = (symbols.of(id).node(), |value| Interval::new(value, value));
            let interval = match node {
                Node::Input(input) if let Some(ends) = range(input) => {
                    Interval::new(symbols.input(ends[0]), symbols.input(ends[1]))
                }
                _ if node.operands().iter().all(|operand| intervals[operand].is_point()) => {
                    point(symbols.rebuild(id, |operand| intervals[&operand].low))
                }
                // Only one node times itself is a square. Two nodes may have the same bounds and other signs.
                Node::Apply(Mul, [a, b, _]) if a == b => {
                    Interval::new(intervals[&a].mignitude(), intervals[&a].magnitude()).map_rising(|x| x * x)
                }
                Node::Apply(function, operands) => {
                    encloser.apply(function, operands.map(|id| intervals[&id]))
                }
                _ => encloser.unbounded(),
            };
            intervals.insert(id, interval);
        }
        Enclosure {
            bounds: outputs.iter().map(|id| [intervals[id].low.id, intervals[id].high.id]).collect(),
            nonlinearity: encloser.may_jump.select(INFINITY, encloser.nonlinearity).id,
            may_jump: encloser.may_jump.id,
        }
    }
}

#[derive(Clone, Copy)]
struct Interval<'s, 'g> {
    low: Symbol<'s, 'g>,
    high: Symbol<'s, 'g>,
}

impl<'s, 'g> Interval<'s, 'g> {
    fn new(low: Symbol<'s, 'g>, high: Symbol<'s, 'g>) -> Self {
        Self { low, high }
    }

    /// The smallest interval that holds every value that is not NaN.
    fn hull(first: Symbol<'s, 'g>, others: &[Symbol<'s, 'g>]) -> Self {
        let widen = |all: Self, &other| Self::new(all.low.min_number(other), all.high.max_number(other));
        others.iter().fold(Self::new(first, first), widen)
    }

    fn is_point(self) -> bool {
        self.low.id == self.high.id
    }

    fn width(self) -> Symbol<'s, 'g> {
        self.high - self.low
    }

    /// The least magnitude in it.
    fn mignitude(self) -> Symbol<'s, 'g> {
        self.low.max_number(-self.high).max_number(0.0)
    }

    /// The greatest magnitude in it.
    fn magnitude(self) -> Symbol<'s, 'g> {
        self.high.max_number(-self.low)
    }

    /// Whether it has values on both sides of zero.
    fn straddles_zero(self) -> Symbol<'s, 'g> {
        self.low.lt(0.0).select(self.high.gt(0.0), 0.0)
    }

    fn map_rising(self, function: impl Fn(Symbol<'s, 'g>) -> Symbol<'s, 'g>) -> Self {
        Self::new(function(self.low), function(self.high))
    }

    fn reversed(self) -> Self {
        Self::new(self.high, self.low)
    }

    /// `instead` where `condition` holds, and otherwise this interval.
    fn unless(self, condition: Symbol<'s, 'g>, instead: [f64; 2]) -> Self {
        Self::new(condition.select(instead[0], self.low), condition.select(instead[1], self.high))
    }

    fn times(self, other: Self) -> Self {
        match (self.is_point(), other.is_point()) {
            (true, false) => other.times(self),
            (_, true) => self.scaled(Mul, other.low),
            _ => Self::hull(
                self.low * other.low,
                &[self.low * other.high, self.high * other.low, self.high * other.high],
            ),
        }
    }

    /// This interval multiplied or divided by one number.
    fn scaled(self, function: Function, by: Symbol<'s, 'g>) -> Self {
        let ends = self.map_rising(|x| x.with(function, by));
        match by.value() {
            Some(0.0..) => ends,
            Some(_) => ends.reversed(),
            None => Self::hull(ends.low, &[ends.high]),
        }
    }
}

struct Encloser<'s, 'g> {
    symbols: &'s Symbols<'g>,
    nonlinearity: Symbol<'s, 'g>,
    may_jump: Symbol<'s, 'g>,
}

impl<'s, 'g> Encloser<'s, 'g> {
    fn unbounded(&self) -> Interval<'s, 'g> {
        Interval::new(self.symbols.constant(-INFINITY), self.symbols.constant(INFINITY))
    }

    /// Notes that a function's argument ranges over `width` times the scale on which it bends.
    fn bends(&mut self, width: Symbol<'s, 'g>) {
        let is_first = self.nonlinearity.value().is_some();
        self.nonlinearity =
            if is_first { width.max_number(0.0) } else { self.nonlinearity.max_number(width) };
    }

    fn apply(&mut self, function: Function, [a, b, c]: [Interval<'s, 'g>; 3]) -> Interval<'s, 'g> {
        let of = |x: Symbol<'s, 'g>| x.apply(function);
        match function {
            Sin | Cos | Tan | Exp | Sinh | Cosh | Tanh => self.bends(a.width()),
            Log | Log10 | Sqrt | Rsqrt => self.bends(a.width() / a.mignitude()),
            Expm1 | Exprel | ExprelSlope | Erf => self.bends(a.width()),
            Log2 => self.bends(a.width() / a.mignitude()),
            Log1p => self.bends(a.width() / (a.low + 1.0).max_number(0.0)),
            Acosh => self.bends(a.width() / (a.low - 1.0).max_number(0.0)),
            Hypot => self.bends((a.width() + b.width()) / (a.mignitude() + b.mignitude())),
            Atan | Asinh => self.bends(a.width() / a.mignitude().max_number(1.0)),
            Asin | Acos | Atanh => self.bends(a.width() / (-a.magnitude() + 1.0).max_number(0.0)),
            _ => {}
        }
        match function {
            Neg => a.map_rising(of).reversed(),
            Add => Interval::new(a.low + b.low, a.high + b.high),
            Sub => Interval::new(a.low - b.high, a.high - b.low),
            Mul => a.times(b),
            Div if b.is_point() => a.scaled(Div, b.low),
            Div => a.times(self.reciprocal(b)),
            Pow if b.is_point() => self.power(a, b.low),
            Pow => {
                let logarithm =
                    if a.is_point() { a.map_rising(|x| x.apply(Log)) } else { self.apply(Log, [a; 3]) };
                self.apply(Exp, [b.times(logarithm); 3])
            }
            Exp | Sinh | Tanh | Atan | Expm1 | Exprel | ExprelSlope | Erf | Asinh => a.map_rising(of),
            Log1p => a.map_rising(|x| of(x.max_number(-1.0))),
            Acosh => a.map_rising(|x| of(x.max_number(1.0))),
            Hypot => Interval::new(
                a.mignitude().with(Hypot, b.mignitude()),
                a.magnitude().with(Hypot, b.magnitude()),
            ),
            Lgamma | Digamma => self.between_poles(function, a),
            Log | Log10 | Log2 | Sqrt => a.map_rising(|x| of(x.max_number(0.0))),
            Rsqrt => a.map_rising(|x| of(x.max_number(0.0))).reversed(),
            Asin | Atanh => a.map_rising(|x| of(x.max_number(-1.0).min_number(1.0))),
            Acos => a.map_rising(|x| of(x.max_number(-1.0).min_number(1.0))).reversed(),
            Cosh | Abs => Interval::new(a.mignitude(), a.magnitude()).map_rising(of),
            Sin | Cos => {
                // A Taylor expansion about the middle, so that a sine and its derivative share two calls.
                let (middle, radius) = ((a.low + a.high) * 0.5, a.width() * 0.5);
                let slope = middle.apply(if function == Sin { Cos } else { Sin }).abs();
                let (value, change) = (of(middle), (slope + radius * 0.5) * radius);
                Interval::new((value - change).max_number(-1.0), (value + change).min_number(1.0))
            }
            Tan => {
                let ends = a.map_rising(of);
                ends.unless(a.width().lt(PI).select(ends.high.lt(ends.low), 1.0), [-INFINITY, INFINITY])
            }
            Atan2 => self.angle(a, b),
            If if a.is_point() => Interval::new(a.low.select(b.low, c.low), a.low.select(b.high, c.high)),
            // This guards a derivative at its singularity, and the singularity must show in the bounds.
            FiniteOrZero => a,
            _ => self.unbounded(),
        }
    }

    fn reciprocal(&mut self, x: Interval<'s, 'g>) -> Interval<'s, 'g> {
        self.bends(x.width() / x.mignitude());
        let one = self.symbols.constant(1.0);
        // An end that is zero counts as a zero of the other end's sign.
        let signed = Interval::new(
            x.low.lt(0.0).select(x.low, x.low.abs()),
            x.high.gt(0.0).select(x.high, -x.high.abs()),
        );
        signed.map_rising(|end| one / end).reversed().unless(x.straddles_zero(), [-INFINITY, INFINITY])
    }

    /// A power is monotone on each side of zero, so its extremes are at the ends or at zero.
    fn power(&mut self, base: Interval<'s, 'g>, exponent: Symbol<'s, 'g>) -> Interval<'s, 'g> {
        if !exponent
            .value()
            .is_some_and(|exponent| (0.0..=4.0).contains(&exponent) && exponent.fract() == 0.0)
        {
            self.bends(base.width() / base.mignitude() * exponent.abs().max_number(1.0));
        }
        let (ends, straddles) = (base.map_rising(|end| end.with(Pow, exponent)), base.straddles_zero());
        let at_zero = straddles.select(self.symbols.constant(0.0).with(Pow, exponent), f64::NAN);
        Interval::hull(ends.low, &[ends.high, at_zero])
            .unless(exponent.lt(0.0).select(straddles, 0.0), [-INFINITY, INFINITY])
    }

    /// `lgamma` or its derivative. They have poles at the whole numbers up to zero. Between those the
    /// derivative rises, so `lgamma` lies above its tangents and below its chord.
    fn between_poles(&mut self, function: Function, x: Interval<'s, 'g>) -> Interval<'s, 'g> {
        let below = x.low.apply(Floor);
        let clearance = x.low.gt(0.0).select(x.low, (x.low - below).min_number(below + 1.0 - x.high));
        self.bends(x.width() / clearance.max_number(0.0));
        let mut bounds = x.map_rising(|end| end.apply(function));
        if function == Lgamma {
            let middle = (x.low + x.high) * 0.5;
            let tangent = middle.apply(Lgamma) - middle.apply(Digamma).abs() * x.width() * 0.5;
            bounds = Interval::new(tangent, bounds.low.max_number(bounds.high));
        }
        bounds.unless(clearance.le(0.0), [-INFINITY, INFINITY])
    }

    /// `atan2` over a rectangle. Away from its branch cut, its extremes are at corners.
    fn angle(&mut self, y: Interval<'s, 'g>, x: Interval<'s, 'g>) -> Interval<'s, 'g> {
        self.bends((x.width() + y.width()) / (x.mignitude() + y.mignitude()));
        let meets_cut = x.low.le(0.0).select(y.mignitude().le(0.0), 0.0);
        self.may_jump = meets_cut.select(1.0, self.may_jump);
        let [first, others @ ..] = [(y.low, x.low), (y.low, x.high), (y.high, x.low), (y.high, x.high)]
            .map(|(y, x)| y.with(Atan2, x));
        Interval::hull(first, &others).unless(meets_cut, [-PI, PI])
    }
}
