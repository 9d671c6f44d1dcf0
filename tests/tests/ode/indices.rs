//! Indexed models, against their flat forms and closed forms.

use std::f64::consts::PI;
use std::fs;

use clotilla::InputErrorKind::{self, *};
use clotilla::{Column, Distribution, Event, Model, Sample, Status, Sweep};
use clotilla_tests::formats::{json_error, round_trips};
use serde_json::json;

use crate::{assert_near, assert_refused, definition, everywhere, on_host, only, path, rows};

pub(crate) const GRID: &str = r#"[constants]
last = "n - 1"
n = 3
next = [1, 2, 0]
[parameters]
k = [[1, 2, 3], [4, 5, 6]]
"gain[i in 0..n]" = "1 + i"
[states]
"v[i in 0..n]" = "gain[i] / 2"
"u[i in 0..2, j in 0..n]" = "10 * i + j"
[let]
"total[0]" = "v[0]"
"total[i in 1..n]" = "total[i - 1] + v[i]"
[equations]
"v[last]" = "-total[last]"
"v[i in 0..last]" = "v[next[i]] - if(i > 0, v[i - 1], 0)"
"u[i in 0..2, j in 0..n]" = "-k[i, j] * u[i, j] + sum(0 * v[m] for m in 0..j)"
[solve]
time = [0, "1 / n"]
atol = { "u[1, 0]" = 1e-12, u = 1e-10 }
[sweep]
"k[1, last]" = { linspace = ["last", 6], count = "last" }
[[events]]
name = "low"
when = "u[1, 0] - 5"
set = { "u[0, 0]" = "max(v[mod(i, n)] > -9 for i in 0..5)" }
[output]
states = ["u[1, j in 1..n]", "v", "u[0,0]"]
save_at = ["0.5 / n", "1 / n"]
summaries = { top = "max(min(u[1, j] for j in 0..n))" }
[statistics]
histograms = { "u[1, 2]" = { range = [0, 10], bins = 4 } }
"#;

fn load(text: &str) -> Sweep<f64> {
    Sweep::from_toml(text).unwrap()
}

/// Checks the derivatives of a model whose states start at 0 and change at constant rates.
fn assert_slopes(model: Model, slopes: &[f64]) {
    assert_eq!(model.states().len(), slopes.len());
    on_host(|on| {
        let ensemble = on.solve(&Sweep::<f64>::new(model, 0.0..1.0));
        only(&ensemble).states().zip(slopes).for_each(|(found, &right)| assert_near(found, right, 1e-9));
    });
}

#[test]
fn the_workloads_agree_with_their_flat_forms() {
    on_host(|on| {
        for (indexed, size, smaller, flat, varied) in
            [("ring", "= 512", "= 32", "ring64", "g"), ("cascade", "= 40", "= 20", "cascade60", "dose")]
        {
            let read = |name| fs::read_to_string(path(&format!("tests/workloads/{name}.toml"))).unwrap();
            let sweeps = [read(indexed).replace(size, smaller), read(flat)]
                .map(|text| load(&text).vary(varied, [0.5]));
            let [found, right] = sweeps.each_ref().map(|sweep| on.solve(sweep));
            assert_eq!(sweeps[0].model().states().len(), sweeps[1].model().states().len());
            for name in sweeps[0].model().states() {
                let right = only(&right).state(&name.replace(['[', ']'], "")).unwrap();
                assert_near(only(&found).state(name).unwrap(), right, 1e-7);
            }
        }
    });
}

