//! Rounding and the special functions on every device, against mpmath's values and closed forms.

use clotilla::{Event, Method, Model, Real, Status, Sweep};

use crate::{On, assert_near, everywhere, on_host, only};

/// Each form's arguments, which are to be rounded to `f32`, and its values there by mpmath at 60 digits.
const VALUES: [(&str, &[(f64, f64)]); 12] = [
    (
        "log2(A)",
        &[
            (1e-30, -99.65784284204598),
            (1.0000009536743164, 1.375860550841138e-6),
            (8.0, 3.0),
            (1e30, 99.65784286832978),
        ],
    ),
    (
        "log1p(A)",
        &[
            (-0.9999990463256836, -13.862943611198906),
            (-1e-12, -9.999999960046972e-13),
            (0.5, 0.4054651081081644),
            (1e30, 69.07755280486883),
        ],
    ),
    (
        "expm1(A)",
        &[
            (-50.0, -1.0),
            (-1e-12, -9.999999960036972e-13),
            (0.5, 0.6487212707001282),
            (80.0, 5.54062238439351e34),
        ],
    ),
    (
        "exprel(A)",
        &[
            (-1e30, 9.99999984952534e-31),
            (-30.0, 0.03333333333333022),
            (-1e-7, 0.9999999500000011),
            (0.0, 1.0),
            (1e-30, 1.0),
            (1e-12, 1.0000000000005),
            (0.5, 1.2974425414002564),
            (92.0, 9.801770005472064e37),
        ],
    ),
    (
        "erf(A)",
        &[
            (-3.0, -0.9999779095030014),
            (1e-20, 1.1283791312869893e-20),
            (0.5, 0.5204998778130465),
            (30.0, 1.0),
        ],
    ),
    (
        "lgamma(A)",
        &[
            (-2.25, 0.5555015450206475),
            (1e-20, 46.051701891615394),
            (0.5, 0.5723649429247001),
            (7.5, 7.534364236758733),
            (10000000000.0, 220258509288.81058),
        ],
    ),
    (
        "asinh(A)",
        &[(-1e30, -69.77069998542878), (-1e-12, -9.999999960041972e-13), (0.5, 0.48121182505960347)],
    ),
    (
        "acosh(A)",
        &[(1.0000009536743164, 0.0013810678222475811), (2.0, 1.3169578969248168), (1e30, 69.77069998542878)],
    ),
    (
        "atanh(A)",
        &[
            (-0.9999990463256836, -7.27804515746079),
            (1e-12, 9.999999960041972e-13),
            (0.5, 0.5493061443340549),
        ],
    ),
    (
        "hypot(A, 2 * A)",
        &[(-1e30, 2.236068011146947e30), (1e-30, 2.236067984590533e-30), (3.0, 6.708203932499369)],
    ),
    ("ceil(A)", &[(-1.5, -1.0), (1e-30, 1.0), (2.0, 2.0)]),
    ("round(A)", &[(-2.5, -3.0), (0.499_999_97, 0.0), (0.5, 1.0), (8_388_609.0, 8_388_609.0)]),
];

/// Each member has one argument, which the function that it belongs to and all others are given.
fn assert_values<T: Real>(on: On<'_>, epsilon: f64) {
    let cases =
        || VALUES.iter().enumerate().flat_map(|(form, (_, points))| points.iter().map(move |&it| (form, it)));
    let mut model = Model::builder().parameter("a", 1.0);
    for (form, (text, _)) in VALUES.iter().enumerate() {
        let value = text.replace('A', "a");
        model = model.state(format!("y{form}"), format!("if(abs({value}) < 3e38, {value}, 0)"), 0);
    }
    let arguments: Vec<_> = cases().map(|(_, (argument, _))| f64::from(argument as f32)).collect();
    let ensemble = on.solve(&Sweep::<T>::new(model.build().unwrap(), 0.0..0.0).vary("a", arguments));
    for (member, (form, (argument, right))) in cases().enumerate() {
        let found: f64 = ensemble.member(member as _).unwrap().state(&format!("y{form}")).unwrap().into();
        assert!(
            (found - right).abs() <= 16.0 * epsilon * right.abs(),
            "{} at {argument}: {found}",
            VALUES[form].0
        );
    }
}

#[test]
fn each_is_accurate_over_its_range() {
    everywhere(|on| assert_values::<f64>(on, f64::EPSILON));
    on_host(|on| assert_values::<f32>(on, f32::EPSILON.into()));
}

#[test]
fn a_stiff_model_with_reactions_functions_and_steps_is_solved_everywhere() {
    // `v` starts where the closed form of the derivative of `exprel` is 0 / 0.
    let model = Model::builder()
        .function("relax(x, target)", "1e4 * (target - x)")
        .step_table("level", [0.0, 1.0], [0.0, 2.0])
        .state("v", 0.0, "relax(exprel(v), exprel(level(t)))")
        .state("g", 2.0, "relax(lgamma(g), log(24))")
        .initial("A", 1.0)
        .initial("B", 0.0)
        .mass_action("pair", "2 A -> B", "t > 1 && t < 2")
        .reaction("feed", "-> B", 1);
    let sweep = Sweep::<f64>::new(model.build().unwrap(), 0.0..3.0).method(Method::Rodas5p);
    everywhere(|on| {
        let ensemble = on.solve(&sweep);
        assert_eq!(only(&ensemble).status(), Status::Ok);
        assert!(only(&ensemble).steps() < 300, "a wrong Jacobian would take more steps");
        let right = [2.0, 5.0, 1.0 / 3.0, 3.0 + 1.0 / 3.0];
        only(&ensemble).states().zip(right).for_each(|(found, right)| assert_near(found, right, 1e-5));
    });
}

#[test]
fn roundings_are_switches_and_extremes_are_found() {
    let model = Model::builder()
        .state("x", -2.25, 1)
        .state("a", 0.0, "ceil(t)")
        .state("b", 0.0, "ceil(x)")
        .state("c", 0.0, "round(t)^2")
        .state("d", 0.0, "round(x)^2");
    let sweep = Sweep::<f64>::new(model.build().unwrap(), -2.25..3.75)
        .summary("least", "min(lgamma(x + 3))")
        .event(Event::new("near", "hypot(x - 1, 0.003) - 0.005"));
    on_host(|on| {
        let ensemble = on.solve(&sweep);
        let member = only(&ensemble);
        member
            .states()
            .zip([3.75, 7.5, 7.5, 22.0, 22.0])
            .for_each(|(found, right)| assert_near(found, right, 1e-10));
        assert_near(member.summary("least").unwrap(), -0.121_486_290_535_849_6, 1e-9);
        assert_near(member.event("near").unwrap().last().unwrap(), 1.004, 1e-10);
    });
}
