//! Many waits on one engine: none starves another, and none takes the others' memory.

use std::{num::NonZeroU32, time::Duration};

use argo_wait::{
    cache::{Reply, Request},
    crd::{
        Phase::{Failed, Succeeded, Waiting},
        Reason,
    },
    driver::{Command, Input, Limits, Settings},
};
use serde_json::{Value, json};

use crate::{
    engine::TestEngine,
    fixtures::{A, START, git, patched, ready, settings, wait},
};

fn app(index: usize, health: &str) -> Value {
    let patch =
        json!({"metadata": {"labels": {"team": "shop"}}, "status": {"health": {"status": health}}});
    patched(ready(&format!("app-{index}"), git(), A), &patch)
}

fn refresh(request: Option<&str>) -> Value {
    json!({"metadata": {"annotations": {"argocd.argoproj.io/refresh": request}}})
}

/// So many targets, each of which selects every app at its revision.
fn selectors(count: usize) -> Value {
    let target = |id| json!({"id": format!("all-{id}"), "selector": {"matchLabels": {"team": "shop"}}, "revision": A});
    json!({"apps": Vec::from_iter((0..count).map(target))})
}

fn limited(limits: Limits, apps: Vec<Value>, spec: &Value) -> TestEngine {
    let mut engine = TestEngine::empty(Settings {
        limits,
        ..settings()
    });
    engine.list_apps(apps);
    engine.list_wait(&wait(spec));
    engine
}

#[test]
fn a_later_refresh_does_not_undo_a_member_that_has_passed() {
    let apps = vec![app(0, "Healthy"), app(1, "Progressing")];
    let mut engine = TestEngine::new(&wait(&selectors(1)), apps);
    engine.patch("app-0", &refresh(Some("normal")));
    engine.patch(
        "app-1",
        &json!({"status": {"health": {"status": "Healthy"}}}),
    );
    engine.expect(Succeeded, Reason::Ready, "all 2 are ready");
}

#[test]
fn a_refresh_that_was_pending_before_a_member_passed_is_waited_for() {
    let apps = vec![patched(app(0, "Healthy"), &refresh(Some("hard")))];
    let mut engine = TestEngine::new(&wait(&selectors(1)), apps);
    engine.patch(
        "app-0",
        &json!({"metadata": {"labels": {"other": "label"}}}),
    );
    engine.pass(2);
    engine.expect(Waiting, Reason::Refreshing, "app-0");
    engine.patch("app-0", &refresh(None));
    engine.expect(Succeeded, Reason::Ready, "");
}

/// How long an unpinned selector takes, by the engine's clock, if Argo CD answers after a second.
fn time_to_pass(has_later_waits: bool) -> Duration {
    let spec = json!({"apps": [{"id": "all", "selector": {"matchLabels": {"team": "shop"}}}]});
    let mut engine = TestEngine::empty(Settings {
        refresh_rate: NonZeroU32::new(4).unwrap(),
        ..settings()
    });
    engine.list_apps((0..40).map(|index| app(index, "Healthy")).collect());
    engine.list_wait(&wait(&spec));
    let mut asked = Vec::<String>::new();
    for second in 1..120 {
        for name in std::mem::take(&mut asked) {
            let compared = json!({"status": {"reconciledAt": engine.now}});
            engine.patch(&name, &patched(refresh(None), &compared));
        }
        if let Some(end) = engine.statuses["gate"].finished_at {
            assert_eq!(engine.statuses["gate"].phase, Succeeded);
            return end.duration_since(START).unsigned_abs();
        }
        for request in std::mem::take(&mut engine.writes) {
            if let Request::Refresh { key, .. } = &request {
                asked.push(key.name().to_owned());
                let version = engine.patch(key.name(), &refresh(Some("normal")));
                let reply = Ok(Reply::Version(version));
                engine.feed(Input::Answer(Command::Request(request), reply));
            }
        }
        if has_later_waits {
            engine.add_wait(&format!("later-{second}"), &spec);
        }
        engine.pass(1);
    }
    panic!("starved: {:?}", engine.statuses["gate"]);
}

