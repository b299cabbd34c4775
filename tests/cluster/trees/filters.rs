//! `ignoreResources` and `images`.

use testbed::Kind;
use testbed::manifests::{hook, merged, pod};
use testbed::tools::argocd_is_at_least;

use super::*;
use crate::fixtures::OwnCluster;

/// A CronJob, or a Job where Argo CD gives CronJobs no health.
fn backup() -> Value {
    let job = merged(
        hook("backup", ""),
        json!({"metadata": {"annotations": null}}),
    );
    if !argocd_is_at_least(3, 2) {
        return job;
    }
    json!({
        "apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "backup"},
        "spec": {"schedule": "@daily", "jobTemplate": {"spec": job["spec"]}},
    })
}

/// A tree whose leaf runs, but is Degraded by a backup whose last run failed.
fn wait_ignoring_a_failed_backup(s: &Scenario) -> Wait {
    let backup = backup();
    s.push("web", &[deployment("web", "v1"), backup.clone()]);
    let root = parent(s, "root", &[child(s, "web")]);
    s.deployment("web").runs("v1");
    if backup["kind"] == "Job" {
        s.job("backup").fails();
    } else {
        let cron_job = s.object(Kind::new("batch/v1", "CronJob"), "backup");
        cron_job.exists();
        cron_job.patch_status(json!({
            "lastScheduleTime": "2025-01-02T00:00:00Z", "lastSuccessfulTime": "2025-01-01T00:00:00Z",
        }));
    }
    let web = s.app("web").handle();
    web.reports("Synced", "Degraded", &s.repo.head());
    wait_for_tree(s, &root, "0s").fails("Degraded");

    let ignored = json!([{"kind": backup["kind"]}]);
    let target = json!({"name": root, "recursive": true, "ignoreResources": ignored});
    s.wait(json!({"failureGracePeriod": "0s", "apps": [target]}))
}

#[test]
fn an_ignored_cron_job_does_not_count_where_the_rest_are_local_workloads() {
    let s = scenario();

    wait_ignoring_a_failed_backup(&s).succeeds();
}

#[test]
fn an_ignored_cron_job_does_not_count_with_resource_health() {
    let OwnCluster { s, .. } = &OwnCluster::with_resource_health();

    wait_ignoring_a_failed_backup(s).succeeds();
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
fn a_filter_does_not_count_a_leftover_that_argo_cd_ignores() {
    let s = scenario();
    let annotations = json!({"argocd.argoproj.io/compare-options": "IgnoreExtraneous"});
    let leftover = merged(
        config_map("old", "v1"),
        json!({"metadata": {"annotations": annotations}}),
    );
    let first = s.push("web", &[leftover]);
    let app = s.app("web").create();
    app.sync();
    app.is_ready_at(&first);
    let second = s.push("web", &[config_map("web", "v2"), config_map("other", "v2")]);
    app.refresh();
    app.sync();
    let resources = app.is_ready_at(&second)["status"]["resources"].to_string();
    assert!(resources.contains("OutOfSync"), "{resources}");

    s.wait(json!({"apps": [{"name": app, "ignoreResources": [{"name": "other"}]}]}))
        .succeeds();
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
