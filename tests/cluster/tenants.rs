//! With the chart's defaults, one team's waits tell it nothing of another team's apps.

use testbed::manifests::{config_map, merged, project};
use testbed::{App, AppBuilder, Kind, Scenario, Status, Value, json, run};

use crate::fixtures::{running_app, unsynced_app};
use crate::{BINARY, scenario};

const ALLOW_READ: &str = "argo-wait.dev/allow-read-from";

/// An auto-synced app with a label that only this pair of teams uses.
fn labelled<'s>(s: &'s Scenario, name: &str, fleet: &Scenario) -> AppBuilder<'s> {
    s.push(name, &[config_map(name, "v1")]);
    let labels = json!({"metadata": {"labels": {"fleet": fleet.namespace}}});
    s.app(name).auto_sync().with(labels)
}

fn fleet(s: &Scenario) -> Value {
    json!({"id": "fleet", "selector": {"matchLabels": {"fleet": s.namespace}}})
}

/// Runs a wait to its refusal, and gives all that its namespace could ever read of it.
fn refused(s: &Scenario, target: Value) -> (Status, String) {
    let manifest = s.wait_manifest(json!({"apps": [target]}));
    let name = manifest["metadata"]["name"].as_str().unwrap();
    let history = s.object(Kind::WAIT, name).record();
    let status = testbed::Wait(s.apply(manifest)).fails("NotAllowed");
    let events = run(s.kubectl().args(["get", "events", "-o", "json"]));
    (status, format!("{}{events}", json!(history.versions())))
}

fn follow_advice(s: &Scenario, refusal: &Status) {
    let (_, line) = refusal.message().split_once("kubectl ").expect("a line");
    run(s.cluster.kubectl().args(line.split(' ')));
}

fn in_own_project(s: &Scenario, app: AppBuilder<'_>) -> App {
    s.apply(project(&s.namespace));
    app.spec(json!({"project": s.namespace})).create()
}

#[test]
fn a_selector_with_another_teams_app_is_refused_and_shows_nothing_of_it() {
    let (a, b) = (scenario(), scenario());
    labelled(&a, "web", &a).create().is_compared();
    let theirs = in_own_project(&b, labelled(&b, "payroll", &a));
    let commit = b.repo.head();
    let uid = theirs.is_ready_at(&commit)["metadata"]["uid"].take();

    let everything = json!({"id": "all", "selector": {}});
    let tolerant = merged(fleet(&a), json!({"maxFailed": "100%"}));
    let deletion = merged(fleet(&a), json!({"until": "Deleted"}));
    for target in [everything, tolerant, deletion] {
        let (_, shown) = refused(&a, target);
        for secret in ["payroll", &b.namespace, &commit[..7], uid.as_str().unwrap()] {
            assert!(!shown.contains(secret), "{secret} is in {shown}");
        }
    }
    assert!(!theirs.was_refreshed("normal"));

    refused(&a, fleet(&a)).0.mentions(ALLOW_READ);
    let project = b.cluster.object(Kind::APP_PROJECT, "argocd", &b.namespace);
    project.annotate(ALLOW_READ, a.namespace.as_str());
    let status = a.wait(json!({"apps": [fleet(&a)]})).succeeds();
    assert_eq!(status.target("fleet")["progress"], "2/2");
}

#[test]
fn a_named_app_is_refused_with_the_line_that_allows_the_wait() {
    let (a, b) = (scenario(), scenario());
    let (theirs, commit) = running_app(&b);
    let target = json!({"name": theirs});

    let (refusal, shown) = refused(&a, target.clone());
    assert!(!shown.contains(&commit[..7]) && !shown.contains("Deployment"));
    assert!(!theirs.was_refreshed("normal"));
    follow_advice(&a, &refusal);
    a.wait(json!({"apps": [target]})).succeeds();

    let unsynced = unsynced_app(&b, "jobs");
    unsynced.annotate("argo-wait.dev/allow-sync-from", None);
    let target = json!({"name": unsynced, "sync": {"force": true}});
    follow_advice(&a, &refused(&a, target.clone()).0);
    a.wait(json!({"apps": [target]})).succeeds();
}

#[test]
fn an_apps_own_annotation_replaces_its_projects_and_ends_an_open_wait() {
    let (a, b) = (scenario(), scenario());
    let theirs = in_own_project(&b, labelled(&b, "web", &b));
    let project = b.cluster.object(Kind::APP_PROJECT, "argocd", &b.namespace);
    project.annotate(ALLOW_READ, a.namespace.as_str());
    let wait = a.wait(json!({"apps": [{"name": theirs, "revision": "0123456789abcdef"}]}));
    wait.blocks_on("WrongRevision");

    theirs.annotate(ALLOW_READ, "");

    wait.fails("NotAllowed");
}

