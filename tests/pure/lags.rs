//! Replies that are lost, and watches that tell late.

use argo_wait::{
    api::{ApplicationWaitStatus, Phase::*, Reason},
    cache::{Failure, Reply, Request, Subscription, WatchEvent, WatchScope},
    driver::{Command, Input, Settings},
    objects::{Kind, Object, Version},
};
use serde_json::{Value, json};

use crate::{
    engine::TestEngine,
    fixtures::{A, B, C, apps, git, patched, ready, settings, wait},
};

fn app(name: &str, health: &str) -> Value {
    let patch =
        json!({"metadata": {"labels": {"team": "shop"}}, "status": {"health": {"status": health}}});
    patched(ready(name, git(), B), &patch)
}

#[test]
fn a_timeout_that_was_stored_without_a_reply_stands() {
    let gate = wait(
        &json!({"timeout": "10s", "apps": [{"name": "web", "revision": B, "refresh": "None"}]}),
    );
    let mut engine = TestEngine::new(&gate, vec![app("web", "Progressing")]);
    engine.held_stores = Some(Vec::new());
    engine.pass(9);
    let [store] = engine.held_stores.take().unwrap().try_into().unwrap();
    let Command::Store { status, .. } = &store else {
        panic!("{store:?} is no store");
    };
    assert_eq!(status.reason, Some(Reason::TimedOut));
    let (landed, stores) = (ApplicationWaitStatus::clone(status), engine.stores);

    engine.held_reads = Some(Vec::new());
    engine.feed(Input::Answer(store, Err(Failure::new(None, "no answer"))));
    engine.deliver(&gate, 50, &landed);
    engine.patch("web", &app("web", "Healthy"));
    for (read, reply) in engine.held_reads.take().unwrap() {
        engine.feed(Input::Answer(read, Ok(reply)));
    }
    engine.pass(20);

    assert_eq!(engine.stores, stores, "{:#?}", engine.status);
}

#[test]
fn writes_that_keep_failing_do_not_pile_up() {
    let mut engine = TestEngine::empty(settings());
    engine.held_stores = Some(Vec::new());
    engine.list_apps(vec![app("web", "Progressing")]);
    let spec = json!({"apps": [{"name": "web", "revision": B, "refresh": "None"}]});
    engine.list_wait(&wait(&spec));
    engine.add_wait("other", &spec);
    let [early, late] = [20, 100].map(|tries| {
        for _ in 0..tries {
            for store in engine.held_stores.replace(Vec::new()).unwrap() {
                let full = Failure::new(Some(500), "etcdserver: mvcc: database space exceeded");
                engine.feed(Input::Answer(store, Err(full)));
            }
            engine.pass(4);
        }
        format!("{:?}", engine.engine).len()
    });
    assert!(late < early + early / 4, "{early}, {late}");

    for store in engine.held_stores.take().unwrap() {
        engine.feed(Input::Answer(store, Err(Failure::new(Some(500), ""))));
    }
    engine.patch("web", &app("web", "Healthy"));
    engine.pass(4);
    let phases = ["gate", "other"].map(|name| engine.statuses[name].phase);
    assert_eq!(phases, [Succeeded; 2]);
}

#[test]
fn stable_for_does_not_end_before_a_stalled_watch_has_told_of_a_new_match() {
    for (until, listed, blocker) in [
        ("Ready", vec![app("web", "Healthy")], Reason::Degraded),
        ("Deleted", vec![], Reason::NotDeleted),
    ] {
        let all = json!({"id": "all", "selector": {"matchLabels": {"team": "shop"}}, "until": until, "refresh": "None"});
        let spec = json!({"stableFor": "30s", "apps": [all]});
        let mut engine = TestEngine::new(&wait(&spec), listed);
        let Input::Objects(_, owed) = engine.put_unseen(Kind::Application, app("new", "Degraded"))
        else {
            unreachable!()
        };

        engine.pass(32);
        assert_eq!(engine.status.phase, Waiting, "{:#?}", engine.status);

        engine.feed(Input::Objects(apps(), owed));
        engine.pass(2);
        engine.expect(Waiting, blocker, "new");
    }
}

