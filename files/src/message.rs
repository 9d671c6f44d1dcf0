//! Pieces of error messages.

/// The first few of `items`, and how many more there are.
pub(crate) fn abbreviated(items: &[String], separator: &str) -> String {
    const SHOWN: usize = 12;
    let more = (items.len() > SHOWN).then(|| format!("and {} more", items.len() - SHOWN));
    items.iter().take(SHOWN).cloned().chain(more).collect::<Vec<_>>().join(separator)
}
