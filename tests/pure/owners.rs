//! Parents as owners and in deletions, on the engine.

use argo_wait::{
    api::{Phase, Reason},
    cache::{Failure, Reply, Request, Subscription, WatchEvent, WatchScope, WatchState},
    driver::{Command, Input, Settings},
    objects::{Kind, Object, Version},
};
use serde_json::{Value, json};

use crate::engine::TestEngine;
use crate::fixtures::{A, B, apps, git, patched, ready, settings, wait};

fn parent(name: &str, children: impl Iterator<Item = String>, status: &str) -> Value {
    let entry = |name| json!({"group": "argoproj.io", "kind": "Application", "namespace": "argocd", "name": name, "status": status});
    let entries: Vec<_> = children.map(entry).collect();
    patched(
        ready(name, git(), A),
        &json!({"status": {"resources": entries}}),
    )
}

/// A wait for `web` at `B`, which it runs. Its `root` compares `B`, and lists it as OutOfSync.
fn engine(synced: &str, automated: Value, is_patched: bool) -> TestEngine {
    let mut web = ready("web", git(), B);
    let mut last_applied = json!({"spec": web["spec"]});
    if is_patched {
        last_applied["spec"]["source"]["path"] = "other".into();
    }
    web["metadata"]["annotations"] = json!({
        "argocd.argoproj.io/tracking-id": "root:argoproj.io/Application:argocd/web",
        "kubectl.kubernetes.io/last-applied-configuration": last_applied.to_string(),
    });
    let root = json!({
        "spec": {"syncPolicy": {"automated": automated}},
        "status": {
            "sync": {"status": "OutOfSync", "revision": B},
            "operationState": {"syncResult": {"revision": synced}},
            "history": [{"revision": synced, "source": git()}],
        },
    });
    let root = patched(
        parent("root", ["web".into()].into_iter(), "OutOfSync"),
        &root,
    );
    TestEngine::new(
        &wait(&json!({"apps": [{"name": "web", "revision": B}]})),
        vec![root, web],
    )
}

#[test]
fn a_difference_blocks_only_if_a_sync_is_due_or_git_has_changed() {
    let (manual, auto, healing) = (Value::Null, json!({}), json!({"selfHeal": true}));
    for (synced, automated, is_patched, blocker) in [
        (A, &manual, false, Some("no sync has applied")),
        (A, &manual, true, None),
        (B, &manual, false, None),
        (A, &auto, false, Some("has yet to apply")),
        (A, &auto, true, Some("has yet to apply")),
        (B, &auto, true, None),
        (B, &healing, true, Some("has yet to apply")),
    ] {
        let mut engine = engine(synced, automated.clone(), is_patched);
        let is_of_root =
            |it: &Request| matches!(it, Request::Refresh { key, .. } if key.name() == "root");
        assert!(!engine.writes.iter().any(is_of_root), "it shows the pin");
        engine.serve_refreshes(2);
        match blocker {
            Some(blocker) => engine.expect(Phase::Waiting, Reason::OwnerPending, blocker),
            None => engine.expect(
                Phase::Succeeded,
                Reason::Ready,
                "differs from what its owner",
            ),
        }
    }
}

#[test]
fn an_edit_that_argo_cd_misses_is_refreshed_in_the_parent_and_in_the_child() {
    for name in ["root", "web"] {
        let mut engine = engine(A, json!({}), false);

        engine.patch(name, &json!({"spec": {"source": {"path": "moved"}}}));
        engine.pass(6);

        let refreshes =
            |write: &Request| matches!(write, Request::Refresh { key, .. } if key.name() == name);
        assert_eq!(Vec::from_iter(engine.writes.iter().map(refreshes)), [true]);
    }
}

#[test]
fn an_edit_of_the_parent_is_not_refreshed_if_that_would_undo_a_patch() {
    let mut engine = engine(A, json!({}), true);
    engine.expect(Phase::Waiting, Reason::OwnerPending, "has yet to apply");

    engine.patch("root", &json!({"spec": {"source": {"path": "moved"}}}));
    engine.pass(6);

    assert_eq!(refreshes(&engine, "root"), 0);
}

