//! `clotilla sweep`: its rows, summary and timeline, and how it ends.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;

use clotilla_tests::{Drivers, until};
use serde_json::json;

use crate::{TestDir, decay, slow_decay, solved_members};

#[test]
fn rows_and_summary_match_the_closed_form_on_each_device() {
    // More than one batch, and no round number.
    let (members, dir) = (50_021, TestDir::new(&decay(50_021)).with_drivers(Drivers::Real));
    for device in dir.json("clotilla devices").as_array().unwrap() {
        let summary = dir.json(&format!("clotilla sweep sweep.toml --out y.csv --device {}", device["id"]));
        let rows = dir.rows("y.csv");
        assert_eq!((rows.len(), rows[0].join(",")), (members + 1, "member,k,t,y,status,steps".into()));
        let mut ends = Vec::new();
        for (member, row) in rows[1..].iter().enumerate() {
            let [index, k, t, y, steps] = [0, 1, 2, 3, 5].map(|column| row[column].parse::<f64>().unwrap());
            assert!(
                index == member as f64 && (k - 2.0 * index / (members - 1) as f64).abs() < 1e-15,
                "{row:?}"
            );
            assert!(t == 1.0 && (y - (-k).exp()).abs() < 1e-6 && row[4] == "ok" && steps >= 1.0, "{row:?}");
            ends.push(y);
        }
        let share =
            json!([{"id": device["id"], "name": device["name"], "kind": device["kind"], "members": members}]);
        assert_eq!(
            [&summary["members"], &summary["status"], &summary["devices"]],
            [&json!(members), &json!({"ok": members}), &share]
        );
        assert!(summary["seconds"].as_f64() > Some(0.0));
        // Numbers read back exactly, and the summary is the same with no file to write.
        for summary in [summary, dir.json(&format!("clotilla sweep sweep.toml --device {}", device["id"]))] {
            let [min, mean, max] =
                ["min", "mean", "max"].map(|key| summary["states"]["y"][key].as_f64().unwrap());
            assert_eq!((min, max), (ends[members - 1], ends[0]));
            assert!((mean - ends.iter().sum::<f64>() / members as f64).abs() < 1e-12);
        }
    }
}

/// y′ = y² from y(0) = 0.5, 2 and NaN: the second has a pole at t = 0.5.
const BLOWING_UP: &str = "[states]\ny = 1\n[equations]\ny = 'y^2'\n[solve]\ntime = [0, 1]\n\
                          [sweep]\ny = { values = [0.5, 2, nan] }";

#[test]
fn failed_members_are_counted_and_left_out_of_the_states() {
    let dir = TestDir::new(BLOWING_UP);
    for out in ["", "--out y.csv", "--out run"] {
        let output = dir.succeed(&format!("clotilla sweep sweep.toml --json {out}"));
        assert!(output.stderr.contains("2 of 3 members failed"), "{output:?}");
        let summary: serde_json::Value = serde_json::from_str(&output.stdout).unwrap();
        assert_eq!(summary["status"]["ok"], 1);
        assert!(
            ["min", "mean", "max"]
                .iter()
                .all(|key| (summary["states"]["y"][key].as_f64().unwrap() - 1.0).abs() < 1e-5)
        );
    }
    let rows = dir.rows("y.csv");
    assert_eq!(rows[0], ["member", "y_initial", "t", "y", "status", "steps"]);
    assert_eq!(rows[3], ["2", "", "0.0", "", "not_finite", "0"]);
    dir.succeed("clotilla export run --out exported.csv");
    assert_eq!(dir.read("exported.csv"), dir.read("y.csv"));

    dir.write("sweep.toml", BLOWING_UP.replace("0.5, ", ""));
    assert_eq!(
        dir.json("clotilla sweep sweep.toml")["states"]["y"],
        json!({"min": null, "mean": null, "max": null})
    );
}

#[test]
fn the_printed_summary_has_the_time_shares_counts_and_states() {
    let output = TestDir::new(&decay(1001)).succeed("clotilla sweep sweep.toml");
    let text = output.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in ["Solved 1,001 members in", "host host 1,001 100.0%", "ok 1,001", "y 0.135335 0.432468 1"] {
        assert!(text.contains(part), "{part}\n{}", output.stdout);
    }
    // No progress bar, since this is no terminal.
    assert_eq!(output.stderr, "");
}

