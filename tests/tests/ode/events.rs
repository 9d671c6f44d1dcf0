//! Events and their actions, against closed forms.

use std::f64::consts::PI;

use clotilla::{Axis, Direction, Event, Method, Model, Real, Status, Sweep};

use crate::{On, assert_near, everywhere, on_host, only, scalar};

const G: f64 = 9.81;

fn ball<T: Real>(end: f64) -> Sweep<T> {
    let model = Model::builder().parameter("bounce", 0.9).state("h", 10.0, "v").state("v", 0.0, -G);
    let impact = Event::new("impact", "h").direction(Direction::Down).set("v", "-bounce * v");
    Sweep::new(model.build().unwrap(), 0.0..end).event(impact)
}

/// When the ball lands for the `count`th time.
fn impact(bounce: f64, count: u64) -> f64 {
    (20.0 / G).sqrt() * (1.0 + 2.0 * bounce * (1.0 - bounce.powi(count as i32 - 1)) / (1.0 - bounce))
}

#[track_caller]
fn assert_fires(
    on: On<'_>,
    sweep: &Sweep<f64>,
    name: &str,
    count: u64,
    [first, last]: [f64; 2],
    tolerance: f64,
) {
    let ensemble = on.solve(sweep);
    let event = only(&ensemble).event(name).unwrap();
    assert_eq!(event.count(), count, "{name}");
    assert_near(event.first().unwrap(), first, tolerance);
    assert_near(event.last().unwrap(), last, tolerance);
}

#[test]
fn two_crossings_within_one_step_are_both_found() {
    everywhere(|on| {
        let events = [("both", Direction::Both), ("up", Direction::Up), ("down", Direction::Down)];
        let sweep = Sweep::new(scalar("2 * t - 3"), 0.0..3.0).set("y", 2.0);
        let sweep = events
            .iter()
            .fold(sweep, |sweep, &(name, way)| sweep.event(Event::new(name, "y").direction(way)));
        // Direction is along the integration, so backwards the crossing at 2 is the one down.
        for (sweep, [down, up]) in [(sweep.clone(), [1.0, 2.0]), (sweep.time(3.0..0.0), [2.0, 1.0])] {
            assert_fires(on, &sweep, "both", 2, [down, up], 1e-12);
            assert_fires(on, &sweep, "down", 1, [down; 2], 1e-12);
            assert_fires(on, &sweep, "up", 1, [up; 2], 1e-12);
        }
    });
}

#[test]
fn a_ball_bounces_at_the_right_times_until_it_rests_and_never_falls_through() {
    everywhere(|on| {
        let sweep = ball::<f64>(20.0).vary("bounce", Axis::linspace(0.0, 0.99, 100));
        for member in on.solve(&sweep.save_at(Axis::linspace(0.0, 20.0, 101))).iter() {
            let (bounce, event) = (member.varied("bounce").unwrap(), member.event("impact").unwrap());
            let rest = impact(bounce, 100_000);
            assert_near(event.first().unwrap(), impact(bounce, 1), 1e-12);
            assert_near(event.last().unwrap(), impact(bounce, event.count()), 1e-6);
            assert_near(member.end_time(), rest.min(20.0), 1e-5);
            assert_eq!(member.status(), if rest < 20.0 { Status::Chatter } else { Status::Ok }, "{bounce}");
            assert!(rest < 20.0 || impact(bounce, event.count() + 1) > 20.0);
            for (save, h) in member.trajectory("h").unwrap().enumerate() {
                assert!(
                    if save as f64 * 0.2 <= member.end_time() { h > -1e-9 } else { h.is_nan() },
                    "{bounce}: {h}"
                );
            }
        }
    });
}

#[test]
fn a_ball_comes_to_rest_under_every_method_and_in_single_precision() {
    fn check<T: Real>(on: On<'_>, sweep: Sweep<T>, tolerance: f64) {
        for member in on.solve(&sweep.vary("bounce", Axis::linspace(0.05, 0.85, 17))).iter() {
            assert_eq!(member.status(), Status::Chatter, "{member:?}");
            assert_near(
                member.end_time(),
                impact(member.varied("bounce").unwrap().into(), 100_000),
                tolerance,
            );
        }
    }
    on_host(|on| {
        for &method in Method::ALL {
            check(on, ball::<f64>(20.0).method(method).dt(0.3), 1e-5);
            if method != Method::Rk4 {
                check(on, ball::<f64>(20.0).method(method), 1e-5);
                check(on, ball::<f32>(20.0).method(method), 0.05);
            }
        }
    });
}

