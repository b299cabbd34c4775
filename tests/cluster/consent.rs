//! An Application's owner decides who may sync it.

use testbed::manifests::config_map;
use testbed::{json, run};

use crate::fixtures::{app_with_hook, unsynced_app};
use crate::scenario;

const ALLOW_SYNC: &str = "argo-wait.dev/allow-sync-from";
const ALLOW_OVERRIDE: &str = "argo-wait.dev/allow-override-from";

#[test]
fn a_refusal_shows_the_command_that_allows_the_sync() {
    let s = scenario();
    let app = unsynced_app(&s, "web");
    app.annotate(ALLOW_SYNC, None);
    let wait = s.wait(json!({"apps": [{"name": app, "sync": {}}]}));
    let refusal = wait.fails("NotAllowed");
    assert_eq!(app.operations().len(), 0);
    assert!(!app.was_refreshed("normal"));

    let (_, arguments) = refusal
        .message()
        .split_once("kubectl ")
        .expect("a kubectl command");
    run(s
        .cluster
        .kubectl()
        .args(arguments.split(' ').map(|word| word.trim_matches('\''))));
    wait.edit(json!({"runID": "allowed"}));

    wait.succeeds();
}

#[test]
fn a_list_that_only_resembles_the_namespace_allows_nothing() {
    let s = scenario();
    let app = unsynced_app(&s, "web");
    let ours = &s.namespace;

    for list in [
        &format!("{ours}-2"),
        &format!("x{ours}"),
        &ours[..3],
        &format!("{ours}*"),
        "",
        ",",
    ] {
        app.annotate(ALLOW_SYNC, list);
        s.wait(json!({"apps": [{"name": app, "sync": {}}]}))
            .fails("NotAllowed");
    }

    assert_eq!(app.operations().len(), 0);
}

#[test]
fn a_list_may_have_spaces_or_be_a_star() {
    let s = scenario();

    for (name, list) in [
        ("spaced", format!("ci , {} ,qa", s.namespace)),
        ("star", "*".into()),
    ] {
        s.push(name, &[config_map(name, "v1")]);
        let app = s
            .app(name)
            .with(json!({"metadata": {"annotations": {ALLOW_SYNC: list}}}))
            .create();
        s.wait(json!({"apps": [{"name": app, "sync": {}}]}))
            .succeeds();
    }
}

#[test]
fn force_options_and_an_override_need_the_second_annotation() {
    let s = scenario();
    let app = unsynced_app(&s, "web");

    for sync in [
        json!({"force": true}),
        json!({"options": ["Replace=true"]}),
        json!({"overrideRevision": s.repo.head()}),
    ] {
        let wait = s.wait(json!({"apps": [{"name": app, "sync": sync}]}));
        wait.fails("NotAllowed").mentions(ALLOW_OVERRIDE);
    }

    assert_eq!(app.operations().len(), 0);
}

#[test]
fn a_hard_refresh_needs_consent() {
    let s = scenario();
    s.push("web", &[config_map("web", "v1")]);
    let (closed, open) = (s.app("closed"), s.app("web").auto_sync().allow_sync());
    let (closed, open) = (closed.create(), open.create());

    s.wait(json!({"apps": [{"name": closed, "refresh": "Hard"}]}))
        .fails("NotAllowed")
        .mentions(ALLOW_SYNC);
    s.wait(json!({"apps": [{"name": open, "refresh": "Hard"}]}))
        .succeeds();

    assert!(!closed.was_refreshed("hard"));
    assert!(open.was_refreshed("hard"));
}

#[test]
fn consent_withdrawn_while_the_sync_is_queued_stops_it() {
    let s = scenario();
    let app = app_with_hook(&s, "web");
    app.sync();
    let wait = s.wait(json!({"apps": [{"name": app, "sync": {}}]}));
    wait.blocks_on("SyncQueued");

    app.annotate(ALLOW_SYNC, None);
    s.job("web-hook").completes();

    wait.fails("NotAllowed");
    assert_eq!(app.operations().len(), 1);
}
