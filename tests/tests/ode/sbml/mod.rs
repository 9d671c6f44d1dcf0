//! SBML models, against closed forms.

mod comp;
mod events;
mod fuzz;
mod mathml;
mod refusals;
mod species;
mod sweeps;

use clotilla::sbml::Import;
use clotilla::{InputErrorKind, Status};

use crate::{On, on_host, only};

const ROOT: &str = r#"<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2" xmlns:comp="http://www.sbml.org/sbml/level3/version1/comp/version1" comp:required="true">"#;
const LEVEL_2: &str = r#"<sbml xmlns="http://www.sbml.org/sbml/level2/version4" level="2" version="4">"#;

/// A file whose model has these [`elements`]. They start on line 2.
fn sbml(lines: &str) -> String {
    format!("{ROOT}<model id='m'>\n{}</model></sbml>", elements(lines))
}

/// The content of a model, from a line for each element. The lists around them are added, formulas in braces
/// become [`mathml`], and `A + B -> C` between bars becomes a reaction's species.
fn elements(lines: &str) -> String {
    let (mut text, mut open) = (String::new(), String::new());
    for line in lines.trim().lines().map(str::trim) {
        let list = match line[1..].split([' ', '>']).next().unwrap() {
            "species" => "listOfSpecies".into(),
            rule if rule.ends_with("Rule") => "listOfRules".into(),
            tag => {
                let (prefix, name) = tag.split_at(tag.find(':').map_or(0, |colon| colon + 1));
                format!("{prefix}listOf{}{}s", name[..1].to_uppercase(), &name[1..])
            }
        };
        if list != open {
            text += &format!("</{open}><{list}>").replace("</>", "");
            open = list;
        }
        let line = replace_between(line, &['{', '}'], mathml);
        text += &(replace_between(&line, &['|'], sides) + "\n");
    }
    text + &format!("</{open}>").replace("</>", "")
}

fn replace_between(text: &str, marks: &[char], replace: fn(&str) -> String) -> String {
    text.split(marks)
        .enumerate()
        .map(|(place, part)| if place % 2 == 1 { replace(part) } else { part.into() })
        .collect()
}

fn sides(equation: &str) -> String {
    let side = |(names, list): (&str, &str)| {
        let names = names.split(['+', ' ']).filter(|name| !name.is_empty());
        let references = String::from_iter(
            names.map(|name| format!("<speciesReference species='{name}' stoichiometry='1'/>")),
        );
        format!("<listOf{list}>{references}</listOf{list}>")
    };
    equation.split("->").zip(["Reactants", "Products"]).map(side).collect()
}

/// MathML from prefix notation, as in `(plus x (@f 2))`. A `#` marks one of SBML's symbols, and `@` a function.
fn mathml(formula: &str) -> String {
    let (spaced, mut open, mut text) =
        (formula.replace('(', " (").replace(')', " ) "), Vec::new(), String::new());
    for word in spaced.split_whitespace() {
        let atom = |word: &str| match word {
            _ if let Some(name) = word.strip_prefix('#') => {
                format!("<csymbol definitionURL='http://www.sbml.org/sbml/symbols/{name}'>x</csymbol>")
            }
            "true" | "false" | "exponentiale" | "infinity" | "notanumber" => format!("<{word}/>"),
            "π" => "<pi/>".into(),
            _ if word.starts_with(|c: char| c == '-' || c.is_ascii_digit()) => format!("<cn> {word} </cn>"),
            _ => format!("<ci> {} </ci>", word.trim_start_matches('@')),
        };
        text += &match word.strip_prefix('(') {
            Some(
                tag @ ("piecewise" | "piece" | "otherwise" | "lambda" | "bvar" | "degree" | "logbase"
                | "semantics"),
            ) => {
                open.push(tag);
                format!("<{tag}>")
            }
            Some(operator) => {
                open.push("apply");
                if operator.starts_with(['#', '@']) {
                    format!("<apply>{}", atom(operator))
                } else {
                    format!("<apply><{operator}/>")
                }
            }
            None if word == ")" => format!("</{}>", open.pop().unwrap()),
            None => atom(word),
        };
    }
    format!("<math xmlns='http://www.w3.org/1998/Math/MathML'>{text}</math>")
}

/// Checks the value that each expression has at the time `end`.
#[track_caller]
fn assert_values_on(on: On<'_>, import: &Import, end: f64, right: &[(&str, f64)]) {
    println!("{}", import.as_toml());
    let sweep = import.sweep::<f64>(0.0..end).unwrap().rtol(1e-10).atol(1e-12);
    let names = Vec::from_iter((0..right.len()).map(|place| format!("value{place}")));
    let ensemble =
        on.solve(&names.iter().zip(right).fold(sweep, |sweep, (name, it)| sweep.output_value(name, it.0)));
    let member = only(&ensemble);
    assert_eq!(member.status(), Status::Ok);
    for (name, &(expression, right)) in names.iter().zip(right) {
        let found = member.state(name).unwrap();
        let is_near = (found - right).abs() <= 1e-7 * right.abs().max(1e-3);
        assert!(
            is_near && right.is_finite() || found == right || found.is_nan() && right.is_nan(),
            "{expression} is {found}, not {right}"
        );
    }
}

#[track_caller]
fn assert_values(text: &str, end: f64, right: &[(&str, f64)]) {
    on_host(|on| assert_values_on(on, &import(text), end, right));
}

#[track_caller]
fn import(text: &str) -> Import {
    Import::from_text(text).unwrap_or_else(|error| panic!("{error}"))
}

/// Checks that each change to `text`, from an old part to a new one, is refused with this kind of error, on
/// this line, and with this in its message.
#[track_caller]
fn assert_refused(text: &str, cases: &[(&str, &str, InputErrorKind, usize, &str)]) {
    let is_wrong = |&(old, new, kind, line, cause): &(&str, &str, _, _, &str)| {
        assert!(text.contains(old), "{old}");
        let error = Import::from_text(&text.replacen(old, new, 1)).expect_err(cause);
        let found =
            (error.kind(), error.location().map(|place| place.line()), error.message().contains(cause));
        (found != (kind, Some(line), true)).then(|| format!("{cause}: {:?}, {error}", error.kind()))
    };
    assert_eq!(cases.iter().filter_map(is_wrong).collect::<Vec<_>>(), [""; 0]);
}