#[test]
fn a_refusal_has_no_line_that_would_take_another_teams_access_away() {
    let (a, b) = (scenario(), scenario());
    let theirs = in_own_project(&b, labelled(&b, "web", &b));
    let project = b.cluster.object(Kind::APP_PROJECT, "argocd", &b.namespace);
    project.annotate(ALLOW_READ, "auditors");

    let (refusal, shown) = refused(&a, json!({"name": theirs}));

    refusal.mentions("on its AppProject");
    assert!(!shown.contains("kubectl annotate") && !shown.contains("auditors"));
}

#[test]
fn a_push_that_brings_the_annotation_through_a_parent_is_waited_for() {
    let (a, b) = (scenario(), scenario());
    let web = labelled(&b, "web", &b);
    let commit = b.push("root", &[web.manifest()]);
    b.app("root").auto_sync().create().is_ready_at(&commit);
    let target = json!({"name": web.handle()});
    web.handle().is_compared();
    refused(&a, target.clone());

    let allowed = web.with(json!({"metadata": {"annotations": {ALLOW_READ: a.namespace}}}));
    b.push("root", &[allowed.manifest()]);

    a.wait(json!({"apps": [target]})).succeeds();
}

#[test]
fn a_deletion_passes_though_the_project_that_allowed_it_goes_first() {
    let (a, b) = (scenario(), scenario());
    let theirs = in_own_project(&b, labelled(&b, "web", &b));
    let project = b.cluster.object(Kind::APP_PROJECT, "argocd", &b.namespace);
    project.annotate(ALLOW_READ, a.namespace.as_str());
    let wait = a.wait(json!({"apps": [{"name": theirs, "until": "Deleted"}]}));
    wait.blocks_on("NotDeleted");

    project.delete();
    refused(&a, json!({"name": theirs}));
    theirs.delete();

    wait.succeeds();
}

#[test]
fn the_same_namespace_on_another_cluster_is_not_the_waits_own() {
    let s = scenario();
    let remote = json!({"destination": {"server": "https://spoke.invalid"}});
    let app = s.app("web").spec(remote).create();
    refused(&s, json!({"name": app}));
}

#[test]
fn a_tree_never_passes_on_the_part_that_the_wait_may_read() {
    let (a, b) = (scenario(), scenario());
    let children = [labelled(&a, "web", &a), labelled(&b, "payroll", &b)];
    let commit = a.push("root", &children.each_ref().map(AppBuilder::manifest));
    let root = a.app("root").auto_sync().create();
    root.is_ready_at(&commit);
    children[1].handle().is_ready_at(&b.repo.head());

    let tree = json!({"name": root, "recursive": true, "maxFailed": 1});
    let (refusal, shown) = refused(&a, tree);

    refusal.mentions(&b.name("payroll"));
    assert!(!shown.contains(&b.repo.head()[..7]));
}

#[test]
fn a_release_does_not_begin_if_it_may_not_read_a_later_app() {
    let (a, b) = (scenario(), scenario());
    let (dev, prod) = (unsynced_app(&a, "dev"), unsynced_app(&b, "prod"));
    let targets = json!([{"name": dev, "sync": {}}, {"name": prod, "dependsOn": [dev]}]);

    let refusal = a.wait(json!({"apps": targets})).fails("NotAllowed");

    refusal.mentions(&prod.name);
    assert_eq!(dev.operations().len(), 0);
}

#[test]
fn an_owner_that_the_wait_may_not_read_is_checked_and_not_quoted() {
    let (a, platform) = (scenario(), scenario());
    let web = labelled(&a, "web", &a);
    let commit = platform.push("root", &[web.manifest()]);
    let root = platform.app("root").auto_sync().create();
    root.is_ready_at(&commit);
    let web = web.handle();
    web.is_ready_at(&a.repo.head());
    let broken = "apiVersion: v1\nkind: ConfigMap\nmetadata: [";
    platform.repo.write("root/payroll.yaml", broken).commit();

    let wait = a.wait(json!({"apps": [{"name": web}], "failureGracePeriod": "1h"}));

    let status = wait.says("has an error");
    assert!(root.get()["status"].to_string().contains("payroll"));
    assert!(!status.to_string().contains("payroll"), "{status:?}");
}

