//! A configuration and a policy through serde.

use std::time::Duration;

use clotilla::tenants::TenantConfig;
use clotilla::{Config, MemoryLimit, Policy, Rule};
use clotilla_tests::formats::{json_error, round_trips};
use clotilla_tests::runner;
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::json;

const WORDS: [&str; 5] = ["gpu:0", "gpu", "host", "Iris \"Xe\"", "a.b"];

fn words() -> impl Strategy<Value = Vec<&'static str>> {
    subsequence(WORDS.to_vec(), 0..4).prop_shuffle()
}

/// A number above zero, often at an edge of what some format can hold.
fn size() -> impl Strategy<Value = u64> {
    prop_oneof![1..200u64, 1..=u64::MAX, select(vec![2 << 30, 1 << 53, (1 << 53) + 1, 1 << 63, u64::MAX])]
}

fn policy() -> impl Strategy<Value = Policy> {
    let plain =
        [Policy::earliest_finish(), Policy::round_robin(), Policy::least_loaded(), Policy::locality()];
    let weighted = (words(), vec(1e-3..1e3, 3))
        .prop_map(|(words, weights)| Policy::weighted(words.into_iter().zip(weights)));
    let rule = (words(), option::of(Just("gemv")), option::of(size()), size()).prop_map(
        |(words, task, min, max)| {
            let rule = task.into_iter().fold(Rule::new(words), Rule::task);
            rule.min_size(min.unwrap_or(0).min(max)).max_size(max)
        },
    );
    (prop_oneof![select(plain.to_vec()), weighted], vec(rule, 0..3))
        .prop_map(|(policy, rules)| rules.into_iter().fold(policy, Policy::rule))
}

fn config() -> impl Strategy<Value = Config> {
    let memory =
        prop_oneof![size().prop_map(MemoryLimit::Bytes), (1e-3..=100.0).prop_map(MemoryLimit::Percent)];
    let timeout = (size(), 0..1_000_000_000u32).prop_map(|(seconds, nanos)| Duration::new(seconds, nanos));
    let cache = (any::<bool>(), option::of(Just("kernels/é \\ x")));
    (option::of(words()), words(), policy(), vec(size(), 4), memory, timeout, cache).prop_map(
        |(include, exclude, policy, sizes, memory, timeout, (disk, directory))| {
            let config = include.into_iter().fold(Config::default(), Config::devices);
            (directory.into_iter().fold(config, Config::cache_directory))
                .exclude(exclude)
                .policy(policy)
                .queued_tasks(sizes[0])
                .queued_bytes(sizes[1])
                .pooled_bytes(sizes[2])
                .host_threads(sizes[3])
                .device_memory(memory)
                .device_timeout(timeout)
                .disk_cache(disk)
                .spin(!disk)
                .tenant("lab.a", TenantConfig::default().weight(0.25).queued_bytes(sizes[0]))
                .tenant("default", TenantConfig::default().queued_tasks(sizes[1]).resident_bytes(sizes[2]))
        },
    )
}

/// `Debug` shows every field, and so stands in for equality.
#[test]
fn a_configuration_and_its_policy_survive_the_round_trip() {
    let check = |config: Config| {
        for (trip, back) in round_trips(&config) {
            prop_assert_eq!(format!("{back:?}"), format!("{config:?}"), "{}", trip);
        }
        prop_assert_eq!(json!(Config::from_toml(&toml::to_string(&config).unwrap()).unwrap()), json!(config));
        let policy = Policy::from(config);
        for (trip, back) in round_trips(&policy) {
            prop_assert_eq!(format!("{back:?}"), format!("{policy:?}"), "{}", trip);
        }
        Ok(())
    };
    runner(100).run(&prop_oneof![9 => config(), 1 => Just(Config::default())], check).unwrap();
}

#[test]
fn json_takes_the_spellings_of_a_file() {
    let read: Config = serde_json::from_value(json!({
        "devices": { "include": "host", "exclude": null },
        "Policy": { "kind": "Round_Robin" },
        "limits": { "queued-tasks": 1e2, "queued_bytes": "1 KiB", "device_memory": "50%", "device_timeout": 1.5 },
    }))
    .unwrap();
    let built = Config::default()
        .devices(["host"])
        .policy(Policy::round_robin())
        .queued_tasks(100)
        .queued_bytes(1024)
        .device_memory(MemoryLimit::Percent(50.0))
        .device_timeout(Duration::from_millis(1500));
    assert_eq!(format!("{read:?}"), format!("{built:?}"));
}

#[test]
fn a_word_that_is_weighted_twice_keeps_its_first_weight() {
    let policy = Policy::weighted([("gpu", 4.0), ("gpu", 1.0)]);
    assert_eq!(json!(policy), json!({ "kind": "weighted", "weights": { "gpu": 4.0 } }));
}

#[test]
fn a_mistake_is_refused_with_its_key_and_suggestion() {
    let error = json_error::<Config>(json!({ "limits": { "queued_task": 1 } }));
    assert!(
        error.starts_with("limits.queued_task: ") && error.ends_with("did you mean `queued_tasks`?"),
        "{error}"
    );
    assert_eq!(
        json_error::<Config>(json!({ "limits": { "host_threads": 0 } })),
        "limits.host_threads: must be above zero"
    );
    assert!(json_error::<Policy>(json!({ "kind": "weigted" })).ends_with("did you mean `weighted`?"));
    assert!(
        json_error::<Policy>(json!({ "kind": "weighted", "weights": { "gpu": 0 } }))
            .starts_with("weights.gpu: ")
    );
    assert_eq!(
        json_error::<Policy>(json!({ "rules": [{ "task": "gemv" }] })),
        "rules[0]: `devices` is missing"
    );
}
