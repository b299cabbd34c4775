//! A wait that is part of the Application that it waits for, so that each would wait for the other.

use super::Facts;
use crate::{
    api::{Reason, WantedHealth},
    objects::{Application, Health, ResourceId},
    verdict::{Check, Verdict},
};

/// A stored wait, as a resource that an Application could hold.
#[derive(Clone, Copy, Debug)]
pub struct Gate<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    /// Whether the wait counts toward the health of an app that it is part of.
    pub has_health: bool,
}

impl Gate<'_> {
    pub fn is_part_of(&self, app: &Application) -> bool {
        let results = app
            .running_operation()
            .into_iter()
            .flat_map(|operation| &operation.results);
        let mut ids = app
            .resources
            .iter()
            .map(|resource| &resource.id)
            .chain(results.map(|result| &result.id));
        ids.any(|id| self.is(id))
    }

    fn is(&self, id: &ResourceId) -> bool {
        id.is("argo-wait.dev", "ApplicationWait")
            && (id.namespace(), id.name()) == (self.namespace, self.name)
    }
}

fn deadlock(detail: &str) -> Verdict {
    Verdict::failed(Reason::WaitsOnItself, detail)
        .advising("move the wait to the Application that depends on this one, as a PreSync hook")
}

impl Facts<'_> {
    fn is_gate(&self, id: &ResourceId) -> bool {
        self.app.deploys_locally && self.wanted.gate.is_some_and(|gate| gate.is(id))
    }

    pub(super) fn require_sync_not_held(&self) -> Check {
        // A pause can come while the sync waits.
        let awaits_pause =
            self.wanted.health.names_suspended() && !self.wanted.health.names_healthy();
        let mut results =
            (self.app.running_operation().into_iter()).flat_map(|operation| &operation.results);
        if !awaits_pause && results.any(|result| result.awaited && self.is_gate(&result.id)) {
            return Err(deadlock(
                "its sync waits for this wait, which waits for that sync",
            ));
        }
        Ok(())
    }

    pub(super) fn require_health_not_held(&self) -> Check {
        let is_held = self.wanted.gate.is_some_and(|gate| gate.has_health)
            && self.wanted.health != WantedHealth::Any
            && self.app.health == Health::Progressing
            && self.judged.iter().any(|resource| {
                self.is_gate(&resource.id)
                    && (resource.health.is_some() || !self.app.resource_health_known)
            });
        if is_held {
            return Err(deadlock(
                "this wait is one of its resources, and keeps it Progressing",
            ));
        }
        Ok(())
    }
}
