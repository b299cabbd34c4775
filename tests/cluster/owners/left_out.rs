//! Owners that are not checked, and what the wait says of them.

use testbed::manifests::{namespace, project};
use testbed::{Kind, Wait};

use super::*;

#[test]
fn ignore_and_refresh_none_leave_the_parent_alone() {
    let s = scenario();
    let (root, child) = root_and_web(&s);
    s.push("root", &[web(&s, "v2").manifest()]);
    child.refresh_in_a_later_second();

    for host in HOSTS {
        let status = host.passes(&s, json!({"name": child, "ownerPolicy": "Ignore"}));
        assert!(!message(&status).contains("owner"), "{status:?}");
        let status = host.passes(&s, json!({"name": child, "refresh": "None"}));
        notes(
            &status,
            &format!("{}, was not checked, since refresh is None", root.name),
        );
    }

    assert!(!root.was_refreshed("normal"));
    runs(&s, "v1");
}

#[test]
fn an_exact_pin_involves_only_the_owners_that_read_its_repository() {
    let s = scenario();
    let code = s.another_repo("code");
    let child_of = |folder| s.app("web").auto_sync().source(code.source(folder));
    code.push("v1", &[config_map("web", "v1")]);
    let commit = s.push("root", &[child_of("v1").manifest()]);
    let (root, child) = (s.app("root").auto_sync().create(), s.app("web").handle());
    are_at_rest(&[&root], &commit);
    let pin = code.push("v2", &[config_map("web", "v2")]);
    s.push("root", &[child_of("v2").manifest()]);

    for host in HOSTS {
        let status = host.passes(&s, json!({"name": child, "revision": pin}));
        assert!(!message(&status).contains("owner"), "{status:?}");
    }
    assert!(!root.was_refreshed("normal"));

    Host::Controller.passes(&s, json!({"name": child, "revision": "main"}));
    runs(&s, "v2");
}

#[test]
fn a_patched_target_revision_passes_and_is_not_undone() {
    let s = scenario();
    let (root, child) = root_and_web(&s);
    let first = s.repo.head();
    s.repo.git(&["switch", "--create", "release"]);
    let release = s.push("v1", &[config_map("web", "released")]);
    s.repo.git(&["switch", "main"]);
    child.edit(json!({"source": {"targetRevision": release}}));
    root.reports("OutOfSync", "Healthy", &first);
    // With this commit, a refresh of the parent would start the sync that undoes the patch.
    s.repo.commit();

    for host in HOSTS {
        for target in [
            json!({"name": child, "revision": release}),
            json!({"name": child}),
        ] {
            notes(&host.passes(&s, target), "undo a patch");
        }
    }

    runs(&s, "released");
    assert!(!root.was_refreshed("normal"));
    assert_eq!(child.get()["spec"]["source"]["targetRevision"], release);
}

#[test]
fn a_gate_inside_the_parent_does_not_wait_for_the_sync_that_it_holds() {
    let s = scenario();
    let (root, child) = root_and_web(&s);
    let hook = json!({"name": "gate", "annotations": {"argocd.argoproj.io/hook": "PreSync"}});
    let gate = merged(
        s.wait_manifest(json!({"apps": [{"name": child}]})),
        json!({"metadata": hook}),
    );
    let commit = s.push("root", &[web(&s, "v2").manifest(), gate]);

    root.refresh();

    notes(
        &Wait(s.object(Kind::WAIT, "gate")).succeeds(),
        "it holds this wait",
    );
    root.is_ready_at(&commit);
}

#[test]
fn a_parent_that_a_dependent_syncs_is_not_waited_for() {
    let s = scenario();
    s.push("root", &[web(&s, "v1").manifest()]);
    let (root, child) = (s.app("root").allow_sync().create(), s.app("web").handle());
    root.sync();
    root.operation_is("Succeeded");

    for (host, version) in HOSTS.into_iter().zip(["v2", "v3"]) {
        let commit = s.push("root", &[web(&s, version).manifest()]);
        let apps = json!([{"name": child}, {"name": root, "sync": {}, "dependsOn": [child]}]);
        notes(
            &host.succeeds(&s, json!({"apps": apps})),
            "a later target syncs it",
        );
        root.is_ready_at(&commit);
    }
}

#[test]
fn a_parent_in_error_blocks_for_the_grace_period() {
    let s = scenario();
    let (root, child) = root_and_web(&s);
    s.repo
        .write(
            "root/manifests.yaml",
            "apiVersion: v1\nkind: ConfigMap\nmetadata: [",
        )
        .commit();
    let spec = |grace| json!({"failureGracePeriod": grace, "apps": [{"name": child}]});

    let patient = s.wait(spec("1h"));
    let status = patient.says(&format!("{}, has an error", root.name));
    assert_eq!(status.reason(), "OwnerPending");
    for host in HOSTS {
        notes(
            &host.succeeds(&s, spec("1s")),
            "was not checked, since it has an error",
        );
    }

    s.push("root", &[web(&s, "v2").manifest()]);
    root.refresh();
    patient.succeeds();
    runs(&s, "v2");
}

#[test]
fn a_forged_mark_gains_no_read_no_refresh_and_no_block() {
    let s = scenario();
    let secret = s.name("secret");
    s.cluster.apply(&namespace(&secret));
    let child = web(&s, "v1").create();
    let mark = |owner: &str| {
        let id = format!("{owner}:argoproj.io/Application:argocd/{}", child.name);
        child.annotate("argocd.argoproj.io/tracking-id", id.as_str());
        Host::Controller.passes(&s, json!({"name": child}))
    };
    // A manual app with a change to apply. Argo CD lists no object that its project rules out.
    let destinations = json!([{"server": "*", "namespace": s.namespace}]);
    let tenant = s.apply(merged(
        project(&s.name("tenant")),
        json!({"spec": {"destinations": destinations}}),
    ));
    s.push("victim", &[config_map("victim", "v1")]);
    let victim = (s.app("victim").spec(json!({"project": tenant.name}))).create();
    victim.is_compared();
    notes(&mark(&victim.name), "it does not list the app");

    // This one even lists the app, and is where the wait may not read.
    s.push("hidden", &[web(&s, "v2").manifest()]);
    let hidden = s
        .app("hidden")
        .with(json!({"metadata": {"namespace": secret}}));
    let owner = format!("{secret}_{}", s.name("hidden"));
    let while_absent = mark(&owner);
    let hidden = hidden.create();
    hidden.is_compared();
    let while_present = mark(&owner);
    notes(&while_present, "the wait may not read it");
    assert_eq!(message(&while_present), message(&while_absent));

    assert!(!message(&mark("../../secrets?watch=1")).contains("owner"));
    assert!(!victim.was_refreshed("normal") && !hidden.was_refreshed("normal"));
    hidden.delete();
}

#[test]
fn a_copied_mark_that_argo_cd_believes_blocks_and_warns_of_the_prune() {
    let s = scenario();
    let child = web(&s, "v1").create();
    s.push("root", &[config_map("root", "v1")]);
    let root = s.app("root").create();
    root.is_compared();
    child.patch(root.marks(&child.get(), "argocd"));
    root.until("lists the app", |app| {
        app["status"]["resources"].to_string().contains(&child.name)
    });

    let wait = s.wait(json!({"apps": [{"name": child}]}));

    let status = wait.says("a sync with prune would delete it");
    assert_eq!(status.reason(), "OwnerPending");
}
