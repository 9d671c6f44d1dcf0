//! Writing only some of the states.

use clotilla::{Axis, Column, InputErrorKind, Sweep};

use crate::large::rod;
use crate::{On, everywhere};

fn columns(sweep: &Sweep<f64>) -> String {
    sweep.schema().unwrap().columns().iter().map(Column::name).collect::<Vec<_>>().join(" ")
}

#[test]
fn chosen_states_have_the_values_that_they_have_among_all() {
    everywhere(|on| {
        // One model is unrolled, and the other has loops.
        for cells in [5, 45] {
            let all = rod(cells).vary("diffusion", Axis::linspace(0.0, 2.0, 5)).save_at([0.25, 1.0]);
            let some = all.clone().output_states(["u4", "u2", "u4"]).statistics_at_saved();
            assert_eq!(columns(&some), "member diffusion t u4 u2 t_end status steps");
            let (all, chosen) = (On { id: "host", ..on }.solve(&all), on.solve_in_parts(&some, 2, 1.0));
            for (right, found) in all.iter().zip(chosen.iter()) {
                let close = |(a, b): (f64, f64)| (a - b).abs() < 1e-9;
                assert!(
                    ["u4", "u2"]
                        .map(|name| right.state(name).unwrap())
                        .into_iter()
                        .zip(found.states())
                        .all(close)
                );
                assert!(right.trajectory("u2").unwrap().zip(found.trajectory("u2").unwrap()).all(close));
                assert_eq!((found.states().len(), found.state("u1"), found.end_time()), (2, None, 1.0));
            }
            let statistics = on.reduce(&some);
            assert!(statistics.at_end().iter().map(|state| state.name()).eq(["u4", "u2"]));
            let [right, found] =
                [&all.statistics(), &statistics].map(|it| it.get("u2").unwrap().mean().unwrap());
            assert!(
                (right - found).abs() < 1e-9 && statistics.at_saved().all(|(_, states)| states.len() == 2)
            );
        }
    });
}

#[test]
fn a_sweep_may_write_no_state() {
    everywhere(|on| {
        let sweep = rod(5).output_states([""; 0]).save_at([0.5]);
        assert_eq!(columns(&sweep), "member t t_end status steps");
        assert_eq!(on.solve(&sweep).member(0).unwrap().end_time(), 1.0);
        assert_eq!(on.reduce(&sweep).member_count(), 1);
    });
}

#[test]
fn only_written_states_can_be_named_and_all_of_them_are_the_default() {
    let error = rod(3).output_states(["u1", "diffusion"]).schema().unwrap_err();
    assert_eq!((error.kind(), error.key().unwrap()), (InputErrorKind::Unknown, "output.states[1]".into()));
    let error = rod(3).output_states(["u1"]).histogram("u2", 0.0..1.0, 4).schema().unwrap_err();
    assert_eq!(error.message(), "`u2` is not among the `states` of [output]");

    let definition =
        |names: &[&str]| rod(3).output_states(names.iter().copied()).schema().unwrap().definition();
    assert_eq!(definition(&["u1", "u2", "u3"]), rod(3).schema().unwrap().definition());
    assert_ne!(definition(&["u1", "u2"]), definition(&["u1", "u3"]));
}
