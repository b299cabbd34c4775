//! What happens to a wait when controllers of different versions meet it.

use argo_wait::{
    api::{Phase::*, Reason},
    driver::Remark,
};
use serde_json::{Value, json};

use crate::{
    engine::TestEngine,
    fixtures::{B, START, git, health, open_wait, patched, ready, wait},
};

fn spec() -> Value {
    json!({"apps": [{"name": "web", "revision": B, "refresh": "None", "sync": {}}]})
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

/// The wait as a CRD that does not know `revision` serves it, with the same generation.
fn pruned(mut wait: Value) -> Value {
    wait["spec"]["apps"][0]["revision"].take();
    wait
}

#[test]
fn a_finished_run_whose_spec_is_pruned_stays_as_it_is() {
    let (succeeded, _) = meet(&synced(), 1, &json!({}));
    let cancel = json!({"metadata": {"annotations": {"argo-wait.dev/cancel": "1"}}});
    let (cancelled, engine) = meet(&patched(synced(), &cancel), 1, &json!({}));
    engine.expect(Failed, Reason::Cancelled, "");

    for finished in [succeeded, cancelled] {
        let (_, mut engine) = meet(&pruned(finished), 1, &json!({}));
        engine.serve_refreshes(60);
        assert_eq!((engine.stores, engine.syncs.len()), (0, 0));
    }
}

#[test]
fn an_open_run_is_held_while_its_spec_is_pruned_and_carries_on_when_the_fields_are_back() {
    let spec = json!({"apps": [{"name": "web", "revision": B, "refresh": "None"}]});
    for is_restarted in [false, true] {
        let app = patched(ready("web", git(), B), &health("Progressing"));
        let mut engine = TestEngine::new(&wait(&spec), vec![app]);
        engine.expect(Waiting, Reason::Progressing, "");
        let version = (1 + engine.stores).to_string();
        let stored = json!({"metadata": {"resourceVersion": version}, "status": engine.status});
        let whole = patched(wait(&spec), &stored);
        if is_restarted {
            engine = engine.restarted(&pruned(whole.clone()));
        } else {
            engine.put_wait(&pruned(whole.clone()));
        }
        let stores = engine.stores;

        engine.patch("web", &health("Healthy"));
        engine.serve_refreshes(200);
        let remarks = Vec::from_iter(engine.engine.take_notices().into_iter().map(|it| it.remark));
        assert_eq!((engine.stores, remarks), (stores, vec![Remark::Pruned]));

        // No event tells of this, since the wait is not written.
        engine.readable.insert("gate".into(), whole);
        engine.pass(61);
        engine.expect(Succeeded, Reason::Ready, "");
        assert_eq!(engine.status.started_at, Some(START));
    }
}
