//! Syncs of a selector's or an ApplicationSet's apps.

use testbed::manifests::{config_map, merged};
use testbed::{ARGOCD_NAMESPACE, AppBuilder, Kind, Scenario, Value, Wait, json};

use super::fleet::{Content, Fleet, QUICK, SLOW, folder, push, span, were_synced_once};
use crate::fixtures::{deployed, unsynced_app};
use crate::{examples, scenario};

#[test]
fn forty_apps_follow_a_canary_five_at_a_time_at_its_commit_despite_a_push_and_two_failures() {
    let s = scenario();
    let canary = unsynced_app(&s, "canary");
    let mut contents = [QUICK; 40];
    contents[..5].fill(SLOW);
    let fleet = Fleet::create(&s, &contents);
    let label = format!("fleet: {}", s.namespace);
    let renames = [
        ("shop-canary", canary.name.as_str()),
        ("fleet: shop", &label),
    ];
    let example = examples::read("releases/fleet.yaml", &renames).remove(0);
    let wait = Wait(s.apply(merged(
        example,
        json!({"spec": {"failureGracePeriod": "2s"}}),
    )));
    fleet.has_in_flight(&wait, &[0, 1, 2, 3, 4]);

    push(&s, &contents, "v2");
    for index in [0, 5, 20, 39] {
        fleet.apps[index].refresh();
    }
    for index in [1, 3] {
        s.deployment(&folder(index)).degrades("v1");
    }
    for index in [0, 2, 4] {
        s.deployment(&folder(index)).runs("v1");
    }

    for app in &fleet.apps {
        app.operation_is("Succeeded");
    }
    let status = wait.succeeds();
    assert_eq!(status.reason(), "Tolerated");
    status
        .mentions(&fleet.apps[1].name)
        .mentions(&fleet.apps[3].name);
    assert_eq!(status["failed"], 2);
    assert_eq!(status.target("fleet")["progress"], "38/40");
    were_synced_once(fleet.apps.iter().chain([&canary]), &fleet.commit);
    assert_eq!(deployed(&s, &folder(39)).as_deref(), Some("v1"));
    assert_eq!(fleet.most_in_flight(), 5);
    let first = fleet.apps.iter().map(|app| span(app).start).min();
    assert!(Some(span(&canary).end) < first);
}

/// Without refreshes, no app can be overtaken for a slow answer.
#[test]
fn apps_start_in_the_order_of_their_names() {
    let s = scenario();
    let fleet = Fleet::create(&s, &[QUICK; 4]);

    let target = json!({"revision": fleet.commit, "refresh": "None", "sync": {"maxParallel": 1}});
    fleet.wait(target).succeeds();

    let spans = Vec::from_iter(fleet.apps.iter().map(span));
    assert!(spans.is_sorted_by(|a, b| a.end < b.start), "{spans:?}");
}

#[test]
fn an_app_that_got_a_hotfix_meanwhile_is_not_rolled_back() {
    let s = scenario();
    let fleet = Fleet::create(&s, &[SLOW, QUICK, QUICK]);
    let wait = fleet.wait(json!({"sync": {"maxParallel": 1}, "maxFailed": 1}));
    fleet.has_in_flight(&wait, &[0]);

    let hotfix = s.push(&folder(1), &[config_map(&folder(1), "hotfix")]);
    fleet.apps[1].refresh();
    fleet.apps[1].sync();
    fleet.apps[1].is_ready_at(&hotfix);
    s.deployment(&folder(0)).runs("v1");

    let status = wait.succeeds();
    status.mentions(&fleet.apps[1].name);
    assert_eq!(
        status.target("fleet")["failures"][0]["reason"],
        "Superseded"
    );
    assert_eq!(deployed(&s, &folder(1)).as_deref(), Some("hotfix"));
    were_synced_once([&fleet.apps[0], &fleet.apps[2]], &fleet.commit);
}

/// A fleet that an ApplicationSet generates, and a wait that syncs it one app at a time.
fn generated<'a>(s: &'a Scenario, contents: &[Content], spec: Value) -> (Fleet<'a>, Wait) {
    let fleet = Fleet::made_by(s, contents, AppBuilder::handle);
    let mut app = s.app("{{folder}}").allow_sync().manifest();
    let elements = Value::from_iter((0..contents.len()).map(|it| json!({"folder": folder(it)})));
    let set = json!({
        "apiVersion": Kind::APPLICATION_SET.api_version, "kind": Kind::APPLICATION_SET.kind,
        "metadata": {"name": s.name("set"), "namespace": ARGOCD_NAMESPACE},
        "spec": {
            "generators": [{"list": {"elements": elements}}],
            "template": {"metadata": app["metadata"].take(), "spec": app["spec"].take()},
        },
    });
    let set = s.apply(merged(set, json!({"spec": spec})));
    for app in &fleet.apps {
        app.is_compared();
    }
    let target = json!({"id": "fleet", "applicationSet": set.name, "sync": {"maxParallel": 1}});
    (fleet, s.wait(json!({"apps": [target]})))
}

#[test]
fn a_sets_apps_get_one_revision_without_a_pin_despite_a_push() {
    let s = scenario();
    let contents = [SLOW, QUICK, QUICK];
    let (fleet, wait) = generated(&s, &contents, json!({}));
    fleet.has_in_flight(&wait, &[0]);

    let second = push(&s, &contents, "v2");
    fleet.apps[2].refresh();
    s.deployment(&folder(0)).runs("v1");

    assert_eq!(wait.succeeds().reason(), "Ready");
    were_synced_once(&fleet.apps, &fleet.commit);
    assert_eq!(fleet.most_in_flight(), 1);

    // The same holds for apps that already run something.
    wait.edit(json!({"runID": "2"}));
    s.deployment(&folder(0)).is_applied("v2");
    push(&s, &contents, "v3");
    fleet.apps[2].refresh();
    s.deployment(&folder(0)).runs("v2");

    wait.succeeds();
    for app in &fleet.apps {
        let operations = app.operations();
        assert_eq!(operations.len(), 2);
        assert_eq!(operations[1]["sync"]["revision"], second);
    }
}

#[test]
fn the_apps_of_a_rolling_sync_are_waited_for_and_not_synced() {
    let s = scenario();
    let strategy = json!({"type": "RollingSync", "rollingSync": {"steps": [{}]}});
    let (fleet, wait) = generated(&s, &[QUICK], json!({"strategy": strategy}));
    wait.blocks_on("OutOfSync").mentions("RollingSync");

    fleet.apps[0].sync();

    wait.succeeds();
    let operations = fleet.apps[0].operations();
    assert_eq!(operations.len(), 1);
    assert_eq!(operations[0]["initiatedBy"]["username"], "someone");
}
