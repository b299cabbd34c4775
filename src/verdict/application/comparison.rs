//! Does the status describe the present spec, the latest push and the last operation?

use jiff::SignedDuration;

use super::{Facts, Wanted, images::has_images, operation, pins::Match, pins::short};
use crate::{
    api::{Reason, WantedHealth, WantedSync},
    objects::{
        Application, Condition, Hydration, Message, OperationPhase, Str, SyncState, fingerprint,
    },
    verdict::{Check, Doubt, Refresh, Verdict},
};

/// How long Argo CD's cache of the cluster is given to show what a sync has applied.
const CACHE_LAG: SignedDuration = SignedDuration::from_secs(3);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RefreshAccess<'a> {
    #[default]
    Allowed,
    /// `refresh: None`.
    Off,
    /// The API server refused, in these words.
    Denied(&'a Message),
}

/// Changes when an earlier refresh stops being proof that the status is fresh.
pub fn epoch(app: &Application, wanted: &Wanted<'_>) -> u64 {
    let has_images = has_images(app, wanted, None);
    let hydrated = app
        .hydration
        .as_ref()
        .map(|hydration| &hydration.last_result);
    fingerprint((app.is_busy, ended_operation(app), has_images, hydrated))
}

/// Identifies the last operation, if it has ended.
pub fn ended_operation(app: &Application) -> Option<u64> {
    let last = app.operation.as_ref().filter(|last| !last.is_running())?;
    let revisions = &last.release.revisions;
    Some(fingerprint((last.started_at, last.finished_at, revisions)))
}

impl<'a> Facts<'a> {
    pub(super) fn refreshing(&self) -> Verdict {
        let waiting = |whom| {
            let detail = format!("waiting for Argo CD's {whom} to answer a refresh");
            Verdict::unsure(Doubt::Refreshing, Reason::Refreshing, detail)
        };
        if self.app.hydration.is_none() {
            return waiting("application controller");
        }
        // A hydrator that is off, or skips the app, never answers, and an error may say why.
        let verdict = waiting("application controller and source hydrator");
        match self.app.error() {
            Some(error) => verdict.quoting(&error.message),
            None => verdict,
        }
    }

    /// Requires that Argo CD has looked at the source in this run, where that matters.
    pub(super) fn require_refresh(&self) -> Check {
        if self.meta.is_set(Application::SKIP_RECONCILE) {
            return Err(Verdict::stale(format!(
                "Argo CD does not update it while it has the annotation {}",
                Application::SKIP_RECONCILE
            ))
            .advising("remove that annotation"));
        }
        // Nothing but a refresh shows what "latest", a branch or a tag means now.
        let needed = self.wanted.hard_refresh
            || match self.head {
                Match::Exact => false,
                Match::Moving | Match::PartlyExact => true,
                Match::No => (self.app.applied())
                    .is_some_and(|last| self.pins_in(last) == Match::PartlyExact),
            };
        // It spares the wait for Argo CD's next poll, confirms an error, and finds the head to sync.
        let helpful = self.head == Match::No
            || self.app.error().is_some()
            || self.wanted.shows_head
            || (self.wanted.or_later && self.wanted.sync.is_some());
        match self.evidence.access {
            RefreshAccess::Allowed if self.head == Match::No && self.later().awaits_refresh() => {
                Err(self.refreshing().needing(Refresh::Now))
            }
            _ if self.evidence.refreshed => Ok(()),
            RefreshAccess::Allowed if needed || helpful => Err(self.refreshing().needing(Refresh::Now)),
            RefreshAccess::Denied(refusal) if needed => Err(Verdict::blocked(
                Reason::Forbidden,
                "cannot ask Argo CD to look for a new push",
            )
            .quoting(refusal)
            .advising("allow patch on Applications, pin a commit or chart version (--revision), or to trust Argo CD's last comparison, set refresh to None (--refresh none)")
            .needing(Refresh::Now)),
            _ => Ok(()),
        }
    }

