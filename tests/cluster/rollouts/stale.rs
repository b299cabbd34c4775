//! Writes after which the status misleads: no false success, and no false failure.

use testbed::manifests::blue_green;
use testbed::{Write, json};

use super::*;

impl Stage {
    /// Plays up to the partial write, and checks that it misleads as the real one does.
    #[track_caller]
    fn is_misleading(&self, phase: &str) {
        self.web.plays_to(Write::Partial);
        let rollout = self.web.get();
        let (status, generation) = (&rollout["status"], &rollout["metadata"]["generation"]);
        assert_eq!(status["observedGeneration"], generation.to_string());
        assert_eq!(status["phase"], phase);
        assert_ne!(status["currentPodHash"], self.web.hash());
        self.blocks(&either(), "StaleStatus");
    }
}

#[test]
fn fewer_replicas_with_a_new_template_do_not_read_as_completed() {
    let stage = Stage::running(blue_green("web", "v1"));
    stage.web.deploy_with("v2", json!({"replicas": 2}));

    stage.is_misleading("Healthy");

    let status = stage.ends_at(Write::Paused, either()).succeeds();
    status.mentions("2/2 pods");
}

#[test]
fn a_template_change_that_keeps_the_images_is_noticed_too() {
    let stage = Stage::running(blue_green("web", "v1"));
    let template = json!({"metadata": {"annotations": {"config": "2"}}});
    stage.web.edit(json!({"replicas": 2, "template": template}));

    stage.is_misleading("Healthy");
}

#[test]
fn unpausing_with_a_new_template_does_not_read_as_completed() {
    let stage = Stage::running(two_pause_canary());
    stage.web.edit(json!({"paused": true}));
    stage.web.settles();
    stage.web.deploy_with("v2", json!({"paused": false}));

    stage.is_misleading("Healthy");

    stage.ends_at(Write::Paused, either()).succeeds();
}

#[test]
fn the_previous_versions_pause_does_not_count() {
    let stage = Stage::updated(blue_green("web", "v1"));
    stage.web.deploy("v3");

    stage.is_misleading("Paused");

    let status = stage.ends_at(Write::Paused, paused()).succeeds();
    assert_eq!(status.target("web")["podHash"], stage.web.hash());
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

    stage.ends_at(Write::Paused, paused()).succeeds();
    pinned_early.succeeds();
    unpinned_early.succeeds();
}

#[test]
fn a_pause_that_was_just_promoted_does_not_count() {
    let stage = Stage::updated(two_pause_canary());
    stage.web.promote();
    stage.blocks(&paused(), "StaleStatus").mentions("promotion");

    let status = stage.ends_at(Write::Paused, paused()).succeeds();

    assert_eq!(status.target("web")["step"], 3);
}

#[test]
fn a_full_promotion_ends_a_pause_and_cancels_an_abort() {
    for is_aborted in [false, true] {
        let stage = Stage::updated(two_pause_canary());
        if is_aborted {
            stage.web.abort();
            stage.web.settles();
        }

        stage.web.promote_fully();

        let status = stage.ends_at(Write::Promoted, either()).succeeds();
        assert_eq!(status.reason(), "Completed");
    }
}

#[test]
fn an_abort_ends_a_pause_at_once_and_a_retry_ends_the_abort_at_once() {
    for manifest in both_strategies() {
        let stage = Stage::updated(manifest);
        stage.web.abort();
        stage.ends_at(Write::Aborted, paused()).fails("Aborted");
        while stage.web.step().is_some() {
            stage.answers(&paused(), "Failed", "Aborted");
        }

        stage.web.retry();

        stage.ends_at(Write::Paused, paused()).succeeds();
    }
}

#[test]
fn aborting_a_completed_rollout_fails_nothing() {
    let stage = Stage::running(blue_green("web", "v1"));

    stage.web.abort();

    stage.ends_at(Write::Resumed, completed()).succeeds();
}

#[test]
fn a_restart_is_not_over_before_the_last_pod_is_back() {
    let stage = Stage::running(blue_green("web", "v1"));
    stage.web.restart();
    stage.blocks(&completed(), "StaleStatus");
    stage.web.plays_to(Write::Counted);
    stage
        .blocks(&completed(), "Progressing")
        .mentions("restart");

    stage.web.plays_to(Write::Restarted);
    assert_eq!(stage.web.get()["status"]["phase"], "Healthy");
    stage.blocks(&completed(), "PodsNotReady").mentions("2/3");

    stage.web.plays_to(Write::Pods);
    stage.ends_at(Write::Counted, completed()).succeeds();
}

#[test]
fn scaling_up_is_not_over_before_the_new_pods_are_ready() {
    let stage = Stage::running(blue_green("web", "v1"));
    stage.web.limit_ready_pods(3);
    stage.web.edit(json!({"replicas": 5}));
    stage.blocks(&completed(), "StaleStatus");
    while stage.web.step().is_some() {
        stage.blocks(&completed(), "Progressing");
    }

    stage.web.limit_ready_pods(None);

    let status = stage.ends_at(Write::Counted, completed()).succeeds();
    status.mentions("5/5 pods");
}

#[test]
fn a_pinned_wait_ignores_the_healthy_version_before_the_edit() {
    let stage = Stage::running(blue_green_with(json!({"autoPromotionEnabled": true})));
    let (old, new) = (stage.web.hash(), stage.web.hash_of("v2"));
    let by_image = stage.wait(pinned(completed(), "v2"));
    let by_hash = stage.wait(json!({"podHash": new}));
    by_image.blocks_on("WrongImage");
    by_hash.blocks_on("WrongRevision").mentions(&old);

    stage.web.deploy("v2");

    let goal = pinned(json!({"podHash": new}), "v2");
    stage.ends_at(Write::Promoted, goal).succeeds();
    for wait in [by_image, by_hash] {
        assert_eq!(wait.succeeds().target("web")["podHash"], json!(new));
    }
}

#[test]
fn a_rollback_to_the_stable_version_is_complete_once_its_pods_are_back() {
    let stage = Stage::updated(two_pause_canary());
    stage.web.deploy("v1");
    stage.web.limit_ready_pods(3);
    while stage.web.step().is_some() {
        assert!(!stage.verdict(&either()).is_finished());
    }

    stage.web.limit_ready_pods(None);
    stage.web.settles();

    stage.answers(&pinned(either(), "v1"), "Succeeded", "Completed");
}
