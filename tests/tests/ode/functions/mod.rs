//! The elementary functions over their whole range, against a reference of higher precision.
//!
//! `FUNCTION_SAMPLES` sets the number of random arguments, and `--nocapture` shows the worst errors.

mod back_ends;
mod reference;

use std::f64::consts::{FRAC_PI_2, SQRT_2};

use clotilla::Real;
use clotilla_codegen::expr::{Bindings, Graph, Group, Input, Routine};
use clotilla_codegen::ir::host::{Assembly, Lane, Machine};
use clotilla_codegen::ir::{Buffer, Builder, Form, Interface, Program, Type};
use clotilla_codegen::{Float, Function};
use clotilla_tests::{Drivers, start};

use self::back_ends::{Arguments, emulated_ptx, on_device, on_host};
use self::reference::Exact;
use crate::draws;

/// A function, a constant for its first argument if it has one, and its greatest error in the last place.
type Case = (Function, Option<f64>, f64);

const CASES: [Case; 13] = [
    (Function::Exp, None, 1.1),
    (Function::Log, None, 1.6),
    (Function::Log10, None, 1.1),
    (Function::Pow, None, 1.6),
    (Function::Pow, Some(10.0), 1.6),
    (Function::Pow, Some(0.3), 1.6),
    (Function::Pow, Some(1.41), 1.6),
    (Function::Sinh, None, 2.5),
    (Function::Cosh, None, 2.0),
    (Function::Tanh, None, 3.0),
    // These are the limits of OpenCL's own, which take the huge angles.
    (Function::Sin, None, 4.0),
    (Function::Cos, None, 4.0),
    (Function::Div, None, 0.501),
];

/// Each unit of a power's exponent may add this much to its error, up to [`MAX_ERROR_OF_POWERS`].
const ERROR_PER_EXPONENT: f64 = 1.0 / 200.0;
const MAX_ERROR_OF_POWERS: f64 = 8.0;

fn program(float: Float) -> Program {
    let (b, graph) = (&Builder::new(float, Form::unshared(true), 0), &mut Graph::default());
    let output = |(index, (function, constant, _)): (usize, Case)| {
        let [x, y] = [0, 1].map(|argument| graph.input(Input::Variable(Group(0), 2 * index + argument)));
        let x = constant.map_or(x, |constant| graph.constant(float.round(constant)));
        graph.apply(function, &[x, y][..function.arity()])
    };
    let outputs: Vec<_> = CASES.into_iter().enumerate().map(output).collect();
    let input = |input| {
        let Input::Variable(_, column) = input else { unreachable!() };
        b.load(0, Type::Real, column)
    };
    let bindings = Bindings { input: &input, first_table: 0, hoisted: &Default::default() };
    Routine::new(graph, &outputs).emit_each(b, &bindings, |column, value| b.store(1, column, value));
    let buffer = |(name, each)| Buffer { name, element: Type::Real, columns: each * CASES.len() };
    b.finish(Interface {
        buffers: [("arguments", 2), ("results", 1)].map(buffer).into(),
        ..Default::default()
    })
}

