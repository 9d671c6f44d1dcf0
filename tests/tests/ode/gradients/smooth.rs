//! Gradients where nothing jumps.

use clotilla::{Method, Model, Precision, Rescue, Status, Sweep};
use clotilla_tests::runner;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use super::{Case, all_methods, builds_all, check, on_chosen_devices};
use crate::{ADAPTIVE, On, assert_near, on_host, only, rows};

/// Every operator and function, of `A` and `B`. Each is defined for any arguments of moderate size.
const TERMS: [&str; 44] = [
    "A + B",
    "A - B",
    "A * B",
    "A / (2 + B^2)",
    "(1.5 + sin(A))^B",
    "pow(1 + A^2, 0.3)",
    "2^A",
    "-A^3",
    "cos(A)",
    "tan(0.5 * tanh(A))",
    "asin(0.8 * sin(A))",
    "acos(0.8 * cos(A))",
    "atan(A)",
    "atan2(A, 2 + sin(B))",
    "sinh(A)",
    "cosh(A)",
    "exp(-A^2)",
    "log(1 + A^2)",
    "log10(2 + A^2)",
    "log2(2 + A^2)",
    "log1p(A^2)",
    "expm1(sin(A))",
    "exprel(A)",
    "sqrt(1 + A^2)",
    "hypot(A, 2 + sin(B))",
    "erf(A)",
    "lgamma(2 + A^2)",
    "asinh(A)",
    "acosh(2 + A^2)",
    "atanh(0.8 * sin(A))",
    "hill(1 + A^2, 2 + sin(B))",
    "ramp(A)",
    "abs(A - 0.55)",
    "min(A, B)",
    "max(A, 0.6)",
    "sign(CLOCK - 0.5) * A",
    "floor(2 * CLOCK) * A",
    "ceil(2 * CLOCK + 0.1) * A",
    "round(2 * CLOCK) * A",
    "mod(CLOCK, 0.37) * A",
    "if(CLOCK > 0.4 && !(CLOCK >= 0.8), A, B)",
    "(CLOCK < 0.3 || CLOCK > 0.7) * A",
    "stairs(CLOCK) * A",
    "ramp(CLOCK) * A",
];

/// Draws random models from one seed.
struct Models(TestRunner);

impl Models {
    fn draw<S: Strategy>(&mut self, values: S) -> S::Value {
        values.new_tree(&mut self.0).unwrap().current()
    }

    fn choose<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.draw(0..choices.len())]
    }

    /// `term`, of random arguments. A switch's clock only rises, so that no member slides along it.
    fn fill(&mut self, term: &str) -> String {
        let arguments = ["x", "y", "(a * z)", "(x - b)", "(y * z)", "(b * t)"];
        let clock = self.choose(&["clock", "(a * t)", "(t + 0.1 * b)", "(b * t^2 + 0.05)"]);
        let [first, second] = [0..3, 3..6].map(|some| self.choose(&arguments[some]));
        let (first, second) = if self.draw(0..3) == 0 { (second, first) } else { (first, second) };
        term.replace("CLOCK", clock).replace('A', first).replace('B', second)
    }

    /// A model that has these four terms. One is in a constraint if it `is_constrained`.
    fn model(&mut self, terms: [&str; 4], is_constrained: bool) -> String {
        let [first, second, third, fourth] = terms.map(|term| self.fill(term));
        let (z, method) = match is_constrained {
            true => (format!("[constraints]\nz = '4 * z - 0.3 * ({third}) - y'"), "method = 'rodas5p'"),
            false => (format!("z = '0.4 * ({third}) - z'"), ""),
        };
        format!(
            "[parameters]\na = 1\nb = 1\n[states]\nx = 1\ny = 'a / 2'\nz = 0.3\nclock = 0.02\n\
             [functions]\n'hill(u, n)' = 'u^n / (1 + u^n)'\n\
             [tables]\nramp = {{ x = [-1, 0.35, 0.65, 2], y = [0, 1, -1, 0.5] }}\n\
             stairs = {{ x = [0, 0.25, 0.6], y = [1, -1, 0.5], between = 'step' }}\n\
             [equations]\nclock = '0.9 + 0.1 * sin(b * x)'\nx = '0.5 * ({first}) - a * x'\n\
             y = 'x * sin({second}) - y + 0.2 * ({fourth})'\n{z}\n\
             [solve]\ntime = [0, 1]\n{method}\n[output]\nsave_at = [0.47]\nvalues = {{ v = '{fourth}' }}\n\
             summaries = {{ area = 'integral({second})' }}\n"
        )
    }
}

