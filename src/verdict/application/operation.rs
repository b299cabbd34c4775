//! What an Application's running or failed operation means for a wait.

use super::{Judge, pins::Match, pins::short};
use crate::{
    crd::{Reason, WantedHealth, WantedSync},
    objects::{
        Application, Health, Operation, OperationPhase, ResourceId, ResourceResult, SyncState,
    },
    text,
    verdict::{Check, Standing, Verdict},
};

/// The verdict on an app whose operation has not ended.
pub fn describe_running(app: &Application) -> Verdict {
    let Some(operation) = app
        .operation
        .as_ref()
        .filter(|operation| operation.is_running())
    else {
        return Verdict::blocked(
            Reason::Syncing,
            "a sync is requested, and Argo CD has not started it yet",
        );
    };
    if operation.message.contains("sync window") {
        let message = text::detailed(
            "a sync window of its project holds the sync",
            &operation.message,
        );
        return Verdict::blocked(Reason::SyncWindow, message);
    }
    let mut statement = format!("syncing {}", short(&operation.release.revisions));
    if operation.retries > 0 {
        statement += &format!(", retry {}", operation.retries);
    }
    Verdict::blocked(
        Reason::Syncing,
        text::detailed(statement, &operation.message),
    )
}

/// Says why an operation failed, naming the resource or hook where Argo CD does.
pub fn describe_failure(operation: &Operation) -> String {
    let culprit = |result: &ResourceResult| {
        let role = if result.hook.is_empty() {
            String::new()
        } else {
            format!("{} hook ", result.hook)
        };
        text::detailed(format!("{role}{}", result.id), &result.message)
    };
    let culprits = text::some_of(operation.failures().map(culprit));
    // Argo CD's own message repeats the culprits, except when it was terminated.
    let cause = match culprits {
        _ if culprits.is_empty() => operation.message.to_string(),
        _ if operation.message.contains("terminated") => {
            format!("{} ({culprits})", &*operation.message)
        }
        _ => culprits,
    };
    text::detailed(
        format!("the sync to {} failed", short(&operation.release.revisions)),
        &cause,
    )
}

/// Whether an operation failed only because child Applications that it applied were unhealthy.
pub fn blames_child(operation: &Operation) -> bool {
    let is_unhealthy_child = |result: &ResourceResult| {
        result.unhealthy
            && result.hook.is_empty()
            && (result.id.is_argo("Application") || result.id.is_argo("ApplicationSet"))
    };
    operation.failures().next().is_some() && operation.failures().all(is_unhealthy_child)
}

