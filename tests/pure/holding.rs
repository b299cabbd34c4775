//! Targets that need not hold at the end, because a dependent takes their object further.

use argo_wait::{
    api::{Phase::*, Reason},
    cache::{WatchEvent, WatchScope},
    driver::{Input, Settings},
    objects::{Kind, Version},
};
use serde_json::{Value, json};

use crate::{
    engine::TestEngine,
    fixtures::{B, C, START, apps, git, health, open_wait, patched, ready, settings, wait},
};

fn app_of(name: &str, kind: &str, namespace: &str, resource: &str) -> Value {
    let resource = json!({"group": "argoproj.io", "kind": kind, "namespace": namespace, "name": resource, "status": "Synced"});
    let more = json!({"metadata": {"labels": {"app": name}}, "status": {"resources": [resource]}});
    patched(ready(name, git(), B), &more)
}

/// A restart after the Rollout `web` has passed at its pause and gone, with Applications listed last.
fn restart_before(dependent: &Value) -> TestEngine {
    restart_with(None, dependent)
}

fn restart_with(namesake: Option<Value>, dependent: &Value) -> TestEngine {
    let app = json!({"id": "live", "refresh": "None", "dependsOn": ["web"]});
    let spec = json!({
        "failureGracePeriod": "0s",
        "apps": [patched(app, dependent)], "rollouts": [{"name": "web", "until": "Paused"}],
    });
    let targets = json!([
        {"id": "live", "kind": "Application", "phase": "Waiting"},
        {"id": "web", "kind": "Rollout", "phase": "Succeeded", "reason": "Ready", "passedAt": START, "seen": {"uid": "uid-web"}},
    ]);
    let rollouts = WatchScope::of(Kind::Rollout, None);
    let mut engine = TestEngine::empty(Settings {
        watches: vec![apps(), rollouts.clone()],
        ..settings()
    });
    let listed = match namesake.map(|json| engine.put_unseen(Kind::Rollout, json)) {
        Some(Input::Objects(_, WatchEvent::Applied(object))) => vec![object],
        _ => Vec::new(),
    };
    let version = Version(100 + listed.len() as u64);
    engine.feed(Input::Objects(
        rollouts,
        WatchEvent::Listed(listed, version),
    ));
    engine.list_wait(&open_wait(&spec, &targets));
    assert_eq!((engine.reads, engine.status.phase), (1, Waiting));

    engine.list_apps(vec![
        app_of("root", "Application", "argocd", "shop"),
        app_of("shop", "Rollout", "team", "web"),
    ]);
    engine
}

#[test]
fn a_pause_is_handed_on_to_whatever_covers_its_app() {
    for dependent in [
        json!({"name": "shop"}),
        json!({"name": "root", "recursive": true}),
        json!({"selector": {"matchLabels": {"app": "shop"}}}),
    ] {
        restart_before(&dependent).expect(Succeeded, Reason::Ready, "all 2 targets hold");
    }
}

#[test]
fn a_pause_must_hold_for_a_dependent_that_does_not_cover_its_app() {
    for dependent in [
        json!({"name": "root"}),
        json!({"name": "root", "recursive": true, "ignoreResources": [{"name": "shop"}]}),
        json!({"name": "root", "recursive": true, "ignoreResources": [{"kind": "Rollout"}]}),
        json!({"selector": {"matchLabels": {"app": "root"}}}),
    ] {
        restart_before(&dependent).expect(Failed, Reason::Deleted, "web was deleted");
    }
}

/// The Rollout has been replaced by one that this app tracks.
fn restart_tracked_by(app: &str, tree: &Value) -> TestEngine {
    let id = format!("{app}:argoproj.io/Rollout:team/web");
    let mark = json!({"argocd.argoproj.io/tracking-id": id});
    let namesake = json!({"metadata": {"namespace": "team", "name": "web", "uid": "another", "annotations": mark}});
    restart_with(Some(namesake), &patched(json!({"recursive": true}), tree))
}

#[test]
fn a_tree_that_cannot_reach_a_rollouts_app_does_not_hide_its_failure() {
    let absent = json!({"name": "absent"});
    restart_tracked_by("shop", &absent).expect(Failed, Reason::Deleted, "created again");
    assert_eq!(restart_tracked_by("unknown", &absent).status.phase, Waiting);
}

#[test]
fn an_incomplete_tree_does_not_hide_the_failure_of_what_its_filters_leave_out() {
    let stuck = json!({"name": "shop", "revision": C, "refresh": "None"});
    assert_eq!(restart_tracked_by("shop", &stuck).status.phase, Waiting);
    for filter in [
        json!({"resources": [{"kind": "Deployment"}]}),
        json!({"ignoreResources": [{"name": "web"}]}),
    ] {
        let engine = restart_tracked_by("shop", &patched(stuck.clone(), &filter));
        engine.expect(Failed, Reason::Deleted, "created again");
    }
}

#[test]
fn a_suspended_app_is_handed_on_to_its_tree() {
    let spec = json!({"apps": [
        {"name": "shop", "healthStatus": "Suspended", "refresh": "None"},
        {"name": "root", "recursive": true, "refresh": "None", "dependsOn": ["shop"]},
    ]});
    let shop = patched(ready("shop", git(), B), &health("Suspended"));
    let mut engine = TestEngine::new(
        &wait(&spec),
        vec![app_of("root", "Application", "argocd", "shop"), shop],
    );
    engine.pass(4);
    engine.expect(Waiting, Reason::Unhealthy, "root > shop: Suspended");
    engine.patch("shop", &health("Healthy"));
    engine.expect(Succeeded, Reason::Ready, "all 2 targets hold");
}

#[test]
fn an_app_that_may_be_healthy_keeps_its_pin_beside_its_tree() {
    let spec = json!({"healthStatus": "HealthyOrSuspended", "apps": [
        {"name": "shop", "revision": B, "refresh": "None"},
        {"name": "root", "recursive": true, "refresh": "None", "dependsOn": ["shop"]},
    ]});
    let busy = json!({"operation": {}});
    let root = patched(app_of("root", "Application", "argocd", "shop"), &busy);
    let mut engine = TestEngine::new(&wait(&spec), vec![root, ready("shop", git(), B)]);
    engine.pass(1);
    engine.expect(Waiting, Reason::Syncing, "root: a sync is requested");
    engine.patch("shop", &ready("shop", git(), C));
    engine.expect(Failed, Reason::Superseded, "shop");
}
