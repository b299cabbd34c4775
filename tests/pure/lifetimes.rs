//! A wait outside its run: before a controller sees it, beside another shard, and once it has finished.

use std::time::Duration;

use argo_wait::{
    api::{Phase::*, Reason},
    driver::Remark,
};
use serde_json::{Value, json};

use crate::{
    engine::TestEngine,
    fixtures::{B, START, git, health, patched, ready, wait},
};

fn gate(fields: &Value, metadata: &Value) -> Value {
    let spec = patched(
        json!({"apps": [{"name": "web", "revision": B, "refresh": "None"}]}),
        fields,
    );
    patched(wait(&spec), &json!({"metadata": metadata}))
}

fn start(wait: &Value, state: &str) -> TestEngine {
    TestEngine::new(wait, vec![patched(ready("web", git(), B), &health(state))])
}

fn remarks(engine: &mut TestEngine) -> Vec<Remark> {
    let notices = engine.engine.take_notices();
    notices.into_iter().map(|notice| notice.remark).collect()
}

fn syncing_since(seconds: u64, timeout: &str) -> Value {
    let spec = json!({"apps": [{"name": "web", "revision": B, "refresh": "None", "sync": {}}], "timeout": timeout});
    gate(
        &spec,
        &json!({"creationTimestamp": START - Duration::from_secs(seconds)}),
    )
}

#[test]
fn a_wait_that_is_first_seen_after_its_timeout_starts_nothing_until_it_is_retried() {
    let late = syncing_since(6, "5s");
    let mut engine = start(&late, "Healthy");
    engine.expect(Failed, Reason::TimedOut, "before a controller saw it");
    assert_eq!(
        (engine.syncs.len(), engine.writes.len(), engine.reads),
        (0, 0, 0)
    );

    let retry = json!({"metadata": {"generation": 2}, "spec": {"attempt": 1}});
    engine.deliver(&patched(late, &retry), 50, &engine.status.clone());
    engine.next_sync("web");
}

#[test]
fn a_wait_runs_if_it_may_be_younger_than_its_timeout_or_has_none() {
    for (age, timeout) in [(5, "5s"), (86_400, "0s")] {
        start(&syncing_since(age, timeout), "Healthy").next_sync("web");
    }
}

/// An entry of `managedFields` for a part of the wait, written this many seconds ago.
fn entry(part: &str, age: u64) -> Value {
    let time = START - Duration::from_secs(age);
    let mut entry = json!({"time": time, "fieldsV1": {format!("f:{part}"): {}}});
    if part == "status" {
        entry["subresource"] = part.into();
    }
    entry
}

/// A wait that has timed out, and has then been edited.
fn edited(spec: &Value, entries: &Value) -> Value {
    let wait = syncing_since(100, "5s");
    let status = start(&wait, "Healthy").status;
    let metadata = json!({"generation": 2, "managedFields": entries});
    patched(
        wait,
        &json!({"metadata": metadata, "spec": spec, "status": status}),
    )
}

#[test]
fn an_edit_that_is_first_seen_after_its_timeout_starts_nothing_until_it_is_retried() {
    for edit in [json!({"runID": "two"}), json!({"attempt": 1})] {
        let late = edited(&edit, &json!([entry("spec", 6), entry("status", 90)]));
        let mut engine = start(&late, "Healthy");
        engine.expect(Failed, Reason::TimedOut, "before a controller saw it");
        assert_eq!(
            (engine.syncs.len(), engine.status.observed_generation),
            (0, 2)
        );

        let entries = [entry("spec", 0), entry("status", 1)];
        let metadata = json!({"generation": 3, "managedFields": entries});
        let retry = json!({"metadata": metadata, "spec": {"attempt": 2}});
        engine.deliver(&patched(late, &retry), 50, &engine.status.clone());
        engine.next_sync("web");
    }
}

#[test]
fn an_edit_runs_if_it_may_be_younger_than_its_timeout() {
    let status = || entry("status", 90);
    for entries in [
        json!([entry("spec", 5), status()]),
        json!([entry("spec", 60), entry("spec", 1), status()]),
        // As after an edit that only removed a field.
        json!([entry("spec", 100), status()]),
        json!([entry("spec", 90), status()]),
        json!([entry("spec", 100), entry("metadata", 60), status()]),
        // Entries can be cleared, or written by hand.
        json!(null),
        json!([entry("spec", 60)]),
        json!([entry("spec", 60), {"fieldsV1": {"f:spec": {}}}, status()]),
        json!([{"time": "soon"}]),
    ] {
        for edit in [json!({"runID": "two"}), json!({"attempt": 1})] {
            start(&edited(&edit, &entries), "Healthy").next_sync("web");
        }
    }
}

#[test]
fn an_edit_that_the_controller_sees_happen_runs_whatever_its_time() {
    let mut engine = start(&syncing_since(100, "5s"), "Healthy");
    let entries = json!([entry("spec", 60), entry("status", 90)]);
    let edit = edited(&json!({"runID": "two"}), &entries);
    engine.deliver(&edit, 50, &engine.status.clone());
    engine.next_sync("web");
}

#[test]
fn an_old_wait_that_no_controller_has_seen_is_dated_by_its_last_edit() {
    let edit = json!({"metadata": {"generation": 2, "managedFields": [entry("spec", 1)]}});
    start(&patched(syncing_since(100, "5s"), &edit), "Healthy").next_sync("web");
}