#[test]
fn a_waits_deletions_share_a_limit_so_that_its_status_can_be_stored() {
    let deletion = |roots: &[&str], children: usize| {
        let names = || (0..children).map(|number| format!("{number:a>253}"));
        let mut listed: Vec<_> = roots
            .iter()
            .map(|root| parent(root, names(), "Synced"))
            .collect();
        listed.extend(names().map(|name| ready(&name, git(), A)));
        let target = |root| json!({"name": root, "recursive": true, "until": "Deleted"});
        let apps: Vec<_> = roots.iter().map(target).collect();
        TestEngine::new(&wait(&json!({"apps": apps})), listed)
    };
    let roots: Vec<_> = (0..40).map(|number| format!("root-{number}")).collect();
    let roots: Vec<_> = roots.iter().map(String::as_str).collect();

    let largest = deletion(&roots, 49);
    largest.expect(Phase::Waiting, Reason::NotDeleted, "(50 left)");
    assert_eq!(largest.status.targets[0].remaining.len(), 49);
    assert!(serde_json::to_vec(&largest.status).unwrap().len() < 1 << 20);

    deletion(&roots, 50).expect(Phase::Failed, Reason::TooLarge, "more than 50 objects");
}

/// `web`, a child of `root` with the label `tier=a` and no record of how it was applied.
fn child() -> Value {
    let mark = json!({"argocd.argoproj.io/tracking-id": "root:argoproj.io/Application:argocd/web"});
    patched(
        ready("web", git(), A),
        &json!({"metadata": {"annotations": mark, "labels": {"tier": "a"}}}),
    )
}

fn refreshes(engine: &TestEngine, name: &str) -> usize {
    let is_of_it =
        |write: &&Request| matches!(write, Request::Refresh { key, .. } if key.name() == name);
    engine.writes.iter().filter(is_of_it).count()
}

#[test]
fn a_branch_as_a_pin_is_no_sign_of_a_patch() {
    for (entry, expected) in [("Synced", 1), ("OutOfSync", 0)] {
        let root = patched(
            parent("root", ["web".into()].into_iter(), entry),
            &json!({"spec": {"syncPolicy": {"automated": {}}}}),
        );
        let engine = TestEngine::new(
            &wait(&json!({"apps": [{"name": "web", "revision": "main"}]})),
            vec![root, child()],
        );
        assert_eq!(refreshes(&engine, "root"), expected, "{entry}");
    }
}

#[test]
fn a_selector_waits_for_a_parents_later_waves_unless_they_may_wait_for_it() {
    let mut root = parent("root", ["web".into(), "late".into()].into_iter(), "Synced");
    root["status"]["resources"][1]["status"] = "OutOfSync".into();
    let running = json!({"operation": {}, "status": {"operationState": {"phase": "Running"}}});
    let spec =
        json!({"apps": [{"id": "a", "selector": {"matchLabels": {"tier": "a"}}, "revision": A}]});
    let mut engine = TestEngine::new(&wait(&spec), vec![patched(root, &running), child()]);
    engine.expect(Phase::Waiting, Reason::OwnerPending, "which may match too");

    let hook = json!({"kind": "Job", "name": "gate", "hookType": "Sync", "hookPhase": "Running"});
    engine.patch(
        "root",
        &json!({"status": {"operationState": {"syncResult": {"resources": [hook]}}}}),
    );
    engine.serve_refreshes(2);

    engine.expect(Phase::Succeeded, Reason::Ready, "");
}

#[test]
fn a_parents_later_waves_count_again_once_its_hook_has_ended_by_itself() {
    let mut root = parent("root", ["web".into(), "late".into()].into_iter(), "Synced");
    root["status"]["resources"][1]["status"] = "OutOfSync".into();
    let hook = |phase: &str| {
        let hook = json!({"kind": "Job", "name": "test", "hookType": "Sync", "hookPhase": phase});
        json!({"operation": {}, "status": {"operationState": {"phase": "Running", "syncResult": {"resources": [hook]}}}})
    };
    let target = json!({"id": "a", "selector": {"matchLabels": {"tier": "a"}}, "revision": A});
    let spec = json!({"stableFor": "30s", "apps": [target]});
    let mut engine = TestEngine::new(&wait(&spec), vec![patched(root, &hook("Running")), child()]);
    engine.serve_refreshes(2);
    engine.expect(Phase::Waiting, Reason::Stabilizing, "");

    engine.patch("root", &hook("Succeeded"));

    engine.pass(60);
    engine.expect(Phase::Waiting, Reason::OwnerPending, "which may match too");
}

