//! Trees that go through an ApplicationSet, with the real ApplicationSet controller.

use testbed::{ArgoCd, Component, Options};

use super::*;
use crate::fixtures::OwnCluster;

/// Older ApplicationSet controllers report a write conflict as an error, which degrades the parent.
const GRACE: &str = "1m";

/// The set `set`, with an auto-synced app for each folder that the generator names.
pub fn set_of(s: &Scenario, generator: Value) -> Value {
    let app = s.app("{{.path.basename}}").auto_sync();
    app.source(s.repo.source("{{.path.path}}"))
        .template_of("set", generator)
}

pub fn listed(names: &[&str]) -> Value {
    let element = |name| json!({"path": {"basename": name, "path": name}});
    json!({"list": {"elements": names.iter().map(element).collect::<Vec<_>>()}})
}

fn folders_under_apps(s: &Scenario, revision: &str) -> Value {
    let folders = json!([{"path": "apps/*"}]);
    json!({"git": {"repoURL": s.repo.url(), "revision": revision, "directories": folders}})
}

#[test]
fn a_set_that_has_not_generated_its_apps_yet_is_waited_for() {
    let own = OwnCluster::start(Options {
        argocd: Some(ArgoCd::lean()),
        controller_manager: false,
        ..Options::default()
    });
    let s = &own.s;
    slow_leaf(s, "web");
    let root = parent(s, "root", &[set_of(s, listed(&["web"]))]);
    let wait = wait_for_tree(s, &root, GRACE);
    wait.says(&(path(s, &["root", "set"]) + "the ApplicationSet has not generated"));

    let started = s.cluster.launch(&[Component::ApplicationSetController]);
    started.unwrap();

    wait.says(&(path(s, &["root", "set", "web"]) + "Progressing"));
    s.deployment("web").runs("v1");
    succeeds_with(&wait, 3);
}

#[test]
fn apps_that_a_set_adds_or_drops_during_the_run_are_followed() {
    let s = scenario();
    for name in ["kept", "dropped", "added"] {
        slow_leaf(&s, name);
    }
    let root = parent(&s, "root", &[set_of(&s, listed(&["kept", "dropped"]))]);
    let wait = wait_for_tree(&s, &root, GRACE);
    s.deployment("kept").runs("v1");
    wait.says("dropped: Progressing");

    s.push("root", &[set_of(&s, listed(&["kept", "added"]))]);
    root.refresh();

    s.app("dropped").handle().is_gone();
    wait.says(&(path(&s, &["root", "set", "added"]) + "Progressing"));
    s.deployment("added").runs("v1");
    succeeds_with(&wait, 4);
}

#[test]
fn a_set_that_has_not_noticed_a_new_folder_is_refreshed() {
    let s = scenario();
    s.push("apps/old", &[config_map("old", "v1")]);
    let root = parent(&s, "root", &[set_of(&s, folders_under_apps(&s, "main"))]);
    succeeds_with(&wait_for_tree(&s, &root, GRACE), 3);
    s.push("apps/new", &[deployment("new", "v1")]);

    let wait = wait_for_tree(&s, &root, GRACE);

    wait.says(&(path(&s, &["root", "set", "new"]) + "Progressing"));
    s.deployment("new").runs("v1");
    succeeds_with(&wait, 4);
}

#[test]
fn a_set_that_fails_to_generate_is_blamed_and_may_heal() {
    let s = scenario();
    s.push("apps/web", &[config_map("web", "v1")]);
    // It has no apps that could show whose it is.
    let mut set = set_of(&s, folders_under_apps(&s, "typo"));
    set["metadata"]["annotations"] = json!({"argo-wait.dev/allow-read-from": s.namespace});
    let root = parent(&s, "root", &[set]);
    let [brief, patient] = ["1s", "1h"].map(|grace| wait_for_tree(&s, &root, grace));
    let status = brief.fails("GenerationFailed");
    status
        .mentions(&path(&s, &["root", "set"]))
        .mentions("typo");
    patient.blocks_on("GenerationFailed");

    s.push("root", &[set_of(&s, folders_under_apps(&s, "main"))]);
    root.refresh();

    succeeds_with(&patient, 3);
}

#[test]
fn a_set_that_has_generated_no_apps_passes() {
    let s = scenario();
    let root = parent(&s, "root", &[set_of(&s, folders_under_apps(&s, "main"))]);

    succeeds_with(&wait_for_tree(&s, &root, GRACE), 2);
}
