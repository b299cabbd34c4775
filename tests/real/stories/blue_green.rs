//! Blue-green updates, with their previews and analyses.

use testbed::manifests::deployment;

use super::*;
use crate::rollouts::workloads::referring_rollout;

/// Old pods outlast the story, so that no timer of the controller moves it.
pub fn manifest(settings: Value) -> Value {
    let delays = json!({"scaleDownDelaySeconds": 3600, "abortScaleDownDelaySeconds": 3600});
    blue_green_with(manifests::merged(delays, settings))
}

fn check() -> Value {
    json!({"templates": [{"templateName": "check"}]})
}

#[test]
fn a_preview_pauses_and_then_completes() {
    let mut story = Story::running("blue-green", [manifest(json!({}))]);
    story.freeze().deploy("v2").rests("Healthy", "v1 3/3");
    story.says("StaleStatus", "StaleStatus");
    story.compare("A new image, before the controller has seen it");
    story.thaw().rests("Progressing", "v1 3/3, v2 0/3");
    story.says("Progressing: 0/3", "Progressing: 0/3");
    story.start(2, "v2").rests("Progressing", "v1 3/3, v2 2/3");
    story.says("Progressing: 2/3", "Progressing: 2/3");
    story.compare("A preview is starting");
    story.start(1, "v2").rests("Paused", "v1 3/3, v2 3/3");
    story.says("Paused: 3/3", "AwaitingPromotion");
    story.compare("A preview is ready");
    story.crash(3, "v2").rests("Paused", "v1 3/3, v2 0/3");
    story.says("PodsNotReady: 0/3", "AwaitingPromotion");
    story.compare("A preview's pods crash during the pause");
    story.start(3, "v2").rests("Paused", "v1 3/3, v2 3/3");
    story.says("Paused: 3/3", "AwaitingPromotion");
    story.plugin("promote").rests("Healthy", "v1 3/3, v2 3/3");
    story.says("PauseMissed", "Completed: 3/3");
    story.compare("A preview is promoted");
}

#[test]
fn a_small_preview_needs_only_its_own_pods_and_completion_needs_all() {
    let mut story = Story::running(
        "preview-count",
        [manifest(json!({"previewReplicaCount": 1}))],
    );
    story.deploy("v2").rests("Progressing", "v1 3/3, v2 0/1");
    story.says("Progressing: 0/1", "Progressing");
    story.start(1, "v2").rests("Paused", "v1 3/3, v2 1/1");
    story.says("Paused: 1/1", "AwaitingPromotion");
    story.compare("A preview with `previewReplicaCount: 1` is ready");
    story.happens("promote", |stage| stage.web.promote());
    story.rests("Progressing", "v1 3/3, v2 1/3");
    story.answers(completed(), "Progressing: 1/3");
    story.start(2, "v2").rests("Healthy", "v1 3/3, v2 3/3");
    story.answers(completed(), "Completed: 3/3");
}

#[test]
fn auto_promotion_completes_without_a_pause() {
    let mut story = Story::running(
        "auto-promotion",
        [manifest(json!({"autoPromotionEnabled": true}))],
    );
    story.deploy("v2").rests("Progressing", "v1 3/3, v2 0/3");
    story.says("Progressing", "Progressing");
    story.start(3, "v2").rests("Healthy", "v1 3/3, v2 3/3");
    story.says("PauseMissed", "Completed: 3/3");
    story.answers(either(), "Completed");
    story.compare("Auto-promotion, with no pause");
}

#[test]
fn a_timed_preview_counts_while_it_lasts() {
    let settings = json!({"autoPromotionEnabled": null, "autoPromotionSeconds": 3600});
    let mut timed = manifest(json!({}));
    timed = manifests::merged(
        timed,
        json!({"spec": {"strategy": {"blueGreen": settings}}}),
    );
    let mut story = Story::running("auto-promotion-seconds", [timed]);
    story.previews();
    story.end_pause().rests("Healthy", "v1 3/3, v2 3/3");
    story.answers(completed(), "Completed");
}

/// The preview is ready, and its analysis runs.
fn analysed(name: &'static str) -> Story {
    let mut story = Story::running(name, [manifest(json!({"prePromotionAnalysis": check()}))]);
    story
        .deploy("v2")
        .start(3, "v2")
        .rests("Progressing", "v1 3/3, v2 3/3");
    story.says("Progressing: -pre is Running", "Progressing");
    story
}

#[test]
fn a_preview_pauses_once_its_analysis_has_passed() {
    let mut story = analysed("pre-promotion");
    story.compare("A pre-promotion analysis runs");
    story
        .end_analysis(Job::completes)
        .rests("Paused", "v1 3/3, v2 3/3");
    story.says("Paused: 3/3", "AwaitingPromotion");
}