    /// Requires a comparison that can be trusted.
    pub(super) fn require_comparison(&self) -> Check {
        let app = self.app;
        // Whoever asks after the app has passed is about a later push, and must not starve this run.
        if self.meta.refresh_pending() && !self.evidence.has_passed {
            return Err(self.refreshing());
        }
        self.require_no_error()?;
        if app.reconciled_at.is_none() {
            return Err(Verdict::stale("Argo CD has not looked at it yet").advising(
                "if that lasts, check that Argo CD is running and serves this namespace",
            ));
        }
        if let Some(hydration) = &app.hydration {
            self.require_hydrated(hydration)?;
        }
        if !app.compared_to_spec {
            let detail = "its spec has changed, and the status still describes the old one";
            // Argo CD can miss an edit that comes just as it finishes a comparison.
            return Err(Verdict::stale(detail)
                .advising("if that lasts, check that Argo CD is running")
                .needing(Refresh::Later));
        }
        // Argo CD 2.12 names no revision for a comparison with local manifests.
        let has_result = app.sync != SyncState::Unknown
            && (app.compared.revisions.len() == app.compared.sources.len()
                || self.runs_local_manifests());
        if !has_result && app.error().is_none() {
            return Err(Verdict::stale(
                "Argo CD has no result of a comparison for it",
            ));
        }
        Ok(())
    }