#[test]
fn a_finished_wait_is_not_held_and_still_takes_edits() {
    let wait = gate(&json!({}), &json!({}));
    let mut engine = start(&wait, "Healthy");
    engine.expect(Succeeded, Reason::Ready, "");
    assert_eq!(engine.engine.bytes_held(), 0);

    let edit = json!({"metadata": {"generation": 2}, "spec": {"ttlSecondsAfterFinished": 30}});
    engine.deliver(&patched(wait, &edit), 50, &engine.status.clone());
    assert_eq!(
        (
            engine.status.observed_generation,
            engine.engine.bytes_held()
        ),
        (2, 0)
    );
    engine.pass(29);
    assert!(engine.deleted.is_empty());
    engine.pass(2);
    assert_eq!(engine.deleted, ["gate"]);
}

#[test]
fn a_ttl_deletes_only_a_wait_that_nothing_would_create_again() {
    let tracked = |name: &str| {
        let id = format!("shop:argo-wait.dev/ApplicationWait:team/{name}");
        json!({"annotations": {"argocd.argoproj.io/tracking-id": id}})
    };
    let label = |name: &str| json!({"labels": {name: "shop"}});
    let with = |marks: Value, name: &str| patched(marks, &json!({"annotations": {name: "x"}}));
    let instance = || label("app.kubernetes.io/instance");
    let kustomized = || label("kustomize.toolkit.fluxcd.io/name");
    let released = || {
        with(
            label("helm.toolkit.fluxcd.io/name"),
            "meta.helm.sh/release-name",
        )
    };
    let common = Some("label app.kubernetes.io/instance suggests that Argo CD");
    let flux = Some("label kustomize.toolkit.fluxcd.io/name suggests that Flux");
    for (marks, why) in [
        (json!({}), None),
        (
            tracked("gate"),
            Some("annotation argocd.argoproj.io/tracking-id suggests that Argo CD"),
        ),
        (tracked("copied"), None),
        (with(tracked("gate"), "argocd.argoproj.io/hook"), None),
        (with(tracked("gate"), "helm.sh/hook"), None),
        (
            label("argocd.argoproj.io/instance"),
            Some("label argocd.argoproj.io/instance suggests that Argo CD"),
        ),
        (instance(), common),
        (
            patched(
                instance(),
                &json!({"labels": {"app.kubernetes.io/managed-by": "Helm"}}),
            ),
            common,
        ),
        (with(instance(), "meta.helm.sh/release-name"), None),
        (kustomized(), flux),
        (with(kustomized(), "argocd.argoproj.io/hook"), flux),
        (
            released(),
            Some("label helm.toolkit.fluxcd.io/name suggests that Flux"),
        ),
        (with(released(), "helm.sh/hook"), None),
    ] {
        let wait = gate(&json!({"ttlSecondsAfterFinished": 10}), &marks);
        let mut engine = start(&wait, "Healthy");
        engine.pass(60);

        match (&remarks(&mut engine)[..], why) {
            ([], None) => {}
            ([Remark::KeptInGit(keeper)], Some(why)) if keeper.explanation().contains(why) => {}
            (remarks, _) => panic!("{marks} gave {remarks:?}"),
        }
        assert_eq!(engine.deleted.is_empty(), why.is_some(), "{marks}");
    }
}

#[test]
fn a_ttl_applies_once_the_label_is_removed_as_the_event_advises() {
    let ttl = json!({"ttlSecondsAfterFinished": 10});
    let label = json!({"labels": {"app.kubernetes.io/instance": "shop"}});
    let mut engine = start(&gate(&ttl, &label), "Healthy");
    engine.pass(60);
    let [Remark::KeptInGit(keeper)] = remarks(&mut engine)[..] else {
        panic!("the wait is not kept");
    };
    assert!(keeper.explanation().contains("if not, remove the label"));

    engine.deliver(&gate(&ttl, &json!({})), 50, &engine.status.clone());
    engine.pass(11);
    assert_eq!(engine.deleted, ["gate"]);
}

/// Has another process overwrite each status at once for ten seconds. Gives how many this one wrote.
fn contest(engine: &mut TestEngine, wait: &Value, shard: Option<&str>) -> usize {
    let before = engine.stores;
    for turn in 1..=100 {
        let mut theirs = engine.status.clone();
        (theirs.message, theirs.shard) = (format!("other words {turn}"), shard.map(Into::into));
        theirs.targets[0].message.clear();
        engine.deliver(wait, 100 * turn, &theirs);
        engine.pass(u64::from(turn % 10 == 0));
    }
    engine.stores - before
}

#[test]
fn a_wait_is_left_to_another_shard_for_as_long_as_that_writes() {
    let wait = gate(&json!({}), &json!({}));
    let mut engine = start(&wait, "Progressing");
    let reads = engine.reads;

    assert_eq!(contest(&mut engine, &wait, Some("ops/b")), 0);
    assert_eq!(engine.reads, reads);
    assert_eq!(remarks(&mut engine), [Remark::SharedWith("ops/b".into())]);

    engine.patch("web", &health("Healthy"));
    engine.pass(60);
    engine.expect(Succeeded, Reason::Ready, "");
}

#[test]
fn a_writer_that_gives_no_name_is_answered_once_a_second_at_most() {
    let wait = gate(&json!({}), &json!({}));
    let mut engine = start(&wait, "Progressing");

    assert!((1..=11).contains(&contest(&mut engine, &wait, None)));
}

#[test]
fn a_wait_that_moves_to_this_shard_is_taken_over_at_once() {
    let wait = gate(&json!({}), &json!({}));
    let mut theirs = start(&wait, "Progressing").status;
    theirs.shard = Some("ops/b".into());

    let mut engine = start(&patched(wait, &json!({"status": theirs})), "Healthy");

    engine.expect(Succeeded, Reason::Ready, "");
    assert!(remarks(&mut engine).is_empty());
}
