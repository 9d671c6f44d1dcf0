//! Parquet files and run directories.

use std::fs;
use std::time::{Duration, Instant};

use clotilla_tests::until;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;

use crate::{Desk, decay, slow_decay, solved};

const RESUME: &str = "clotilla sweep sweep.toml --out run";

impl Desk {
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
        let desk = Desk::new(&(sweep + "y = { values = [1, nan, -3] }"));
        desk.succeed("for out in y.csv y.parquet run; do clotilla sweep sweep.toml --out $out; done");
        desk.succeed("clotilla export run --out exported.parquet");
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
        let expected: Vec<_> = desk.rows("y.csv")[1..].iter().map(typed).collect();
        assert!(expected.len() == 1500 && expected[1].contains(&Field::Null));
        let of_parts =
            desk.parts().iter().flat_map(|part| desk.parquet_rows(&format!("run/{part}"))).collect();
        for rows in [desk.parquet_rows("y.parquet"), desk.parquet_rows("exported.parquet"), of_parts] {
            assert!(rows == expected, "the {precision} rows differ");
        }
    }
}

#[test]
fn a_sweep_that_is_killed_again_and_again_ends_with_the_same_rows() {
    let desk = Desk::new(&slow_decay(60_000, 100));
    let (mut kills, mut seed) = (0, 1u64);
    while desk.parts().len() < 200 {
        let (mut running, before) = (desk.start(RESUME), desk.parts().len());
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        // Some die while they start, and the others some way into their work.
        let more = (seed >> 60) as usize;
        until("it has got far enough", || {
            desk.parts().len() >= before + more.saturating_sub(4) || running.has_ended()
        });
        std::thread::sleep(Duration::from_micros((seed >> 40) % 4000));
        kills += u32::from(!running.has_ended());
    }
    assert!(kills >= 5, "only {kills} kills");
    let (kept, summary) = (desk.parts().len() as u64, desk.json(RESUME));
    assert!(summary["status"]["ok"] == 60_000 && solved(&summary) <= 60_000 - (kept - 1) * 256);
    desk.assert_complete();
}

#[test]
fn a_kill_loses_only_the_last_seconds_of_a_slow_part() {
    // The manifest is made to fix one part, which takes this machine about eight seconds.
    let desk = Desk::new(&slow_decay(2000, 5000));
    let seconds = desk.json("clotilla sweep sweep.toml --threads 1")["seconds"].as_f64().unwrap();
    let members = (2000.0 * 8.0 / seconds) as u64;
    desk.write("sweep.toml", slow_decay(members, 5000));
    desk.succeed(&format!("{RESUME} --shard 999/1000"));
    let mut manifest: serde_json::Value = serde_json::from_str(&desk.read("run/_manifest.json")).unwrap();
    manifest["part_members"] = members.into();
    desk.write("run/_manifest.json", manifest.to_string());

    let (running, start) = (desk.start(&format!("{RESUME} --threads 1")), Instant::now());
    until("some of it is kept", || desk.list("run").iter().any(|name| name.ends_with(".partial")));
    drop(running);
    assert!(desk.parts().is_empty(), "the part was done after {:?}", start.elapsed());
    let summary = desk.json(RESUME);
    assert!(summary["status"]["ok"] == members && (1..members).contains(&solved(&summary)), "{summary}");
    desk.assert_complete();
}

#[test]
fn only_what_is_missing_or_damaged_is_solved_again() {
    let desk = Desk::new(&decay(3200));
    let first = desk.json(RESUME);
    let again = desk.json(RESUME);
    assert_eq!((solved(&first), solved(&again)), (3200, 0));
    assert!(["members", "status", "states"].iter().all(|&key| first[key] == again[key]), "{first}\n{again}");

    let part =
        |index: usize| desk.path(&format!("run/members-{:04}-{:04}.parquet", index * 100, index * 100 + 99));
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
    desk.fail(
        "clotilla export run --out y.csv",
        2,
        &["600 of 3200", ": 0-199, 500-599, 700-799, 2000-2099, 3100-3199\n"],
    );
    assert!(!desk.path("y.csv").exists());
    assert_eq!(solved(&desk.json(RESUME)), 600);
    desk.assert_complete();
}

