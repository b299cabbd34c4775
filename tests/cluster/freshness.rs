//! Never green on stale status.

use testbed::manifests::{config_map, deployment};
use testbed::{Value, json};

use crate::fixtures::{running_app, web_charts};
use crate::scenario;

#[test]
fn a_push_that_argo_cd_has_not_noticed_is_waited_for() {
    let s = scenario();
    let (app, _) = running_app(&s);

    for (version, is_pinned) in [("v2", false), ("v3", true)] {
        let commit = s.push("web", &[deployment("web", version)]);
        let mut target = json!({"name": app});
        if is_pinned {
            target["revision"] = json!(commit);
        }
        let wait = s.wait(json!({"apps": [target]}));

        wait.blocks_on("Progressing");
        s.deployment("web").runs(version);
        assert_eq!(wait.succeeds().target(&app.name)["revision"], commit);
    }
}

#[test]
fn a_push_during_someone_elses_refresh_is_waited_for() {
    let s = scenario();
    let charts = s.chart_repo();
    charts.publish("base", "1.0.0", &config_map("base", "v1").to_string());
    s.push("web", &[config_map("web", "v1")]);
    let sources = [s.repo.source("web"), charts.source("base", "1.*")];
    let app = s.app("web").sources(&sources).auto_sync().create();
    s.wait(json!({"apps": [{"name": app}]})).succeeds();

    // That refresh has read git, and will end with the old commit, Synced and Healthy.
    charts.stall(|| app.annotate("argocd.argoproj.io/refresh", "normal"));
    let commit = s.push("web", &[config_map("web", "v2")]);
    let wait = s.wait(json!({"apps": [{"name": app}]}));
    wait.blocks_on("Refreshing");
    charts.resume();

    assert_eq!(
        wait.succeeds().target(&app.name)["revisions"],
        json!([commit, "1.0.0"])
    );
}

#[test]
fn an_edited_target_revision_is_waited_for() {
    waits_for_edit(json!({"targetRevision": "2.*"}), "2.0.0");
}

#[test]
fn an_edited_helm_parameter_is_waited_for() {
    waits_for_edit(
        json!({"helm": {"parameters": [{"name": "tag", "value": "hotfix"}]}}),
        "hotfix",
    );
}

/// Without a refresh, only the comparison with the spec stands between the wait and old status.
fn waits_for_edit(source: Value, version: &str) {
    let s = scenario();
    let charts = web_charts(&s, &["1.0.0", "2.0.0"]);
    let app = s
        .app("web")
        .source(charts.source("web", "1.*"))
        .auto_sync()
        .create();
    s.deployment("web").runs("1.0.0");
    s.wait(json!({"apps": [{"name": app}]})).succeeds();

    charts.stall(|| app.edit(json!({"source": source})));
    let wait = s.wait(json!({"apps": [{"name": app, "refresh": "None"}]}));
    wait.blocks_on("StaleStatus");
    charts.resume();

    wait.blocks_on("Progressing");
    s.deployment("web").runs(version);
    wait.succeeds();
}

#[test]
fn a_commit_that_changes_nothing_for_the_app_succeeds_without_a_sync() {
    let s = scenario();
    let (app, _) = running_app(&s);
    let syncs = app.operations().len();

    let commit = s.push("elsewhere", &[config_map("other", "v1")]);
    s.wait(json!({"apps": [{"name": app, "revision": commit}]}))
        .succeeds();

    assert_eq!(app.operations().len(), syncs);
}

#[test]
fn a_goal_that_already_holds_succeeds() {
    let s = scenario();
    let (app, commit) = running_app(&s);

    let wait = s.wait(json!({
        "apps": [{"name": app, "namespace": "argocd"}],
        "healthStatus": "Healthy", "syncStatus": "Synced", "timeout": "5m",
    }));

    let status = wait.succeeds();
    assert_eq!(
        (status.reason(), &status["progress"]),
        ("Ready", &json!("1/1"))
    );
    assert_eq!(status.target(&app.name)["revision"], commit);
}

#[test]
fn a_pin_may_be_a_short_sha_in_any_case_or_the_tracked_branch() {
    let s = scenario();
    let (app, commit) = running_app(&s);

    for revision in [&commit[..7].to_uppercase(), "main"] {
        let wait = s.wait(json!({"apps": [{"name": app, "revision": revision}]}));
        assert_eq!(wait.succeeds().target(&app.name)["revision"], commit);
    }
}

#[test]
fn a_pinned_tag_is_waited_for_until_the_app_tracks_it() {
    let s = scenario();
    let (app, _) = running_app(&s);
    s.repo.git(&["switch", "--create", "release"]);
    s.push("web", &[deployment("web", "v2")]);
    s.repo
        .git(&["tag", "--annotate", "--message=Release", "v2"]);

    let wait = s.wait(json!({"apps": [{"name": app, "revision": "v2"}]}));
    wait.blocks_on("WrongRevision").mentions("main");
    app.edit(json!({"source": {"targetRevision": "v2"}}));

    wait.blocks_on("Progressing");
    s.deployment("web").runs("v2");
    wait.succeeds();
}

#[test]
fn a_pin_holds_through_a_later_commit_that_changes_nothing_for_the_app() {
    let s = scenario();
    let (app, _) = running_app(&s);
    let pinned = s.push("web", &[deployment("web", "v2")]);
    let wait = s.wait(json!({"apps": [{"name": app, "revision": pinned}]}));
    wait.blocks_on("Progressing");

    let later = s.push("elsewhere", &[config_map("other", "v1")]);
    app.refresh();
    app.reports("Synced", "Progressing", &later);
    s.deployment("web").runs("v2");

    wait.succeeds();
}

