//! Bad input gets exit status 2 and a message with its location and cause, and leaves the output as it was.

use crate::{TestDir, decay, slow_decay};

#[test]
fn a_bad_sweep_file_is_refused_with_the_place_and_the_cause() {
    let nested = format!("{}y{}", "(".repeat(5000), ")".repeat(5000));
    let overflowing = "count = 9000000000 }\ny = { linspace = [0, 1], count = 9000000000 }";
    let dir = TestDir::new("");
    dir.write("y.csv", "old");
    for (good, bad, place, cause) in [
        ("k = 1", "k = = 1", ":2:", ""),
        ("-k * y", "-k * * y", ":6:11:", "expected"),
        ("-k * y", "-kk * y", ":6:7:", "did you mean `k`?"),
        ("-k * y", "-k * sine(y)", ":6:11:", "did you mean `sin`?"),
        ("time =", "rtoll = 1\ntime =", ":8:1:", "did you mean `rtol`?"),
        ("[sweep]", "[swep]", ":9:2:", "did you mean `sweep`?"),
        ("y = 1", "y = 1\nz = 2", ":5:", "equation"),
        ("[equations]", "[let]\na = 'b'\nb = 'a'\n[equations]", ":", "a → b → a"),
        ("-k * y", &nested, ":6:", "limit"),
        ("time =", "rtol = 0\ntime =", ":8:8:", "solve.rtol"),
        ("count = 5 }", overflowing, ":", "members"),
        ("time =", "method = 'euler'\ntime =", ":8:10:", "tsit5"),
    ] {
        dir.write("sweep.toml", decay(5).replace(good, bad));
        dir.fail(
            "clotilla sweep sweep.toml --out y.csv --json --trace t.json",
            2,
            &[&format!("sweep.toml{place}"), cause],
        );
        dir.fail("clotilla sweep sweep.toml --out run", 2, &[cause]);
    }
    assert_eq!((dir.list("."), dir.read("y.csv")), (vec!["sweep.toml".into(), "y.csv".into()], "old".into()));
}

#[test]
fn the_line_is_shown_with_a_mark_however_long_it_is() {
    let dir = TestDir::new(&decay(5).replace("-k * y", "-k * w"));
    dir.fail("clotilla sweep sweep.toml", 2, &["\n 6 | y = \"-k * w\"\n   |           ^\n"]);
    dir.write(
        "sweep.toml",
        decay(5).replace("-k * y", &format!("{}w{}", "k + ".repeat(50), " + k".repeat(50))),
    );
    let shown = dir.start("clotilla sweep sweep.toml").wait().stderr;
    let [_, line, mark] = shown.lines().collect::<Vec<_>>()[..] else { panic!("{shown}") };
    assert!(line.len() < 130 && line.find('w') == mark.find('^'), "{shown}");
}

#[test]
fn an_unwritable_output_is_refused_before_any_solving() {
    // Solving this sweep would take days.
    let dir = TestDir::new(&slow_decay(1 << 32, 10_000));
    dir.succeed("mkdir folder.csv full; touch full/notes.txt file; mkfifo pipe.csv");
    for (flags, cause) in [
        ("--out missing/y.csv", "cannot write missing/y.csv: No such file or directory"),
        ("--out sweep.toml/y.csv", "Not a directory"),
        ("--out folder.csv", "not a regular file"),
        ("--out pipe.csv", "not a regular file"),
        ("--out y.xlsx", ".csv or .parquet"),
        ("--out file", "cannot write file"),
        ("--out -", "results go to a .csv file"),
        ("--out /dev/stdout", "results go to a .csv file"),
        ("--out full", "notes.txt"),
        ("--trace missing/t.json", "cannot write missing/t.json"),
        ("--trace sweep.toml", "would replace"),
        ("--shard 0/2 --out y.csv", "run directory"),
        ("--shard 2/2 --out run", "from 0 to N - 1"),
    ] {
        dir.fail(&format!("clotilla sweep sweep.toml {flags}"), 2, &[cause]);
    }
    assert_eq!(dir.list("."), ["file", "folder.csv", "full", "pipe.csv", "sweep.toml"]);
    assert_eq!(dir.list("full"), ["notes.txt"]);
}

#[test]
fn missing_files_and_bad_configurations_are_bad_input() {
    let dir = TestDir::new(&decay(5));
    dir.write("config.toml", "[policy]\nkind = 'round_robbin'");
    dir.fail("clotilla sweep absent.toml", 2, &["cannot read absent.toml"]);
    dir.fail("clotilla sweep sweep.toml --config absent.toml", 2, &["cannot read absent.toml"]);
    dir.fail(
        "clotilla sweep sweep.toml --config config.toml --out run",
        2,
        &["config.toml:2:8", "`round-robin`?"],
    );
    dir.fail("clotilla sweep sweep.toml --device gpu --out run", 2, &["leaves no device (valid: host"]);
    assert_eq!(dir.list("."), ["config.toml", "sweep.toml"]);
}
