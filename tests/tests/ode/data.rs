//! The loss against measurements.

use clotilla::dosing::{Dose, Times};
use clotilla::fit::Data;
use clotilla::{Axis, Event, InputErrorKind::*, Method, Model, Rescue, Status, Sweep};
use clotilla_tests::Drivers;

use crate::{
    On, assert_near, assert_refused, assert_survives_serde, definition, everywhere, on_each, on_host, only,
    rows,
};

const NAN: f64 = f64::NAN;
const TIMES: [f64; 7] = [2.0, 0.0, 0.7, 4.0, 0.7, 1.0, 3.1];
const OF_Y: [f64; 7] = [1.0, 2.9, NAN, 0.5, 2.2, 1.5, NAN];
const OF_SIGNAL: [f64; 7] = [NAN, NAN, 4.0, 1.0, 4.5, NAN, NAN];
const IDS: [&str; 7] = ["b", "a", "b", "a", "a", "b", "a"];

fn decay() -> Model {
    Model::builder().parameter("k", 0.5).parameter("gain", 2.0).state("y", 3.0, "-k * y").build().unwrap()
}

/// The signal is undefined at the start, where it was not measured.
fn data() -> Data {
    Data::new(TIMES).column("y", OF_Y).observe("signal", "gain * y + 0 / t", OF_SIGNAL).sigma("signal", 0.5)
}

/// The loss of the rows that are `taken`, if `y` is this function of time.
fn loss(y: impl Fn(f64) -> f64, taken: impl Fn(usize) -> bool) -> f64 {
    let terms = |row: usize| [y(TIMES[row]) - OF_Y[row], (2.0 * y(TIMES[row]) - OF_SIGNAL[row]) / 0.5];
    (0..TIMES.len())
        .filter(|&row| taken(row))
        .flat_map(terms)
        .filter(|it| !it.is_nan())
        .map(|it| it * it)
        .sum()
}

#[test]
fn each_member_sums_its_own_rows_however_it_is_launched() {
    let sweep = Sweep::<f64>::new(decay(), 0.0..4.0).rtol(1e-10).atol(1e-12).data(data().ids(IDS));
    let ids = ["none", "a", "b", "other", "a"];
    let sweep = sweep.label("ID", ids).vary("k", Axis::linspace(0.1, 0.9, 5)).save_at([1.0, 3.0]);
    on_each(Drivers::Real, |on| {
        let ensemble = on.solve(&sweep);
        for member in ensemble.iter() {
            let (k, id) = (member.varied("k").unwrap(), member.label("ID").unwrap());
            let right = loss(|t| 3.0 * (-k * t).exp(), |row| IDS[row] == id);
            assert_near(member.summary("loss").unwrap(), right, 1e-7);
            assert_near(member.trajectory("y").unwrap().next().unwrap(), 3.0 * (-k).exp(), 1e-8);
        }
        assert_eq!(rows(on.solve_in_parts(&sweep, 7, 1.0).chunks()), rows(ensemble.chunks()));
        assert_eq!(ensemble.statistics().get("loss").unwrap().count(), 25);
    });
}

/// It is looped on a CPU's driver, and shared by several work-items on a GPU.
fn check_large_model(on: On<'_>) {
    let times = Vec::from_iter((0..6).map(|row| f64::from(row) * 0.4));
    let columns = Vec::from_iter((0..48).map(|i| format!("\"v[{i}]\" = {:?}", [f64::from(i); 6]))).join("\n");
    let text = format!(
        "[states]\n\"v[i in 0..48]\" = \"i\"\n[equations]\n\"v[i in 0..48]\" = \"-v[i]\"\n\
         [solve]\ntime = [0, 2]\nrtol = 1e-8\n[data.columns]\nt = {times:?}\n{columns}"
    );
    let squares: f64 = (0..48).map(|i| f64::from(i * i)).sum();
    let right: f64 = times.iter().map(|t| squares * (-t).exp_m1().powi(2)).sum();
    let sweep = Sweep::<f64>::from_toml(&text).unwrap();
    assert_near(only(&on.solve(&sweep)).summary("loss").unwrap(), right, 0.01);
}

#[test]
fn a_large_model_has_its_loss_too() {
    everywhere(check_large_model);
}

#[test]
fn the_loss_of_a_shared_member_is_clean_on_oclgrind() {
    on_each(Drivers::Oclgrind(256), check_large_model);
}

