//! Each wait passes at its own moment.

use testbed::manifests::{blue_green, canary, merged};
use testbed::{Write, json};

use super::*;

#[test]
fn a_blue_green_preview_pauses_and_then_completes() {
    let stage = Stage::running(blue_green("web", "v1"));
    stage.web.deploy("v2");

    let status = stage.ends_at(Write::Paused, paused()).succeeds();
    assert_eq!(status.reason(), "Paused");
    assert_eq!(status.target("web")["podHash"], stage.web.hash());
    status.mentions("3/3 pods");

    stage.web.settles();
    stage.blocks(&completed(), "AwaitingPromotion");
    stage.web.promote();
    let status = stage.ends_at(Write::Promoted, completed()).succeeds();
    assert_eq!(status.reason(), "Completed");

    while stage.web.step().is_some() {
        stage.answers(&completed(), "Succeeded", "Completed");
    }
}

#[test]
fn a_canary_passes_at_each_of_its_pauses_by_step() {
    let stage = Stage::running(two_pause_canary());
    stage.web.deploy("v2");

    let status = stage.ends_at(Write::Paused, paused_at(1)).succeeds();
    assert_eq!(status.target("web")["step"], 1);
    status.mentions("1/1 pods").mentions("step 1 of 4");

    stage.web.settles();
    let early = stage.blocks(&paused_at(3), "AwaitingPromotion");
    early.mentions("another step than 3");
    stage.web.promote();
    let status = stage.ends_at(Write::Paused, paused_at(3)).succeeds();
    assert_eq!(status.target("web")["step"], 3);
    status.mentions("2/2 pods");

    stage.web.settles();
    stage.web.promote();
    stage.ends_at(Write::Promoted, completed()).succeeds();
}

#[test]
fn a_timed_pause_counts_while_it_lasts() {
    let steps = json!([{"setWeight": 50}, {"pause": {"duration": 10}}]);
    let stage = Stage::updated(canary("web", "v1", steps));
    stage.answers(&paused(), "Succeeded", "Paused");

    stage.web.pause_ends();

    stage.answers(&paused_at(1), "Failed", "PauseMissed");
    let status = stage.ends_at(Write::Promoted, either()).succeeds();
    assert_eq!(status.reason(), "Completed");
}

#[test]
fn a_first_version_is_not_complete_before_its_pods_are_ready() {
    for manifest in both_strategies() {
        let stage = Stage::empty();
        let wait = stage.wait(either());
        wait.blocks_on("NotFound");
        stage.s.apply(manifest);
        wait.blocks_on("StaleStatus");

        stage.web.limit_ready_pods(2);
        stage.web.settles();
        assert_eq!(stage.web.get()["status"]["stableRS"], stage.web.hash());
        stage.blocks(&either(), "Progressing").mentions("2/");

        stage.web.limit_ready_pods(None);
        stage.ends_at(Write::Counted, either()).succeeds();
        wait.succeeds();
    }
}

#[test]
fn a_pause_does_not_count_while_its_pods_are_down() {
    for (manifest, counts) in both_strategies().into_iter().zip(["0/3", "0/1"]) {
        let stage = Stage::updated(manifest);
        stage.web.limit_ready_pods(0);
        stage.web.settles();
        stage.blocks(&paused(), "PodsNotReady").mentions(counts);

        stage.web.limit_ready_pods(None);
        stage.ends_at(Write::Pods, paused()).succeeds();
    }
}

#[test]
fn a_small_preview_needs_only_its_own_pods_and_completion_needs_all() {
    let stage = Stage::running(blue_green_with(json!({"previewReplicaCount": 1})));
    stage.web.deploy("v2");
    let status = stage.ends_at(Write::Paused, paused()).succeeds();
    status.mentions("1/1 pods");

    stage.web.settles();
    stage.web.promote();
    let status = stage.ends_at(Write::Promoted, completed()).succeeds();
    status.mentions("3/3 pods");
}

