//! Ends a run whose status is too large for etcd to store beside the spec.

use jiff::Timestamp;

use super::{report, restore};
use crate::{
    crd::{ApplicationWaitStatus, Phase, Reason},
    verdict::Verdict,
};

/// A failure that is shorter than `refused`, as far as one can be.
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
    let has_records = stored.unread.is_some() || restore::syncs(stored).next().is_some();
    if has_records && stored.run_hash == refused.run_hash {
        // The records fitted before, and a retry needs them.
        status = ApplicationWaitStatus {
            observed_generation: refused.observed_generation,
            attempt: refused.attempt,
            ending: None,
            ..stored.clone()
        };
        for target in &mut status.targets {
            (target.message, target.blockers, target.syncing) = Default::default();
        }
    }
    status.started_at = refused.started_at;
    let verdict = Verdict::refused(Reason::TooLarge, "etcd has no room for the wait's status")
        .advising("split the wait");
    report::conclude(&mut status, &verdict, now);
    status
}

/// Whether this is such a failure of a run that synced nothing, and so needs to keep nothing.
pub(super) fn is_bare(status: &ApplicationWaitStatus) -> bool {
    (status.phase, status.reason) == (Phase::Failed, Some(Reason::TooLarge))
        && status.run_hash.is_empty()
}
