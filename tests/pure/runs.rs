//! Clocks, restarts and the cost of a run.

use argo_wait::{
    api::{Phase::*, Reason},
    cache::{Failure, Reply, Request, WatchEvent, WatchState},
    driver::{Command, Input},
    objects::Version,
    wait::Wait,
};
use serde_json::{Value, json};

use crate::{
    engine::TestEngine,
    fixtures::{A, B, C, apps, git, health, patched, ready, wait},
};

fn pinned(clocks: &Value, status: &str) -> TestEngine {
    let spec = patched(
        json!({"apps": [{"name": "web", "revision": B, "refresh": "None"}]}),
        clocks,
    );
    TestEngine::new(
        &wait(&spec),
        vec![patched(ready("web", git(), B), &health(status))],
    )
}

fn watch(state: WatchState) -> Input {
    Input::Objects(apps(), WatchEvent::State(state))
}

#[test]
fn an_open_wait_costs_nothing_while_nothing_changes() {
    let mut engine = pinned(&json!({"timeout": "0s"}), "Progressing");
    engine.expect(Waiting, Reason::Progressing, "Deployment shop/web");
    let before = (engine.stores, engine.reads);
    engine.patch(
        "web",
        &json!({"status": {"reconciledAt": "2026-01-01T00:04:00Z"}}),
    );
    engine.pass(3600);
    assert_eq!(
        (engine.stores, engine.reads, engine.writes.len()),
        (before.0, before.1, 0)
    );
    assert_eq!(engine.engine.next_wake(), None);
}

#[test]
fn a_brief_break_restarts_the_stability_period() {
    let mut engine = pinned(&json!({"stableFor": "30s"}), "Healthy");
    engine.pass(20);
    engine.patch("web", &health("Progressing"));
    engine.patch("web", &health("Healthy"));
    engine.pass(29);
    engine.expect(Waiting, Reason::Stabilizing, "must hold for 30s");
    engine.pass(1);
    engine.expect(Succeeded, Reason::Ready, "");
}

#[test]
fn a_broken_watch_restarts_it_too_and_ends_as_cannot_observe() {
    let mut engine = pinned(&json!({"stableFor": "30s", "timeout": "2m"}), "Healthy");
    engine.feed(watch(WatchState::Broken(Failure::new(
        Some(403),
        "forbidden",
    ))));
    engine.pass(60);
    engine.expect(Waiting, Reason::CannotObserve, "allow get, list and watch");
    engine.feed(watch(WatchState::Live));
    engine.pass(29);
    engine.expect(Waiting, Reason::Stabilizing, "");
    engine.feed(watch(WatchState::Broken(Failure::new(
        None,
        "connection refused",
    ))));
    engine.pass(30);
    engine.expect(Failed, Reason::CannotObserve, "connection refused");
}

#[test]
fn someone_elses_refreshes_do_not_restart_the_grace_period() {
    let mut engine = pinned(&json!({}), "Degraded");
    for _ in 0..5 {
        engine.pass(10);
        for request in [json!("normal"), json!(null)] {
            engine.patch(
                "web",
                &json!({"metadata": {"annotations": {"argocd.argoproj.io/refresh": request}}}),
            );
        }
    }
    engine.expect(Waiting, Reason::Degraded, "");
    engine.pass(10);
    engine.expect(Failed, Reason::Degraded, "");
}

#[test]
fn another_fault_gets_a_grace_period_of_its_own() {
    let apps = json!([{"name": "web", "revision": B, "refresh": "None"}]);
    let mut engine = pinned(&json!({"apps": apps}), "Degraded");
    engine.pass(50);
    let error = json!({"type": "InvalidSpecError", "message": "no such project"});
    engine.patch("web", &json!({"status": {"conditions": [error]}}));
    engine.pass(50);
    engine.expect(Waiting, Reason::InvalidApplication, "no such project");
    engine.pass(10);
    engine.expect(Failed, Reason::InvalidApplication, "no such project");
}

