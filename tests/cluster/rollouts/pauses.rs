//! Waits that outlast several states of a Rollout, or follow several Rollouts.

use testbed::json;
use testbed::manifests::{blue_green, canary, merged, services};

use super::stage::*;
use crate::scenario;

#[test]
fn a_pause_before_any_pod_is_not_a_ready_canary() {
    let stage = Stage::updated(canary("web", "v1", json!([{"pause": {}}])));

    let status = stage.blocks(&paused(), "PodsNotReady");

    status.mentions("the new version has no pods");
}

#[test]
fn a_pinned_wait_ignores_the_versions_before_its_own() {
    let stage = Stage::updated(two_pause_canary());
    let new = stage.web.hash();
    stage.web.deploy("v1");
    stage.web.settles();
    let by_image = stage.wait(pinned(paused(), "v2"));
    let by_hash = stage.wait(merged(paused(), json!({"podHash": new})));
    by_image.blocks_on("WrongImage");
    by_hash
        .blocks_on("WrongRevision")
        .mentions(&stage.web.hash());

    stage.web.deploy("v2");
    stage.web.settles();

    for wait in [by_image, by_hash] {
        assert_eq!(wait.succeeds().target("web")["podHash"], json!(new));
    }
}

#[test]
fn one_wait_follows_a_pause_and_then_completion() {
    let stage = Stage::updated(blue_green("web", "v1"));
    let wait = stage.s.wait(json!({"rollouts": [
        {"id": "preview", "name": "web", "until": "Paused"},
        {"id": "live", "name": "web", "dependsOn": ["preview"]},
    ]}));
    wait.target_is("live", "AwaitingPromotion");

    stage.web.promote();
    stage.web.settles();

    assert_eq!(wait.succeeds()["progress"], "2/2");
}

#[test]
fn a_selector_waits_for_enough_rollouts_and_names_the_slow_one() {
    let s = scenario();
    let labels = json!({"team": "shop"});
    let wait = s.wait(json!({"rollouts": [
        {"id": "shop", "selector": {"matchLabels": labels}, "minCount": 2},
    ]}));
    let create = |name| {
        for service in services(name) {
            s.apply(service);
        }
        let labelled = json!({"metadata": {"labels": labels}});
        s.apply(merged(blue_green(name, "v1"), labelled));
        s.rollout(name)
    };
    create("web").settles();
    wait.says("1 Rollout in");

    let cart = create("cart");
    cart.limit_ready_pods(1);
    cart.settles();
    wait.says("1/3 pods")
        .mentions("cart: ")
        .mentions("(1/2 ready)");
    cart.limit_ready_pods(None);
    cart.settles();

    assert_eq!(wait.succeeds().reason(), "Completed");
}
