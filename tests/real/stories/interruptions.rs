//! What users and faults do in the middle of an update, and edits after which the status misleads.

use super::blue_green::manifest;
use super::*;

fn blue_green(name: &'static str) -> Story {
    Story::running(name, [manifest(json!({}))])
}

/// A change to the template that keeps the images. The pods show it in their version.
fn config(config: impl Into<Value>) -> Value {
    json!({"metadata": {"annotations": {"config": config.into()}}})
}

#[test]
fn an_abort_ends_a_preview_at_once_and_a_retry_ends_the_abort_at_once() {
    let mut story = blue_green("abort");
    story.previews();
    story
        .freeze()
        .plugin("abort")
        .rests("Paused", "v1 3/3, v2 3/3");
    story.says("StaleStatus: an abort", "StaleStatus");
    story.compare("An abort, before the controller has seen it");
    story.thaw().rests("Degraded", "v1 3/3, v2 3/3");
    story
        .says("Aborted", "Aborted")
        .compare("A preview is aborted");
    story
        .freeze()
        .plugin("retry rollout")
        .rests("Degraded", "v1 3/3, v2 3/3");
    story.says("StaleStatus: a retry", "StaleStatus");
    story.compare("A retry, before the controller has seen it");
    if story.thaw().is_promoted() {
        story.rests("Healthy", "v1 3/3, v2 3/3");
        story.says("PauseMissed", "Completed: 3/3");
    } else {
        story.rests("Paused", "v1 3/3, v2 3/3");
        story.says("Paused: 3/3", "AwaitingPromotion");
    }
    story.compare("A preview is retried while its pods are still there");
}

#[test]
fn an_abort_counts_neither_for_a_later_retry_nor_for_the_next_version() {
    let brief = manifest(json!({"abortScaleDownDelaySeconds": 1}));
    let mut story = Story::running("retry", [brief]);
    story.previews().plugin("abort").rests("Degraded", "v1 3/3");
    story.says("Aborted", "Aborted");
    story
        .plugin("retry rollout")
        .rests("Progressing", "v1 3/3, v2 0/3");
    story.says("Progressing: 0/3", "Progressing");
    story.start(3, "v2").rests("Paused", "v1 3/3, v2 3/3");
    story.says("Paused: 3/3", "AwaitingPromotion");

    story.plugin("abort").rests("Degraded", "v1 3/3");
    story.says("Aborted", "Aborted");
    story.deploy("v3").rests("Progressing", "v1 3/3, v3 0/3");
    story.says("Progressing: 0/3", "Progressing");
}

#[test]
fn an_aborted_canary_starts_again_on_a_retry() {
    let mut story = Story::running("canary-abort", [two_pause_canary()]);
    story.reaches_step_1();
    story
        .plugin("abort")
        .start(1, "v1")
        .rests("Degraded", "v1 4/4");
    story.says("Aborted", "Aborted");
    story
        .plugin("retry rollout")
        .rests("Progressing", "v1 3/3, v2 0/1");
    story.says("Progressing: 0/1", "Progressing");
    story.start(1, "v2").rests("Paused", "v1 3/3, v2 1/1");
    story.says("Paused: 1/1", "AwaitingPromotion");
}

#[test]
fn aborting_a_completed_rollout_fails_nothing() {
    let mut story = blue_green("abort-completed");
    story.plugin("abort").rests("Healthy", "v1 3/3");
    story.answers(completed(), "Completed");
}

#[test]
fn an_undo_is_complete_once_the_stable_pods_are_back() {
    let mut story = Story::running("canary-undo", [two_pause_canary()]);
    story.reaches_step_1();
    story.plugin("undo").rests("Progressing", "v1 3/4");
    story.says("PauseMissed", "Progressing: 3/4");
    story.compare("A canary is undone, and the stable version lacks a pod");
    story.start(1, "v1").rests("Healthy", "v1 4/4");
    story.answers(completed(), "Completed");
    story.answers(pinned(completed(), "v1"), "Completed: 4/4");
}

#[test]
fn an_undo_after_the_promotion_goes_back_without_a_pause() {
    let mut story = blue_green("undo");
    story
        .previews()
        .plugin("promote")
        .rests("Healthy", "v1 3/3, v2 3/3");
    story.answers(completed(), "Completed");
    story.plugin("undo").rests("Healthy", "v1 3/3, v2 3/3");
    story.answers(completed(), "Completed");
    story.answers(pinned(either(), "v1"), "Completed");
    story.answers(pinned(completed(), "v2"), "WrongImage");
}

