//! The public API, against its current listing and against those of past releases.

mod listing;
mod released;

use std::collections::BTreeSet;
use std::path::Path;
use std::{env, fs};

#[test]
fn the_public_api_is_as_listed() {
    assert_listed("clotilla", "public-api.txt");
}

#[test]
fn the_public_api_of_files_is_as_listed() {
    assert_listed("clotilla_files", "public-api-files.txt");
}

/// Compares a library's API with the listing in `file`. `UPDATE_PUBLIC_API=1` rewrites that first.
fn assert_listed(library: &str, file: &str) {
    let (found, path) = (listing::current(library), Path::new(env!("CARGO_MANIFEST_DIR")).join(file));
    if env::var_os("UPDATE_PUBLIC_API").is_some() {
        fs::write(&path, &found).unwrap();
    }

    let listed = fs::read_to_string(path).unwrap();
    let [found, listed] = [&found, &listed].map(|text| BTreeSet::from_iter(text.lines()));
    let gone = listed.difference(&found).map(|line| format!("- {line}\n"));
    let changes: String = gone.chain(found.difference(&listed).map(|line| format!("+ {line}\n"))).collect();
    assert!(
        changes.is_empty(),
        "the public API of {library} has changed. If that is meant, see CONTRIBUTING.md.\n{changes}"
    );
}
