//! What is read beside a Rollout: its `workloadRef`, and its own ReplicaSet.

use testbed::manifests::{blue_green, deployment, merged};
use testbed::{Kind, Value, json};

use super::stage::*;

pub fn referring_rollout() -> Value {
    let reference = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let spec = json!({"spec": {"template": null, "workloadRef": reference}});
    merged(blue_green("web", "v1"), spec)
}

#[test]
fn a_pin_is_looked_for_in_the_workload() {
    let stage = Stage::empty();
    stage.s.apply(deployment("web", "v1"));
    stage.s.apply(referring_rollout());
    stage.web.settles();
    stage.answers(&pinned(completed(), "v1"), "Succeeded", "Completed");
    let early = stage.wait(pinned(paused(), "v2"));
    early.blocks_on("WrongImage");

    stage.web.deploy("v2");
    stage.web.settles();

    early.succeeds();
}

#[test]
fn the_ready_pods_of_an_experiment_do_not_stand_in_for_the_previews() {
    let stage = Stage::updated(blue_green("web", "v1"));
    stage.web.limit_ready_pods(0);
    stage.web.settles();
    let own = stage.web.replica_set().get();
    let twin = stage.s.apply(json!({
        "apiVersion": "apps/v1", "kind": "ReplicaSet",
        "metadata": {"name": "web-experiment", "labels": own["metadata"]["labels"]},
        "spec": own["spec"],
    }));
    twin.patch_status(json!({
        "observedGeneration": 1, "replicas": 3, "readyReplicas": 3, "availableReplicas": 3,
    }));

    stage.blocks(&paused(), "PodsNotReady").mentions("0/3");
}

#[test]
fn a_replica_set_that_the_rollout_does_not_own_does_not_count() {
    let stage = Stage::updated(blue_green("web", "v1"));
    let name = format!("web-{}", stage.web.hash());

    let orphaned = json!({"metadata": {"ownerReferences": null}});
    stage.s.object(Kind::REPLICA_SET, &name).patch(orphaned);

    let status = stage.blocks(&paused(), "Progressing");
    status.mentions("has no ReplicaSet");
}
