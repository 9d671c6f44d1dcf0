//! Asking for gradients: names, columns, mistakes and serde.

use clotilla::InputErrorKind::{Invalid, Limit, Missing, Shape, Unknown};
use clotilla::Sweep;

use crate::{assert_refused, assert_survives_serde, definition, on_host, only};

const FILE: &str = "[constants]\nn = 2\n[parameters]\nrate = [1, 2]\n[states]\n'y[i in 0..n]' = 1\n\
    [let]\ntotal = 'y[0] + y[1]'\n[equations]\n'y[i in 0..n]' = '-rate[i] * y[i]'\n[solve]\ntime = [0, 1]\n\
    [output]\nstates = ['y[0]']\nvalues = { twice = '2 * total' }\nsummaries = { area = 'integral(total)' }\n\
    [output.gradients]\nof = ['area', 'y[n - 1]', 'twice', 'area']\nby = ['rate', 'y[0]']\n";

#[test]
fn each_element_has_a_column_after_the_values_or_the_summaries() {
    let sweep = Sweep::<f64>::from_toml(FILE).unwrap();
    let schema = sweep.schema().unwrap();
    let by = |of: &str| ["rate[0]", "rate[1]", "y[0]_initial"].map(|by| format!("d({of})/d({by})")).join(" ");
    assert_eq!(
        Vec::from_iter(schema.columns().iter().map(|column| column.name())).join(" "),
        format!("member t y[0] twice {} {} area {} status steps", by("y[1]"), by("twice"), by("area"))
    );
    on_host(|on| {
        assert_survives_serde(on, &sweep);
        let ensemble = on.solve(&sweep);
        assert_eq!(only(&ensemble).gradient("y[1]", "rate[0]"), Some(0.0));
        assert_eq!(only(&ensemble).gradient("y[0]", "rate[0]"), None);
    });
    assert_ne!(definition(&sweep), definition(&sweep.clone().gradients(["area"], ["rate"])));
}

#[test]
fn mistakes_are_refused_with_their_place() {
    let (of, by) = ("of = ['area', 'y[n - 1]', 'twice', 'area']", "by = ['rate', 'y[0]']");
    assert_refused(
        FILE,
        &[
            (of, "of = ['aera']", Unknown, 18, "did you mean `area`"),
            (of, "of = ['total']", Invalid, 18, "[output.values]"),
            (of, "of = ['y[2]']", Shape, 18, "out of range"),
            (of, "of = ['loss']", Missing, 18, "[data]"),
            (by, "by = ['rat']", Unknown, 19, "did you mean `rate`"),
            (by, "by = ['n']", Invalid, 19, "make it a parameter"),
            (by, "by = []", Missing, 19, "name a parameter"),
            (by, "", Missing, 17, "by"),
        ],
    );
    let ring = FILE.replace("n = 2", "n = 300").replace("rate = [1, 2]", "'rate[i in 0..n]' = 1");
    let ring = ring.replace("-rate[i] * y[i]", "rate[i] * y[mod(i + 1, n)]");
    assert_refused(&ring, &[(by, by, Limit, 19, "derivatives of states")]);
}