#[test]
fn a_pin_that_was_seen_and_then_replaced_is_superseded() {
    let s = scenario();
    let (app, _) = running_app(&s);
    let pinned = s.push("web", &[deployment("web", "v2")]);
    let wait = s.wait(json!({"apps": [{"name": app, "revision": pinned}]}));
    wait.blocks_on("Progressing");

    let newer = s.push("web", &[deployment("web", "v3")]);
    app.refresh();
    s.deployment("web").runs("v3");

    wait.fails("Superseded").mentions(&newer[..7]);
}

#[test]
fn a_commit_overtaken_before_argo_cd_looked_blocks_and_says_what_to_do() {
    let s = scenario();
    let (app, _) = running_app(&s);
    let overtaken = s.push("web", &[deployment("web", "v2")]);
    let head = s.push("web", &[deployment("web", "v3")]);

    let wait = s.wait(json!({"apps": [{"name": app, "revision": overtaken}]}));
    s.deployment("web").runs("v3");
    app.is_ready_at(&head);

    wait.blocks_on("WrongRevision")
        .mentions(&head[..7])
        .mentions("revision");
}

#[test]
fn refresh_none_trusts_the_last_comparison_and_never_writes() {
    let s = scenario();
    let (app, old) = running_app(&s);
    s.push("web", &[deployment("web", "v2")]);

    let wait = s.wait(json!({"apps": [{"name": app, "refresh": "None"}]}));

    assert_eq!(wait.succeeds().target(&app.name)["revision"], old);
    assert!(!app.was_refreshed("normal"));
}

#[test]
fn an_app_without_auto_sync_stays_out_of_sync_until_someone_syncs_it() {
    let s = scenario();
    s.push("web", &[config_map("web", "v1")]);
    let app = s.app("web").create();
    let wait = s.wait(json!({"apps": [{"name": app}]}));
    wait.blocks_on("OutOfSync").mentions("ConfigMap");

    app.sync();

    wait.succeeds();
    assert_eq!(app.operations().len(), 1);
}

#[test]
fn a_resource_left_behind_without_pruning_blocks_and_says_why() {
    let s = scenario();
    let first = s.push(
        "web",
        &[config_map("web", "v1"), config_map("retired", "v1")],
    );
    let no_pruning = json!({"syncPolicy": {"automated": {"prune": false}}});
    let app = s.app("web").auto_sync().spec(no_pruning).create();
    app.is_ready_at(&first);

    s.push("web", &[config_map("web", "v2")]);
    let wait = s.wait(json!({"apps": [{"name": app}]}));

    wait.says("prun").mentions("retired");
    s.wait(json!({"apps": [{"name": app}], "syncStatus": "Any"}))
        .succeeds();
}

#[test]
fn empty_values_that_argo_cd_drops_from_its_status_do_not_look_stale() {
    let s = scenario();
    s.push("web", &[config_map("web", "v1")]);
    let empty = json!({
        "source": {"directory": {"exclude": "", "recurse": false, "jsonnet": {}}},
        "ignoreDifferences": [],
    });
    let app = s.app("web").spec(empty).auto_sync().create();

    s.wait(json!({"apps": [{"name": app}]})).succeeds();
}

#[test]
fn a_dry_run_does_not_leave_the_app_looking_stale() {
    let s = scenario();
    let (app, commit) = running_app(&s);
    app.patch(json!({"operation": {"sync": {"dryRun": true}}, "status": {"operationState": null}}));
    app.operation_is("Succeeded");

    s.wait(json!({"apps": [{"name": app, "revision": commit}]}))
        .succeeds();
}

#[test]
fn every_source_of_an_app_must_be_at_its_pin() {
    let s = scenario();
    let charts = web_charts(&s, &["1.0.0", "1.1.0"]);
    s.push("config", &[config_map("config", "v1")]);
    let sources = |version| [s.repo.source("config"), charts.source("web", version)];
    let app = s.app("web").sources(&sources("1.0.0")).auto_sync().create();
    s.deployment("web").runs("1.0.0");

    let commit = s.push("config", &[config_map("config", "v2")]);
    let pins = json!([
        {"chart": "web", "revision": "1.1.0"},
        {"repoURL": s.repo.url(), "revision": commit},
    ]);
    let wait = s.wait(json!({"apps": [{"name": app, "sources": pins}]}));
    wait.blocks_on("WrongRevision").mentions("1.1.0");
    app.edit(json!({"sources": sources("1.1.0")}));
    s.deployment("web").runs("1.1.0");

    assert_eq!(
        wait.succeeds().target(&app.name)["revisions"],
        json!([commit, "1.1.0"])
    );
}

#[test]
fn a_chart_just_published_within_the_tracked_range_is_waited_for() {
    let s = scenario();
    let charts = s.chart_repo();
    charts.publish("web", "1.0.0", &config_map("web", "v1").to_string());
    let app = s
        .app("web")
        .source(charts.source("web", "1.*"))
        .auto_sync()
        .create();
    app.is_ready_at("1.0.0");

    charts.publish("web", "1.1.0", &config_map("web", "v2").to_string());
    let wait = s.wait(json!({"apps": [{"name": app}]}));

    assert_eq!(wait.succeeds().target(&app.name)["revision"], "1.1.0");
}
