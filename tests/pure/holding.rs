//! Targets that need not hold at the end, because a dependent takes their object further.

use argo_wait::{
    cache::{WatchEvent, WatchScope},
    crd::{Phase::*, Reason},
    driver::{Input, Settings},
    objects::{Kind, Version},
};
use serde_json::{Value, json};

use crate::{
    engine::TestEngine,
    fixtures::{B, C, START, apps, git, open_wait, patched, ready, settings, wait},
};

fn app_of(name: &str, kind: &str, namespace: &str, resource: &str) -> Value {
    let resource = json!({"group": "argoproj.io", "kind": kind, "namespace": namespace, "name": resource, "status": "Synced"});
    let more = json!({"metadata": {"labels": {"app": name}}, "status": {"resources": [resource]}});
    patched(ready(name, git(), B), &more)
}

/// A restart after the Rollout `web` has passed at its pause and gone, with Applications listed last.
fn restart_before(dependent: &Value) -> TestEngine {
    restart_with(None, dependent)
}

fn restart_with(namesake: Option<Value>, dependent: &Value) -> TestEngine {
    let app = json!({"id": "live", "refresh": "None", "dependsOn": ["web"]});
    let spec = json!({
        "failureGracePeriod": "0s",
        "apps": [patched(app, dependent)], "rollouts": [{"name": "web", "until": "Paused"}],
    });
    let targets = json!([
        {"id": "live", "kind": "Application", "phase": "Waiting"},
        {"id": "web", "kind": "Rollout", "phase": "Succeeded", "reason": "Ready", "passedAt": START, "seen": {"uid": "uid-web"}},
    ]);
    let rollouts = WatchScope::of(Kind::Rollout, None);
    let mut engine = TestEngine::empty(Settings {
        watches: vec![apps(), rollouts.clone()],
        ..settings()
    });
    let listed = match namesake.map(|json| engine.put_unseen(Kind::Rollout, json)) {
        Some(Input::Objects(_, WatchEvent::Applied(object))) => vec![object],
        _ => Vec::new(),
    };
    let version = Version(100 + listed.len() as u64);
    engine.feed(Input::Objects(
        rollouts,
        WatchEvent::Listed(listed, version),
    ));
    engine.list_wait(&open_wait(&spec, &targets));
    assert_eq!((engine.reads, engine.status.phase), (1, Waiting));

    engine.list_apps(vec![
        app_of("root", "Application", "argocd", "shop"),
        app_of("shop", "Rollout", "team", "web"),
    ]);
    engine
}

#[test]
fn a_pause_is_handed_on_to_whatever_covers_its_app() {
    for dependent in [
        json!({"name": "shop"}),
        json!({"name": "root", "recursive": true}),
        json!({"selector": {"matchLabels": {"app": "shop"}}}),
    ] {
        restart_before(&dependent).expect(Succeeded, Reason::Ready, "all 2 targets hold");
    }
}

#[test]
fn a_pause_must_hold_for_a_dependent_that_does_not_cover_its_app() {
    for dependent in [
        json!({"name": "root"}),
        json!({"name": "root", "recursive": true, "ignoreResources": [{"name": "shop"}]}),
        json!({"name": "root", "recursive": true, "ignoreResources": [{"kind": "Rollout"}]}),
        json!({"selector": {"matchLabels": {"app": "root"}}}),
    ] {
        restart_before(&dependent).expect(Failed, Reason::Deleted, "web was deleted");
    }
}

/// The Rollout has been replaced by one that this app tracks.
fn restart_tracked_by(app: &str, tree: &Value) -> TestEngine {
    let id = format!("{app}:argoproj.io/Rollout:team/web");
    let mark = json!({"argocd.argoproj.io/tracking-id": id});
    let namesake = json!({"metadata": {"namespace": "team", "name": "web", "uid": "another", "annotations": mark}});
    restart_with(Some(namesake), &patched(json!({"recursive": true}), tree))
}

