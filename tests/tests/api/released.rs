//! Everything that a release exported is still there. `tests/released/` has each release's listing
//! and programs, which are never edited.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use clotilla::*;

use crate::listing;

/// Each release, with the hash of its files.
const RELEASES: [(&str, &str); 1] =
    [("0.1.0", "99583c8d9bbe787dd75c1a7872a5355aca976945ffa268412270d764e41932be")];

fn folder(release: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("released").join(release)
}

/// Has the compiler prove that each `Keep<task>` is a `Task` with this output, and gives the listing's
/// lines for that. One generic implementation now covers them all, so rustdoc does not list them.
macro_rules! proven_kept_tasks {
    ($($task:ident => $output:ty;)*) => {
        [$({
            fn _is_task<T: Real>(task: Keep<$task<T>>) -> impl Task<Output = $output> {
                task
            }
            let header = format!("impl<T> Task for Keep<{}<T>> where T: Real", stringify!($task));
            [format!("{header} {{ type Output = {} }}", stringify!($output)), header]
        }),*]
    };
}

fn proven_lines() -> Vec<String> {
    let lines = proven_kept_tasks! {
        Axpy => Resident<Vector<T>>;
        DirectSolve => Resident<Vector<T>>;
        DirectSolveMany => Resident<Matrix<T>>;
        Elementwise => Resident<Vector<T>>;
        Gemm => Resident<Matrix<T>>;
        GemmBatch => Resident<Vector<T>>;
        Gemv => Resident<Vector<T>>;
        IterativeSolve => Solution<Resident<Vector<T>>>;
        Scale => Resident<Vector<T>>;
        Spmv => Resident<Vector<T>>;
    };
    lines.concat()
}

/// Whether the declaration `new` is `old`, or only adds what `#[non_exhaustive]` allows.
///
/// Variants may be added only at the end of an enum, since users can see their order.
fn extends(new: &str, old: &str) -> bool {
    // A declaration's pieces between braces. Those at even places from 2 are the fields of a variant.
    let pieces = |text| str::split(text, ['{', '}']).map(str::trim_end).collect::<Vec<_>>();
    let (old, new) = (pieces(old), pieces(new));
    let is_open = |header: &str| header.rsplit(", ").next().unwrap().trim().starts_with("#[non_exhaustive]");
    let grows = |new: &str, old: &str| new.strip_prefix(old).is_some_and(|added| added.starts_with(','));
    let last = old.len().saturating_sub(2);
    new.len() >= old.len()
        && old[..=last].iter().zip(&new).enumerate().all(|(place, (&piece, &new))| {
            let header = if place == last { 0 } else { place.saturating_sub(1) };
            let may_grow = place > 0 && (place == last || place % 2 == 0) && is_open(old[header]);
            new == piece || may_grow && grows(new, piece)
        })
}

/// The lines of the listing `old` that `new` does not keep.
fn broken<'a>(old: &'a str, new: &str) -> Vec<&'a str> {
    let kept: HashSet<_> = new.lines().collect();
    let is_extended =
        |old: &str| old.contains("#[non_exhaustive]") && kept.iter().any(|new| extends(new, old));
    old.lines().filter(|line| !line.is_empty() && !kept.contains(line) && !is_extended(line)).collect()
}

#[test]
fn nothing_released_is_gone_or_changed() {
    let current = listing::current("clotilla") + &proven_lines().join("\n");
    for (release, _) in RELEASES {
        let released = fs::read_to_string(folder(release).join("public-api.txt")).unwrap();
        let broken = broken(&released, &current);
        assert!(broken.is_empty(), "release {release} had these:\n{}", broken.join("\n"));
    }
}

#[test]
fn only_additions_to_non_exhaustive_types_are_compatible() {
    let open = "#[non_exhaustive] pub enum E { A, #[non_exhaustive] B { x: u8 }, C { y: u8 }, D(u8) }";
    let closed = "pub enum E { A, B }";
    let cases = [
        (open, ("D(u8)", "D(u8), F"), true),
        (open, ("D(u8)", "D(u8), F { z: u8 }"), true),
        (open, ("x: u8", "x: u8, z: u8"), true),
        (open, ("y: u8", "y: u8, z: u8"), false),
        (open, ("A, ", ""), false),
        (open, ("A, ", "F, A, "), false),
        (open, ("D(u8)", "D(u16)"), false),
        (open, (", D(u8)", ""), false),
        (open, ("enum E", "enum F"), false),
        (closed, ("B", "B, C"), false),
        ("#[non_exhaustive] pub struct S { pub a: u8 }", ("u8", "u8, pub b: u8"), true),
        ("#[non_exhaustive] pub enum E { A, B }", ("B", "Bc"), false),
        ("impl S { pub fn f(self) -> u8 }", ("u8", "u16"), false),
    ];
    for (old, (from, to), is_compatible) in cases {
        let new = old.replace(from, to);
        assert_eq!(broken(old, &new).is_empty(), is_compatible, "{old} as {new}");
    }
}

#[test]
fn the_files_of_a_release_are_unchanged() {
    for (release, expected) in RELEASES {
        let mut files: Vec<_> =
            fs::read_dir(folder(release)).unwrap().map(|file| file.unwrap().path()).collect();
        files.sort();
        let text: String = files.iter().map(|file| fs::read_to_string(file).unwrap()).collect();
        let hash = blake3::hash(text.replace("\r\n", "\n").as_bytes());
        assert_eq!(hash.to_hex().as_str(), expected, "restore tests/released/{release}");
    }
}
