//! `ignoreResources` and `images`.

use testbed::Kind;
use testbed::manifests::{hook, merged, pod};

use super::*;
use crate::fixtures::OwnCluster;

/// A tree whose leaf runs, but is Degraded by a CronJob whose last run failed.
fn wait_ignoring_a_failed_cron_job(s: &Scenario) -> Wait {
    let cron_job = json!({
        "apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "backup"},
        "spec": {"schedule": "@daily", "jobTemplate": {"spec": hook("backup", "")["spec"]}},
    });
    s.push("web", &[deployment("web", "v1"), cron_job]);
    let root = parent(s, "root", &[child(s, "web")]);
    s.deployment("web").runs("v1");
    backup_last_succeeded(s, "2025-01-01T00:00:00Z");
    let web = s.app("web").handle();
    web.reports("Synced", "Degraded", &s.repo.head());
    wait_for_tree(s, &root, "0s").fails("Degraded");

    let ignored = json!([{"kind": "CronJob"}]);
    let target = json!({"name": root, "recursive": true, "ignoreResources": ignored});
    s.wait(json!({"failureGracePeriod": "0s", "apps": [target]}))
}

fn backup_last_succeeded(s: &Scenario, at: &str) {
    let backup = s.object(Kind::new("batch/v1", "CronJob"), "backup");
    backup.exists();
    backup.patch_status(
        json!({"lastScheduleTime": "2025-01-02T00:00:00Z", "lastSuccessfulTime": at}),
    );
}

#[test]
fn an_ignored_cron_job_blocks_without_resource_health_and_the_setting_is_named() {
    let s = scenario();
    let wait = wait_ignoring_a_failed_cron_job(&s);

    wait.says("controller.resource.health.persist");
    backup_last_succeeded(&s, "2025-01-02T00:01:00Z");

    wait.succeeds();
}

#[test]
fn an_ignored_cron_job_does_not_count_with_resource_health() {
    let OwnCluster { s, .. } = &OwnCluster::with_resource_health();

    wait_ignoring_a_failed_cron_job(s).succeeds();
}

#[test]
fn an_ignored_child_is_left_out_with_all_below_it() {
    let s = scenario();
    s.push("lab", &[slow_leaf(&s, "experiment")]);
    let root = parent(&s, "root", &[child(&s, "lab"), quick_leaf(&s, "web")]);
    wait_for_tree(&s, &root, "0s").says("experiment: Progressing");

    let ignored = json!([{"kind": "Application", "name": s.name("lab")}]);
    let target = json!({"id": "tree", "name": root, "recursive": true, "ignoreResources": ignored});

    succeeds_with(&s.wait(json!({"apps": [target]})), 2);
}

#[test]
fn an_apps_status_counts_only_once_the_image_is_among_its_pods() {
    let s = scenario();
    let app = parent(&s, "web", &[pod("web", "v1")]);
    s.pod("web").crashes("v1");
    app.reports("Synced", "Degraded", &s.repo.head());
    let target = json!({"name": app, "images": ["docker.io/shop/web:v2"]});
    let wait = s.wait(json!({"failureGracePeriod": "0s", "apps": [target]}));
    wait.says("meanwhile Degraded")
        .mentions("it has shop/web:v1");

    let next = merged(pod("web", "v2"), json!({"metadata": {"name": "next"}}));
    s.push("web", &[next]);
    app.refresh();

    wait.blocks_on("Progressing");
    s.pod("next").runs("v2");
    wait.succeeds();
}