#[test]
fn elements_are_names_in_every_section() {
    on_host(|on| {
        let sweep = load(GRID);
        let columns: Vec<_> =
            sweep.schema().unwrap().columns().iter().map(Column::name).map(String::from).collect();
        assert_eq!(columns[..10].join(" "), "member k[1,2] t u[1,1] u[1,2] v[0] v[1] v[2] u[0,0] top");
        let ensemble = on.solve(&sweep);
        for (member, k) in ensemble.iter().zip([2.0, 6.0]) {
            let low = 2f64.ln() / 4.0;
            assert_eq!(member.varied("k[1, 2]"), Some(k));
            assert_near(member.state("u[ 1, 2 ]").unwrap(), 12.0 * (-k / 3.0).exp(), 1e-5);
            assert_near(member.event("low").unwrap().first().unwrap(), low, 1e-6);
            assert_near(member.state("u[0,0]").unwrap(), (low - 1.0 / 3.0).exp(), 1e-5);
            assert_near(member.summary("top").unwrap(), 10.0, 1e-9);
        }
        assert_eq!(ensemble.statistics().get("u[1, 2]").unwrap().histogram().unwrap().counts(), [1, 0, 1, 0]);
        let atols =
            sweep.schema().unwrap().definition().into_iter().find(|(key, _)| key == "solve.atol").unwrap().1;
        assert_eq!(atols, "[1e-9, 1e-9, 1e-9, 1e-10, 1e-10, 1e-10, 1e-12, 1e-10, 1e-10]");

        let sampled = Sweep::<f64>::new(sweep.model().clone(), 0.0..0.0)
            .set("u", 7.0)
            .set("u[1, last]", 8.0)
            .sample(Sample::new(1).vary("gain[ 1 ]", Distribution::uniform(6.0, 6.0)));
        assert!(only(&on.solve(&sampled)).states().eq([0.5, 3.0, 1.5, 7.0, 7.0, 7.0, 7.0, 7.0, 8.0]));
    });
}

#[test]
fn families_may_start_anywhere_be_triangles_or_be_empty() {
    let model = Model::builder()
        .constant("square[i in -1..3]", "i^2")
        .constant("n", "square[2] - square[-1]")
        .state("none[i in n..0]", 0.0, "none[i + 100]")
        .state("b[i in 0..n, j in 0..i]", 0.0, "10 * i + j + sum(square[m] for m in -1..i)")
        .state("a[2]", 0.0, "prod(m for m in 1..5)")
        .state("a[i in -1..1]", 0.0, "mod(i, 3)");
    let model = model.build().unwrap();
    assert_eq!(model.states(), ["b[1,0]", "b[2,0]", "b[2,1]", "a[-1]", "a[0]", "a[2]"]);
    assert_eq!(model.constant("n * pi"), Ok(3.0 * PI));
    assert_slopes(model, &[11.0, 22.0, 23.0, 2.0, 0.0, 24.0]);
}

#[test]
fn words_of_the_language_are_still_names() {
    let model = ["and", "for", "in", "sum", "mod", "prod"]
        .iter()
        .fold(Model::builder(), |model, name| model.parameter(*name, 2.0));
    let model = model.table("mod", [0.0, 4.0], [0.0, 40.0]).table("sum", [0.0], [100.0]);
    let model =
        model.state("y", 0.0, "and * for * in * sum * prod + mod(mod) + sum(for) + sum(for for i in 0..2)");
    assert_slopes(model.build().unwrap(), &[32.0 + 20.0 + 100.0 + 4.0]);
}

#[test]
fn mod_switches_as_its_spelling_with_floor_does() {
    on_host(|on| {
        let solve = |dose: &str, phase: &str| {
            let model = Model::builder()
                .state("y", 0.0, format!("1000 * ({dose} < 0.001)"))
                .state("x", 0.0, 1)
                .state("z", 0.0, phase);
            on.solve(&Sweep::<f64>::new(model.build().unwrap(), 0.5..30.5))
        };
        let found = solve("mod(t, 3)", "mod(-x, 2)");
        assert_eq!(
            rows(found.chunks()),
            rows(solve("t - 3 * floor(t / 3)", "-x - 2 * floor(-x / 2)").chunks())
        );
        assert_near(only(&found).state("y").unwrap(), 10.0, 1e-8);
        assert_near(only(&found).state("z").unwrap(), 30.0, 1e-6);
    });
}

#[test]
fn mod_of_a_whole_multiple_is_zero() {
    everywhere(|on| {
        let model = Model::builder().parameter("k", 49.0).state("x", 98.0, 0);
        let model = model.state("y", 0.0, "mod(k, 49) + mod(2 * k, 49) + mod(x, 49) + mod(-x, k)");
        let model = model.build().unwrap();
        let ensemble = on.solve(&Sweep::<f64>::new(model.clone(), 0.0..1.0));
        assert_eq!((only(&ensemble).status(), only(&ensemble).state("y")), (Status::Ok, Some(0.0)));
        let ensemble = on.solve(&Sweep::<f32>::new(model, 0.0..1.0));
        assert_eq!((only(&ensemble).status(), only(&ensemble).state("y")), (Status::Ok, Some(0.0)));
    });
}

