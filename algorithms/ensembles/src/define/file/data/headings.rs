//! Matching the headings of a table of measurements to names, as people spell them.

use std::collections::HashMap;

use clotilla_codegen::expr::element_name;
use clotilla_input::{InputError, compact};
use clotilla_models::{ModelExt, Name, OutputValues};

use crate::define::Settings;

/// `heading` without the unit of `Time (h)` or `A [mg/L]`, and without the brackets of a concentration `[A]`.
fn stem(heading: &str) -> String {
    let has_unit = |&(name, unit): &(&str, &str)| {
        let is_index = unit.ends_with(']') && unit.trim_matches(|c| "0123456789-, ]".contains(c)).is_empty();
        !name.is_empty() && unit.ends_with([')', ']']) && !is_index
    };
    let name = heading.rsplit_once(['(', '[']).filter(has_unit).map_or(heading, |(name, _)| name).trim();
    compact(name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name))
}

/// How far `heading` is from `name`, if it can mean that: it may differ in letter case, and have a unit.
fn distance(heading: &str, name: &str) -> Option<usize> {
    let (whole, stem, name) = (compact(heading), stem(heading), compact(name));
    let is_alike = |text: &str| text.to_lowercase() == name.to_lowercase();
    [whole == name, stem == name, is_alike(&whole), is_alike(&stem)].iter().position(|&holds| holds)
}

/// The items with the least distance.
fn nearest<T>(items: impl Iterator<Item = (Option<usize>, T)>) -> Vec<T> {
    let items = Vec::from_iter(items.filter_map(|(distance, item)| Some((distance?, item))));
    let least = items.iter().map(|(distance, _)| *distance).min();
    items.into_iter().filter(|(distance, _)| Some(*distance) == least).map(|(_, item)| item).collect()
}

/// The places of the `headings` that match `name` best.
pub(super) fn columns_called(headings: &[String], name: &str) -> Vec<usize> {
    // Respelling every heading for every name would be slow in a wide table.
    let equal = Vec::from_iter((0..headings.len()).filter(|&column| headings[column] == name));
    if equal.is_empty() { nearest(headings.iter().map(|it| distance(it, name)).zip(0..)) } else { equal }
}

/// Names that a heading may mean, by their spelling in lower case.
#[derive(Default)]
pub(super) struct Names(HashMap<String, Vec<String>>);

impl Names {
    /// All that can be measured without an expression: states, discrete values, named expressions and values.
    pub(super) fn measurable(settings: &Settings) -> Result<Self, InputError> {
        let model = settings.model.equations();
        let arrays = model.scope.arrays().iter().zip(&model.kinds);
        let lets = arrays.filter(|(_, kind)| matches!(kind, Name::Let(_))).flat_map(|(array, _)| {
            (0..array.shape.count()).map(|position| element_name(&array.name, &array.shape.indices(position)))
        });
        let values = OutputValues::names(model, &settings.output_values)?.into_iter().map(|(name, _)| name);
        Ok(model.variables().cloned().chain(lets).chain(values).collect())
    }

    /// The one name that `heading` means.
    pub(super) fn find(&self, heading: &str) -> Option<&str> {
        let mut spellings = vec![compact(heading).to_lowercase(), stem(heading).to_lowercase()];
        spellings.dedup();
        let alike = spellings.iter().filter_map(|spelling| self.0.get(spelling)).flatten();
        let [name] = nearest(alike.map(|name| (distance(heading, name), name)))[..] else { return None };
        Some(name)
    }

    /// Whether `heading` is one of the names in its own letter case.
    pub(super) fn has(&self, heading: &str) -> bool {
        self.find(heading).is_some_and(|name| name == stem(heading))
    }

    /// Every name, in alphabetical order.
    pub(super) fn sorted(&self) -> Vec<&str> {
        let mut names = Vec::from_iter(self.0.values().flatten().map(String::as_str));
        names.sort_unstable();
        names
    }
}

impl FromIterator<String> for Names {
    fn from_iter<I: IntoIterator<Item = String>>(names: I) -> Self {
        let mut all = Self::default();
        for name in names {
            let alike = all.0.entry(compact(&name).to_lowercase()).or_default();
            alike.extend((!alike.contains(&name)).then_some(name));
        }
        all
    }
}
