//! Solving failed members again.

use clotilla::{Method, Precision, Rescue, Status, Sweep};

use crate::{assert_near, everywhere, on_host, rows, scalar};

#[test]
fn members_that_fail_are_solved_again_and_the_others_are_left_alone() {
    everywhere(|on| {
        let rate = |member| {
            if member % 7 == 3 {
                1e7
            } else if member == 50 {
                f64::NAN
            } else {
                2.0
            }
        };
        let plain =
            Sweep::<f32>::new(scalar("k * (cos(t) - y)"), 0.0..2.0).max_steps(300).save_at([1.0, 2.0]);
        let plain = plain.list("k", (0..100).map(rate).collect::<Vec<_>>());
        let sweep = plain.clone().rescue(Rescue::new().method(Method::Rodas5p).precision(Precision::F64));
        let (before, after) = (on.solve(&plain), on.solve_in_parts(&sweep, 33, 1e12));
        for (before, after) in before.iter().zip(after.iter()) {
            let is_stiff = after.number() % 7 == 3;
            assert_eq!((before.status() == Status::MaxSteps, after.was_rescued()), (is_stiff, is_stiff));
            assert_eq!(after.status(), if after.number() == 50 { Status::NotFinite } else { Status::Ok });
            if is_stiff {
                assert_eq!(after.end_time(), 2.0);
                after
                    .trajectory("y")
                    .unwrap()
                    .zip([1f64, 2.0])
                    .for_each(|(y, t)| assert_near(y, t.cos(), 1e-5));
            } else {
                assert_eq!((after.state("y"), after.steps()), (before.state("y"), before.steps()));
            }
        }
        assert_eq!(rows(after.chunks()), rows(on.solve(&sweep).chunks()));
        let (reduced, collected) = (on.reduce(&sweep), after.statistics());
        for statistics in [&reduced, &collected] {
            assert_eq!(
                (statistics.member_count(), statistics.rescued(), statistics.count(Status::Ok)),
                (100, 14, 99)
            );
        }
        let [reduced, collected] = [&reduced, &collected].map(|statistics| statistics.get("y").unwrap());
        assert_eq!((reduced.min(), reduced.max()), (collected.min(), collected.max()));
        assert_near(reduced.mean().unwrap(), collected.mean().unwrap(), 1e-12);
    });
}

#[test]
fn a_rescued_member_keeps_its_values_on_a_grid() {
    on_host(|on| {
        let sweep = Sweep::<f64>::new(scalar("k * (3 - y)"), 0.0..1.0).max_steps(50).vary("y", [1.0, 2.0]);
        let ensemble = on.solve(&sweep.vary("k", [0.0, 1e3]).rescue(Rescue::new().max_steps(1000)));
        assert!(ensemble.iter().map(|member| member.was_rescued()).eq([false, true, false, true]));
        ensemble
            .iter()
            .zip([1.0, 3.0, 2.0, 3.0])
            .for_each(|(m, right)| assert_near(m.state("y").unwrap(), right, 1e-4));
    });
}
