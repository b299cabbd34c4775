//! Filters, with resources that are absent, skipped or Degraded.

use testbed::manifests::{blue_green, config_map, deployment, in_wave, merged};
use testbed::tools::argocd_is_at_least;
use testbed::{Kind, json};

use crate::fixtures::{scenario_with_all_health, unsynced_app};
use crate::scenario;

#[test]
fn a_chosen_resource_that_is_not_live_blocks_under_any_sync_status() {
    let s = scenario();
    let app = unsynced_app(&s, "web");
    app.sync();
    app.is_ready_at(&s.repo.head());
    s.push("web", &[config_map("web", "v1"), deployment("web", "v1")]);

    let target = json!({"name": app, "resources": [{"kind": "Deployment"}], "syncStatus": "Any"});
    let wait = s.wait(json!({"apps": [target]}));

    wait.blocks_on("OutOfSync").mentions("Deployment");
    app.sync();
    s.deployment("web").runs("v1");
    wait.succeeds();
}

#[test]
fn a_pause_in_an_earlier_wave_does_not_pass_a_chosen_resource_of_a_later_one() {
    let s = scenario();
    let (first, db) = (s.push("shop", &[blue_green("db", "v1")]), s.rollout("db"));
    let app = s.app("shop").auto_sync().create();
    db.runs("v1");
    app.is_ready_at(&first);
    let web = in_wave(1, deployment("web", "v1"));
    s.push("shop", &[blue_green("db", "v2"), web]);
    let wait_for = |resources| {
        let target = json!({"name": app, "resources": resources});
        s.wait(json!({"apps": [target], "healthStatus": "HealthyOrSuspended"}))
    };
    app.refresh();
    db.runs("v2");
    // Before Argo CD 3.4, the absent Deployment makes the whole app Missing.
    if argocd_is_at_least(3, 4) {
        wait_for(json!([])).succeeds().mentions("Suspended");
    }

    let wait = wait_for(json!([{"name": "web"}]));

    wait.is_open("blocks on the later wave", |status| {
        matches!(status.reason(), "OutOfSync" | "Syncing")
    });
    assert!(s.object(Kind::DEPLOYMENT, "web").find().is_none());
    db.promote();
    db.settles();
    s.deployment("web").is_applied("v1");
    wait.says("Progressing");
    s.deployment("web").runs("v1");
    wait.succeeds();
}

#[test]
fn a_resource_that_argo_cd_skips_does_not_block_a_filter() {
    let s = scenario();
    let skip = json!({"metadata": {"annotations": {"argocd.argoproj.io/hook": "Skip"}}});
    let mut manifests = vec![
        config_map("web", "v1"),
        merged(config_map("skipped", "v1"), skip),
    ];
    let first = s.push("web", &manifests);
    let app = s.app("web").create();
    app.sync();
    app.is_ready_at(&first);
    // A Synced app would pass whatever its resources say.
    manifests.push(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "web"}}));
    s.push("web", &manifests);

    for target in [
        json!({"name": app, "resources": [{"kind": "ConfigMap"}]}),
        json!({"name": app, "ignoreResources": [{"kind": "Secret"}]}),
    ] {
        s.wait(json!({"apps": [target]})).succeeds();
    }
    assert_eq!(app.get()["status"]["sync"]["status"], "OutOfSync");
}

#[test]
fn a_leafs_ignored_resource_does_not_block_the_parent_that_copies_its_health() {
    let s = scenario_with_all_health();
    let leaf = s.app("leaf").auto_sync();
    s.push(
        "leaf",
        &[deployment("api", "v1"), deployment("batch", "v1")],
    );
    let commit = s.push("root", &[leaf.manifest()]);
    let root = s.app("root").auto_sync().create();
    root.operation_is("Succeeded");
    s.deployment("api").runs("v1");
    s.deployment("batch").degrades("v1");
    root.reports("Synced", "Degraded", &commit);

    let target = json!({"name": root, "recursive": true, "ignoreResources": [{"name": "batch"}]});
    let wait = s.wait(json!({"apps": [target]}));

    assert_eq!(wait.succeeds().target(&root.name)["progress"], "2/2");
}
