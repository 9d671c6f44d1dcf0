//! The statistics, hints and rescue counts in a sweep's summary.

use serde_json::{Value, json};

use crate::{TestDir, decay};

/// y = k t, for k = 0, 1, …, 1000, saved at t = 1 and 2.
const RAMPS: &str = "\
parameters.k = 1
states.y = 0
equations.y = 'k'
solve.time = [0, 2]
sweep.k = { linspace = [0, 1000], count = 1001 }
output = { save_at = [1, 2], summaries.area = 'integral(-y)' }
statistics = { at = 'saved', histograms.y = { range = [199, 999], bins = 2 } }
";

#[track_caller]
fn assert_near(value: &Value, exact: f64) {
    assert!((value.as_f64().unwrap() - exact).abs() <= 1e-9 * exact.abs(), "{value} is not {exact}");
}

#[test]
fn statistics_are_the_same_wherever_the_rows_go() {
    let dir = TestDir::new(RAMPS);
    // The second time, the run directory has them all stored.
    for out in ["", "--out y.csv", "--out y.parquet", "--out run", "--out run"] {
        let statistics = &dir.json(&format!("clotilla sweep sweep.toml {out}"))["statistics"];
        let (end, saved) = (&statistics["end"], statistics["saved"].as_array().unwrap());
        assert_eq!(saved.iter().map(|at| at["t"].as_f64().unwrap()).collect::<Vec<_>>(), [1.0, 2.0]);
        for (quantity, slope) in [(&saved[0]["states"]["y"], 1.0), (&end["y"], 2.0), (&end["area"], -2.0)] {
            assert_near(&quantity["mean"], 500.0 * slope);
            assert_near(&quantity["variance"], 1001.0 * 1002.0 / 12.0 * slope * slope);
            let (near, far) = if slope > 0.0 { ("min", "max") } else { ("max", "min") };
            assert_near(&quantity[far], 1000.0 * slope);
            let whole =
                [format!("{near}_member"), format!("{far}_member"), "count".into()].map(|key| &quantity[key]);
            assert_eq!(whole, [0, 1000, 1001]);
        }
        let histogram = json!({"range": [199.0, 999.0], "counts": [200, 200], "below": 100, "above": 501});
        assert_eq!(end["y"]["histogram"], histogram);
    }
    let text =
        dir.succeed("clotilla sweep sweep.toml").stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in [
        "1 y 1,001 500 83583.5 0 (0) 1000 (1000)",
        "area 1,001 -1000 334334",
        "199 to 599 200 #",
        "above 999 501 #",
    ] {
        assert!(text.contains(part), "{part}\n{text}");
    }
    assert_eq!(TestDir::new(&decay(5)).json("clotilla sweep sweep.toml").get("statistics"), None);
}

#[test]
fn stiff_members_earn_a_hint_and_are_counted_when_rescued() {
    let stiff = |solve: &str| {
        TestDir::new(&format!(
            "parameters.k = 1\nstates.y = 0\nequations.y = 'k * (1 - y)'\nsweep.k.values = [1, 1e8, 2, 1e9]\n\
             [solve]\ntime = [0, 1]\n{solve}"
        ))
    };
    let warnings = stiff("max_steps = 2000").succeed("clotilla sweep sweep.toml").stderr;
    assert!(
        warnings.contains("2 of 4 members failed: 2 max_steps") && warnings.contains("rodas5p"),
        "{warnings}"
    );
    let warnings = stiff("max_steps = 2\nmethod = 'rodas5p'").succeed("clotilla sweep sweep.toml").stderr;
    assert!(warnings.contains("max_steps") && !warnings.contains("hint"), "{warnings}");

    let dir = stiff("max_steps = 2000\nrescue = { method = 'rodas5p' }");
    for out in ["", "--out y.csv", "--out run", "--out run"] {
        let summary = dir.json(&format!("clotilla sweep sweep.toml {out}"));
        assert_eq!([&summary["rescued"], &summary["status"]], [&json!(2), &json!({"ok": 4})]);
    }
    let output = dir.succeed("clotilla sweep sweep.toml");
    assert!(output.stdout.contains("; 2 rescued") && output.stderr.is_empty(), "{output:?}");
}
