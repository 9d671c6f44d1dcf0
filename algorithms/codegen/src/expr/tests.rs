//! Parsing, simplifying and differentiating, against direct evaluation.

use clotilla_input::{InputError, InputErrorKind, Key};
use proptest::prelude::*;

use super::*;
use crate::Function;

const XY: Group = Group(0);

fn build(text: &str) -> Result<(Graph, Id), InputError> {
    let mut graph = Graph::default();
    let mut scope = Scope::default();
    let nodes = [0, 1].map(|index| graph.input(Input::Variable(XY, index)));
    scope.add_node("x", nodes[0]);
    scope.add_node("σ", nodes[1]);
    scope.add("v", Shape::dense(&[2]), Values::Nodes(nodes.into()));
    scope.add("m", Shape::dense(&[2, 3]), Values::Constants(vec![1.0, 0.0, 2.0, 3.0, 4.0, 0.5]));
    let id = Parsed::new(text, Key::of(&["e"]))?.build(&mut graph, &scope, &mut Budget::default())?;
    Ok((graph, id))
}

fn evaluate(graph: &Graph, output: Id, states: [f64; 2]) -> f64 {
    evaluate_with(graph, output, states, f64::NAN)
}

fn evaluate_with(graph: &Graph, output: Id, states: [f64; 2], parameter: f64) -> f64 {
    let mut values = Vec::<f64>::new();
    for node in &graph.nodes {
        values.push(match *node {
            Node::Constant(bits) => f64::from_bits(bits),
            Node::Input(Input::Variable(XY, index)) => states[index],
            Node::Input(Input::Parameter(_)) => parameter,
            Node::Apply(function, operands) => function.evaluate(operands.map(|id| values[id.0])),
            _ => unreachable!(),
        });
    }
    values[output.0]
}

fn expressions() -> impl Strategy<Value = String> {
    let leaf = prop::sample::select(vec!["x", "σ", "0.7", "2", "(x - σ)", "(σ - x)"]).prop_map(String::from);
    leaf.prop_recursive(4, 24, 3, |inner| {
        let forms = "A+B A-B A*B A/B -A A^B A^3 A^-2 A^1.5 A/B^2.5 A/sqrt(B) A/B+C/B atan2(A,B) min(A,B) max(A,B,C) \
            if(A<B,C,A) sin(A) cos(A) tan(A) asin(A) acos(A) atan(A) sinh(A) cosh(A) tanh(A) exp(A) log(A) \
            log10(A) sqrt(A) abs(A) sign(A) floor(A) ceil(A) round(A) log2(A) log1p(A) expm1(A) exprel(A) \
            hypot(A,B) erf(A) lgamma(A) asinh(A) acosh(A) atanh(A) A&&B A||B !A";
        (prop::sample::select(forms.split(' ').collect::<Vec<_>>()), [inner.clone(), inner.clone(), inner])
            .prop_map(|(form, [a, b, c])| format!("({})", form.replace('A', &a).replace('B', &b).replace('C', &c)))
    })
}

#[test]
fn operators_bind_as_in_mathematics() {
    let cases = [
        ("-x^2", -9.0),
        ("2^3^2", 512.0),
        ("2**-1", 0.5),
        ("1/2", 0.5),
        ("8 / 2 / 2", 2.0),
        ("1 - x - σ", -7.0),
        ("x * -σ + +1", -14.0),
        ("x + 1 > σ - 2", 1.0),
        ("if(x >= σ, 1, 2) + (x != 3)", 2.0),
        ("max(1, σ, x) + .5e1 + 2. + 1E-1", 12.1),
        ("cos(pi)", -1.0),
        ("(x && σ) + 2 * (x - 3 || σ) + 4 * (x > 4 || x < 0)", 3.0),
        ("x > 2 || x > 4 && σ < 0", 1.0),
        ("!x + 2 * !(x > σ) + 4 * !!σ + 8 * (x != !σ)", 14.0),
        ("sum(i > 0 && v[i - 1] > 4 for i in 0..3)", 1.0),
        ("mod(σ, x) + 10 * mod(-σ, x) + 100 * mod(σ, -x) + 1000 * mod(-1, 4)", 2912.0),
    ];
    for (text, expected) in cases {
        let (graph, id) = build(text).unwrap();
        assert_eq!(evaluate(&graph, id, [3.0, 5.0]), expected, "{text}");
    }
}

