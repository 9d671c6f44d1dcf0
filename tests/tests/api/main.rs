//! The public API, against its current listing and against those of past releases.

mod listing;
mod released;

use std::collections::BTreeSet;
use std::{env, fs};

const LISTING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/public-api.txt");

/// `UPDATE_PUBLIC_API=1` rewrites the listing.
#[test]
fn the_public_api_is_as_listed() {
    let found = listing::current("clotilla");
    if env::var_os("UPDATE_PUBLIC_API").is_some() {
        fs::write(LISTING, &found).unwrap();
    }

    let listed = fs::read_to_string(LISTING).unwrap();
    let [found, listed] = [&found, &listed].map(|text| BTreeSet::from_iter(text.lines()));
    let gone = listed.difference(&found).map(|line| format!("- {line}\n"));
    let changes: String = gone.chain(found.difference(&listed).map(|line| format!("+ {line}\n"))).collect();
    assert!(
        changes.is_empty(),
        "the public API has changed. If that is meant, see CONTRIBUTING.md.\n{changes}"
    );
}
