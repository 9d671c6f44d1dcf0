//! How the entries of a sweep file override those of the model that it names.

use std::collections::{HashMap, HashSet};

use clotilla_input::{InputError, InputErrorKind, Key, Tree, suggestion};

use crate::declaration::array_name;

/// The sections whose entries are values that the naming file may override.
const VALUES: [&str; 4] = ["constants", "parameters", "states", "discrete"];

type Entries = Vec<(String, Tree)>;

/// What decides where the entries of the naming file go.
pub(crate) struct Overrides {
    /// The section in which the model defines each name, without indices.
    sections: HashMap<String, &'static str>,
    /// The model's keys that have indices.
    pieces: HashSet<String>,
    /// The names that the naming file gives an equation or a constraint.
    integrated: HashSet<String>,
    /// How often each word stands in the naming file, in its keys and in its texts.
    words: HashMap<String, usize>,
    /// The same, for the model.
    model_words: HashMap<String, usize>,
}

impl Overrides {
    /// `rests` are the naming file and the model, without their sections in `own` and `model`.
    pub(crate) fn new(
        rests: [&Tree; 2],
        model: &HashMap<&'static str, Entries>,
        own: &HashMap<&str, Entries>,
    ) -> Self {
        let (mut sections, mut pieces) = (HashMap::new(), HashSet::new());
        for section in VALUES.into_iter().chain(["let"]) {
            for (name, _) in &model[section] {
                sections.insert(array_name(name).into(), section);
                pieces.extend(name.contains('[').then(|| name.clone()));
            }
        }
        let (words, model_words) = (words(rests[0], own), words(rests[1], model));
        let integrated = own["equations"].iter().chain(&own["constraints"]);
        Self {
            sections,
            pieces,
            words,
            model_words,
            integrated: integrated.map(|it| array_name(&it.0).into()).collect(),
        }
    }

    /// Whether the naming file has `name` anywhere.
    #[cfg(feature = "sbml")]
    pub(crate) fn mentions(&self, name: &str) -> bool {
        self.words.contains_key(name)
    }

    /// The section and the key that an entry of the naming file has once it is merged.
    pub(crate) fn target(
        &self,
        section: &'static str,
        key: &str,
    ) -> Result<(&'static str, String), InputError> {
        let (name, at) = (array_name(key), Key::of(&[section, key]).name());
        let [initial, amount] = ["initial", "amount"].map(|suffix| format!("{name}_{suffix}"));
        let target = match self.sections.get(name).copied() {
            _ if !VALUES.contains(&section) => section,
            None if self.words.get(name) == Some(&1) && !self.model_words.contains_key(name) => {
                let mut names = Vec::from_iter(self.sections.keys().map(String::as_str));
                names.sort_unstable();
                // SBML's local parameters and submodels have their owners' ids before their own.
                let owned = names.iter().find(|it| it.strip_suffix(name).is_some_and(|it| it.ends_with('_')));
                let hint = suggestion(owned.unwrap_or(&name), names.iter().copied());
                let message = format!("the model has no `{name}`, and nothing in this file uses it{hint}");
                return Err(at.error(InputErrorKind::Unknown, message));
            }
            None => section,
            // SBML's concentration in a compartment that varies is computed from its amount.
            Some("let")
                if self.sections.get(&initial) == Some(&"parameters")
                    && self.sections.contains_key(&amount) =>
            {
                return Ok(("parameters", initial));
            }
            Some("let") => {
                return Err(at.invalid(format!("the model computes `{name}`, so it cannot be given a value")));
            }
            Some(theirs) if name != key && !self.pieces.contains(key) && theirs != "constants" => "overrides",
            // The naming file may make a fixed value change, by its events or by an equation.
            Some("parameters") if section == "discrete" => section,
            Some("parameters" | "discrete") if section == "states" && self.integrated.contains(name) => {
                section
            }
            Some(theirs) => theirs,
        };
        Ok((target, key.into()))
    }
}

/// How often each word stands in the keys and texts of a file, which is `rest` and these `sections`.
fn words(rest: &Tree, sections: &HashMap<&str, Entries>) -> HashMap<String, usize> {
    let mut words = HashMap::new();
    let mut count = |text: &str| {
        let found = text.split(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && c != '_');
        found.for_each(|word| *words.entry(word.into()).or_default() += 1);
    };
    rest.visit_texts(&mut count);
    for (name, value) in sections.values().flatten() {
        count(name);
        value.visit_texts(&mut count);
    }
    words
}

/// Adds each of `placed` to its section of `model`. A value replaces the model's own, and a whole array all of
/// the model's pieces of it. Either keeps its place, which is that of its column.
pub(crate) fn apply(model: &mut HashMap<&'static str, Entries>, mut placed: Vec<(&str, String, Tree)>) {
    let values = placed.iter().filter(|(section, ..)| VALUES.contains(section));
    let replaced: HashSet<String> = values.map(|(_, name, _)| name.clone()).collect();
    for (&section, entries) in model {
        let own =
            Vec::from_iter(placed.extract_if(.., |it| it.0 == section).map(|(_, name, value)| (name, value)));
        if !VALUES.contains(&section) && section != "overrides" {
            entries.extend(own);
            continue;
        }
        let names = entries.iter().map(|(name, _)| String::from(array_name(name)));
        let places: HashMap<_, _> = names.enumerate().rev().map(|(place, name)| (name, place)).collect();
        let keys: HashSet<_> = own.iter().map(|(name, _)| name).collect();
        entries.retain(|(name, _)| {
            !(keys.contains(name) || replaced.contains(name) || replaced.contains(array_name(name)))
        });
        entries.extend(own);
        entries.sort_by_key(|(name, _)| places.get(array_name(name)).copied().unwrap_or(usize::MAX));
    }
}
