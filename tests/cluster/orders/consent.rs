//! Consent before the first sync, and consent by project.

use testbed::{ARGOCD_NAMESPACE, Kind};

use super::*;

const ALLOW_SYNC: &str = "argo-wait.dev/allow-sync-from";
const ALLOW_OVERRIDE: &str = "argo-wait.dev/allow-override-from";

fn annotated(annotation: &str, value: &str) -> Value {
    json!({"metadata": {"annotations": {annotation: value}}})
}

#[test]
fn a_release_whose_last_app_has_not_consented_touches_none() {
    let s = scenario();
    let [dev, prod] = ["dev", "prod"].map(|name| unsynced_app(&s, name));
    let labels = json!({"stage": s.name("prod")});
    prod.patch(json!({"metadata": {"labels": labels, "annotations": {ALLOW_SYNC: null}}}));
    let mut by_label = steps(&[&dev, &prod]);
    by_label["apps"][1] = merged(
        by_label["apps"][1].take(),
        json!({"name": null, "selector": {"matchLabels": labels}}),
    );

    let waits = [steps(&[&dev, &prod]), by_label].map(|spec| s.wait(spec));
    for wait in &waits {
        wait.fails("NotAllowed")
            .mentions("step-2")
            .mentions(&prod.name);
    }
    assert_eq!(syncs([&dev, &prod]), [0, 0]);

    prod.annotate(ALLOW_SYNC, s.namespace.as_str());
    retry(&waits[0]);
    waits[0].succeeds();
    assert_eq!(syncs([&dev, &prod]), [1, 1]);
}

#[test]
fn one_annotation_on_the_project_covers_the_apps_of_a_set() {
    let s = scenario();
    let project = own_project(&s, json!({}));
    let [east, west] = ["east", "west"].map(|name| app_in_project(&s, name).handle());
    let template = s
        .app("{{name}}")
        .spec(json!({"project": project.name}))
        .manifest();
    let set = s.apply(json!({
        "apiVersion": Kind::APPLICATION_SET.api_version, "kind": Kind::APPLICATION_SET.kind,
        "metadata": {"name": s.name("set"), "namespace": ARGOCD_NAMESPACE},
        "spec": {
            "generators": [{"list": {"elements": [{"name": "east"}, {"name": "west"}]}}],
            "template": {"metadata": {"name": template["metadata"]["name"]}, "spec": template["spec"]},
        },
    }));
    let wait = s.wait(json!({"apps": [{"id": "all", "applicationSet": set.name, "sync": {}}]}));
    let refusal = wait.fails("NotAllowed");
    refusal.mentions("kubectl annotate appproject");
    assert_eq!(syncs([&east, &west]), [0, 0]);

    let (_, arguments) = refusal.message().split_once("kubectl ").unwrap();
    run(s.cluster.kubectl().args(arguments.split(' ')));
    retry(&wait);

    wait.succeeds();
    assert_eq!(syncs([&east, &west]), [1, 1]);
}

#[test]
fn an_apps_own_annotation_replaces_its_projects_even_if_it_is_empty() {
    let s = scenario();
    own_project(&s, annotated(ALLOW_SYNC, &s.namespace));
    let app = app_in_project(&s, "web").create();

    for own in ["", "elsewhere"] {
        app.annotate(ALLOW_SYNC, own);
        let wait = s.wait(steps(&[&app]));
        wait.fails("NotAllowed")
            .mentions("kubectl annotate application");
    }
    assert_eq!(syncs([&app]), [0]);

    app.annotate(ALLOW_SYNC, None);
    s.wait(steps(&[&app])).succeeds();
    assert_eq!(syncs([&app]), [1]);
}

#[test]
fn an_override_needs_the_projects_second_annotation() {
    let s = scenario();
    let project = own_project(&s, annotated(ALLOW_SYNC, &s.namespace));
    let app = app_in_project(&s, "web").create();
    let wait =
        s.wait(json!({"apps": [{"name": app, "sync": {"overrideRevision": s.repo.head()}}]}));
    wait.fails("NotAllowed").mentions(ALLOW_OVERRIDE);

    project.annotate(ALLOW_OVERRIDE, "*");
    retry(&wait);

    wait.succeeds();
    assert_eq!(syncs([&app]), [1]);
}

/// A parent without auto-sync, and its child, which has not consented.
fn parent_and_child(s: &Scenario) -> (App, App) {
    s.push("child", &[config_map("child", "v1")]);
    let commit = s.push("parent", &[s.app("child").manifest()]);
    let (child, parent) = (
        s.app("child").handle(),
        s.app("parent").allow_sync().create(),
    );
    parent.sync();
    parent.is_ready_at(&commit);
    (parent, child)
}

#[test]
fn an_app_whose_owner_the_wait_syncs_is_asked_only_at_its_turn() {
    let s = scenario();
    let (parent, child) = parent_and_child(&s);

    s.wait(steps(&[&parent, &child])).fails("NotAllowed");
    assert_eq!(syncs([&parent, &child]), [2, 0]);

    s.push("parent", &[s.app("child").allow_sync().manifest()]);
    s.wait(steps(&[&parent, &child])).succeeds();
    assert_eq!(syncs([&parent, &child]), [3, 1]);
}

#[test]
fn an_app_whose_owner_is_pending_is_asked_only_at_its_turn() {
    let s = scenario();
    let (parent, child) = parent_and_child(&s);
    let first = unsynced_app(&s, "first");
    s.push("parent", &[s.app("child").allow_sync().manifest()]);

    let wait = s.wait(steps(&[&first, &child]));
    wait.target_is("step-2", "OwnerPending");
    assert_eq!(syncs([&first, &child]), [1, 0]);
    parent.sync();

    wait.succeeds();
    assert_eq!(syncs([&first, &child]), [1, 1]);
}

#[test]
fn a_controller_that_may_not_read_projects_goes_by_the_apps_and_reports_no_fault() {
    let s = scenario();
    let controller = controller_without_projects(&s);
    own_project(&s, annotated(ALLOW_SYNC, "*"));
    let silent = app_in_project(&s, "silent").create();
    let willing = app_in_project(&s, "willing").allow_sync().create();

    s.wait(steps(&[&willing, &silent])).fails("NotAllowed");
    s.wait(steps(&[&willing])).succeeds();

    assert_eq!(syncs([&willing, &silent]), [1, 0]);
    assert_eq!(controller.get("/readyz").0, 200);
    let (_, metrics) = controller.get("/metrics");
    let series = |name: &'static str| metrics.lines().filter(move |line| line.starts_with(name));
    assert!(series("argo_wait_watch_healthy").count() > 0, "{metrics}");
    assert!(
        series("argo_wait_watch_healthy").all(|line| line.ends_with(" 1")),
        "{metrics}"
    );
    let mut errors = series("argo_wait_requests_total").filter(|line| line.contains("\"error\""));
    assert!(errors.all(|line| line.ends_with(" 0")), "{metrics}");
}
