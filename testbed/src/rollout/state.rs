//! A Rollout and its ReplicaSets at one moment, and what the controller derives from them.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use crate::manifests::merged;
use crate::object::{items, text};

pub(super) const REVISION: &str = "rollout.argoproj.io/revision";
const HASH_LABEL: &str = "rollouts-pod-template-hash";

pub(super) struct State {
    pub rollout: Value,
    pub spec: Value,
    pub status: Value,
    pub workload: Option<Value>,
    pub template: Value,
    /// Of `template`. The status may still name another.
    pub hash: String,
    pub sets: Vec<Value>,
    pub ready_limit: Option<i64>,
}

pub(super) fn hash(template: &Value) -> String {
    let mut hasher = DefaultHasher::new();
    template.to_string().hash(&mut hasher);
    (hasher.finish() % 900_000_000 + 100_000_000).to_string()
}

/// Zero is left out of a status.
pub(super) fn count(value: &Value) -> i64 {
    value.as_i64().unwrap_or(0)
}

pub(crate) fn hash_of(set: &Value) -> &str {
    text(&set["metadata"]["labels"][HASH_LABEL])
}

pub(super) fn revision(object: &Value) -> i64 {
    let revision = text(&object["metadata"]["annotations"][REVISION]);
    revision.parse().unwrap_or(0)
}

impl State {
    pub fn new(
        rollout: Value,
        workload: Option<Value>,
        sets: impl Iterator<Item = Value>,
        ready_limit: Option<i64>,
    ) -> Self {
        let template = workload.as_ref().unwrap_or(&rollout)["spec"]["template"].clone();
        let uid = &rollout["metadata"]["uid"];
        Self {
            sets: sets
                .filter(|set| set["metadata"]["ownerReferences"][0]["uid"] == *uid)
                .collect(),
            spec: rollout["spec"].clone(),
            status: rollout["status"].clone(),
            hash: hash(&template),
            rollout,
            workload,
            template,
            ready_limit,
        }
    }

    pub fn name(&self) -> &str {
        text(&self.rollout["metadata"]["name"])
    }

    pub fn set_name(&self) -> String {
        format!("{}-{}", self.name(), self.hash)
    }

    pub fn current_set(&self) -> Option<&Value> {
        self.sets.iter().find(|set| hash_of(set) == self.hash)
    }

    pub fn last_revision(&self) -> i64 {
        self.sets.iter().map(revision).max().unwrap_or(0)
    }

    pub fn new_set(&self) -> Value {
        let metadata = &self.rollout["metadata"];
        let template = merged(
            self.template.clone(),
            json!({"metadata": {"labels": {HASH_LABEL: self.hash}}}),
        );
        let labels = &template["metadata"]["labels"];
        json!({
            "apiVersion": "apps/v1", "kind": "ReplicaSet",
            "metadata": {
                "name": self.set_name(), "namespace": metadata["namespace"], "labels": labels,
                "annotations": {REVISION: (self.last_revision() + 1).to_string()},
                "ownerReferences": [{
                    "apiVersion": self.rollout["apiVersion"], "kind": "Rollout",
                    "name": metadata["name"], "uid": metadata["uid"], "controller": true,
                }],
            },
            "spec": {"replicas": 0, "selector": {"matchLabels": labels}, "template": template},
        })
    }

    pub fn replicas(&self) -> i64 {
        self.spec["replicas"].as_i64().unwrap_or(1)
    }

    pub fn blue_green(&self) -> Option<&Value> {
        self.spec["strategy"].get("blueGreen")
    }

    pub fn steps(&self) -> &[Value] {
        items(&self.spec["strategy"]["canary"]["steps"])
    }

    pub fn step_index(&self) -> usize {
        count(&self.status["currentStepIndex"]) as usize
    }

    pub fn is_set(&self, flag: &str) -> bool {
        self.status[flag] == true
    }

    pub fn has_pause(&self) -> bool {
        !items(&self.status["pauseConditions"]).is_empty()
    }

