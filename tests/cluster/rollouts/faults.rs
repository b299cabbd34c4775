//! Rollouts that will not get there.

use testbed::manifests::{blue_green, canary};
use testbed::{Write, json};

use super::*;

#[test]
fn a_failed_analysis_aborts_at_once_and_is_named() {
    let steps = json!([{"setWeight": 25}, {"analysis": {}}]);
    let after = json!({"autoPromotionEnabled": true, "postPromotionAnalysis": {}});
    let before = json!({"prePromotionAnalysis": {}});
    for (manifest, kind) in [
        (canary("web", "v1", steps), "Step-based"),
        (blue_green_with(before), "pre-promotion"),
        (blue_green_with(after), "post-promotion"),
    ] {
        let stage = Stage::updated(manifest);
        let wait = stage.wait_with_grace("1h", completed());
        wait.says("is Running");

        stage.web.analysis_ends("Failed");

        let run = format!("analysis web-{}-analysis is Failed", stage.web.hash());
        let status = wait.fails("Aborted");
        status
            .mentions(kind)
            .mentions("success-rate")
            .mentions(&run);
    }
}

#[test]
fn switched_traffic_is_not_completion_until_its_analysis_has_passed() {
    let settings = json!({"autoPromotionEnabled": true, "postPromotionAnalysis": {}});
    let stage = Stage::updated(blue_green_with(settings));
    stage.blocks(&completed(), "Progressing");

    stage.web.analysis_ends("Successful");

    stage.ends_at(Write::Promoted, completed()).succeeds();
}

#[test]
fn an_earlier_abort_fails_a_pinned_wait_at_once_and_others_after_the_grace_period() {
    let stage = Stage::updated(blue_green("web", "v1"));
    stage.web.abort();
    stage.web.settles();

    let patient = stage.wait_with_grace("1h", paused());
    let pinned = stage.wait_with_grace("1h", pinned(paused(), "v2"));

    pinned.fails("Aborted");
    stage.wait_with_grace("1s", paused()).fails("Aborted");
    patient.blocks_on("Aborted");
}

#[test]
fn a_missed_progress_deadline_fails_after_the_grace_period_unless_it_heals() {
    let stage = Stage::running(blue_green("web", "v1"));
    stage.web.limit_ready_pods(1);
    stage.web.deploy("v2");
    stage.web.settles();
    let [brief, patient] = ["1s", "1h"].map(|grace| stage.wait_with_grace(grace, paused()));

    stage.web.misses_deadline();
    brief.fails("Degraded").mentions("timed out progressing");
    patient.blocks_on("Degraded");

    stage.web.limit_ready_pods(None);
    stage.web.settles();
    patient.succeeds();
}

#[test]
fn an_invalid_spec_fails_after_the_grace_period_unless_it_heals() {
    let stage = Stage::running(blue_green("web", "v1"));
    stage.web.deploy("v2");
    let goal = pinned(paused(), "v2");
    let [brief, patient] = ["1s", "1h"].map(|grace| stage.wait_with_grace(grace, goal.clone()));

    stage.web.is_refused("service \"web-preview\" not found");
    brief.fails("InvalidRollout").mentions("web-preview");
    patient.blocks_on("InvalidRollout");
    stage.blocks(&pinned(paused(), "v3"), "WrongImage");

    stage.web.settles();
    patient.succeeds();
}

#[test]
fn completing_without_a_pause_is_a_missed_pause() {
    let stage = Stage::running(blue_green_with(json!({"autoPromotionEnabled": true})));
    let early = stage.wait_with_grace("1h", paused());
    early.blocks_on("PauseMissed");

    stage.web.deploy("v2");

    stage
        .ends_at(Write::Promoted, paused())
        .fails("PauseMissed");
    early.fails("PauseMissed");
}

#[test]
fn skipping_the_wanted_step_is_a_missed_pause() {
    let stage = Stage::updated(two_pause_canary());

    stage.web.promote_fully();

    let wait = stage.ends_at(Write::Resumed, paused_at(3));
    wait.fails("PauseMissed");
}

#[test]
fn a_newer_version_supersedes_the_pinned_one() {
    let stage = Stage::updated(blue_green("web", "v1"));
    let goals = [
        pinned(completed(), "v2"),
        json!({"podHash": stage.web.hash()}),
    ];
    let waits = goals.map(|goal| stage.wait_with_grace("1h", goal));
    for wait in &waits {
        wait.is_open("has seen its pin", |status| {
            status.target("web")["seen"]["pin"].is_object()
        });
    }

    stage.web.deploy("v3");
    stage.web.settles();

    for wait in waits {
        wait.fails("Superseded").mentions("shop/web:v3");
    }
}

#[test]
fn a_timeout_keeps_the_count_of_ready_pods() {
    let stage = Stage::updated(blue_green("web", "v1"));
    stage.web.limit_ready_pods(1);
    stage.web.settles();
    let wait = stage.wait(paused());
    wait.says("1/3 pods");

    wait.edit(json!({"timeout": "1s"}));

    wait.fails("TimedOut").mentions("1/3 pods");
}

#[test]
fn a_deleted_rollout_fails_the_wait() {
    let stage = Stage::updated(blue_green("web", "v1"));
    let wait = stage.wait(completed());
    wait.is_open("has seen the Rollout", |status| {
        status.target("web")["seen"]["uid"].is_string()
    });

    stage.web.delete();

    wait.fails("Deleted");
}
