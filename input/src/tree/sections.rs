//! Taking a tree's sections out and putting them back, so that two inputs can be merged.

use std::path::Path;

use serde::de::DeserializeOwned;

use super::Tree;
use super::field_names::field_names;
use super::node::Node;
use crate::InputError;
use crate::error::Step;
use crate::spelling::same_word;

impl Tree {
    /// The keys of the struct `T`.
    pub fn keys<T: DeserializeOwned>() -> &'static [&'static str] {
        field_names::<T>()
    }

    /// A table of these entries.
    pub fn table(entries: Vec<(String, Self)>) -> Self {
        Self(Node::Table(entries.into_iter().map(|(name, value)| (name.into(), value.0)).collect()))
    }

    /// A list of these items.
    pub fn list(items: Vec<Self>) -> Self {
        Self(Node::List(items.into_iter().map(|item| item.0).collect()))
    }

    /// Takes the entry `key` out of a table. A null is no value.
    pub fn take(&mut self, key: &str) -> Option<Self> {
        let Node::Table(entries) = &mut self.0 else { return None };
        let place = entries.iter().position(|(name, _)| same_word(name, key))?;
        let mut others = std::mem::take(entries).into_vec();
        let (_, value) = others.remove(place);
        *entries = others.into();
        (!matches!(value, Node::Null)).then_some(Self(value))
    }

    /// Takes the table `key` out, and gives its entries. There are none if it is absent.
    ///
    /// # Errors
    /// If it is no table.
    pub fn take_table(&mut self, key: &str) -> Result<Vec<(String, Self)>, InputError> {
        match self.take(key).unwrap_or_default().0 {
            Node::Table(entries) => {
                Ok(entries.into_iter().map(|(name, it)| (name.into(), Self(it))).collect())
            }
            other => Err(other.expected("a table").inside(Step::Name(key.into()))),
        }
    }

    /// Takes the list `key` out, and gives its items. There are none if it is absent.
    ///
    /// # Errors
    /// If it is no list.
    pub fn take_list(&mut self, key: &str) -> Result<Vec<Self>, InputError> {
        match self.take(key).map(|tree| tree.0) {
            None => Ok(Vec::new()),
            Some(Node::List(items)) => Ok(items.into_iter().map(Self).collect()),
            Some(other) => Err(other.expected("a list").inside(Step::Name(key.into()))),
        }
    }

    /// Adds an entry to a table, unless `value` is an empty table or list.
    pub fn put(&mut self, key: &str, value: Self) {
        let is_empty = matches!(&value.0, Node::Table(it) if it.is_empty())
            || matches!(&value.0, Node::List(it) if it.is_empty());
        if let (Node::Table(entries), false) = (&mut self.0, is_empty) {
            *entries = std::mem::take(entries).into_iter().chain([(key.into(), value.0)]).collect();
        }
    }

    /// Calls `visit` with every key and every text.
    pub fn visit_texts(&self, visit: &mut impl FnMut(&str)) {
        visit_texts(&self.0, visit);
    }

    /// Puts `folder` before each file's name that the entries of the table `section` have.
    pub fn prefix_files(&mut self, section: &str, folder: &Path) {
        let Node::Table(sections) = &mut self.0 else { return };
        for (_, table) in sections.iter_mut().filter(|(name, _)| same_word(name, section)) {
            let Node::Table(entries) = table else { continue };
            entries.iter_mut().for_each(|(_, value)| prefix_files(value, folder));
        }
    }
}

fn visit_texts(node: &Node, visit: &mut impl FnMut(&str)) {
    match node {
        Node::Text(text) => visit(text),
        Node::List(items) => items.iter().for_each(|item| visit_texts(item, visit)),
        Node::Table(entries) => {
            for (name, value) in entries {
                visit(name);
                visit_texts(value, visit);
            }
        }
        _ => {}
    }
}

fn prefix_files(node: &mut Node, folder: &Path) {
    match node {
        Node::List(items) => items.iter_mut().for_each(|item| prefix_files(item, folder)),
        Node::Table(entries) => {
            for (_, value) in entries.iter_mut().filter(|(name, _)| same_word(name, "file")) {
                if let Node::Text(name) = value {
                    *name = folder.join(&**name).to_string_lossy().into();
                }
            }
        }
        _ => {}
    }
}
