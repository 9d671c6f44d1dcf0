//! Symbolic derivatives, in forward mode: the branch that an `if` does not take cannot then leak a
//! NaN into the result.

use std::collections::BTreeSet;
use std::f64::consts::{FRAC_2_SQRT_PI, LOG2_E, PI};

use super::{Graph, Id, Input, Node, Symbol, Symbols};
use crate::Function::{self, *};
use crate::ir::TablePart;

/// A derivative, or nothing where it is zero by structure.
type Rate = Option<Id>;

impl Graph {
    /// The derivatives of `outputs`, when each input changes at the rate that `seed` gives it.
    /// `needed` is [`Graph::needed`] of `outputs`. `None` is a derivative that is zero by structure.
    pub fn derive(
        &mut self,
        needed: &[Id],
        outputs: &[Id],
        seed: impl Fn(&mut Self, Input) -> Rate,
    ) -> Vec<Rate> {
        self.derive_saturating(needed, outputs, &[], seed)
    }

    /// As [`derive`](Self::derive), where some nodes `may_be_infinite`. A function that levels off at an infinite
    /// operand, as `1 / (1 + exp(x))` does when `exp` overflows, has the derivative zero there, and not 0·∞.
    pub fn derive_saturating(
        &mut self,
        needed: &[Id],
        outputs: &[Id],
        may_be_infinite: &[bool],
        seed: impl Fn(&mut Self, Input) -> Rate,
    ) -> Vec<Rate> {
        let mut rates: Vec<Rate> = vec![None; needed.last().map_or(0, |last| last.0 + 1)];
        for &id in needed {
            rates[id.0] = match self.node(id) {
                Node::Input(input) => seed(self, input),
                _ => self.saturating_chain_rule(id, &rates, may_be_infinite),
            };
        }
        outputs.iter().map(|output| rates[output.0]).collect()
    }

    /// The derivatives of `outputs` by each of `inputs`, as ([output, input], derivative), without those that
    /// are zero by structure. Each input costs only the nodes that depend on it. After each, `check` is given
    /// the number of entries so far. A term that levels off where an exponential overflows adds zero there, so
    /// that the other terms of its entry are not lost.
    pub fn jacobian<E>(
        &mut self,
        outputs: &[Id],
        inputs: impl IntoIterator<Item = Input>,
        check: impl Fn(&Self, usize) -> Result<(), E>,
    ) -> Result<Vec<([usize; 2], Id)>, E> {
        let count = self.node_count();
        let (mut users, mut rows) = (vec![Vec::new(); count], vec![Vec::new(); count]);
        for id in self.needed(outputs) {
            self.nodes[id.0].operands().iter().for_each(|operand| users[operand.0].push(id));
        }
        outputs.iter().enumerate().for_each(|(row, output)| rows[output.0].push(row));
        let may_overflow = self.depends_on(|node| matches!(node, Node::Apply(Exp | Expm1 | Sinh | Cosh, _)));
        let (mut rates, mut entries) = (vec![None; count], Vec::new());
        for (column, input) in inputs.into_iter().enumerate() {
            let seed = self.ids.get(&Node::Input(input)).copied().filter(|id| id.0 < count);
            let (mut pending, mut reached, first) = (BTreeSet::from_iter(seed), Vec::new(), entries.len());
            while let Some(id) = pending.pop_first() {
                let rate = if Some(id) == seed {
                    Some(self.constant(1.0))
                } else {
                    self.saturating_chain_rule(id, &rates, &may_overflow)
                };
                let Some(rate) = rate else { continue };
                rates[id.0] = Some(rate);
                reached.push(id);
                pending.extend(&users[id.0]);
                entries.extend(rows[id.0].iter().map(|&row| ([row, column], rate)));
            }
            reached.into_iter().for_each(|id| rates[id.0] = None);
            entries[first..].sort_unstable();
            check(self, entries.len())?;
        }
        Ok(entries)
    }

    /// As [`chain_rule`](Self::chain_rule), but zero in place of 0·∞ where a function levels off at an operand
    /// that `may_be_infinite`.
    fn saturating_chain_rule(&mut self, id: Id, rates: &[Rate], may_be_infinite: &[bool]) -> Rate {
        let rate = self.chain_rule(id, rates)?;
        Some(match self.node(id) {
            Node::Apply(Div, [_, operand, _])
            | Node::Apply(Exp | Expm1 | Exprel | Pow | Tanh | Atan | Erf, [operand, ..])
                if may_be_infinite.get(operand.0) == Some(&true) =>
            {
                self.apply(FiniteOrZero, &[rate])
            }
            _ => rate,
        })
    }

