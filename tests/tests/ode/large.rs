//! Models too large to be unrolled.

use std::f64::consts::PI;

use clotilla::{Axis, Event, Method, Model, Status, Sweep};

use crate::{On, assert_near, everywhere, on_host, only, rows};

/// Heat along a rod of so many `cells`, each with five parameters that add up to its loss. It starts
/// as the first mode, which only fades.
pub(crate) fn rod(cells: usize) -> Sweep<f64> {
    let mut model = Model::builder().parameter("diffusion", 1.0);
    for cell in 1..=cells {
        let shift = cell as f64 / 64.0;
        let parts = ["a", "b", "c", "d", "e"].map(|part| format!("{part}{cell}"));
        for (name, value) in parts.iter().zip([shift, -shift, 2.0 * shift, 0.5, -2.0 * shift]) {
            model = model.parameter(name, value);
        }
        let [left, right] =
            [cell - 1, cell + 1].map(|at| if at % (cells + 1) == 0 { "0".into() } else { format!("u{at}") });
        let rate =
            format!("diffusion * ({left} - 2 * u{cell} + {right}) - ({}) * u{cell}", parts.join(" + "));
        model = model.state(format!("u{cell}"), mode(cell, cells), rate);
    }
    Sweep::new(model.build().unwrap(), 0.0..1.0)
}

fn mode(cell: usize, cells: usize) -> f64 {
    (PI * cell as f64 / (cells + 1) as f64).sin()
}

pub(crate) fn check(on: On<'_>, sweep: &Sweep<f64>) {
    let (ensemble, cells) = (on.solve(sweep), sweep.model().states().len());
    for member in ensemble.iter() {
        let rate = 0.5 + member.varied("diffusion").unwrap() * (2.0 - 2.0 * (PI / (cells + 1) as f64).cos());
        assert_eq!(member.status(), Status::Ok);
        (1..)
            .zip(member.states())
            .for_each(|(cell, u)| assert_near(u, mode(cell, cells) * (-rate).exp(), 1e-5));
    }
    assert_eq!(rows(on.solve_in_parts(sweep, 11, 1.0).chunks()), rows(ensemble.chunks()));
}

#[test]
fn two_hundred_states_and_a_thousand_parameters_work_by_an_explicit_method() {
    everywhere(|on| check(on, &rod(200).vary("diffusion", Axis::linspace(0.0, 20.0, 21))));
}

#[test]
fn two_hundred_states_and_a_thousand_parameters_work_by_the_stiff_method() {
    let sweep = rod(200).method(Method::Rodas5p).vary("diffusion", Axis::geomspace(1.0, 1e4, 21));
    everywhere(|on| check(on, &sweep.clone().save_at([0.5]).summary("peak", "max(u100)")));
}

#[test]
fn a_system_that_overflows_the_registers_has_every_feature() {
    everywhere(|on| {
        let sweep = rod(16).method(Method::Vern7).vary("diffusion", Axis::linspace(0.0, 20.0, 70));
        check(on, &sweep.save_at([0.5]).event(Event::new("half", "u8 - 0.8").set("u1", "u1")));
    });
}

#[test]
fn a_large_system_has_events_and_pulses() {
    on_host(|on| {
        let model = (0..50).fold(Model::builder(), |model, state| {
            model.state(format!("y{state}"), 0.0, format!("100 * (t > {state}) * (t < {state}.01)"))
        });
        let sweep = Sweep::<f64>::new(model.build().unwrap(), 0.0..50.0)
            .event(Event::new("e", "y30 - 0.5").set("y1", 7));
        let ensemble = on.solve(&sweep);
        assert_near(only(&ensemble).event("e").unwrap().first().unwrap(), 30.005, 1e-6);
        (0..)
            .zip(only(&ensemble).states())
            .for_each(|(state, y)| assert_near(y, if state == 1 { 7.0 } else { 1.0 }, 1e-3));
    });
}

#[test]
fn a_thousand_parameters_can_all_be_varied() {
    everywhere(|on| {
        let names: Vec<_> = (0..1000).map(|index| format!("p{index}")).collect();
        let model = names.iter().fold(Model::builder(), |model, name| model.parameter(name, 0.0));
        let sweep = Sweep::<f64>::new(model.state("y", 0.0, names.join(" + ")).build().unwrap(), 0.0..1.0);
        let sweep =
            (0..).zip(names).fold(sweep, |sweep, (index, name)| sweep.list(name, [1.0, f64::from(index)]));
        let ends = on.solve(&sweep).state_to_vec("y").unwrap();
        ends.into_iter().zip([1000.0, 499_500.0]).for_each(|(y, right)| assert_near(y, right, 1e-8));
    });
}
