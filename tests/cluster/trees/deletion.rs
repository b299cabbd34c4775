//! `until: Deleted`.

use testbed::{ARGOCD_NAMESPACE, Kind};

use super::application_sets::{listed, set_of};
use super::selectors::{create_labelled, selector};
use super::*;

const CASCADE: &str = "resources-finalizer.argocd.argoproj.io";

#[test]
fn a_deletion_that_a_finalizer_holds_is_waited_for_and_the_finalizer_is_named() {
    let s = scenario();
    let app = parent(&s, "web", &[config_map("web", "v1")]);
    app.is_ready_at(&s.repo.head());
    app.patch(json!({"metadata": {"finalizers": [CASCADE]}}));
    let held = s.object(Kind::CONFIG_MAP, "web");
    held.patch(json!({"metadata": {"finalizers": ["example.com/hold"]}}));
    let wait = s.wait(json!({"apps": [{"name": app, "until": "Deleted"}]}));
    wait.blocks_on("NotDeleted").mentions("nobody has deleted");

    app.delete();
    wait.says(&format!("being deleted, held by {CASCADE}"));
    held.patch(json!({"metadata": {"finalizers": null}}));

    assert_eq!(wait.succeeds().reason(), "Deleted");
    assert!(app.find().is_none() && held.find().is_none());
}

#[test]
fn what_was_never_there_passes_as_not_found() {
    let s = scenario();
    for target in [
        json!({"name": s.name("typo"), "until": "Deleted"}),
        json!({"id": "all", "selector": selector(&s), "until": "Deleted"}),
    ] {
        let status = s.wait(json!({"apps": [target]})).succeeds();
        assert_eq!(status.reason(), "NotFound");
    }
}

#[test]
fn a_selector_waits_until_its_last_match_is_gone() {
    let s = scenario();
    let [first, last] = ["first", "last"].map(|name| create_labelled(&s, quick_leaf(&s, name)));
    last.patch(json!({"metadata": {"finalizers": ["example.com/hold"]}}));
    let target = json!({"id": "all", "selector": selector(&s), "until": "Deleted"});
    let wait = s.wait(json!({"apps": [target]}));
    wait.says("(2 left)");

    first.delete();
    last.delete();
    wait.says("held by example.com/hold (1 left)");
    last.patch(json!({"metadata": {"finalizers": null}}));

    assert_eq!(wait.succeeds().reason(), "Deleted");
}

#[test]
fn a_selector_is_ready_and_then_deleted() {
    let s = scenario();
    let apps = ["first", "last"].map(|name| create_labelled(&s, quick_leaf(&s, name)));
    let wait = s.wait(json!({"apps": [
        {"id": "up", "selector": selector(&s), "minCount": 2},
        {"id": "gone", "selector": selector(&s), "until": "Deleted", "dependsOn": ["up"]},
    ]}));
    wait.says("(2 left)");

    apps.iter().for_each(|app| app.delete());

    wait.succeeds();
}

#[test]
fn a_selectors_deletion_does_not_excuse_that_of_another_app() {
    let s = scenario();
    let old = create_labelled(&s, quick_leaf(&s, "old"));
    let new = parent(&s, "new", &[config_map("new", "v1")]);
    let wait = s.wait(json!({"failureGracePeriod": "1h", "apps": [
        {"name": new},
        {"id": "gone", "selector": selector(&s), "until": "Deleted", "dependsOn": [new]},
    ]}));
    wait.says("(1 left)");

    new.delete();
    old.delete();

    wait.target_is("gone", "Deleted");
    wait.edit(json!({"failureGracePeriod": "1ms"}));
    wait.fails("Deleted").mentions(&new.name);
}

#[test]
fn all_that_was_seen_below_a_root_must_go_even_across_a_restart() {
    let s = scenario();
    let mut controller = s.own_controller(crate::BINARY).start();
    quick_leaf(&s, "generated");
    s.push(
        "platform",
        &[quick_leaf(&s, "leaf"), set_of(&s, listed(&["generated"]))],
    );
    let root = parent(&s, "root", &[child(&s, "platform")]);
    for name in ["root", "platform", "generated"] {
        s.app(name).handle().is_ready_at(&s.repo.head());
    }
    let target = json!({"id": "tree", "name": root, "recursive": true, "until": "Deleted"});
    let wait = s.wait(json!({"apps": [target]}));
    wait.says("(5 left)");

    // Without Argo CD's finalizer a parent goes alone, and nothing leads to its children any more.
    controller.kill();
    root.delete();
    s.app("platform").handle().delete();
    controller.restart();

    wait.says("(3 left)");
    let held = s.object(Kind::CONFIG_MAP, "generated");
    held.patch(json!({"metadata": {"finalizers": ["example.com/hold"]}}));
    s.app("leaf").handle().delete();
    (s.cluster
        .object(Kind::APPLICATION_SET, ARGOCD_NAMESPACE, &s.name("set")))
    .delete();
    let status = wait.says(&format!("held by {CASCADE} (1 left)"));
    status.mentions(&s.name("generated"));
    held.patch(json!({"metadata": {"finalizers": null}}));

    let status = wait.succeeds();
    assert_eq!(status.reason(), "Deleted");
    assert!(status.target("tree")["remaining"].is_null());
}
