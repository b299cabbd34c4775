//! Argo CD reads what the testbed plays in the way that the other scenarios assume.

use testbed::manifests::{blue_green, config_map, deployment, hook, pod};
use testbed::{Kind, Rollout, Scenario, json};

use crate::CLUSTER;

#[test]
fn played_workloads_move_an_apps_health() {
    let s = Scenario::new(&CLUSTER);
    let commit = s.push("web", &[deployment("web", "v1"), pod("cache", "v1")]);
    let app = s.app("web").auto_sync().create();
    app.reports("Synced", "Progressing", &commit);

    s.deployment("web").runs("v1");
    s.pod("cache").runs("v1");
    app.is_ready_at(&commit);
    s.deployment("web").degrades("v1");
    app.reports("Synced", "Degraded", &commit);
    s.deployment("web").loses_pods("v1");
    app.reports("Synced", "Progressing", &commit);
    s.pod("cache").crashes("v1");
    app.reports("Synced", "Degraded", &commit);
}

#[test]
fn played_hooks_end_syncs_and_each_sync_is_counted() {
    let s = Scenario::new(&CLUSTER);
    s.push(
        "web",
        &[config_map("web", "v1"), hook("migrate", "PreSync")],
    );
    let app = s.app("web").create();

    app.sync();
    s.job("migrate").completes();
    app.operation_is("Succeeded");
    app.sync();
    s.job("migrate").fails();
    app.operation_is("Failed");

    assert_eq!(app.operations().len(), 2);
}

#[test]
fn an_application_set_deploys_a_chart_from_the_loopback_repository() {
    let s = Scenario::new(&CLUSTER);
    let charts = s.chart_repo();
    charts.publish("web", "1.0.0", &config_map("web", "v1").to_string());
    let app = s
        .app("web")
        .auto_sync()
        .source(charts.source("web", "1.0.0"));

    s.apply(json!({
        "apiVersion": Kind::APPLICATION_SET.api_version, "kind": "ApplicationSet",
        "metadata": {"name": s.name("set"), "namespace": "argocd"},
        "spec": {
            "generators": [{"list": {"elements": [{"name": s.name("web")}]}}],
            "template": {"metadata": {"name": "{{name}}"}, "spec": app.manifest()["spec"]},
        },
    }));

    app.handle().is_ready_at("1.0.0");
}

#[test]
fn a_played_rollout_moves_an_apps_health() {
    let s = Scenario::new(&CLUSTER);
    let first = s.push("web", &[blue_green("web", "v1")]);
    let app = s.app("web").auto_sync().create();
    let rollout = s.rollout("web");
    rollout.runs("v1");
    app.is_ready_at(&first);

    let second = s.push("web", &[blue_green("web", "v2")]);
    app.refresh();
    for (act, health) in [
        (Rollout::abort as fn(&Rollout), "Degraded"),
        (Rollout::retry, "Suspended"),
        (Rollout::promote, "Healthy"),
    ] {
        rollout.runs("v2");
        act(&rollout);
        rollout.settles();
        app.reports("Synced", health, &second);
    }
}
