//! What a dry commit and the commits of the synced branch mean to pins, syncs and dependents.

use argo_wait::api::{Phase::*, Reason};
use serde_json::{Value, json};

use crate::{
    engine::TestEngine,
    fixtures::{A, B, C, git, health, patched, wait},
    judging::web,
};

/// An app that runs the dry commit `A`, hydrated to `B`.
pub fn hydrated() -> Value {
    let hydrator =
        json!({"drySource": git(), "syncSource": {"path": "out", "targetBranch": "live"}});
    let synced = json!({"path": "out", "targetRevision": "live"});
    let operation =
        json!({"phase": "Hydrated", "drySHA": A, "hydratedSHA": B, "sourceHydrator": hydrator});
    web(&json!({
        "spec": {"source": null, "sourceHydrator": hydrator},
        "status": {
            "sync": {"comparedTo": {"source": synced}},
            "operationState": {"syncResult": {"source": synced}},
            "sourceHydrator": {"currentOperation": operation, "lastSuccessfulOperation": operation, "lastComparedDryRevision": A},
        },
    }))
}

pub fn has_seen_c() -> Value {
    json!({"status": {"sourceHydrator": {"lastComparedDryRevision": C}}})
}

pub fn operation(operation: Value) -> Value {
    json!({"status": {"sourceHydrator": {"currentOperation": operation}}})
}

#[test]
fn a_wait_that_may_not_ask_trusts_the_last_hydration_and_says_so() {
    let spec = json!({"apps": [{"name": "web", "refresh": "None"}]});
    let engine = TestEngine::new(&wait(&spec), vec![patched(hydrated(), &has_seen_c())]);
    engine.expect(Succeeded, Reason::Ready, "has seen ccccccc");
}

/// A commit on the synced branch.
pub const D: &str = "ddddddd000000000000000000000000000000000";

fn someone_else_commits() -> Value {
    json!({"status": {"sync": {"revision": D}}})
}

/// `web` is synced and still Progressing, with this target to follow.
fn after_a_canary(canary: &Value, next: &Value) -> TestEngine {
    let common = patched(json!({"refresh": "None", "sync": {}}), canary);
    let targets = [&json!({"name": "web"}), next].map(|target| patched(common.clone(), target));
    let prod = json!({"metadata": {"name": "prod", "uid": "uid-prod"}});
    let consent = json!({"argo-wait.dev/allow-override-from": "team"});
    let label = json!({"metadata": {"labels": {"fleet": "shop"}, "annotations": consent}});
    let apps = [label, prod].map(|patch| patched(hydrated(), &patch));
    let mut engine = TestEngine::new(&wait(&json!({"apps": targets})), apps.into());
    engine.run_sync("web", &health("Progressing"));
    engine
}

#[test]
fn a_dry_commit_that_was_hydrated_after_the_sync_is_not_handed_on() {
    let next = json!({"name": "prod", "dependsOn": ["web"], "revisionFrom": "web"});
    let mut engine = after_a_canary(&json!({}), &next);
    let mut moved = patched(has_seen_c(), &someone_else_commits());
    moved["status"]["sourceHydrator"]["currentOperation"] = json!({"drySHA": C, "hydratedSHA": D});
    moved["status"]["sync"]["status"] = "OutOfSync".into();

    for app in ["web", "prod"] {
        engine.patch(app, &moved);
    }
    engine.patch("web", &health("Healthy"));
    engine.pass(3);

    engine.expect(Failed, Reason::InvalidSpec, "web ran an earlier hydration");
    assert_eq!(engine.status.targets[0].revision.as_deref(), Some(B));
    assert!(engine.syncs.is_empty());
}

#[test]
fn a_canary_in_the_fleet_is_not_synced_again_for_someone_elses_commit() {
    let fleet = json!({"id": "fleet", "selector": {"matchLabels": {"fleet": "shop"}}, "dependsOn": ["web"]});
    let mut engine = after_a_canary(&json!({"revision": A}), &fleet);

    engine.patch("web", &someone_else_commits());
    engine.patch("web", &health("Healthy"));
    engine.pass(3);

    engine.expect(Succeeded, Reason::Ready, "");
    assert!(engine.syncs.is_empty());
}

#[test]
fn a_canary_in_the_fleet_still_gets_the_fleets_override() {
    let fleet = json!({
        "id": "fleet", "selector": {"matchLabels": {"fleet": "shop"}}, "dependsOn": ["web"],
        "sync": {"overrideRevision": D},
    });
    let mut engine = after_a_canary(&json!({}), &fleet);

    engine.patch("web", &health("Healthy"));

    let (_, operation) = engine.next_sync("web");
    assert_eq!(operation["sync"]["revision"], D);
}

#[test]
fn a_canary_gets_the_fleets_override_even_if_that_is_the_head() {
    let fleet = json!({
        "id": "fleet", "selector": {"matchLabels": {"fleet": "shop"}}, "dependsOn": ["web"],
        "revision": null, "sync": {"overrideRevision": D},
    });
    let mut engine = after_a_canary(&json!({"revision": A}), &fleet);
    let drift = json!([{"kind": "Secret", "name": "web", "status": "OutOfSync"}]);
    let differs = json!({"status": {"sync": {"status": "OutOfSync"}, "resources": drift}});

    engine.patch("web", &patched(someone_else_commits(), &differs));
    engine.patch("web", &health("Healthy"));

    let (_, operation) = engine.next_sync("web");
    assert_eq!(operation["sync"]["revision"], D);
}

#[test]
fn a_pins_failed_hook_outlasts_someone_elses_commit() {
    let hook = json!({"group": "batch", "kind": "Job", "name": "smoke", "hookType": "PostSync", "hookPhase": "Failed", "syncPhase": "PostSync"});
    let failed = json!({"status": {"operationState": {"phase": "Failed", "syncResult": {"resources": [hook]}}}});
    let app = patched(patched(hydrated(), &failed), &someone_else_commits());
    let spec = json!({"apps": [{"name": "web", "revision": A, "refresh": "None"}]});

    let mut engine = TestEngine::new(&wait(&spec), vec![app]);
    engine.pass(120);

    engine.expect(Failed, Reason::SyncFailed, "smoke");
}

#[test]
fn a_note_on_drift_compares_dry_commits() {
    let targets = json!([
        {"name": "web", "refresh": "None"},
        {"name": "prod", "refresh": "None", "sync": {}, "dependsOn": ["web"]},
    ]);
    for (dry, has_note) in [(A, false), (C, true)] {
        let mut prod = operation(json!({"drySHA": dry}));
        prod["metadata"] = json!({"name": "prod", "uid": "uid-prod"});
        let apps = vec![hydrated(), patched(hydrated(), &prod)];
        let mut engine = TestEngine::new(&wait(&json!({"apps": targets})), apps);

        engine.run_sync("prod", &json!({}));
        engine.pass(3);

        assert_eq!(engine.status.phase, Succeeded);
        let status = json!(engine.status).to_string();
        assert_eq!(
            status.contains("though its dependency reached aaaaaaa"),
            has_note,
            "{status}"
        );
    }
}
