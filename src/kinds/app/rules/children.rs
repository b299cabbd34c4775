//! The Applications and ApplicationSets below an Application.

use std::collections::BTreeSet;

use super::{Facts, Filters, Lookup, Objects, deployed::Basis, ended_operation};
use crate::{
    api::Reason,
    objects::{Application, Key, Meta, Object, Resource, fingerprint},
    proof::{Children, Waves},
    verdict::{Check, Verdict},
};

/// Every child that an app lists, whatever its state.
pub fn listed_children(
    object: &Object,
    filters: Filters<'_>,
    objects: &dyn Objects,
) -> Check<BTreeSet<Key>> {
    let Some(app) = object.application() else {
        return Ok(BTreeSet::new());
    };
    let entries = || filters.select(app).filter(|entry| entry.id.is_child());
    let witness = remote_witness(
        &object.meta,
        app,
        entries().filter(|entry| entry.is_synced()),
        Some(objects),
    );
    match witness {
        Some(entry) => Err(remote(entry)),
        None => Ok(entries().filter_map(|entry| entry.id.key()).collect()),
    }
}

/// One of `written`, if the app's children are on another cluster. A destination may be this cluster
/// under any name, and then the local objects carry the parent's tracking mark.
fn remote_witness<'a>(
    meta: &Meta,
    app: &Application,
    mut written: impl Iterator<Item = &'a Resource>,
    objects: Option<&dyn Objects>,
) -> Option<&'a Resource> {
    let is_tracked = |entry: &Resource| match entry
        .id
        .key()
        .zip(objects)
        .map(|(key, objects)| objects.lookup(&key))
    {
        Some(Lookup::Found(child)) => {
            // A mark that has only a name means Argo CD's own namespace.
            let home = app.argocd_namespace_or(&meta.namespace);
            (child.tracker(home)).is_some_and(|owner| {
                (owner.namespace(), owner.name()) == (&meta.namespace, &meta.name)
            })
        }
        _ => false,
    };
    let witness = written.next()?;
    let is_local = app.deploys_locally
        || app
            .resources
            .iter()
            .any(|entry| entry.id.is_child() && is_tracked(entry));
    (!is_local).then_some(witness)
}

fn remote(entry: &Resource) -> Verdict {
    let detail = "it deploys a child to another cluster, where it cannot be seen from here";
    Verdict::failed(Reason::RemoteChildren, detail)
        .about([&entry.id])
        .advising("wait for it there, or add it to ignoreResources (--ignore-resource)")
}

impl Facts<'_> {
    /// `is_applied` says that no running sync is about to rewrite them.
    pub(super) fn children(&self, is_applied: bool) -> Check<Option<Children>> {
        if !self.wanted.recursive || self.is_elsewhere() {
            return Ok(None);
        }
        let is_behind = self.is_behind_head() || self.has_head_left_own_sync();
        let takes_unsynced = is_applied && self.basis_despite_drift().is_some();
        // Being OutOfSync does not hold such a parent up, so its children must speak for themselves.
        let is_released = self.wanted.is_released;
        // A parent's sync may wait for a child's health, which then comes only from this run's sync.
        let is_just_applied = |entry: &Resource| {
            self.wanted.syncs_tree && entry.applied && self.app.running_operation().is_some()
        };
        // Until the parent has applied a child's spec, the child's state is the old spec's. What the
        // head has dropped may still be part of an earlier revision.
        let written = self.judged.iter().filter(|entry| {
            entry.id.is_child()
                && (is_behind || !entry.requires_pruning)
                && (takes_unsynced
                    || is_released
                    || is_just_applied(entry)
                    || (self.judged.is_in_sync(entry) && self.deployed() != Ok(Basis::OwnSync)))
        });
        if let Some(entry) =
            remote_witness(self.meta, self.app, written.clone(), self.evidence.objects)
        {
            return Err(remote(entry));
        }
        let keys = written.filter_map(|entry| {
            let key = entry.id.key()?;
            let is_only_in_head = (is_behind || is_released)
                && !entry.is_synced()
                && !entry.applied
                && matches!(self.lookup(&key), Lookup::Absent);
            (!is_only_in_head).then_some(key)
        });
        Ok(Some(Children {
            keys: keys.collect(),
            stamp: fingerprint((&self.app.compared.revisions, ended_operation(self.app))),
            waves: (self.wanted.syncs_tree).then(|| Box::new(self.waves(takes_unsynced))),
        }))
    }

    /// A child that a paused sync has yet to write is not ready, whatever its old spec's status says.
    pub(super) fn require_children_applied(&self) -> Check {
        let is_owed = |entry: &&Resource| {
            self.wanted.recursive && entry.id.is_child() && !entry.requires_pruning
        };
        let owed = self.judged.unsynced().filter(is_owed);
        if owed.clone().next().is_none() {
            return Ok(());
        }
        let detail = "its sync is paused, and has yet to apply a change to a child";
        Err(Verdict::blocked(Reason::Syncing, detail)
            .about(owed.map(|entry| &entry.id))
            .advising("end the pause, or wait for it without recursive"))
    }

    fn waves(&self, takes_unsynced: bool) -> Waves {
        let applied = if self.app.is_busy {
            let is_applied =
                |entry: &&Resource| entry.applied && self.app.running_operation().is_some();
            self.app
                .resources
                .iter()
                .filter(is_applied)
                .map(|entry| entry.wave)
                .max()
        } else {
            let is_owed = |entry: &&Resource| !takes_unsynced && !entry.requires_pruning;
            let first_owed = self
                .judged
                .unsynced()
                .filter(is_owed)
                .map(|entry| entry.wave)
                .min();
            first_owed.map_or(Some(i32::MAX), |wave| wave.checked_sub(1))
        };
        let children = self.judged.iter().filter(|entry| entry.id.is_child());
        Waves {
            of_child: children
                .filter_map(|entry| Some((entry.id.key()?, entry.wave)))
                .collect(),
            applied,
        }
    }
}
