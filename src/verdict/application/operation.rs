//! What an Application's running or failed operation means for a wait.

use super::{Judge, pins::Match, pins::short};
use crate::{
    api::{Reason, WantedHealth, WantedSync},
    argo::{
        Application, Health, Operation, OperationPhase, Resource, ResourceId, ResourceResult,
        SyncState,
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
    /// A paused Rollout keeps the operation running, so `Suspended` alone can pass before it ends.
    pub(super) fn check_while_busy(&mut self, pin: Match) -> Check<Verdict> {
        // Argo CD goes on comparing with later commits while the operation waits.
        let is_wanted = |operation: &Operation| {
            self.own_operation().is_some()
                || (self.pin_is_applied() && self.has_present_sources(operation))
                || (pin != Match::No
                    && (self.is_at_compared(operation) || self.app.sync == SyncState::Synced))
        };
        let held = self.app.real_operation().is_some_and(|operation| {
            operation.is_running() && is_wanted(operation) && self.is_held_by_pause(operation)
        });
        if self.wanted.health.names_suspended() && self.app.health == Health::Suspended && held {
            let at = short(self.reached());
            return Ok(Verdict::passed(
                Reason::Ready,
                format!("Suspended at {at}, where its sync waits"),
            ));
        }
        Err(describe_running(self.app))
    }

    /// Whether the pause belongs to what this operation applied, and not to the previous version.
    fn is_held_by_pause(&self, operation: &Operation) -> bool {
        let awaited = || {
            operation
                .results
                .iter()
                .filter(|result| result.awaited && result.hook.is_empty())
        };
        let awaits_rollout = awaited().any(|result| result.id.is_argo("Rollout"));
        let could_hold_old_pause = |id: &ResourceId| {
            id.is_argo("Rollout")
                || (!awaits_rollout && (id.is("apps", "Deployment") || id.group() == "batch"))
        };
        let mut unsynced = self.app.resources.iter().filter(|resource| {
            !resource.hook && !resource.requires_pruning && resource.sync != SyncState::Synced
        });
        let applied = |id: &ResourceId| operation.results.iter().any(|result| result.id == *id);
        // Later waves stay OutOfSync for as long as the pause lasts.
        awaited().next().is_some()
            && unsynced
                .all(|resource| !applied(&resource.id) && !could_hold_old_pause(&resource.id))
    }

    pub(super) fn is_at_compared(&self, operation: &Operation) -> bool {
        operation.release.revisions == self.app.compared.revisions
            && self.has_present_sources(operation)
    }

    fn has_present_sources(&self, operation: &Operation) -> bool {
        operation.release.sources.is_empty()
            || operation.release.sources == self.app.compared.sources
    }

    pub(super) fn failed_operation(&self) -> Option<&Operation> {
        self.app
            .real_operation()
            .filter(|operation| operation.phase == OperationPhase::Failed)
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
        let mut failures = operation.failures().peekable();
        // A failure elsewhere may have stopped the sync before it reached what is judged.
        let is_left_behind =
            |resource: &Resource| self.is_judged(resource) && resource.sync != SyncState::Synced;
        let concerns_judged = failures.peek().is_none()
            || failures.any(|result| self.includes(&result.id))
            || self.app.resources.iter().any(is_left_behind);
        let excused = self.wanted.health == WantedHealth::Degraded
            || (self.wanted.health.names_degraded() && self.app.health == Health::Degraded)
            || (self.wanted.recursive && blames_child(operation));
        if !at_wanted || !concerns_judged || excused {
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

    /// Whether the judged resources must be Synced. A pin needs it until the pin has been applied.
    pub(super) fn must_be_synced(&self) -> bool {
        let applied = (self.pin_is_applied() || self.app.applied() == Some(&self.app.compared))
            && (self.app.is_applied_whole() || self.wanted.own_sync.is_some());
        let wanted =
            self.wanted.sync == WantedSync::Synced || (!self.wanted.pins.is_empty() && !applied);
        wanted && !self.wanted.overridden && !self.own_sync_is_behind()
    }
}
