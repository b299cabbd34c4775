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
    if status.observed_generation < known.observed_generation {
        return syncs(known).next().is_some();
    }
    if (&status.run_hash, status.retries, status.started_at)
        != (&known.run_hash, known.retries, known.started_at)
    {
        return false;
    }
    let begun = begun(status);
    syncs(known).any(|sync| sync.has_begun && !sync.may_be_dropped && !begun.contains(&sync.id))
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
                let begun = begun(&status);
                known.retries > status.retries || syncs(known).any(|sync| !begun.contains(&sync.id))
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

pub(super) struct Record<'a> {
    /// Its target, and the version of the app that it was for.
    id: (usize, &'a str),
    has_begun: bool,
    may_be_dropped: bool,
}

pub(super) fn syncs(status: &ApplicationWaitStatus) -> impl Iterator<Item = Record<'_>> {
    (status.targets.iter().enumerate()).flat_map(|(index, target)| {
        let named = (target.sync.iter()).map(|it| {
            (
                &it.resource_version,
                it.phase,
                it.carried_over || it.withdrawn,
            )
        });
        let members = (target.syncs.iter()).map(|it| {
            (
                &it.resource_version,
                it.phase,
                it.carried_over || it.withdrawn,
            )
        });
        (named.chain(members)).map(move |(version, phase, may_be_dropped)| Record {
            id: (index, version),
            has_begun: phase != SyncPhase::Intended,
            may_be_dropped,
        })
    })
}

fn begun(status: &ApplicationWaitStatus) -> BTreeSet<(usize, &str)> {
    let begun = syncs(status).filter(|sync| sync.has_begun);
    begun.map(|sync| sync.id).collect()
}
