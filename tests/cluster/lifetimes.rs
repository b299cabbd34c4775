//! A wait outside its run: before a controller sees it, between two shards, and at its TTL.

use jiff::{SignedDuration, Timestamp};
use testbed::manifests::{config_map, deployment};
use testbed::{Kind, Scenario, Wait, eventually, json};

use crate::fixtures::{app_with_hook, scenario_with_all_health, unsynced_app};
use crate::{BINARY, scenario};

fn note_of(s: &Scenario, reason: &str) -> String {
    let event = eventually(&format!("the Event {reason}"), || {
        let events = s.list(Kind::new("v1", "Event"));
        events.into_iter().find(|event| event["reason"] == reason)
    });
    event["message"].to_string()
}

#[test]
fn a_wait_whose_timeout_passed_while_no_controller_ran_syncs_nothing() {
    let s = scenario();
    let controller = s.own_controller(BINARY);
    let app = unsynced_app(&s, "web");
    let late = s.wait(json!({"apps": [{"name": app, "sync": {}}], "timeout": "2s"}));
    let created = late.get()["metadata"]["creationTimestamp"].take();
    let created: Timestamp = serde_json::from_value(created).unwrap();
    eventually(
        "its timeout to pass, beyond the rounding of timestamps",
        || (Timestamp::now() > created + SignedDuration::from_secs(5)).then_some(()),
    );

    let _controller = controller.start();

    late.fails("TimedOut")
        .mentions("before a controller saw it");
    assert!(app.operations().is_empty());
    late.edit(json!({"attempt": 1, "timeout": "5m"}));
    late.succeeds();
}

/// Waits until the clock is this far past the wait's last write. Its timestamps have whole seconds.
fn ages(wait: &Wait, seconds: i64) {
    let entries = wait.get()["metadata"]["managedFields"].take();
    let times = entries.as_array().unwrap().iter();
    let times = times.map(|entry| {
        entry["time"]
            .as_str()
            .unwrap()
            .parse::<Timestamp>()
            .unwrap()
    });
    let end = times.max().unwrap() + SignedDuration::from_secs(seconds);
    eventually("the wait to age", || (Timestamp::now() > end).then_some(()));
}

#[test]
fn a_reuse_or_retry_whose_timeout_passed_while_no_controller_ran_syncs_nothing() {
    let s = scenario();
    let app = unsynced_app(&s, "web");
    let controller = s.own_controller(BINARY).start();
    let wait = s.wait(json!({"apps": [{"name": app, "sync": {}}], "runID": "one"}));
    wait.succeeds();
    drop(controller);

    for edit in [
        json!({"runID": "two", "timeout": "3s"}),
        json!({"attempt": 1}),
    ] {
        ages(&wait, 1);
        wait.edit(edit);
        ages(&wait, 6);
        let _controller = s.own_controller(BINARY).start();

        wait.fails("TimedOut")
            .mentions("before a controller saw it");
        assert_eq!(app.operations().len(), 1);
    }

    // The API server does not date an edit that only removes fields.
    wait.edit(json!({"runID": null}));
    let _controller = s.own_controller(BINARY).start();
    eventually("a sync", || (app.operations().len() == 2).then_some(()));
}

#[test]
fn a_wait_that_argo_cd_keeps_in_git_outlives_its_ttl_and_syncs_once() {
    let s = scenario();
    let app = unsynced_app(&s, "web");
    let spec = json!({"apps": [{"name": app, "sync": {}}], "ttlSecondsAfterFinished": 10});
    let manifest = s.wait_manifest(spec);
    let wait = Wait(s.object(Kind::WAIT, manifest["metadata"]["name"].as_str().unwrap()));
    s.push("release", &[manifest]);
    let healing = json!({"syncPolicy": {"automated": {"selfHeal": true}}});
    s.app("release").spec(healing).create();
    let outcome = wait.succeeds();
    s.push("web", &[config_map("web", "untested")]);

    assert!(note_of(&s, "TTLIgnored").contains("annotation argocd.argoproj.io/tracking-id"));

    assert_eq!((wait.status(), app.operations().len()), (outcome, 1));
}

#[test]
fn two_shards_that_match_one_wait_say_so_and_do_not_fight_over_it() {
    let s = scenario();
    let shard = |name: &str, diagnose: &str| {
        let flags = [
            "--leader-elect",
            "--lease-namespace",
            &s.namespace,
            "--lease-name",
            name,
        ];
        s.own_controller(BINARY)
            .args(flags)
            .args([diagnose])
            .start()
    };
    let shards = [
        shard("left", "--diagnose=true"),
        shard("right", "--diagnose=false"),
    ];
    for shard in &shards {
        crate::operations::reads(shard, "argo_wait_leader", 1.0);
    }
    s.push("web", &[deployment("web", "v1")]);
    let app = s.app("web").auto_sync().create();
    let wait = s.wait(json!({"apps": [{"name": app}]}));
    let history = wait.record();
    s.deployment("web").loses_pods("v1");
    wait.blocks_on("Progressing");

    let note = note_of(&s, "ShardsOverlap");
    for name in ["left", "right"] {
        assert!(note.contains(&format!("{}/{name}", s.namespace)), "{note}");
    }
    wait.edit(json!({"timeout": "5s"}));
    wait.fails("TimedOut");

    let versions = history.versions();
    assert!(versions.len() < 15, "{} versions", versions.len());
    assert!(
        shards
            .iter()
            .any(|shard| shard.log().contains("ShardsOverlap"))
    );
}

#[test]
fn a_wait_whose_workflow_was_terminated_starts_no_further_sync() {
    for (shutdown, reason, syncs) in [("Terminate", "Cancelled", 0), ("Stop", "Ready", 1)] {
        // With this CRD, a garbage collector would delete the waits of every Workflow that is played.
        let s = scenario_with_all_health();
        s.cluster.install_crd(Kind::WORKFLOW);
        let workflow = s.apply(json!({
            "apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "metadata": {"name": "release"},
        }));
        let (backend, frontend) = (app_with_hook(&s, "backend"), unsynced_app(&s, "frontend"));
        let mut manifest = s.wait_manifest(json!({"apps": [
            {"name": backend, "sync": {}},
            {"name": frontend, "sync": {}, "dependsOn": [backend]},
        ]}));
        manifest["metadata"]["ownerReferences"] = json!([{
            "apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "name": "release",
            "uid": workflow.get()["metadata"]["uid"], "controller": true,
        }]);
        let wait = testbed::Wait(s.apply(manifest));
        s.job("backend-hook").starts();

        workflow.patch(json!({"spec": {"shutdown": shutdown}}));
        s.job("backend-hook").completes();

        wait.until("has ended", |wait| wait["status"]["reason"] == reason);
        assert_eq!(frontend.operations().len(), syncs);
    }
}