#[test]
fn a_filter_that_names_a_rollout_is_judged_again_once_rollouts_are_listed() {
    let rollouts = WatchScope::of(Kind::Rollout, None);
    let mut engine = TestEngine::empty(Settings {
        watches: vec![apps(), rollouts.clone()],
        ..settings()
    });
    let entry = json!({"group": "argoproj.io", "kind": "Rollout", "namespace": "shop", "name": "web", "status": "OutOfSync"});
    let behind =
        json!({"status": {"sync": {"status": "OutOfSync", "revision": B}, "resources": [entry]}});
    engine.list_apps(vec![patched(ready("web", git(), A), &behind)]);
    let target = json!({"name": "web", "refresh": "None", "resources": [{"kind": "Rollout"}]});
    let gate = wait(&json!({"syncStatus": "Any", "apps": [target]}));
    engine.list_wait(&patched(gate, &json!({"metadata": {"namespace": "shop"}})));
    assert_eq!(engine.status.phase, Waiting);

    let rollout = json!({"metadata": {"namespace": "shop", "name": "web", "uid": "u", "resourceVersion": "101"}});
    engine.put_unseen(Kind::Rollout, rollout.clone());
    let rollout = patched(rollout, &json!({"metadata": {"resourceVersion": "102"}}));
    let listed = vec![Object::parse(Kind::Rollout, &rollout.to_string()).unwrap()];
    let listed = WatchEvent::Listed(listed, Version(102));
    engine.feed(Input::Objects(rollouts, listed));
    engine.pass(2);

    engine.expect(Succeeded, Reason::Ready, "");
}

#[test]
fn a_match_that_comes_back_counts_before_the_list_that_it_proves() {
    let all =
        json!({"id": "all", "selector": {"matchLabels": {"team": "shop"}}, "refresh": "None"});
    let spec = json!({"stableFor": "30s", "apps": [all]});
    let listed = vec![app("web", "Healthy"), app("db", "Healthy")];
    let mut engine = TestEngine::new(&wait(&spec), listed);
    engine.patch("db", &json!({"metadata": {"labels": {"team": "other"}}}));
    let Input::Objects(_, owed) = engine.put_unseen(Kind::Application, app("db", "Degraded"))
    else {
        unreachable!()
    };
    engine.pass(32);
    assert_eq!(engine.status.phase, Waiting);

    engine.feed(Input::Objects(apps(), owed));
    engine.pass(2);

    engine.expect(Waiting, Reason::Degraded, "db");
}

