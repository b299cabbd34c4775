//! Fleets whose apps are too many or too slow for a real Argo CD.

use argo_wait::{
    api::{MAX_SYNCS, Phase::*, Reason},
    cache::{Reply, Request},
    driver::{Command, Input},
    objects::Version,
};
use serde_json::{Value, json};

use crate::{
    engine::TestEngine,
    fixtures::{B, git, patched, ready, wait},
};

fn member(index: usize) -> Value {
    let label = json!({"metadata": {"labels": {"fleet": "shop"}}});
    patched(ready(&format!("app-{index}"), git(), B), &label)
}

/// A canary, and then this many apps.
fn release(apps: usize) -> TestEngine {
    let listed = (0..apps).map(member).chain([ready("canary", git(), B)]);
    let common = json!({"revision": B, "refresh": "None", "sync": {}});
    let targets = [
        json!({"name": "canary"}),
        json!({"id": "fleet", "selector": {"matchLabels": {"fleet": "shop"}}, "dependsOn": ["canary"]}),
    ];
    let spec = json!({"apps": targets.map(|target| patched(target, &common))});
    let mut engine = TestEngine::new(&wait(&spec), listed.collect());
    engine.pass(10);
    engine
}

#[test]
fn one_app_too_many_fails_the_wait_before_its_first_sync() {
    assert_eq!(release(MAX_SYNCS - 1).syncs.len(), 1);

    let engine = release(MAX_SYNCS);

    engine.expect(Failed, Reason::TooLarge, "more than 1000 apps");
    assert!(engine.syncs.is_empty());
}

#[test]
fn an_unanswered_refresh_is_named_while_it_holds_up_the_queue_and_is_then_overtaken() {
    let target = json!({"id": "fleet", "selector": {"matchLabels": {"fleet": "shop"}}, "sync": {}});
    let mut engine = TestEngine::new(
        &wait(&json!({"apps": [target]})),
        vec![member(0), member(1)],
    );
    let request = engine.writes.pop().unwrap();
    let Request::Refresh { key, version, .. } = &request else {
        panic!("{request:?} is no refresh");
    };
    assert_eq!(key.name(), "app-1");
    let answer = Ok(Reply::Version(Version(version.0 + 1)));
    engine.feed(Input::Answer(Command::Request(request), answer));
    for refresh in [json!("normal"), json!(null)] {
        let annotations = json!({"argocd.argoproj.io/refresh": refresh});
        let status = json!({"reconciledAt": engine.now});
        engine.patch(
            "app-1",
            &json!({"metadata": {"annotations": annotations}, "status": status}),
        );
    }

    engine.pass(5);
    assert!(engine.status.targets[0].blockers[0].starts_with("app-1: waiting for its turn"));
    engine.expect(Waiting, Reason::Refreshing, "app-0: ");
    assert!(engine.syncs.is_empty());

    engine.pass(10);
    assert_eq!(engine.status.targets[0].syncing, ["app-1"]);
    assert_eq!(engine.syncs.len(), 1);
}

#[test]
fn an_override_with_the_tracked_name_leaves_the_head_to_an_app_that_takes_no_override() {
    let consent =
        json!({"metadata": {"annotations": {"argo-wait.dev/allow-override-from": "team"}}});
    let several = json!({
        "spec": {"source": null, "sources": [git()]},
        "status": {"sync": {"revision": null, "revisions": [B], "comparedTo": {"source": null, "sources": [git()]}}},
    });
    let apps = [member(0), patched(member(1), &several)].map(|app| patched(app, &consent));
    let target = json!({
        "id": "fleet", "selector": {"matchLabels": {"fleet": "shop"}}, "refresh": "None",
        "sync": {"overrideRevision": "main"},
    });
    let mut engine = TestEngine::new(&wait(&json!({"apps": [target]})), apps.into());
    engine.pass(2);

    assert_eq!(engine.syncs.len(), 2, "{:#?}", engine.status);
    assert_eq!(engine.status.targets[0].chosen[0].revision, B);
}