#[test]
fn a_sync_that_argo_cd_misses_is_nudged_a_few_times_and_not_sent_again() {
    let spec = json!({"apps": [{"name": "web", "revision": B, "refresh": "None", "sync": {}}]});
    let consent = json!({"metadata": {"annotations": {"argo-wait.dev/allow-sync-from": "*"}}});
    let mut engine = TestEngine::new(
        &wait(&spec),
        vec![patched(ready("web", git(), B), &consent)],
    );
    let [Command::Sync(_, order)] = &engine.syncs.clone()[..] else {
        panic!("{:?}", engine.syncs);
    };
    let Request::Sync { operation, .. } = &order.request else {
        panic!("{order:?}");
    };
    for _ in 0..60 {
        engine.patch(
            "web",
            &json!({"operation": operation, "status": {"operationState": null}}),
        );
        engine.pass(10);
    }
    engine.expect(Waiting, Reason::Syncing, "has not started it");
    let nudged = |write: &Request| matches!(write, Request::Nudge { .. });
    assert_eq!(Vec::from_iter(engine.writes.iter().map(nudged)), [true; 3]);
    assert_eq!(engine.syncs.len(), 1);
}

#[test]
fn a_refresh_that_argo_cd_misses_is_nudged_a_few_times() {
    let asked = json!({"metadata": {"annotations": {"argocd.argoproj.io/refresh": "normal"}}});
    let spec = json!({"apps": [{"name": "web", "revision": B}]});
    let mut engine = TestEngine::new(&wait(&spec), vec![patched(ready("web", git(), B), &asked)]);
    for _ in 0..60 {
        engine.pass(10);
        engine.patch("web", &json!({}));
    }
    engine.expect(Waiting, Reason::Refreshing, "application controller");
    assert!(
        matches!(
            engine.writes[..],
            [
                Request::Nudge { .. },
                Request::Nudge { .. },
                Request::Nudge { .. }
            ]
        ),
        "{:?}",
        engine.writes
    );
}

#[test]
fn the_late_reply_to_an_earlier_runs_refresh_proves_nothing() {
    let spec = json!({"apps": [{"name": "web"}]});
    let mut engine = TestEngine::new(&wait(&spec), vec![ready("web", git(), B)]);
    let rerun =
        json!({"metadata": {"generation": 2, "resourceVersion": "50"}, "spec": {"runID": "2"}});
    let (rerun, _) = Wait::parse(&patched(wait(&spec), &rerun).to_string()).unwrap();
    engine.feed(Input::Waits(
        None,
        WatchEvent::Applied((rerun, engine.status.clone()).into()),
    ));
    assert_eq!(engine.writes.len(), 2);

    let earlier = Command::Request(engine.writes[0].clone());
    engine.feed(Input::Answer(earlier, Ok(Reply::Version(Version(102)))));
    for request in [json!("normal"), json!(null)] {
        engine.patch(
            "web",
            &json!({"metadata": {"annotations": {"argocd.argoproj.io/refresh": request}}}),
        );
    }
    engine.expect(Waiting, Reason::Refreshing, "");
}

#[test]
fn a_pin_that_held_through_a_later_commit_can_still_be_superseded() {
    let app = patched(
        ready("web", git(), B),
        &json!({"status": {"sync": {"revision": A}}}),
    );
    let spec = json!({"apps": [{"name": "web", "revision": B, "refresh": "None"}]});
    let mut engine = TestEngine::new(&wait(&spec), vec![patched(app, &health("Progressing"))]);
    engine.expect(Waiting, Reason::Progressing, "");
    engine.patch("web", &ready("web", git(), C));
    engine.expect(Failed, Reason::Superseded, "replaced by ccccccc");
}

#[test]
fn a_leader_that_was_away_does_not_trust_that_its_sync_never_ran() {
    let spec = json!({"apps": [{"name": "web", "revision": B, "refresh": "None", "sync": {}}]});
    let mut engine = TestEngine::new(&wait(&spec), vec![ready("web", git(), B)]);
    let order = engine.syncs.pop().unwrap();
    engine.feed(Input::Answer(
        order,
        Err(Failure::new(Some(429), "too many requests")),
    ));
    engine.feed(Input::Leading(false));
    engine.patch(
        "web",
        &json!({"status": {"operationState": {"startedAt": "2026-01-01T00:00:30Z"}}}),
    );
    engine.feed(Input::Leading(true));
    engine.expect(Failed, Reason::SyncResultLost, "");
}