#[test]
fn ranges_are_written_out() {
    let cases = [
        ("v[m[0, 0]] - v[mod(-2, 2)]", 2.0),
        ("sum(m[1, i] * v[i] for i in 0..2)", 29.0),
        ("prod(v[i] + j for i in 0..2, j in -1..i)", 2.0 * 4.0 * 5.0),
        ("sum(sum(x for j in 0..i) for i in 0..4) + sum(i for i in 1..3 for j in 0..2)", 24.0),
        (
            "min(v[i] for i in 0..2) + max(-v[i] for i in 0..2) + max(min(x for j in 0..i) < 9 for i in 0..2)",
            1.0,
        ),
        ("sum(x for i in 3..3) + prod(x for i in 2..0)", 1.0),
        ("max(x for i in 0..0)", f64::NEG_INFINITY),
        ("sum(if(i > 0, v[i - 1], 7) for i in 0..3)", 15.0),
        ("sum(v[v] * x for v in 0..2, x in 2..3) + x", 19.0),
        ("sum(for * in for for in 1..3, in in for..3)", 7.0),
        ("v[sum(i for i in 0..2)]", 5.0),
    ];
    for (text, expected) in cases {
        let (graph, id) = build(text).unwrap();
        assert_eq!(evaluate(&graph, id, [3.0, 5.0]), expected, "{text}");
    }
    let (graph, id) = build("sum(m[0, i] * sin(v[i]) / x for i in 0..2)").unwrap();
    assert_eq!(graph.inputs(&[id]), [Input::Variable(XY, 0)]);
}

#[test]
fn mistakes_are_named_and_placed() {
    let cases = [
        ("", "offset 0: expected a number, a name or `(`, found the end"),
        ("2x", "offset 1: expected an operator, found `x`"),
        ("(x + 1", "offset 6: expected an operator or `)`, found the end"),
        ("x − 1", "offset 2: expected an operator, found `−` (U+2212)"),
        ("1.2.3", "offset 0: `1.2.3` is not a finite number"),
        ("1 + X", "offset 4: unknown name `X`; did you mean `x`?"),
        ("ln(x)", "offset 0: unknown function `ln`; did you mean `log`?"),
        (
            "1 + sum(v[i] for i in 0..3)",
            "offset 8: `v[2]` is out of range at i = 2: `v` has the elements `v[0]` to `v[1]`",
        ),
        ("if(x > 0, v[-1], 0)", "offset 10: `v[-1]` is out of range: `v` has the elements `v[0]` to `v[1]`"),
        ("if(1, 0, w[0])", "offset 9: unknown name `w`"),
        ("v[1 / 2]", "offset 0: an index of `v` is 0.5, which is not a whole number"),
        ("v[x]", "offset 2: `x` is not a constant, and only constants and indices can be used here"),
        ("m[1]", "offset 0: `m` takes 2 indices, not 1: `m` has the elements `m[0,0]` to `m[1,2]`"),
        ("m[0][1]", "offset 4: several indices go in one pair of brackets, as in `u[i, j]`"),
        ("sum(x for i in 0:2)", "offset 16: expected `..`, as in `0..n`, found `:`"),
        ("abs(x for i in 0..2)", "offset 0: `for` goes with sum, prod, min or max, and not with `abs`"),
        ("x > 0 and x < 1", "offset 6: expected an operator, found `and`; write `&&`"),
        ("atan2(x)", "offset 0: `atan2` takes 2 arguments, not 1"),
        ("0 < x < 1", "offset 6: comparisons do not chain; write `a < b && b < c`"),
    ];
    for (text, expected) in cases {
        assert_eq!(build(text).unwrap_err().to_string(), format!("e, at {expected}"));
    }
}