#[test]
fn models_that_differ_only_in_a_constant_are_compiled_apart() {
    on_host(|on| {
        for level in [0.25, 0.5] {
            let model =
                Model::builder().constant_array("level", [1], [level]).state("y", 0.0, 1).build().unwrap();
            let ensemble =
                on.solve(&Sweep::<f64>::new(model, 0.0..1.0).event(Event::new("e", "y - level[0]").stop()));
            assert_near(only(&ensemble).end_time(), level, 1e-12);
        }
    });
}

#[test]
fn each_mistake_with_indices_is_refused_with_its_line_element_and_cause() {
    let cases: &[(&str, &str, InputErrorKind, usize, &str)] = &[
        ("v[next[i]]", "v[i + 2]", Shape, 16, "`v[3]` is out of range at i = 1"),
        ("[1, 2, 0]", "[1, 7, 0]", Shape, 16, "`v[7]` is out of range at i = 1"),
        ("v[next[i]]", "v[i / 2]", Invalid, 16, "0.5 at i = 1, which is not a whole number"),
        ("v[next[i]]", "v[gain[i]]", Invalid, 16, "`gain` is not a constant"),
        ("v[next[i]]", "v", Shape, 16, "takes 1 index, not 0"),
        ("v[next[i]]", "v(i)", Unknown, 16, "brackets"),
        ("if(i > 0,", "if(t > 0,", Shape, 16, "`v[-1]` is out of range at i = 0"),
        ("v[i in 0..last]", "v[i in 1..last]", Missing, 15, "`v[0]` has no equation"),
        ("v[i in 0..last]", "v[i in 0..n]", Duplicate, 16, "`v[2]` has two equations"),
        ("\"v[last]\"", "\"v[n]\"", Shape, 15, "`v[3]` is out of range"),
        ("\"v[last]\"", "\"v[last, 0]\"", Shape, 16, "number of indices"),
        ("\"v[last]\"", "\"w[last]\"", Unknown, 15, "`w` is not a state"),
        ("\"v[last]\"", "v[2]", Syntax, 15, "in quotes"),
        ("v[i in 0..last]", "v[0..last]", Syntax, 16, "a range needs an index"),
        ("[4, 5, 6]]", "[4, 5]]", Shape, 6, "a list of 2"),
        ("[4, 5, 6]]", "4]", Shape, 6, "a single value"),
        ("[[1, 2, 3], [4, 5, 6]]", "[1, 2, 3]", Shape, 17, "`k` takes 1 index, not 2"),
        ("[[1, 2, 3], [4, 5, 6]]", "[[1, 2], [4, 5]]", Shape, 17, "`k[0,2]` is out of range at i = 0, j = 2"),
        ("[[1, 2, 3], [4, 5, 6]]", "{ file = \"k.csv\" }", Invalid, 6, "read by its path"),
        ("n = 3", "n = 1e12", Limit, 7, "the range 0..1000000000000"),
        ("n = 3", "n = 1e300", Limit, 7, "2^53"),
        ("n = 3", "n = 4000", Limit, 10, "12000 states"),
        ("n = 3", "n = 2.5", Invalid, 7, "not a whole number"),
        ("n = 3", "n = \"last + 1\"", Cycle, 2, "last → n → last"),
        ("n = 3", "n = \"k[0, 0]\"", Unknown, 3, "`k` is neither a constant"),
        ("n = 3", "n = 3\nv = 1", Duplicate, 10, "`v` is a constant already"),
        ("m in 0..j", "m in 0..10^12", Limit, 17, "the range 0..1000000000000 at i = 0, j = 0"),
        ("m in 0..j", "m in 0..10^6, p in 0..10^6", Limit, 17, "limit of 5000000"),
        (
            "0 * v[m] for m in 0..j",
            "sum(sum(t for a in 0..1e4) for b in 0..1e4) for m in 0..1e4",
            Limit,
            17,
            "limit",
        ),
        ("total[i in 1..n]", "total[i in 1..1e6, j in 0..1e6]", Shape, 13, "number of indices"),
        ("[let]", "[let]\n\"big[i in 0..1e6, j in 0..1e6]\" = 1", Limit, 12, "limit of 5000000"),
        ("total[i - 1] +", "total[3 - i] +", Cycle, 13, "total[1] → total[2] → total[1]"),
        ("\"gain[i] / 2\"", "\"total[0]\"", Invalid, 9, "not on states"),
        ("\"k[1, last]\"", "\"k[2, last]\"", Shape, 22, "`k[2,2]` is out of range"),
        ("\"k[1, last]\"", "k", Shape, 22, "name one, such as `k[0,0]`"),
        ("\"k[1, last]\"", "n", Invalid, 22, "make it a parameter"),
        ("[[events]]", "\"k[1,2]\" = [1]\n[[events]]", Duplicate, 23, "varied twice"),
        ("count = \"last\"", "count = \"n / 2\"", Invalid, 22, "found 1.5"),
        ("[0, \"1 / n\"]", "[0, \"gain[0]\"]", Invalid, 19, "`gain` is not a constant"),
        ("\"u[0, 0]\" =", "\"u[0, 3]\" =", Shape, 26, "`u[0,3]` is out of range"),
        ("u[1, 0] - 5", "u[2, 0] - 5", Shape, 25, "`u[2,0]` is out of range"),
        ("\"v\", ", "\"total\", ", Unknown, 28, "`total` is not a state"),
        ("\"u[1, 2]\" = {", "\"u[0, 2]\" = {", Invalid, 32, "not among the `states`"),
    ];
    assert_refused(GRID, cases);
    let short = Model::builder().parameter_array("k", [2, 2], [1, 2, 3]).state("y", 0.0, 0).build();
    assert_eq!(short.unwrap_err().to_string(), "parameters.k: 3 values do not fill the shape [2, 2]");
}