/// Every pair of 32 special arguments, and then random ones of every size.
fn points((function, constant, _): Case, float: Float) -> Vec<[f64; 2]> {
    let (epsilon, least) = (float.epsilon(), float.least_normal());
    let (greatest, range) = ((4.0 - 2.0 * epsilon) / least, -(least * epsilon).ln());
    let tiny = [0.0, least * epsilon, least * 0.75, least, epsilon * epsilon, 0.5, 1.0 - epsilon / 2.0, 1.0];
    let large =
        [1.0 + epsilon, 2.0, 3.0, 1.0 / epsilon + 1.0, 2.0 / epsilon, greatest, f64::INFINITY, f64::NAN];
    let special: Vec<_> = tiny.into_iter().chain(large).flat_map(|size| [size, -size]).collect();
    let mut points: Vec<_> = special.iter().flat_map(|&x| special.iter().map(move |&y| [x, y])).collect();

    let count = std::env::var("FUNCTION_SAMPLES").map_or(2048, |count| count.parse().unwrap());
    let [us, vs] = draws(usize::next_multiple_of(count, 128), [-1.0..1.0, -1.0..1.0]);
    for (index, (u, v)) in us.into_iter().zip(vs).enumerate() {
        let any_size = |u: f64| (u * range).exp() * (1.0 + v / 3.0);
        let x = match (function, index % 8) {
            (_, 0) => any_size(u),
            (_, 1) => -any_size(u),
            (_, 2) => 1.0 + u * epsilon.powf(v.abs()),
            (_, 3) => u * 3.0,
            (Function::Sin | Function::Cos, 4 | 5) => (u * 25.0).abs().exp().round() * FRAC_PI_2,
            (Function::Sin | Function::Cos, _) => (u * 25.0).abs().exp(),
            (Function::Exp | Function::Sinh | Function::Cosh, 4 | 5) => u * range * 1.01,
            (Function::Exp | Function::Sinh | Function::Cosh | Function::Tanh, _) => u * 25.0,
            (_, 4) => SQRT_2.powf(u * 1.01),
            (_, 5) => any_size(u),
            _ => (u * 8.0).exp(),
        };
        let x = float.round(constant.unwrap_or(x));
        let y = match function {
            Function::Div if index % 3 == 0 => x / (v * 100.0).round(),
            Function::Div => any_size(v),
            _ if index % 8 == 7 => v * 5.0,
            _ if x < 0.0 => (v * range / (-x).ln()).round(),
            _ => v * range * 1.01 / x.ln(),
        };
        points.push([x, float.round(y)]);
    }
    points.into_iter().map(|[x, y]| [float.round(constant.unwrap_or(x)), y]).collect()
}

/// What a function gives at a point, by the standard library and, unless that is special, more precisely.
fn answer(function: Function, [x, y]: [f64; 2], float: Float) -> (f64, Option<Exact>) {
    let (library, is_ordinary) = (function.evaluate([x, y, x]), |x: f64| x.is_finite() && x != 0.0);
    let is_special = !is_ordinary(x) || (function.arity() == 2 && !is_ordinary(y));
    let exact = match function {
        _ if is_special || !float.round(library).is_finite() => None,
        Function::Div => Some(reference::divide(x, y)),
        Function::Exp => Some(reference::exp(x)),
        Function::Log => Some(reference::log(x)),
        Function::Log10 => Some(reference::log10(x)),
        Function::Pow => Some(reference::pow(x, y)),
        Function::Sinh => Some(reference::sinh(x)),
        Function::Cosh => Some(reference::cosh(x)),
        Function::Tanh => Some(reference::tanh(x)),
        Function::Sin => Some(reference::sine(x, 0, library)),
        Function::Cos => Some(reference::sine(x, 1, library)),
        _ => unreachable!(),
    };
    let agrees = exact.is_none_or(|exact| exact.units_from(library, Float::F64) < 2.5);
    assert!(agrees, "the reference is wrong for {function:?} of {x:e}, {y:e}");
    (float.round(library), exact)
}

fn check<T: Real + Lane>(machine: fn(&Assembly, &[T], usize) -> Machine<T>, float: Float) {
    let (program, points) = (&program(float), CASES.map(|case| points(case, float)));
    let columns = points.iter().flat_map(|points| [0, 1].map(|at| points.iter().map(move |point| point[at])));
    let arguments =
        &Arguments { values: columns.flatten().map(T::from_f64).collect(), columns: 2 * CASES.len() };
    let (assembly, scheduler) = (&Assembly::new(program), &start(&[]));
    let overrides = if float == Float::F64 { emulated_ptx() } else { String::new() };
    let results = [
        ("the narrow interpreter", on_host(machine(assembly, &[], 1), assembly, arguments)),
        ("the wide interpreter", on_host(machine(assembly, &[], 1000), assembly, arguments)),
        ("one lane", on_device(scheduler, (program, 1, &overrides), arguments)),
        ("vectors", on_device(scheduler, (program, 8, ""), arguments)),
    ];
    for (index, ((function, constant, bound), points)) in CASES.into_iter().zip(&points).enumerate() {
        let mut worst = [0.0f64; 2];
        for (row, &point) in points.iter().enumerate() {
            let (library, exact) = answer(function, point, float);
            let exponent = if function == Function::Pow { point[1].abs() } else { 0.0 };
            let is_tiny_quotient = function == Function::Div && library.abs() < 1e-290;
            let bound = if is_tiny_quotient { 2.0 } else { bound + exponent * ERROR_PER_EXPONENT };
            let bound = bound.min(MAX_ERROR_OF_POWERS);
            for (back_end, results) in &results {
                // OpenCL promises no more of a quotient of `f32`, which is the device's own.
                let is_own_quotient =
                    function == Function::Div && float == Float::F32 && !back_end.contains("interpreter");
                let bound = if is_own_quotient { 2.5 } else { bound };
                let found: f64 = results[index * points.len() + row].into();
                let error = match exact {
                    _ if library.is_nan() && found.is_nan() => 0.0,
                    _ if found.is_sign_negative() != library.is_sign_negative() => f64::INFINITY,
                    Some(exact) => exact.units_from(found, float),
                    None if found == library => 0.0,
                    None => f64::INFINITY,
                };
                assert!(
                    error <= bound,
                    "{function:?} of {point:?} with {back_end}: {found:e}, {error} units off"
                );
                let worst = &mut worst[usize::from(exponent > 100.0)];
                *worst = worst.max(error);
            }
        }
        println!(
            "{function:?} {constant:?} in {float:?}: {:.2}; with exponents beyond 100, {:.2}",
            worst[0], worst[1]
        );
    }
}

