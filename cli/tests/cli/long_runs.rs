//! Parquet files and run directories.

use std::fs;
use std::time::Duration;

use clotilla_tests::until;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;

use crate::{TestDir, decay, slow_decay, solved_members};

const SWEEP_INTO_RUN: &str = "clotilla sweep sweep.toml --out run";

impl TestDir {
    fn parts(&self) -> Vec<String> {
        self.list("run").into_iter().filter(|name| !name.starts_with(['_', '.'])).collect()
    }

    /// Checks that `run` has the rows of an undisturbed sweep, and nothing else.
    #[track_caller]
    fn assert_complete(&self) {
        if !self.path("direct.csv").exists() {
            self.succeed("clotilla sweep sweep.toml --out direct.csv");
        }
        self.succeed("clotilla export run --out exported.csv");
        assert!(self.read("exported.csv") == self.read("direct.csv"), "the rows differ");
        assert_eq!(self.list("run").len(), self.parts().len() + 1, "{:?}", self.list("run"));
    }

    /// Through the `parquet` crate's own record reader.
    fn parquet_rows(&self, name: &str) -> Vec<Vec<Field>> {
        let reader = SerializedFileReader::new(fs::File::open(self.path(name)).unwrap()).unwrap();
        let metadata = reader.metadata().file_metadata().key_value_metadata().unwrap();
        let value = |key| metadata.iter().find(|pair| pair.key == key).unwrap().value.clone().unwrap();
        assert_eq!(value("clotilla.sweep"), self.read("sweep.toml"));
        assert_eq!(value("clotilla.version"), env!("CARGO_PKG_VERSION"));
        reader
            .into_iter()
            .map(|row| row.unwrap().into_columns().into_iter().map(|(_, field)| field).collect())
            .collect()
    }
}

#[test]
fn parquet_holds_the_values_of_the_csv_in_typed_columns() {
    for precision in ["f64", "f32"] {
        let sweep =
            decay(500).replace("[solve]", &format!("[solve]\nprecision = '{precision}'\nrtol = 1e-4"));
        let dir = TestDir::new(&(sweep + "y = { values = [1, nan, -3] }"));
        dir.succeed("for out in y.csv y.parquet run; do clotilla sweep sweep.toml --out $out; done");
        dir.succeed("clotilla export run --out exported.parquet");
        let typed = |row: &Vec<String>| {
            let cell = |(column, cell): (usize, &String)| match column {
                _ if cell.is_empty() => Field::Null,
                0 | 6 => Field::Long(cell.parse().unwrap()),
                5 => Field::Str(cell.clone()),
                _ if precision == "f32" => Field::Float(cell.parse().unwrap()),
                _ => Field::Double(cell.parse().unwrap()),
            };
            row.iter().enumerate().map(cell).collect::<Vec<_>>()
        };
        let expected: Vec<_> = dir.rows("y.csv")[1..].iter().map(typed).collect();
        assert!(expected.len() == 1500 && expected[1].contains(&Field::Null));
        let of_parts = dir.parts().iter().flat_map(|part| dir.parquet_rows(&format!("run/{part}"))).collect();
        for rows in [dir.parquet_rows("y.parquet"), dir.parquet_rows("exported.parquet"), of_parts] {
            assert!(rows == expected, "the {precision} rows differ");
        }
    }
}

#[test]
fn a_sweep_that_is_killed_again_and_again_ends_with_the_same_rows() {
    let dir = TestDir::new(&slow_decay(60_000, 100));
    let (mut kills, mut seed) = (0, 1u64);
    while dir.parts().len() < 200 {
        let (mut running, before) = (dir.start(SWEEP_INTO_RUN), dir.parts().len());
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        // Some die while they start, and the others some way into their work.
        let more = (seed >> 60) as usize;
        until("it has got far enough", || {
            dir.parts().len() >= before + more.saturating_sub(4) || running.has_ended()
        });
        std::thread::sleep(Duration::from_micros((seed >> 40) % 4000));
        kills += u32::from(!running.has_ended());
    }
    assert!(kills >= 5, "only {kills} kills");
    let (kept, summary) = (dir.parts().len() as u64, dir.json(SWEEP_INTO_RUN));
    assert!(summary["status"]["ok"] == 60_000 && solved_members(&summary) <= 60_000 - (kept - 1) * 256);
    dir.assert_complete();
}