#[test]
fn a_file_is_opened_only_by_path_and_is_written_inline() {
    let folder = tempfile::tempdir().unwrap();
    let (file, numbers) = (folder.path().join("sweep.toml"), folder.path().join("k.csv"));
    fs::write(&file, GRID.replace("[[1, 2, 3], [4, 5, 6]]", "{ file = \"k.csv\" }")).unwrap();
    assert_eq!(Sweep::<f64>::from_path(&file).unwrap_err().kind(), Unreadable);
    fs::write(&numbers, "1,2,3\n4,5,7\n").unwrap();
    assert_ne!(definition(&Sweep::from_path(&file).unwrap()), definition(&load(GRID)));
    fs::write(&numbers, "1,2,3\n4,5,6\n").unwrap();
    let sweep = Sweep::from_path(&file).unwrap();
    assert_eq!(definition(&sweep), definition(&load(GRID)));
    assert_eq!(sweep.schema().unwrap().named_files(), std::slice::from_ref(&numbers));
    assert_eq!(
        serde_json::to_value(&sweep).unwrap()["parameters"]["k"],
        json!([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
    );

    let model =
        json!({"parameters": {"k": {"file": numbers}}, "states": {"y": 1}, "equations": {"y": "k[0, 0]"}});
    assert!(json_error::<Model>(model).contains("read by its path"));
}

#[test]
fn an_indexed_sweep_survives_serde_with_its_changed_elements() {
    on_host(|on| {
        let sweep =
            load(GRID).set("v[1]", 9.0).set("k", 4.0).set("k[0, 1]", 0.5).set("u[0,1]", f64::MIN_POSITIVE);
        assert_ne!(sweep.schema().unwrap().definition(), load(GRID).schema().unwrap().definition());
        for (trip, back) in round_trips(&sweep) {
            assert_eq!(back.schema().unwrap().definition(), sweep.schema().unwrap().definition(), "{trip}");
            assert_eq!(rows(on.solve(&back).chunks()), rows(on.solve(&sweep).chunks()), "{trip}");
            let again = back.set("v[1]", 2.0);
            let back: Sweep<f64> = serde_json::from_value(serde_json::to_value(&again).unwrap()).unwrap();
            assert_eq!(back.schema().unwrap().definition(), again.schema().unwrap().definition(), "{trip}");
        }
    });
}

#[test]
fn ten_thousand_states_and_a_chain_of_definitions_as_long_are_solved() {
    on_host(|on| {
        let model = Model::builder()
            .constant("n", 10_000)
            .define("tail[i in 0..n]", "rate + if(i + 1 < n, tail[i + 1], 0)")
            .parameter("rate", 1e-4)
            .state("y[i in 0..n]", "i", "-tail[i] * y[i]");
        let sweep = Sweep::<f64>::new(model.build().unwrap(), 0.0..1.0).output_states(["y[1]", "y[n / 2]"]);
        let ensemble = on.solve(&sweep);
        assert_near(only(&ensemble).state("y[1]").unwrap(), (-0.9999f64).exp(), 1e-5);
        assert_near(only(&ensemble).state("y[5000]").unwrap(), 5000.0 * (-0.5f64).exp(), 1e-2);
    });
}
