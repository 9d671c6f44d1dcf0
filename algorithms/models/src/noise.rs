//! Noise: the Wiener processes that drive a model's states, and how strongly each does.

use std::collections::{BTreeSet, HashMap};

use clotilla_codegen::expr::{Allowed, Budget, Family, Parsed, Template, element_name};
use clotilla_input::{InputError, InputErrorKind, Key, Named, TableOr, within};

use crate::declaration::{array_name, check_name};
use crate::equations::{NoiseTerm, Process};
use crate::formula::NumberOrText;
use crate::{Equations, limits};

/// One entry of `[noise]`: the factor of each named process, or that of the state's own.
pub(crate) type NoiseFile = TableOr<Named<NumberOrText>, NumberOrText>;

/// What one factor of an entry adds to each of the entry's states, before it is built.
pub(crate) struct Terms<'a> {
    factor: Template<'a>,
    /// Each state, with the values of the entry's indices and the process that drives it.
    elements: Vec<(usize, Vec<i64>, Process)>,
}

/// Checks the entries of `[noise]`. The model's names must have been declared.
pub(crate) fn declare<'a>(
    model: &mut Equations,
    entries: &'a [(String, NoiseFile)],
    budget: &mut Budget,
) -> Result<Vec<Terms<'a>>, InputError> {
    let (mut declared, mut entry_of, mut count) = (Vec::new(), HashMap::new(), 0);
    for (name, entry) in sorted(entries) {
        let key = Key::of(&["noise", name]);
        let states = model.states_named(name, &key.name(), budget)?;
        if let Some(earlier) = states.iter().find_map(|&state| entry_of.insert(state, name)) {
            let message = format!(
                "`{earlier}` has given this state its noise already; for several processes, name each, as in \
                 {{ common = \"0.3\", own = \"0.1\" }}"
            );
            return Err(key.name().error(InputErrorKind::Duplicate, message));
        }
        let family = Family::new(name, key.name())?;
        let (names, elements) = (family.indices(), family.elements(&model.scope, budget)?);
        // An array's name alone stands for all its elements, and has no indices.
        let indices = elements.iter().chain(std::iter::repeat(&[][..]));
        let states: Vec<_> = states.into_iter().zip(indices).collect();
        let factors = match entry {
            TableOr::Table(table) => sorted(table).map(|(process, it)| (Some(process), it)).collect(),
            TableOr::Other(factor) => vec![(None, factor)],
        };
        count += states.len() * factors.len();
        within(&key, count, limits::ELEMENTS, "terms of noise")?;
        for (process, formula) in factors {
            let key = process.map_or_else(|| key.clone(), |process| key.at(process));
            model.texts.push((key.to_string(), formula.to_text()));
            let scope = &model.scope;
            let factor = formula.resolve(&key, scope, &names, Allowed::Anything, budget)?;
            let process = process.map(|text| ProcessName::new(model, text, &key.name(), &names, budget));
            let process = process.transpose()?;
            let element = |&(state, indices): &(usize, &[i64])| {
                factor.measure(scope, indices, budget)?;
                factor.references(scope, indices, |_, _| {})?;
                let process = process.as_ref().map(|it| it.at(model, indices, budget));
                Ok((state, indices.to_vec(), process.unwrap_or(Ok(Process::Own(state)))?))
            };
            let elements = states.iter().map(element).collect::<Result<_, InputError>>()?;
            declared.push(Terms { factor, elements });
        }
    }
    Ok(declared)
}

/// The entries of a table by their keys. No result then depends on the order in which they were written.
fn sorted<T>(table: &[(String, T)]) -> impl Iterator<Item = (&String, &T)> {
    let mut entries: Vec<_> = table.iter().map(|(name, value)| (name, value)).collect();
    entries.sort_by_key(|&(name, _)| name);
    entries.into_iter()
}

impl Terms<'_> {
    /// The numbers of the states that these terms drive.
    pub(crate) fn states(&self) -> impl Iterator<Item = usize> {
        self.elements.iter().map(|&(state, ..)| state)
    }
}

/// Builds the factors, and gives the model its noise.
pub(crate) fn build(model: &mut Equations, declared: &[Terms<'_>]) -> Result<(), InputError> {
    let processes = declared.iter().flat_map(|terms| &terms.elements).map(|(.., process)| process.clone());
    model.processes = BTreeSet::from_iter(processes).into_iter().collect();
    for Terms { factor, elements } in declared {
        for (state, indices, process) in elements {
            let factor = factor.build(&mut model.graph, &model.scope, indices)?;
            let process = model.processes.partition_point(|other| other < process);
            model.noise.push(NoiseTerm { state: *state, process, factor });
        }
    }
    model.noise.sort_by_key(|term| (term.state, term.process));
    let twice =
        model.noise.windows(2).find(|it| (it[0].state, it[0].process) == (it[1].state, it[1].process));
    match twice.map(|terms| (&model.states[terms[0].state], &model.processes[terms[0].process])) {
        Some((state, Process::Named(name, indices))) => {
            let message = format!("`{state}` has the process `{}` twice", element_name(name, indices));
            Err(Key::of(&["noise"]).error(InputErrorKind::Duplicate, message))
        }
        _ => Ok(()),
    }
}

/// The name of a process, such as `market` or `edge[i + 1]`.
struct ProcessName<'a> {
    name: &'a str,
    key: Key,
    indices: Vec<Template<'a>>,
}

impl<'a> ProcessName<'a> {
    /// `names` are the indices of the entry's family.
    fn new(
        model: &Equations,
        text: &'a str,
        key: &Key,
        names: &[&'a str],
        budget: &mut Budget,
    ) -> Result<Self, InputError> {
        let (name, mut depth) = (array_name(text), 0);
        check_name(key, name)?;
        let is_outer_comma = |letter| {
            depth += i32::from("([".contains(letter)) - i32::from(")]".contains(letter));
            letter == ',' && depth == 0
        };
        let indices = match text.split_once('[').map(|(_, rest)| rest.trim_end().strip_suffix(']')) {
            Some(Some(inside)) => inside.split(is_outer_comma).collect(),
            Some(None) => return Err(key.invalid("expected `]` at the end of the process's name")),
            None => Vec::new(),
        };
        let resolve =
            |index| Parsed::new(index, key.clone())?.resolve(&model.scope, names, Allowed::Constants, budget);
        Ok(Self {
            name,
            key: key.clone(),
            indices: indices.into_iter().map(resolve).collect::<Result<_, _>>()?,
        })
    }

    /// The process, at these `values` of the family's indices.
    fn at(&self, model: &Equations, values: &[i64], budget: &mut Budget) -> Result<Process, InputError> {
        let whole = |index: &Template<'_>| {
            index.measure(&model.scope, values, budget)?;
            let value = index.value(&model.scope, values)?;
            let not_whole = || self.key.invalid(format!("an index is {value}, which is not a whole number"));
            (value as i64 as f64 == value).then_some(value as i64).ok_or_else(not_whole)
        };
        Ok(Process::Named(self.name.into(), self.indices.iter().map(whole).collect::<Result<_, _>>()?))
    }
}