#[test]
fn a_kill_loses_only_the_last_seconds_of_a_slow_part() {
    let calibration = TestDir::new(&slow_decay(2000, 5000)).json("clotilla sweep sweep.toml --threads 1");
    let members_a_second = 2000.0 / calibration["seconds"].as_f64().unwrap();
    // The manifest is made to fix one part, which takes this machine about so many seconds.
    let kill_midway = |seconds: f64| {
        let members = (members_a_second * seconds) as u64;
        let dir = TestDir::new(&slow_decay(members, 5000));
        dir.succeed(&format!("{SWEEP_INTO_RUN} --shard 999/1000"));
        let mut manifest: serde_json::Value = serde_json::from_str(&dir.read("run/_manifest.json")).unwrap();
        manifest["part_members"] = members.into();
        dir.write("run/_manifest.json", manifest.to_string());

        let running = dir.start(&format!("{SWEEP_INTO_RUN} --threads 1"));
        until("some of it is kept", || {
            dir.list("run").iter().any(|name| name.ends_with(".partial")) || !dir.parts().is_empty()
        });
        drop(running);
        dir.parts().is_empty().then_some((dir, members))
    };
    // A machine that was busy during the calibration may finish the first part too soon.
    let (dir, members) = [8.0, 32.0].into_iter().find_map(kill_midway).expect("only the whole part was kept");
    let summary = dir.json(SWEEP_INTO_RUN);
    assert!(
        summary["status"]["ok"] == members && (1..members).contains(&solved_members(&summary)),
        "{summary}"
    );
    dir.assert_complete();
}

#[test]
fn slow_members_are_finished_one_block_of_lanes_after_another() {
    // The steps are adaptive, so nothing tells beforehand that a member needs thousands of them.
    let dir = TestDir::new(
        "parameters.k = 1\nstates = { x = 1, v = 0 }\nequations = { x = 'v', v = '-k * x' }\n\
         solve.time = [0, 1000]\nsweep.k = { linspace = [1, 1.01], count = 192 }",
    );
    dir.succeed(&format!("{SWEEP_INTO_RUN} --threads 1 --trace trace.json"));
    let trace: serde_json::Value = serde_json::from_str(&dir.read("trace.json")).unwrap();
    let chunks = trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["name"] == "chunk");
    assert_eq!(Vec::from_iter(chunks.map(|chunk| chunk["args"]["units"].clone())), [64, 64, 64]);
}

#[test]
fn only_what_is_missing_or_damaged_is_solved_again() {
    let dir = TestDir::new(&decay(3200));
    let first = dir.json(SWEEP_INTO_RUN);
    let again = dir.json(SWEEP_INTO_RUN);
    assert_eq!((solved_members(&first), solved_members(&again)), (3200, 0));
    assert!(["members", "status", "states"].iter().all(|&key| first[key] == again[key]), "{first}\n{again}");

    let part =
        |index: usize| dir.path(&format!("run/members-{:04}-{:04}.parquet", index * 100, index * 100 + 99));
    let bytes = fs::read(part(1)).unwrap();
    let flipped = |part, at: fn(usize) -> usize| {
        let mut bytes = fs::read(&part).unwrap();
        let at = at(bytes.len());
        bytes[at] ^= 1;
        fs::write(part, bytes).unwrap();
    };
    fs::remove_file(part(0)).unwrap();
    fs::write(part(1), &bytes[..bytes.len() - 9]).unwrap();
    fs::write(part(5), "").unwrap();
    fs::copy(part(6), part(7)).unwrap();
    flipped(part(20), |_| 500);
    flipped(part(31), |length| length - 12);
    dir.fail(
        "clotilla export run --out y.csv",
        2,
        &["600 of 3200", ": 0-199, 500-599, 700-799, 2000-2099, 3100-3199\n"],
    );
    assert!(!dir.path("y.csv").exists());
    assert_eq!(solved_members(&dir.json(SWEEP_INTO_RUN)), 600);
    dir.assert_complete();
}