#[test]
fn owners_are_checked_again_when_the_images_arrive() {
    let root = parent("root", ["web".into()].into_iter(), "Synced");
    let spec =
        json!({"apps": [{"name": "web", "revision": A, "images": ["web:2"], "refresh": "None"}]});
    let mut engine = TestEngine::new(&wait(&spec), vec![root.clone(), child()]);
    engine.expect(Phase::Waiting, Reason::WrongImage, "");

    let owing = parent("root", ["web".into()].into_iter(), "OutOfSync");
    engine.patch(
        "root",
        &json!({"status": {"resources": owing["status"]["resources"]}}),
    );
    engine.patch(
        "web",
        &json!({"status": {"summary": {"images": ["web:2"]}}}),
    );
    engine.pass(2);

    engine.expect(Phase::Waiting, Reason::OwnerPending, "no sync has applied");
}

#[test]
fn a_parent_under_the_hydrator_is_not_fresh_while_a_dry_commit_may_be_queued() {
    let root = parent("root", ["web".into()].into_iter(), "Synced");
    let queued = json!({
        "metadata": root["metadata"],
        "status": {"resources": root["status"]["resources"], "sourceHydrator": {"lastComparedDryRevision": crate::fixtures::C}},
    });
    let root = patched(crate::hydrator::hydrated(), &queued);
    // The root compares this pin, so nothing but the hydrator calls for a refresh.
    let web = patched(child(), &json!({"status": {"sync": {"revision": B}}}));

    let mut engine = TestEngine::new(
        &wait(&json!({"apps": [{"name": "web", "revision": B}]})),
        vec![root, web],
    );
    engine.pass(2);

    engine.expect(
        Phase::Waiting,
        Reason::OwnerPending,
        "hydrate its latest commit",
    );
}

#[test]
fn a_sets_app_does_not_fail_the_wait_before_the_set_has_been_checked() {
    let owner =
        json!({"kind": "ApplicationSet", "name": "shops", "uid": "uid-shops", "controller": true});
    let failed = json!({"metadata": {"ownerReferences": [owner]}, "status": {"operationState": {"phase": "Failed"}}});
    let target = json!({"applicationSet": "shops", "revision": B, "ownerPolicy": "Ignore"});
    let mut engine = TestEngine::empty(Settings {
        watches: vec![apps(), WatchScope::of(Kind::ApplicationSet, None)],
        ..settings()
    });
    engine.list_apps(vec![patched(ready("web", git(), B), &failed)]);

    engine.list_wait(&wait(&json!({"apps": [target]})));

    engine.pass(5);
    engine.expect(Phase::Waiting, Reason::Observing, "listing ApplicationSets");
    assert_eq!(engine.status.targets[0].progress, "0/1");
}

#[test]
fn a_parents_dry_run_uses_up_its_auto_sync_but_not_its_self_heal() {
    let dry_run = json!({"operation": {"sync": {"dryRun": true}}, "syncResult": {"revision": B}});
    for (automated, blocker) in [
        (json!({}), "no sync has applied"),
        (json!({"selfHeal": true}), "has yet to apply"),
    ] {
        let mut engine = engine(A, automated, false);
        engine.patch("root", &json!({"status": {"operationState": dry_run}}));
        engine.pass(2);
        engine.expect(Phase::Waiting, Reason::OwnerPending, blocker);
    }
}

#[test]
fn a_parent_is_read_again_after_a_broken_watch() {
    let mut engine = engine(A, json!({}), false);
    let watch = |state| Input::Objects(apps(), WatchEvent::State(state));
    engine.feed(watch(WatchState::Broken(Failure::new(
        None,
        "connection reset",
    ))));
    let before = engine.reads;

    engine.feed(watch(WatchState::Live));

    assert_eq!(engine.reads - before, 2, "the app and its parent");
}

