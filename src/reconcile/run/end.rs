//! The end of a run, which leaves no sync waiting to start.

use std::time::Duration;

use super::Run;
use crate::{
    api::{ApplicationWaitStatus, Outcome, Reason},
    objects::Key,
    reconcile::{Context, StatusKind, report},
    text::Sample,
    time,
    verdict::Verdict,
};

/// How long the verdict of a run is kept back for a sync to be withdrawn.
pub const WITHDRAWAL_LIMIT: Duration = Duration::from_secs(30);

impl Run {
    /// Publishes how the run has ended, once it has left no sync waiting for a window. Nothing
    /// comes back to a wait whose phase is final, and others may delete it at once.
    pub(super) fn end(&mut self, status: &mut ApplicationWaitStatus, cx: &mut Context<'_>) {
        let mut outcome = status.ending.take().unwrap_or_else(|| {
            Box::new(Outcome {
                phase: status.phase,
                reason: status.reason,
                message: std::mem::take(&mut status.message),
                finished_at: None,
            })
        });
        let mut pending = Vec::new();
        for (run, target) in self.targets.iter_mut().zip(&mut status.targets) {
            if !cx.wait.deleting {
                pending.extend(run.withdraw(target, cx));
            }
        }
        let names: Sample<_> = pending.iter().map(Key::name).collect();
        let limit = *self
            .ends_by
            .get_or_insert(time::after(cx.now, WITHDRAWAL_LIMIT));
        if !names.is_empty() && cx.now < limit {
            cx.wake_at(limit);
            cx.actions.status_kind = Some(StatusKind::Ordinary);
            let detail = format!(
                "making sure that no window holds the sync of {names}, before it ends: {}",
                outcome.message
            );
            report::conclude(
                status,
                &Verdict::blocked(Reason::SyncWindow, detail),
                cx.now,
            );
            status.ending = Some(outcome);
            return;
        }
        if !names.is_empty() {
            outcome.message = report::line(&format!(
                "{}; a sync of {names} may still be waiting for a window",
                outcome.message
            ));
        }
        (status.phase, status.reason, status.message) =
            (outcome.phase, outcome.reason, outcome.message);
        status.finished_at = Some(cx.now);
        status.progress = report::progress(status);
    }
}
