//! Models that have only parameters, named expressions and discrete values.

use clotilla::{Method, Model, Status, Sweep};
use clotilla_tests::Drivers;

use crate::{On, assert_near, assert_survives_serde, everywhere, on_each, on_host, only};

const COUNTER: &str = "
[parameters]
k = 1
[discrete]
peaks = 0
[let]
wave = 'sin(k * t)'
[[events]]
name = 'peak'
trigger = 'wave > 0.999'
set = { peaks = 'peaks + 1' }
[solve]
time = [0, 20]
[sweep]
k = { values = [1, 2, 3] }
[output]
save_at = [1, 20]
[output.values]
level = 'wave + peaks'
";

fn check_counter(on: On<'_>, sweep: &Sweep<f64>) {
    for (member, peaks) in on.solve(sweep).iter().zip([3.0, 7.0, 10.0]) {
        assert_eq!((member.status(), member.state("peaks")), (Status::Ok, Some(peaks)));
        let k = member.varied("k").unwrap();
        assert_near(member.trajectory("level").unwrap().last().unwrap(), (20.0 * k).sin() + peaks, 1e-12);
    }
}

#[test]
fn events_and_values_need_no_states_on_any_device() {
    let sweep = Sweep::from_toml(COUNTER).unwrap();
    everywhere(|on| check_counter(on, &sweep.clone().method(Method::Rodas5p)));
    on_host(|on| assert_survives_serde(on, &sweep));
}

#[test]
fn a_shared_member_needs_no_states() {
    let sweep = Sweep::from_toml(&COUNTER.replace("set =", "delay = 0.01\nset =")).unwrap();
    on_each(Drivers::Oclgrind(16), |on| check_counter(on, &sweep));
}

#[test]
fn summaries_and_statistics_need_no_states() {
    on_host(|on| {
        let bare = Sweep::<f64>::new(Model::builder().parameter("k", 3.0).build().unwrap(), 0.0..20.0);
        assert_eq!(only(&on.solve(&bare.clone().save_at([1.0]))).status(), Status::Ok);
        assert_eq!(on.reduce(&bare).count(Status::Ok), 1);
        let ensemble =
            on.solve(&bare.summary("area", "integral(sin(k * t))").summary("top", "max(t * exp(-t))"));
        assert_near(only(&ensemble).summary("area").unwrap(), (1.0 - 60f64.cos()) / 3.0, 1e-5);
        assert_near(only(&ensemble).summary("top").unwrap(), (-1f64).exp(), 1e-6);
        assert!(Model::builder().build().is_err());
    });
}
