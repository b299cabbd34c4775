//! What runs, when that is not what Argo CD compares with: rollbacks, windows and later commits.

use testbed::manifests::{config_map, deployment, merged, project};
use testbed::{Kind, eventually, json};

use super::{release, released_app};
use crate::fixtures::{deployed, web_charts};
use crate::{BINARY, scenario};

#[test]
fn a_rollback_supersedes_the_waits_sync_under_any_sync_status() {
    let s = scenario();
    let (app, first) = released_app(&s);
    s.push("web", &[deployment("web", "v2")]);
    let wait = s.wait(json!({"apps": [{"name": app, "sync": {}, "syncStatus": "Any"}]}));
    wait.blocks_on("Progressing");

    app.roll_back(&first);
    s.deployment("web").runs("v1");

    wait.fails("Superseded").mentions(&first[..7]);
}

#[test]
fn a_pin_of_the_commit_that_was_rolled_back_to_points_to_any_sync_status() {
    let s = scenario();
    let (app, first) = released_app(&s);
    let second = release(&s, &app, "v2");
    app.roll_back(&first);
    s.deployment("web").runs("v1");
    app.reports("OutOfSync", "Healthy", &second);

    let wait = s.wait(json!({"apps": [{"name": app, "revision": first}]}));

    wait.blocks_on("OutOfSync").mentions("syncStatus");
    wait.edit(json!({"syncStatus": "Any"}));
    assert_eq!(wait.succeeds().target(&app.name)["revision"], first);
}

#[test]
fn health_alone_does_not_pass_before_auto_sync_has_tried_the_push() {
    let s = scenario();
    let window = json!({
        "kind": "deny", "schedule": "* * * * *", "duration": "1h",
        "applications": ["*"], "manualSync": true,
    });
    let closed = json!({"spec": {"syncWindows": [window]}});
    let frozen = s.apply(merged(project(&s.name("frozen")), closed));
    s.push("web", &[deployment("web", "v1")]);
    let app = s.app("web").auto_sync();
    let app = app.spec(json!({"project": frozen.name})).create();
    app.is_compared();
    release(&s, &app, "v1");
    s.push("web", &[deployment("web", "v2")]);

    let wait = s.wait(json!({"apps": [{"name": app}], "syncStatus": "Any"}));
    let mut command = s.cluster.command(BINARY);
    let mut command = s.spawn(command.args(["app", &app.name, "--health"]));

    wait.blocks_on("SyncWindow");
    eventually("the command to block", || {
        assert_eq!(command.exit_status(), None, "{}", command.log());
        command.log().contains("SyncWindow").then_some(())
    });
    app.sync();
    s.deployment("web").runs("v2");
    wait.succeeds();
    assert!(command.exits().success(), "{}", command.log());
}

#[test]
fn a_pin_holds_when_self_heal_syncs_a_later_commit_that_changes_nothing() {
    let s = scenario();
    let manifests = [deployment("web", "v1"), config_map("settings", "v1")];
    let pin = s.push("web", &manifests);
    let self_heal = json!({"syncPolicy": {"automated": {"selfHeal": true}}});
    let app = s.app("web").auto_sync().spec(self_heal).create();
    let wait = s.wait(json!({"apps": [{"name": app, "revision": pin}]}));
    wait.blocks_on("Progressing");
    let later = s.repo.commit();
    app.refresh();
    app.reports("Synced", "Progressing", &later);

    s.object(Kind::CONFIG_MAP, "settings")
        .patch(json!({"data": {"version": "drifted"}}));
    app.until("has healed itself", |app| {
        let operation = &app["status"]["operationState"];
        operation["phase"] == "Succeeded" && operation["syncResult"]["revision"] == later
    });
    s.deployment("web").runs("v1");

    wait.succeeds();
}

#[test]
fn a_pinned_sync_of_a_tree_does_not_wait_for_a_child_of_a_later_commit() {
    let s = scenario();
    let [leaf, late] = ["leaf", "late"].map(|name| {
        s.push(name, &[deployment(name, "v1")]);
        s.app(name).auto_sync()
    });
    let pin = s.push("root", &[leaf.manifest()]);
    let root = s.app("root").allow_sync().create();
    let target = json!({"name": root, "revision": pin, "recursive": true, "sync": {}});
    let wait = s.wait(json!({"apps": [target]}));
    wait.says(&format!("{}: Progressing", s.name("leaf")));

    let later = s.push("root", &[leaf.manifest(), late.manifest()]);
    root.refresh();
    root.reports("OutOfSync", "Healthy", &later);
    s.deployment("leaf").runs("v1");

    assert_eq!(wait.succeeds().target(&root.name)["progress"], "2/2");
    assert!(late.handle().find().is_none());
}

#[test]
fn an_override_starts_though_the_head_does_not_render() {
    let s = scenario();
    let good = s.push("web", &[config_map("web", "v1")]);
    s.repo
        .write("web/kustomization.yaml", "resources: [absent.yaml]");
    s.repo.commit();
    let app = s.app("web").allow_override().create();
    app.until("cannot be compared", |app| {
        app["status"]["conditions"][0]["type"] == "ComparisonError"
    });

    let wait = s.wait(json!({"apps": [{"name": app, "sync": {"overrideRevision": good}}]}));

    let status = wait.until_status("has synced", |status| {
        status.is_finished() || status.target(&app.name)["sync"]["phase"] == "Succeeded"
    });
    assert_eq!(deployed(&s, "web").as_deref(), Some("v1"), "{:#}", status.0);
    assert_eq!(app.operations().len(), 1);
}

#[test]
fn a_helm_value_that_argo_cd_rounds_in_its_status_is_not_stale() {
    let s = scenario();
    let charts = web_charts(&s, &["1.0.0"]);
    let values = json!({"helm": {"valuesObject": {"account": 1_234_567_890_123_456_789_u64}}});
    let source = merged(charts.source("web", "1.0.0"), values);
    let app = s.app("web").auto_sync().source(source).create();
    s.deployment("web").runs("1.0.0");
    app.is_ready_at("1.0.0");

    for target in [
        json!({"name": app}),
        json!({"name": app, "revision": "1.0.0"}),
    ] {
        s.wait(json!({"apps": [target]})).succeeds();
    }
}