    /// The app's error, unless it is only about the head, which an override does not deploy.
    pub(super) fn error(&self) -> Option<&'a Condition> {
        let is_about_cluster = |error: &Condition| error.message.contains("live state");
        self.app.error().filter(|error| {
            !self.overrides_revision()
                || error.r#type != "ComparisonError"
                || self.app.conditions.iter().any(is_about_cluster)
        })
    }

    pub(super) fn require_no_error(&self) -> Check {
        let Some(error) = self.error() else {
            return Ok(());
        };
        // Only a ComparisonError comes with a new `comparedTo`.
        let (reason, detail) = match error.r#type.as_str() {
            "ComparisonError" if !self.app.compared_to_spec => return Ok(()),
            "ComparisonError" => (
                Reason::ComparisonError,
                "Argo CD cannot compare it with its source",
            ),
            _ => (Reason::InvalidApplication, "Argo CD rejects it"),
        };
        let verdict = if self.app.is_busy {
            operation::running(self.app)
        } else {
            Verdict::faulty(reason, detail).quoting(&error.message)
        };
        Err(verdict.needing(Refresh::Later))
    }

    fn require_hydrated(&self, hydration: &Hydration) -> Check {
        let detail = "waiting for the source hydrator";
        if !hydration.matches_spec {
            Err(Verdict::stale(detail))
        } else if hydration.is_running() {
            // Any refresh can start one, so it must not restart a grace or stability period.
            Err(Verdict::unsure(
                Doubt::Refreshing,
                Reason::StaleStatus,
                detail,
            ))
        } else if hydration.has_failed() {
            Err(Verdict::faulty(Reason::HydrationFailed, "hydration failed")
                .quoting(&hydration.message)
                .needing(Refresh::Later))
        } else if let Some(later) = self.unhydrated()
            && self.evidence.access == RefreshAccess::Allowed
        {
            let detail = format!(
                "the source hydrator has seen {} and not hydrated it",
                short(&[later])
            );
            Err(Verdict::stale(detail).needing(Refresh::Later))
        } else {
            self.require_hydrated_commit(hydration)
        }
    }

    /// A later dry commit that matters to the pins. Only a hard request to the hydrator tells
    /// whether it is queued, or changes nothing for this app and will never be hydrated.
    fn unhydrated(&self) -> Option<&'a Str> {
        let later = self.app.hydration.as_ref()?.later_revision.as_ref()?;
        (!self.head.is_exact()).then_some(later)
    }

    pub(super) fn note_on_hydrator(&self) -> Option<String> {
        let later = short(&[self.unhydrated()?]);
        Some(format!(
            "the source hydrator has seen {later}, and only a refresh would tell whether that changes this app"
        ))
    }

    /// Others commit to the synced branch too. A head that was read after the hydration contains it.
    fn require_hydrated_commit(&self, hydration: &Hydration) -> Check {
        let (compared, hydrated) = (
            &*self.app.compared.revisions,
            std::slice::from_ref(&hydration.hydrated_revision),
        );
        let is_later = self.evidence.settled || self.app.applied_revisions() == hydrated;
        let is_sound = match hydration.is_staged {
            // What is staged has not replaced a pin that runs.
            true => {
                self.later().compares_overtaken_pin()
                    || (self.head == Match::No && self.was_seen_at_pin(compared))
            }
            false => is_later,
        };
        if compared == hydrated || is_sound {
            return Ok(());
        }
        if !hydration.is_staged && self.evidence.access == RefreshAccess::Allowed {
            return Err(self.refreshing().needing(Refresh::Settle));
        }
        let detail = format!(
            "hydrated to {}, but the branch that it syncs is at {}",
            short(hydrated),
            short(compared)
        );
        Err(Verdict::stale(detail).advising(match hydration.is_staged {
            true => "with hydrateTo, fast-forward that branch",
            false => "allow a refresh, which would show that this is a later commit",
        }))
    }

    /// After a sync from someone's disk, Argo CD compares the cluster with those manifests.
    pub(super) fn runs_local_manifests(&self) -> bool {
        self.app.operation.as_ref().is_some_and(|last| last.local)
    }

    /// The health is true of whatever runs, so it will do for a target that asks for no revision.
    pub(super) fn require_not_local(&self) -> Check {
        if !self.runs_local_manifests() {
            return Ok(());
        }
        let wants_revision = !self.wanted.pins.is_empty()
            || self.wanted.sync.is_some()
            || self.wanted.is_child
            || self.app.auto_sync.is_some();
        let remedy = match self.wanted.sync_status {
            _ if wants_revision => "sync it from the source",
            WantedSync::Synced => {
                "sync it from the source, or to judge its health alone, set syncStatus to Any (--health)"
            }
            WantedSync::Any => return Ok(()),
        };
        let detail =
            "it was synced from local manifests, which Argo CD compares in place of its source";
        Err(Verdict::stale(detail).advising(remedy))
    }

    /// For an app whose sync status cannot show that Argo CD's cache has caught up with a sync.
    /// Until it has, the health is the previous version's, and only time tells.
    pub(super) fn require_cache_caught_up(&self) -> Check {
        let finished_at = self.app.real_operation().and_then(|last| last.finished_at);
        let is_recent = (self.app.reconciled_at.zip(finished_at))
            .is_some_and(|(compared, finished)| compared.duration_since(finished) < CACHE_LAG);
        if !is_recent || self.wanted.health == WantedHealth::Any {
            return Ok(());
        }
        let detail = "its sync has only just ended, so its health may be the previous version's; waiting for a later comparison";
        Err(Verdict::stale(detail).needing(Refresh::Later))
    }

    /// Requires a comparison that began after the last operation ended, and after the images came.
    pub(super) fn require_settled(&self) -> Check {
        let app = self.app;
        // Both times have whole seconds, so a tie proves nothing. An abandoned sync has no end.
        let unsettled = (app.operation.as_ref()).filter(|last| {
            last.phase == OperationPhase::Abandoned || last.finished_at >= app.reconciled_at
        });
        if self.evidence.settled || (unsettled.is_none() && self.wanted.images.is_empty()) {
            return Ok(());
        }
        if self.evidence.access == RefreshAccess::Allowed {
            return Err(self.refreshing().needing(Refresh::Settle));
        }
        let is_credible = unsettled.is_none_or(|last| {
            last.dry_run
                || (last.phase == OperationPhase::Abandoned && last.started_at < app.reconciled_at)
                || (last.finished_at == app.reconciled_at
                    && (last.release.revisions == app.compared.revisions
                        || self.overrides_revision()))
        });
        if is_credible {
            return Ok(());
        }
        Err(Verdict::stale(
            "Argo CD has not compared it since its last sync ended",
        ))
    }
}
