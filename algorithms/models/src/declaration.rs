//! From a section's entries to arrays, in which every element has exactly one formula or number.

use std::collections::HashMap;

use clotilla_codegen::expr::{
    Allowed, Budget, Family, MAX_RANK, Parsed, Scope, Shape, Template, Used, element_name, is_name,
};
use clotilla_input::{InputError, InputErrorKind, Key, within};

use crate::definition::Definition;
use crate::formula::NumberOrText;

/// Refuses a `name` that an expression could not refer to.
///
/// # Errors
/// At `key`, with the rule for names.
pub fn check_name(key: &Key, name: &str) -> Result<(), InputError> {
    let rule = "a name is a letter or `_`, and then letters, digits and `_`";
    is_name(name).then_some(()).ok_or_else(|| key.invalid(format!("{name:?} is not a name: {rule}")))
}

/// The part of a key before its brackets.
pub(crate) fn array_name(key: &str) -> &str {
    key.split_once('[').map_or(key, |(name, _)| name.trim())
}

/// The key of an entry in `section`, which may be a dotted path.
fn key_in(section: &str, entry: &str) -> Key {
    Key::of(&Vec::from_iter(section.split('.'))).at(entry)
}

/// The value of one entry of a section.
#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    Formula(&'a NumberOrText),
    List(&'a Definition),
}

impl<'a> From<&'a NumberOrText> for Value<'a> {
    fn from(formula: &'a NumberOrText) -> Self {
        Self::Formula(formula)
    }
}

impl<'a> From<&'a Definition> for Value<'a> {
    fn from(definition: &'a Definition) -> Self {
        if let Definition::One(formula) = definition {
            Self::Formula(formula)
        } else {
            Self::List(definition)
        }
    }
}

/// The entries that have the same name before their brackets.
pub(crate) struct Entries<'a> {
    pub(crate) name: &'a str,
    entries: Vec<Entry<'a>>,
}

struct Entry<'a> {
    section: &'static str,
    /// Its key, as it was written.
    text: &'a str,
    family: Family<'a>,
    value: Value<'a>,
}

/// A name with its elements, and what defines each of them.
#[derive(Clone)]
pub(crate) struct Declaration<'a> {
    pub(crate) name: &'a str,
    /// Points at the name of its first entry.
    pub(crate) key: Key,
    pub(crate) shape: Shape,
    pub(crate) pieces: Vec<Piece<'a>>,
    /// What defines each element, by its position.
    pub(crate) sources: Vec<Source>,
}

/// A formula that defines some elements.
#[derive(Clone)]
pub(crate) struct Piece<'a> {
    pub(crate) section: &'static str,
    pub(crate) key: Key,
    pub(crate) formula: &'a NumberOrText,
    /// The names that it has for an element's indices.
    indices: Vec<&'a str>,
}

#[derive(Clone, Copy)]
pub(crate) enum Source {
    /// A number in a list.
    Number(f64),
    /// The piece with this number.
    Piece(usize),
}

impl<'a> Entries<'a> {
    /// Groups the entries of `section` by name, in the order in which the names first appear.
    pub(crate) fn of<T>(section: &'static str, table: &'a [(String, T)]) -> Result<Vec<Self>, InputError>
    where
        &'a T: Into<Value<'a>>,
    {
        Self::of_all(&[(section, table)])
    }

    /// As [`of`](Self::of), for several sections that together define each name.
    pub(crate) fn of_all<T>(sections: &[(&'static str, &'a [(String, T)])]) -> Result<Vec<Self>, InputError>
    where
        &'a T: Into<Value<'a>>,
    {
        let (mut groups, mut places) = (Vec::<Self>::new(), HashMap::new());
        let entries =
            sections.iter().flat_map(|&(section, table)| table.iter().map(move |entry| (section, entry)));
        for (section, (text, value)) in entries {
            let (key, name) = (key_in(section, text).name(), array_name(text));
            check_name(&key, name)?;
            let place = *places.entry(name).or_insert(groups.len());
            if place == groups.len() {
                groups.push(Self { name, entries: Vec::new() });
            }
            groups[place].entries.push(Entry {
                section,
                text,
                family: Family::new(text, key)?,
                value: value.into(),
            });
        }
        Ok(groups)
    }

    fn key_of(&self, entry: &Entry<'_>) -> Key {
        key_in(entry.section, entry.text)
    }

    /// The key of its first entry.
    pub(crate) fn key(&self) -> Key {
        self.key_of(&self.entries[0])
    }

