//! Canaries, with and without traffic routing.

use testbed::manifests::{canary, merged};

use super::*;

#[test]
fn a_canary_passes_at_each_of_its_pauses_by_step() {
    let steps =
        json!([{"setWeight": 25}, {"pause": {}}, {"setWeight": 50}, {"pause": {"duration": "1h"}}]);
    let mut story = Story::running("canary", [canary("web", "v1", steps)]);
    story
        .reaches_step_1()
        .answers(paused_at(1), "Paused: step 1 of 4");
    story.answers(paused_at(3), "AwaitingPromotion: another step than 3");
    story.compare("A canary is at its first pause");
    story
        .freeze()
        .plugin("promote")
        .rests("Paused", "v1 3/3, v2 1/1");
    story.says("StaleStatus: promotion", "StaleStatus");
    story.compare("A canary is promoted, before the controller has seen it");
    story.thaw().rests("Progressing", "v1 2/2, v2 1/2");
    story.says("Progressing: 1/2", "Progressing");
    story.answers(paused_at(3), "Progressing");
    story.start(1, "v2").rests("Paused", "v1 2/2, v2 2/2");
    story.says("Paused: 2/2", "AwaitingPromotion");
    story.answers(paused_at(3), "Paused: step 3 of 4");
    story.answers(paused_at(1), "PauseMissed");
    story.compare("A canary is at a timed pause");
    story.end_pause().rests("Progressing", "v1 1/1, v2 2/4");
    story.answers(completed(), "Progressing: 2/4");
    story.answers(paused_at(3), "PauseMissed");
    story.start(2, "v2").rests("Healthy", "v2 4/4");
    story.says("PauseMissed", "Completed: 4/4");
    story.compare("A canary has taken all its steps");
}

#[test]
fn a_first_canary_is_not_complete_before_its_pods_are_ready() {
    let mut story = Story::empty("first-canary");
    story.happens("create", |stage| drop(stage.s.apply(two_pause_canary())));
    story.start(2, "v1").rests("Progressing", "v1 2/4");
    story.says("PauseMissed", "Progressing: 2/4");
    story.compare("A first version is starting");
    story.start(2, "v1").rests("Healthy", "v1 4/4");
    story.answers(completed(), "Completed: 4/4");
}

#[test]
fn a_failed_analysis_step_aborts_and_is_named() {
    let steps =
        json!([{"setWeight": 25}, {"analysis": {"templates": [{"templateName": "check"}]}}]);
    let mut story = Story::running("canary-analysis", [canary("web", "v1", steps)]);
    story
        .deploy("v2")
        .start(1, "v2")
        .rests("Progressing", "v1 3/3, v2 1/1");
    story.says("Progressing", "Progressing: is Running");
    story.end_analysis(Job::fails).rests("Degraded", "v1 3/4");
    story.says("Aborted: Step-based", "Aborted: success-rate");
}

#[test]
fn a_full_promotion_skips_the_steps_and_cancels_an_abort() {
    let mut story = Story::running("promote-full", [two_pause_canary()]);
    story.reaches_step_1();
    story
        .plugin("promote --full")
        .rests("Progressing", "v1 2/2, v2 1/3");
    story.says("Progressing", "Progressing");
    story.answers(paused_at(3), "PauseMissed");
    story.start(3, "v2").rests("Healthy", "v2 4/4");
    story.says("PauseMissed", "Completed: 4/4");

    story
        .deploy("v3")
        .start(1, "v3")
        .rests("Paused", "v2 3/3, v3 1/1");
    story
        .plugin("abort")
        .start(1, "v2")
        .rests("Degraded", "v2 4/4");
    story.answers(completed(), "Aborted");
    story
        .plugin("promote --full")
        .start(3, "v3")
        .rests("Progressing", "v3 3/4");
    story.answers(completed(), "Progressing: 3/4");
    story.start(1, "v3").rests("Healthy", "v3 4/4");
    story.answers(completed(), "Completed: 4/4");
}

