//! An argument that names a file to read.

use std::ffi::OsString;
use std::path::PathBuf;
use std::{fmt, io};

use alloc_profiling::{Plan, ReadError, ReadErrorKind, Trace};

use crate::failure::Failure;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Input {
    Stdin,
    File(PathBuf),
}

impl Input {
    pub(crate) fn trace(&self) -> Result<Trace, Failure> {
        match self {
            Self::Stdin => Trace::read(io::stdin().lock()),
            Self::File(path) => Trace::load(path),
        }
        .map_err(|error| self.failure(&error))
    }

    pub(crate) fn plan(&self) -> Result<Plan, Failure> {
        match self {
            Self::Stdin => Plan::read(io::stdin().lock()),
            Self::File(path) => Plan::load(path),
        }
        .map_err(|error| self.failure(&error))
    }

    fn failure(&self, error: &ReadError) -> Failure {
        match error.kind() {
            ReadErrorKind::InvalidPlan(_) => Failure::rejected(self, error),
            _ => Failure::unusable(self, error),
        }
    }
}

impl From<OsString> for Input {
    fn from(argument: OsString) -> Self {
        if argument == "-" {
            Self::Stdin
        } else {
            Self::File(argument.into())
        }
    }
}

impl fmt::Display for Input {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Stdin => formatter.write_str("standard input"),
            Self::File(path) => path.display().fmt(formatter),
        }
    }
}
