//! Whether a job array asks Slurm for GPUs, and whether it means to use them.

use std::ffi::OsString;

use crate::options::GlobalOptions;

/// Cores for a job with a GPU: a driver keeps one busy while it waits, and the rest encode and store.
const CORES_BESIDE_A_GPU: u32 = 4;

/// The cores to ask for, if sbatch's `arguments` or the `environment` ask for a GPU and leave them open.
pub fn default_cores(arguments: &[OsString], environment: impl Fn(&str) -> Option<OsString>) -> Option<u32> {
    let variables = [
        ("SBATCH_GRES", "--gres"),
        ("SBATCH_GPUS", "--gpus"),
        ("SBATCH_GPUS_PER_NODE", "--gpus-per-node"),
        ("SBATCH_GPUS_PER_TASK", "--gpus-per-task"),
        ("SBATCH_CPUS_PER_GPU", "--cpus-per-gpu"),
        ("SBATCH_EXCLUSIVE", "--exclusive"),
    ];
    let from_variable = |(name, option): (&str, &str)| Some([option.into(), environment(name)?]);
    let words = variables.into_iter().filter_map(from_variable).flatten().chain(arguments.iter().cloned());
    // A value may follow its option after `=` or as the next word.
    let line =
        words.fold(String::new(), |line, word| line + " " + &word.to_string_lossy().replacen('=', " ", 1));
    let values_of =
        |option: &'static str| line.split(option).skip(1).filter_map(|rest| rest.split(' ').next());
    let has = |options: &[&str]| options.iter().any(|option| line.contains(&format!(" {option}")));
    let asks_for_gpu = has(&["--gpus", "-G"])
        || values_of(" --gres ").chain(values_of(" --tres-per-task ")).any(|value| value.contains("gpu"));
    let sets_cores = has(&["-c", "--cpus-per", "--mincpus", "--exclusive"])
        || values_of(" --tres-per-task ").any(|value| value.contains("cpu"));
    (asks_for_gpu && !sets_cores).then_some(CORES_BESIDE_A_GPU)
}

/// Whether `--device` or `--exclude` leaves out every GPU on purpose, so that a job need not find one.
pub fn are_left_out(options: &GlobalOptions) -> bool {
    let is_kind = |word: &String, kind: &str| word.trim().eq_ignore_ascii_case(kind);
    let is_cpu =
        |word| is_kind(word, "host") || is_kind(word, "cpu") || word.to_lowercase().starts_with("cpu:");
    options.excluded.iter().any(|word| is_kind(word, "gpu"))
        || (!options.devices.is_empty() && options.devices.iter().all(is_cpu))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cores_are_asked_for_beside_a_gpu_unless_the_user_chose_them() {
        let cores =
            |line: &str| default_cores(&Vec::from_iter(line.split(' ').map(OsString::from)), |_| None);
        for line in
            ["--gres=gpu:1", "--gres tmp:9,gpu:a100:1", "--gpus=1 --constraint=a", "-G1", "--gpus-per-node 2"]
        {
            assert_eq!(cores(line), Some(CORES_BESIDE_A_GPU), "{line}");
        }
        for line in
            ["-p gpu", "--gres=tmp:9 -p gpu", "-G 1 -c2", "-G1 --cpus-per-gpu=9", "--gpus=1 --exclusive"]
        {
            assert_eq!(cores(line), None, "{line}");
        }
        let environment = |name: &str| (name == "SBATCH_GRES").then(|| "gpu:1".into());
        assert_eq!(default_cores(&[], environment), Some(CORES_BESIDE_A_GPU));
    }
}