    /// The derivative of a node that is not an input, from the `rates` of the nodes before it.
    fn chain_rule(&mut self, id: Id, rates: &[Rate]) -> Rate {
        match self.node(id) {
            node if node.operands().iter().all(|operand| rates[operand.0].is_none()) => None,
            Node::Apply(function, operands) => {
                self.rate(id, function, operands, operands.map(|id| rates[id.0]))
            }
            Node::Table { table, part: TablePart::Value, at } => {
                let slope = self.intern(Node::Table { table, part: TablePart::Slope, at });
                self.scaled(rates[at.0], slope)
            }
            Node::Table { .. } | Node::Constant(_) | Node::Input(_) => None,
        }
    }

    /// First-order bounds on the errors of `outputs`, in roundings, when `seed` gives each input's error.
    /// Every operation on a value that has an error adds one rounding of its own result.
    pub fn bound_errors(&mut self, outputs: &[Id], seed: impl Fn(&mut Self, Input) -> Rate) -> Vec<Id> {
        let mut errors: Vec<Rate> = vec![None; self.node_count()];
        for id in self.needed(outputs) {
            errors[id.0] = match self.node(id) {
                Node::Input(input) => seed(self, input),
                Node::Apply(If, operands) => self.rate(id, If, operands, operands.map(|id| errors[id.0])),
                Node::Apply(Neg, [a, ..]) => errors[a.0],
                Node::Apply(function, operands) => {
                    let mut total = None;
                    for place in (0..function.arity()).filter(|&place| errors[operands[place].0].is_some()) {
                        let alone =
                            std::array::from_fn(|other| errors[operands[other].0].filter(|_| other == place));
                        let Some(effect) = self.rate(id, function, operands, alone) else { continue };
                        let terms =
                            [total.unwrap_or_else(|| self.apply(Abs, &[id])), self.apply(Abs, &[effect])];
                        total = Some(self.apply(Add, &terms));
                    }
                    total
                }
                Node::Table { .. } | Node::Constant(_) => None,
            };
        }
        let zero = self.constant(0.0);
        outputs.iter().map(|output| errors[output.0].unwrap_or(zero)).collect()
    }

    /// The derivative of the node `this`, from its operands and their derivatives.
    fn rate(&mut self, this: Id, function: Function, [a, b, _]: [Id; 3], [da, db, dc]: [Rate; 3]) -> Rate {
        let [zero, one] = [0.0, 1.0].map(|value| self.constant(value));
        let mut apply = |function, operands: &[Id]| self.apply(function, operands);
        let (by_a, by_b) = match function {
            Less | LessOrEqual | Equal | NotEqual | Sign | Floor => return None,
            FiniteOrZero => {
                let symbols = Symbols::new(self);
                return da.map(|da| symbols.of(a).is_finite().select(symbols.of(da), 0.0).id);
            }
            If => return db.or(dc).map(|_| apply(If, &[a, db.unwrap_or(zero), dc.unwrap_or(zero)])),
            Min | Max | MinNumber | MaxNumber => {
                let first = if matches!(function, Min | MinNumber) {
                    apply(Less, &[a, b])
                } else {
                    apply(Less, &[b, a])
                };
                return Some(apply(If, &[first, da.unwrap_or(zero), db.unwrap_or(zero)]));
            }
            Add => (one, one),
            Sub => (one, apply(Neg, &[one])),
            Mul => (b, a),
            Div => {
                let quotient = apply(Div, &[this, b]);
                (apply(Div, &[one, b]), apply(Neg, &[quotient]))
            }
            Pow => {
                let (lower, logarithm) = (apply(Sub, &[b, one]), apply(Log, &[a]));
                let power = apply(Pow, &[a, lower]);
                let (by_a, by_b) = (apply(Mul, &[b, power]), apply(Mul, &[this, logarithm]));
                let smooth = self.value(b).is_some_and(|exponent| exponent >= 1.0);
                (
                    if smooth { by_a } else { self.apply(FiniteOrZero, &[by_a]) },
                    self.apply(FiniteOrZero, &[by_b]),
                )
            }
            Atan2 => {
                let (aa, bb, minus_a) = (apply(Mul, &[a, a]), apply(Mul, &[b, b]), apply(Neg, &[a]));
                let norm = apply(Add, &[aa, bb]);
                let partials = [b, minus_a].map(|numerator| apply(Div, &[numerator, norm]));
                partials.map(|partial| apply(FiniteOrZero, &[partial])).into()
            }
            Hypot => {
                let partials = [a, b].map(|side| apply(Div, &[side, this]));
                partials.map(|partial| apply(FiniteOrZero, &[partial])).into()
            }
            _ if let Some(slope) = special_slope(&Symbols::new(self), function, a) => {
                return self.scaled(da, slope);
            }
            _ => {
                let slope = self.slope(this, function, a);
                return self.scaled(da, slope);
            }
        };
        match (self.scaled(da, by_a), self.scaled(db, by_b)) {
            (Some(first), Some(second)) => Some(self.apply(Add, &[first, second])),
            (first, second) => first.or(second),
        }
    }

