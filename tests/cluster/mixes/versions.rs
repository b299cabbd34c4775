//! Controllers of different releases that meet on one wait.

use testbed::{Scenario, Value, eventually, json};

use crate::fixtures::{app_with_hook, scenario_with_all_health, unsynced_app};
use crate::{BINARY, scenario};

/// Gives the CRD the field `spec.later`, as the CRD of a later release might have it.
fn add_later_field(s: &Scenario) {
    let crd = s.cluster.install_wait_crd(BINARY);
    let mut versions = crd.get()["spec"]["versions"].take();
    let spec = &mut versions[0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    spec["properties"]["later"] = json!({"type": "boolean"});
    crd.patch(json!({"spec": {"versions": versions}}));
    // A watch that is already open goes on pruning the field for a few seconds.
    eventually("the controller to be shown the field", || {
        let spec = json!({"apps": [{"name": "absent"}], "timeout": "1ms", "later": true});
        let status = s.try_wait(spec).ok()?.until_status("is judged", |status| {
            status.is_finished() || status.reason() == "InvalidSpec"
        });
        (status.reason() == "InvalidSpec").then_some(())
    });
}

#[test]
fn a_spec_that_cannot_be_parsed_keeps_its_sync_records() {
    // Not the main cluster, whose CRD other scenarios examine.
    let s = scenario_with_all_health();
    add_later_field(&s);
    let apps = [unsynced_app(&s, "done"), app_with_hook(&s, "open")];
    let waits = (apps.each_ref()).map(|app| s.wait(json!({"apps": [{"name": app, "sync": {}}]})));
    waits[0].succeeds();
    waits[1].says("open-hook");
    let records = || {
        waits.each_ref().map(|wait| {
            let status = wait.status();
            json!([status["runHash"], status["targets"][0]["sync"]])
        })
    };
    let before = records();

    for wait in &waits {
        wait.edit(json!({"later": true}));
    }
    // Waits are watched in order, so the controller has met those edits before this wait.
    s.wait(json!({"apps": [{"name": apps[0]}]})).succeeds();
    assert_eq!(records(), before);

    // To this controller the spec is now what the other was to one that knows the field.
    for wait in &waits {
        wait.edit(json!({"later": null}));
    }
    s.job("open-hook").completes();
    for (wait, app) in waits.iter().zip(&apps) {
        wait.succeeds();
        assert_eq!(app.operations().len(), 1);
    }
}

/// What the first release writes over the status of a wait whose spec it cannot parse.
fn erasure() -> Value {
    json!({
        "phase": "Failed", "reason": "InvalidSpec", "message": "spec.later: unknown field `later`",
        "runHash": null, "progress": "0/0", "targets": null,
    })
}

#[test]
fn a_status_that_the_first_release_erased_leads_to_no_second_sync() {
    let s = scenario();
    let app = unsynced_app(&s, "web");
    let wait = s.wait(json!({"apps": [{"name": app, "sync": {}}]}));
    let run_hash = wait.succeeds()["runHash"].clone();

    wait.patch_status(erasure());

    let status = wait.until_status("has its hash again", |status| status["runHash"] == run_hash);
    assert_eq!(status.phase(), "Failed", "{:#}", status.0);
    wait.edit(json!({"timeout": "1h"}));
    wait.fails("InvalidSpec");
    assert_eq!(app.operations().len(), 1);

    wait.edit(json!({"runID": "2"}));
    wait.succeeds();
    assert_eq!(app.operations().len(), 2);
}
