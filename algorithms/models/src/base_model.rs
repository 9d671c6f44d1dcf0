//! The key `model` of a sweep file, which takes the model from SBML or from another sweep file.
//!
//! The two files are merged as trees of values, before either is read. So every section works as if it had
//! been typed in one file, and only errors need to know where an entry came from.

use std::collections::HashMap;
use std::path::Path;

use clotilla_input::{Document, InputError, Key, NamedFiles, TextOr, Tree, within};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::overrides::{self, Overrides};
use crate::{ModelFile, limits};

const KEY: &str = "model";
/// The sections of a model that are lists.
const LISTS: [&str; 2] = ["events", "doses"];

/// The inline form of `model`.
#[derive(Deserialize)]
struct Inline {
    sbml: String,
}

/// The model that a sweep file builds on, kept so that errors can be placed in the right file.
pub struct BaseModel {
    source: Source,
    /// The model that it builds on in turn.
    base: Option<Box<Self>>,
    /// For each entry of the merged sections, its key in the naming file. None if it is this model's.
    origins: HashMap<String, Option<Key>>,
}

enum Source {
    Toml(Document),
    #[cfg(feature = "sbml")]
    Sbml(crate::sbml::Translation),
}

impl Source {
    #[cfg(feature = "sbml")]
    fn sbml(text: String, name: Option<&Path>, files: &mut NamedFiles) -> Result<Self, InputError> {
        crate::sbml::Translation::new(text, name, files).map(Self::Sbml)
    }

    #[cfg(not(feature = "sbml"))]
    fn sbml(_: String, _: Option<&Path>, _: &mut NamedFiles) -> Result<Self, InputError> {
        Err(Key::of(&[KEY]).invalid("reading SBML needs the feature `sbml` of the crate `clotilla`"))
    }

    /// Parses it as a sweep file for `reader`, and places any error.
    fn read<T>(&self, reader: impl FnOnce(Tree) -> Result<T, InputError>) -> Result<T, InputError> {
        match self {
            Self::Toml(document) => document.read(reader),
            #[cfg(feature = "sbml")]
            Self::Sbml(translation) => translation.read(reader),
        }
    }
}

impl BaseModel {
    /// If `tree` has the key `model`, replaces that with the sections of the model that it names. `S` has a
    /// sweep file's other sections.
    ///
    /// # Errors
    /// If that model cannot be read, or if `tree` overrides what is no value of it.
    pub fn merge<S: DeserializeOwned>(
        tree: &mut Tree,
        files: &mut NamedFiles,
    ) -> Result<Option<Self>, InputError> {
        Self::merge_in::<S>(tree, files, Path::new(""), 0)
    }

    /// Places an error about the merged tree, if it is in this model. Any other gets its key in the naming
    /// file.
    pub fn locate(&self, error: InputError) -> InputError {
        match self.origins.get(&Key::entry_of(&error).to_string()) {
            Some(Some(key)) => key.adopt(error),
            Some(None) => {
                let error = self.base.iter().fold(error, |error, base| base.locate(error));
                let Err(error) = self.source.read(|_| Err::<std::convert::Infallible, _>(error));
                error
            }
            None => error,
        }
    }