#[test]
fn a_break_behind_a_pending_refresh_restarts_the_stability_period() {
    let refresh =
        |value: Value| json!({"metadata": {"annotations": {"argocd.argoproj.io/refresh": value}}});
    let after = |unrest: &Value| {
        let mut engine = pinned(&json!({"stableFor": "30s"}), "Healthy");
        engine.pass(20);
        engine.patch("web", &refresh(json!("normal")));
        engine.patch("web", unrest);
        let mut calm = health("Healthy");
        calm["operation"] = Value::Null;
        engine.patch("web", &calm);
        engine.patch("web", &refresh(Value::Null));
        engine.pass(15);
        engine.status.phase
    };
    assert_eq!(after(&json!({})), Succeeded);
    assert_eq!(after(&health("Degraded")), Waiting);
    assert_eq!(after(&json!({"operation": {}})), Waiting);
}

#[test]
fn a_status_whose_reply_was_lost_is_still_its_own_after_a_later_one_was_sent() {
    let spec = json!({"apps": [{"name": "web", "revision": B, "sync": {}, "refresh": "None"}]});
    let unseen = patched(
        ready("web", git(), B),
        &json!({"status": {"reconciledAt": null}}),
    );
    let mut engine = TestEngine::new(&wait(&spec), vec![unseen]);
    engine.held_stores = Some(Vec::new());
    engine.patch(
        "web",
        &json!({"status": {"reconciledAt": "2026-01-01T00:01:00Z"}}),
    );
    let intent = engine.held_stores.as_mut().unwrap().pop().unwrap();
    let Command::Store { status, .. } = intent.clone() else {
        panic!("{intent:?}");
    };
    assert!(status.targets[0].sync.is_some(), "{status:#?}");
    engine.feed(Input::Answer(intent, Err(Failure::new(None, "no answer"))));
    engine.patch(
        "web",
        &json!({"operation": {}, "status": {"operationState": null}}),
    );
    engine.pass(5);
    let later = engine.held_stores.take().unwrap().pop().unwrap();

    let stored = patched(
        wait(&spec),
        &json!({"metadata": {"resourceVersion": "50"}, "status": *status}),
    );
    let event = WatchEvent::Applied(Wait::parse(&stored.to_string()).unwrap().into());
    engine.feed(Input::Waits(None, event));
    engine.feed(Input::Answer(
        later,
        Err(Failure::new(Some(409), "modified")),
    ));

    engine.pass(5);
    engine.expect(Waiting, Reason::SyncQueued, "another operation");
}

#[test]
fn a_broken_watch_does_not_end_a_run_whose_sync_is_parked() {
    let spec = json!({"timeout": "1m", "apps": [{"name": "web", "revision": B, "refresh": "None", "sync": {}}]});
    let mut engine = TestEngine::new(&wait(&spec), vec![ready("web", git(), B)]);
    let Some(Command::Sync(_, order)) = engine.syncs.pop() else {
        panic!("{:#?}", engine.status);
    };
    let Request::Sync { operation, .. } = order.request else {
        panic!("{order:?}");
    };
    let state =
        json!({"phase": "Running", "message": "blocked by sync window", "operation": operation});
    engine.patch(
        "web",
        &json!({"operation": operation, "status": {"operationState": state}}),
    );
    engine.pass(62);
    engine.expect(Waiting, Reason::SyncWindow, "before it ends");

    engine.feed(watch(WatchState::Broken(Failure::new(
        None,
        "connection reset",
    ))));

    engine.pass(10);
    engine.expect(Waiting, Reason::SyncWindow, "before it ends");
    engine.pass(30);
    engine.expect(
        Failed,
        Reason::TimedOut,
        "may still be waiting for a window",
    );
}

#[test]
fn a_skip_does_not_make_the_run_forget_that_its_sync_was_rejected() {
    let web = json!({"name": "web", "revision": B, "refresh": "None", "sync": {}});
    let spec = json!({"apps": [web, {"name": "other"}]});
    let mut engine = TestEngine::new(&wait(&spec), vec![ready("web", git(), B)]);
    let order = engine.syncs.pop().unwrap();
    engine.feed(Input::Answer(
        order,
        Err(Failure::new(Some(409), "modified")),
    ));
    let skip = json!({"resourceVersion": "50", "annotations": {"argo-wait.dev/skip": "1:other"}});
    let skipped = patched(
        wait(&spec),
        &json!({"metadata": skip, "status": engine.status}),
    );
    let event = WatchEvent::Applied(Wait::parse(&skipped.to_string()).unwrap().into());
    engine.feed(Input::Waits(None, event));

    engine.patch(
        "web",
        &json!({"operation": {}, "status": {"operationState": null}}),
    );

    engine.pass(2);
    assert_eq!(engine.status.skipped, 1);
    engine.expect(Waiting, Reason::SyncQueued, "another operation");
}
