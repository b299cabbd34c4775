//! `maxFailed`, and `operationStatus`, which both let a failure pass.

use testbed::manifests::{blue_green, config_map, hook, merged};
use testbed::{Value, json};

use super::fleet::{Content, Fleet, QUICK, SLOW, folder, were_synced_once};
use crate::fixtures::unappliable;
use crate::scenario;

const BROKEN: Content = |name, _| unappliable(name);

#[test]
fn a_third_failure_fails_the_wait_and_nothing_more_starts() {
    let s = scenario();
    let fleet = Fleet::create(&s, &[SLOW, BROKEN, SLOW, QUICK]);
    let sync = json!({"maxParallel": 1});
    let wait = fleet
        .wait(json!({"revision": fleet.commit, "refresh": "None", "sync": sync, "maxFailed": 2}));

    s.deployment(&folder(0)).degrades("v1");
    s.deployment(&folder(2)).degrades("v1");

    let status = wait.fails("Degraded");
    status
        .mentions(&fleet.apps[2].name)
        .mentions("maxFailed is 2");
    assert_eq!(status["failed"], 3);
    were_synced_once(&fleet.apps[..3], &fleet.commit);
    assert_eq!(fleet.apps[3].operations(), [] as [Value; 0]);
}

#[test]
fn a_percentage_is_rounded_down_whether_or_not_the_wait_syncs() {
    let s = scenario();
    let fleet = Fleet::create(&s, &[BROKEN, QUICK, BROKEN, QUICK]);

    let syncing = fleet.wait(json!({"sync": {}, "maxFailed": "50%"}));
    assert_eq!(syncing.succeeds().reason(), "Tolerated");

    let [enough, short] = ["50%", "49%"].map(|share| fleet.wait(json!({"maxFailed": share})));
    assert_eq!(enough.succeeds()["failed"], 2);
    short.fails("SyncFailed").mentions("maxFailed is 49%");
}

#[test]
fn a_fleet_in_which_all_have_failed_fails_whatever_the_budget() {
    let s = scenario();
    let fleet = Fleet::create(&s, &[BROKEN; 2]);

    let wait = fleet.wait(json!({"sync": {}, "maxFailed": "100%"}));

    assert_eq!(wait.fails("SyncFailed")["failed"], 2);
}

#[test]
fn a_new_budget_and_pace_apply_to_the_run_under_way() {
    let s = scenario();
    let fleet = Fleet::create(&s, &[SLOW, SLOW]);
    let wait = fleet.wait(json!({"sync": {"maxParallel": 1}}));
    let before = wait.blocks_on("Progressing");

    let target = wait.get()["spec"]["apps"][0].take();
    let edit = json!({"sync": {"maxParallel": 2}, "maxFailed": 1});
    wait.edit(json!({"apps": [merged(target, edit)]}));
    fleet.has_in_flight(&wait, &[0, 1]);
    s.deployment(&folder(0)).degrades("v1");
    s.deployment(&folder(1)).runs("v1");

    let after = wait.succeeds();
    assert_eq!(after.reason(), "Tolerated");
    assert_eq!(after["startedAt"], before["startedAt"]);
    were_synced_once(&fleet.apps, &fleet.commit);
}

#[test]
fn an_aborted_rollout_counts_against_the_budget() {
    let s = scenario();
    let [_, aborted] = ["east", "west"].map(|name| {
        let label = json!({"metadata": {"labels": {"fleet": "shop"}}});
        s.apply(merged(blue_green(name, "v1"), label));
        let rollout = s.rollout(name);
        rollout.runs("v1");
        rollout
    });
    aborted.deploy("v2");
    aborted.runs("v2");
    aborted.abort();
    aborted.settles();

    let [strict, tolerant] = [0, 1].map(|budget| {
        let selector = json!({"matchLabels": {"fleet": "shop"}});
        let target = json!({"id": "all", "selector": selector, "maxFailed": budget});
        s.wait(json!({"failureGracePeriod": "0s", "rollouts": [target]}))
    });

    assert_eq!(strict.finishes().mentions("west").phase(), "Failed");
    assert_eq!(tolerant.succeeds().mentions("west").reason(), "Tolerated");
}

#[test]
fn any_operation_status_passes_an_app_whose_last_sync_failed() {
    let s = scenario();
    let commit = s.push("web", &[config_map("web", "v1"), hook("smoke", "PostSync")]);
    let app = s.app("web").create();
    app.sync();
    s.job("smoke").starts();
    let wait = |status, revision: Option<&str>| {
        let target = json!({"name": app, "operationStatus": status, "revision": revision});
        s.wait(json!({"failureGracePeriod": "0s", "apps": [merged(json!({}), target)]}))
    };
    let early = wait("Any", None);
    early.blocks_on("Syncing");

    s.job("smoke").fails();

    early.succeeds();
    wait("Any", Some(&commit)).succeeds();
    wait("Succeeded", None).fails("SyncFailed");
}
