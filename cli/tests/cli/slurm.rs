//! `clotilla slurm`, with a stand-in for `sbatch`. `scripts/test-slurm` runs a real Slurm.

use crate::{TestDir, decay};

fn with_sbatch(dir: &TestDir, body: &str) {
    dir.succeed("mkdir -p bin");
    dir.write("bin/sbatch", format!("#!/bin/sh\n{body}\n"));
    dir.succeed("chmod +x bin/sbatch");
}

#[test]
fn the_script_runs_shards_whatever_the_files_are_called() {
    let (dir, file, out) =
        (TestDir::new(&decay(1000)), "it's a \"$(touch x)\" 100%.toml", "-run `a` %j\n#SBATCH x");
    dir.write(file, decay(1000));
    with_sbatch(&dir, "printf '%s\\n' \"$@\" > arguments; cat > script; echo '42;cluster'");
    let [quoted_file, quoted_out] = [file, out].map(|name| shlex::try_quote(name).unwrap());
    let slurm = format!("clotilla slurm {quoted_file} --out={quoted_out} --jobs 4 --json");
    let submit = || {
        serde_json::from_str::<serde_json::Value>(
            &dir.succeed(&format!("{slurm} -- --time=5 -J 'a b'")).stdout,
        )
    };
    let run_jobs = |jobs| {
        dir.succeed(&format!("cd bin; for job in {jobs}; do SLURM_ARRAY_TASK_ID=$job sh ../script; done"))
    };

    assert_eq!(submit().unwrap(), serde_json::json!({"job": "42", "shards": [0, 1, 2, 3]}));
    assert!(
        dir.read("arguments").ends_with("%%j\n#SBATCH x/_slurm/%A_%a.log\n--parsable\n--time=5\n-J\na b\n")
    );
    assert!(dir.read("script").contains("\n#SBATCH --array=0-3\n"));
    run_jobs("0 2");
    assert_eq!(submit().unwrap()["shards"], serde_json::json!([1, 3]));
    assert!(dir.read("script").contains("\n#SBATCH --array=1,3\n"));
    run_jobs("1 3");
    assert_eq!(submit().unwrap(), serde_json::json!({"job": null, "shards": []}));

    dir.succeed(&format!(
        "clotilla export ./{quoted_out} --out a.csv && clotilla sweep sweep.toml --out b.csv"
    ));
    assert_eq!((dir.read("a.csv"), dir.list("bin")), (dir.read("b.csv"), vec!["sbatch".into()]));
}

#[test]
fn a_job_uses_a_gpu_only_if_slurm_gave_it_one() {
    // Oclgrind calls itself a GPU.
    let dir = TestDir::new(&decay(2)).with_drivers(clotilla_tests::Drivers::Oclgrind(64));
    dir.write(
        "script",
        dir.succeed("clotilla slurm sweep.toml --out run --jobs 1 --device gpu --dry-run").stdout,
    );
    assert!(!dir.path("run").exists());
    dir.fail("SLURM_ARRAY_TASK_ID=0 sh script", 2, &["leaves no device"]);
    // Finished beforehand, since Oclgrind is slow.
    dir.succeed("clotilla sweep sweep.toml --out run --device host");
    dir.succeed("SLURM_ARRAY_TASK_ID=0 SLURM_JOB_GPUS=0 sh script");
}

#[test]
fn a_job_that_was_given_a_gpu_and_finds_none_fails_unless_it_wanted_none() {
    let dir = TestDir::new(&decay(2));
    let write_script = |flags| {
        let line = format!("clotilla slurm sweep.toml --out run --jobs 1 --dry-run {flags} -- --gres=gpu:1");
        dir.write("script", dir.succeed(&line).stdout);
    };
    let job = "SLURM_ARRAY_TASK_ID=0 SLURM_JOB_GPUS=1 sh script";
    write_script("");
    assert!(dir.read("script").contains("\n#SBATCH --cpus-per-task=4\nset -eu"));
    dir.fail(job, 1, &["was given a GPU, and finds none", "no working driver"]);
    assert!(!dir.path("run").exists());
    write_script("--device host");
    dir.succeed(job);
}

#[test]
fn amd_gpus_are_filtered_once() {
    let dir = TestDir::new(&decay(2));
    let script = dir.succeed("clotilla slurm sweep.toml --out run --jobs 1 --dry-run").stdout;
    let (preamble, _) = script.split_once("\nexec ").unwrap();
    dir.write("script", format!("{preamble}\necho ${{ROCR_VISIBLE_DEVICES-no}} ${{GPU_DEVICE_ORDINAL-no}}"));
    for (variables, seen) in [
        ("ROCR_VISIBLE_DEVICES=2,3 GPU_DEVICE_ORDINAL=2,3", "2,3 no\n"),
        ("ROCR_VISIBLE_DEVICES=2,3 GPU_DEVICE_ORDINAL=1", "2,3 1\n"),
        ("GPU_DEVICE_ORDINAL=2", "no 2\n"),
    ] {
        assert_eq!(dir.succeed(&format!("{variables} sh script")).stdout, seen);
    }
}

#[test]
fn mistakes_show_before_anything_is_queued() {
    let dir = TestDir::new(&decay(100));
    with_sbatch(&dir, "echo 'invalid partition' >&2; exit 1");
    dir.write("bad.toml", decay(100).replace("-k", "-q"));
    dir.fail("clotilla slurm bad.toml --out run --jobs 2", 2, &["bad.toml:6:"]);
    dir.fail("clotilla slurm sweep.toml --out y.csv --jobs 2", 2, &["run directory"]);
    dir.fail("clotilla slurm sweep.toml --out run --jobs 0", 2, &["--jobs"]);
    dir.fail(
        "clotilla slurm sweep.toml --out run --jobs 2",
        1,
        &["invalid partition", "sbatch did not take the job"],
    );
}
