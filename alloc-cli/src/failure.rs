//! The ways in which a command fails, and their exit statuses.

use std::fmt::{self, Display};
use std::process::ExitCode;

#[derive(Debug)]
pub(crate) enum Failure {
    /// The answer is no: it does not fit, the plan is invalid, or memory ran out.
    Rejected(String),
    /// There is no answer: bad usage, or a file that cannot be read or written.
    Unusable(String),
}

impl Failure {
    pub(crate) fn rejected(place: impl Display, cause: impl Display) -> Self {
        Self::Rejected(format!("{place}: {cause}"))
    }

    pub(crate) fn unusable(place: impl Display, cause: impl Display) -> Self {
        Self::Unusable(format!("{place}: {cause}"))
    }

    pub(crate) fn status(&self) -> ExitCode {
        ExitCode::from(match self {
            Self::Rejected(_) => 1,
            Self::Unusable(_) => 2,
        })
    }
}

impl Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (Self::Rejected(message) | Self::Unusable(message)) = self;
        formatter.write_str(message)
    }
}
