//! With a stand-in for `sbatch`. `scripts/test-slurm` runs a real Slurm.

use crate::{Desk, decay};

fn with_sbatch(desk: &Desk, body: &str) {
    desk.succeed("mkdir -p bin");
    desk.write("bin/sbatch", format!("#!/bin/sh\n{body}\n"));
    desk.succeed("chmod +x bin/sbatch");
}

#[test]
fn the_script_runs_shards_whatever_the_files_are_called() {
    let (desk, file, out) =
        (Desk::new(&decay(1000)), "it's a \"$(touch x)\" 100%.toml", "-run `a` %j\n#SBATCH x");
    desk.write(file, decay(1000));
    with_sbatch(&desk, "printf '%s\\n' \"$@\" > arguments; cat > script; echo '42;cluster'");
    let [quoted_file, quoted_out] = [file, out].map(|name| shlex::try_quote(name).unwrap());
    let slurm = format!("clotilla slurm {quoted_file} --out={quoted_out} --jobs 4 --json");
    let submit = || {
        serde_json::from_str::<serde_json::Value>(
            &desk.succeed(&format!("{slurm} -- --time=5 -J 'a b'")).stdout,
        )
    };
    let run_jobs = |jobs| {
        desk.succeed(&format!("cd bin; for job in {jobs}; do SLURM_ARRAY_TASK_ID=$job sh ../script; done"))
    };

    assert_eq!(submit().unwrap(), serde_json::json!({"job": "42", "shards": [0, 1, 2, 3]}));
    assert!(
        desk.read("arguments").ends_with("%%j\n#SBATCH x/_slurm/%A_%a.log\n--parsable\n--time=5\n-J\na b\n")
    );
    assert!(desk.read("script").contains("\n#SBATCH --array=0-3\n"));
    run_jobs("0 2");
    assert_eq!(submit().unwrap()["shards"], serde_json::json!([1, 3]));
    assert!(desk.read("script").contains("\n#SBATCH --array=1,3\n"));
    run_jobs("1 3");
    assert_eq!(submit().unwrap(), serde_json::json!({"job": null, "shards": []}));

    desk.succeed(&format!(
        "clotilla export ./{quoted_out} --out a.csv && clotilla sweep sweep.toml --out b.csv"
    ));
    assert_eq!((desk.read("a.csv"), desk.list("bin")), (desk.read("b.csv"), vec!["sbatch".into()]));
}

#[test]
fn a_job_uses_a_gpu_only_if_slurm_gave_it_one() {
    // Oclgrind calls itself a GPU.
    let desk = Desk::new(&decay(2)).on(clotilla_tests::Drivers::Oclgrind(64));
    desk.write(
        "script",
        desk.succeed("clotilla slurm sweep.toml --out run --jobs 1 --device gpu --dry-run").stdout,
    );
    assert!(!desk.path("run").exists());
    desk.fail("SLURM_ARRAY_TASK_ID=0 sh script", 2, &["leaves no device"]);
    // Finished beforehand, since Oclgrind is slow.
    desk.succeed("clotilla sweep sweep.toml --out run --device host");
    desk.succeed("SLURM_ARRAY_TASK_ID=0 SLURM_JOB_GPUS=0 sh script");
}

#[test]
fn mistakes_show_before_anything_is_queued() {
    let desk = Desk::new(&decay(100));
    with_sbatch(&desk, "echo 'invalid partition' >&2; exit 1");
    desk.write("bad.toml", decay(100).replace("-k", "-q"));
    desk.fail("clotilla slurm bad.toml --out run --jobs 2", 2, &["bad.toml:6:"]);
    desk.fail("clotilla slurm sweep.toml --out y.csv --jobs 2", 2, &["run directory"]);
    desk.fail("clotilla slurm sweep.toml --out run --jobs 0", 2, &["--jobs"]);
    desk.fail(
        "clotilla slurm sweep.toml --out run --jobs 2",
        1,
        &["invalid partition", "sbatch did not take the job"],
    );
}
