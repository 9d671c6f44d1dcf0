//! Random expressions, against direct evaluation.

use clotilla::{Ensemble, Model, Real, Sweep};
use clotilla_tests::{Drivers, runner};
use proptest::prelude::*;
use proptest::strategy::ValueTree;

use crate::{On, everywhere, on_each, rows};

type Form = (&'static str, fn(f64, f64, f64) -> f64);

const FORMS: &[Form] = &[
    ("A + B", |a, b, _| a + b),
    ("A - B * C", |a, b, c| a - b * c),
    ("-A * B", |a, b, _| -a * b),
    ("A / B", |a, b, _| a / b),
    ("A / C - B / C", |a, b, c| a / c - b / c),
    ("A^B", |a, b, _| a.powf(b)),
    ("pow(A, 0.3)", |a, _, _| a.powf(0.3)),
    ("-A^2", |a, _, _| -(a * a)),
    ("A**-3", |a, _, _| a.powi(-3)),
    ("A / B^1.5", |a, b, _| a / b.powf(1.5)),
    ("A <= B", |a, b, _| f64::from(a <= b)),
    ("if(A > B, C, A)", |a, b, c| if a > b { c } else { a }),
    ("min(A, B)", |a, b, _| a.min(b)),
    ("max(A, B, C)", |a, b, c| a.max(b).max(c)),
    ("atan2(A, B)", |a, b, _| a.atan2(b)),
    ("sin(A)", |a, _, _| a.sin()),
    ("cos(A)", |a, _, _| a.cos()),
    ("tan(A)", |a, _, _| a.tan()),
    ("asin(A)", |a, _, _| a.asin()),
    ("acos(A)", |a, _, _| a.acos()),
    ("atan(A)", |a, _, _| a.atan()),
    ("sinh(A)", |a, _, _| a.sinh()),
    ("cosh(A)", |a, _, _| a.cosh()),
    ("tanh(A)", |a, _, _| a.tanh()),
    ("exp(A)", |a, _, _| a.exp()),
    ("log(A)", |a, _, _| a.ln()),
    ("log10(A)", |a, _, _| a.log10()),
    ("sqrt(A)", |a, _, _| a.sqrt()),
    ("abs(A)", |a, _, _| a.abs()),
    ("sign(A)", |a, _, _| if a == 0.0 { 0.0 } else { a.signum() }),
    ("floor(A)", |a, _, _| a.floor()),
];

#[derive(Clone, Debug)]
enum Tree {
    Name(usize),
    Number(f64),
    Apply(Form, Box<[Tree; 3]>),
}

impl Tree {
    fn any() -> impl Strategy<Value = Self> {
        let leaf =
            prop_oneof![3 => (0..2usize).prop_map(Self::Name), 1 => (-2.0..2.0).prop_map(Self::Number)];
        leaf.prop_recursive(3, 40, 3, |inner| {
            let operands = [inner.clone(), inner.clone(), inner];
            (prop::sample::select(FORMS), operands)
                .prop_map(|(form, operands)| Self::Apply(form, operands.into()))
        })
    }

    fn each_form() -> impl Iterator<Item = Self> {
        FORMS.iter().map(|&form| Self::Apply(form, [Self::Name(0), Self::Name(1), Self::Number(0.7)].into()))
    }

    fn text(&self) -> String {
        match self {
            Self::Name(name) => ["p", "q"][*name].into(),
            Self::Number(value) => format!("({value:e})"),
            Self::Apply((form, _), operands) => {
                let operands = ["A", "B", "C"].into_iter().zip(operands.iter());
                operands
                    .fold(format!("({form})"), |text, (mark, operand)| text.replace(mark, &operand.text()))
            }
        }
    }

    /// The expression's value, with each operation's result off by the relative `error`. NaN if any
    /// subexpression is far from 1 in size.
    fn value(&self, names: [f64; 2], error: f64) -> f64 {
        match self {
            Self::Name(name) => names[*name],
            Self::Number(value) => *value,
            Self::Apply((form, function), operands) => {
                let value = |(mark, operand): (_, &Self)| {
                    if form.contains(mark) { operand.value(names, -0.7 * error) } else { 1.0 }
                };
                let [a, b, c] = [('A', &operands[0]), ('B', &operands[1]), ('C', &operands[2])].map(value);
                let result = function(a, b, c) * (1.0 + error);
                if (a + b + c).is_finite() && result.abs() < 1e6 { result } else { f64::NAN }
            }
        }
    }
}

/// Solves for states that start as these expressions of `p` and `q`, and stay so.
fn evaluate<T: Real>(on: On<'_>, trees: &[Tree], points: &[[f64; 2]]) -> Ensemble<T> {
    let model = Model::builder().parameter("p", 0.0).parameter("q", 0.0);
    let model = (0..)
        .zip(trees)
        .fold(model, |model, (index, tree)| model.state(format!("s{index}"), tree.text(), 0.0));
    let [p, q] = [0, 1].map(|name| points.iter().map(|point| point[name]).collect::<Vec<_>>());
    on.solve(&Sweep::new(model.build().unwrap(), 0.0..0.0).list("p", p).list("q", q))
}

fn agree_with_direct_evaluation<T: Real>(on: On<'_>, epsilon: f64) {
    let mut runner = runner(1);
    let random = prop::collection::vec(Tree::any(), 150).new_tree(&mut runner).unwrap().current();
    let points = prop::collection::vec([-1.0..2.0, -1.0..2.0], 19).new_tree(&mut runner).unwrap().current();
    let (trees, mut compared) = (Tree::each_form().chain(random).collect::<Vec<_>>(), 0);
    for member in evaluate::<T>(on, &trees, &points).iter() {
        let names = ["p", "q"].map(|name| member.varied(name).unwrap().into());
        for (tree, found) in trees.iter().zip(member.states()) {
            let [right, above, below] = [0.0, 8.0, -8.0].map(|units| tree.value(names, units * epsilon));
            let tolerance = 100.0 * epsilon * (1.0 + right.abs());
            // Points where the expression magnifies rounding errors are not compared.
            if (above - right).abs() + (below - right).abs() < tolerance {
                assert!(
                    (found.into() - right).abs() < 4.0 * tolerance,
                    "{} at {names:?}: {found}, not {right}",
                    tree.text()
                );
                compared += 1;
            }
        }
    }
    assert!(compared > 1500, "{compared}");
}

fn agree_in_both_precisions(on: On<'_>) {
    agree_with_direct_evaluation::<f64>(on, f64::EPSILON);
    agree_with_direct_evaluation::<f32>(on, f32::EPSILON.into());
}

#[test]
fn the_host_and_a_real_driver_agree_with_direct_evaluation() {
    everywhere(agree_in_both_precisions);
}

#[test]
fn so_does_the_back_end_for_gpus() {
    on_each(Drivers::Oclgrind(64), agree_in_both_precisions);
}

#[test]
fn no_function_lets_a_member_be_changed_by_its_neighbours() {
    fn check<T: Real>(on: On<'_>) {
        let trees: Vec<_> = Tree::each_form().collect();
        let alone = &rows(evaluate::<T>(on, &trees, &[[0.3, 0.3]]).chunks())[0];
        for neighbour in [0.0, f64::INFINITY, f64::NAN, 1e20, -1.0] {
            let points: Vec<_> =
                (0..70).map(|member| [if member % 3 == 1 { 0.3 } else { neighbour }; 2]).collect();
            for row in rows(evaluate::<T>(on, &trees, &points).chunks()).iter().skip(1).step_by(3) {
                assert_eq!(row[1..], alone[1..], "beside {neighbour}");
            }
        }
    }
    everywhere(|on| {
        check::<f32>(on);
        check::<f64>(on);
    });
}
