//! What is read beside a Rollout: its `workloadRef`, and its own ReplicaSet.

use testbed::manifests::{blue_green, deployment, merged};
use testbed::{Kind, Write, json};

use super::*;

fn referring_rollout() -> Value {
    let reference = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let spec = json!({"spec": {"template": null, "workloadRef": reference}});
    merged(blue_green("web", "v1"), spec)
}

#[test]
fn an_edited_workload_is_noticed_before_the_rollout_shows_it() {
    let stage = Stage::empty();
    stage.s.apply(deployment("web", "v1"));
    stage.s.apply(referring_rollout());
    stage.web.settles();
    stage.answers(&pinned(completed(), "v1"), "Succeeded", "Completed");
    let early = stage.wait(pinned(paused(), "v2"));
    early.blocks_on("WrongImage");

    let untouched = stage.web.get();
    stage.web.deploy("v2");
    assert_eq!(stage.web.get(), untouched);

    let status = stage.blocks(&completed(), "StaleStatus");
    status.mentions("its workloadRef has changed");
    stage.ends_at(Write::Paused, either()).succeeds();
    early.succeeds();
}

#[test]
fn a_missing_workload_is_an_invalid_rollout_until_it_is_created() {
    let stage = Stage::empty();
    stage.s.apply(referring_rollout()).patch_status(json!({
        "observedGeneration": "1", "phase": "Degraded",
        "conditions": [{
            "type": "InvalidSpec", "status": "True", "reason": "InvalidSpec",
            "message": "deployments.apps \"web\" not found",
        }],
    }));
    let wait = stage.wait_with_grace("1h", pinned(completed(), "v1"));
    wait.blocks_on("InvalidRollout").mentions("not found");

    stage.s.apply(deployment("web", "v1"));
    stage.web.settles();

    wait.succeeds();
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