#[test]
fn each_is_within_its_error_in_f64() {
    Drivers::Real.run(|| check::<f64>(Machine::<f64>::new, Float::F64));
}

#[test]
fn each_is_within_its_error_in_f32() {
    Drivers::Real.run(|| check::<f32>(Machine::<f32>::new, Float::F32));
}

#[test]
fn a_whole_power_on_the_host_is_rounded_once_whatever_its_neighbours() {
    crate::on_host(|on| {
        let model = clotilla::Model::builder().parameter("x", 0.0).parameter("n", 0.0).discrete("p", "x^n");
        let sweep = clotilla::Sweep::<f64>::new(model.build().unwrap(), 0.0..0.0);
        let powers = |sweep: clotilla::Sweep<f64>| {
            Vec::from_iter(on.solve(&sweep).iter().map(|it| it.state("p").unwrap().to_bits()))
        };
        let wholes = Vec::from_iter((-100..100).map(|x: i128| 2 * x + 1));
        let rare = [0.0, -0.0, 1e-100, -1e-105, 1e200, f64::NEG_INFINITY];
        let bases = Vec::from_iter(wholes.iter().map(|&x| x as f64).chain(rare));
        for n in [1, 3, 9, 16] {
            let alike = powers(sweep.clone().set("n", f64::from(n)).list("x", bases.clone()));
            for (&found, x) in alike.iter().zip(&wholes) {
                assert_eq!(f64::from_bits(found), x.pow(n) as f64, "{x} to the {n}");
            }
            for (found, x) in alike[wholes.len()..].iter().zip(rare) {
                assert!(found.abs_diff(x.powf(f64::from(n)).to_bits()) <= 1, "{x} to the {n}");
            }
            let mixed = powers(sweep.clone().list("x", bases.clone()).vary("n", [f64::from(n), 0.5]));
            assert!(mixed.iter().step_by(2).eq(&alike));
        }
    });
}

#[test]
fn results_that_people_count_on_are_exact() {
    crate::on_host(|on| {
        let identities = ["log10(y)", "b^k", "2^k", "exp(k - k) * cos(k - k) * k + log(y / y)"];
        let model = clotilla::Model::builder().parameter("k", 0.0).parameter("y", 0.0).parameter("b", 2.0);
        let starts = identities.into_iter().enumerate();
        let model = starts.fold(model, |model, (index, text)| model.state(format!("s{index}"), text, 0.0));
        let exponents: Vec<_> = (-300..=300).map(f64::from).collect();
        let powers: Vec<f64> = exponents.iter().map(|k| format!("1e{k}").parse().unwrap()).collect();
        let sweep = clotilla::Sweep::<f64>::new(model.build().unwrap(), 0.0..0.0);
        for (member, k) in
            on.solve(&sweep.list("k", exponents.clone()).list("y", powers)).iter().zip(exponents)
        {
            assert_eq!(Vec::from_iter(member.states()), [k, k.exp2(), k.exp2(), k]);
        }
    });
}
