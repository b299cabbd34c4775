//! Parents as owners and in deletions, on the engine.

use argo_wait::{
    cache::Request,
    crd::{Phase, Reason},
};
use serde_json::{Value, json};

use crate::engine::TestEngine;
use crate::fixtures::{A, B, git, patched, ready, wait};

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
        let engine = engine(synced, automated.clone(), is_patched);
        match blocker {
            Some(blocker) => engine.expect(Phase::Waiting, Reason::OwnerPending, blocker),
            None => engine.expect(
                Phase::Succeeded,
                Reason::Ready,
                "differs from what its owner",
            ),
        }
        assert_eq!(
            engine.writes,
            [],
            "both show the pin, so neither needs a refresh"
        );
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