#[test]
fn nesting_is_limited_but_length_is_not() {
    let nested = |depth| format!("{}x{}", "(".repeat(depth), ")".repeat(depth));
    assert!(build(&nested(100)).is_ok());
    for text in [
        nested(101),
        "-".repeat(1 << 20),
        "x^".repeat(1 << 20),
        "x&&".repeat(1 << 20),
        "!".repeat(1 << 20),
        "sin(".repeat(1 << 20),
        "v[".repeat(1 << 20),
        "sum(1 for i in ".repeat(1 << 16),
    ] {
        assert_eq!(build(&text).unwrap_err().kind(), InputErrorKind::Limit);
    }
    let (mut graph, id) = build(&vec!["x"; 50_000].join("+")).unwrap();
    assert_eq!(Routine::new(&mut graph, &[id]).operations(), 49_999);
}

#[test]
fn two_bodies_share_one_root_and_need_no_division() {
    let (mut graph, id) = build("(x - σ) / ((x - σ)^2 + 1)^1.5 + 2 * (σ - x) / ((σ - x)^2 + 1)^1.5").unwrap();
    let cheap = graph.reduce_strength(&[id]);
    let count = |wanted| {
        graph
            .needed(&cheap)
            .iter()
            .filter(|&&id| matches!(graph.node(id), Node::Apply(f, _) if f == wanted))
            .count()
    };
    assert_eq!([Function::Rsqrt, Function::Div, Function::Pow].map(count), [1, 0, 0]);
}

#[test]
fn an_enclosure_is_tight_where_each_variable_occurs_once() {
    let cases = [
        ("x^2", [0.0, 4.0]),
        ("1 / (3 + x)", [0.2, 0.5]),
        ("sqrt(x) - 1", [-1.0, 2f64.sqrt() - 1.0]),
        ("-2 * x^3", [-16.0, 2.0]),
        ("1 / x", [f64::NEG_INFINITY, f64::INFINITY]),
        ("sign(x) * floor(x + 2)", [f64::NEG_INFINITY, f64::INFINITY]),
    ];
    for (text, expected) in cases {
        let (mut graph, id) = build(text).unwrap();
        let enclosure = graph.enclose(&[id], |input| Some([input, Input::Variable(XY, 1)]));
        assert_eq!(enclosure.bounds[0].map(|bound| evaluate(&graph, bound, [-1.0, 2.0])), expected, "{text}");
    }
}