    /// The names that its ranges and formulas use.
    pub(crate) fn names(&self) -> Result<Vec<Used<'a>>, InputError> {
        let mut names = Vec::new();
        for entry in &self.entries {
            names.extend(entry.family.names());
            let pieces = match entry.value {
                Value::Formula(formula) => vec![self.piece(entry, formula)],
                Value::List(list) => self.listed(entry, list)?.pieces,
            };
            pieces.iter().try_for_each(|piece| piece.names().map(|used| names.extend(used)))?;
        }
        Ok(names)
    }

    fn piece(&self, entry: &Entry<'a>, formula: &'a NumberOrText) -> Piece<'a> {
        Piece { section: entry.section, key: self.key_of(entry), formula, indices: entry.family.indices() }
    }

    /// Finds its elements, with the constants in `scope`.
    pub(crate) fn declare(&self, scope: &Scope, budget: &mut Budget) -> Result<Declaration<'a>, InputError> {
        let (name, first) = (self.name, &self.entries[0]);
        let rank = first.family.indices().len();
        let (mut pieces, mut families) = (Vec::new(), Vec::new());
        for entry in &self.entries {
            let (key, own_rank) = (self.key_of(entry).name(), entry.family.indices().len());
            match entry.value {
                Value::List(_) if own_rank > 0 => {
                    let message =
                        format!("a list or a file gives all of an array, so its key is `{name}` alone");
                    return Err(key.error(InputErrorKind::Shape, message));
                }
                Value::List(list) if self.entries.len() == 1 => return self.listed(entry, list),
                Value::List(_) => {
                    let message =
                        format!("`{name}` has other entries too, but a list or a file gives all of it");
                    return Err(key.error(InputErrorKind::Duplicate, message));
                }
                Value::Formula(_) if own_rank != rank => {
                    let message =
                        format!("`{}` and `{}` differ in their number of indices", entry.text, first.text);
                    return Err(key.error(InputErrorKind::Shape, message));
                }
                Value::Formula(formula) => pieces.push(self.piece(entry, formula)),
            }
            families.push(entry.family.elements(scope, budget)?);
        }

        let of_pieces =
            families.iter().zip(0..).flat_map(|(family, piece)| family.iter().map(move |it| (it, piece)));
        let mut elements: Vec<(&[i64], usize)> = of_pieces.collect();
        elements.sort();
        if let Some(&[(indices, earlier), (_, later)]) =
            elements.windows(2).find(|pair| pair[0].0 == pair[1].0)
        {
            let (element, earlier) = (element_name(name, indices), &self.entries[earlier]);
            let what = match [earlier.section, self.entries[later].section] {
                ["equations", "equations"] => "has two equations",
                ["equations", _] => "has both a constraint and an equation",
                ["constraints", _] => "has two constraints",
                _ => "is defined twice",
            };
            let message = format!("`{element}` {what}: here, and at `{}`", earlier.text);
            return Err(pieces[later].key.name().error(InputErrorKind::Duplicate, message));
        }
        Ok(Declaration {
            name,
            key: self.key().name(),
            shape: Shape::of(rank, elements.iter().map(|&(indices, _)| indices)),
            sources: elements.iter().map(|&(_, piece)| Source::Piece(piece)).collect(),
            pieces,
        })
    }

    /// The array that an entry's nested lists give.
    fn listed(&self, entry: &Entry<'a>, list: &'a Definition) -> Result<Declaration<'a>, InputError> {
        let (key, lengths, mut formulas) = (self.key_of(entry), list.lengths(), Vec::new());
        within(&key, lengths.len(), MAX_RANK, "indices")?;
        list.flatten(&key, &lengths, &mut formulas)?;
        let (shape, mut pieces) = (Shape::dense(&lengths), Vec::new());
        let source = |(position, formula): (usize, &'a NumberOrText)| {
            formula.number().map(Source::Number).unwrap_or_else(|| {
                let key =
                    shape.indices(position).iter().fold(key.clone(), |key, &index| key.item(index as usize));
                pieces.push(Piece { section: entry.section, key, formula, indices: Vec::new() });
                Source::Piece(pieces.len() - 1)
            })
        };
        let sources = formulas.into_iter().enumerate().map(source).collect();
        Ok(Declaration { name: self.name, key: key.name(), shape, pieces, sources })
    }
}

impl<'a> Piece<'a> {
    fn parse(&self) -> Result<Option<Parsed<'a>>, InputError> {
        let NumberOrText::Text(text) = self.formula else { return Ok(None) };
        Parsed::new(text, self.key.clone()).map(Some)
    }

    pub(crate) fn names(&self) -> Result<Vec<Used<'a>>, InputError> {
        Ok(self.parse()?.map(|parsed| parsed.names(&self.indices)).unwrap_or_default())
    }
}

impl<'a> Declaration<'a> {
    /// A template for each piece. `budget` is charged for building every element.
    pub(crate) fn resolve(
        &self,
        scope: &Scope,
        allowed: Allowed,
        budget: &mut Budget,
    ) -> Result<Vec<Template<'a>>, InputError> {
        let templates = self
            .pieces
            .iter()
            .map(|piece| piece.formula.resolve(&piece.key, scope, &piece.indices, allowed, budget));
        let templates = templates.collect::<Result<Vec<_>, _>>()?;
        for (position, source) in self.sources.iter().enumerate() {
            if let &Source::Piece(piece) = source {
                templates[piece].measure(scope, &self.shape.indices(position), budget)?;
            }
        }
        Ok(templates)
    }

    /// The value of each element, where only constants may be used.
    pub(crate) fn values(&self, scope: &Scope, budget: &mut Budget) -> Result<Vec<f64>, InputError> {
        let templates = self.resolve(scope, Allowed::Constants, budget)?;
        let value = |(position, source): (usize, &Source)| match *source {
            Source::Number(number) => Ok(number),
            Source::Piece(piece) => templates[piece].value(scope, &self.shape.indices(position)),
        };
        self.sources.iter().enumerate().map(value).collect()
    }

    /// The name of the element at a position.
    pub(crate) fn element(&self, position: usize) -> String {
        self.shape.element(self.name, position)
    }

    /// The key of the value that defines the element at a position.
    pub(crate) fn key_of(&self, position: usize) -> &Key {
        if let Source::Piece(piece) = self.sources[position] { &self.pieces[piece].key } else { &self.key }
    }
}
