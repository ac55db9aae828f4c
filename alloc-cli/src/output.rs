//! Standard output and standard error. `println!` would panic on a closed pipe.

use std::fmt::Display;
use std::io::{self, StdoutLock, Write};

use serde::Serialize;

use crate::failure::Failure;

/// Prints a result for people, or as one line of JSON.
pub(crate) fn print(result: &(impl Display + Serialize), json: bool) -> Result<(), Failure> {
    to_stdout(|stdout| {
        if json {
            serde_json::to_writer(&mut *stdout, result)?;
            writeln!(stdout)
        } else {
            write!(stdout, "{result}")
        }
    })
}

/// A reader that has left, as `head` does, is no failure.
pub(crate) fn to_stdout(
    write: impl FnOnce(&mut StdoutLock) -> io::Result<()>,
) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    match write(&mut stdout).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::unusable("standard output", error))
        }
        _ => Ok(()),
    }
}

/// Writes to standard error, whose own failure has nowhere to be told.
pub(crate) fn note(text: impl Display) {
    let _ = write!(io::stderr(), "{text}");
}