#[test]
fn a_routed_canary_needs_the_pods_that_its_weight_or_scale_gives() {
    let weight = |weight| json!({"setWeight": weight});
    let scale = |scale| json!({"setCanaryScale": scale});
    let per_mille = json!({"trafficRouting": {"maxTrafficWeight": 1000}});
    let at_least_two = json!({"minPodsPerReplicaSet": 2});
    let (fixed, follow) = (json!({"replicas": 3}), json!({"matchTrafficWeight": true}));
    for (settings, mut steps, pods) in [
        (json!({}), vec![weight(30)], 2),
        (per_mille, vec![weight(100)], 1),
        (at_least_two, vec![weight(5)], 2),
        (json!({}), vec![scale(fixed.clone()), weight(5)], 3),
        (json!({}), vec![scale(json!({"weight": 50}))], 2),
        (json!({}), vec![scale(fixed), weight(5), scale(follow)], 1),
    ] {
        steps.push(json!({"pause": {}}));
        let settings = merged(json!({"trafficRouting": {"nginx": {}}}), settings);
        let routed = json!({"spec": {"strategy": {"canary": settings}}});
        let stage = Stage::updated(merged(canary("web", "v1", steps.into()), routed));
        let status = stage.answers(&paused(), "Succeeded", "Paused");
        status.mentions(&format!("{pods}/{pods} pods"));

        stage.web.limit_ready_pods(pods - 1);
        stage.web.settles();
        let status = stage.blocks(&paused(), "PodsNotReady");
        status.mentions(&format!("{}/{pods} pods", pods - 1));
    }
}

#[test]
fn a_pause_before_any_pod_is_not_a_ready_canary() {
    let stage = Stage::updated(canary("web", "v1", json!([{"pause": {}}])));

    let status = stage.blocks(&paused(), "PodsNotReady");

    status.mentions("the new version has no pods");
}

#[test]
fn an_inconclusive_analysis_is_no_preview_pause() {
    let stage = Stage::updated(blue_green_with(json!({"prePromotionAnalysis": {}})));
    let run = format!("analysis web-{}-analysis is", stage.web.hash());
    let status = stage.blocks(&paused(), "Progressing");
    status.mentions(&format!("{run} Running"));

    stage.web.analysis_ends("Inconclusive");
    stage.web.settles();

    let status = stage.blocks(&paused(), "AwaitingPromotion");
    status.mentions("paused by InconclusiveAnalysisRun");
    status.mentions(&format!("{run} Inconclusive"));
}

#[test]
fn a_pause_by_a_user_is_no_preview_pause() {
    let stage = Stage::running(blue_green("web", "v1"));
    stage.web.deploy("v2");
    stage.web.plays_to(Write::Scaled);
    stage.web.edit(json!({"paused": true}));
    stage.web.settles();
    let status = stage.blocks(&paused(), "AwaitingPromotion");
    status.mentions("spec.paused").mentions("3/3 pods");

    stage.web.edit(json!({"paused": false}));

    stage.ends_at(Write::Paused, paused()).succeeds();
}

#[test]
fn one_wait_follows_a_pause_and_then_completion() {
    let stage = Stage::updated(blue_green("web", "v1"));
    let wait = stage.s.wait(json!({"rollouts": [
        {"id": "preview", "name": "web", "until": "Paused"},
        {"id": "live", "name": "web", "dependsOn": ["preview"]},
    ]}));
    wait.target_is("live", "AwaitingPromotion");

    stage.web.promote();
    stage.web.settles();

    assert_eq!(wait.succeeds()["progress"], "2/2");
}

#[test]
fn a_selector_waits_for_enough_rollouts_and_names_the_slow_one() {
    let s = scenario();
    let labels = json!({"team": "shop"});
    let wait = s.wait(json!({"rollouts": [
        {"id": "shop", "selector": {"matchLabels": labels}, "minCount": 2},
    ]}));
    let create = |name| {
        let labelled = json!({"metadata": {"labels": labels}});
        s.apply(merged(blue_green(name, "v1"), labelled));
        s.rollout(name)
    };
    create("web").settles();
    wait.says("1 Rollout in");

    let cart = create("cart");
    cart.limit_ready_pods(1);
    cart.settles();
    wait.says("1/3 pods")
        .mentions("cart: ")
        .mentions("(1/2 ready)");
    cart.limit_ready_pods(None);
    cart.settles();

    assert_eq!(wait.succeeds().reason(), "Completed");
}
