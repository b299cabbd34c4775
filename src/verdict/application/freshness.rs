//! Does the status describe the present spec, the latest push and the last operation?

use jiff::SignedDuration;

use super::{Judge, RefreshAccess, describe_running, pins::Match, pins::short};
use crate::{
    crd::{Reason, WantedHealth},
    objects::{Hydration, SyncState},
    text,
    verdict::{Check, Verdict},
};

const SKIP_RECONCILE: &str = "argocd.argoproj.io/skip-reconcile";
/// How long Argo CD's cache of the cluster is given to show what a sync has applied.
const CACHE_LAG: SignedDuration = SignedDuration::from_secs(3);

fn stale(message: impl Into<String>) -> Verdict {
    Verdict::blocked(Reason::StaleStatus, message)
}

fn refreshing() -> Verdict {
    let message = "waiting for Argo CD's application controller to answer a refresh";
    Verdict::unsure(Reason::Refreshing, message)
}

impl Judge<'_> {
    /// Requires a comparison that can be trusted, and returns whether it is at the pins.
    pub(super) fn require_comparison(&mut self) -> Check<Match> {
        if self.meta.is_set(SKIP_RECONCILE) {
            return Err(stale(format!(
                "Argo CD does not update it while it has the annotation {SKIP_RECONCILE}"
            )));
        }
        let pin = self.wanted.pins.find_in_app(self.app);
        if !self.evidence.refreshed {
            self.require_refresh(pin.as_ref().copied().unwrap_or(Match::No))?;
        }
        if self.meta.refresh_pending() {
            return Err(refreshing());
        }
        self.require_no_error()?;
        if self.app.reconciled_at.is_none() {
            return Err(stale(
                "Argo CD has not looked at it yet; check that it serves this namespace",
            ));
        }
        if let Some(hydration) = &self.app.hydration {
            self.require_hydrated(hydration)?;
        }
        if !self.app.compared_to_spec {
            return Err(stale(
                "its spec has changed, and the status still describes the old one",
            ));
        }
        if self.app.sync == SyncState::Unknown
            || self.app.compared.revisions.len() != self.app.compared.sources.len()
        {
            return Err(stale("Argo CD has no result of a comparison for it"));
        }
        let pin = pin?;
        if pin != Match::No && self.evidence.pin.is_none() {
            self.note_pin(false);
        }
        Ok(pin)
    }

    fn require_refresh(&mut self, pin: Match) -> Check {
        // Nothing but a refresh shows what "latest", a branch or a tag means now.
        let needed = self.wanted.hard_refresh || matches!(pin, Match::Moving | Match::PartlyExact);
        // It spares the wait for Argo CD's next poll, and confirms an error.
        let helpful = pin == Match::No || self.app.error().is_some();
        match self.evidence.access {
            RefreshAccess::Allowed if needed || helpful => {
                self.findings.wants_refresh = true;
                Err(refreshing())
            }
            RefreshAccess::Denied(refusal) if needed => {
                self.findings.wants_refresh = true;
                let message = format!(
                    "cannot ask for a refresh; allow patch on Applications, pin a revision or set refresh to None: {refusal}"
                );
                Err(Verdict::blocked(Reason::Forbidden, message))
            }
            _ => Ok(()),
        }
    }

    fn require_no_error(&mut self) -> Check {
        let Some(error) = self.app.error() else {
            return Ok(());
        };
        // Only a ComparisonError comes with a new `comparedTo`.
        let (reason, statement) = match error.r#type.as_str() {
            "ComparisonError" if !self.app.compared_to_spec => return Ok(()),
            "ComparisonError" => (Reason::ComparisonError, "Argo CD cannot compare it"),
            _ => (Reason::InvalidApplication, "Argo CD rejects it"),
        };
        self.findings.wants_retry = true;
        if self.app.is_busy() {
            return Err(describe_running(self.app));
        }
        Err(Verdict::faulty(
            reason,
            text::detailed(statement, &error.message),
        ))
    }

    fn require_hydrated(&mut self, hydration: &Hydration) -> Check {
        if hydration.is_running() || !hydration.matches_spec {
            Err(stale("waiting for the source hydrator"))
        } else if hydration.phase == "Failed" {
            self.findings.wants_retry = true;
            Err(Verdict::faulty(
                Reason::HydrationFailed,
                text::detailed("hydration failed", &hydration.message),
            ))
        } else if *self.app.compared.revisions != [hydration.hydrated_revision.clone()] {
            Err(stale(format!(
                "hydrated to {}, but the branch that it syncs is at {}; with hydrateTo, fast-forward that branch",
                short(&[&hydration.hydrated_revision]),
                short(&self.app.compared.revisions)
            )))
        } else {
            Ok(())
        }
    }

    /// For an app whose sync status cannot show that Argo CD's cache has caught up with a sync.
    /// Until it has, the health is the previous version's, and only time tells.
    pub(super) fn require_cache_caught_up(&mut self) -> Check {
        let finished_at = self
            .app
            .real_operation()
            .and_then(|operation| operation.finished_at);
        let is_recent = (self.app.reconciled_at.zip(finished_at))
            .is_some_and(|(compared, finished)| compared.duration_since(finished) < CACHE_LAG);
        if !is_recent || self.wanted.health == WantedHealth::Any {
            return Ok(());
        }
        self.findings.wants_retry = true;
        Err(stale(
            "its sync has only just ended, so its health may be the previous version's; waiting for a later comparison",
        ))
    }

    /// Requires a comparison that began after the last operation ended, and after the images came.
    pub(super) fn require_settled(&mut self) -> Check {
        let operation = self.app.operation.as_ref();
        // Both times have whole seconds, so a tie proves nothing.
        let unsettled =
            operation.filter(|operation| operation.finished_at >= self.app.reconciled_at);
        if self.evidence.settled || (unsettled.is_none() && self.wanted.images.is_empty()) {
            return Ok(());
        }
        if self.evidence.access == RefreshAccess::Allowed {
            self.findings.wants_refresh = true;
            return Err(refreshing());
        }
        let credible = unsettled.is_none_or(|operation| {
            operation.dry_run
                || (operation.finished_at == self.app.reconciled_at
                    && (operation.release.revisions == self.app.compared.revisions
                        || self.wanted.overridden))
        });
        if credible {
            Ok(())
        } else {
            Err(stale(
                "Argo CD has not compared it since its last sync ended",
            ))
        }
    }
}
