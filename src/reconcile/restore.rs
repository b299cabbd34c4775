//! What becomes of a run when etcd has been restored from an older copy.
//!
//! The copy is consistent, so a run can carry on from there as after a restart. But it does not
//! show the syncs that were requested later, and would request them again.

use std::collections::BTreeSet;

use super::{Inputs, lifecycle};
use crate::crd::{ApplicationWaitStatus, Outcome, Phase, Reason, SyncPhase};

/// Whether a later version of a wait has an earlier status, with syncs missing. Versions do not show
/// a restore once the wait has been written again.
pub fn is_restored(known: &ApplicationWaitStatus, status: &ApplicationWaitStatus) -> bool {
    if status.phase.is_final()
        || (status.retries, status.started_at) > (known.retries, known.started_at)
    {
        return false;
    }
    let kept: BTreeSet<_> = syncs(status).map(|(id, _)| id).collect();
    // Another controller drops an intent if the app has changed before the request.
    let must_stay = |phase| phase != SyncPhase::Intended || status.run_hash.is_empty();
    syncs(known).any(|(id, phase)| must_stay(phase) && !kept.contains(&id))
}

/// The status to go on from. `inputs.stored` is the restored one, and `known` is the last that this
/// process had before the restore, unless the wait had been deleted by then.
pub fn after_restore(
    known: Option<&ApplicationWaitStatus>,
    inputs: Inputs<'_>,
) -> ApplicationWaitStatus {
    let mut status = inputs.stored.clone();
    lifecycle::update(&mut status, inputs);
    let has_sync =
        (inputs.wait.spec.iter().flat_map(|spec| &spec.apps)).any(|app| app.sync.is_some());
    let has_lost_syncs = has_sync
        && match known {
            None => inputs.stored.phase == Phase::Waiting,
            Some(known) if known.run_hash != status.run_hash => {
                known.observed_generation > inputs.wait.generation
            }
            Some(known) => {
                let begun: BTreeSet<_> = syncs(&status)
                    .filter_map(|(id, phase)| (phase != SyncPhase::Intended).then_some(id))
                    .collect();
                known.retries > status.retries || syncs(known).any(|(id, _)| !begun.contains(&id))
            }
        };
    let known = known.filter(|known| known.run_hash == status.run_hash);
    status.not_retryable |= has_lost_syncs || known.is_some_and(|known| known.not_retryable);
    if status.phase.is_final() {
        return status;
    }
    if let Some(known) = known {
        status.started_at = known.started_at.or(status.started_at);
        if has_sync {
            keep_stops(known, &mut status);
        }
    }
    for target in &mut status.targets {
        target.seen.refreshed_version = None;
    }
    if has_lost_syncs {
        status.ending = Some(Box::new(Outcome {
            phase: Phase::Failed,
            reason: Some(Reason::SyncResultLost),
            message: "etcd was restored from a copy that may not show all syncs of this run; \
                      check the apps, and change runID to sync again"
                .into(),
            finished_at: None,
        }));
    }
    status
}

/// A run that was seen to fail, or told to pass over a target, must not sync more after all.
fn keep_stops(known: &ApplicationWaitStatus, status: &mut ApplicationWaitStatus) {
    for (target, known) in status.targets.iter_mut().zip(&known.targets) {
        target.skipped |= known.skipped;
    }
    if known.phase == Phase::Failed {
        status.ending = Some(Box::new(Outcome {
            phase: known.phase,
            reason: known.reason,
            message: known.message.clone(),
            finished_at: None,
        }));
    } else if known.ending.is_some() {
        status.ending.clone_from(&known.ending);
    }
}

/// Each sync on record, identified by its target and the version of the app that it was for.
pub(super) fn syncs(
    status: &ApplicationWaitStatus,
) -> impl Iterator<Item = ((usize, &str), SyncPhase)> {
    (status.targets.iter().enumerate()).flat_map(|(index, target)| {
        let named = (target.sync.iter()).map(|sync| (&sync.resource_version, sync.phase));
        let members = (target.syncs.iter()).map(|sync| (&sync.resource_version, sync.phase));
        (named.chain(members)).map(move |(version, phase)| ((index, version.as_str()), phase))
    })
}
