//! A target's syncs as its status holds them.

use std::sync::Arc;

use super::{Context, Syncs, syncer::Syncer};
use crate::{
    api::{MemberSync, SyncPhase, SyncRecord, Target, TargetStatus},
    objects::{Key, Kind, Str},
    reconcile::Inputs,
    wait::Wait,
};

const SYNCING_SHOWN: usize = 20;

/// No two apps have the same resourceVersion, and no version of one is synced twice.
pub(super) fn token(wait: &Wait, target: usize, version: &str) -> String {
    format!("{}-{target}-{version}", wait.uid)
}

impl Syncs {
    pub fn resume(
        index: usize,
        target: &Target<'_>,
        status: &TargetStatus,
        inputs: Inputs<'_>,
    ) -> Self {
        let namespace = inputs.policy.namespace_of(&inputs.wait.id, target);
        let key = |app: &str| {
            let (namespace, name) = app.split_once('/').unwrap_or((namespace, app));
            Key::new(Kind::Application, namespace, name)
        };
        let named = target.name.map(key);
        let mut revisions: &[String] = &[];
        let members = status.syncs.iter().map(|member| {
            if !member.revisions.is_empty() {
                revisions = &member.revisions;
            }
            let record = SyncRecord {
                phase: member.phase,
                token: token(inputs.wait, index, &member.resource_version),
                app_uid: member.app_uid.clone(),
                resource_version: member.resource_version.clone(),
                follows: member.follows.clone(),
                revisions: revisions.to_vec(),
                carried_over: member.carried_over,
                withdrawn: member.withdrawn,
                ..SyncRecord::default()
            };
            (key(&member.app), record)
        });
        let records = members.chain(named.clone().zip(status.sync.as_deref().cloned()));
        let mut syncs = Self {
            target: index,
            namespace: namespace.into(),
            apps: records
                .map(|(key, record)| (key, Syncer::resume(record)))
                .collect(),
            named,
            open: [].into(),
            chosen: status.chosen.clone(),
            done_before: [].into(),
            adopted: Vec::new(),
            previous: None,
            awaited: [].into(),
            listed: Some(Arc::clone(&status.syncs)),
        };
        syncs.open.extend(syncs.apps.keys().cloned());
        syncs
    }

    pub fn remember(&mut self, status: &mut TargetStatus) {
        let named = self.named.as_ref().and_then(|key| self.record(key));
        status.sync = named.cloned().map(Box::new);
        status.syncs = self.listed.take().unwrap_or_else(|| self.list());
        self.listed = Some(Arc::clone(&status.syncs));
        if status.chosen != self.chosen {
            status.chosen.clone_from(&self.chosen);
        }
        match self.previous.take() {
            Some((revisions, true)) => {
                status.previous_revisions = revisions.iter().map(Str::to_string).collect()
            }
            Some((revisions, false)) => {
                status.previous_revision = revisions.first().map(Str::to_string)
            }
            None => {}
        }
    }

    /// The first few of the apps in flight that `counts`.
    pub fn syncing(&self, counts: impl Fn(&Key) -> bool) -> Vec<String> {
        let open = self.open.iter().filter(|key| counts(key));
        open.take(SYNCING_SHOWN)
            .map(|key| self.name_of(key))
            .collect()
    }

    /// Whether the cluster holds this app's intent.
    pub(super) fn is_stored(&self, app: &Key, cx: &Context<'_>) -> bool {
        let Some((status, record)) = cx.stored.targets.get(self.target).zip(self.record(app))
        else {
            return false;
        };
        if self.named.as_ref() == Some(app) {
            return status.sync.as_deref() == Some(record);
        }
        let name = self.name_of(app);
        status.syncs.iter().any(|stored| {
            (stored.phase, stored.withdrawn) == (record.phase, record.withdrawn)
                && stored.resource_version == record.resource_version
                && stored.app == name
        })
    }

    fn name_of(&self, app: &Key) -> String {
        match app.namespace() == self.namespace {
            true => app.name().into(),
            false => format!("{}/{}", app.namespace(), app.name()),
        }
    }

    fn list(&self) -> Arc<[MemberSync]> {
        let mut before: &[String] = &[];
        let members = self
            .apps
            .iter()
            .filter(|(key, _)| self.named.as_ref() != Some(key));
        members
            .map(|(key, Syncer { record, .. })| MemberSync {
                app: self.name_of(key),
                phase: record.phase,
                app_uid: record.app_uid.clone(),
                resource_version: record.resource_version.clone(),
                follows: match record.phase {
                    SyncPhase::Intended => record.follows.clone(),
                    _ => String::new(),
                },
                revisions: match std::mem::replace(&mut before, &record.revisions)
                    == record.revisions
                {
                    true => Vec::new(),
                    false => record.revisions.clone(),
                },
                carried_over: record.carried_over,
                withdrawn: record.withdrawn,
            })
            .collect()
    }
}