#[test]
fn special_functions_have_derivatives_and_enclosures_of_those() {
    let seed = |graph: &mut Graph, _| Some(graph.constant(1.0));
    let (mut graph, mut id) = build("exprel(x)").unwrap();
    // The n-th derivative at 0 is 1 / (n + 1).
    for (at_zero, next) in [(0.5, 1.0 / 3.0), (1.0 / 3.0, 0.25)] {
        id = graph.derive(&graph.needed(&[id]), &[id], seed)[0].unwrap();
        for x in [0.0, 1e-300, -1e-12, 1e-9] {
            assert!((evaluate(&graph, id, [x; 2]) - (at_zero + next * x)).abs() < 2e-16, "at {x}");
        }
    }
    let functions =
        "exprel(x) lgamma(x) erf(x) asinh(x) acosh(x+9) atanh(x/9) log1p(x+9) log2(x+9) expm1(x) hypot(x,2)";
    for text in functions.split(' ') {
        let (mut graph, mut id) = build(text).unwrap();
        for order in 0..2 {
            let rate = graph.derive(&graph.needed(&[id]), &[id], seed)[0];
            let bounds = graph.enclose(&[id], |input| Some([input, Input::Variable(XY, 1)])).bounds[0];
            for x in [-7.7, -2.4, -0.51, -0.3, 0.2, 0.499_999, 1.4, 7.0] {
                let [below, above] = [x - 1e-5, x + 1e-5].map(|x| evaluate(&graph, id, [x; 2]));
                // A derivative that is guarded at a singularity has none of its own.
                if let Some(slope) = rate.map(|rate| evaluate(&graph, rate, [x; 2])) {
                    assert!(
                        ((above - below) / 2e-5 - slope).abs() < 1e-7 * (1.0 + slope.abs()),
                        "{text} at {x}"
                    );
                }
                let [low, high] = bounds.map(|bound| evaluate(&graph, bound, [x - 0.1, x + 0.1]));
                assert!(low <= below && below <= high && (high - low).is_finite(), "{text} at {x}");
            }
            id = rate.or((order == 1).then_some(id)).unwrap();
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn derivatives_agree_with_finite_differences(text in expressions(), x in 0.1..0.9f64, y in 1.1..1.9f64) {
        let (mut graph, id) = build(&text).unwrap();
        let seed = |graph: &mut Graph, input| (input == Input::Variable(XY, 0)).then(|| graph.constant(1.0));
        let rate = graph.derive(&graph.needed(&[id]), &[id], seed)[0];
        let difference = |h: f64| (evaluate(&graph, id, [x + h, y]) - evaluate(&graph, id, [x - h, y])) / (2.0 * h);
        let (coarse, fine, symbolic) = (difference(1e-4), difference(1e-5), rate.map_or(0.0, |id| evaluate(&graph, id, [x, y])));
        // Only where the differences agree with each other, and no operand is out of its domain.
        let defined = graph.needed(&[id]).into_iter().all(|id| evaluate(&graph, id, [x, y]).abs() < 1e4);
        if defined && (coarse - fine).abs() < 1e-5 * (1.0 + fine.abs()) {
            prop_assert!((symbolic - fine).abs() < 1e-5 * (1.0 + fine.abs()), "{symbolic} against {fine}");
        }
    }

    #[test]
    fn an_enclosure_holds_every_value_in_its_range(text in expressions(), x in -2.0..2.0f64, width in 0.0..2.0f64, y in -2.0..2.0f64) {
        let (mut graph, id) = build(&text).unwrap();
        // The second variable stands for the upper end, so the expression's own is made a parameter.
        let id = graph.rename_inputs(&[id], |input| if input == Input::Variable(XY, 1) { Input::Parameter(0) } else { input })[0];
        let enclosure = graph.enclose(&[id], |input| (input == Input::Variable(XY, 0)).then_some([input, Input::Variable(XY, 1)]));
        let [low, high] = enclosure.bounds[0].map(|bound| evaluate_with(&graph, bound, [x, x + width], y));
        for point in (0..=16).map(|step| x + width * f64::from(step) / 16.0) {
            let values = graph.needed(&[id]).into_iter().map(|id| evaluate_with(&graph, id, [point; 2], y));
            if values.into_iter().all(|value| value.abs() < 1e4) {
                let value = evaluate_with(&graph, id, [point; 2], y);
                prop_assert!(!(value < low - 1e-9 || value > high + 1e-9), "{value} at {point} is outside {low} to {high}");
            }
        }
    }

    #[test]
    fn no_text_makes_the_parser_panic(text in "([-+*/^()<>=!&|,. xσe0-9a-z_−\u{0}]|v\\[|\\]|sum\\(| for i in |\\.\\.){0,24}") {
        if let Err(error) = build(&text) {
            prop_assert!(!error.message().is_empty());
        }
    }
}

#[test]
fn exponentials_share_a_call_only_where_that_keeps_their_range_and_accuracy() {
    let cases = [
        ("exp(-(x + 65) / 80) + exp(-(x + 65) / 20) + exp(-(x + 60) / 20) + exp(-(x + 65) / 18)", 2),
        ("(x + 40) / (1 - exp(-(x + 40) / 10)) + 1 / (1 + exp(-0.1 * x - 3.5))", 1),
        ("exp(3 - x) * exp(-x) + σ * exp(1 - 3 * x)", 1),
        ("x / (exp(x) - 1) + exp(x - 1)", 2),
        ("exp(x) + exp(x + 300) + exp(5 * x) + exp(-x) + exp(x + σ)", 5),
    ];
    for (text, calls) in cases {
        let (mut graph, id) = build(text).unwrap();
        let shared = graph.share_exponentials(&[id]);
        let is_call = |id: &&Id| matches!(graph.node(**id), Node::Apply(Function::Exp, _));
        assert_eq!(graph.needed(&shared).iter().filter(is_call).count(), calls, "{text}");
        for x in [-9000.0, -709.5, -236.0, -70.0, -39.9, -1e-9, 0.3, 50.0, 709.5, 9000.0] {
            let [found, right] = [shared[0], id].map(|id| evaluate(&graph, id, [x, 0.7]));
            let tolerance = (8.0 + 4.0 * x.abs()) * f64::EPSILON * right.abs() + f64::MIN_POSITIVE;
            assert!(
                found == right || (found - right).abs() <= tolerance,
                "{text} at {x}: {found}, not {right}"
            );
        }
    }
}
