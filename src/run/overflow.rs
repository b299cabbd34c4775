//! Ends a run for which there is no room, in the controller or in etcd.

use jiff::Timestamp;

use super::{report, trace};
use crate::{
    api::{ApplicationWaitStatus, Phase, Reason},
    verdict::Verdict,
};

/// A limit on all open runs together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Members(usize),
    Bytes(usize),
}

impl Limit {
    pub(super) fn refusal(self) -> Verdict {
        let (excess, remedy) = match self {
            Self::Members(most) => (
                format!("the selectors and trees of all open waits have over {most} members"),
                "select each object once, or raise the controller's --max-members",
            ),
            Self::Bytes(most) => (
                format!("all open waits take over {} MiB of memory", most >> 20),
                "open fewer or smaller waits, or raise the controller's --max-wait-memory",
            ),
        };
        let detail =
            format!("{excess}, and this is the largest wait of the namespace that has the most");
        Verdict::refused(Reason::TooLarge, detail).advising(remedy)
    }
}

/// A verdict that is shorter than `refused`, as far as one can be.
pub fn after_overflow(
    refused: &ApplicationWaitStatus,
    stored: &ApplicationWaitStatus,
    now: Timestamp,
) -> ApplicationWaitStatus {
    let mut status = ApplicationWaitStatus {
        observed_generation: refused.observed_generation,
        ..ApplicationWaitStatus::default()
    };
    if is_bare(refused) {
        // Without its times it has no conditions either.
        (status.phase, status.reason) = (refused.phase, refused.reason);
        return status;
    }
    if stored.phase.is_final()
        && (stored.phase, &stored.run_hash, stored.started_at)
            == (refused.phase, &refused.run_hash, refused.started_at)
    {
        // Others have seen this verdict, so it stands.
        status = refused.clone();
        shorten(&mut status);
        return status;
    }
    let has_records = stored.unread.is_some() || trace::syncs(stored).next().is_some();
    // The records fitted before, and a retry needs them, or must be refused for their loss.
    let kept = if has_records && stored.run_hash == refused.run_hash {
        Some(stored)
    } else {
        Some(refused).filter(|refused| refused.not_retryable)
    };
    if let Some(kept) = kept {
        status = ApplicationWaitStatus {
            observed_generation: refused.observed_generation,
            attempt: refused.attempt,
            not_retryable: refused.not_retryable,
            ending: None,
            ..kept.clone()
        };
        shorten(&mut status);
    }
    status.started_at = refused.started_at;
    let verdict = Verdict::refused(Reason::TooLarge, "etcd has no room for the wait's status")
        .advising("split the wait");
    report::conclude(&mut status, &verdict, now);
    if refused.message == status.message || refused.message.is_empty() && refused.phase.is_final() {
        // Even that was too long. Without its end it has no conditions either.
        (status.message, status.finished_at) = Default::default();
    }
    status
}

fn shorten(status: &mut ApplicationWaitStatus) {
    status.message.clear();
    for target in &mut status.targets {
        (target.message, target.blockers, target.syncing) = Default::default();
    }
}

/// Whether this is such a failure of a run that synced nothing, and so needs to keep nothing.
pub(super) fn is_bare(status: &ApplicationWaitStatus) -> bool {
    (status.phase, status.reason) == (Phase::Failed, Some(Reason::TooLarge))
        && status.run_hash.is_empty()
}
