//! The annotations by which people cancel a run or skip its targets.
//!
//! Each names a generation of the wait, so that one left in git cannot touch a later run.

use std::{fmt, str::FromStr};

/// On a wait: ends the attempt that a generation belongs to.
pub const CANCEL: &str = "argo-wait.dev/cancel";
/// On a wait: passes over targets of the run that a generation belongs to.
pub const SKIP: &str = "argo-wait.dev/skip";

/// The value of [`SKIP`]: `GENERATION:ID,…`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skip {
    pub generation: i64,
    pub ids: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("it must be the wait's generation, a colon and ids, such as 3:staging,prod")]
pub struct ParseSkipError;

impl FromStr for Skip {
    type Err = ParseSkipError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (generation, ids) = text.split_once(':').ok_or(ParseSkipError)?;
        let ids = ids.split(',').map(str::trim).filter(|id| !id.is_empty());
        let skip = Self {
            generation: generation.trim().parse().map_err(|_| ParseSkipError)?,
            ids: ids.map(str::to_owned).collect(),
        };
        (!skip.ids.is_empty()).then_some(skip).ok_or(ParseSkipError)
    }
}

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.generation, self.ids.join(","))
    }
}
