//! A wait that is part of the Application that it waits for.

use testbed::Kind;
use testbed::manifests::{in_wave, merged};
use testbed::tools::argocd_is_at_least;

use super::*;

fn gate(s: &Scenario, target: Value, annotations: Value) -> (Value, Wait) {
    let metadata = json!({"metadata": {"name": "gate", "annotations": annotations}});
    let manifest = merged(s.wait_manifest(json!({"apps": [target]})), metadata);
    (manifest, Wait(s.object(Kind::WAIT, "gate")))
}

#[track_caller]
fn fails_and_says_how_to_move(wait: &Wait, problem: &str) {
    let status = wait.fails("WaitsOnItself");
    status.mentions(problem).mentions("as a PreSync hook");
}

#[test]
fn a_hook_that_waits_for_its_own_app_fails_the_sync_at_once() {
    for phase in ["PreSync", "PostSync"] {
        let s = scenario();
        let hook = json!({"argocd.argoproj.io/hook": phase});
        let (manifest, wait) = gate(&s, json!({"name": s.name("web")}), hook);

        let app = parent(&s, "web", &[config_map("web", "v1"), manifest]);

        fails_and_says_how_to_move(&wait, "its sync waits for this wait");
        app.operation_is("Failed");
    }
}

#[test]
fn an_ordinary_resource_that_waits_for_its_own_app_fails_at_once() {
    for (wave, problem) in [(-1, "its sync waits"), (1, "keeps it Progressing")] {
        let s = scenario();
        let (manifest, wait) = gate(&s, json!({"name": s.name("web")}), json!({}));

        parent(
            &s,
            "web",
            &[config_map("web", "v1"), in_wave(wave, manifest)],
        );

        fails_and_says_how_to_move(&wait, problem);
    }
}

#[test]
fn a_hook_that_waits_for_the_tree_above_its_app_fails_at_once() {
    let s = scenario();
    let tree = json!({"name": s.name("root"), "recursive": true});
    let (manifest, wait) = gate(&s, tree, json!({"argocd.argoproj.io/hook": "PreSync"}));
    s.push("web", &[config_map("web", "v1"), manifest]);

    parent(&s, "root", &[child(&s, "web")]);

    fails_and_says_how_to_move(&wait, &path(&s, &["root", "web"]));
}

#[test]
fn a_wait_that_holds_neither_the_sync_nor_the_health_of_its_app_can_pass() {
    let s = scenario();
    let unchecked = json!({"argocd.argoproj.io/ignore-healthcheck": "true"});
    let (manifest, wait) = gate(&s, json!({"name": s.name("web")}), unchecked);
    parent(&s, "web", &[deployment("web", "v1"), manifest]);

    wait.blocks_on("Progressing");
    s.deployment("web").runs("v1");

    if argocd_is_at_least(2, 14) {
        wait.succeeds();
    } else {
        // It does not know the annotation.
        wait.edit(json!({"timeout": "1ms"}));
        wait.fails("TimedOut").mentions("ApplicationWait");
    }
}