fn restart(mut story: Story, pods: usize) -> Story {
    // A pod from the same second as the restart counts as restarted.
    std::thread::sleep(std::time::Duration::from_secs(1));
    let short = format!("v1 {}/{pods}", pods - 1);
    story.plugin("restart").rests("restarting", &short);
    story.answers(completed(), "Progressing: restart");
    story.start(pods - 1, "v1").rests("Progressing", &short);
    story.says("PauseMissed", "Progressing");
    story
}

#[test]
fn a_restart_is_not_over_before_the_last_pod_is_back() {
    let mut story = restart(blue_green("restart"), 3);
    story.compare("A restart, with the last pod starting");
    story.start(1, "v1").rests("Healthy", "v1 3/3");
    story.answers(completed(), "Completed: 3/3");

    let mut story = restart(Story::running("canary-restart", [two_pause_canary()]), 4);
    story.start(1, "v1").rests("Healthy", "v1 4/4");
    story.answers(completed(), "Completed: 4/4");
}

#[test]
fn scaling_up_is_not_over_before_the_new_pods_are_ready() {
    let mut story = blue_green("scale");
    story
        .edit(json!({"replicas": 4}))
        .rests("Progressing", "v1 3/4");
    story.answers(completed(), "Progressing: 3/4");
    story.start(1, "v1").rests("Healthy", "v1 4/4");
    story.answers(completed(), "Completed: 4/4");
    story
        .edit(json!({"replicas": 3}))
        .rests("Healthy", "v1 3/3");
    story.answers(completed(), "Completed: 3/3");

    story.previews();
    story
        .edit(json!({"replicas": 5}))
        .rests("Paused", "v1 3/5, v2 3/5");
    story.says("PodsNotReady: 3/5", "AwaitingPromotion");
    story.compare("A preview is scaled up during the pause");
    story.start(2, "v2").rests("Paused", "v1 3/5, v2 5/5");
    story.says("Paused: 5/5", "AwaitingPromotion");
}

#[test]
fn a_canary_that_is_scaled_during_its_pause_needs_its_new_share() {
    let mut story = Story::running("canary-scaled", [two_pause_canary()]);
    story.reaches_step_1();
    story
        .edit(json!({"replicas": 7}))
        .rests("Paused", "v1 3/6, v2 1/2");
    story.says("PodsNotReady: 1/2", "AwaitingPromotion");
    story.compare("A canary is scaled up during the pause");
    story
        .start(3, "v1")
        .start(1, "v2")
        .rests("Paused", "v1 6/6, v2 2/2");
    story.says("Paused: 2/2", "AwaitingPromotion");
    story
        .edit(json!({"replicas": 4}))
        .rests("Paused", "v1 3/3, v2 1/1");
    story.says("Paused: 1/1", "AwaitingPromotion");
}

#[test]
fn the_previous_versions_pause_does_not_count() {
    let mut story = blue_green("new-version-in-pause");
    story.previews();
    story
        .freeze()
        .deploy("v3")
        .rests("Paused", "v1 3/3, v2 3/3");
    story.says("StaleStatus", "StaleStatus");
    story.compare("A new image during a pause, before the controller has seen it");
    story.thaw().rests("Progressing", "v1 3/3, v2 3/3, v3 0/3");
    story.says("Progressing: 0/3", "Progressing");
    story
        .start(3, "v3")
        .rests("Paused", "v1 3/3, v2 3/3, v3 3/3");
    story.says("Paused: 3/3", "AwaitingPromotion");
}

#[test]
fn fewer_replicas_with_a_new_template_do_not_read_as_completed() {
    let mut story = blue_green("fewer-replicas");
    story.user("deploy v2 with 2 replicas", |stage| {
        stage.web.deploy_with("v2", json!({"replicas": 2}))
    });
    story.rests("Progressing", "v1 2/2, v2 0/2");
    story.says("Progressing: 0/2", "Progressing");
    story.start(2, "v2").rests("Paused", "v1 2/2, v2 2/2");
    story.says("Paused: 2/2", "AwaitingPromotion");

    let mut story = Story::running("same-images", [two_pause_canary()]);
    story.edit(json!({"replicas": 3, "template": config("b")}));
    story.rests("Progressing", "v1 3/3, v1b 0/1");
    story.says("Progressing: 0/1", "Progressing");
}

