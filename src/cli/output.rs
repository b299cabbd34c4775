//! The standard streams. Results go to one and progress to the other.

use std::io::{self, Write};

use serde::Serialize;

use super::{Error, Exit, outcome::safe};
use crate::api::{ApplicationWaitStatus, Phase, Reason};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Json,
    Yaml,
    /// What `argocd app wait` calls its tables. The progress takes their place.
    #[value(hide = true, aliases = ["tree", "tree=detailed"])]
    Wide,
    /// The last word of `kubectl argo rollouts status`.
    #[value(skip)]
    RolloutPhase,
}

impl Format {
    pub fn render(self, documents: &[impl Serialize]) -> Result<String, Error> {
        let rendered = documents.iter().map(|document| match self {
            Self::Json => serde_json::to_string_pretty(document)
                .map(|json| json + "\n")
                .map_err(Error::new),
            _ => serde_saphyr::to_string(document).map_err(Error::new),
        });
        let separator = if self == Self::Json { "" } else { "---\n" };
        Ok(rendered.collect::<Result<Vec<_>, _>>()?.join(separator))
    }
}

/// Absent where the Rollout's own phase could be Healthy though the wait has not passed.
pub fn rollout_phase(status: &ApplicationWaitStatus) -> Option<&'static str> {
    use Reason::*;
    match (
        status.phase,
        status
            .culprit()
            .map_or(status.reason, |(_, target)| target.reason)?,
    ) {
        (_, Paused | AwaitingPromotion) => Some("Paused"),
        (Phase::Succeeded, _) => Some("Healthy"),
        (_, Degraded | Aborted | InvalidRollout) => Some("Degraded"),
        (_, Progressing | PodsNotReady) => Some("Progressing"),
        _ => None,
    }
}

/// Writes a result. A reader that has had enough, such as `head`, is no error.
pub fn print(bytes: &[u8]) -> Result<Exit, Error> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::new(format!(
            "cannot write to standard output: {error}"
        ))),
        _ => Ok(Exit::Succeeded),
    }
}

/// Writes a line of progress. A wait goes on even if nobody reads it.
pub fn tell(line: &str) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Tells of something that the user may not expect, and that stops nothing.
pub fn note(text: &str) {
    tell(&format!("Note: {}", safe(text)));
}
