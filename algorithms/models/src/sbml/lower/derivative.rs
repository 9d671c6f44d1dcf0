//! Derivatives of sums, products and quotients, which is what conversions and concentrations are made of.

use crate::sbml::math::{Math, Term};

/// The most factors of a product that may vary.
const FACTORS: usize = 8;

/// The derivative of `math`, where `of_leaf` gives that of each term with no operands. There is none if
/// something that varies is inside another kind of term.
pub(super) fn derivative(math: &Math, of_leaf: &mut impl FnMut(Term) -> Math) -> Option<Math> {
    let (operands, mut slopes) = (math.operands(), Vec::new());
    if operands.is_empty() {
        return Some(of_leaf(math.term()));
    }
    for operand in operands {
        slopes.push(derivative(operand, of_leaf)?);
    }
    combine(math, slopes)
}

/// The derivative of `math`, from the `slopes` of its operands.
fn combine(math: &Math, slopes: Vec<Math>) -> Option<Math> {
    let (operands, is_zero) = (math.operands(), |slope: &Math| slope.value() == Some(0.0));
    let sum = |terms: Vec<Math>| Math::join("+", terms.into_iter().filter(|it| !is_zero(it)).collect(), 0.0);
    Some(match (math.term(), operands, &slopes[..]) {
        _ if slopes.iter().all(is_zero) => Math::number(0.0),
        (Term::Infix("+"), ..) => sum(slopes),
        (Term::Infix("-") | Term::Prefix("-"), ..) => Math::new(math.term(), slopes),
        (Term::Infix("*"), ..) if slopes.iter().filter(|it| !is_zero(it)).count() <= FACTORS => {
            let term = |(place, slope): (usize, &Math)| {
                let others = [&operands[..place], &operands[place + 1..]].concat();
                slope.clone().times(Math::join("*", others, 1.0))
            };
            sum(slopes.iter().enumerate().filter(|(_, slope)| !is_zero(slope)).map(term).collect())
        }
        (Term::Infix("/"), [_, divisor], [top, bottom]) if is_zero(bottom) => {
            top.clone().over(divisor.clone())
        }
        (Term::Infix("/"), [_, divisor], [top, bottom]) => {
            top.clone().infix("-", math.clone().times(bottom.clone())).over(divisor.clone())
        }
        _ => return None,
    })
}