#[test]
fn a_tree_that_cannot_reach_a_rollouts_app_does_not_hide_its_failure() {
    let absent = json!({"name": "absent"});
    restart_tracked_by("shop", &absent).expect(Failed, Reason::Deleted, "created again");
    assert_eq!(restart_tracked_by("unknown", &absent).status.phase, Waiting);
}

#[test]
fn an_incomplete_tree_does_not_hide_the_failure_of_what_its_filters_leave_out() {
    let stuck = json!({"name": "shop", "revision": C});
    assert_eq!(restart_tracked_by("shop", &stuck).status.phase, Waiting);
    for filter in [
        json!({"resources": [{"kind": "Deployment"}]}),
        json!({"ignoreResources": [{"name": "web"}]}),
    ] {
        let engine = restart_tracked_by("shop", &patched(stuck.clone(), &filter));
        engine.expect(Failed, Reason::Deleted, "created again");
    }
}

#[test]
fn a_suspended_app_is_handed_on_to_its_tree() {
    let health = |status: &str| json!({"status": {"health": {"status": status}}});
    let spec = json!({"apps": [
        {"name": "shop", "healthStatus": "Suspended", "refresh": "None"},
        {"name": "root", "recursive": true, "refresh": "None", "dependsOn": ["shop"]},
    ]});
    let shop = patched(ready("shop", git(), B), &health("Suspended"));
    let mut engine = TestEngine::new(
        &wait(&spec),
        vec![app_of("root", "Application", "argocd", "shop"), shop],
    );
    engine.pass(1);
    engine.expect(Waiting, Reason::Unhealthy, "root > shop: Suspended");
    engine.patch("shop", &health("Healthy"));
    engine.expect(Succeeded, Reason::Ready, "all 2 targets hold");
}

#[test]
fn an_app_that_may_be_healthy_keeps_its_pin_beside_its_tree() {
    let spec = json!({"healthStatus": "HealthyOrSuspended", "apps": [
        {"name": "shop", "revision": B, "refresh": "None"},
        {"name": "root", "recursive": true, "refresh": "None", "dependsOn": ["shop"]},
    ]});
    let busy = json!({"operation": {}});
    let root = patched(app_of("root", "Application", "argocd", "shop"), &busy);
    let mut engine = TestEngine::new(&wait(&spec), vec![root, ready("shop", git(), B)]);
    engine.pass(1);
    engine.expect(Waiting, Reason::Syncing, "root: a sync is requested");
    engine.patch("shop", &ready("shop", git(), C));
    engine.expect(Failed, Reason::Superseded, "shop");
}

fn labelled(name: &str, generation: &str) -> Value {
    let labels = json!({"metadata": {"labels": {"generation": generation}}});
    patched(ready(name, git(), B), &labels)
}

/// Waits for `first` to be ready, and then for the old generation to go.
fn before_a_deletion(first: &Value) -> Value {
    let selector = json!({"matchLabels": {"generation": "old"}});
    let gone = json!({"id": "gone", "selector": selector, "until": "Deleted", "dependsOn": ["up"]});
    let first = patched(json!({"id": "up", "revision": B}), first);
    wait(&json!({"apps": [first, gone]}))
}

#[test]
fn a_selectors_deletion_excuses_only_the_apps_that_it_matched() {
    for (generation, restarts) in [("old", false), ("old", true), ("new", false), ("new", true)] {
        let spec = before_a_deletion(&json!({"name": "web"}));
        let apps = vec![labelled("web", "new"), labelled("db", "old")];
        let mut engine = TestEngine::new(&spec, apps);
        engine.expect(Waiting, Reason::NotDeleted, "db");

        engine.patch(
            "web",
            &json!({"metadata": {"labels": {"generation": generation}}}),
        );
        engine.delete("web");
        engine.pass(2);
        if restarts {
            engine = engine.restarted(&spec);
        }
        engine.delete("db");
        engine.pass(120);

        match generation {
            "old" => engine.expect(Succeeded, Reason::Ready, ""),
            _ => engine.expect(Failed, Reason::Deleted, "web was deleted"),
        }
    }
}