#[test]
fn four_shards_give_the_rows_of_one_run_and_any_other_count_resumes_them() {
    let desk = Desk::new(&decay(10_007));
    let shard = |shard: &str| desk.start(&format!("{RESUME} --json --shard {shard}"));
    let solved_by = |running: crate::Running| solved(&serde_json::from_str(&running.wait().stdout).unwrap());
    let shares = ["0/4", "1/4", "2/4", "3/4"].map(shard).map(solved_by);
    assert!(
        shares.iter().sum::<u64>() == 10_007 && shares.iter().all(|share| share.abs_diff(2500) < 256),
        "{shares:?}"
    );
    desk.assert_complete();

    fs::remove_dir_all(desk.path("run")).unwrap();
    assert_eq!(["1/4", "0/3", "1/3", "2/3"].map(|name| solved_by(shard(name))).iter().sum::<u64>(), 10_007);
    desk.assert_complete();
}

#[test]
fn processes_that_race_on_one_directory_do_it_no_harm() {
    let desk = Desk::new(&decay(30_000));
    for running in [RESUME; 4].map(|line| desk.start(line)) {
        let outcome = running.wait();
        assert!(outcome.status.success() && outcome.stdout.contains("30,000"), "{outcome:?}");
    }
    desk.assert_complete();
}

#[test]
fn a_different_sweep_is_refused_with_what_differs_and_a_reformatted_one_is_not() {
    let desk = Desk::new(&decay(100));
    desk.succeed(RESUME);
    let reformatted =
        decay(100).replace("-k * y", "- k*y").replace("[0, 1]", "[ 0.0, 1e0 ]  # a comment\nrtol = 1e-6");
    desk.write("sweep.toml", format!("# The same.\n\n{reformatted}").replace('\n', "\r\n"));
    assert_eq!(solved(&desk.json(RESUME)), 0);
    for (old, new, difference) in [
        ("time =", "rtol = 1e-7\ntime =", "solve.rtol was"),
        ("-k * y", "-k * y * y", "equations.y was"),
        ("y = 1", "y = 2", "states.y was"),
        ("count = 100", "count = 101", "sweep.k was"),
    ] {
        desk.write("sweep.toml", decay(100).replace(old, new));
        desk.fail(RESUME, 2, &["run holds a different sweep", difference]);
    }
    desk.write("sweep.toml", decay(100));
    desk.assert_complete();
}

#[test]
fn a_full_disk_is_a_clear_error_that_keeps_the_finished_parts() {
    let desk = Desk::new(&decay(100_000));
    let kept = solved(&desk.json(&format!("{RESUME} --shard 0/2")));
    // A limit on the size of files is the full disk that needs no privileges.
    desk.fail(
        &format!("trap '' XFSZ; ulimit -f 4; {RESUME}"),
        1,
        &["File too large", "finished parts are kept"],
    );
    assert_eq!(solved(&desk.json(RESUME)), 100_000 - kept);
    desk.assert_complete();
}

#[test]
fn a_directory_of_format_1_can_be_read_and_finished_for_ever() {
    let desk = Desk::new("");
    desk.succeed(&format!("cp -R '{}/tests/format-1/.' .", env!("CARGO_MANIFEST_DIR")));
    desk.succeed("clotilla export run --out exported.csv");
    assert_eq!(desk.read("exported.csv"), desk.read("rows.csv"));
    fs::remove_file(desk.path("run").join(&desk.parts()[1])).unwrap();
    assert_eq!(solved(&desk.json(RESUME)), 1);
    desk.succeed("clotilla export run --out exported.csv");

    desk.fail("clotilla export run --out run/all.parquet", 2, &["a part of the run directory"]);
    desk.write("run/_manifest.json", desk.read("run/_manifest.json").replace("\"steps\"", "\"stops\""));
    desk.fail(RESUME, 2, &["does not agree with its own definition"]);
    desk.write(
        "run/_manifest.json",
        desk.read("run/_manifest.json").replace("\"format\": 1", "\"format\": 2"),
    );
    desk.fail(RESUME, 2, &["it has format 2"]);
    desk.write("run/_manifest.json", "{");
    desk.fail(RESUME, 2, &["cannot read run/_manifest.json"]);
    desk.fail("clotilla export . --out y.csv", 2, &["not a run directory"]);
}
