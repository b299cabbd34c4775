//! `until: Deleted`.

use testbed::Kind;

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