#[test]
fn a_selector_may_lose_the_matches_that_a_dependent_waits_to_see_deleted() {
    let old = json!({"matchLabels": {"generation": "old"}});
    let any = json!({"matchExpressions": [{"key": "generation", "operator": "Exists"}]});
    for (selector, restarts) in [(&old, false), (&old, true), (&any, false)] {
        let spec = before_a_deletion(&json!({"selector": selector, "minCount": 2}));
        let apps = vec![labelled("web", "old"), labelled("db", "old")];
        let mut engine = TestEngine::new(&spec, apps);

        engine.delete("web");
        engine.pass(2);
        if restarts {
            engine = engine.restarted(&spec);
        }
        engine.expect(Waiting, Reason::NotDeleted, "db");
        engine.delete("db");
        engine.pass(2);

        engine.expect(Succeeded, Reason::Ready, "");
    }
}

#[test]
fn a_selector_keeps_its_count_beside_the_deletion_of_other_apps() {
    let spec = before_a_deletion(&json!({"selector": {"matchLabels": {"generation": "new"}}}));
    let mut engine = TestEngine::new(&spec, vec![labelled("web", "new"), labelled("db", "old")]);

    engine.delete("web");
    engine.delete("db");
    engine.pass(2);

    engine.expect(Waiting, Reason::NoMatch, "waiting for at least 1");
}

#[test]
fn a_deletion_of_something_else_excuses_no_match_of_a_selector() {
    let new = json!({"selector": {"matchLabels": {"generation": "new"}}, "revision": B});
    let mut spec = before_a_deletion(&patched(new.clone(), &json!({"minCount": 2})));
    let next = patched(new, &json!({"id": "next", "dependsOn": ["up"]}));
    spec["spec"]["apps"].as_array_mut().unwrap().push(next);
    let apps = [("web", "new"), ("cart", "new"), ("db", "old")];
    let mut engine = TestEngine::new(&spec, apps.map(|(name, it)| labelled(name, it)).into());

    engine.delete("web");
    engine.delete("db");
    engine.pass(2);

    engine.expect(Waiting, Reason::NoMatch, "waiting for at least 2");
}

#[test]
fn a_deletion_goes_by_the_labels_that_an_app_had_last() {
    let spec = before_a_deletion(&json!({"name": "web"}));
    for (labels, phase) in [(["new", "old"], Succeeded), (["old", "new"], Failed)] {
        let apps = |generation| vec![labelled("web", generation), labelled("db", "old")];
        let mut engine = TestEngine::new(&spec, apps("new"));
        labels.into_iter().for_each(|it| engine.list_apps(apps(it)));

        engine.delete("web");
        engine.delete("db");
        engine.pass(120);

        assert_eq!(engine.status.phase, phase, "{}", engine.status.message);
    }
}

#[test]
fn a_child_may_go_with_its_tree_before_the_deletion_is_waited_for() {
    let mut spec = before_a_deletion(&json!({"name": "web"}));
    let targets = spec["spec"]["apps"].as_array_mut().unwrap();
    targets[1] = patched(
        targets[1].take(),
        &json!({"recursive": true, "dependsOn": ["up", "slow"]}),
    );
    targets.push(json!({"name": "slow", "revision": B}));
    let health = |health: &str| json!({"status": {"health": {"status": health}}});
    let mark = json!({"argocd.argoproj.io/tracking-id": "root:argoproj.io/Application:argocd/web"});
    let apps = vec![
        labelled("root", "old"),
        patched(
            ready("web", git(), B),
            &json!({"metadata": {"annotations": mark}}),
        ),
        patched(ready("slow", git(), B), &health("Progressing")),
    ];
    let mut engine = TestEngine::new(&spec, apps);

    engine.delete("web");
    engine.delete("root");
    engine.pass(120);
    engine.patch("slow", &health("Healthy"));
    engine.pass(2);

    engine.expect(Succeeded, Reason::Ready, "");
}
