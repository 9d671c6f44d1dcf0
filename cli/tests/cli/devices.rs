//! `clotilla devices`, and the flags that choose devices.

use clotilla_tests::Drivers;

use crate::TestDir;

fn ids(dir: &TestDir, flags: &str) -> Vec<String> {
    let devices = dir.json(&format!("clotilla devices {flags}"));
    devices.as_array().unwrap().iter().map(|device| device["id"].as_str().unwrap().into()).collect()
}

#[test]
fn with_no_driver_it_says_why_and_how_to_get_one() {
    let dir = TestDir::new("");
    let listing = dir.succeed("clotilla devices").stdout;
    assert!(
        listing.contains("\nhost ")
            && listing.contains("no working driver")
            && listing.contains("pocl-opencl-icd")
    );
    let devices = dir.json("clotilla devices");
    assert_eq!(["id", "name", "kind"].map(|key| devices[0][key].clone()), ["host"; 3]);
}

#[test]
fn a_broken_driver_is_named_beside_those_that_work() {
    let listing = TestDir::new("").with_drivers(Drivers::Broken).succeed("clotilla devices").stdout;
    assert!(listing.contains("\ncpu:0 ") && listing.contains("libno-such-driver.so"), "{listing}");
    assert!(!listing.contains("pocl-opencl-icd"));
}

#[test]
fn device_words_replace_the_configurations_filter() {
    let dir = TestDir::new("").with_drivers(Drivers::TwoPocl);
    dir.write("config.toml", "[devices]\ninclude = ['cpu']\nexclude = ['cpu:0']");
    assert_eq!(ids(&dir, "--config config.toml"), ["cpu:1"]);
    assert_eq!(ids(&dir, "--config config.toml --device cpu:0 --device HOST"), ["cpu:0", "host"]);
    assert_eq!(ids(&dir, "--device BASIC --exclude cpu:1"), ["cpu:0"]);
    dir.fail("clotilla devices --device gpu", 2, &["leaves no device", "cpu:1", "host"]);
}
