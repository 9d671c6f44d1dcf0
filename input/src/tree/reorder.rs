//! Putting tables back in the order that the top-level table `key_order` records.

use std::collections::{HashMap, HashSet};

use super::node::{Entry, Node};
use super::reader;
use crate::error::Step;
use crate::spelling::same_word;
use crate::{InputError, InputErrorKind, Key, Named, suggestion, within};

const KEY_ORDER: &str = "key_order";
/// The most tables that `key_order` may list. Each costs a search of the input.
const MAX_TABLES: usize = 64;

/// Takes `key_order` out of `root`, and sorts each table that it lists.
pub(super) fn apply_key_order(root: &mut Node) -> Result<(), InputError> {
    let Node::Table(sections) = root else { return Ok(()) };
    let (orders, others): (Vec<_>, Vec<_>) =
        std::mem::take(sections).into_iter().partition(|(name, _)| same_word(name, KEY_ORDER));
    *sections = others.into();
    reader::match_fields(&orders, &[KEY_ORDER])?;
    let Some((_, orders)) = orders.first().filter(|(_, orders)| !matches!(orders, Node::Null)) else {
        return Ok(());
    };
    let orders: Named<Vec<String>> =
        reader::read(orders).map_err(|error| error.inside(Step::Name(KEY_ORDER.into())))?;
    let key = Key::of(&[KEY_ORDER]);
    within(&key, orders.len(), MAX_TABLES, "tables")?;
    for (path, names) in orders.iter() {
        if let Some(table) = find_table(root, path, &key.at(path))? {
            sort(table, names, &key.at(path))?;
        }
    }
    Ok(())
}

/// The table at the dotted `path`. It may have been removed since the order was written, so it is an
/// error only if the path looks misspelt.
fn find_table<'a>(
    mut node: &'a mut Node,
    path: &str,
    key: &Key,
) -> Result<Option<&'a mut [Entry]>, InputError> {
    for part in path.split('.') {
        let Node::Table(entries) = node else { return Ok(None) };
        let Some(index) = entries.iter().position(|(name, _)| same_word(name, part)) else {
            let hint = suggestion(part, entries.iter().map(|(name, _)| &**name));
            let message = format!("there is no table `{}`{hint}", part.escape_debug());
            return if hint.is_empty() {
                Ok(None)
            } else {
                Err(key.name().error(InputErrorKind::Unknown, message))
            };
        };
        node = &mut entries[index].1;
    }
    Ok(if let Node::Table(entries) = node { Some(entries) } else { None })
}

/// Sorts `table` as `names` lists it. Entries that were added since come last, and names that were
/// removed are skipped. Both at once may be a renaming, whose place is unknown, so that is refused.
fn sort(table: &mut [Entry], names: &[String], key: &Key) -> Result<(), InputError> {
    let places: HashMap<&str, usize> = names.iter().map(String::as_str).zip(0..).collect();
    if let Some((unlisted, _)) =
        table.iter().find(|(name, _)| table.len() > 1 && !places.contains_key(&**name))
    {
        let present: HashSet<&str> = table.iter().map(|(name, _)| &**name).collect();
        if let Some(index) = names.iter().position(|name| !present.contains(&**name)) {
            let (absent, unlisted) = (names[index].escape_debug(), unlisted.escape_debug());
            let message =
                format!("`{absent}` is not in that table, and its `{unlisted}` is not in this list");
            return Err(key.item(index).error(InputErrorKind::Unknown, message));
        }
    }
    table.sort_by_cached_key(|(name, _)| places.get(&**name).copied().unwrap_or(usize::MAX));
    Ok(())
}
