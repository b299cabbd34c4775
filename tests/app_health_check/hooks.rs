//! A root whose sync fails on a Degraded child, so that its PostSync hook never runs.

use testbed::manifests::{deployment, hook};
use testbed::{App, Kind, Scenario, json};

use crate::scenario;
use crate::three_levels::child;

fn root_with_smoke_test(s: &Scenario) -> App {
    s.push("leaf", &[deployment("leaf", "v1")]);
    s.push("root", &[child(s, "leaf"), hook("smoke-test", "PostSync")]);
    s.app("root").allow_sync().create()
}

fn leaf_fails_the_sync_and_recovers(s: &Scenario, root: &App) {
    s.deployment("leaf").degrades("v1");
    root.operation_is("Failed");
    s.deployment("leaf").runs("v1");
    root.is_ready_at(&s.repo.head());
    assert!(s.object(Kind::JOB, "smoke-test").find().is_none());
}

#[test]
fn the_waits_own_sync_is_not_excused_when_the_child_recovers() {
    let s = scenario();
    let root = root_with_smoke_test(&s);
    let target = json!({"name": root, "recursive": true, "sync": {}});
    let wait = s.wait(json!({"apps": [target], "failureGracePeriod": "1h"}));

    leaf_fails_the_sync_and_recovers(&s, &root);

    wait.fails("SyncFailed").mentions(&s.name("leaf"));
}

#[test]
fn someone_elses_sync_is_excused_with_a_word_on_its_hooks() {
    let s = scenario();
    let root = root_with_smoke_test(&s);
    root.sync();
    leaf_fails_the_sync_and_recovers(&s, &root);

    let wait = s.wait(json!({"apps": [{"name": root, "recursive": true}]}));

    wait.succeeds().mentions("hooks");
}