#[test]
fn a_break_behind_the_read_of_a_workload_ref_restarts_the_stability_period() {
    fn pods(name: &str) -> Value {
        let owner = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "name": "web", "uid": "uid-rollout", "controller": true});
        json!({
            "metadata": {
                "namespace": "team", "name": name, "uid": format!("uid-{name}"), "resourceVersion": "1", "generation": 1,
                "labels": {"rollouts-pod-template-hash": "1"}, "ownerReferences": [owner],
            },
            "spec": {"replicas": 1, "template": {"spec": {"containers": [{"image": "web:1"}]}}},
            "status": {"observedGeneration": 1, "replicas": 1, "availableReplicas": 1},
        })
    }
    fn rollout(phase: &str) -> Value {
        json!({
            "metadata": {"namespace": "team", "name": "web", "uid": "uid-rollout", "generation": 1},
            "spec": {"workloadRef": {"kind": "Deployment", "name": "web"}, "strategy": {"canary": {}}},
            "status": {
                "observedGeneration": "1", "workloadObservedGeneration": "1", "phase": phase, "currentPodHash": "1",
                "stableRS": "1", "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
            },
        })
    }
    fn put(engine: &mut TestEngine, kind: Kind, json: Value) {
        let Input::Objects(_, event) = engine.put_unseen(kind, json) else {
            unreachable!()
        };
        engine.feed(Input::Objects(WatchScope::of(kind, None), event));
    }
    fn answer_reads(engine: &mut TestEngine) {
        while let Some((read, mut reply)) = engine.held_reads.as_mut().unwrap().pop() {
            if let Command::Request(Request::Read {
                subscription: Subscription::Unwatched(_),
                ..
            }) = &read
            {
                let workload = Object::parse(Kind::Deployment, &pods("web").to_string());
                reply = Reply::Object(Box::new(workload.unwrap()));
            }
            engine.feed(Input::Answer(read, Ok(reply)));
        }
    }
    let scopes = [Kind::Rollout, Kind::ReplicaSet].map(|kind| WatchScope::of(kind, None));
    let mut settings = settings();
    settings.watches.extend(scopes.clone());
    let mut engine = TestEngine::empty(settings);
    engine.held_reads = Some(Vec::new());
    for scope in scopes {
        let empty = WatchEvent::Listed(vec![], Version(1));
        engine.feed(Input::Objects(scope, empty));
    }
    put(&mut engine, Kind::ReplicaSet, pods("web-1"));
    put(&mut engine, Kind::Rollout, rollout("Healthy"));
    let spec = json!({"stableFor": "30s", "rollouts": [{"name": "web"}]});
    engine.list_wait(&wait(&spec));
    answer_reads(&mut engine);
    engine.pass(25);
    engine.expect(Waiting, Reason::Stabilizing, "");

    // As from a watch that resumes.
    put(&mut engine, Kind::Rollout, rollout("Degraded"));
    put(&mut engine, Kind::Rollout, rollout("Healthy"));
    answer_reads(&mut engine);
    engine.pass(6);
    answer_reads(&mut engine);

    engine.expect(Waiting, Reason::Stabilizing, "");
}

/// The pin goes back to the version before a paused one, and the head reverts that again. So the last
/// comparison finds the paused Rollout Synced, and still says so once the pin's sync has replaced it.
#[test]
fn a_pause_that_was_compared_with_a_later_commit_counts_only_after_a_refresh() {
    let rollout = |fields: Value| {
        let id =
            json!({"group": "argoproj.io", "kind": "Rollout", "namespace": "shop", "name": "web"});
        json!([patched(id, &fields)])
    };
    let compared = |sync: &str, health: &str| {
        json!({"status": {
            "sync": {"status": sync, "revision": C}, "health": {"status": health}, "resourceHealthSource": null,
            "resources": rollout(json!({"status": sync, "health": {"status": health}})),
        }})
    };
    let operation = json!({"sync": {"revision": B}});
    let running = json!({"operation": operation, "phase": "Running", "finishedAt": null});
    let syncing = json!({"operation": operation, "status": {"operationState": running}});
    let app = patched(ready("web", git(), B), &syncing);
    let app = patched(app, &compared("Synced", "Suspended"));
    let result = json!({"resources": rollout(json!({"status": "Synced", "hookPhase": "Running"}))});
    let applied = json!({"status": {"operationState": {"syncResult": result}}});
    let target = json!({"name": "web", "revision": B, "healthStatus": "Suspended"});

    for (sync, health, phase) in [
        ("OutOfSync", "Progressing", Waiting),
        ("Synced", "Suspended", Succeeded),
    ] {
        let mut engine = TestEngine::new(&wait(&json!({"apps": [target]})), vec![app.clone()]);
        engine.serve_refreshes(10);

        engine.patch("web", &applied);
        engine.pass(2);
        assert_eq!(engine.status.phase, Waiting, "{}", engine.status.message);

        engine.patch("web", &compared(sync, health));
        engine.serve_refreshes(10);
        assert_eq!(engine.status.phase, phase, "{}", engine.status.message);
    }
}
