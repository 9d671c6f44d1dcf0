//! The edges of spans and steps, and members that go wrong.

use clotilla::{Axis, Method, Model, Status, Sweep};

use crate::{ADAPTIVE, assert_near, everywhere, on_host, only, rows, scalar};

#[test]
fn a_fixed_step_that_does_not_divide_the_span_ends_at_its_end() {
    everywhere(|on| {
        for (dt, steps) in [(0.3, 4), (5.0, 1), (0.1, 10)] {
            let ensemble = on.solve(&Sweep::<f64>::new(scalar("1"), 0.0..1.0).method(Method::Rk4).dt(dt));
            let member = only(&ensemble);
            assert_eq!((member.status(), member.end_time(), member.steps()), (Status::Ok, 1.0, steps));
            assert_near(member.state("y").unwrap(), 1.0, 1e-15);
        }
    });
}

#[test]
fn time_may_run_backwards_or_stand_still_and_the_start_may_be_saved() {
    everywhere(|on| {
        let saved = |start: f64, end: f64, times: &[f64]| -> Vec<f64> {
            let ensemble = on.solve(&Sweep::new(scalar("t"), start..end).set("y", 2.0).save_at(times));
            assert_eq!((only(&ensemble).status(), only(&ensemble).end_time()), (Status::Ok, end));
            only(&ensemble).trajectory("y").unwrap().collect()
        };
        let backwards = saved(2.0, 0.0, &[2.0, 1.0, 0.0]);
        assert_eq!(backwards[0], 2.0);
        assert_near(backwards[1], 0.5, 1e-13);
        assert_near(backwards[2], 0.0, 1e-13);
        assert_eq!(saved(3.0, 3.0, &[3.0]), [2.0]);
    });
}

#[test]
fn a_member_that_goes_wrong_fails_alone_with_its_last_good_state() {
    everywhere(|on| {
        let sweep = Sweep::<f64>::new(scalar("k * y^2"), 0.0..0.4).vary("y", [1.0, f64::NAN, 2.0, 4.0]);
        let ensemble = on.solve(&sweep);
        let members: Vec<_> = ensemble.iter().collect();
        assert_near(members[0].state("y").unwrap(), 1.0 / 0.6, 1e-5);
        assert_near(members[2].state("y").unwrap(), 10.0, 1e-4);
        assert_eq!((members[1].steps(), members[1].end_time()), (0, 0.0));
        // The last member has a pole at t = 1/4.
        assert_near(members[3].end_time(), 0.25, 1e-5);
        assert!((1e9..f64::MAX).contains(&members[3].state("y").unwrap()));
        let statuses: Vec<_> = members.iter().map(|member| member.status()).collect();
        assert_eq!(statuses, [Status::Ok, Status::NotFinite, Status::Ok, Status::StepTooSmall]);
    });
}

#[test]
fn a_member_that_needs_a_million_times_more_steps_ends_as_max_steps() {
    everywhere(|on| {
        let rates: Vec<_> = (0..100).map(|member| if member == 37 { 1e8 } else { 1.0 }).collect();
        let sweep = Sweep::<f64>::new(scalar("k * (1 - y)"), 0.0..1.0).list("k", rates);
        for member in on.solve(&sweep).iter() {
            if member.number() == 37 {
                assert_eq!(member.status(), Status::MaxSteps);
                assert!(member.steps() <= 100_000 && (1e-3..1e-2).contains(&member.end_time()), "{member:?}");
            } else {
                assert_eq!((member.status(), member.end_time()), (Status::Ok, 1.0));
                assert_near(member.state("y").unwrap(), 1.0 - (-1f64).exp(), 1e-6);
            }
        }
    });
}

#[test]
fn equations_are_never_evaluated_outside_the_span() {
    on_host(|on| {
        let model = scalar("k + 0.5 * if((t < 0.1) + (t > 0.7), log(-1 - t^2), 0)");
        for (&method, time) in Method::ALL.iter().flat_map(|method| [(method, 0.1..0.7), (method, 0.7..0.1)])
        {
            let sweep = Sweep::<f64>::new(model.clone(), time.clone()).method(method).save_at([0.4]);
            for sweep in
                [sweep.clone().dt(0.07), sweep].iter().take(if method == Method::Rk4 { 1 } else { 2 })
            {
                let ensemble = on.solve(sweep);
                assert_eq!(only(&ensemble).status(), Status::Ok, "{method}");
                assert_near(only(&ensemble).state("y").unwrap(), time.end - time.start, 1e-12);
            }
        }
    });
}