#[test]
fn single_precision_is_written_in_its_own_digits() {
    let dir = TestDir::new(&decay(21).replace("[solve]", "[solve]\nprecision = 'f32'\nrtol = 1e-4"));
    dir.succeed("clotilla sweep sweep.toml --out y.csv");
    let row = &dir.rows("y.csv")[2];
    assert!(row[1] == "0.1" && row[3].starts_with("0.9048") && row[3].len() <= 10, "{row:?}");
}

#[test]
fn no_members_or_one_is_a_sweep_too() {
    let dir = TestDir::new(&decay(0));
    dir.write("one.toml", decay(0).split("[sweep]").next().unwrap());
    for (file, members) in [("sweep", 0), ("one", 1)] {
        assert_eq!(dir.json(&format!("clotilla sweep {file}.toml --out y.csv"))["members"], members);
        assert_eq!(dir.rows("y.csv").len(), members + 1);
        dir.succeed(&format!(
            "clotilla sweep {file}.toml --out y.parquet && clotilla sweep {file}.toml --out {file}"
        ));
        dir.succeed(&format!("clotilla export {file} --out exported.csv"));
        assert_eq!(dir.read("exported.csv"), dir.read("y.csv"));
    }
}

#[test]
fn kernels_are_shown_without_spoiling_the_json() {
    let dir = TestDir::new(&decay(5)).with_drivers(Drivers::Real);
    let shown = dir.succeed("clotilla sweep sweep.toml --show-kernels").stdout;
    assert!(shown.contains("kernel void") && shown.contains("// host") && shown.contains("Solved 5 members"));
    let output = dir.succeed("clotilla sweep sweep.toml --show-kernels --json");
    assert!(output.stderr.contains("kernel void"));
    assert_eq!(solved_members(&serde_json::from_str(&output.stdout).unwrap()), 5);
}

#[test]
fn the_host_solves_a_new_model_while_its_kernel_builds_for_the_next_run() {
    let dir = TestDir::new(&slow_decay(20_000, 1000)).with_drivers(Drivers::Real);
    // PoCL's own cache is empty too, so that its build takes seconds.
    let run = || {
        let caches = "CLOTILLA_CACHE_DIR=$PWD/ours POCL_CACHE_DIR=$PWD/pocl";
        let summary = dir.json(&format!(
            "{caches} clotilla sweep sweep.toml --out y.parquet --trace t.json --wait-for-builds"
        ));
        assert_eq!(summary["status"]["ok"], 20_000);
        let trace: serde_json::Value = serde_json::from_str(&dir.read("t.json")).unwrap();
        let first = |name: &str| {
            let named = trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["name"] == name);
            named.min_by_key(|event| event["ts"].as_u64()).unwrap().clone()
        };
        (first("chunk"), first("build"))
    };
    let (chunk, build) = run();
    let built = build["ts"].as_u64().unwrap() + build["dur"].as_u64().unwrap();
    assert!(chunk["args"]["device"] == "host" && chunk["ts"].as_u64().unwrap() < built, "{chunk} {build}");
    assert_eq!([&build["args"]["cached"], &run().1["args"]["cached"]], [false, true]);
}

#[test]
fn a_build_that_outlasts_the_sweep_is_announced_and_given_up() {
    let dir = TestDir::new(&decay(100)).with_drivers(Drivers::Real);
    // This policy builds for every device, however small the sweep.
    dir.write("config.toml", "policy.kind = 'least-loaded'\ncache.directory = 'kernels'");
    let sweep = "clotilla sweep sweep.toml --config config.toml";
    // With a pipe in place of each cached kernel, the next build never ends.
    dir.succeed(&format!(
        "{sweep} --wait-for-builds && for file in kernels/*; do rm $file; mkfifo $file; done"
    ));
    let output = dir.succeed(&format!("{sweep} --out y.csv"));
    assert!(output.stderr.contains("waiting up to 2 s") && output.stderr.contains("given up"), "{output:?}");
    assert!(output.stdout.contains("Solved 100 members") && dir.rows("y.csv").len() == 101);
}