    /// `tree` is of a file in `folder`, which `depth` files lead to.
    fn merge_in<S: DeserializeOwned>(
        tree: &mut Tree,
        files: &mut NamedFiles,
        folder: &Path,
        depth: usize,
    ) -> Result<Option<Self>, InputError> {
        if tree.text(&["solve", KEY]).is_some() {
            return Err(Key::of(&["solve", KEY])
                .name()
                .invalid("`model` must stand before the first section"));
        }
        let (Some(value), key) = (tree.take(KEY), Key::of(&[KEY])) else { return Ok(None) };
        within(&key, depth + 1, limits::BASE_MODELS, "files in a chain or a cycle of `model` keys")?;
        let (source, name) = match value.read_as_section(KEY)? {
            TextOr::Other(Inline { sbml }) => (Source::sbml(sbml, None, files)?, folder.into()),
            TextOr::Text(name) => {
                let name = folder.join(name);
                let text = files.read(&name, &key, limits::MODEL_BYTES)?;
                let is_xml =
                    text.trim_start().starts_with('<') || name.extension().is_some_and(|it| it == "xml");
                let source = if is_xml {
                    Source::sbml(text, Some(&name), files)?
                } else {
                    Source::Toml(Document::from_file_text(files.path(&name), &text)?)
                };
                (source, name)
            }
        };
        let folder = name.parent().unwrap_or(folder);
        let (mut model, base) = source.read(|mut model| {
            Tree::keys::<ModelFile>().iter().for_each(|section| model.prefix_files(section, folder));
            let base = Self::merge_in::<S>(&mut model, files, folder, depth + 1)?;
            // A misspelt section would be left out of the model.
            model.clone().split::<ModelFile, S>()?;
            Ok((model, base))
        })?;
        let mut this = Self { source, base: base.map(Box::new), origins: HashMap::new() };
        this.merge_tables(tree, &mut model)?;
        this.merge_lists(tree, &mut model)?;
        inherit_columns(tree, &mut model);
        Ok(Some(this))
    }

    /// The model's own part of `section`, as `split` divides it.
    fn section<T>(
        &self,
        model: &mut Tree,
        section: &str,
        split: fn(&mut Tree, &str) -> Result<Vec<T>, InputError>,
    ) -> Result<Vec<T>, InputError> {
        split(model, section).or_else(|error| self.source.read(|_| Err(error)))
    }

    fn merge_lists(&mut self, tree: &mut Tree, model: &mut Tree) -> Result<(), InputError> {
        for section in LISTS {
            let (mut items, key) = (self.section(model, section, Tree::take_list)?, Key::of(&[section]));
            let first_own = items.len();
            items.extend(tree.take_list(section)?);
            for index in 0..items.len() {
                let origin = index.checked_sub(first_own).map(|own| key.item(own));
                self.origins.insert(key.item(index).to_string(), origin);
            }
            tree.put(section, Tree::list(items));
        }
        Ok(())
    }

    fn merge_tables(&mut self, tree: &mut Tree, model: &mut Tree) -> Result<(), InputError> {
        let sections = Tree::keys::<ModelFile>();
        let (mut merged, mut own) = (HashMap::new(), HashMap::new());
        for &section in sections {
            let entries = self.section(model, section, Tree::take_table)?;
            self.origins
                .extend(entries.iter().map(|(name, _)| (Key::of(&[section, name]).to_string(), None)));
            merged.insert(section, entries);
            own.insert(section, tree.take_table(section)?);
        }
        let overrides = Overrides::new([tree, model], &merged, &own);
        #[cfg(feature = "sbml")]
        if let Source::Sbml(translation) = &self.source {
            translation.check_values(|name| overrides.mentions(name))?;
        }
        let mut placed = Vec::new();
        for &section in sections {
            for (name, value) in own.remove(section).unwrap_or_default() {
                let (target, new_name) = overrides.target(section, &name)?;
                self.origins
                    .insert(Key::of(&[target, &new_name]).to_string(), Some(Key::of(&[section, &name])));
                placed.push((target, new_name, value));
            }
        }

        overrides::apply(&mut merged, placed);
        sections
            .iter()
            .for_each(|section| tree.put(section, Tree::table(merged.remove(section).unwrap_or_default())));
        Ok(())
    }
}

/// Unless `tree` chooses its columns, gives it those of the model's output values that only write a name.
/// SBML's species that are no states are among them.
fn inherit_columns(tree: &mut Tree, model: &mut Tree) {
    let values = model.take("output").and_then(|mut output| output.take_table("values").ok());
    let mut values = values.unwrap_or_default();
    values.retain(|(name, value)| value.text(&[]) == Some(name));
    let mut output = tree.take("output").unwrap_or_default();
    if ["states", "values"].iter().all(|key| output.clone().take(key).is_none()) {
        output.put("values", Tree::table(values));
    }
    tree.put("output", output);
}
