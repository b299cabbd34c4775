//! Rollouts that will not get there.

use testbed::json;
use testbed::manifests::blue_green;

use super::stage::*;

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
fn yesterdays_abort_does_not_fail_todays_fix() {
    let stage = Stage::updated(blue_green("web", "v1"));
    stage.web.abort();
    stage.web.settles();
    let pinned_early = stage.wait(pinned(paused(), "v3"));
    pinned_early.blocks_on("WrongImage");
    let unpinned_early = stage.wait_with_grace("1h", paused());
    unpinned_early.blocks_on("Aborted");

    stage.web.deploy("v3");
    stage.web.settles();

    pinned_early.succeeds();
    unpinned_early.succeeds();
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
fn completing_without_a_pause_is_a_missed_pause() {
    let stage = Stage::running(blue_green_with(json!({"autoPromotionEnabled": true})));
    let early = stage.wait_with_grace("1h", paused());
    early.blocks_on("PauseMissed");

    stage.web.deploy("v2");
    stage.web.settles();

    early.fails("PauseMissed");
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