#[test]
fn unpausing_with_another_template_does_not_read_as_completed() {
    let mut story = Story::running("unpause", [two_pause_canary()]);
    let pause = |story: &mut Story, pods| {
        story
            .edit(json!({"paused": true}))
            .rests("manually paused", pods);
        story.answers(completed(), "AwaitingPromotion: spec.paused");
    };
    pause(&mut story, "v1 4/4");
    story.edit(json!({"paused": false, "template": config("b")}));
    story.rests("Progressing", "v1 3/3, v1b 0/1");
    story.says("Progressing: 0/1", "Progressing");
    story
        .plugin("promote --full")
        .start(4, "v1b")
        .rests("Healthy", "v1b 4/4");
    story.answers(completed(), "Completed");

    // An earlier template gets no new ReplicaSet, and its revision rises only later.
    pause(&mut story, "v1b 4/4");
    story.edit(json!({"paused": false, "template": {"metadata": {"annotations": null}}}));
    story.rests("Progressing", "v1 0/1, v1b 3/3");
    story.says("Progressing: 0/1", "Progressing");
}

#[test]
fn a_pause_by_a_user_is_no_preview_pause() {
    let mut story = blue_green("user-pause");
    story.deploy("v2").rests("Progressing", "v1 3/3, v2 0/3");
    story
        .plugin("pause")
        .rests("manually paused", "v1 3/3, v2 0/3");
    story.says("AwaitingPromotion: spec.paused", "AwaitingPromotion");
    story.compare("A user pauses it before the preview is ready");
    story
        .start(3, "v2")
        .rests("manually paused", "v1 3/3, v2 3/3");
    story.says("AwaitingPromotion: 3/3", "AwaitingPromotion");
    story
        .edit(json!({"paused": false}))
        .rests("BlueGreenPause", "v1 3/3, v2 3/3");
    story.says("Paused: 3/3", "AwaitingPromotion");
}

impl Story {
    /// One pod of `v2` is ready, and time runs out.
    #[track_caller]
    fn is_late(&mut self) -> &mut Self {
        self.deploy("v2")
            .start(1, "v2")
            .rests("Progressing", "v1 3/3, v2 1/3");
        self.says("Progressing: 1/3", "Progressing");
        self.happens("miss the deadline", |stage| stage.web.misses_deadline());
        self.rests("Degraded", "v1 3/3, v2 1/3")
    }
}

#[test]
fn a_missed_progress_deadline_is_a_fault_that_heals() {
    let mut story = blue_green("deadline");
    story
        .is_late()
        .says("Degraded: timed out progressing", "Degraded");
    story.compare("The progress deadline has passed");
    story.heals("extend the deadline", |stage| {
        stage.web.edit(json!({"progressDeadlineSeconds": 600}))
    });
    story.start(2, "v2").rests("Paused", "v1 3/3, v2 3/3");
    story.says("Paused: 3/3", "AwaitingPromotion");
}

#[test]
fn a_missed_progress_deadline_can_abort() {
    let aborts = json!({"spec": {"progressDeadlineAbort": true}});
    let mut story = Story::running(
        "deadline-abort",
        [manifests::merged(manifest(json!({})), aborts)],
    );
    story.is_late().says("Aborted", "Aborted");
}

#[test]
fn an_invalid_spec_is_a_fault_that_heals() {
    let mut story = blue_green("invalid-spec");
    let strategy = |service| json!({"strategy": {"blueGreen": {"previewService": service}}});
    story.user("deploy v2 with a missing Service", |stage| {
        stage.web.deploy_with("v2", strategy("missing"))
    });
    story.rests("InvalidSpec", "v1 3/3");
    story.says("InvalidRollout: missing", "InvalidRollout");
    story.answers(pinned(paused(), "v2"), "InvalidRollout");
    story.answers(pinned(paused(), "v3"), "WrongImage");
    story.compare("A new version names a missing Service");
    story.heals("name the Service that exists", |stage| {
        stage.web.edit(strategy("web-preview"))
    });
    story.rests("Progressing", "v1 3/3, v2 0/3");
    story.says("Progressing: 0/3", "Progressing");
}
