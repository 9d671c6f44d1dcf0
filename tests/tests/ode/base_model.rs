//! Sweep files that take their model from another, and values that are computed from others.

use std::fs;

use clotilla::InputErrorKind::*;
use clotilla::{InputError, Model, Sweep};

use crate::{assert_near, assert_refused, assert_survives_serde, definition, everywhere, on_host, only};

const BASE: &str = r#"[constants]
n = 2
[parameters]
rate = { file = "rates.csv" }
gain = 1
[states]
"v[i in 0..n]" = 1
w = 0
[let]
total = "v[0] + v[1]"
[equations]
"v[i in 0..n]" = "-rate[i] * v[i]"
w = "gain"
[[events]]
name = "kick"
at = [0.5]
set = { w = "w + 10" }
[solve]
time = [0, 99]
[sweep]
gain = [5, 6]
"#;

/// Reads a sweep with these sections, whose model is in `base` by way of a third file.
fn read(base: &str, sections: &str) -> Result<Sweep<f64>, InputError> {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("models")).unwrap();
    let sweep = format!("model = 'models/middle.toml'\nsolve.time = [0, 1]\n{sections}");
    let middle = "model = 'base.toml'\nparameters.gain = 2";
    for (name, text) in [
        ("models/rates.csv", "1,2"),
        ("models/base.toml", base),
        ("models/middle.toml", middle),
        ("sweep.toml", &sweep),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    Sweep::from_path(folder.path().join("sweep.toml"))
}

#[test]
fn a_file_overrides_its_models_values_and_adds_to_it() {
    let sections = "[parameters]\nlater = 3\n[states]\n'v[1]' = 4\nu = 0\n[discrete]\ngain = 2\n[equations]\nu = 'w'\n\
                    [[events]]\nname = 'boost'\nat = [0.75]\nset = { gain = 'later' }";
    let sweep = read(BASE, sections).unwrap();
    assert_eq!(sweep.model().states(), ["v[0]", "v[1]", "w", "u"]);
    assert_eq!(sweep.schema().unwrap().named_files().len(), 3);
    on_host(|on| {
        let ensemble = on.solve(&sweep);
        for (name, right) in
            [("v[0]", f64::exp(-1.0)), ("v[1]", 4.0 * f64::exp(-2.0)), ("w", 12.25), ("u", 6.031_25)]
        {
            assert_near(only(&ensemble).state(name).unwrap(), right, 1e-5);
        }
        assert_survives_serde(on, &sweep);
    });
    assert_eq!(read(BASE, "[states]\nv = [7, 8]").unwrap().model().states(), ["v[0]", "v[1]", "w"]);
}

#[test]
fn an_error_is_placed_in_the_file_that_has_it() {
    let cases = [
        ("-rate[i]", "-rates[i]", "", ("base.toml", 12), "unknown name `rates`"),
        ("w + 10", "w + ten", "", ("base.toml", 17), "unknown name `ten`"),
        (
            "[constants]",
            "model = 'middle.toml'\n[constants]",
            "",
            ("base.toml", 1),
            "a cycle of `model` keys",
        ),
        ("[let]", "[lets]", "", ("base.toml", 9), "did you mean `let`?"),
        ("", "", "[[events]]\nname = 'own'\nwhen = 'ww'", ("sweep.toml", 5), "events[0].when: unknown name"),
        ("", "", "[parameters]\ngian = 3", ("sweep.toml", 4), "did you mean `gain`?"),
        ("", "", "[parameters]\ntotal = 3", ("sweep.toml", 4), "the model computes `total`"),
        ("", "", "[states]\n'v[5]' = 3", ("sweep.toml", 4), "out of range"),
        ("gain = 1", "pump_flow = 1", "parameters.flow = 3", ("sweep.toml", 3), "did you mean `pump_flow`?"),
        ("", "", "[equations]\nw = '1'", ("sweep.toml", 4), "given twice"),
    ];
    for (old, new, sections, place, cause) in cases {
        let error = read(&BASE.replacen(old, new, 1), sections).unwrap_err();
        let location = error.location().unwrap();
        let is_placed = location.file().unwrap().ends_with(place.0) && location.line() == place.1;
        assert!(is_placed && error.to_string().contains(cause), "{error}");
    }
    let error = Sweep::<f64>::from_toml("model = 'base.toml'\nsolve.time = [0, 1]").unwrap_err();
    assert!(error.message().contains("read by its path"), "{error}");
}

const COMPUTED: &str = r#"[parameters]
half_life = 2
k = "log(2) / half_life"
total = "x_initial + y_initial"
[states]
x = 3
y = "2 * x_initial"
[equations]
x = "-k * x"
y = "total"
[solve]
time = [0, 2]
rtol = 1e-9
"#;

#[test]
fn a_computed_value_follows_others_until_it_is_given() {
    let sweep = Sweep::<f64>::from_toml(COMPUTED).unwrap();
    let assert_ends = |on: crate::On<'_>, sweep: Sweep<f64>, right: [f64; 2]| {
        let ensemble = on.solve(&sweep);
        ["x", "y"]
            .into_iter()
            .zip(right)
            .for_each(|(name, it)| assert_near(only(&ensemble).state(name).unwrap(), it, 1e-6));
    };
    everywhere(|on| {
        assert_ends(on, sweep.clone().vary("half_life", [1.0]).vary("x", [4.0]), [1.0, 32.0]);
        if on.id != "host" {
            return;
        }
        assert_ends(on, sweep.clone(), [1.5, 24.0]);
        assert_ends(on, sweep.clone().vary("k", [0.0]).vary("y", [1.0]), [3.0, 9.0]);
        assert_ends(on, sweep.clone().set("total", 1.0), [1.5, 8.0]);
        assert_ends(
            on,
            Sweep::from_toml(&format!("{COMPUTED}[overrides]\nk = 0\ny = 1")).unwrap(),
            [3.0, 9.0],
        );
        assert_survives_serde(on, &sweep.clone().vary("y", [1.0]).set("k", 2.0));
    });
    assert_ne!(definition(&sweep), definition(&Sweep::from_toml(&COMPUTED.replace("log(2)", "1")).unwrap()));
    assert_refused(
        COMPUTED,
        &[("/ half_life", "/ x", Invalid, 3, "not a constant"), ("x = 3", "x = 'total'", Cycle, 6, "cycle")],
    );
}

#[test]
fn a_volume_divides_what_reactions_add_and_not_the_equation() {
    let model =
        Model::builder().parameter("size", 4.0).state("c", 0.0, 1).initial("n", 0.0).volume("c", "size");
    let sweep = Sweep::<f64>::new(model.reaction("make", "-> 2 c + n", 3).build().unwrap(), 0.0..1.0);
    on_host(|on| {
        let ensemble = on.solve(&sweep);
        assert_near(only(&ensemble).state("c").unwrap(), 2.5, 1e-12);
        assert_near(only(&ensemble).state("n").unwrap(), 3.0, 1e-12);
        assert_survives_serde(on, &sweep);
    });
}
