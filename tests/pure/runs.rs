//! Clocks, restarts and the cost of a run.

use argo_wait::{
    api::{Phase::*, Reason},
    argo::Version,
    driver::{Command, Input},
    run::Wait,
    world::{Failure, FeedEvent, FeedState, Reply, Request},
};
use serde_json::{Value, json};

use crate::{
    desk::Desk,
    fixtures::{A, B, C, apps, git, patched, ready, wait},
};

fn health(status: &str) -> Value {
    json!({"status": {"health": {"status": status}}})
}

fn pinned(clocks: &Value, status: &str) -> Desk {
    let spec = patched(json!({"apps": [{"name": "web", "revision": B}]}), clocks);
    Desk::new(
        &wait(&spec),
        vec![patched(ready("web", git(), B), &health(status))],
    )
}

fn watch(state: FeedState) -> Input {
    Input::Objects(apps(), FeedEvent::State(state))
}

/// The file is what the first release stored. It is never edited.
#[test]
fn an_open_run_of_the_first_release_carries_on() {
    let stored: Value = serde_json::from_str(include_str!("stored/v1alpha1.json")).unwrap();
    let (_, status) = Wait::parse(&stored.to_string()).unwrap();
    assert_eq!(json!(status), stored["status"]);

    let mut desk = Desk::new(
        &stored,
        vec![
            ready("db", git(), B),
            patched(ready("web", git(), B), &health("Degraded")),
        ],
    );
    desk.pass(28);
    assert_eq!(
        (desk.stores, desk.writes.len(), desk.syncs.len()),
        (0, 0, 0),
        "{:#?}",
        desk.status
    );
    desk.pass(1);
    desk.expect(Failed, Reason::Degraded, "web: Degraded");
}

#[test]
fn an_open_wait_costs_nothing_while_nothing_changes() {
    let mut desk = pinned(&json!({"timeout": "0s"}), "Progressing");
    desk.expect(Waiting, Reason::Progressing, "Deployment shop/web");
    let before = (desk.stores, desk.reads);
    desk.patch(
        "web",
        &json!({"status": {"reconciledAt": "2026-01-01T00:04:00Z"}}),
    );
    desk.pass(3600);
    assert_eq!(
        (desk.stores, desk.reads, desk.writes.len()),
        (before.0, before.1, 0)
    );
    assert_eq!(desk.engine.next_wake(), None);
}

#[test]
fn a_brief_break_restarts_the_stability_period() {
    let mut desk = pinned(&json!({"stableFor": "30s"}), "Healthy");
    desk.pass(20);
    desk.patch("web", &health("Progressing"));
    desk.patch("web", &health("Healthy"));
    desk.pass(29);
    desk.expect(Waiting, Reason::Stabilizing, "must hold for 30s");
    desk.pass(1);
    desk.expect(Succeeded, Reason::Ready, "");
}

#[test]
fn a_broken_watch_restarts_it_too_and_ends_as_cannot_observe() {
    let mut desk = pinned(&json!({"stableFor": "30s", "timeout": "2m"}), "Healthy");
    desk.feed(watch(FeedState::Broken(Failure::new(
        Some(403),
        "forbidden",
    ))));
    desk.pass(60);
    desk.expect(Waiting, Reason::CannotObserve, "allow get, list and watch");
    desk.feed(watch(FeedState::Live));
    desk.pass(29);
    desk.expect(Waiting, Reason::Stabilizing, "");
    desk.feed(watch(FeedState::Broken(Failure::new(
        None,
        "connection refused",
    ))));
    desk.pass(30);
    desk.expect(Failed, Reason::CannotObserve, "connection refused");
}

#[test]
fn someone_elses_refreshes_do_not_restart_the_grace_period() {
    let mut desk = pinned(&json!({}), "Degraded");
    for _ in 0..5 {
        desk.pass(10);
        for request in [json!("normal"), json!(null)] {
            desk.patch(
                "web",
                &json!({"metadata": {"annotations": {"argocd.argoproj.io/refresh": request}}}),
            );
        }
    }
    desk.expect(Waiting, Reason::Degraded, "");
    desk.pass(10);
    desk.expect(Failed, Reason::Degraded, "");
}

#[test]
fn another_fault_gets_a_grace_period_of_its_own() {
    let apps = json!([{"name": "web", "revision": B, "refresh": "None"}]);
    let mut desk = pinned(&json!({"apps": apps}), "Degraded");
    desk.pass(50);
    let error = json!({"type": "InvalidSpecError", "message": "no such project"});
    desk.patch("web", &json!({"status": {"conditions": [error]}}));
    desk.pass(50);
    desk.expect(Waiting, Reason::InvalidApplication, "no such project");
    desk.pass(10);
    desk.expect(Failed, Reason::InvalidApplication, "no such project");
}

