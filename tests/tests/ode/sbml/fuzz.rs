//! Damaged models are refused with a place, or read. `CLOTILLA_FUZZ_CASES` asks for a longer run.

use clotilla::sbml::Import;
use clotilla_tests::runner;
use proptest::collection::vec;
use proptest::sample::Index;
use proptest::strategy::{Strategy, ValueTree};

use super::species::TRANSPORT;
use super::{comp, mathml, refusals, sbml};

/// Where each whole element of `text` is.
fn elements(text: &str) -> Vec<std::ops::Range<usize>> {
    let (mut found, mut open) = (Vec::new(), Vec::new());
    for (start, _) in text.match_indices('<') {
        let end = text[start..].find('>').map_or(text.len(), |length| start + length + 1);
        match &text[start..end] {
            tag if tag.starts_with("</") => found.extend(open.pop().map(|first| first..end)),
            tag if tag.ends_with("/>") => found.push(start..end),
            _ => open.push(start),
        }
    }
    found
}

/// Where each attribute's value and each element's text is.
fn words(text: &str) -> Vec<std::ops::Range<usize>> {
    let word = |(at, _): (usize, &str)| Some(at + 2..at + 2 + text[at + 2..].find(['\'', '<'])?);
    text.match_indices("='").chain(text.match_indices("> ")).filter_map(word).collect()
}

/// Most changes keep the XML well formed, so that they reach the later steps.
fn damage(text: &mut String, donor: &str, [kind, place, source]: [Index; 3]) {
    let extremes =
        ["", "0", "-1", "INF", "NaN", "1e400", "true", "false", "t", "pi", "S_initial", "é\"", "<"];
    let pick = |ranges: Vec<std::ops::Range<usize>>, index: Index| {
        (!ranges.is_empty()).then(|| index.get(&ranges).clone())
    };
    let of = |text: &str, ranges| pick(ranges, source).map_or(String::new(), |range| text[range].into());
    let (range, new) = match kind.index(12) {
        0..3 => (pick(elements(text), place), String::new()),
        3..7 => (pick(words(text), place), of(text, words(text))),
        7 => (pick(words(text), place), (*source.get(&extremes)).into()),
        8 => (pick(elements(text), place), of(donor, elements(donor))),
        9 | 10 => {
            let is_term = |text: &str, it: &std::ops::Range<usize>| {
                ["<ci", "<cn", "<cs", "<ap"].iter().any(|tag| text[it.clone()].starts_with(tag))
            };
            let terms =
                |text: &str| Vec::from_iter(elements(text).into_iter().filter(|it| is_term(text, it)));
            (pick(terms(text), place), of(donor, terms(donor)))
        }
        _ => {
            let start = text.floor_char_boundary(place.index(text.len() + 1));
            (Some(start..text.ceil_char_boundary(start + source.index(4))), String::new())
        }
    };
    range.into_iter().for_each(|range| text.replace_range(range, &new));
}

#[test]
fn no_damaged_model_panics_or_loses_its_place() {
    let varying = refusals::model()
        .replace("size='1' constant='true'", "constant='false'")
        .replace("variable='y'", "variable='C'");
    let with_rate = varying.replace("<assignmentRule variable='x'", "<rateRule variable='S'").replacen(
        "</assignmentRule>",
        "</rateRule>",
        1,
    );
    let models = [
        sbml(TRANSPORT),
        refusals::model(),
        comp::nested(),
        varying,
        with_rate
            .replace("species='S'", "species='S' id='n'")
            .replace("id='S'", "id='S' boundaryCondition='true'"),
    ];
    let donor = refusals::model()
        + &mathml(
            "(piecewise (piece (#rateOf S) (xor (#rateOf C) J)) (otherwise (root (degree z) (#rateOf x))))",
        );
    let cases = std::env::var("CLOTILLA_FUZZ_CASES").map_or(1_000, |count| count.parse().unwrap());
    let (changes, runner, mut read) =
        (vec(proptest::arbitrary::any::<[Index; 3]>(), 1..4), &mut runner(1), 0);
    for case in 0..cases {
        let mut text = models[case % models.len()].clone();
        changes
            .new_tree(runner)
            .unwrap()
            .current()
            .into_iter()
            .for_each(|change| damage(&mut text, &donor, change));
        match std::panic::catch_unwind(|| Import::from_text(&text)).unwrap_or_else(|_| panic!("{text}")) {
            Ok(_) => read += 1,
            Err(error) => {
                let is_placed = error.location().is_some_and(|place| text.contains(place.text()));
                // A mistake of syntax in the sweep file would be the translation's own.
                let is_own = error.kind() == clotilla::InputErrorKind::Syntax && error.key().is_some();
                assert!(is_placed && !is_own, "{error}\n{text}");
            }
        }
    }
    assert!(read > cases / 10, "only {read} of the models were read");
}
