//! The played controller comes to rest where the real one did, in the recordings.

use std::collections::BTreeMap;

use testbed::recording::{self, READY_PODS, Recording};
use testbed::{Kind, Value, json};

use super::stage::*;

/// What does not depend on hashes, times, or the old pods that the real one keeps for a while.
fn summary(rollout: &Value, set: &Value) -> Value {
    let status = &rollout["status"];
    let hash = &status["currentPodHash"];
    let message = status["message"].as_str().unwrap_or_default();
    json!({
        "phase": status["phase"],
        "message": message.replace(hash.as_str().unwrap(), ""),
        "step": status["currentStepIndex"],
        "pause": status["pauseConditions"][0]["reason"],
        "aborted": status["abortedAt"].is_string(),
        "stable": status["stableRS"] == *hash,
        "active": status["blueGreen"]["activeSelector"] == *hash,
        "revision": rollout["metadata"]["annotations"]["rollout.argoproj.io/revision"],
        "counts": [&status["updatedReplicas"], &status["availableReplicas"]],
        "pods": [&set["spec"]["replicas"], &set["status"]["availableReplicas"]],
    })
}

#[test]
fn the_player_agrees_with_the_recordings() {
    for name in [
        "blue-green",
        "canary",
        "canary-abort",
        "canary-undo",
        "deadline",
        "first-canary",
    ] {
        let (recording, Stage { s, web }) = (Recording::load(name), Stage::empty());
        let mut real = BTreeMap::new();
        let start = recording::Stage {
            writes: recording.start,
            ..Default::default()
        };
        for stage in std::iter::once(&start).chain(&recording.stages) {
            let actions = &stage.actions;
            real.extend(stage.writes.iter().map(|it| (it.key.as_str(), &it.object)));
            let Some(&rollout) = real.get("Rollout/web") else {
                continue;
            };
            let hash = rollout["status"]["currentPodHash"].as_str().unwrap();
            let mut spec = rollout["spec"].clone();
            spec["selector"] = json!({"matchLabels": {"app": "web"}});
            s.apply(json!({
                "apiVersion": Kind::ROLLOUT.api_version, "kind": "Rollout",
                "metadata": {"name": "web"}, "spec": spec,
            }));
            for action in actions {
                match action.as_str() {
                    "promote" => web.promote(),
                    "abort" => web.abort(),
                    "retry rollout" => web.retry(),
                    "end the pause" => web.pause_ends(),
                    "miss the deadline" => web.misses_deadline(),
                    // The spec or the count of ready pods has the others.
                    _ => {}
                }
            }
            // The real controller was frozen for this stage.
            if stage.answers.iter().any(|answer| answer.1 == "StaleStatus") {
                continue;
            }
            let ready = real.get(READY_PODS).and_then(|pods| pods[hash].as_i64());
            web.limit_ready_pods(ready.unwrap_or(0));
            web.settles();

            let mut set = web.replica_set().get();
            let status = set["status"].as_object_mut().unwrap();
            status.retain(|_, count| *count != 0);
            let real_set = real[format!("ReplicaSet/web-{hash}").as_str()];
            assert_eq!(
                summary(&web.get(), &set),
                summary(rollout, real_set),
                "{name} after {actions:?}"
            );
        }
    }
}
