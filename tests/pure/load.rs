//! Many waits on one engine: none starves another, and none takes the others' memory.

use std::{num::NonZeroU32, time::Duration};

use argo_wait::{
    api::{
        Phase::{Failed, Succeeded, Waiting},
        Reason,
    },
    cache::{Failure, Reply, Request},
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
    let target = |id| json!({"id": format!("all-{id}"), "selector": {"matchLabels": {"team": "shop"}}, "revision": A, "refresh": "None"});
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
fn past_the_limit_of_members_only_the_largest_wait_of_a_namespace_fails() {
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

fn wait_of(namespace: &str, index: usize, spec: &Value) -> Value {
    let name = format!("{namespace}-{index}");
    let metadata = json!({"namespace": namespace, "uid": name, "name": name});
    patched(wait(spec), &json!({"metadata": metadata}))
}

/// How many of a namespace's waits are open, and how many were refused as too large.
fn outcomes(engine: &TestEngine, namespace: &str) -> (usize, usize) {
    let own = || (engine.statuses.iter()).filter(|(name, _)| name.starts_with(namespace));
    let refused = own().filter(|(_, it)| it.reason == Some(Reason::TooLarge));
    (
        own().filter(|(_, it)| it.phase == Waiting).count(),
        refused.count(),
    )
}

fn eleven_apps(limits: Limits) -> TestEngine {
    let mut engine = TestEngine::empty(Settings {
        limits,
        ..settings()
    });
    engine.list_apps((0..11).map(|index| app(index, "Progressing")).collect());
    engine
}

#[test]
fn the_namespace_with_the_most_members_gives_way_to_a_larger_wait_of_another() {
    for is_last in [false, true] {
        let mut engine = eleven_apps(Limits {
            members: 100,
            ..Limits::default()
        });
        engine.list_waits(&[], 0);
        let mut waits = Vec::from_iter((0..12).map(|index| wait_of("a", index, &selectors(1))));
        waits.insert(if is_last { 12 } else { 0 }, wait_of("b", 0, &selectors(3)));
        waits.iter().for_each(|wait| engine.put_wait(wait));
        engine.pass(2);

        assert_eq!(
            (outcomes(&engine, "a"), outcomes(&engine, "b")),
            ((7, 5), (1, 0))
        );
    }
}

const MIB: usize = 1 << 20;

/// A spec of about so many times 17 KB, for an app that is not ready.
fn bulky(targets: usize) -> Value {
    let images = vec!["x".repeat(500); 32];
    let target = |id| json!({"id": format!("t{id}"), "name": "app-0", "images": images});
    json!({"apps": Vec::from_iter((0..targets).map(target))})
}

/// Six times what fits in a MiB from `a`, and last a larger wait from `b`.
fn flood() -> Vec<Value> {
    let mut waits = Vec::from_iter((0..60).map(|index| wait_of("a", index, &bulky(5))));
    waits.push(wait_of("b", 0, &bulky(10)));
    waits
}

fn with_one_mib() -> TestEngine {
    eleven_apps(Limits {
        bytes: MIB,
        ..Limits::default()
    })
}

#[track_caller]
fn expect_that_only_a_gave_way(engine: &TestEngine) {
    let (open, refused) = outcomes(engine, "a");
    assert!(
        (5..10).contains(&open) && open + refused == 60,
        "{open}, {refused}"
    );
    assert_eq!(outcomes(engine, "b"), (1, 0));
    assert!(engine.engine.bytes_held() <= MIB);
}

#[test]
fn the_namespace_with_the_most_memory_gives_way() {
    let mut engine = with_one_mib();
    engine.list_waits(&[], 0);
    flood().iter().for_each(|wait| engine.put_wait(wait));
    engine.pass(2);

    expect_that_only_a_gave_way(&engine);
    let mut messages = engine.statuses.values().map(|status| &status.message);
    assert!(messages.any(|message| message.contains("--max-wait-memory")));
}

#[test]
fn waits_that_a_list_has_no_room_for_are_read() {
    let mut engine = with_one_mib();
    engine.list_waits(&flood(), MIB / 2);
    engine.pass(60);

    expect_that_only_a_gave_way(&engine);
}

#[test]
fn a_standby_stays_within_the_limit_and_runs_every_wait_once_it_leads() {
    let mut engine = with_one_mib();
    engine.feed(Input::Leading(false));
    engine.list_waits(&[], 0);
    flood().iter().for_each(|wait| engine.put_wait(wait));
    assert!((MIB..=MIB + MIB / 4).contains(&engine.engine.bytes_held()));

    engine.feed(Input::Leading(true));
    engine.pass(60);

    expect_that_only_a_gave_way(&engine);
}

#[test]
fn verdicts_that_cannot_be_stored_do_not_pile_up() {
    let mut engine = with_one_mib();
    engine.list_waits(&[], 0);
    engine.held_stores = Some(Vec::new());
    flood().iter().for_each(|wait| engine.put_wait(wait));
    engine.pass(5);
    assert!(engine.engine.bytes_held() <= MIB + MIB / 4);

    for store in engine.held_stores.take().unwrap() {
        engine.feed(Input::Answer(store, Err(Failure::new(Some(503), "busy"))));
    }
    engine.pass(60);

    expect_that_only_a_gave_way(&engine);
}