    /// The derivative of `this`, a function of `a` alone.
    ///
    /// Where the value is finite and the slope is not, as for `sqrt` at 0, the slope counts as zero.
    /// A solver can then step away from that point, under the control of its error estimate.
    fn slope(&mut self, this: Id, function: Function, a: Id) -> Id {
        let [one, half, log10_e] = [1.0, 0.5, std::f64::consts::LOG10_E].map(|value| self.constant(value));
        let mut apply = |function, operands: &[Id]| self.apply(function, operands);
        let (square, own_square) = (apply(Mul, &[a, a]), apply(Mul, &[this, this]));
        let (slope, negative) = match function {
            Sin => (apply(Cos, &[a]), false),
            Cos => (apply(Sin, &[a]), true),
            Tan => (apply(Add, &[one, own_square]), false),
            Asin | Acos => {
                let rest = apply(Sub, &[one, square]);
                let slope = apply(Rsqrt, &[rest]);
                (apply(FiniteOrZero, &[slope]), function == Acos)
            }
            Atan => {
                let sum = apply(Add, &[one, square]);
                (apply(Div, &[one, sum]), false)
            }
            Sinh => (apply(Cosh, &[a]), false),
            Cosh => (apply(Sinh, &[a]), false),
            Tanh => (apply(Sub, &[one, own_square]), false),
            Exp => (this, false),
            Log => (apply(Div, &[one, a]), false),
            Log10 => (apply(Div, &[log10_e, a]), false),
            Sqrt => {
                let slope = apply(Div, &[half, this]);
                (apply(FiniteOrZero, &[slope]), false)
            }
            Rsqrt => {
                let ratio = apply(Div, &[this, a]);
                (apply(Mul, &[half, ratio]), true)
            }
            Abs => (apply(Sign, &[a]), false),
            _ => (one, function == Neg),
        };
        if negative { apply(Neg, &[slope]) } else { slope }
    }

    fn scaled(&mut self, rate: Rate, factor: Id) -> Rate {
        rate.map(|rate| self.apply(Mul, &[factor, rate]))
    }
}

/// The derivative of `function` at `a`, if it is one of those whose slope does not use their own value.
fn special_slope(symbols: &Symbols<'_>, function: Function, a: Id) -> Option<Id> {
    let (a, one) = (symbols.of(a), symbols.constant(1.0));
    let slope = match function {
        Log2 => symbols.constant(LOG2_E) / a,
        Log1p => one / (a + 1.0),
        Expm1 => a.apply(Exp),
        Exprel => a.apply(ExprelSlope),
        ExprelSlope => {
            let series = (a * 0.1 + 0.25) * a + 1.0 / 3.0;
            a.abs().lt(1e-3).select(series, (a.apply(Exp) - a.apply(ExprelSlope) * 2.0) / a)
        }
        Erf => (-(a * a)).apply(Exp) * FRAC_2_SQRT_PI,
        Lgamma => a.apply(Digamma),
        Digamma => trigamma(a, one),
        Asinh => one / a.with(Hypot, 1.0),
        Acosh => ((a - 1.0).apply(Rsqrt) * (a + 1.0).apply(Rsqrt)).apply(FiniteOrZero),
        Atanh => one / ((one - a) * (one + a)),
        _ => return None,
    };
    Some(slope.id)
}

/// The second derivative of `lgamma`, to about 1e-10. See Abramowitz and Stegun, 6.4.6, 6.4.7 and 6.4.12.
fn trigamma<'s, 'g>(x: Symbol<'s, 'g>, one: Symbol<'s, 'g>) -> Symbol<'s, 'g> {
    let positive = x.lt(0.0).select(one - x, x);
    let small = one / (positive + 10.0);
    let series = [-1.0 / 30.0, 0.0, 1.0 / 6.0, 0.5, 1.0]
        .iter()
        .fold(small * small * (1.0 / 42.0), |sum, &it| (sum + it) * small);
    let value = (0..10).fold(series, |sum, k| sum + (positive + f64::from(k)).with(Pow, -2.0));
    x.lt(0.0).select((x * PI).apply(Sin).with(Pow, -2.0) * (PI * PI) - value, value)
}
