//! `selector` and `minCount`.

use testbed::manifests::merged;

use super::*;

/// Labels that no other scenario's apps carry.
fn labels(s: &Scenario) -> Value {
    json!({"team": s.namespace})
}

pub(super) fn selector(s: &Scenario) -> Value {
    json!({"matchLabels": labels(s)})
}

pub(super) fn create_labelled(s: &Scenario, manifest: Value) -> App {
    App::new(s.apply(merged(manifest, json!({"metadata": {"labels": labels(s)}}))))
}

fn wait_for(s: &Scenario, target: Value) -> Wait {
    let target = merged(json!({"id": "tree", "selector": selector(s)}), target);
    s.wait(json!({"failureGracePeriod": "0s", "apps": [target]}))
}

#[test]
fn it_waits_with_no_match_and_with_one_of_two() {
    let s = scenario();
    let wait = wait_for(&s, json!({"minCount": 2}));
    wait.blocks_on("NoMatch").mentions("0 Applications");

    create_labelled(&s, quick_leaf(&s, "first"));
    wait.is_open("has one ready app", |status| {
        status.target("tree")["progress"] == "1/1"
    })
    .mentions("waiting for at least 2");

    create_labelled(&s, slow_leaf(&s, "second"));
    wait.says(&(path(&s, &["second"]) + "Progressing"));
    s.deployment("second").runs("v1");
    succeeds_with(&wait, 2);
}

#[test]
fn an_app_that_is_being_deleted_or_loses_its_label_is_left_out() {
    let s = scenario();
    let [deleted, unlabelled] = ["a", "b"].map(|name| create_labelled(&s, slow_leaf(&s, name)));
    deleted.patch(json!({"metadata": {"finalizers": ["example.com/hold"]}}));
    let wait = wait_for(&s, json!({}));
    wait.says("(0/2 ready)");

    deleted.delete();
    wait.says("(0/1 ready)");
    unlabelled.patch(json!({"metadata": {"labels": null}}));
    wait.blocks_on("NoMatch").mentions("0 Applications");

    create_labelled(&s, quick_leaf(&s, "c"));
    succeeds_with(&wait, 1);
    deleted.patch(json!({"metadata": {"finalizers": null}}));
}

#[test]
fn one_degraded_match_fails_the_wait_and_is_named() {
    let s = scenario();
    create_labelled(&s, quick_leaf(&s, "good"));
    create_labelled(&s, slow_leaf(&s, "bad"));
    let expression = json!({"key": "team", "operator": "In", "values": [s.namespace]});
    let selector = json!({"matchLabels": null, "matchExpressions": [expression]});
    let wait = wait_for(&s, json!({"selector": selector}));

    s.deployment("bad").degrades("v1");

    let status = wait.fails("Degraded");
    status.mentions(&(path(&s, &["bad"]) + "Degraded"));
}

#[test]
fn with_a_name_the_app_counts_only_once_it_carries_the_labels() {
    let s = scenario();
    create_labelled(&s, quick_leaf(&s, "other"));
    let app = parent(&s, "web", &[config_map("web", "v1")]);
    app.is_ready_at(&s.repo.head());
    let wait = wait_for(&s, json!({"name": app}));
    wait.blocks_on("NoMatch").mentions("labels do not match");

    app.patch(json!({"metadata": {"labels": labels(&s)}}));

    wait.succeeds();
}

#[test]
fn a_recursive_selector_counts_a_matching_child_once() {
    let s = scenario();
    let labelled = json!({"metadata": {"labels": labels(&s)}});
    let children = [merged(quick_leaf(&s, "a"), labelled), slow_leaf(&s, "b")];
    s.push("root", &children);
    create_labelled(&s, child(&s, "root"));
    let wait = wait_for(&s, json!({"recursive": true}));

    wait.says(&(path(&s, &["root", "b"]) + "Progressing"));
    s.deployment("b").runs("v1");

    succeeds_with(&wait, 3);
}
