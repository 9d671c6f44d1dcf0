use clotilla_tests::Drivers;

use crate::Desk;

fn ids(desk: &Desk, flags: &str) -> Vec<String> {
    let devices = desk.json(&format!("clotilla devices {flags}"));
    devices.as_array().unwrap().iter().map(|device| device["id"].as_str().unwrap().into()).collect()
}

#[test]
fn with_no_driver_it_says_why_and_how_to_get_one() {
    let desk = Desk::new("");
    let listing = desk.succeed("clotilla devices").stdout;
    assert!(
        listing.contains("\nhost ")
            && listing.contains("no working driver")
            && listing.contains("pocl-opencl-icd")
    );
    let devices = desk.json("clotilla devices");
    assert_eq!(["id", "name", "kind"].map(|key| devices[0][key].clone()), ["host"; 3]);
}

#[test]
fn a_broken_driver_is_named_beside_those_that_work() {
    let listing = Desk::new("").on(Drivers::Broken).succeed("clotilla devices").stdout;
    assert!(listing.contains("\ncpu:0 ") && listing.contains("libno-such-driver.so"), "{listing}");
    assert!(!listing.contains("pocl-opencl-icd"));
}

#[test]
fn device_words_replace_the_configurations_filter() {
    let desk = Desk::new("").on(Drivers::TwoPocl);
    desk.write("config.toml", "[devices]\ninclude = ['cpu']\nexclude = ['cpu:0']");
    assert_eq!(ids(&desk, "--config config.toml"), ["cpu:1"]);
    assert_eq!(ids(&desk, "--config config.toml --device cpu:0 --device HOST"), ["cpu:0", "host"]);
    assert_eq!(ids(&desk, "--device BASIC --exclude cpu:1"), ["cpu:0"]);
    desk.fail("clotilla devices --device gpu", 2, &["leaves no device", "cpu:1", "host"]);
}