#[test]
fn a_parent_counts_though_its_status_has_yet_to_list_an_app_that_it_created() {
    let spec = wait(&json!({"apps": [{"name": "web"}]}));
    let root = parent("root", std::iter::empty(), "Synced");
    let listed = parent("root", ["web".into()].into_iter(), "Synced")["status"]["resources"].take();
    for lagging in [
        json!({"reconciledAt": null}),
        json!({"operationState": {"syncResult": {"resources": listed}}}),
    ] {
        let root = patched(root.clone(), &json!({"status": lagging}));
        let engine = TestEngine::new(&spec, vec![root, child()]);
        assert_eq!(refreshes(&engine, "root"), 1, "{lagging}");
    }

    let mut engine = TestEngine::new(&spec, vec![root, child()]);
    assert_eq!(refreshes(&engine, "root"), 0, "the mark may be forged");
    engine.patch("root", &json!({"status": {"resources": listed}}));
    assert_eq!(refreshes(&engine, "root"), 1);
}

#[test]
fn an_app_that_the_targets_set_has_just_deleted_does_not_count() {
    let after_generation = |read_of_app: fn() -> Reply| {
        let sets = WatchScope::of(Kind::ApplicationSet, None);
        let set = |version: u64| {
            let set = json!({
                "metadata": {"namespace": "argocd", "name": "shops", "uid": "uid-shops", "resourceVersion": version.to_string()},
                "spec": {"generators": [{"git": {"repoURL": git()["repoURL"], "revision": "main"}}]},
                "status": {"conditions": [{"type": "ResourcesUpToDate", "status": "True"}]},
            });
            Object::parse(Kind::ApplicationSet, &set.to_string()).unwrap()
        };
        let owner = json!({"kind": "ApplicationSet", "name": "shops", "uid": "uid-shops", "controller": true});
        let owned = json!({"metadata": {"ownerReferences": [owner]}});
        let target = json!({"applicationSet": "shops", "revision": B, "ownerPolicy": "Ignore"});
        let mut engine = TestEngine::empty(Settings {
            watches: vec![apps(), sets.clone()],
            ..settings()
        });
        engine.held_reads = Some(Vec::new());
        engine.list_apps(vec![patched(ready("web", git(), B), &owned)]);
        let listed = WatchEvent::Listed(vec![set(1)], Version(1));
        engine.feed(Input::Objects(sets.clone(), listed));
        engine.list_wait(&wait(&json!({"apps": [target]})));

        let mut version = 1;
        loop {
            if let Some((read, reply)) = engine.held_reads.as_mut().unwrap().pop() {
                let reply = match &read {
                    Command::Request(Request::Read {
                        subscription: Subscription::Object(key),
                        ..
                    }) => match key.kind() {
                        Kind::ApplicationSet => Reply::Version(Version(version)),
                        _ if version > 1 => read_of_app(),
                        _ => reply,
                    },
                    // A list shows a deletion by no version.
                    _ => Reply::Version(Version(0)),
                };
                engine.feed(Input::Answer(read, Ok(reply)));
            } else if let Some(write) = engine.writes.pop() {
                if matches!(&write, Request::Refresh { key, .. } if key.kind() == Kind::Application)
                {
                    let refusal = Failure::new(Some(403), "forbidden");
                    engine.feed(Input::Answer(Command::Request(write), Err(refusal)));
                    continue;
                }
                version += 1;
                let written = Ok(Reply::Version(Version(version)));
                engine.feed(Input::Answer(Command::Request(write), written));
                let applied = WatchEvent::Applied(set(version));
                engine.feed(Input::Objects(sets.clone(), applied));
            } else {
                return engine.status.phase;
            }
        }
    };
    let unchanged = || Reply::Version(Version(101));
    assert_eq!(after_generation(unchanged), Phase::Succeeded);
    assert_eq!(after_generation(|| Reply::Absent), Phase::Waiting);
}