#[test]
fn each_crossing_fires_once_and_a_zero_at_the_start_does_not() {
    on_host(|on| {
        let model = Model::builder().state("x", 0.0, "v").state("v", 1.0, "-x").state("laps", 0.0, 0.0);
        let sweep = Sweep::new(model.build().unwrap(), 0.0..100.0).rtol(1e-9).atol(1e-12);
        let sweep = sweep
            .event(Event::new("zero", "x").set("laps", "laps + 1"))
            .event(Event::new("fast", "sin(50 * t)"));
        for method in [Method::Tsit5, Method::Dopri5, Method::Vern7, Method::Rodas5p] {
            let sweep = sweep.clone().method(method);
            assert_fires(on, &sweep, "zero", 31, [PI, 31.0 * PI], 1e-6);
            assert_fires(on, &sweep, "fast", 1591, [PI / 50.0, 1591.0 * PI / 50.0], 1e-10);
            assert_eq!(only(&on.solve(&sweep)).state("laps"), Some(31.0));
        }
    });
}

#[test]
fn events_in_one_step_act_in_order_of_time_and_assign_from_the_values_before() {
    everywhere(|on| {
        let model = Model::builder().state("a", 1.0, 0.0).state("b", 2.0, 0.0).build().unwrap();
        let sweep = Sweep::<f64>::new(model, 0.0..1.0)
            .method(Method::Rk4)
            .dt(1.0)
            .event(Event::new("never", "t - 0.9").set("a", 0.0))
            .event(Event::new("end", "t - 0.75").stop())
            .event(Event::new("scale", "t - 0.5").set("a", "10 * a"))
            .event(Event::new("swap", "t - 0.25").set("a", "b").set("b", "a"))
            .save_at([0.1, 0.25, 0.5, 0.75, 0.8]);
        let ensemble = on.solve(&sweep);
        let member = only(&ensemble);
        assert_eq!((member.status(), member.state("b")), (Status::Stopped, Some(1.0)));
        assert_near(member.end_time(), 0.75, 1e-15);
        // A save at an event's time sees the state after it.
        assert_eq!(
            format!("{:?}", member.trajectory("a").unwrap().collect::<Vec<_>>()),
            "[1.0, 2.0, 20.0, 20.0, NaN]"
        );
        let never = member.event("never").unwrap();
        assert_eq!((never.count(), never.first(), never.last()), (0, None, None));
    });
}

#[test]
fn a_reset_across_the_threshold_fires_again_only_at_the_next_crossing() {
    on_host(|on| {
        let spike = Event::new("spike", "y - 1").set("y", 0.0);
        let sweep = Sweep::new(scalar("2 - y"), 0.0..10.0).rtol(1e-9).event(spike);
        assert_fires(on, &sweep, "spike", 14, [2f64.ln(), 14.0 * 2f64.ln()], 1e-7);
    });
}

#[test]
fn a_touch_is_no_crossing_but_the_shallowest_dip_is_two() {
    on_host(|on| {
        let sweep = Sweep::<f64>::new(scalar("1"), 0.0..3.0).event(Event::new("dip", "(y - 1.3)^2 - k"));
        let ensemble = on.solve(&sweep.vary("k", [-1e-12, 1e-12, 1e-4]));
        assert_eq!(
            ensemble.iter().map(|member| member.event("dip").unwrap().count()).collect::<Vec<_>>(),
            [0, 2, 2]
        );
    });
}

#[test]
fn an_event_at_the_very_end_or_on_a_steps_end_fires_once() {
    on_host(|on| {
        let sweep = Sweep::new(scalar("1"), 0.0..1.0).dt(0.25);
        let sweep =
            sweep.event(Event::new("half", "t - 0.5").set("y", "y + 10")).event(Event::new("end", "t - 1"));
        assert_fires(on, &sweep, "half", 1, [0.5; 2], 1e-15);
        assert_fires(on, &sweep, "end", 1, [1.0; 2], 1e-15);
        assert_near(only(&on.solve(&sweep)).state("y").unwrap(), 11.0, 1e-13);
    });
}
