//! What happens to a wait when controllers of different versions meet it.

use argo_wait::crd::{Phase::*, Reason};
use serde_json::{Value, json};

use crate::{
    engine::TestEngine,
    fixtures::{B, START, git, open_wait, patched, ready, wait},
};

fn spec() -> Value {
    json!({"apps": [{"name": "web", "revision": B, "sync": {}}]})
}

/// An open run whose sync has succeeded, with notes of a later release in its status.
fn synced() -> Value {
    let sync = json!({"phase": "Succeeded", "token": "t", "appUID": "uid-web", "resourceVersion": "1", "revisions": [B]});
    let targets = json!([{"id": "web", "kind": "Application", "phase": "Waiting", "sync": sync, "later": [1]}]);
    let status = json!({"status": {"observedGeneration": 1, "later": {"a": 1}}});
    patched(open_wait(&spec(), &targets), &status)
}

/// The wait as a newly started controller leaves it, and that controller.
fn meet(wait: &Value, generation: i64, spec: &Value) -> (Value, TestEngine) {
    let mut wait = patched(
        wait.clone(),
        &json!({"metadata": {"generation": generation}, "spec": spec}),
    );
    let engine = TestEngine::new(&wait, vec![ready("web", git(), B)]);
    wait["status"] = json!(engine.status);
    (wait, engine)
}

#[test]
fn an_older_controller_keeps_the_records_of_a_run_that_it_cannot_read() {
    let (left, older) = meet(&synced(), 1, &json!({"later": true}));
    older.expect(
        Waiting,
        Reason::InvalidSpec,
        "a newer controller began this run",
    );
    for field in ["targets", "later", "runHash", "startedAt"] {
        assert_eq!(left["status"][field], synced()["status"][field], "{field}");
    }

    let (_, newer) = meet(&left, 1, &json!({"later": null}));
    newer.expect(Succeeded, Reason::Ready, "");
    assert!(newer.syncs.is_empty());
}

#[test]
fn an_older_controller_leaves_a_finished_run_alone() {
    let (finished, _) = meet(&synced(), 1, &json!({}));
    let (_, older) = meet(&finished, 1, &json!({"later": true}));
    assert_eq!((older.stores, older.status.phase), (0, Succeeded));
}

#[test]
fn an_unreadable_edit_fails_its_generation_and_taking_it_back_syncs_nothing() {
    for wait in [synced(), meet(&synced(), 1, &json!({})).0] {
        let (left, engine) = meet(&wait, 2, &json!({"later": true}));
        engine.expect(Failed, Reason::InvalidSpec, "spec.later");
        assert_eq!(left["status"]["targets"], wait["status"]["targets"]);

        let (_, engine) = meet(&left, 3, &json!({"later": null}));
        engine.expect(Succeeded, Reason::Ready, "");
        assert!(engine.syncs.is_empty() && engine.status.before_edit.is_none());
    }
}

#[test]
fn a_run_that_was_seen_to_fail_does_not_go_on_by_itself() {
    let (left, _) = meet(&synced(), 2, &json!({"later": true}));
    let (_, newer) = meet(&left, 2, &json!({"later": null}));
    newer.expect(Failed, Reason::InvalidSpec, "spec.later");
}

#[test]
fn an_erased_status_starts_no_run_until_the_run_hash_changes() {
    let erased = json!({"status": {
        "phase": "Failed", "reason": "InvalidSpec", "observedGeneration": 1, "startedAt": START, "finishedAt": START,
    }});
    let (adopted, engine) = meet(&patched(wait(&spec()), &erased), 1, &json!({}));
    assert!(engine.status.not_retryable && !engine.status.run_hash.is_empty());

    let (edited, engine) = meet(&adopted, 2, &json!({"timeout": "1h"}));
    assert_eq!((engine.status.phase, engine.syncs.len()), (Failed, 0));
    let (_, engine) = meet(&edited, 3, &json!({"runID": "again"}));
    assert_eq!(
        (engine.status.not_retryable, engine.syncs.len()),
        (false, 1)
    );
}