/// A canary of four pods behind an NGINX Ingress, which needs no running NGINX.
fn routed(name: &'static str, settings: Value, steps: Value) -> Story {
    let backend = json!({"service": {"name": "web", "port": {"number": 80}}});
    let path = json!({"path": "/", "pathType": "Prefix", "backend": backend});
    let ingress = json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "Ingress",
        "metadata": {"name": "web"},
        "spec": {"rules": [{"http": {"paths": [path]}}]},
    });
    let routing = json!({
        "stableService": "web", "canaryService": "web-preview", "scaleDownDelaySeconds": 3600,
        "trafficRouting": {"nginx": {"stableIngress": "web"}},
    });
    let strategy = json!({"spec": {"strategy": {"canary": merged(routing, settings)}}});
    let rollout = merged(canary("web", "v1", steps), strategy);
    let story = Story::running(name, [ingress, rollout]);
    assert_eq!(story.stage.web.census(), "v1 4/4");
    story
}

impl Story {
    /// The next pause of a routed canary needs this many pods, of which all but one are ready.
    #[track_caller]
    fn needs(&mut self, pods: usize) -> &mut Self {
        let short = format!("{}/{pods}", pods - 1);
        self.rests("Progressing", &format!("v1 4/4, v2 {short}"));
        self.says(&format!("Progressing: {short}"), "Progressing");
        self.start(1, "v2")
            .rests("Paused", &format!("v1 4/4, v2 {pods}/{pods}"));
        self.says(&format!("Paused: {pods}/{pods}"), "AwaitingPromotion")
    }
}

#[test]
fn a_routed_canary_needs_the_share_of_its_weight() {
    let per_mille = json!({"trafficRouting": {"maxTrafficWeight": 1000}});
    let steps = json!([{"setWeight": 100}, {"pause": {}}, {"setWeight": 300}, {"pause": {}}]);
    let mut story = routed("routed", per_mille, steps);
    story.deploy("v2").needs(1);
    story.plugin("promote").needs(2);
    story.compare("A routed canary is at a pause");
    story.crash(1, "v2").rests("Paused", "v1 4/4, v2 1/2");
    story.says("PodsNotReady: 1/2", "AwaitingPromotion");
    story.compare("A routed canary loses a pod during the pause");
    story
        .plugin("promote")
        .start(2, "v2")
        .rests("Progressing", "v1 4/4, v2 3/4");
    story.answers(completed(), "Progressing: 3/4");
    story.start(1, "v2").rests("Healthy", "v1 4/4, v2 4/4");
    story.answers(completed(), "Completed: 4/4");
}

#[test]
fn set_canary_scale_overrides_the_weight_until_it_is_lifted() {
    let steps = json!([
        {"setCanaryScale": {"weight": 50}}, {"pause": {}},
        {"setCanaryScale": {"replicas": 3}}, {"setWeight": 5}, {"pause": {}},
        {"setCanaryScale": {"matchTrafficWeight": true}}, {"pause": {}},
    ]);
    let mut story = routed("canary-scale", json!({}), steps);
    story.deploy("v2").start(1, "v2").needs(2);
    story.plugin("promote").needs(3);
    story.compare("A canary is at a pause after `setCanaryScale`");
    story.plugin("promote").rests("Paused", "v1 4/4, v2 1/1");
    story.answers(paused_at(6), "Paused: 1/1");
}

#[test]
fn a_routed_canary_has_at_least_its_least_number_of_pods() {
    let steps = json!([{"setWeight": 5}, {"pause": {}}]);
    let mut story = routed("min-pods", json!({"minPodsPerReplicaSet": 2}), steps);
    story.deploy("v2").start(1, "v2").needs(2);
}

/// Argo Rollouts 1.9 gives the canary five pods, and 1.10 no more than `replicas`.
#[test]
fn a_least_number_above_the_replicas_passes_with_the_pods_that_it_gets() {
    let steps = json!([{"setWeight": 5}, {"pause": {}}]);
    let mut story = routed("min-pods-above-replicas", json!({}), steps);
    let canary = json!({"minPodsPerReplicaSet": 5});
    story.user("deploy v2", |Stage { web, .. }| {
        web.deploy_with("v2", json!({"strategy": {"canary": canary}}));
    });
    story.start(3, "v2").stage.web.rests();
    let pods = story.stage.web.replica_set().get()["spec"]["replicas"].take();
    let pods = pods.as_u64().unwrap() as usize;
    if pods == 4 {
        story.name = "min-pods-capped";
    }
    story.start(pods - 4, "v2").needs(pods);
}
