//! Writing down the order of a table's names, for formats that do not keep it.
//!
//! The order of a sweep's axes numbers its members, but a JSON object may be sorted on its way, and
//! TOML writers put plain values before tables. A [`Tree`](crate::Tree) restores the order on reading.

use serde::{Serialize, Serializer};

use crate::Named;

/// The top-level table `key_order`: for the dotted path of a table, its names in order.
#[derive(Debug, Default)]
#[must_use]
pub struct KeyOrder(Named<Vec<String>>);

impl KeyOrder {
    /// Records the order of `table`, which is written at `path`, such as `sample.vary`.
    pub fn with<T>(mut self, path: &str, table: Option<&Named<T>>) -> Self {
        if let Some(table) = table.filter(|table| table.len() > 1) {
            self.0.push((path.into(), table.names().map(String::from).collect()));
        }
        self
    }

    /// Serialises the keys of `file`, and then `key_order` unless it is empty.
    ///
    /// # Errors
    /// Those of the serializer.
    pub fn serialize_after<S: Serializer>(
        self,
        file: impl Serialize,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Ordered<F> {
            #[serde(flatten)]
            file: F,
            #[serde(skip_serializing_if = "Named::is_empty")]
            key_order: Named<Vec<String>>,
        }
        Ordered { file, key_order: self.0 }.serialize(serializer)
    }
}