#[test]
fn saving_does_not_change_the_steps_and_is_as_accurate_as_they_are() {
    on_host(|on| {
        let model = Model::builder().state("x", 0.0, "v").state("v", 1.0, "-x").build().unwrap();
        for method in [Method::Tsit5, Method::Dopri5, Method::Vern7, Method::Rodas5p] {
            let plain = Sweep::<f64>::new(model.clone(), 0.0..10.0).method(method).rtol(1e-8);
            let [plain, saved] =
                [plain.clone(), plain.save_at(Axis::linspace(0.0, 10.0, 1001))].map(|s| on.solve(&s));
            assert_eq!(only(&plain).steps(), only(&saved).steps());
            assert!(only(&plain).states().eq(only(&saved).states()));
            for (x, t) in only(&saved).trajectory("x").unwrap().zip(saved.schema().saved_times()) {
                assert_near(x, t.sin(), 2e-7);
            }
        }
    });
}

#[test]
fn a_table_is_linear_between_its_points_and_no_step_jumps_a_pulse() {
    everywhere(|on| {
        let model = Model::builder()
            .table("pulse", [500.0, 500.001, 500.003], [0.0, 1000.0, 0.0])
            .table("ramp", [1.0, 2.0, 4.0], [10.0, 20.0, 0.0])
            .parameter("k", 0.0)
            .state("dose", 0.0, "pulse(t)")
            .state("y", "ramp(k)", 0.0);
        let sweep =
            Sweep::<f64>::new(model.build().unwrap(), 0.0..1000.0).vary("k", [-7.0, 1.5, 2.0, 3.5, 9.0]);
        let ensemble = on.solve(&sweep);
        assert_eq!(ensemble.state_to_vec("y").unwrap(), [10.0, 15.0, 20.0, 5.0, 0.0]);
        ensemble.iter().for_each(|member| assert_near(member.state("dose").unwrap(), 1.5, 1e-8));
    });
}

#[test]
fn no_step_jumps_a_pulse_that_is_written_with_comparisons() {
    everywhere(|on| {
        let sweep = Sweep::<f64>::new(scalar("if(t > k, 100, 0) * (t <= k + 0.01)"), 0.0..10.0);
        let sweep = sweep.vary("k", [-1.0, -0.005, 0.0, 3.0, 9.995, 10.0, f64::NAN]);
        for (sweep, sign) in [(sweep.clone(), 1.0), (sweep.time(10.0..0.0), -1.0)] {
            let ends = on.solve(&sweep).state_to_vec("y").unwrap();
            ends.into_iter()
                .zip([0.0, 0.5, 1.0, 1.0, 0.5, 0.0, 0.0])
                .for_each(|(y, right)| assert_near(y, sign * right, 1e-4));
        }
    });
}

#[test]
fn a_state_can_have_a_tolerance_of_its_own() {
    on_host(|on| {
        let model =
            Model::builder().state("large", 1.0, "0").state("small", 1e-12, "-10 * small").build().unwrap();
        let error = |sweep: Sweep<f64>| {
            (only(&on.solve(&sweep)).state("small").unwrap() / (1e-12 * (-10f64).exp()) - 1.0).abs()
        };
        let sweep = Sweep::<f64>::new(model, 0.0..1.0);
        assert!(error(sweep.clone().state_atol("small", 1e-25)) < 1e-4);
        assert!(error(sweep.state_atol("large", 1e-25)) > 1e-2);
    });
}