#[test]
fn random_models_of_every_function_agree_with_differences_by_every_method() {
    let rounds = if builds_all() { 20 } else { 2 };
    on_host(|on| {
        let mut models = Models(runner(1));
        for round in 0..rounds {
            let terms = models.draw(proptest::strategy::Just(TERMS.to_vec()).prop_shuffle());
            for &terms in terms.as_chunks().0 {
                let by = ["a", "b", "x"].map(|name| (name, models.draw(0.7..1.3)));
                let text = models.model(terms, round % 2 == 1);
                Case::new(on, &text, "x y z v area", &by).check(on, &all_methods(&text), 1e-5);
            }
        }
    });
}

#[test]
fn a_stiff_step_has_its_full_order_through_guarded_derivatives() {
    // With a wrong second derivative, the sensitivity would converge only as the first power of the step.
    on_host(|on| {
        for term in ["sqrt(y)", "hypot(y, k)", "acosh(1 + y)", "asin(y / 4)", "atan2(y, k)", "y^k"] {
            let model =
                Model::builder().parameter("k", 0.7).state("y", 1.0, format!("k * {term} - 2")).build();
            let sweep = Sweep::<f64>::new(model.unwrap(), 0.0..0.3).gradients(["y"], ["k"]);
            let gradient = |sweep: Sweep<f64>| only(&on.solve(&sweep)).gradient("y", "k").unwrap();
            let right = gradient(sweep.clone().method(Method::Vern7).rtol(1e-13).atol(1e-15));
            assert_near(gradient(sweep.method(Method::Rodas5p).dt(0.005)), right, 1e-9);
        }
    });
}

#[test]
fn a_state_at_rest_has_the_right_gradient() {
    let model = Model::builder().parameter("k", 0.0).state("x", 0.0, "v").state("v", 0.0, "k - 400 * x");
    let sweep = Sweep::<f64>::new(model.build().unwrap(), 0.0..3.0).rtol(1e-8).atol(1e-11);
    on_chosen_devices(|on| {
        for method in [Method::Tsit5, Method::Rodas5p] {
            let ensemble = on.solve(&sweep.clone().method(method).gradients(["x"], ["k", "x"]));
            assert_eq!(only(&ensemble).state("x"), Some(0.0));
            assert_near(only(&ensemble).gradient("x", "k").unwrap(), (1.0 - 60f64.cos()) / 400.0, 1e-8);
            assert_near(only(&ensemble).gradient("x", "x").unwrap(), 60f64.cos(), 1e-6);
        }
    });
}

#[test]
fn the_gradient_by_a_large_parameter_is_not_lost_below_the_tolerance() {
    let model = Model::builder().parameter("k", 1e12).state("x", 0.0, "(k / 1e12 - 1) * cos(20 * t)");
    let sweep = Sweep::<f64>::new(model.build().unwrap(), 0.0..3.0).gradients(["x"], ["k"]);
    on_host(|on| {
        assert_near(only(&on.solve(&sweep)).gradient("x", "k").unwrap() * 1e12, 60f64.sin() / 20.0, 1e-6)
    });
}

#[test]
fn a_gradient_that_decays_to_rounding_does_not_stall_single_precision() {
    let model = Model::builder().parameter("a", 5e3).parameter("b", 50.0).state("y", 0.0, "b * (a - y)");
    let sweep = Sweep::<f32>::new(model.build().unwrap(), 0.0..10.0).gradients(["y"], ["a", "b"]);
    on_host(|on| {
        for method in [Method::Tsit5, Method::Rodas5p] {
            let ensemble = on.solve(&sweep.clone().method(method));
            assert!(only(&ensemble).steps() < 1_000, "{:?}", only(&ensemble));
            assert_near(only(&ensemble).gradient("y", "a").unwrap(), 1.0, 1e-4);
        }
    });
}

