use toml::de::DeValue;

use super::{InputError, InputErrorKind, Key, choose};

/// A TOML value that knows its [`Key`].
#[derive(Clone, Debug)]
pub struct Value<'a> {
    key: Key,
    value: &'a DeValue<'a>,
}

/// A TOML table whose keys are all known ones.
#[derive(Debug)]
pub struct Table<'a> {
    key: Key,
    entries: Vec<(&'static str, Value<'a>)>,
}

impl<'a> Value<'a> {
    pub(crate) fn root(value: &'a DeValue<'a>) -> Self {
        Self { key: Key::default(), value }
    }

    /// The path to this value.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// Whether it is a string.
    pub fn is_text(&self) -> bool {
        matches!(self.value, DeValue::String(_))
    }

    /// Whether it is a table.
    pub fn is_table(&self) -> bool {
        matches!(self.value, DeValue::Table(_))
    }

    /// A string.
    pub fn text(&self) -> Result<&'a str, InputError> {
        self.value.as_str().ok_or_else(|| self.expected("text in quotes"))
    }

    /// `true` or `false`.
    pub fn flag(&self) -> Result<bool, InputError> {
        self.value.as_bool().ok_or_else(|| self.expected("true or false"))
    }

    /// A float or an integer.
    pub fn number(&self) -> Result<f64, InputError> {
        let number = match self.value {
            DeValue::Float(float) => float.as_str().parse().ok(),
            DeValue::Integer(integer) if integer.radix() == 10 => integer.as_str().parse().ok(),
            _ => self.integer().map(|integer| integer as f64),
        };
        number.ok_or_else(|| self.expected("a number"))
    }

    /// A whole number that is not negative. `1e6` is one.
    pub fn count(&self) -> Result<u64, InputError> {
        let number = self.number()?;
        if number >= u64::MAX as f64 {
            return Err(self.key.error(InputErrorKind::Limit, format!("{number:e} does not fit in 64 bits")));
        }
        if number < 0.0 || number.fract() != 0.0 {
            return Err(self
                .key
                .invalid(format!("expected a whole number that is not negative, found {number}")));
        }
        Ok(self.integer().map_or(number as u64, |integer| integer as u64))
    }

    /// The one of `choices` whose `name` this string is.
    pub fn choice<T: Copy>(
        &self,
        noun: &str,
        choices: &[T],
        name: impl Fn(T) -> &'static str,
    ) -> Result<T, InputError> {
        let names: Vec<_> = choices.iter().map(|&choice| name(choice)).collect();
        Ok(choices[choose(&self.key, noun, self.text()?, &names)?])
    }

    /// A list, with each item read by `read`.
    pub fn list<T>(&self, read: impl Fn(&Self) -> Result<T, InputError>) -> Result<Vec<T>, InputError> {
        let items = self.value.as_array().ok_or_else(|| self.expected("a list in [ ]"))?;
        let item = |(index, value): (usize, &'a toml::Spanned<_>)| {
            read(&Self { key: self.key.item(index), value: value.get_ref() })
        };
        items.iter().enumerate().map(item).collect()
    }

    /// A list of exactly two numbers.
    pub fn pair(&self) -> Result<[f64; 2], InputError> {
        self.list(Self::number)?.try_into().map_err(|numbers: Vec<_>| {
            self.key.invalid(format!("expected two numbers, found {}", numbers.len()))
        })
    }

    /// A table whose keys the user chooses, in the file's order.
    pub fn entries(&self) -> Result<Vec<(&'a str, Self)>, InputError> {
        let table = self.value.as_table().ok_or_else(|| self.expected("a table"))?;
        let entries = table.iter().map(|(name, value)| {
            let name: &str = name.get_ref();
            (name, Self { key: self.key.at(name), value: value.get_ref() })
        });
        Ok(entries.collect())
    }

    /// A table with no keys but `known`, in any letter case.
    pub fn table(&self, known: &[&'static str]) -> Result<Table<'a>, InputError> {
        let mut table = Table { key: self.key.clone(), entries: Vec::new() };
        for (name, value) in self.entries()? {
            let name = known[choose(&value.key.name(), "key", name, known)?];
            if table.get(name).is_some() {
                let message = format!("`{name}` is given twice");
                return Err(value.key.name().error(InputErrorKind::Duplicate, message));
            }
            table.entries.push((name, value));
        }
        Ok(table)
    }

    fn integer(&self) -> Option<i128> {
        let integer = self.value.as_integer()?;
        i128::from_str_radix(integer.as_str(), integer.radix()).ok()
    }

    fn expected(&self, what: &str) -> InputError {
        let found = match self.value {
            DeValue::String(_) => "text in quotes",
            DeValue::Integer(_) | DeValue::Float(_) => "a number",
            DeValue::Boolean(_) => "true or false",
            DeValue::Datetime(_) => "a date",
            DeValue::Array(_) => "a list",
            DeValue::Table(_) => "a table",
        };
        self.key.invalid(format!("expected {what}, found {found}"))
    }
}

impl<'a> Table<'a> {
    /// An entry that may be absent.
    pub fn get(&self, name: &str) -> Option<&Value<'a>> {
        self.entries.iter().find(|(known, _)| *known == name).map(|(_, value)| value)
    }

    /// An entry that may be absent, read by `read`.
    pub fn read<T>(
        &self,
        name: &str,
        read: impl FnOnce(&Value<'a>) -> Result<T, InputError>,
    ) -> Result<Option<T>, InputError> {
        self.get(name).map(read).transpose()
    }

    /// The [`entries`](Value::entries) of a table inside this one; none if it is absent.
    pub fn entries(&self, name: &str) -> Result<Vec<(&'a str, Value<'a>)>, InputError> {
        Ok(self.read(name, Value::entries)?.unwrap_or_default())
    }

    /// An entry that must be there.
    pub fn require(&self, name: &str) -> Result<&Value<'a>, InputError> {
        self.get(name).ok_or_else(|| self.key.error(InputErrorKind::Missing, format!("`{name}` is missing")))
    }
}
