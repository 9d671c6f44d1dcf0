//! A sweep or a model that is serialised and read again is the same one.

use std::cell::Cell;

use clotilla::{
    AnySweep, Axis, Direction, Distribution, Event, Formula, Method, Model, Precision, Real, Rescue, Sample,
    Sampling, Sweep,
};
use clotilla_tests::formats::round_trips;
use clotilla_tests::runner;
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::json;

use crate::{on_host, path, rows, scalar};

/// The parameter `inf` must not be taken for the number.
const INPUTS: [&str; 5] = ["k", "inf", "σ", "y", "a"];

/// Any number, with the awkward ones often.
fn number() -> impl Strategy<Value = f64> + Clone {
    let awkward = [f64::INFINITY, f64::NEG_INFINITY, f64::NAN, -f64::NAN, -0.0, 5e-324, f64::MAX, 1e19, 3.0];
    prop_oneof![5 => 0.1..2.0, 1 => select(awkward.to_vec())]
}

/// Some of the inputs in any order, each with a value.
fn named<T: Strategy + Clone>(value: T) -> impl Strategy<Value = Vec<(&'static str, T::Value)>> {
    (subsequence(INPUTS.to_vec(), 1..4).prop_shuffle(), vec(value, 3))
        .prop_map(|(names, values)| names.into_iter().zip(values).collect())
}

fn model() -> impl Strategy<Value = Model> {
    let initial =
        prop_oneof![number().prop_map(Formula::from), select(vec!["inf", "2 * k", "1"]).prop_map_into()];
    let states =
        Just(vec![("y", "wind(t) - loss"), ("a", "σ * y - a"), ("z", "gust(y) - inf")]).prop_shuffle();
    (vec(number(), 3), vec(initial, 3), states, vec(-1.0..1.0, 20)).prop_map(
        |(values, initial, states, y)| {
            let mut model = Model::builder()
                .define("loss", "half * k * y")
                .define("half", 0.5)
                .table("wind", Vec::from_iter((0..20).map(f64::from)), y)
                .table("gust", [0.0, 1.0], [0.0, 0.1]);
            for (name, value) in INPUTS.into_iter().zip(values) {
                model = model.parameter(name, value);
            }
            for ((name, derivative), initial) in states.into_iter().zip(initial) {
                model = model.state(name, initial, derivative);
            }
            model.build().unwrap()
        },
    )
}

