//! Users' own functions and the logic operators, against the same models written out.

use clotilla::InputErrorKind::*;
use clotilla::{Model, Sweep};

use crate::{assert_near, assert_refused, assert_survives_serde, definition, on_host, only, rows};

const CHAIN: &str = r#"[constants]
n = "twice(1)"
two = 2
[functions]
"twice(x)" = "two * x"
"hill(x, half, n)" = "x^n / (half^n + x^n)"
"left(i)" = "if(i > 0, v[i - 1], inflow)"
"total(scale)" = "sum(scale * twice(v[i]) for i in 0..n)"
"sin(t)" = "t + k"
[parameters]
k = "twice(0.25)"
[states]
"v[i in 0..n]" = "sin(i)"
[let]
inflow = "hill(t, k, 2)"
[equations]
"v[i in 0..n]" = "left(i) - hill(v[i], total(i + 1), 3)"
[solve]
time = [0, "twice(n)"]
[[events]]
name = "full"
when = "twice(v[0]) - 4"
set = { "v[0]" = "hill(v[0], 1, 1)" }
[output]
summaries = { top = "max(total(t))" }
"#;

const WRITTEN_OUT: &str = r#"[parameters]
k = 0.5
[states]
a = "k"
b = "1 + k"
[let]
inflow = "t^2 / (k^2 + t^2)"
[equations]
a = "inflow - a^3 / ((2 * a + 2 * b)^3 + a^3)"
b = "a - b^3 / ((2 * (2 * a) + 2 * (2 * b))^3 + b^3)"
[solve]
time = [0, 4]
[[events]]
name = "full"
when = "2 * a - 4"
set = { a = "a / (1 + a)" }
[output]
summaries = { top = "max(t * (2 * a) + t * (2 * b))" }
"#;

#[test]
fn a_function_means_its_body_wherever_it_is_called() {
    let [sweep, flat, changed] = [CHAIN, WRITTEN_OUT, &CHAIN.replace("t + k", "t + 2 * k")]
        .map(|text| Sweep::<f64>::from_toml(text).unwrap());
    assert_ne!(definition(&sweep), definition(&changed));
    on_host(|on| {
        let [found, right, other] =
            [&sweep, &flat, &changed].map(|sweep| rows(on.solve(sweep).chunks()).concat());
        assert_ne!(found, other);
        assert_eq!(found.len(), right.len());
        for (found, right) in found.into_iter().zip(right).filter(|(found, right)| found != right) {
            assert!(right > u64::from(u32::MAX), "the counts {found} and {right} differ");
            assert_near(f64::from_bits(found), f64::from_bits(right), 1e-9);
        }
        assert_survives_serde(on, &sweep);
    });
}

#[test]
fn mistakes_in_functions_are_placed() {
    assert_refused(
        CHAIN,
        &[
            ("t + k", "sin(t)", Cycle, 9, "calls itself: sin → sin"),
            ("two * x", "total(x)", Cycle, 5, "calls itself: twice → total → twice"),
            ("two = 2", "two = \"twice(1)\"", Cycle, 5, "twice → two → twice"),
            ("t + k", "t + kk", Unknown, 9, "did you mean `k`"),
            ("t + k", "t + i", Unknown, 9, "unknown name `i`"),
            ("t + k", "t[0]", Shape, 9, "an argument, not an array"),
            ("hill(t, k, 2)", "hill(t, k)", Invalid, 15, "`hill` takes 3 arguments, not 2"),
            ("hill(t, k, 2)", "hil(t, k, 2)", Unknown, 15, "did you mean `hill`"),
            ("hill(t, k, 2)", "hill", Unknown, 15, "as in `hill(x, half, n)`"),
            ("hill(t, k, 2)", "left(0)", Cycle, 15, "inflow → inflow"),
            ("left(i) -", "left(t) -", Invalid, 17, "in the function `left`: `i` is not a constant"),
            ("left(i) -", "left(i + 2) -", Shape, 17, "`v[2]` is out of range at i = 1"),
            ("twice(0.25)", "total(1)", Invalid, 11, "`v` is not a constant"),
            ("\"sin(t)\"", "sin", Syntax, 9, "expected the arguments"),
            ("\"sin(t)\"", "\"sin(t, t)\"", Duplicate, 9, "given twice"),
            ("\"sin(t)\"", "\"twice(t)\"", Duplicate, 9, "a function already"),
            ("0..n)\"", "0..1e12)\"", Limit, 17, "takes the model past"),
        ],
    );
}

#[test]
fn calls_are_limited_by_what_they_expand_to() {
    let chain = |count: usize, body: &str, rate: &str| {
        let link = |model: clotilla::ModelBuilder, n: usize| {
            model.function(format!("f{n}(x)"), body.replace('g', &format!("f{}", n - 1)))
        };
        (1..=count).fold(Model::builder().function("f0(x)", "x * x"), link).state("y", 0.0, rate).build()
    };
    assert!(chain(40, "g(x) + 1", "f40(y)").is_ok());
    // An argument is built once, however often the body names it.
    assert!(chain(0, "", &format!("{}y{}", "f0(".repeat(60), ")".repeat(60))).is_ok());
    for (count, body) in [(40, "g(x) + g(x + 1)"), (2000, "g(x)")] {
        assert_eq!(chain(count, body, "y").unwrap_err().kind(), Limit, "{body}");
    }
}

#[test]
fn logic_switches_exactly() {
    let model = Model::builder()
        .state("x", 0.0, 1)
        .state("pulse", 0.0, "1e6 * (t > 3 && t < 3.000001)")
        .state("window", 0.0, "1e3 * (x > 5 && !(x >= 5.001) || x > 9.999)");
    on_host(|on| {
        let ensemble = on.solve(&Sweep::<f64>::new(model.build().unwrap(), 0.0..10.0));
        only(&ensemble)
            .states()
            .zip([10.0, 1.0, 2.0])
            .for_each(|(found, right)| assert_near(found, right, 1e-8));
    });
}
