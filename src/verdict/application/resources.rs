//! Sync status and health, of a whole Application or of the resources that a wait has chosen.

use super::{Judge, describe_failure, pins::short};
use crate::{
    crd::{Reason, ResourceFilter, WantedHealth},
    objects::{Application, Health, Resource, ResourceId, SyncState},
    text,
    verdict::{Check, Verdict},
};

const PERSIST_HEALTH: &str = "controller.resource.health.persist";

/// Built-in kinds that can never be the cause of an app's bad health.
const WITHOUT_HEALTH: [&str; 10] = [
    "ConfigMap",
    "Secret",
    "Namespace",
    "ServiceAccount",
    "Role",
    "RoleBinding",
    "ClusterRole",
    "ClusterRoleBinding",
    "NetworkPolicy",
    "CustomResourceDefinition",
];

fn matches(filter: &ResourceFilter, id: &ResourceId) -> bool {
    [
        (&filter.group, id.group()),
        (&filter.kind, id.kind()),
        (&filter.namespace, id.namespace()),
        (&filter.name, id.name()),
    ]
    .into_iter()
    .all(|(wanted, actual)| wanted.as_ref().is_none_or(|wanted| wanted == actual))
}

pub fn passes_filters(
    chosen: &[ResourceFilter],
    ignored: &[ResourceFilter],
    id: &ResourceId,
) -> bool {
    let any = |filters: &[ResourceFilter]| filters.iter().any(|filter| matches(filter, id));
    (chosen.is_empty() || any(chosen)) && !any(ignored)
}

/// The app's resources that the filters match. Blocks if any one filter matches none.
pub fn select<'a>(app: &'a Application, filters: &[ResourceFilter]) -> Check<Vec<&'a Resource>> {
    let resources = || app.resources.iter().filter(|resource| !resource.hook);
    if let Some(filter) = filters
        .iter()
        .find(|filter| !resources().any(|resource| matches(filter, &resource.id)))
    {
        let present = text::some_of(resources().map(|resource| &resource.id));
        let message = format!(
            "no resource matches {}; it has {present}",
            serde_json::json!(filter)
        );
        return Err(Verdict::blocked(Reason::NoMatch, message));
    }
    Ok(resources()
        .filter(|resource| filters.iter().any(|filter| matches(filter, &resource.id)))
        .collect())
}

fn accepts(wanted: WantedHealth, health: Health) -> bool {
    wanted == WantedHealth::Any
        || match health {
            Health::Healthy => wanted.names_healthy(),
            Health::Suspended => wanted.names_suspended(),
            Health::Degraded => wanted.names_degraded(),
            Health::Progressing | Health::Missing | Health::Unknown => false,
        }
}

impl<'a> Judge<'a> {
    pub(super) fn includes(&self, id: &ResourceId) -> bool {
        passes_filters(self.wanted.resources, self.wanted.ignored, id)
    }

    pub(super) fn is_judged(&self, resource: &Resource) -> bool {
        !resource.hook && self.includes(&resource.id)
    }

    /// Whether a filter leaves out any of this app's resources.
    pub(super) fn is_filtered(&self) -> bool {
        self.app
            .resources
            .iter()
            .any(|resource| !resource.hook && !self.includes(&resource.id))
    }

    pub(super) fn judged(&self) -> Check<Vec<&'a Resource>> {
        select(self.app, self.wanted.resources)?;
        let judged: Vec<_> = self
            .app
            .resources
            .iter()
            .filter(|resource| self.is_judged(resource))
            .collect();
        // In a tree, one app may well hold nothing but what the whole tree ignores.
        if judged.is_empty() && self.is_filtered() && !self.wanted.recursive {
            return Err(Verdict::blocked(
                Reason::NoMatch,
                "ignoreResources leaves nothing to judge",
            ));
        }
        Ok(judged)
    }

    pub(super) fn require_synced(&mut self, judged: &[&Resource]) -> Check {
        let unsynced = || {
            judged
                .iter()
                .filter(|resource| resource.sync != SyncState::Synced)
        };
        // A Synced app can list resources that are not, such as those it is told to ignore.
        let synced = self.app.sync == SyncState::Synced
            || (self.is_filtered() && unsynced().next().is_none());
        if synced && !self.is_off_head() {
            return Ok(());
        }
        if !self.must_be_synced() {
            return self.require_cache_caught_up();
        }
        // With these revisions applied, drift is no reason to overlook a fault that they caused.
        if self.app.applied() == Some(&self.app.compared)
            && let Err(verdict) = self.require_health(judged)
            && verdict.reason == Reason::Degraded
        {
            return Err(verdict);
        }
        let advice = match self.failed_operation() {
            Some(operation) => format!("{}; sync it again", describe_failure(operation)),
            None if unsynced().all(|resource| resource.requires_pruning) => {
                "they are gone from the source; sync with prune".into()
            }
            None if self.app.auto_sync => "auto-sync has not changed that".into(),
            None => "auto-sync is off, so sync it, or add sync to this target".into(),
        };
        let (at, which) = (
            short(&self.app.compared.revisions),
            text::some_of(unsynced().map(|resource| &resource.id)),
        );
        Err(Verdict::blocked(
            Reason::OutOfSync,
            format!("OutOfSync at {at} ({which}): {advice}"),
        ))
    }

    pub(super) fn require_health(&self, judged: &[&Resource]) -> Check {
        let health = if self.is_filtered() && self.app.resource_health_known {
            judged
                .iter()
                .filter_map(|resource| resource.health)
                .max()
                .unwrap_or(Health::Healthy)
        } else {
            self.app.health
        };
        if accepts(self.wanted.health, health) {
            return Ok(());
        }
        if self.is_filtered() && !self.app.resource_health_known {
            let message = format!(
                "{health:?} as a whole, and Argo CD does not say which resource is; set {PERSIST_HEALTH} to \"true\" in argocd-cmd-params-cm"
            );
            return Err(Verdict::blocked(Reason::Unhealthy, message));
        }
        let message = format!("{health:?}{}", self.culprits(judged, health));
        Err(match health {
            Health::Degraded => Verdict::faulty(Reason::Degraded, message),
            Health::Progressing => Verdict::blocked(Reason::Progressing, message),
            _ => Verdict::blocked(
                Reason::Unhealthy,
                format!("{message}, and healthStatus is {:?}", self.wanted.health),
            ),
        })
    }

    /// The resources behind a health, or those that could be where Argo CD does not tell.
    fn culprits(&self, judged: &[&Resource], health: Health) -> String {
        let known = self.app.resource_health_known;
        let suspects: Vec<_> = judged
            .iter()
            .filter(|resource| match known {
                true => resource.health == Some(health),
                false => !WITHOUT_HEALTH.contains(&resource.id.kind()),
            })
            .collect();
        let names = text::some_of(suspects.iter().map(|resource| &resource.id));
        match suspects[..] {
            _ if health == Health::Healthy => String::new(),
            [] => String::new(),
            [_, _, ..] if !known => {
                format!(" (among {names}; set {PERSIST_HEALTH} in Argo CD to see which)")
            }
            [first, ..] => text::detailed(
                format!(" ({names})"),
                first.health_message.as_ref().map_or("", |message| message),
            ),
        }
    }
}
