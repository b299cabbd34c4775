//! Is this one object fresh, passed, blocked or faulty, and why?
//!
//! Every function here is pure and knows no clock. What a run has learned earlier is passed in.

pub mod application;
pub mod application_set;
pub mod rollout;

use crate::{crd::Reason, objects::Str, text};

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Passed,
    /// An answer is on its way. Nothing is concluded, and no clock is reset.
    Unsure,
    Blocked,
    /// Fails the wait once it has lasted for the grace period.
    Faulty,
    /// Fails the wait at once.
    Failed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub standing: Standing,
    pub reason: Reason,
    pub message: String,
}

/// The outcome of one check among several: go on, or stop with this verdict.
pub type Check<T = ()> = Result<T, Verdict>;

impl Verdict {
    pub fn passed(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(Standing::Passed, reason, message)
    }

    pub fn unsure(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(Standing::Unsure, reason, message)
    }

    pub fn blocked(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(Standing::Blocked, reason, message)
    }

    pub fn faulty(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(Standing::Faulty, reason, message)
    }

    pub fn failed(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(Standing::Failed, reason, message)
    }

    /// A final fault. One that the run found already there gets the grace period, in case the
    /// change that the wait is about has yet to land, unless a pin says that this is the change.
    fn final_fault(
        reason: Reason,
        message: impl Into<String>,
        inherited: bool,
        pinned: bool,
    ) -> Self {
        let standing = if inherited && !pinned {
            Standing::Faulty
        } else {
            Standing::Failed
        };
        Self::new(standing, reason, message)
    }

    fn new(standing: Standing, reason: Reason, message: impl Into<String>) -> Self {
        Self {
            standing,
            reason,
            message: message.into(),
        }
    }
}

/// Blocks unless every wanted image is among `actual`.
fn require_images(wanted: &[String], actual: &[Str]) -> Check {
    let is_missing = |wanted: &&String| {
        !actual
            .iter()
            .any(|actual| crate::objects::same_image(wanted, actual))
    };
    let missing = text::some_of(wanted.iter().filter(is_missing));
    if missing.is_empty() {
        return Ok(());
    }
    let actual = if actual.is_empty() {
        "none".into()
    } else {
        text::some_of(actual)
    };
    Err(Verdict::blocked(
        Reason::WrongImage,
        format!("waiting for image {missing}; it has {actual}"),
    ))
}
