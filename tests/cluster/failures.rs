//! A wait that cannot succeed fails and names the cause; one whose trouble passes does not.
//!
//! The timeout is the default of 15 minutes, far beyond the testbed's patience.

use testbed::manifests::{config_map, deployment, hook, in_wave, merged, namespace};
use testbed::{App, Scenario, Wait, json};

use crate::fixtures::{keep_retrying, lacks_namespace, running_app, unappliable};
use crate::scenario;

/// Argo CD skips a broken file unless it looks like a manifest.
const BROKEN_YAML: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: [";

/// A wait that the first fresh fault fails.
fn strict_wait(s: &Scenario, app: &App) -> Wait {
    s.wait(json!({"apps": [{"name": app}], "failureGracePeriod": "0s"}))
}

#[test]
fn a_degraded_app_fails_after_the_grace_period() {
    let s = scenario();
    let (app, _) = running_app(&s);
    s.push("web", &[deployment("web", "v2")]);
    let wait = s.wait(json!({"apps": [{"name": app}], "failureGracePeriod": "2s"}));

    s.deployment("web").degrades("v2");

    wait.fails("Degraded").mentions(&app.name);
}

#[test]
fn a_failed_auto_sync_fails_and_names_the_resource() {
    let s = scenario();
    let (app, _) = running_app(&s);
    s.push("web", &[deployment("web", "v1"), unappliable("worker")]);

    let wait = s.wait(json!({"apps": [{"name": app}]}));

    wait.fails("SyncFailed")
        .mentions("Deployment")
        .mentions("worker");
}

#[test]
fn a_failed_post_sync_hook_fails_a_synced_and_healthy_app() {
    let s = scenario();
    let commit = s.push(
        "web",
        &[config_map("web", "v1"), hook("smoke-test", "PostSync")],
    );
    let app = s.app("web").auto_sync().create();
    let wait = s.wait(json!({"apps": [{"name": app}]}));
    wait.blocks_on("Syncing");

    s.job("smoke-test").fails();

    wait.fails("SyncFailed")
        .mentions("PostSync")
        .mentions("smoke-test");
    app.is_ready_at(&commit);
    strict_wait(&s, &app)
        .fails("SyncFailed")
        .mentions("smoke-test");
}

#[test]
fn manifests_that_do_not_render_fail_a_healthy_app() {
    let s = scenario();
    let (app, _) = running_app(&s);

    s.repo.write("web/broken.yaml", BROKEN_YAML).commit();

    strict_wait(&s, &app)
        .fails("ComparisonError")
        .mentions("broken.yaml");
}

#[test]
fn a_missing_project_fails_and_is_named() {
    let s = scenario();
    s.push("web", &[config_map("web", "v1")]);
    let app = s
        .app("web")
        .spec(json!({"project": "no-such-project"}))
        .create();

    strict_wait(&s, &app)
        .fails("InvalidApplication")
        .mentions("no-such-project");
}

#[test]
fn a_deleted_app_fails() {
    let s = scenario();
    s.push("web", &[deployment("web", "v1")]);
    let app = s.app("web").auto_sync().create();
    let wait = strict_wait(&s, &app);
    wait.blocks_on("Progressing");

    app.delete();

    wait.fails("Deleted").mentions(&app.name);
}

#[test]
fn a_replaced_app_fails_although_its_namesake_is_ready() {
    let s = scenario();
    let commit = s.push("web", &[deployment("web", "v1")]);
    let app = s.app("web").auto_sync().create();
    let wait = s.wait(json!({"apps": [{"name": app}], "failureGracePeriod": "10m"}));
    wait.blocks_on("Progressing");

    app.delete();
    app.is_gone();
    let namesake = s.app("web").auto_sync().create();
    s.deployment("web").runs("v1");
    namesake.is_ready_at(&commit);

    wait.edit(json!({"failureGracePeriod": "0s"}));
    wait.fails("Deleted");
}

#[test]
fn degraded_for_less_than_the_grace_period_succeeds() {
    let s = scenario();
    s.push("web", &[deployment("web", "v1")]);
    let app = s.app("web").auto_sync().create();
    let wait = s.wait(json!({"apps": [{"name": app}], "failureGracePeriod": "10m"}));

    s.deployment("web").degrades("v1");
    wait.blocks_on("Degraded");
    s.deployment("web").runs("v1");

    wait.succeeds();
}

#[test]
fn a_sync_that_succeeds_on_retry_succeeds() {
    let s = scenario();
    s.push("web", &[lacks_namespace(&s.name("late"))]);
    let app = s.app("web").auto_sync().spec(keep_retrying()).create();
    let wait = strict_wait(&s, &app);
    wait.says(", retry ");

    s.cluster.apply(&namespace(&s.name("late")));

    wait.succeeds();
}

#[test]
fn the_fix_for_a_degraded_app_succeeds() {
    let s = scenario();
    let broken = s.push("web", &[deployment("web", "v1")]);
    let app = s.app("web").auto_sync().create();
    s.deployment("web").degrades("v1");
    app.reports("Synced", "Degraded", &broken);

    s.push("web", &[deployment("web", "v2")]);
    let wait = strict_wait(&s, &app);
    wait.blocks_on("Progressing");
    s.deployment("web").runs("v2");

    wait.succeeds();
}

#[test]
fn the_revert_of_a_sync_that_failed_succeeds() {
    let s = scenario();
    let (app, _) = running_app(&s);
    s.push("web", &[unappliable("web")]);
    app.refresh();
    app.operation_is("Failed");

    s.push("web", &[deployment("web", "v1")]);

    strict_wait(&s, &app).succeeds();
    // Nothing was left to sync, so the old failure is still the app's last operation.
    app.operation_is("Failed");
}

#[test]
fn the_fix_for_manifests_that_did_not_render_succeeds() {
    let s = scenario();
    s.repo.write("web/manifests.yaml", BROKEN_YAML).commit();
    let app = s.app("web").auto_sync().create();
    app.until("has an error", |app| {
        app["status"]["conditions"][0]["type"] == "ComparisonError"
    });

    s.push("web", &[config_map("web", "v1")]);

    strict_wait(&s, &app).succeeds();
}

#[test]
fn suspended_succeeds_while_the_operation_still_runs() {
    let s = scenario();
    let paused = merged(deployment("web", "v1"), json!({"spec": {"paused": true}}));
    s.push("web", &[paused, hook("smoke-test", "PostSync")]);
    let app = s.app("web").auto_sync().create();
    s.deployment("web").runs("v1");

    s.wait(json!({"apps": [{"name": app}], "healthStatus": "Suspended"}))
        .succeeds();

    assert_eq!(app.get()["status"]["operationState"]["phase"], "Running");
}

#[test]
fn an_app_can_be_wanted_degraded_or_in_any_health() {
    let s = scenario();
    s.push("web", &[deployment("web", "v1")]);
    let app = s.app("web").auto_sync().create();
    let wanting = |health| s.wait(json!({"apps": [{"name": app, "healthStatus": health}]}));
    let degraded = wanting("Degraded");

    wanting("Any").succeeds();
    degraded.says("Progressing");
    s.deployment("web").degrades("v1");

    degraded.succeeds();
}

#[test]
fn an_ignored_failure_does_not_fail_a_pin_that_applied_a_cluster_scoped_resource() {
    let s = scenario();
    let role = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole",
        "metadata": {"name": s.name("reader")},
    });
    let pinned = s.push("web", &[role, in_wave(1, hook("smoke", "Sync"))]);
    let app = s.app("web").create();
    app.sync();
    s.job("smoke").fails();
    let failed = app.operation_is("Failed");
    let result = &failed["syncResult"]["resources"][0];
    assert_eq!(
        (&result["kind"], &result["namespace"]),
        (&json!("ClusterRole"), &json!(s.namespace))
    );
    let later = s.push("other", &[config_map("other", "v1")]);
    app.refresh();
    app.is_ready_at(&later);

    let target = json!({"name": app, "revision": pinned, "ignoreResources": [{"kind": "Job"}]});
    s.wait(json!({"apps": [target]})).succeeds();
}
