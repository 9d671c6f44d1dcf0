/// A number, or the text of an expression. Builders take either.
#[derive(Clone, Debug, PartialEq)]
pub struct Formula(Written);

#[derive(Clone, Debug, PartialEq)]
enum Written {
    Number(f64),
    Text(String),
}

impl Formula {
    #[doc(hidden)]
    pub fn number(&self) -> Option<f64> {
        if let Written::Number(number) = self.0 { Some(number) } else { None }
    }

    #[doc(hidden)]
    pub fn into_text(self) -> String {
        match self.0 {
            Written::Number(number) => format!("{number:?}"),
            Written::Text(text) => text,
        }
    }
}

impl From<f64> for Formula {
    fn from(number: f64) -> Self {
        Self(Written::Number(number))
    }
}

impl From<&str> for Formula {
    fn from(text: &str) -> Self {
        Self(Written::Text(text.into()))
    }
}

impl From<String> for Formula {
    fn from(text: String) -> Self {
        Self(Written::Text(text))
    }
}

impl From<&String> for Formula {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<i32> for Formula {
    fn from(number: i32) -> Self {
        f64::from(number).into()
    }
}