#[test]
fn a_function_that_levels_off_at_infinity_has_a_gradient() {
    let text = "[parameters]\nK = 1\nn = 2.5\nw = 1\n[states]\nx = 0\ny = 0\n[discrete]\nlast = -inf\n[equations]\n\
        x = '1 + exp((last - t) / w)'\ny = '1 / (1 + (K / x)^n) + 1 / (1 + exp(2000 * w * (2 - x))) + exp(-K / x)'\n\
        [solve]\ntime = [0, 1]\n";
    on_host(|on| {
        Case::new(on, text, "y", &[("K", 0.5), ("n", 2.5), ("w", 1.0)]).check(on, &ADAPTIVE[..3], 1e-5)
    });
}

const ROBERTSON: &str = "[parameters]\nk1 = 0.04\nk2 = 3e7\nk3 = 1e4\n[states]\na = 1\nb = 0\nc = 0\n[equations]\n\
    a = 'k3 * b * c - k1 * a'\nb = 'k1 * a - k3 * b * c - k2 * b^2'\nc = 'k2 * b^2'\n\
    [solve]\ntime = [0, 400]\nmethod = 'rodas5p'\n[output.values]\nlog_a = '1e8 * log(a)'\n";

#[test]
fn stiff_kinetics_and_their_constrained_form_take_few_more_steps() {
    let constrained = ROBERTSON.replace("c = 'k2 * b^2'", "[constraints]\nc = 'a + b + c - 1'");
    on_chosen_devices(|on| {
        for text in [ROBERTSON, &constrained] {
            let case = Case::new(on, text, "log_a c", &[("k1", 0.04), ("k2", 3e7), ("k3", 1e4), ("a", 1.0)]);
            assert_eq!(case.faults(on, &case.with_gradients(), 1e-4), [""; 0]);
            let steps = |sweep| only(&On { id: "host", ..on }.solve(sweep)).steps();
            assert!(steps(&case.with_gradients()) < 3 * steps(&case.sweep));
        }
    });
}

#[test]
fn coupled_constraints_have_gradients_from_a_poor_guess() {
    let text = "[parameters]\np = 1\n[states]\nx = 0\nu = 3\nw = 3\n[equations]\nx = 'p + 0.1 * u'\n\
        [constraints]\nu = 'u * cos(x) + w * sin(x) - p'\nw = 'w^3 + w * cos(x) * 9 - 9 * u * sin(x) - t'\n\
        [solve]\ntime = [0, 1.2]\nmethod = 'rodas5p'\n[output]\nsave_at = [0, 0.5]\n";
    on_host(|on| check(on, text, "x u w", &[("p", 0.9), ("x", 0.1), ("u", 3.0)]));
}

#[test]
fn gradients_are_rescued_reduced_and_the_same_in_any_chunks() {
    let model = Model::builder().parameter("k", 1.0).state("y", 1.0, "-k * (y - 2)").build().unwrap();
    let sweep =
        (Sweep::<f32>::new(model, 0.0..1.0).rtol(1e-5).atol(1e-7).max_steps(200).vary("k", [1.0, 1e5]))
            .summary("area", "integral(y)")
            .gradients(["y", "area"], ["k", "y"])
            .rescue(Rescue::new().method(Method::Rodas5p).precision(Precision::F64));
    on_chosen_devices(|on| {
        let ensemble = on.solve(&sweep);
        for (member, k) in ensemble.iter().zip([1.0, 1e5f64]) {
            assert_eq!((member.status(), member.was_rescued()), (Status::Ok, k > 1.0));
            assert_near(member.gradient("y", "k").unwrap(), (-k).exp(), 1e-4);
            assert_near(f64::from(member.gradient("area", "y").unwrap()) * k, -(-k).exp_m1(), 1e-3);
        }
        assert_eq!(rows(on.solve_in_parts(&sweep, 1, 1.0).chunks()), rows(ensemble.chunks()));
        let statistics = on.reduce(&sweep);
        assert_near(statistics.get("d(y)/d(k)").unwrap().mean().unwrap(), 0.5 * (-1f64).exp(), 1e-4);
        assert_near(statistics.get("d(area)/d(y_initial)").unwrap().mean().unwrap(), 0.31607, 1e-4);
    });
}