/// Every optional part of a sweep.
#[derive(Clone, Debug)]
enum Part {
    Method(Method, Option<f64>),
    Rtol(f64),
    Atol(f64),
    StateAtol(&'static str, f64),
    MaxDt(f64),
    Rescue(Option<Method>, Option<Precision>),
    Set(&'static str, f64),
    Event(Direction, Option<f64>, bool),
    SaveAt(Axis, bool),
    Summaries,
    Histogram(f64),
    Grid(Vec<(&'static str, Axis)>),
    Sample(Sampling, u64, Vec<(&'static str, Distribution)>),
    List(Vec<(&'static str, Vec<f64>)>),
}

fn parts() -> impl Strategy<Value = Vec<Part>> {
    let spaced = (select(vec![Axis::linspace, Axis::geomspace]), 0.1..0.4, 0.5..1.0, 1..4u64)
        .prop_map(|(spaced, first, last, count)| spaced(first, last, count));
    let axis = prop_oneof![spaced.clone(), vec(number(), 1..3).prop_map_into()];
    let law = select(vec![Distribution::uniform, Distribution::log_uniform, Distribution::normal]);
    let distribution = (law, 0.1..0.4, 0.5..1.0).prop_map(|(law, a, b)| law(a, b));
    let seed = prop_oneof![any::<u64>(), select(vec![0, 1 << 53, (1 << 53) + 1, u64::MAX])];
    let members = prop_oneof![
        named(axis).prop_map(Part::Grid),
        (select(vec![Sampling::Sobol, Sampling::Random]), seed, named(distribution))
            .prop_map(|(method, seed, varied)| Part::Sample(method, seed, varied)),
        // A definition hashes the bits of a list this long.
        named(vec(number(), 17)).prop_map(Part::List),
    ];
    let (tolerance, precision) = (1e-6..1e-3, select(vec![Precision::F32, Precision::F64]));
    let direction = select(vec![Direction::Up, Direction::Down, Direction::Both]);
    let once = vec![
        (select(Method::ALL), option::of(0.01..0.1))
            .prop_map(|(method, dt)| Part::Method(method, dt))
            .boxed(),
        tolerance.clone().prop_map(Part::Rtol).boxed(),
        tolerance.clone().prop_map(Part::Atol).boxed(),
        (0.1..0.5).prop_map(Part::MaxDt).boxed(),
        (option::of(Just(Method::Rodas5p)), option::of(precision))
            .prop_map(|(m, p)| Part::Rescue(m, p))
            .boxed(),
        (direction, option::of(0.0..1.0), any::<bool>())
            .prop_map(|(d, set, stop)| Part::Event(d, set, stop))
            .boxed(),
        (prop_oneof![spaced, Just([0.25, 0.5].into())], any::<bool>())
            .prop_map(|(times, statistics)| Part::SaveAt(times, statistics))
            .boxed(),
        Just(Part::Summaries).boxed(),
        (1.0..2.0).prop_map(Part::Histogram).boxed(),
        members.boxed(),
    ];
    let repeated = prop_oneof![
        (select(vec!["y", "a"]), tolerance).prop_map(|(state, atol)| Part::StateAtol(state, atol)),
        (select(INPUTS.to_vec()), number()).prop_map(|(name, value)| Part::Set(name, value)),
    ];
    (once.into_iter().map(|part| option::weighted(0.7, part)).collect::<Vec<_>>(), vec(repeated, 0..6))
        .prop_map(|(once, repeated)| once.into_iter().flatten().chain(repeated).collect())
}

fn add<T: Real>(sweep: Sweep<T>, part: Part) -> Sweep<T> {
    match part {
        Part::Method(Method::Rk4, None) => sweep,
        Part::Method(method, dt) => dt.into_iter().fold(sweep.method(method), Sweep::dt),
        Part::Rtol(rtol) => sweep.rtol(rtol),
        Part::Atol(atol) => sweep.atol(atol),
        Part::StateAtol(state, atol) => sweep.state_atol(state, atol),
        Part::MaxDt(max_dt) => sweep.max_dt(max_dt),
        Part::Rescue(method, precision) => {
            let rescue = method.into_iter().fold(Rescue::new().max_steps(400), Rescue::method);
            sweep.rescue(precision.into_iter().fold(rescue, Rescue::precision))
        }
        Part::Set(name, value) => sweep.set(name, value),
        Part::Event(direction, set, stop) => {
            let event = Event::new("low", "y - 0.5").direction(direction);
            let event = set.into_iter().fold(event, |event, value| event.set("y", value).set("a", "-a"));
            sweep.event(if stop { event.stop() } else { event }).event(Event::new("early", "t - 0.1"))
        }
        Part::SaveAt(times, false) => sweep.save_at(times),
        Part::SaveAt(times, true) => sweep.save_at(times).statistics_at_saved(),
        Part::Summaries => sweep.summary("top", "max(y)").summary("area", "integral(a * z)"),
        Part::Histogram(high) => sweep.histogram("y", 0.0..high, 7).histogram("a", -1.0..high, 3),
        Part::Grid(axes) => axes.into_iter().fold(sweep, |sweep, (name, axis)| sweep.vary(name, axis)),
        Part::Sample(method, seed, varied) => {
            let sample = Sample::new(5).method(method).seed(seed);
            sweep.sample(varied.into_iter().fold(sample, |sample, (name, law)| sample.vary(name, law)))
        }
        Part::List(columns) => columns.into_iter().fold(sweep, |sweep, (name, list)| sweep.list(name, list)),
    }
}

/// All that can be seen of a sweep without solving it.
fn description<T: Real>(sweep: &Sweep<T>) -> String {
    let (schema, parameters) = (sweep.schema().unwrap(), sweep.model().parameters());
    format!("{:?}", (schema.definition(), schema.columns(), schema.reports_statistics(), parameters))
}

fn check_round_trips<T: Real>(cases: u32) {
    on_host(|on| {
        let (checked, solved) = (Cell::new(0), Cell::new(0));
        let check = |(model, parts): (Model, Vec<Part>)| {
            let sweep = parts.into_iter().fold(Sweep::<T>::new(model, 0.0..1.0).max_steps(300), add);
            // Some parts exclude each other, and then nothing may be written.
            if let Err(error) = sweep.schema() {
                prop_assert_eq!(serde_json::to_string(&sweep).unwrap_err().to_string(), error.to_string());
                return Ok(());
            }
            let mut trips = round_trips(&sweep);
            trips.push(("a file", Sweep::from_toml(&toml::to_string(&sweep).unwrap()).unwrap()));
            let results = (checked.get() % 10 == 0).then(|| rows(on.solve(&sweep).chunks()));
            for (trip, back) in &trips {
                prop_assert_eq!(description(back), description(&sweep), "{}", trip);
                prop_assert_eq!(json!(back), json!(sweep), "{}", trip);
                if let Some(results) = &results {
                    prop_assert_eq!(&rows(on.solve(back).chunks()), results, "{}", trip);
                }
            }
            checked.set(checked.get() + 1);
            solved.set(solved.get() + results.map_or(0, |rows| rows.len()));
            Ok(())
        };
        runner(cases).run(&(model(), parts()), check).unwrap();
        assert!(checked.get() > cases / 3 && solved.get() > 0, "only {} were valid", checked.get());
    });
}

#[test]
fn a_sweep_survives_the_round_trip_with_the_same_results() {
    check_round_trips::<f64>(60);
    check_round_trips::<f32>(20);
}

#[test]
fn a_model_survives_the_round_trip() {
    let describe = |model: Model| description(&Sweep::<f64>::new(model, 0.0..1.0));
    let check = |model: Model| {
        for (trip, back) in round_trips(&model) {
            prop_assert_eq!(describe(back), describe(model.clone()), "{}", trip);
        }
        Ok(())
    };
    runner(20).run(&model(), check).unwrap();
}

#[test]
fn each_example_survives_the_round_trip() {
    let describe = |sweep: &AnySweep| match sweep {
        AnySweep::F32(sweep) => description(sweep),
        AnySweep::F64(sweep) => description(sweep),
    };
    for name in [
        "bifurcation-map",
        "bouncing-ball",
        "dosing",
        "epidemic",
        "escape",
        "gene-circuit",
        "dose-groups",
        "spike-raster",
        "stroboscopic-section",
        "lorenz",
        "power-grid",
        "stiff-reaction",
    ] {
        let sweep = AnySweep::from_path(path(&format!("examples/{name}.toml"))).unwrap();
        for (trip, back) in round_trips(&sweep) {
            assert_eq!(describe(&back), describe(&sweep), "{name}, {trip}");
        }
    }
}

#[test]
fn a_sweep_is_written_with_the_keys_of_its_file() {
    let sweep = Sweep::<f32>::new(scalar("k"), 0.0..2.0)
        .set("y", f64::NAN)
        .atol(1e-4)
        .state_atol("y", 1e-3)
        .max_dt(0.5)
        .list("k", [1.0, f64::NEG_INFINITY]);
    let expected = json!({
        "parameters": { "k": 1.0 },
        "states": { "y": { "number": "nan" } },
        "equations": { "y": "k" },
        "solve": {
            "time": [0.0, 2.0], "method": "tsit5", "rtol": 1e-6, "atol": { "y": 1e-3 }, "default_atol": 1e-4,
            "max_dt": 0.5, "precision": "f32", "max_steps": 100_000,
        },
        "members": { "k": [1.0, "-inf"] },
    });
    assert_eq!(json!(sweep), expected);
    assert_eq!(json!(serde_json::from_value::<AnySweep>(expected.clone()).unwrap()), expected);
}

#[test]
fn a_range_of_members_is_not_dropped_in_silence() {
    let sweep = Sweep::<f64>::new(scalar("k"), 0.0..1.0).vary("k", [1.0, 2.0, 3.0]);
    let error = serde_json::to_string(&sweep.clone().range(1..3)).unwrap_err().to_string();
    assert!(error.contains("range(1..3)"), "{error}");
    assert_eq!(json!(sweep.clone().range(0..3)), json!(sweep));
}
