//! The public API as text, one declaration or implementation on each line.
//!
//! It is read from rustdoc's pages, because on a stable toolchain only they have the items that
//! macros make and those that come from the inner crates.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Once;

/// Traits that only the compiler uses, and that come and go with its releases.
const INTERNAL: [&str; 3] = [" Freeze for ", " UnsafeUnpin for ", " StructuralPartialEq for "];

/// The listing of the library with this name, as it is now.
pub fn current(library: &str) -> String {
    static DOCUMENTED: Once = Once::new();
    DOCUMENTED.call_once(|| {
        // The same command as in `.ci/run`, so that the pages are reused there.
        let mut doc = Command::new(env!("CARGO"));
        doc.args(["doc", "--workspace", "--all-features", "--no-deps", "--locked"]);
        let output = doc.env("RUSTDOCFLAGS", "-D warnings").output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    });
    listing(&Path::new(env!("CARGO_TARGET_TMPDIR")).join("../doc").join(library))
}

/// A paragraph for each item. An implementation that is on several pages is listed once.
fn listing(folder: &Path) -> String {
    let read = |page| fs::read_to_string(folder.join(page)).unwrap();
    let (all, mut seen) = (read("all.html"), HashSet::new());
    let lists = all.split("<ul class=\"all-items\">").skip(1).map(|rest| before(rest, "</ul>"));
    let pages = lists.flat_map(|list| list.split("href=\"").skip(1)).map(|rest| before(rest, "\""));
    let paragraph = |page| {
        let html = read(page);
        let declaration =
            text(before(html.split_once("<pre class=\"rust item-decl\">").unwrap().1, "</pre>"));
        let lines = implementations(&html).into_iter().filter(|line| seen.insert(line.clone()));
        [declaration].into_iter().chain(lines).map(|line| line + "\n").collect::<String>()
    };
    pages.map(paragraph).collect::<Vec<_>>().join("\n")
}

/// A line for each trait, associated type, constant and inherent method.
fn implementations(page: &str) -> BTreeSet<String> {
    let is_its_own = |section: &&str| section.starts_with("impl") || section.starts_with("trait-impl");
    let is_listed = |section: &&str| {
        is_its_own(section) || section.starts_with("synthetic") || section.starts_with("foreign-impls")
    };
    let (mut lines, mut block) = (BTreeSet::new(), String::new());
    let sections = page.split("<h2 id=\"").filter(is_listed);
    for rest in sections.flat_map(|section| section.split(" class=\"code-header\">").skip(1)) {
        let header = text(before(rest, "</h"));
        if header.starts_with("impl") {
            block = header;
            lines.extend(block.contains(" for ").then(|| block.clone()));
        } else if header.starts_with("pub ") || header.starts_with("type ") {
            lines.insert(format!("{block} {{ {header} }}"));
        }
    }
    lines.retain(|line| !INTERNAL.iter().any(|name| line.replace('!', "").contains(name)));
    // The `testing` feature is no part of the promise.
    lines.retain(|line| !line.contains(" for Probe"));
    lines
}

fn before<'a>(text: &'a str, end: &str) -> &'a str {
    text.split_once(end).map_or(text, |(before, _)| before)
}

/// Code without its markup, on one line.
fn text(html: &str) -> String {
    let spaced = html.replace("<div", " <div").replace("</div>", " ");
    let shown = spaced.split("</summary>").map(|part| before(part, "<summary")).collect::<String>();
    let plain = shown.split('>').map(|part| before(part, "<")).collect::<String>();
    let words = plain.split_whitespace().filter(|&word| word != "ⓘ").collect::<Vec<_>>().join(" ");
    let entities = [("&lt;", "<"), ("&gt;", ">"), ("&#39;", "'"), ("&quot;", "\""), ("&amp;", "&")];
    // Long lists are printed an item a line, with a comma after the last.
    let wrapping = [("( ", "("), (", )", ")"), (", }", " }"), (", {", " {")];
    let private = [("(/* private fields */)", ""), (" { /* private fields */ }", "")];
    let changes = entities.iter().chain(&wrapping).chain(&private);
    changes.fold(words, |code, (from, to)| code.replace(from, to)).trim_end_matches([',', ';']).into()
}