impl Judge<'_> {
    pub(super) fn is_at_compared(&self, operation: &Operation) -> bool {
        operation.release.revisions == self.app.compared.revisions
            && self.has_present_sources(operation)
    }

    pub(super) fn has_present_sources(&self, operation: &Operation) -> bool {
        operation.release.sources.is_empty()
            || operation.release.sources == self.app.compared.sources
    }

    pub(super) fn failed_operation(&self) -> Option<&Operation> {
        self.app
            .real_operation()
            .filter(|operation| operation.phase == OperationPhase::Failed)
    }

    /// Whether the last sync failed on a child that the tree judges in its place.
    fn stopped_at_child(&self) -> bool {
        self.wanted.recursive && self.failed_operation().is_some_and(blames_child)
    }

    /// Whether a failure elsewhere may have stopped the sync before it reached what is judged.
    fn left_judged_behind(&self, operation: &Operation, pin: Match) -> bool {
        let mut judged = (self.app.resources.iter()).filter(|resource| self.is_judged(resource));
        match pin {
            // It is compared with a later commit, which may be the revert.
            Match::No => {
                !operation.is_past_its_waves()
                    && !self.pin_was_synced()
                    && judged.any(|resource| operation.result_for(&resource.id).is_none())
            }
            _ => {
                self.app.sync != SyncState::Synced
                    && judged.any(|resource| resource.sync != SyncState::Synced)
            }
        }
    }

    /// A failed hook leaves an app Synced and Healthy, so the operation itself must be read.
    pub(super) fn require_no_failed_operation(&self, pin: Match) -> Check {
        let Some(operation) = self.failed_operation() else {
            return Ok(());
        };
        let at_wanted = if pin == Match::No {
            self.pin_is_applied()
        } else {
            self.is_at_compared(operation)
        };
        if !at_wanted {
            return Ok(());
        }
        let mut failures = operation.failures().peekable();
        let left_behind = self.left_judged_behind(operation, pin);
        let concerns_judged = failures.peek().is_none()
            || failures.any(|result| self.includes(&result.id))
            || left_behind;
        let excused = self.wanted.health == WantedHealth::Degraded
            || (self.wanted.health.names_degraded() && self.app.health == Health::Degraded)
            || (self.stopped_at_child() && !(pin == Match::No && left_behind));
        if !concerns_judged || excused {
            return Ok(());
        }
        let pinned = pin == Match::No || pin.is_exact();
        Err(Verdict::final_fault(
            Reason::SyncFailed,
            describe_failure(operation),
            self.evidence.inherited,
            pinned,
        ))
    }

    /// Fails a wait that the app is waiting for in turn.
    pub(super) fn deadlock(&self, verdict: &Verdict) -> Option<Verdict> {
        let gate = self
            .wanted
            .gate
            .filter(|_| self.app.deploys_locally && verdict.standing != Standing::Passed)?;
        let is_gate = |id: &ResourceId| {
            id.is("argo-wait.dev", "ApplicationWait")
                && id.namespace() == gate.namespace
                && id.name() == gate.name
        };
        let operation = self
            .app
            .operation
            .as_ref()
            .filter(|operation| operation.is_running());
        let holds_sync = operation.is_some_and(|operation| {
            operation
                .results
                .iter()
                .any(|result| result.awaited && is_gate(&result.id))
        });
        let holds_health = gate.has_health
            && verdict.reason == Reason::Progressing
            && self.app.resources.iter().any(|resource| {
                is_gate(&resource.id)
                    && self.is_judged(resource)
                    && (resource.health.is_some() || !self.app.resource_health_known)
            });
        // A pause can come while the sync waits.
        let awaits_pause =
            self.wanted.health.names_suspended() && !self.wanted.health.names_healthy();
        let problem = if holds_sync && !awaits_pause {
            "its sync waits for this wait, which waits for that sync"
        } else if holds_health {
            "this wait is one of its resources, and keeps it Progressing"
        } else {
            return None;
        };
        let remedy = "move the wait to the Application that depends on this one, as a PreSync hook";
        Some(Verdict::failed(
            Reason::WaitsOnItself,
            format!("{problem}; {remedy}"),
        ))
    }

    /// Whether the last sync was whole, or as partial as this run wanted it.
    pub(super) fn is_applied_as_wanted(&self) -> bool {
        self.app.is_applied_whole() || self.wanted.own_sync.is_some()
    }

    /// Whether the judged resources must be Synced. A pin needs it until the pin has been applied,
    /// and so does a sync whose failure is excused, since it may have stopped short of later waves.
    pub(super) fn must_be_synced(&self) -> bool {
        let stopped_at_child = self.stopped_at_child();
        let applied = (self.pin_is_applied() || self.app.applied() == Some(&self.app.compared))
            && self.is_applied_as_wanted()
            && !stopped_at_child;
        let is_latest = (self.failed_operation()).is_some_and(|failed| self.is_at_compared(failed));
        let wanted = self.wanted.sync == WantedSync::Synced
            || (!self.wanted.pins.is_empty() && !applied)
            || (stopped_at_child && (is_latest || self.wanted.own_sync.is_some()));
        wanted && !self.wanted.overridden && !self.own_sync_is_behind()
    }
}
