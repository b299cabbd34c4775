//! How the program ends.

use std::fmt::Display;

use crate::{
    api::{ApplicationWaitStatus, Phase, Reason},
    text,
};

/// The exit code. Those for signals are the ones that a shell would report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Succeeded = 0,
    Failed = 1,
    /// Wrong usage, or no access to the cluster.
    Unable = 2,
    TimedOut = 3,
    Interrupted = 130,
    Terminated = 143,
}

impl Exit {
    /// The code for a run that has ended.
    pub fn of(status: &ApplicationWaitStatus) -> Option<Self> {
        match (status.phase, status.reason) {
            (Phase::Pending | Phase::Waiting, _) => None,
            (Phase::Succeeded, _) => Some(Self::Succeeded),
            (Phase::Failed, Some(Reason::TimedOut | Reason::CannotObserve)) => Some(Self::TimedOut),
            (Phase::Failed, _) => Some(Self::Failed),
        }
    }
}

/// An end that comes before the verdict.
pub struct Ending {
    pub exit: Exit,
    pub cause: String,
    pub advice: Option<String>,
}

/// Why there is no verdict. It ends the program with [`Exit::Unable`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    pub fn new(cause: impl Display) -> Self {
        Self(safe(&cause.to_string()))
    }

    /// Adds what to do about it, on a line of its own.
    #[must_use]
    pub fn advise(self, advice: &str) -> Self {
        Self(format!("{}\nTry: {}", self.0, safe(advice)))
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(error)
    }
}

/// Text from a file or a cluster, made fit for a terminal and a CI log.
pub fn safe(text: &str) -> String {
    // GitHub Actions and Azure Pipelines obey these anywhere in a line.
    text::plain(text, 2000)
        .replace("##[", "## [")
        .replace("##vso[", "## vso[")
}
