//! What one pass can see, and the actions that it has gathered so far.

use std::ops::Deref;

use jiff::Timestamp;

use super::{Actions, Authority, Inputs};
use crate::{
    api::{ApplicationWaitSpec, ApplicationWaitStatus, Graph, SourceRevision, Target},
    cache::{Need, Seq, Subscription},
    objects::{Key, Object},
    time,
    verdict::application::Gate,
};

pub(super) struct Context<'a> {
    inputs: Inputs<'a>,
    pub spec: &'a ApplicationWaitSpec,
    pub graph: &'a Graph,
    /// The status's `heads`, while the pass may add to them.
    pub heads: Vec<SourceRevision>,
    /// The sets whose spec a refresh by this run has rewritten, while the pass may add to them.
    pub rewritten: Vec<Key>,
    /// The targets that have a sync and may still start one.
    pub syncs_to_come: Vec<usize>,
    /// How many syncs the whole run has on record.
    pub syncs_recorded: usize,
    /// False until the checks before the first sync have passed.
    pub may_begin_syncs: bool,
    pub is_retry: bool,
    pub deadline: Option<Timestamp>,
    pub read_floor: Seq,
    pub actions: Actions,
}

impl<'a> Deref for Context<'a> {
    type Target = Inputs<'a>;

    fn deref(&self) -> &Inputs<'a> {
        &self.inputs
    }
}

impl<'a> Context<'a> {
    pub fn new(
        inputs: Inputs<'a>,
        spec: &'a ApplicationWaitSpec,
        graph: &'a Graph,
        status: &mut ApplicationWaitStatus,
        read_floor: Seq,
    ) -> Self {
        Self {
            inputs,
            spec,
            graph,
            syncs_to_come: (spec.apps.iter().zip(&status.targets).enumerate())
                .filter(|(_, (app, status))| {
                    app.sync.is_some()
                        && !status.skipped
                        && (status.sync.is_none() || app.syncs_many())
                })
                .map(|(index, _)| index)
                .collect(),
            heads: std::mem::take(&mut status.heads),
            deadline: status
                .started_at
                .zip(spec.time_limit())
                .map(|(start, limit)| time::after(start, limit.get())),
            rewritten: Vec::new(),
            is_retry: status.retries > 0,
            syncs_recorded: 0,
            may_begin_syncs: false,
            read_floor,
            actions: Actions::default(),
        }
    }

    pub fn is_overdue(&self) -> bool {
        self.deadline.is_some_and(|deadline| self.now >= deadline)
    }

    pub fn namespace_of<'t>(&self, target: &Target<'t>) -> &'t str
    where
        'a: 't,
    {
        self.inputs
            .policy
            .namespace_of(&self.inputs.wait.id, target)
    }

    pub fn may_read(&self, namespace: &str) -> bool {
        self.policy.may_read(&self.wait.id, namespace)
    }

    /// Whether it may be looked at for evidence, which need not mean that the wait may be told of it.
    pub fn may_consult(&self, key: &Key) -> bool {
        (self.policy).is_in_reach(&self.wait.id, key.kind(), key.namespace())
    }

    /// Whether a target names or selects this object.
    pub fn picks(&self, target: &Target<'_>, object: &Object) -> bool {
        let key = &object.key;
        (key.kind(), key.namespace()) == (target.object_kind(), self.namespace_of(target))
            && target
                .name
                .map_or_else(|| target.selects(&object.meta), |name| name == key.name())
    }

    /// What the object's metadata names as its ApplicationSet or parent.
    pub fn owner_of(&self, object: &Object) -> Option<Key> {
        let default = self.policy.argocd_namespace.as_str();
        let home = object
            .application()
            .map_or(default, |app| app.argocd_namespace_or(default));
        let parent = || object.tracker(home);
        object
            .generator()
            .or_else(parent)
            .filter(|owner| *owner != object.key)
    }

    /// The wait itself, if it is stored in the cluster and so could be part of an app.
    pub fn gate(&self) -> Option<Gate<'a>> {
        let wait = self.inputs.wait;
        matches!(self.policy.authority, Authority::Controller { .. }).then(|| Gate {
            namespace: wait.id.namespace(),
            name: wait.id.name(),
            has_health: wait.has_health,
        })
    }

    pub fn follow(&mut self, subscription: &Subscription) {
        self.actions.follows.push(subscription.clone());
    }

    pub fn need(&mut self, need: Need) {
        self.actions.needs.push(need);
    }

    pub fn wake_at(&mut self, at: Timestamp) {
        self.actions.wake_at = time::earliest(self.actions.wake_at, Some(at));
    }
}