#[test]
fn a_set_is_read_if_all_of_its_apps_are_and_is_not_quoted() {
    let (a, b) = (scenario(), scenario());
    a.push("web", &[config_map("web", "v1")]);
    let template = (a.app("{{.team}}").auto_sync())
        .source(a.repo.source("web"))
        .spec(json!({"destination": {"namespace": "{{.team}}"}}))
        .with(json!({"metadata": {"labels": {"team": "{{.team}}"}}}));
    let set_of = |generator| a.apply(template.template_of("set", generator));
    let teams = |teams: &[&Scenario]| {
        let elements = teams.iter().map(|team| json!({"team": team.namespace}));
        json!({"list": {"elements": Vec::from_iter(elements)}})
    };
    let folders = json!([{"path": "*"}]);
    let set = set_of(
        json!({"git": {"repoURL": a.repo.url(), "revision": "payroll", "directories": folders}}),
    );
    set.until("has an error", |set| {
        set["status"].to_string().contains("payroll")
    });
    let target = json!({"applicationSet": set.name});
    let wait = a.wait(json!({"apps": [target], "failureGracePeriod": "1h"}));
    let status = wait.blocks_on("GenerationFailed");
    assert!(!status.to_string().contains("payroll"), "{status:?}");

    set_of(teams(&[&a]));
    wait.succeeds();

    let elements = json!([{"team": a.namespace}, {"team": a.namespace}]);
    set_of(json!({"list": {"elements": elements}}));
    let wait = a.wait(json!({"apps": [target], "failureGracePeriod": "1h"}));
    wait.blocks_on("GenerationFailed").mentions("more is shown");

    set_of(teams(&[&a, &b]));
    a.app(&b.namespace).handle().exists();
    refused(&a, target.clone());
    let own = json!({"selector": {"matchLabels": {"team": a.namespace}}});
    let own = merged(target, own);
    follow_advice(&a, &refused(&a, own.clone()).0);
    a.wait(json!({"apps": [own]})).succeeds();
}

#[test]
fn a_readable_namespace_is_read_whole() {
    let (a, b) = (scenario(), scenario());
    let _controller = (a.own_controller(BINARY))
        .args(["--readable-namespaces=argocd"])
        .start();
    let (theirs, _) = running_app(&b);
    a.wait(json!({"apps": [{"name": theirs}]})).succeeds();
}

#[test]
fn what_a_tool_echoes_of_an_apps_fields_is_dropped_and_the_cause_stays() {
    let s = scenario();
    let charts = s.chart_repo();
    charts.publish("web", "1.0.0", "");
    let helm = |helm| merged(charts.source("web", "1.0.0"), json!({"helm": helm}));
    let parameter = json!({"name": "password", "value": "{a}SEKRET"});
    s.repo
        .write("web/kustomization.yaml", "resources: [manifests.yaml]");
    s.push("web", &[testbed::manifests::config_map("web", "v1")]);
    let patches = json!({"kustomize": {"patches": [{"patch": "a: [\npassword: SEKRET"}]}});

    for (name, source, cause) in [
        (
            "set",
            helm(json!({"parameters": [parameter]})),
            "has no value",
        ),
        (
            "values",
            helm(json!({"values": "password: *SEKRET"})),
            "unknown anchor",
        ),
        (
            "patch",
            merged(s.repo.source("web"), patches),
            "unable to parse SM or JSON patch",
        ),
    ] {
        let app = s.app(name).source(source).create();
        app.until("quotes the secret", |app| {
            app["status"]["conditions"].to_string().contains("SEKRET")
        });

        let wait = s.wait(json!({"apps": [{"name": app}], "failureGracePeriod": "0s"}));

        wait.finishes().mentions(cause);
        let shown = wait.get().to_string();
        assert!(!shown.contains("SEKRET"), "{shown}");
    }
}

#[test]
fn the_secrets_in_an_apps_error_are_nowhere_and_its_cause_stays() {
    let s = scenario();
    let controller = s.own_controller(BINARY).start();
    let charts = s.chart_repo();
    charts.publish("web", "1.0.0", r#"{{ fail "the tier is not set" }}"#);
    let parameters =
        (0..20).map(|it| json!({"name": format!("db{it}.password"), "value": "hun`ter2"}));
    let helm = json!({"helm": {"parameters": Vec::from_iter(parameters)}});
    let with_token = charts.url().replace("://", "://hunter2@");

    for (name, source, cause) in [
        (
            "chart",
            merged(charts.source("web", "1.0.0"), helm),
            "the tier is not set",
        ),
        (
            "git",
            json!({"repoURL": with_token, "path": "web"}),
            "is not permitted",
        ),
    ] {
        let closed = json!({"spec": {"sourceRepos": [charts.url()]}});
        s.apply(merged(project(&s.namespace), closed));
        let app = s.app(name).source(source);
        let app = app.spec(json!({"project": s.namespace})).create();
        app.until("quotes the secret", |app| {
            app["status"]["conditions"].to_string().contains("ter2")
        });

        let wait = s.wait(json!({"apps": [{"name": app}], "failureGracePeriod": "0s"}));

        wait.finishes().mentions(cause);
        let events = testbed::eventually("the Event", || {
            let events = run(s.kubectl().args(["get", "events", "-o", "json"]));
            events.contains(cause).then_some(events)
        });
        for shown in [wait.get().to_string(), events, controller.log()] {
            assert!(shown.contains(cause) && !shown.contains("ter2"), "{shown}");
        }
    }
}
