//! Plays the Argo Rollouts controller (1.9), one write at a time, and its ReplicaSets' pods.
//!
//! The player reads the cluster before each write, so it answers an edit or a promotion whoever
//! made it. Nothing happens between calls: a test can stop at any write and look at a verdict.

mod next;
mod state;

use std::cell::Cell;
use std::ops::Deref;

use kube::Api;
use kube::api::DynamicObject;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::kubelet::{has_version, now};
use crate::object::text;
use crate::{Cluster, Kind, Object, block_on, manifests};
pub use next::Write;
use next::{Change, Move};
use state::State;

/// A Rollout. It serializes as its name, so `json!({"name": rollout})` is a wait's target.
pub struct Rollout {
    object: Object,
    cluster: Cluster,
    ready_limit: Cell<Option<i64>>,
}

/// The controller, and the pods.
impl Rollout {
    pub fn new(cluster: &Cluster, namespace: &str, name: &str) -> Self {
        Self {
            object: cluster.object(Kind::ROLLOUT, namespace, name),
            cluster: cluster.clone(),
            ready_limit: Cell::new(None),
        }
    }

    /// Makes the next write, if there is one to make.
    #[track_caller]
    pub fn step(&self) -> Option<Write> {
        let state = self.state();
        let (write, change) = state.next_move()?;
        self.make(&state, change);
        Some(write)
    }

    /// Plays up to and including the next write of this kind.
    #[track_caller]
    pub fn plays_to(&self, wanted: Write) {
        let found = std::iter::from_fn(|| self.step()).any(|write| write == wanted);
        assert!(found, "{} came to rest before {wanted:?}", self.object);
    }

    /// Plays until it is complete, paused, aborted, or waits for pods or an analysis.
    #[track_caller]
    pub fn settles(&self) {
        while self.step().is_some() {}
    }

    /// Waits until the spec has an image with this tag, then [`Self::settles`].
    #[track_caller]
    pub fn runs(&self, version: &str) {
        self.is_applied(version);
        self.settles();
    }

    #[track_caller]
    pub fn is_applied(&self, version: &str) {
        self.until(&format!("has version {version}"), |_| {
            has_version(&self.state().template["spec"], version)
        });
    }

    /// From the next write on, at most this many pods of the current version are ready.
    pub fn limit_ready_pods(&self, limit: impl Into<Option<i64>>) {
        self.ready_limit.set(limit.into());
    }

    /// The running analysis ends as `Successful`, `Failed`, `Error` or `Inconclusive`.
    #[track_caller]
    pub fn analysis_ends(&self, outcome: &str) {
        self.event(|state| state.end_analysis(outcome));
    }

    /// The `duration` or `autoPromotionSeconds` of the present pause is over.
    #[track_caller]
    pub fn pause_ends(&self) {
        self.event(State::end_pause);
    }

    /// `progressDeadlineSeconds` is over. Any later progress clears it.
    #[track_caller]
    pub fn misses_deadline(&self) {
        self.event(State::miss_deadline);
    }

    /// The controller refuses the spec. The next [`Self::step`] finds the cause gone.
    #[track_caller]
    pub fn is_refused(&self, why: &str) {
        self.event(|state| state.refuse(why));
    }

    /// The hash of the template in the spec. All digits, as a real one can be.
    pub fn hash(&self) -> String {
        self.state().hash
    }

    /// The hash that it will have after [`Self::deploy`].
    pub fn hash_of(&self, version: &str) -> String {
        state::hash(&self.template_of(version))
    }

    /// The ReplicaSet of the template in the spec.
    pub fn replica_set(&self) -> Object {
        self.sibling(Kind::REPLICA_SET, &self.state().set_name())
    }

    #[track_caller]
    fn event(&self, happen: impl FnOnce(&State) -> Move) {
        let state = self.state();
        self.make(&state, happen(&state).1);
    }

    #[track_caller]
    fn make(&self, state: &State, change: Change) {
        match change {
            Change::Annotate(key, value) => self.annotate(key, value.as_str()),
            Change::Status(status) => drop(self.patch_status(status)),
            Change::NewSet => drop(self.cluster.apply(&state.new_set())),
            Change::Set(name, patch) => drop(self.sibling(Kind::REPLICA_SET, &name).patch(patch)),
            Change::Pods(name, status) => {
                self.sibling(Kind::REPLICA_SET, &name).patch_status(status);
            }
        }
    }

    #[track_caller]
    fn state(&self) -> State {
        let rollout = self.exists();
        let workload = self.workload(&rollout).map(|workload| workload.exists());
        let api: Api<DynamicObject> = Api::namespaced_with(
            self.cluster.client(),
            &self.namespace,
            &Kind::REPLICA_SET.resource(),
        );
        let sets = block_on(api.list(&Default::default())).expect("a list of ReplicaSets");
        let sets = sets.into_iter().map(|set| json!(set));
        State::new(rollout, workload, sets, self.ready_limit.get())
    }

    /// The Deployment that `workloadRef` names.
    fn workload(&self, rollout: &Value) -> Option<Object> {
        let name = rollout["spec"]["workloadRef"]["name"].as_str()?;
        Some(self.sibling(Kind::DEPLOYMENT, name))
    }

    fn sibling(&self, kind: Kind, name: &str) -> Object {
        self.cluster.object(kind, &self.namespace, name)
    }

    fn template_of(&self, version: &str) -> Value {
        let mut template = self.state().template;
        let container = &mut template["spec"]["containers"][0];
        container["image"] = manifests::image(text(&container["name"]), version).into();
        template
    }
}

/// A user, who writes what `kubectl argo rollouts` does. The controller has yet to answer.
impl Rollout {
    /// Merges a patch into the spec.
    #[track_caller]
    pub fn edit(&self, spec: Value) {
        self.patch(json!({"spec": spec}));
    }

    /// Sets the image's tag, in the Rollout or in its `workloadRef`.
    #[track_caller]
    pub fn deploy(&self, version: &str) {
        self.deploy_with(version, json!({}));
    }

    /// As [`Self::deploy`], with more changes to the spec in the same edit.
    #[track_caller]
    pub fn deploy_with(&self, version: &str, mut spec: Value) {
        spec["template"] = self.template_of(version);
        let workload = self.workload(&self.get());
        workload
            .as_ref()
            .unwrap_or(&self.object)
            .patch(json!({"spec": spec}));
    }

    #[track_caller]
    pub fn promote(&self) {
        self.patch_status(json!({"pauseConditions": null}));
    }

    #[track_caller]
    pub fn promote_fully(&self) {
        self.patch_status(json!({"promoteFull": true}));
    }

    #[track_caller]
    pub fn abort(&self) {
        self.patch_status(json!({"abort": true}));
    }

    #[track_caller]
    pub fn retry(&self) {
        self.patch_status(json!({"abort": false}));
    }

    #[track_caller]
    pub fn restart(&self) {
        self.edit(json!({"restartAt": now()}));
    }
}

impl Deref for Rollout {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.object
    }
}

impl Serialize for Rollout {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.name.serialize(serializer)
    }
}
