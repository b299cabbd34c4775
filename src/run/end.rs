//! The end of a run, which leaves no action waiting to start.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    pass::{Pass, StatusKind},
    report,
    target::TargetRun,
};
use crate::{
    api::{ApplicationWaitStatus, Outcome, Reason},
    objects::Key,
    text::{self, Sample},
    time,
    verdict::Verdict,
};

/// How long the verdict of a run is kept back for an action to be withdrawn.
pub(crate) const WITHDRAWAL_LIMIT: Duration = Duration::from_secs(30);

/// When a run that ends now stops waiting for withdrawals.
pub(super) fn limit(now: Timestamp) -> Timestamp {
    time::after(now, WITHDRAWAL_LIMIT)
}

/// Publishes how the run has ended, once it has left no sync waiting for a window. Nothing comes
/// back to a wait whose phase is final, and others may delete it at once.
pub(super) fn end<K>(
    runs: &mut [TargetRun],
    status: &mut ApplicationWaitStatus,
    limit: Timestamp,
    pass: &mut Pass<'_, K>,
) {
    let now = pass.snapshot.now;
    let mut outcome = status.ending.take().unwrap_or_else(|| {
        Box::new(Outcome {
            phase: status.phase,
            reason: status.reason,
            message: std::mem::take(&mut status.message),
            finished_at: None,
        })
    });
    let mut pending = Vec::new();
    for (run, target) in runs.iter_mut().zip(&mut status.targets) {
        run.members = None;
        if !pass.plan.wait.deleting {
            pending.extend(run.withdraw(target, pass));
        }
    }
    let names: Sample<_> = pending.iter().map(Key::name).collect();
    if !names.is_empty() && now < limit {
        pass.actions.wake_at(limit);
        pass.actions.status_kind = Some(StatusKind::Ordinary);
        let detail = format!(
            "making sure that no window holds the sync of {names}, before it ends: {}",
            outcome.message
        );
        report::conclude(status, &Verdict::blocked(Reason::SyncWindow, detail), now);
        status.ending = Some(outcome);
        return;
    }
    if !names.is_empty() {
        outcome.message = text::line(&format!(
            "{}; a sync of {names} may still be waiting for a window",
            outcome.message
        ));
    }
    (status.phase, status.reason, status.message) =
        (outcome.phase, outcome.reason, outcome.message);
    status.finished_at = Some(now);
    status.progress = report::progress(status);
}
