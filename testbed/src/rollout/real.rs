//! A Rollout under the real controller, where only the status of its pods is played.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::{Value, json};

use super::Rollout;
use super::state::{count, hash_of};
use crate::kubelet::{condition, is_ready};
use crate::object::text;
use crate::scenario::next_number;
use crate::{Kind, eventually};

/// A pod's image tag, followed by its `config` annotation if it has one.
fn version(pod: &Value) -> String {
    let image = text(&pod["spec"]["containers"][0]["image"]);
    let tag = image.rsplit(':').next().unwrap_or_default();
    format!("{tag}{}", text(&pod["metadata"]["annotations"]["config"]))
}

fn resource_version(object: &Value) -> &str {
    text(&object["metadata"]["resourceVersion"])
}

impl Rollout {
    /// `kubectl argo rollouts VERB NAME`.
    pub fn plugin(&self, verb: &str) -> Command {
        let program = self.cluster.real().path("kubectl-argo-rollouts");
        let mut plugin = self.cluster.command(program.expect("the plugin"));
        plugin.args(verb.split(' '));
        plugin.args([&self.name, "--namespace", &self.namespace]);
        plugin
    }

    /// Waits until the Rollouts and ReplicaSet controllers have nothing left to do.
    ///
    /// A reconcile that began before a ReplicaSet changed proves nothing. So a label asks for
    /// further ones, until two in a row have left everything as it was.
    #[track_caller]
    pub fn rests(&self) {
        let controller = self.cluster.real().rollouts();
        let (mut expected, mut quiet) = (None, 0);
        eventually(&format!("{} to come to rest", self.object), || {
            let (rollout, sets, pods) = (self.find()?, self.owned(Kind::REPLICA_SET), self.pods());
            if !sets.iter().all(|set| has_counted(set, &pods))
                || !controller.has_reconciled(resource_version(&rollout))
            {
                return None;
            }
            let mut state = (rollout, sets, pods);
            quiet = if expected.as_ref() == Some(&state) {
                quiet + 1
            } else {
                0
            };
            if quiet == 2 {
                return Some(());
            }
            let label = json!({"testbed/nudge": next_number().to_string()});
            let metadata = json!({"resourceVersion": resource_version(&state.0), "labels": label});
            state.0 = self.try_patch(json!({"metadata": metadata})).ok()?;
            expected = Some(state);
            None
        });
    }

    /// How many pods of each version are ready, as in `v1 3/3, v2 0/1`.
    pub fn census(&self) -> String {
        let mut counts = BTreeMap::<_, (u32, u32)>::new();
        for pod in self.pods() {
            let (ready, all) = counts.entry(version(&pod)).or_default();
            *ready += u32::from(is_ready(&pod));
            *all += 1;
        }
        if counts.is_empty() {
            return "none".to_owned();
        }
        let describe = |(version, (ready, all))| format!("{version} {ready}/{all}");
        Vec::from_iter(counts.into_iter().map(describe)).join(", ")
    }

    /// This many more pods of a version become ready, or stop being so, one after another.
    #[track_caller]
    pub fn turn_pods(&self, wanted: &str, number: usize, ready: bool) {
        for _ in 0..number {
            eventually(&format!("another pod of {wanted}"), || {
                let mut pods = self.pods().into_iter();
                let pod = pods.find(|pod| version(pod) == wanted && is_ready(pod) != ready)?;
                self.set_ready(&pod, ready).then_some(())
            });
        }
    }

    /// Makes pods ready, within the limit, until the controller creates no more.
    #[track_caller]
    pub(super) fn run_real_pods(&self) {
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            self.rests();
            let (hash, mut pods) = (self.hash(), self.pods());
            pods.sort_by_key(|pod| !is_ready(pod));
            let mut places = self.ready_limit.get().unwrap_or(i64::MAX);
            for pod in pods {
                places -= i64::from(hash_of(&pod) == hash);
                let ready = hash_of(&pod) != hash || places >= 0;
                if is_ready(&pod) != ready {
                    self.set_ready(&pod, ready);
                    has_changed = true;
                }
            }
        }
    }

    /// False if the pod has gone meanwhile.
    fn set_ready(&self, pod: &Value, ready: bool) -> bool {
        let ready = condition("Ready", if ready { "True" } else { "False" }, "");
        let status = json!({"phase": "Running", "conditions": [ready]});
        let pod = self.sibling(Kind::POD, text(&pod["metadata"]["name"]));
        pod.try_patch_status(status).is_ok()
    }

    fn pods(&self) -> Vec<Value> {
        self.owned(Kind::POD)
    }

    fn owned(&self, kind: Kind) -> Vec<Value> {
        let mut objects = self.cluster.list(kind, &self.namespace);
        objects.retain(|object| object["metadata"]["labels"]["app"] == self.name);
        objects
    }
}

/// Whether a ReplicaSet has all its pods, and its status counts them.
fn has_counted(set: &Value, pods: &[Value]) -> bool {
    let uid = &set["metadata"]["uid"];
    let own = || {
        let pods = pods.iter();
        pods.filter(|pod| pod["metadata"]["ownerReferences"][0]["uid"] == *uid)
    };
    let (all, ready) = (own().count(), own().filter(|pod| is_ready(pod)).count());
    let status = &set["status"];
    let counts = [
        &set["spec"]["replicas"],
        &status["replicas"],
        &status["availableReplicas"],
    ];
    status["observedGeneration"] == set["metadata"]["generation"]
        && counts.map(|number| count(number) as usize) == [all, all, ready]
}