#[test]
fn the_loss_follows_doses_every_method_and_time_that_runs_backwards() {
    on_host(|on| {
        let sweep = Sweep::<f64>::new(decay(), 0.0..4.0).rtol(1e-10).data(data());
        // A measurement at the time of a dose sees the dose.
        let dosed = |t: f64| 3.0 * (-0.5 * t).exp() + if t >= 1.0 { (0.5 - 0.5 * t).exp() } else { 0.0 };
        for sweep in
            crate::ADAPTIVE.map(|it| sweep.clone().method(it)).into_iter().chain([sweep.clone().dt(0.01)])
        {
            let ensemble = on.solve(&sweep.dose(Dose::new("y", 1, Times::list([1]))));
            assert_near(only(&ensemble).summary("loss").unwrap(), loss(dosed, |_| true), 1e-6);
        }
        let right = loss(|t| 3.0 * (2.0 - 0.5 * t).exp(), |_| true);
        assert_near(only(&on.solve(&sweep.time(4.0..0.0))).summary("loss").unwrap(), right, 1e-4);
    });
}

#[test]
fn a_member_that_fails_or_stops_too_soon_has_no_loss() {
    on_host(|on| {
        let sweep = Sweep::<f64>::new(decay(), 0.0..9.0).data(data().ids(["a"; 7])).label("ID", ["z", "a"]);
        let losses = |sweep: &Sweep<f64>| {
            let ensemble = on.solve(&sweep.clone().range(2..4));
            Vec::from_iter(ensemble.iter().map(|it| (it.status(), it.summary("loss").unwrap().is_finite())))
        };
        let stopped = sweep.clone().event(Event::new("end", "t - gain").stop()).vary("gain", [3.5, 5.0]);
        assert_eq!(losses(&stopped), [(Status::Stopped, false), (Status::Stopped, true)]);
        let stiff = sweep.vary("k", [0.5, 1e6]).max_steps(500);
        assert_eq!(losses(&stiff), [(Status::Ok, true), (Status::MaxSteps, false)]);
        assert_eq!(losses(&stiff.rescue(Rescue::new().method(Method::Rodas5p))), [(Status::Ok, true); 2]);
    });
}

const FILE: &str = r#"[parameters]
k = 0.5
gain = 2
[states]
y = 3
[equations]
y = "-k * y"
[solve]
time = [0, 4]
[data]
time = "minutes"
observe = { signal = "gain * y" }
sigma = { signal = "sd" }
[data.columns]
minutes = [1, 2, 9]
signal = [3.5, 2.5, nan]
sd = [0.5, 0.25, 0]
[fit.vary]
k = [0.1, 10]
"#;

#[test]
fn data_survive_serde_and_are_part_of_the_definition() {
    on_host(|on| {
        let sweep = Sweep::<f64>::from_toml(FILE).unwrap();
        let right = ((6.0 * (-0.5f64).exp() - 3.5) / 0.5).powi(2) + ((6.0 / 1f64.exp() - 2.5) / 0.25).powi(2);
        assert_near(only(&on.solve(&sweep)).summary("loss").unwrap(), right, 1e-4);
        assert_survives_serde(on, &sweep);
        assert_survives_serde(on, &sweep.clone().data(data().ids(IDS)).label("ID", ["b", "a"]));
        for (old, new) in [("3.5", "3.6"), ("0.25", "0.3"), ("gain * y", "y"), ("[1, 2,", "[1, 3,")] {
            assert_ne!(definition(&Sweep::from_toml(&FILE.replace(old, new)).unwrap()), definition(&sweep));
        }
    });
}

#[test]
fn mistakes_in_data_and_bounds_are_placed() {
    let without_observe = "observe = { signal = \"gain * y\" }\n";
    assert_refused(
        FILE,
        &[
            ("[1, 2, 9]", "[1, 5, 9]", Invalid, 15, "outside the span"),
            ("[1, 2, 9]", "[1, nan, 9]", Invalid, 15, "no time"),
            ("[1, 2, 9]", "[1, 2]", Shape, 16, "has 3 values"),
            ("2.5,", "\"low\",", Invalid, 16, "expected a number"),
            ("2.5,", "inf,", Invalid, 16, "not a finite number"),
            ("[3.5, 2.5,", "[nan, nan,", Invalid, 10, "no measurement"),
            ("0.25", "0", Invalid, 17, "above zero"),
            ("\"sd\"", "0", Invalid, 13, "above zero"),
            ("{ signal = \"sd\"", "{ singal = \"sd\"", Unknown, 13, "did you mean `signal`"),
            ("{ signal = \"gain", "{ singal = \"gain", Unknown, 12, "did you mean `signal`"),
            ("gain * y", "gian * y", Unknown, 12, "gian"),
            (without_observe, "\n", Unknown, 16, "matches no state"),
            ("time = \"minutes\"", "", Missing, 14, "column of times"),
            ("time = \"minutes\"", "file = \"a.csv\"", Invalid, 11, "not both"),
            ("sd = [", "ID = [1, 2, 2]\nsd = [", Missing, 10, "several IDs"),
            ("[0.1, 10]", "[10, 0.1]", Invalid, 19, "reversed"),
            ("[0.1, 10]", "[0.1, inf]", Invalid, 19, "finite"),
            ("k = [0.1", "kk = [0.1", Unknown, 19, "did you mean `k`"),
        ],
    );
}
