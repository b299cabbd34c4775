//! Trees that are no trees, that change during a run, or that reach out of sight.

use testbed::ARGOCD_NAMESPACE;
use testbed::manifests::{merged, namespace, parse};

use super::*;

fn ignores_tracking_marks() -> Value {
    json!({"ignoreDifferences": [{
        "group": "argoproj.io", "kind": "Application",
        "jsonPointers": ["/metadata/annotations", "/metadata/labels"],
    }]})
}

#[test]
fn a_cycle_ends() {
    let s = scenario();
    s.push("left", &[child(&s, "right")]);
    s.push("right", &[child(&s, "left"), slow_leaf(&s, "leaf")]);
    let left = s.app("left").auto_sync().create();
    // As Argo CD removes a lone refresh annotation, it can erase the mark that `right` has just added.
    left.annotate("team", "shop");
    let wait = wait_for_tree(&s, &left, "0s");

    wait.says(&(path(&s, &["left", "right", "leaf"]) + "Progressing"));
    s.deployment("leaf").runs("v1");

    succeeds_with(&wait, 3);
}

#[test]
fn a_child_with_two_parents_counts_once() {
    let s = scenario();
    // Otherwise each parent would be OutOfSync whenever the other has marked the child as its own.
    let shares = ignores_tracking_marks();
    let leaf = slow_leaf(&s, "leaf");
    // If both parents created it at once, one of their syncs would fail.
    s.apply(leaf.clone());
    let parents = ["left", "right"].map(|name| {
        s.push(name, std::slice::from_ref(&leaf));
        s.app(name).auto_sync().spec(shares.clone()).manifest()
    });
    let wait = wait_for_tree(&s, &parent(&s, "root", &parents), "0s");

    wait.says("leaf: Progressing");
    s.deployment("leaf").runs("v1");

    succeeds_with(&wait, 4);
}

#[test]
fn children_that_appear_or_are_pruned_during_the_run_are_followed() {
    let s = scenario();
    let root = parent(&s, "root", &[slow_leaf(&s, "old")]);
    let wait = wait_for_tree(&s, &root, "0s");
    wait.says(&(path(&s, &["root", "old"]) + "Progressing"));

    s.push("root", &[slow_leaf(&s, "new")]);
    root.refresh();

    s.app("old").handle().is_gone();
    wait.says(&(path(&s, &["root", "new"]) + "Progressing"));
    s.deployment("new").runs("v1");
    succeeds_with(&wait, 2);
}

#[test]
fn a_child_that_is_left_to_prune_blocks_its_parent_and_is_not_judged() {
    let s = scenario();
    let kept = quick_leaf(&s, "kept");
    let first = s.push("root", &[kept.clone(), slow_leaf(&s, "old")]);
    let root = s.app("root").create();
    root.sync();
    root.is_ready_at(&first);
    s.deployment("old").degrades("v1");
    s.app("old").handle().reports("Synced", "Degraded", &first);
    s.push("root", &[kept]);

    let wait = wait_for_tree(&s, &root, "0s");

    wait.says("sync with prune");
    s.app("old").handle().delete();
    succeeds_with(&wait, 2);
}

#[test]
fn a_parents_own_fault_counts_once_its_degraded_child_has_healed() {
    let s = scenario();
    let root = parent(
        &s,
        "root",
        &[slow_leaf(&s, "leaf"), deployment("own", "v1")],
    );
    let commit = s.repo.head();
    for (app, workload) in [(&s.app("leaf").handle(), "leaf"), (&root, "own")] {
        s.deployment(workload).degrades("v1");
        app.reports("Synced", "Degraded", &commit);
    }
    let wait = wait_for_tree(&s, &root, "1h");
    wait.says(&(path(&s, &["root", "leaf"]) + "Degraded"));

    s.deployment("leaf").runs("v1");
    wait.says("(1/2 ready)");
    wait.edit(json!({"failureGracePeriod": "0s"}));

    let status = wait.fails("Degraded");
    status.mentions(&(path(&s, &["root"]) + "Degraded"));
}

#[test]
fn under_another_destination_a_local_app_is_the_child_only_if_the_parent_tracks_it() {
    let s = scenario();
    // Argo CD takes our own API server under its outer address for another cluster.
    let kubeconfig = std::fs::read_to_string(s.service_account("argocd")).unwrap();
    let kubeconfig = parse(&kubeconfig).remove(0);
    let everything = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]);
    s.grant("argocd", everything);
    let server = &kubeconfig["clusters"][0]["cluster"]["server"];
    let config = json!({
        "bearerToken": kubeconfig["users"][0]["user"]["token"],
        "tlsClientConfig": {"insecure": true},
    });
    let registration = s.apply(json!({
        "apiVersion": "v1", "kind": "Secret",
        "metadata": {
            "name": s.name("remote"), "namespace": ARGOCD_NAMESPACE,
            "labels": {"argocd.argoproj.io/secret-type": "cluster"},
        },
        "stringData": {
            "name": s.name("remote"), "server": server, "config": config.to_string(),
            "namespaces": s.namespace,
        },
    }));
    let here = json!({"metadata": {"namespace": s.namespace}});
    let commit = s.push("root", &[merged(quick_leaf(&s, "leaf"), here.clone())]);
    let remote = json!({"destination": {"server": server}});
    let root = s.app("root").auto_sync().allow_read().spec(remote);
    let root = root.spec(ignores_tracking_marks()).create();
    root.is_ready_at(&commit);
    let namesake = s.app("leaf").with(here).handle();
    namesake.is_ready_at(&commit);
    // The controller may not refresh an app in this namespace.
    let target = json!({"id": "tree", "name": root, "recursive": true, "refresh": "None"});
    root.refresh();
    namesake.refresh();
    succeeds_with(&s.wait(json!({"apps": [target]})), 2);

    // Without the mark it is what a namesake of a child on another cluster would be.
    namesake.patch(json!({"metadata": {"annotations": null, "labels": null}}));
    let status = wait_for_tree(&s, &root, "1h").fails("RemoteChildren");
    status.mentions(&namesake.name).mentions("ignoreResources");

    let ignored = json!([{"kind": "Application"}]);
    let target = json!({"name": root, "recursive": true, "ignoreResources": ignored});
    s.wait(json!({"apps": [target]})).succeeds();
    registration.delete();
}

#[test]
fn a_child_in_a_namespace_that_may_not_be_read_leaks_nothing() {
    let s = scenario();
    let secret = s.name("secret");
    s.cluster.apply(&namespace(&secret));
    let hidden = json!({"metadata": {"namespace": secret}});
    let commit = s.push("root", &[merged(slow_leaf(&s, "leaf"), hidden.clone())]);
    let (root, leaf) = (s.app("root").create(), s.app("leaf").with(hidden).handle());
    let answer = || {
        let target = json!({"name": root, "recursive": true, "syncStatus": "Any"});
        let status = s.wait(json!({"apps": [target]})).fails("NotAllowed");
        status.mentions(&format!("may not read namespace {secret}"));
        status.message().split(" (").next().map(str::to_owned)
    };

    let absent = answer();
    root.sync();
    s.deployment("leaf").degrades("v1");
    leaf.reports("Synced", "Degraded", &commit);
    let degraded = answer();
    s.deployment("leaf").runs("v1");
    leaf.is_ready_at(&commit);

    assert_eq!([&degraded, &answer()], [&absent, &absent]);
    assert!(!leaf.was_refreshed("normal"));
    leaf.delete();
}
