//! Targets that are wrong, or spelled another way.

use testbed::json;
use testbed::manifests::{blue_green, merged};

use super::stage::*;
use crate::scenario;

#[test]
fn a_step_without_a_pause_mode_is_refused() {
    let spec = json!({"rollouts": [{"name": "web", "step": 1}]});

    let refusal = scenario().try_wait(spec).err().expect("a refusal");

    assert!(refusal.contains("needs until: Paused"), "{refusal}");
}

#[test]
fn a_step_on_a_blue_green_rollout_is_invalid() {
    let stage = Stage::updated(blue_green("web", "v1"));

    let status = stage.answers(&paused_at(1), "Failed", "InvalidSpec");

    status.mentions("this Rollout is blue-green");
}

#[test]
fn a_step_that_is_no_pause_is_invalid_and_the_pauses_are_listed() {
    let stage = Stage::updated(two_pause_canary());

    for step in [0, 4] {
        let status = stage.answers(&paused_at(step), "Failed", "InvalidSpec");
        status.mentions("its pause steps are [1, 3]");
    }
}

#[test]
fn equal_images_match_however_they_are_spelled_and_a_wrong_one_shows_the_others() {
    let pod = json!({
        "containers": [{"name": "web", "image": "nginx:1.27"}],
        "initContainers": [{"name": "setup", "image": "docker.io/shop/setup"}],
    });
    let patch = json!({"spec": {"template": {"spec": pod}}});
    let stage = Stage::running(merged(blue_green("web", "v1"), patch));

    let same = json!({"images": ["docker.io/library/nginx:1.27", "shop/setup:latest"]});
    stage.answers(&same, "Succeeded", "Completed");
    let status = stage.blocks(&json!({"images": ["nginx:1.2"]}), "WrongImage");
    status.mentions("it has nginx:1.27, docker.io/shop/setup");
}

#[test]
fn an_unquoted_hash_of_digits_is_refused() {
    let unquoted = json!({"rollouts": [{"name": "web", "podHash": 867495866}]});

    let refusal = scenario().try_wait(unquoted).err().expect("a refusal");

    assert!(refusal.contains("podHash"), "{refusal}");
    assert!(refusal.contains("string"), "{refusal}");
}
