//! The source hydrator, played. That of Argo CD 3.5 answers a request by moving
//! `lastComparedDryRevision`, and hydrates later, from another queue, or never. Earlier ones hydrate
//! for each request that they see.

use argo_wait::{
    cache::{Reply, Request},
    crd::{Phase::*, Reason},
    driver::{Command, Input},
    objects::{RefreshRequest, Version},
};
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
            "sourceHydrator": {"currentOperation": operation, "lastComparedDryRevision": A},
        },
    }))
}

fn has_seen_c() -> Value {
    json!({"status": {"sourceHydrator": {"lastComparedDryRevision": C}}})
}

/// Accepts the one request that was made, and gives its annotations.
#[track_caller]
fn accept(engine: &mut TestEngine) -> Vec<(&'static str, &'static str)> {
    let [request] = std::mem::take(&mut engine.writes).try_into().unwrap();
    let Request::Refresh {
        version,
        annotations,
        ..
    } = request.clone()
    else {
        panic!("{request:?} is no refresh");
    };
    let answer = Ok(Reply::Version(Version(version.0 + 1)));
    engine.feed(Input::Answer(Command::Request(request), answer));
    annotations
}

/// Serves that request with `C` at the head, and says how it asked to hydrate.
#[track_caller]
fn serve(engine: &mut TestEngine) -> &'static str {
    let annotations = accept(engine);
    let compared = json!({"status": {"reconciledAt": engine.now}});
    engine.patch("web", &patched(has_seen_c(), &compared));
    engine.pass(1);
    let hydrate = annotations
        .iter()
        .find(|(name, _)| *name == RefreshRequest::HYDRATE);
    hydrate.unwrap().1
}

fn operation(operation: Value) -> Value {
    json!({"status": {"sourceHydrator": {"currentOperation": operation}}})
}

fn hydrate_c(engine: &mut TestEngine, patch: &Value) {
    engine.patch(
        "web",
        &operation(json!({"phase": "Hydrating", "drySHA": null})),
    );
    engine.pass(1);
    engine.expect(Waiting, Reason::StaleStatus, "hydrator");
    engine.patch(
        "web",
        &patched(operation(json!({"phase": "Hydrated", "drySHA": C})), patch),
    );
    engine.pass(1);
}

/// A wait that has not passed on a dry commit that the hydrator has only seen.
fn held_back(target: &Value) -> TestEngine {
    let mut engine = TestEngine::new(&wait(&json!({"apps": [target]})), vec![hydrated()]);
    assert_eq!(serve(&mut engine), "normal");
    for _ in 0..2 {
        engine.expect(
            Waiting,
            Reason::StaleStatus,
            "has seen ccccccc and not hydrated it",
        );
        engine.pass(5);
        assert_eq!(serve(&mut engine), "hard");
    }
    engine
}

#[test]
fn a_queued_dry_commit_passes_only_once_it_runs() {
    const HYDRATED: &str = "ddddddd000000000000000000000000000000000";
    for target in [
        json!({"name": "web"}),
        json!({"name": "web", "revision": C}),
    ] {
        let mut engine = held_back(&target);
        let new =
            json!({"status": {"sourceHydrator": {"currentOperation": {"hydratedSHA": HYDRATED}}}});
        hydrate_c(&mut engine, &new);
        assert_eq!(engine.status.phase, Waiting);

        engine.patch("web", &json!({"status": {"sync": {"revision": HYDRATED, "status": "OutOfSync"}, "resources": [{"kind": "Secret", "name": "web", "status": "OutOfSync"}]}}));
        engine.pass(1);
        engine.expect(Waiting, Reason::OutOfSync, "");
        engine.patch(
            "web",
            &json!({"status": {"sync": {"status": "Synced"}, "resources": []}}),
        );
        engine.expect(Succeeded, Reason::Ready, "ccccccc");
    }
}

#[test]
fn a_dry_commit_that_changes_nothing_passes_after_a_hard_request() {
    for target in [
        json!({"name": "web"}),
        json!({"name": "web", "revision": C}),
    ] {
        let mut engine = held_back(&target);
        hydrate_c(&mut engine, &json!({}));
        engine.expect(Succeeded, Reason::Ready, "ccccccc");
    }
}

#[test]
fn a_wait_that_may_not_ask_trusts_the_last_hydration_and_says_so() {
    let spec = json!({"apps": [{"name": "web", "refresh": "None"}]});
    let engine = TestEngine::new(&wait(&spec), vec![patched(hydrated(), &has_seen_c())]);
    engine.expect(Succeeded, Reason::Ready, "has seen ccccccc");
}

/// A wait whose request a comparison has removed before an older hydrator saw it.
fn overlooked(target: &Value) -> TestEngine {
    let older = json!({"status": {"sourceHydrator": {"lastComparedDryRevision": null}}});
    let app = patched(hydrated(), &older);
    let mut engine = TestEngine::new(&wait(&json!({"apps": [target]})), vec![app]);
    assert_eq!(accept(&mut engine).len(), 2);
    engine.patch("web", &json!({"status": {"reconciledAt": engine.now}}));
    engine.pass(2);
    engine.expect(Waiting, Reason::Refreshing, "source hydrator");
    engine
}

#[test]
fn a_comparison_alone_does_not_answer_for_the_hydrator() {
    for revision in [None, Some(C)] {
        let mut engine = overlooked(&json!({"name": "web", "revision": revision}));

        engine.pass(2);

        assert_eq!(accept(&mut engine), [(RefreshRequest::HYDRATE, "normal")]);
        let ended = json!({"startedAt": engine.now, "drySHA": C});
        engine.patch("web", &operation(ended));
        engine.patch("web", &json!({"status": {"reconciledAt": engine.now}}));
        engine.expect(Succeeded, Reason::Ready, "ccccccc");
    }
}

#[test]
fn a_hydration_that_begins_after_the_comparison_needs_no_second_request() {
    let mut engine = overlooked(&json!({"name": "web"}));

    engine.patch("web", &operation(json!({"phase": "Hydrating"})));
    engine.pass(5);
    engine.patch("web", &operation(json!({"phase": "Hydrated", "drySHA": C})));

    engine.expect(Succeeded, Reason::Ready, "ccccccc");
    assert!(engine.writes.is_empty());
}

#[test]
fn a_hydration_restarts_neither_a_grace_period_nor_a_stability_period() {
    for (phase, end, reason) in [
        ("Failed", Failed, Reason::HydrationFailed),
        ("Hydrated", Succeeded, Reason::Ready),
    ] {
        let spec = json!({"apps": [{"name": "web", "refresh": "None"}], "failureGracePeriod": "30s", "stableFor": "30s"});
        let at_rest = operation(json!({"phase": phase}));
        let mut engine = TestEngine::new(&wait(&spec), vec![patched(hydrated(), &at_rest)]);
        engine.pass(20);

        hydrate_c(&mut engine, &patched(at_rest, &has_seen_c()));
        assert_eq!(engine.status.phase, Waiting);
        engine.pass(10);

        engine.expect(end, reason, "");
    }
}

/// A commit on the synced branch.
const D: &str = "ddddddd000000000000000000000000000000000";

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
