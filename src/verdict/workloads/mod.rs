//! What lies below an Application or Rollout in this cluster: its workloads and their pods.
//!
//! A [`Survey`] walks down from the workloads that an app lists, and notes what it has looked for.
//! Only a workload whose tracking mark names the app is looked into, since a status can list anything.

mod causes;
mod findings;

use std::collections::BTreeSet;

pub use causes::{Cause, Suspects};
pub use findings::{Findings, Images};

use super::rollout::replica_set_key;
use crate::objects::{Body, Key, Kind, Object, Pod, ResourceId, Rollout, Str, is_name};

/// Kubernetes cuts an owner's name to make room for the suffix of a pod's, but keeps this much.
const PREFIX_KEPT: usize = 50;
/// The most watches that one object may bring about.
const MAX_SCOPES: usize = 32;

/// The objects in the cache, as far as they are watched.
pub trait Workloads {
    /// Those whose names begin with `prefix`. Absent unless their watch is live.
    fn named(&self, kind: Kind, namespace: &str, prefix: &str) -> Option<Vec<&Object>>;
    /// The namespace of the Application that a tracking mark with a bare name stands for.
    fn argocd_namespace<'a>(&'a self, app: &'a Object, workload: &Key) -> &'a str;
    /// Whether the wait may read a namespace, whatever the app owns there.
    fn is_readable(&self, namespace: &str) -> bool;
}

/// What a survey has looked for.
#[derive(Debug, Default)]
pub struct Basis {
    /// The kinds and namespaces that must be watched.
    pub scopes: BTreeSet<(Kind, Str)>,
    /// The workloads. A change to one of their pods counts as a change to them.
    pub objects: BTreeSet<Key>,
    /// The namespaces in which it matters which pods there are.
    pub pods_in: BTreeSet<Str>,
    /// A workload that is absent or not the app's. Nothing tells a wait which.
    pub unmarked: Option<Key>,
    /// Some watch is not live, or there would be too many.
    pub is_blind: bool,
}

pub struct Survey<'a> {
    workloads: &'a dyn Workloads,
    /// The Application or Rollout that the wait is about.
    root: &'a Object,
    /// What other surveys of the root have had watched, which counts toward the limit.
    taken: BTreeSet<(Kind, Str)>,
    pub basis: Basis,
}

/// What makes pods, and whether it makes them from its workload's present template.
#[derive(Clone, Copy)]
struct Maker<'a> {
    object: &'a Object,
    is_current: bool,
}

impl<'a> Survey<'a> {
    pub fn new(
        root: &'a Object,
        workloads: &'a dyn Workloads,
        taken: BTreeSet<(Kind, Str)>,
    ) -> Self {
        Self {
            workloads,
            root,
            taken,
            basis: Basis::default(),
        }
    }

    fn named(&mut self, kind: Kind, namespace: &str, prefix: &str) -> Option<Vec<&'a Object>> {
        let (taken, scope) = (&mut self.taken, (kind, Str::from(namespace)));
        let mut found = None;
        if is_name(namespace) && (taken.len() < MAX_SCOPES || taken.contains(&scope)) {
            taken.insert(scope.clone());
            self.basis.scopes.insert(scope);
            found = self.workloads.named(kind, namespace, prefix);
        }
        self.basis.is_blind |= found.is_none();
        found
    }

    /// Absent if it cannot be known whether the object exists.
    fn get(&mut self, key: &Key) -> Option<Option<&'a Object>> {
        self.basis.objects.insert(key.clone());
        let found = self.named(key.kind(), key.namespace(), key.name())?;
        Some(found.into_iter().next().filter(|object| object.key == *key))
    }

    /// The workload, if it is the root or the root's own.
    fn own(&mut self, key: &Key) -> Option<&'a Object> {
        if *key == self.root.key {
            return Some(self.root);
        }
        let home = self.workloads.argocd_namespace(self.root, key);
        let found = self.get(key)?;
        let is_own = |object: &&Object| {
            !matches!(object.body, Body::Unreadable(_))
                && object.tracker(home).as_ref() == Some(&self.root.key)
                // Helm gives a release's objects the same label, and anyone can name an app after one.
                && (object.tracking_id().is_some()
                    || self.workloads.is_readable(key.namespace())
                    || self.is_deployed(key))
        };
        let own = found.filter(is_own);
        if own.is_none() {
            self.basis.unmarked.get_or_insert_with(|| key.clone());
        }
        own
    }

    /// Whether Argo CD has applied this for the root, or found it to be what the root specifies.
    fn is_deployed(&self, key: &Key) -> bool {
        let id = ResourceId::from(key);
        self.root.application().is_some_and(|app| {
            let mut results = app.operation.iter().flat_map(|last| &last.results);
            (app.resources.iter()).any(|it| it.id == id && (it.is_synced() || it.applied))
                || results.any(|it| it.id == id && (it.awaited || it.unhealthy))
        })
    }

    /// The objects of a kind that `owner` controls, or that are Events about it.
    fn owned(&mut self, kind: Kind, owner: &Object) -> Vec<&'a Object> {
        let name = format!(
            "{}{}",
            owner.key.name(),
            if kind == Kind::Event { '.' } else { '-' }
        );
        let prefix = &name[..name.floor_char_boundary(PREFIX_KEPT)];
        let mut found = (self.named(kind, owner.key.namespace(), prefix)).unwrap_or_default();
        found.retain(|object| object.meta.is_owned_by(&owner.meta));
        found
    }

    /// A workload's ReplicaSets or Jobs, or else the workload itself.
    fn makers(&mut self, workload: &'a Object) -> Vec<Maker<'a>> {
        let kind = match workload.key.kind() {
            Kind::Deployment => Kind::DeploymentReplicaSet,
            Kind::Rollout => Kind::ReplicaSet,
            Kind::CronJob => Kind::Job,
            _ => {
                let is_current = workload.workload().is_none_or(|own| own.observed);
                return vec![Maker {
                    object: workload,
                    is_current,
                }];
            }
        };
        if let Body::Rollout(rollout) = &workload.body {
            self.basis
                .objects
                .insert(replica_set_key(&workload.meta, rollout));
        }
        let is_current = |maker: &Object| match (&workload.body, maker.workload()) {
            (Body::Workload(own), Some(made)) => {
                own.observed && (&own.revision, &own.images) == (&made.revision, &made.images)
            }
            (Body::Rollout(rollout), Some(made)) => {
                maker.meta.label(Rollout::HASH_LABEL) == Some(&rollout.status.current_pod_hash)
                    && (rollout.workload.is_some() || rollout.images == made.images)
            }
            _ => false,
        };
        let makers = self.owned(kind, workload).into_iter();
        makers
            .map(|object| Maker {
                object,
                is_current: is_current(object),
            })
            .collect()
    }

    /// A maker's pods, each with whether it is of the present template and meant to stay.
    fn pods(&mut self, maker: Maker<'a>) -> Vec<(&'a Object, &'a Pod, bool)> {
        let (objects, revision) = match (maker.object.key.kind(), maker.object.workload()) {
            (Kind::Pod, _) => (vec![maker.object], ""),
            (Kind::StatefulSet | Kind::DaemonSet, Some(own)) => {
                (self.owned(Kind::Pod, maker.object), &*own.revision)
            }
            _ => (self.owned(Kind::Pod, maker.object), ""),
        };
        let pods = objects.into_iter().filter_map(|object| {
            let pod = object.pod()?;
            let is_current = maker.is_current && (revision.is_empty() || pod.revision == revision);
            Some((object, pod, is_current && !object.meta.deleting))
        });
        pods.collect()
    }
}