#[test]
fn four_shards_give_the_rows_of_one_run_and_any_other_count_resumes_them() {
    let dir = TestDir::new(&decay(10_007));
    let shard = |shard: &str| dir.start(&format!("{SWEEP_INTO_RUN} --json --shard {shard}"));
    let solved_by = |running: crate::RunningCommand| {
        solved_members(&serde_json::from_str(&running.wait().stdout).unwrap())
    };
    let shares = ["0/4", "1/4", "2/4", "3/4"].map(shard).map(solved_by);
    assert!(
        shares.iter().sum::<u64>() == 10_007 && shares.iter().all(|share| share.abs_diff(2500) < 256),
        "{shares:?}"
    );
    dir.assert_complete();

    fs::remove_dir_all(dir.path("run")).unwrap();
    assert_eq!(["1/4", "0/3", "1/3", "2/3"].map(|name| solved_by(shard(name))).iter().sum::<u64>(), 10_007);
    dir.assert_complete();
}

#[test]
fn processes_that_race_on_one_directory_do_it_no_harm() {
    let dir = TestDir::new(&decay(30_000));
    for running in [SWEEP_INTO_RUN; 4].map(|line| dir.start(line)) {
        let output = running.wait();
        assert!(output.status.success() && output.stdout.contains("30,000"), "{output:?}");
    }
    dir.assert_complete();
}

#[test]
fn a_different_sweep_is_refused_with_what_differs_and_a_reformatted_one_is_not() {
    let dir = TestDir::new(&decay(100));
    dir.succeed(SWEEP_INTO_RUN);
    let reformatted =
        decay(100).replace("-k * y", "- k*y").replace("[0, 1]", "[ 0.0, 1e0 ]  # a comment\nrtol = 1e-6");
    dir.write("sweep.toml", format!("# The same.\n\n{reformatted}").replace('\n', "\r\n"));
    assert_eq!(solved_members(&dir.json(SWEEP_INTO_RUN)), 0);
    for (old, new, difference) in [
        ("time =", "rtol = 1e-7\ntime =", "solve.rtol was"),
        ("-k * y", "-k * y * y", "equations.y was"),
        ("y = 1", "y = 2", "states.y was"),
        ("count = 100", "count = 101", "sweep.k was"),
    ] {
        dir.write("sweep.toml", decay(100).replace(old, new));
        dir.fail(SWEEP_INTO_RUN, 2, &["run holds a different sweep", difference]);
    }
    dir.write("sweep.toml", decay(100));
    dir.assert_complete();
}

#[test]
fn a_full_disk_is_a_clear_error_that_keeps_the_finished_parts() {
    let dir = TestDir::new(&decay(100_000));
    let kept = solved_members(&dir.json(&format!("{SWEEP_INTO_RUN} --shard 0/2")));
    // A limit on the size of files is the full disk that needs no privileges.
    dir.fail(
        &format!("trap '' XFSZ; ulimit -f 4; {SWEEP_INTO_RUN}"),
        1,
        &["File too large", "finished parts are kept"],
    );
    assert_eq!(solved_members(&dir.json(SWEEP_INTO_RUN)), 100_000 - kept);
    dir.assert_complete();
}

#[test]
fn a_directory_of_format_1_can_be_read_and_finished_for_ever() {
    let dir = TestDir::new("");
    dir.succeed(&format!("cp -R '{}/tests/format-1/.' .", env!("CARGO_MANIFEST_DIR")));
    dir.succeed("clotilla export run --out exported.csv");
    assert_eq!(dir.read("exported.csv"), dir.read("rows.csv"));
    fs::remove_file(dir.path("run").join(&dir.parts()[1])).unwrap();
    assert_eq!(solved_members(&dir.json(SWEEP_INTO_RUN)), 1);
    dir.succeed("clotilla export run --out exported.csv");

    dir.fail("clotilla export run --out run/all.parquet", 2, &["a part of the run directory"]);
    dir.write("run/_manifest.json", dir.read("run/_manifest.json").replace("\"steps\"", "\"stops\""));
    dir.fail(SWEEP_INTO_RUN, 2, &["does not agree with its own definition"]);
    dir.write("run/_manifest.json", dir.read("run/_manifest.json").replace("\"format\": 1", "\"format\": 2"));
    dir.fail(SWEEP_INTO_RUN, 2, &["it has format 2"]);
    dir.write("run/_manifest.json", "{");
    dir.fail(SWEEP_INTO_RUN, 2, &["cannot read run/_manifest.json"]);
    dir.fail("clotilla export . --out y.csv", 2, &["not a run directory"]);
}
