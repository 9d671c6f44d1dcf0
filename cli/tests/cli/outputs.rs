//! Outputs that would replace an input or another output, or break a run directory.

use crate::{TestDir, decay};

#[test]
fn an_output_that_is_an_input_or_another_output_is_refused_in_any_spelling() {
    let dir = TestDir::new(&decay(3));
    dir.write("a.mtx", "%%MatrixMarket matrix array real general\n1 1\n2\n");
    dir.write("config.toml", "");
    dir.succeed(
        "clotilla sweep sweep.toml --out y.csv && mkdir empty && ln -s . here && ln -s new.csv dangling.csv \
         && ln -s y.csv y.png && ln a.mtx b.mtx",
    );
    let snapshot = || (dir.list("."), ["sweep.toml", "a.mtx", "y.csv"].map(|name| dir.read(name)));
    let before = snapshot();
    for (arguments, cause) in [
        ("sweep sweep.toml --out new.csv --trace new.csv", "another output"),
        ("sweep sweep.toml --out new.csv --trace here/empty/../new.csv", "another output"),
        ("sweep sweep.toml --out dangling.csv --trace $PWD/new.csv", "another output"),
        ("sweep sweep.toml --out y.csv --trace y.png", "another output"),
        ("sweep sweep.toml --out run/ --trace run", "another output"),
        ("sweep sweep.toml --out empty --trace here/empty/t.json", "inside another output"),
        ("new new.toml --trace new.toml", "another output"),
        ("solve a.mtx --method lu --out ./a.mtx", "an input"),
        ("solve a.mtx --method lu --out b.mtx", "an input"),
        ("solve none.mtx --rhs a.mtx --method lu --out x.mtx --trace a.mtx", "an input"),
        ("plot y.csv --x k --value y --out y.png", "an input"),
        ("devices --config config.toml --trace here/config.toml", "an input"),
    ] {
        dir.fail(&format!("clotilla {arguments}"), 2, &[cause]);
    }
    assert_eq!(snapshot(), before);
}

#[test]
fn nothing_is_written_among_the_parts_of_a_run_directory() {
    let dir = TestDir::new(&decay(1));
    dir.succeed(
        "clotilla sweep sweep.toml --out run && ln -s run link && ln -s run/members-0-0.parquet part.parquet",
    );
    for arguments in [
        "sweep sweep.toml --out run/y.csv",
        "sweep sweep.toml --out link/y.parquet",
        "sweep sweep.toml --out part.parquet",
        "sweep sweep.toml --out link/inner/run",
        "slurm sweep.toml --out run/inner --jobs 1",
        "export run --out y.csv --trace run/_manifest.json",
        "plot run --x k --value y --out run/y.png",
    ] {
        dir.fail(&format!("clotilla {arguments}"), 2, &["a part of the run directory"]);
    }
    assert_eq!(dir.list("run"), ["_manifest.json", "members-0-0.parquet"]);
    // Readers of the directory skip such a name.
    dir.succeed("clotilla sweep sweep.toml --out run --trace run/_trace.json");
}