#[test]
fn a_sync_that_argo_cd_misses_is_nudged_a_few_times_and_not_sent_again() {
    let spec = json!({"apps": [{"name": "web", "revision": B, "refresh": "None", "sync": {}}]});
    let consent = json!({"metadata": {"annotations": {"argo-wait.dev/allow-sync-from": "*"}}});
    let mut desk = Desk::new(
        &wait(&spec),
        vec![patched(ready("web", git(), B), &consent)],
    );
    let [Command::Sync(_, order)] = &desk.syncs.clone()[..] else {
        panic!("{:?}", desk.syncs);
    };
    let Request::Sync { operation, .. } = &order.request else {
        panic!("{order:?}");
    };
    for _ in 0..60 {
        desk.patch(
            "web",
            &json!({"operation": operation, "status": {"operationState": null}}),
        );
        desk.pass(10);
    }
    desk.expect(Waiting, Reason::Syncing, "has not started it");
    let nudged = |write: &Request| matches!(write, Request::Nudge { .. });
    assert_eq!(Vec::from_iter(desk.writes.iter().map(nudged)), [true; 3]);
    assert_eq!(desk.syncs.len(), 1);
}

#[test]
fn a_refresh_that_argo_cd_misses_is_nudged_a_few_times() {
    let mut desk = pinned(&json!({}), "Progressing");
    desk.patch(
        "web",
        &json!({"metadata": {"annotations": {"argocd.argoproj.io/refresh": "normal"}}}),
    );
    for _ in 0..60 {
        desk.pass(10);
        desk.patch("web", &json!({}));
    }
    desk.expect(Waiting, Reason::Refreshing, "application controller");
    assert!(
        matches!(
            desk.writes[..],
            [
                Request::Nudge { .. },
                Request::Nudge { .. },
                Request::Nudge { .. }
            ]
        ),
        "{:?}",
        desk.writes
    );
}

#[test]
fn the_manual_explains_every_reason() {
    let manual = include_str!("../../docs/reasons.md");
    let missing: Vec<_> = Reason::ALL
        .iter()
        .filter(|reason| !manual.contains(&format!("| `{reason}` |")))
        .collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn the_late_reply_to_an_earlier_runs_refresh_proves_nothing() {
    let spec = json!({"apps": [{"name": "web"}]});
    let mut desk = Desk::new(&wait(&spec), vec![ready("web", git(), B)]);
    let rerun =
        json!({"metadata": {"generation": 2, "resourceVersion": "50"}, "spec": {"runID": "2"}});
    let (rerun, _) = Wait::parse(&patched(wait(&spec), &rerun).to_string()).unwrap();
    desk.feed(Input::Waits(
        None,
        FeedEvent::Applied(Box::new((rerun, desk.status.clone()))),
    ));
    assert_eq!(desk.writes.len(), 2);

    let earlier = Command::Request(desk.writes[0].clone());
    desk.feed(Input::Answer(earlier, Ok(Reply::Version(Version(102)))));
    for request in [json!("normal"), json!(null)] {
        desk.patch(
            "web",
            &json!({"metadata": {"annotations": {"argocd.argoproj.io/refresh": request}}}),
        );
    }
    desk.expect(Waiting, Reason::Refreshing, "");
}

#[test]
fn a_pin_that_held_through_a_later_commit_can_still_be_superseded() {
    let app = patched(
        ready("web", git(), B),
        &json!({"status": {"sync": {"revision": A}}}),
    );
    let spec = json!({"apps": [{"name": "web", "revision": B, "refresh": "None"}]});
    let mut desk = Desk::new(&wait(&spec), vec![patched(app, &health("Progressing"))]);
    desk.expect(Waiting, Reason::Progressing, "");
    desk.patch("web", &ready("web", git(), C));
    desk.expect(Failed, Reason::Superseded, "replaced by ccccccc");
}

#[test]
fn a_leader_that_was_away_does_not_trust_that_its_sync_never_ran() {
    let spec = json!({"apps": [{"name": "web", "revision": B, "sync": {}}]});
    let mut desk = Desk::new(&wait(&spec), vec![ready("web", git(), B)]);
    let order = desk.syncs.pop().unwrap();
    desk.feed(Input::Answer(
        order,
        Err(Failure::new(Some(429), "too many requests")),
    ));
    desk.feed(Input::Leading(false));
    desk.patch(
        "web",
        &json!({"status": {"operationState": {"startedAt": "2026-01-01T00:00:30Z"}}}),
    );
    desk.feed(Input::Leading(true));
    desk.expect(Failed, Reason::SyncResultLost, "");
}
