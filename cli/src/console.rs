//! Standard output, which holds only the result, and standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish};

use crate::failure::{Failure, Result};

/// Prints a line to standard output. A reader that has gone, such as `head`, is no failure.
pub fn print_result(text: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::Runtime(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Prints a line to standard error. Unlike `eprintln!`, it does not panic if that is closed.
pub fn print_message(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

/// Waits for the kernels that `building` builds, with a spinner if standard error is a terminal.
pub async fn with_build_spinner<T>(building: impl Future<Output = T>) -> T {
    let spinner =
        ProgressBar::new_spinner().with_message("Building kernels").with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(100));
    building.await
}