#[test]
fn a_zero_pivot_rejects_the_step_and_never_gives_a_wrong_answer() {
    everywhere(|on| {
        // The first pivot is 1 / (γh) − k, and the matrix is regular where that is zero.
        let model = Model::builder().parameter("k", 1.0).state("x", 1.0, "k * x - 2 * k * y");
        let model = model.state("y", 0.0, "k * x - k * y").build().unwrap();
        let sweep = Sweep::<f64>::new(model, 0.0..1.0).method(Method::Rodas5p);
        let singular = on.solve(&sweep.clone().dt(1.0).vary("k", [1.0 / 0.21193756319429014]));
        assert_eq!((only(&singular).status(), only(&singular).state("x")), (Status::NotFinite, Some(1.0)));
        // At so loose a tolerance some steps come near the length h that makes the pivot zero.
        for member in on.solve(&sweep.rtol(1e-2).vary("k", Axis::linspace(1.0, 20.0, 100))).iter() {
            let k = member.varied("k").unwrap();
            assert_near(member.state("y").unwrap(), k.sin(), 0.02 * k);
        }
    });
}

#[test]
fn names_from_the_users_text_never_reach_a_kernel() {
    everywhere(|on| {
        let named = |[a, b, c, d]: [&str; 4]| {
            let model = Model::builder().parameter(a, 2.0).parameter(b, 3.0).define(c, format!("{a} * {b}"));
            Sweep::<f64>::new(model.state(d, 1.0, format!("-{c} * {d}")).build().unwrap(), 0.0..1.0)
        };
        let (odd, plain) = (named(["gamma", "float", "kernel", "σ"]), named(["a", "b", "c", "d"]));
        assert_eq!(on.scheduler.kernels(&odd).unwrap(), on.scheduler.kernels(&plain).unwrap());
        assert_near(only(&on.solve(&odd)).state("σ").unwrap(), (-6f64).exp(), 1e-8);
        assert_eq!(rows(on.solve(&odd).chunks()), rows(on.solve(&plain).chunks()));
    });
}

#[test]
fn a_state_that_follows_its_forcing_at_once_is_right_between_the_steps_too() {
    on_host(|on| {
        for rtol in [1e-4, 1e-6, 1e-9] {
            let sweep = Sweep::<f64>::new(scalar("k * (2 + cos(t) - y)"), 0.0..30.0).method(Method::Rodas5p);
            let sweep = sweep.rtol(rtol).vary("k", [1e9, 1e13]).save_at(Axis::linspace(1.0, 30.0, 300));
            for member in &on.solve(&sweep) {
                for (y, t) in member.trajectory("y").unwrap().zip(sweep.schema().unwrap().saved_times()) {
                    assert_near(y, 2.0 + t.cos(), 20.0 * 3.0 * rtol);
                }
            }
        }
    });
}

#[test]
fn every_method_ends_as_step_too_small_at_a_pole() {
    on_host(|on| {
        for method in ADAPTIVE {
            let sweep = Sweep::<f64>::new(scalar("y^2"), 0.0..2.0).method(method);
            for member in &on.solve(&sweep.vary("y", Axis::linspace(0.6, 3.0, 25))) {
                assert_eq!(member.status(), Status::StepTooSmall, "{method}");
                assert_near(member.end_time(), 1.0 / member.varied("y").unwrap(), 1e-4);
            }
        }
    });
}

#[test]
fn the_stiff_method_keeps_the_rest_of_a_derivative_where_a_steep_sigmoid_overflows() {
    on_host(|on| {
        let model = scalar("1e5 * (cos(t) - y) + 1 / (1 + exp(2000 * (2 - y)))");
        let ensemble = on.solve(&Sweep::<f64>::new(model, 0.0..1.0).method(Method::Rodas5p));
        assert_near(only(&ensemble).state("y").unwrap(), 1f64.cos() + 1e-5 * 1f64.sin(), 1e-6);
        assert!(only(&ensemble).steps() < 200, "{} steps", only(&ensemble).steps());
    });
}

#[test]
fn the_stiff_method_starts_where_a_rate_is_flat_and_its_symbolic_derivative_is_not_a_number() {
    on_host(|on| {
        // The first equation is a gamma density, and the second gives t³ with a term that is flat at y = 0.
        let density = "exp(log(15.4) + 20.1 * log(15.4 * t) - 15.4 * t - 42.63791231870197)";
        for (rate, end, right) in [(density, 24.0, 1.0), ("3 * t^2 + 0 * k / (1 + (k / y)^4)", 2.0, 8.0)] {
            let ensemble = on.solve(&Sweep::<f64>::new(scalar(rate), 0.0..end).method(Method::Rodas5p));
            assert_near(ensemble.masked_state("y").unwrap()[0].unwrap(), right, 1e-5);
        }
    });
}