#[test]
fn the_trace_has_every_chunk_on_rows_that_do_not_overlap() {
    let dir = TestDir::new(&decay(200_000)).with_drivers(Drivers::TwoPocl);
    dir.succeed(
        "clotilla sweep sweep.toml --device cpu --out y.parquet --trace trace.json --wait-for-builds",
    );
    let trace: serde_json::Value = serde_json::from_str(&dir.read("trace.json")).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let named = |name: &'static str| events.iter().filter(move |event| event["name"] == name);
    // A chunk that is late may run on both devices, and only one of the two is delivered.
    let delivered = named("chunk").filter(|chunk| chunk["args"]["outcome"] == "delivered");
    let mut ranges: Vec<_> =
        delivered.map(|chunk| ["first", "units"].map(|key| chunk["args"][key].as_u64().unwrap())).collect();
    ranges.sort_unstable();
    let end = ranges.iter().try_fold(0, |next, &[first, units]| (first == next).then_some(first + units));
    assert_eq!(end, Some(200_000), "{ranges:?}");
    assert!(named("task").count() == 1 && named("build").count() == 2 && named("write").count() > 0);
    for row in named("thread_name") {
        let on_row = events.iter().filter(|event| event["ph"] == "X" && event["tid"] == row["tid"]);
        on_row.fold(0, |free_from, event| {
            assert!(event["ts"].as_u64().unwrap() >= free_from);
            assert!(event["name"] != "chunk" || event["args"]["device"] == row["args"]["name"]);
            event["ts"].as_u64().unwrap() + event["dur"].as_u64().unwrap()
        });
    }
}

#[test]
fn a_warning_from_the_library_reaches_the_terminal() {
    let dir = TestDir::new(&decay(5)).with_drivers(Drivers::Real);
    dir.write("config.toml", "cache.directory = 'sweep.toml/below-a-file'");
    let output = dir.succeed("clotilla sweep sweep.toml --config config.toml --exclude host");
    assert!(output.stderr.starts_with("warning: the kernel cache cannot be used"), "{output:?}");
}

#[test]
fn an_interrupt_stops_it_and_leaves_no_partial_file() {
    for (drivers, signal, number) in
        [(Drivers::None, "INT", 2), (Drivers::Real, "INT", 2), (Drivers::Real, "TERM", 15)]
    {
        // Days of work.
        let dir = TestDir::new(&slow_decay(1 << 32, 10_000)).with_drivers(drivers);
        dir.write("y.csv", "old");
        let running = dir.start("clotilla sweep sweep.toml --out y.csv --trace trace.json");
        let is_growing =
            |name: &String| name.starts_with(".y.csv") && dir.path(name).metadata().unwrap().len() > 0;
        until("it is writing", || dir.list(".").iter().any(is_growing));
        running.signal(signal);
        assert_eq!(running.wait().status.signal(), Some(number));
        assert_eq!(
            (dir.list("."), dir.read("y.csv")),
            (vec!["sweep.toml".into(), "y.csv".into()], "old".into())
        );
    }
}

#[test]
fn a_write_that_fails_halfway_leaves_the_old_file() {
    let dir = TestDir::new(&decay(100_000));
    for name in ["y.csv", "y.parquet"] {
        dir.write(name, "old");
        let line = format!("trap '' XFSZ; ulimit -f 100; clotilla sweep sweep.toml --out {name}");
        dir.fail(&line, 1, &[&format!("cannot write {name}: File too large")]);
        assert_eq!(dir.read(name), "old");
    }
    assert_eq!(dir.list("."), ["sweep.toml", "y.csv", "y.parquet"]);
}

#[test]
fn an_output_keeps_its_link_and_its_permissions() {
    let dir = TestDir::new(&decay(3));
    let mode = |name| dir.path(name).metadata().unwrap().permissions().mode() & 0o777;
    dir.succeed("umask 027; clotilla sweep sweep.toml --out Y.CSV");
    assert_eq!(mode("Y.CSV"), 0o640);
    dir.succeed(
        "echo old > Y.CSV; chmod 604 Y.CSV; ln -s Y.CSV link.csv; clotilla sweep sweep.toml --out link.csv",
    );
    assert!(dir.path("link.csv").is_symlink() && mode("Y.CSV") == 0o604 && dir.rows("Y.CSV").len() == 4);
}

#[test]
fn a_value_that_f32_cannot_hold_gets_a_warning() {
    let sweep = |precision: &str| {
        format!(
            "[parameters]\nk = 1e-60\n[states]\ny = 1\n[equations]\ny = \"-k*y\"\n\
             [solve]\ntime = [0, 1]\nprecision = \"{precision}\"\n"
        )
    };
    let messages = |precision| TestDir::new(&sweep(precision)).succeed("clotilla sweep sweep.toml").stderr;
    assert!(messages("f32").contains("warning: `k` has the value 1e-60, which in f32 is 0"));
    assert!(!messages("f64").contains("warning"));
}
