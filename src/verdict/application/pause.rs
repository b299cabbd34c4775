//! The one way for an Application to pass while its operation runs: a pause that holds it.

use super::{Judge, describe_running, pins::Match, pins::short};
use crate::{
    crd::Reason,
    objects::{Health, Operation, Resource, ResourceId, SyncState},
    verdict::{Check, Verdict},
};

/// Whether Argo CD may have a health check for the kind that can say Suspended.
fn can_pause(id: &ResourceId) -> bool {
    let is_custom = id.group().contains('.') && !id.group().ends_with(".k8s.io");
    is_custom || id.is("apps", "Deployment") || id.group() == "batch"
}

impl Judge<'_> {
    /// A paused Rollout keeps the operation running, so `Suspended` alone can pass before it ends.
    pub(super) fn check_while_busy(&self, pin: Match) -> Check<Verdict> {
        // Argo CD goes on comparing with later commits while the operation waits.
        let is_wanted = |operation: &Operation| {
            self.own_operation().is_some()
                || (self.pin_is_applied() && self.has_present_sources(operation))
                || (pin != Match::No
                    && (self.is_at_compared(operation) || self.app.sync == SyncState::Synced))
        };
        let is_held = |operation: &Operation| {
            operation.is_running() && is_wanted(operation) && self.is_held_by_pause(operation)
        };
        let is_paused =
            self.wanted.health.names_suspended() && self.app.health == Health::Suspended;
        if is_paused && self.is_off_head() {
            let message = "Suspended while its sync runs, and under overrideRevision nothing shows that the pause is the new version's; wait for the Rollout itself";
            return Err(Verdict::blocked(Reason::Syncing, message));
        }
        if is_paused && self.app.real_operation().is_some_and(is_held) {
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
        let resources = || self.app.resources.iter().filter(|resource| !resource.hook);
        let is_applied = |resource: &Resource| operation.result_for(&resource.id).is_some();
        let is_unsynced =
            |resource: &Resource| !resource.requires_pruning && resource.sync != SyncState::Synced;
        // Argo CD's cache has not caught up. Only later waves stay OutOfSync through a pause.
        if resources().any(|resource| is_unsynced(resource) && is_applied(resource)) {
            return false;
        }
        let awaited = || {
            resources().filter(|resource| {
                (operation.result_for(&resource.id)).is_some_and(|result| result.awaited)
            })
        };
        if self.app.resource_health_known {
            return awaited().any(|resource| resource.health == Some(Health::Suspended));
        }
        // Argo CD does not say which resource is Suspended, so nothing else may be a likely cause.
        let awaits_rollout = awaited().any(|resource| resource.id.is_argo("Rollout"));
        let is_rival = |resource: &Resource| match awaits_rollout {
            true => resource.id.is_argo("Rollout") && is_unsynced(resource),
            false => can_pause(&resource.id),
        };
        awaited().any(|resource| can_pause(&resource.id))
            && !resources().any(|resource| is_rival(resource) && !is_applied(resource))
    }
}
