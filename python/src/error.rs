//! The libraries' errors as Python's exceptions, with the command line's messages.

use clotilla_cli::Failure;
use pyo3::exceptions::{PyRuntimeError, PyTimeoutError, PyValueError};
use pyo3::{PyErr, PyResult, create_exception};

create_exception!(clotilla, InputError, PyValueError, "A sweep, an operand or a configuration is wrong.");
create_exception!(clotilla, Error, PyRuntimeError, "Work failed although its input was right.");

/// An error of the libraries.
pub trait Raise: Into<Failure> {
    /// The exception for it. Making one does not need the interpreter.
    fn raise(self) -> PyErr {
        exception(self.into())
    }
}

impl Raise for clotilla::InputError {}

impl Raise for clotilla_files::Error {}

impl Raise for clotilla::Error {
    fn raise(self) -> PyErr {
        match self {
            Self::Timeout { .. } => PyTimeoutError::new_err(self.to_string()),
            _ => exception(self.into()),
        }
    }
}

fn exception(failure: Failure) -> PyErr {
    match failure {
        Failure::Input(message) => InputError::new_err(message),
        Failure::Runtime(message) => Error::new_err(message),
    }
}

/// For serde's errors, whose text has the key and the cause.
pub fn invalid(error: impl ToString) -> PyErr {
    InputError::new_err(error.to_string())
}

pub fn to_json(value: &impl serde::Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(invalid)
}