    pub fn is_stable(&self) -> bool {
        self.status["stableRS"] == self.hash
    }

    /// Whether steps and pauses are left out.
    pub fn is_fast_tracked(&self) -> bool {
        self.status["stableRS"].is_null() || self.is_stable()
    }

    /// How many pods a ReplicaSet should have.
    pub fn wanted_pods(&self, set: &Value) -> i64 {
        let is_stable = self.status["stableRS"] == hash_of(set);
        if self.is_set("abort") {
            return if is_stable { self.replicas() } else { 0 };
        }
        match (hash_of(set) == self.hash, is_stable) {
            (true, _) => self.wanted_new_pods(),
            (false, true) if self.blue_green().is_none() => {
                self.replicas() - self.wanted_new_pods()
            }
            (false, true) => self.replicas(),
            (false, false) => 0,
        }
    }

    fn wanted_new_pods(&self) -> i64 {
        let all = self.replicas();
        let Some(taken) = self.steps().get(..=self.step_index()) else {
            return all;
        };
        let weight = taken.iter().rev().find_map(|step| step.get("setWeight"));
        (all * weight.map_or(0, count) + 99) / 100
    }

    /// `change`, with the counts that each write adds.
    pub fn counted(&self, mut change: Value) -> Value {
        let status = merged(self.status.clone(), change.clone());
        let sum = |field: &str, only: Option<&Value>| {
            let sets = self.sets.iter();
            let sets = sets.filter(|set| only.is_none_or(|hash| hash == hash_of(set)));
            let sum: i64 = sets.map(|set| count(&set["status"][field])).sum();
            json!((sum > 0).then_some(sum))
        };
        let serving = self
            .blue_green()
            .map(|_| &status["blueGreen"]["activeSelector"]);
        change["replicas"] = sum("replicas", None);
        change["updatedReplicas"] = sum("replicas", Some(&status["currentPodHash"]));
        change["readyReplicas"] = sum("readyReplicas", serving);
        change["availableReplicas"] = sum("availableReplicas", serving);
        if let Some(workload) = &self.workload {
            let generation = workload["metadata"]["generation"].to_string();
            change["workloadObservedGeneration"] = generation.into();
        }
        change
    }

    /// `change`, with the generation and the phase that each write adds.
    pub fn stamped(&self, mut change: Value) -> Value {
        let (phase, message) = self.phase(&merged(self.status.clone(), change.clone()));
        change["observedGeneration"] = self.rollout["metadata"]["generation"].to_string().into();
        change["phase"] = phase.into();
        change["message"] = json!(message);
        change
    }

    fn phase(&self, status: &Value) -> (&'static str, Option<String>) {
        let progress = &status["conditions"][0];
        if progress["status"] == "False" {
            let [reason, message] = [&progress["reason"], &progress["message"]].map(text);
            return ("Degraded", Some(format!("{reason}: {message}")));
        }
        if let Some(reason) = status["pauseConditions"][0]["reason"].as_str() {
            return ("Paused", Some(reason.into()));
        }
        match self.unfinished(status) {
            Some(work) => ("Progressing", Some(work.into())),
            None => ("Healthy", None),
        }
    }

    fn unfinished(&self, status: &Value) -> Option<&'static str> {
        let (hash, updated) = (&status["currentPodHash"], count(&status["updatedReplicas"]));
        let is_blue_green = self.blue_green().is_some();
        let is_stable = status["stableRS"] == *hash;
        Some(if updated < self.replicas() {
            "more replicas need to be updated"
        } else if count(&status["availableReplicas"]) < updated {
            "updated replicas are still becoming available"
        } else if is_blue_green && status["blueGreen"]["activeSelector"] != *hash {
            "active service cutover pending"
        } else if !is_blue_green && count(&status["replicas"]) > updated {
            "old replicas are pending termination"
        } else if !is_stable {
            "waiting for all steps to complete"
        } else {
            return None;
        })
    }
}