#[test]
fn later_waits_at_most_double_the_time_of_the_oldest() {
    let [alone, crowded] = [false, true].map(time_to_pass);
    assert!(
        alone < crowded && crowded <= 2 * alone,
        "{alone:?}, {crowded:?}"
    );
}

#[test]
fn a_wait_for_one_app_does_not_queue_behind_a_fleet_that_has_it_too() {
    let all = json!({"apps": [{"id": "all", "selector": {"matchLabels": {"team": "shop"}}}]});
    let mut engine = TestEngine::new(
        &wait(&all),
        (0..100).map(|index| app(index, "Healthy")).collect(),
    );
    engine.add_wait("one", &json!({"apps": [{"name": "app-99"}]}));
    engine.pass(1);
    let is_last = |request: &Request| matches!(request, Request::Refresh { key, .. } if key.name() == "app-99");
    assert!(engine.writes.len() < 100 && engine.writes.iter().any(is_last));
}

#[test]
fn an_app_that_joins_a_selector_late_must_hold_for_the_whole_period() {
    let spec = patched(selectors(1), &json!({"stableFor": "30s"}));
    let late = patched(app(1, "Healthy"), &json!({"metadata": {"labels": null}}));
    let mut engine = TestEngine::new(&wait(&spec), vec![app(0, "Healthy"), late]);
    engine.pass(25);
    engine.patch("app-1", &json!({"metadata": {"labels": {"team": "shop"}}}));
    engine.pass(29);
    engine.expect(Waiting, Reason::Stabilizing, "all 2 are ready");
    engine.pass(2);
    engine.expect(Succeeded, Reason::Ready, "all 2 are ready");
}

#[test]
fn past_the_limit_of_members_only_the_largest_wait_fails() {
    let limits = Limits {
        members: 45,
        ..Limits::default()
    };
    let apps = (0..11).map(|index| app(index, "Progressing")).collect();
    let mut engine = limited(limits, apps, &selectors(3));
    engine.add_wait("small", &selectors(1));
    engine.pass(1);
    engine.expect(Waiting, Reason::Progressing, "");
    assert_eq!(engine.engine.open_runs(), 2);

    engine.add_wait("last", &selectors(1));
    engine.add_wait("alone", &selectors(5));
    engine.add_wait("after", &selectors(2));
    engine.pass(1);
    for (name, phase, reason) in [
        ("gate", Failed, Reason::TooLarge),
        ("small", Waiting, Reason::Progressing),
        ("last", Waiting, Reason::Progressing),
        ("alone", Failed, Reason::TooLarge),
        ("after", Waiting, Reason::Progressing),
    ] {
        let status = &engine.statuses[name];
        assert_eq!(
            (status.phase, status.reason),
            (phase, Some(reason)),
            "{name}"
        );
    }
    assert!(engine.statuses["gate"].message.contains("over 45 members"));
}

#[test]
fn a_wait_that_was_compressed_carries_on_without_a_write_or_a_read() {
    let limits = Limits {
        unpacked_waits: 1,
        ..Limits::default()
    };
    let spec = json!({"apps": [{"name": "app-0", "revision": A}]});
    let mut engine = limited(limits, vec![app(0, "Progressing")], &spec);
    engine.add_wait("second", &spec);
    engine.add_wait("brief", &patched(spec, &json!({"timeout": "10s"})));
    engine.pass(1);
    let before = (engine.stores, engine.reads);
    engine.patch(
        "app-0",
        &json!({"status": {"reconciledAt": "2026-01-01T00:02:00Z"}}),
    );
    engine.pass(2);
    assert_eq!((engine.stores, engine.reads), before);

    engine.pass(10);
    engine.patch(
        "app-0",
        &json!({"status": {"health": {"status": "Healthy"}}}),
    );
    let phases = ["gate", "second", "brief"].map(|name| engine.statuses[name].phase);
    assert_eq!(phases, [Succeeded, Succeeded, Failed]);
}
