//! Fleets at their limit.

use argo_wait::crd::{MAX_SYNCS, Phase::*, Reason};
use serde_json::json;

use crate::{
    engine::TestEngine,
    fixtures::{B, git, patched, ready, wait},
};

/// A canary, and then this many apps.
fn release(apps: usize) -> TestEngine {
    let label = json!({"metadata": {"labels": {"fleet": "shop"}}});
    let member = |index| patched(ready(&format!("app-{index}"), git(), B), &label);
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
