//! Plays the kubelet and the workload controllers, by writing the statuses that they would.
//!
//! Each call first waits for the object, so it can follow a push directly. A workload that
//! nobody plays stays Progressing.

use serde_json::{Value, json};

use crate::object::{Object, items, text};

pub(crate) fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

pub(crate) fn condition(kind: &str, status: &str, reason: &str) -> Value {
    json!({"type": kind, "status": status, "reason": reason, "lastTransitionTime": now()})
}

pub(crate) fn has_version(pod_spec: &Value, version: &str) -> bool {
    text(&pod_spec["containers"][0]["image"]).ends_with(&format!(":{version}"))
}

pub(crate) fn is_ready(pod: &Value) -> bool {
    let mut conditions = items(&pod["status"]["conditions"]).iter();
    pod["metadata"]["deletionTimestamp"].is_null()
        && conditions.any(|it| it["type"] == "Ready" && it["status"] == "True")
}

pub struct Deployment(pub Object);

impl Deployment {
    /// Waits until the spec has an image with this tag.
    #[track_caller]
    pub fn is_applied(&self, version: &str) -> Value {
        self.0.until(&format!("has version {version}"), |object| {
            has_version(&object["spec"]["template"]["spec"], version)
        })
    }

    /// All replicas of `version` are available: Healthy.
    #[track_caller]
    pub fn runs(&self, version: &str) {
        self.report(version, true, "True", "NewReplicaSetAvailable");
    }

    /// No replica of `version` is available, for now: Progressing.
    #[track_caller]
    pub fn loses_pods(&self, version: &str) {
        self.report(version, false, "True", "ReplicaSetUpdated");
    }

    /// `version` has missed its progress deadline: Degraded.
    #[track_caller]
    pub fn degrades(&self, version: &str) {
        self.report(version, false, "False", "ProgressDeadlineExceeded");
    }

    #[track_caller]
    fn report(&self, version: &str, available: bool, progressing: &str, reason: &str) {
        let object = self.is_applied(version);
        let replicas = &object["spec"]["replicas"];
        let (ready, availability) = if available {
            (
                replicas,
                condition("Available", "True", "MinimumReplicasAvailable"),
            )
        } else {
            (
                &json!(0),
                condition("Available", "False", "MinimumReplicasUnavailable"),
            )
        };
        self.0.patch_status(json!({
            "observedGeneration": object["metadata"]["generation"],
            "replicas": replicas,
            "updatedReplicas": replicas,
            "readyReplicas": ready,
            "availableReplicas": ready,
            "conditions": [availability, condition("Progressing", progressing, reason)],
        }));
    }
}

pub struct Job(pub Object);

impl Job {
    /// Waits for a Job of this name that has not ended, such as a hook's next run.
    #[track_caller]
    pub fn starts(&self) -> Value {
        self.0.until("starts", |job| {
            job["status"]["conditions"].is_null() && job["metadata"]["deletionTimestamp"].is_null()
        })
    }

    #[track_caller]
    pub fn completes(&self) {
        self.starts();
        let now = now();
        let conditions = ["SuccessCriteriaMet", "Complete"]
            .map(|kind| condition(kind, "True", "CompletionsReached"));
        self.0.patch_status(
            json!({"startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions}),
        );
    }

    #[track_caller]
    pub fn fails(&self) {
        self.starts();
        let conditions = ["FailureTarget", "Failed"].map(|kind| {
            let mut condition = condition(kind, "True", "BackoffLimitExceeded");
            condition["message"] = "Job has reached the specified backoff limit".into();
            condition
        });
        self.0
            .patch_status(json!({"startTime": now(), "failed": 1, "conditions": conditions}));
    }
}

pub struct Pod(pub Object);

impl Pod {
    /// `version` is running and ready: Healthy.
    #[track_caller]
    pub fn runs(&self, version: &str) {
        self.report(version, true, json!({"running": {"startedAt": now()}}));
    }

    /// `version` is in CrashLoopBackOff: Degraded.
    #[track_caller]
    pub fn crashes(&self, version: &str) {
        let waiting = json!({"reason": "CrashLoopBackOff", "message": "back-off restarting"});
        self.report(version, false, json!({"waiting": waiting}));
    }

    #[track_caller]
    fn report(&self, version: &str, ready: bool, state: Value) {
        let pod = self.0.until(&format!("has version {version}"), |pod| {
            has_version(&pod["spec"], version)
        });
        let container = &pod["spec"]["containers"][0];
        self.0.patch_status(json!({
            "phase": "Running",
            "conditions": [condition("Ready", if ready { "True" } else { "False" }, "")],
            "containerStatuses": [{
                "name": container["name"], "image": container["image"], "imageID": "",
                "ready": ready, "restartCount": 0, "state": state,
            }],
        }));
    }
}