#[test]
fn a_failed_analysis_aborts_a_preview_and_is_named() {
    let mut story = analysed("pre-promotion-failure");
    story
        .end_analysis(Job::fails)
        .rests("Degraded", "v1 3/3, v2 3/3");
    story.says("Aborted: pre-promotion", "Aborted: success-rate");
    story.compare("A pre-promotion analysis has failed");

    story.heals("retry rollout", |stage| stage.web.retry());
    if story.is_promoted() {
        // The failed analysis then aborts it again, and `abort` stays set.
        story.rests("Healthy", "v1 3/3, v2 3/3");
        story.says("PauseMissed", "Completed: 3/3");
    } else {
        story.rests("Progressing", "v1 3/3, v2 3/3");
        story.says("Progressing: is Running", "Progressing");
    }
}

#[test]
fn an_inconclusive_analysis_is_no_preview_pause() {
    let mut story = analysed("inconclusive");
    // A Job can only pass or fail.
    story.happens("end the analysis", |Stage { s, web }| {
        let kind = Kind::new("argoproj.io/v1alpha1", "AnalysisRun");
        let run = s.object(kind, &format!("web-{}-2-pre", web.hash()));
        run.patch(json!({"status": {"phase": "Inconclusive"}}));
    });
    story.rests("InconclusiveAnalysisRun", "v1 3/3, v2 3/3");
    story.says(
        "AwaitingPromotion: paused by InconclusiveAnalysisRun",
        "AwaitingPromotion: is Inconclusive",
    );
    story.compare("An analysis is inconclusive");
}

/// Traffic goes to `v2`, and its analysis runs.
fn switched(name: &'static str) -> Story {
    let settings = json!({"autoPromotionEnabled": true, "postPromotionAnalysis": check()});
    let mut story = Story::running(name, [manifest(settings)]);
    story
        .deploy("v2")
        .start(3, "v2")
        .rests("waiting for analysis", "v1 3/3, v2 3/3");
    story.says("Progressing", "Progressing: -post is Running");
    story
}

#[test]
fn switched_traffic_is_not_completion_until_its_analysis_has_passed() {
    let mut story = switched("post-promotion");
    story.compare("A post-promotion analysis runs");
    story
        .end_analysis(Job::completes)
        .rests("Healthy", "v1 3/3, v2 3/3");
    story.says("PauseMissed", "Completed");
}

#[test]
fn a_failed_analysis_after_the_switch_aborts() {
    let mut story = switched("post-promotion-failure");
    story
        .end_analysis(Job::fails)
        .rests("Degraded", "v1 3/3, v2 3/3");
    story.says("Aborted: post-promotion", "Aborted: -post is Failed");
    story.compare("A post-promotion analysis has failed");
}

#[test]
fn a_first_version_is_not_complete_before_its_pods_are_ready() {
    let mut story = Story::empty("first-blue-green");
    story.happens("create", |stage| drop(stage.s.apply(manifest(json!({})))));
    story.start(2, "v1").rests("Progressing", "v1 2/3");
    story.answers(either(), "Progressing: 2/3");
    story.start(1, "v1").rests("Healthy", "v1 3/3");
    story.answers(either(), "Completed: 3/3");
}

#[test]
fn an_edited_workload_is_noticed_before_the_rollout_shows_it() {
    let delay = json!({"spec": {"strategy": manifest(json!({}))["spec"]["strategy"]}});
    let rollout = manifests::merged(referring_rollout(), delay);
    let mut story = Story::running("workload-ref", [deployment("web", "v1"), rollout]);
    story.freeze().deploy("v2").rests("Healthy", "v1 3/3");
    story.says("StaleStatus", "StaleStatus: its workloadRef has changed");
    story.compare("A new image in the `workloadRef`, before the controller has seen it");
    story.thaw().rests("Progressing", "v1 3/3, v2 0/3");
    story.says("Progressing: 0/3", "Progressing");
    story.start(3, "v2").rests("Paused", "v1 3/3, v2 3/3");
    story.says("Paused: 3/3", "AwaitingPromotion");
    story.plugin("promote").rests("Healthy", "v1 3/3, v2 3/3");
    story.answers(pinned(completed(), "v2"), "Completed");
}

#[test]
fn a_missing_workload_is_an_invalid_rollout_until_it_is_created() {
    let mut story = Story::empty("workload-missing");
    story.happens("create", |stage| drop(stage.s.apply(referring_rollout())));
    story.rests("InvalidSpec", "none");
    story.answers(pinned(completed(), "v1"), "InvalidRollout: not found");
    story.heals("create the workload", |stage| {
        drop(stage.s.apply(deployment("web", "v1")))
    });
    story.start(3, "v1").rests("Healthy", "v1 3/3");
    story.answers(pinned(completed(), "v1"), "Completed: 3/3");
}
