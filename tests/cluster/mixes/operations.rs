//! Operations that are erased, stranded, or retried after the app has changed.

use testbed::manifests::{config_map, deployment, hook, in_wave, merged, namespace};
use testbed::{App, Kind, Scenario, Value, Wait, json};

use crate::fixtures::{deployed, keep_retrying, lacks_namespace};
use crate::scenario;

#[test]
fn after_a_dry_run_only_history_proves_a_pin() {
    let s = scenario();
    // Argo CD can judge a PostSync hook by a predecessor of the same name, so none is left.
    let tidy = json!({"argocd.argoproj.io/hook-delete-policy": "HookFailed"});
    let tidy = json!({"metadata": {"annotations": tidy}});
    let smoke_test = merged(hook("smoke-test", "PostSync"), tidy);
    let pin = s.push("web", &[config_map("web", "v1"), smoke_test]);
    let app = s.app("web").create();
    app.sync();
    s.job("smoke-test").fails();
    app.operation_is("Failed");
    s.object(Kind::JOB, "smoke-test").is_gone();
    app.dry_run();
    let spec = json!({"apps": [{"name": app, "revision": pin}]});

    let wait = s.wait(spec.clone());

    assert_eq!(wait.says("dry run").reason(), "StaleStatus");
    app.sync();
    s.job("smoke-test").completes();
    wait.succeeds();
    app.dry_run();
    s.wait(spec).succeeds();
}

#[test]
fn a_sync_starts_though_a_stranded_operation_still_shows_as_running() {
    let s = scenario();
    let later_wave = in_wave(1, config_map("settings", "v1"));
    s.push("web", &[deployment("web", "v1"), later_wave]);
    let app = s.app("web").allow_sync().create();
    app.sync();
    app.until("waits for its first wave", |app| {
        let message = app["status"]["operationState"]["message"].as_str();
        message.is_some_and(|message| message.contains("waiting for healthy state"))
    });
    // `kubectl replace` does this.
    let stranded = app.patch(json!({"operation": null}));
    assert_eq!(stranded["status"]["operationState"]["phase"], "Running");

    let wait = s.wait(json!({"apps": [{"name": app, "sync": {}}]}));

    wait.blocks_on("Syncing");
    s.deployment("web").runs("v1");
    wait.succeeds();
    assert_eq!(deployed(&s, "settings").as_deref(), Some("v1"));
    assert_eq!(app.operations().len(), 2);
}

/// Lets a sync that lacks the namespace `late` succeed at a later retry, and expects `v1` of it.
#[track_caller]
fn retry_deploys_v1(s: &Scenario, app: &App, wait: &Wait) {
    let retries = |app: &Value| app["status"]["operationState"]["retryCount"].as_u64();
    let under_way = retries(&app.get()).map(|count| count + 1);
    app.until("has made a whole new attempt", |app| {
        retries(app) > under_way
    });
    s.cluster.apply(&namespace(&s.name("late")));
    wait.until_status("has synced", |status| {
        status.target(&app.name)["sync"]["phase"] == "Succeeded"
    });
    assert_eq!(deployed(s, "web").as_deref(), Some("v1"));
    assert_eq!(app.operations().len(), 1);
}

#[test]
fn a_retry_deploys_the_path_that_was_asked_for() {
    let s = scenario();
    let late = lacks_namespace(&s.name("late"));
    s.push("web", &[config_map("web", "v1"), late.clone()]);
    s.push("next", &[config_map("web", "v2"), late]);
    let app = s.app("web").spec(keep_retrying()).allow_sync().create();
    let wait = s.wait(json!({"apps": [{"name": app, "sync": {}}]}));
    wait.says(", retry ");

    app.edit(json!({"source": {"path": "next"}}));
    app.until("is compared with the new path", |app| {
        app["status"]["sync"]["comparedTo"]["source"]["path"] == "next"
    });

    retry_deploys_v1(&s, &app, &wait);
}

/// Up to 3.1, Argo CD resolves a `ref` source anew unless the operation names its sources.
#[test]
fn a_retry_deploys_the_values_that_were_pinned() {
    let s = scenario();
    let charts = s.chart_repo();
    let (web, late) = (
        config_map("web", "{{ .Values.version }}"),
        lacks_namespace(&s.name("late")),
    );
    charts.publish("web", "1.0.0", &format!("{web:#}\n---\n{late:#}"));
    let pin = s.repo.write("values.yaml", "version: v1").commit();
    let helm = json!({"helm": {"valueFiles": ["$values/values.yaml"]}});
    let sources = [
        merged(charts.source("web", "1.0.0"), helm),
        json!({"repoURL": s.repo.url(), "targetRevision": "main", "ref": "values"}),
    ];
    let app = s.app("web").sources(&sources).spec(keep_retrying());
    let app = app.allow_sync().create();
    let wait = s.wait(json!({"apps": [{"name": app, "revision": pin, "sync": {}}]}));
    wait.says(", retry ");

    s.repo.write("values.yaml", "version: v2").commit();
    app.refresh();

    retry_deploys_v1(&s, &app, &wait);
    let named = &app.operations()[0]["sync"]["sources"];
    assert_eq!(named[1]["ref"], "values");
}
