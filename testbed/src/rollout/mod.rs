//! A Rollout, under the real controller if the cluster has one, and under a played one otherwise.
//!
//! The player knows blue-green and basic canaries with pauses, and `workloadRef`. It reads the
//! cluster before each write, so it answers an edit or a promotion whoever made it, and nothing
//! happens between calls. It comes to rest where the real one does, by other writes: the
//! [recordings](crate::recording) have the real ones.

mod next;
mod real;
mod state;

use std::cell::Cell;
use std::ops::Deref;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::kubelet::has_version;
use crate::object::text;
use crate::{Cluster, Kind, Object, manifests, run};
use next::Change;
use state::State;
pub(crate) use state::hash_of;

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

    /// Lets it go on until it is complete, paused, aborted, or waits for pods.
    #[track_caller]
    pub fn settles(&self) {
        if self.is_real() {
            return self.run_real_pods();
        }
        loop {
            let state = self.state();
            let Some(change) = state.next_change() else {
                return;
            };
            self.make(&state, change);
        }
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

    /// The `duration` or `autoPromotionSeconds` of the present pause is over.
    #[track_caller]
    pub fn pause_ends(&self) {
        if !self.is_real() {
            return self.event(State::end_pause);
        }
        let mut pauses = self.get()["status"]["pauseConditions"].take();
        pauses[0]["startTime"] = "2020-01-01T00:00:00Z".into();
        self.patch_status(json!({"pauseConditions": pauses}));
    }

    /// `progressDeadlineSeconds` is over. Any later progress clears it.
    #[track_caller]
    pub fn misses_deadline(&self) {
        if !self.is_real() {
            return self.event(State::miss_deadline);
        }
        self.edit(json!({"progressDeadlineSeconds": 1}));
        self.until("is late", |rollout| {
            rollout["status"]["phase"] == "Degraded"
        });
    }

    /// The hash of the version that it has settled on. A played one is all digits, as a real one can be.
    pub fn hash(&self) -> String {
        text(&self.get()["status"]["currentPodHash"]).to_owned()
    }

    /// The ReplicaSet of that version.
    pub fn replica_set(&self) -> Object {
        self.sibling(Kind::REPLICA_SET, &format!("{}-{}", self.name, self.hash()))
    }

    fn is_real(&self) -> bool {
        self.cluster.real.get().is_some()
    }

    #[track_caller]
    fn event(&self, happen: impl FnOnce(&State) -> Change) {
        let state = self.state();
        self.make(&state, happen(&state));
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
        let sets = self
            .cluster
            .list(Kind::REPLICA_SET, &self.namespace)
            .into_iter();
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

/// A user, with `kubectl argo rollouts` or its writes. A played controller has yet to answer.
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
        self.command("promote", json!({"pauseConditions": null}));
    }

    #[track_caller]
    pub fn abort(&self) {
        self.command("abort", json!({"abort": true}));
    }

    #[track_caller]
    pub fn retry(&self) {
        self.command("retry rollout", json!({"abort": false}));
    }

    #[track_caller]
    fn command(&self, verb: &str, status: Value) {
        if self.is_real() {
            run(&mut self.plugin(verb));
        } else {
            self.patch_status(status);
        }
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
