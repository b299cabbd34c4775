//! Statuses as controllers before 1.0 wrote them.

use testbed::manifests::blue_green;
use testbed::{Value, json};

use super::stage::*;

fn both_strategies() -> [Value; 2] {
    [blue_green("web", "v1"), two_pause_canary()]
}

impl Stage {
    /// Takes out the phase, and puts a hash in place of the generation.
    fn age(&self, hash: &str) {
        let old = json!({"phase": null, "message": null, "observedGeneration": hash});
        self.web.patch_status(old);
    }
}

#[test]
fn without_a_phase_it_is_derived_from_the_other_fields() {
    for (manifest, hash) in both_strategies()
        .into_iter()
        .zip(["6d9c7f5b4", "867495866"])
    {
        let stage = Stage::running(manifest);
        stage.age(hash);
        stage.answers(&completed(), "Succeeded", "Completed");

        // A hash does not show that the spec has changed. The ReplicaSet does.
        stage.web.deploy("v2");
        stage.blocks(&either(), "StaleStatus");

        stage.web.limit_ready_pods(0);
        stage.web.settles();
        stage.age(hash);
        stage.blocks(&either(), "Progressing").mentions(" 0/");

        stage.web.limit_ready_pods(None);
        stage.web.settles();
        stage.age(hash);
        stage.answers(&paused(), "Succeeded", "Paused");

        stage.web.abort();
        stage.web.settles();
        stage.age(hash);
        stage.answers(&paused(), "Failed", "Aborted");
    }
}

#[test]
fn a_pause_that_shows_only_as_progressing_unknown_counts() {
    for manifest in both_strategies() {
        let stage = Stage::updated(manifest);
        stage.age("6d9c7f5b4");
        let before_conditions = json!({"pauseConditions": null, "controllerPause": null});
        stage.web.patch_status(before_conditions);
        stage.web.edit(json!({"paused": true}));

        stage.answers(&paused(), "Succeeded", "Paused");
        stage.blocks(&completed(), "AwaitingPromotion");
    }
}

#[test]
fn the_stable_hash_is_found_where_it_was_kept_before() {
    let canary = Stage::running(two_pause_canary());
    let moved = json!({"stableRS": null, "canary": {"stableRS": canary.web.hash()}});
    canary.web.patch_status(moved);
    let blue_green = Stage::running(blue_green("web", "v1"));
    blue_green.web.patch_status(json!({"stableRS": null}));

    for stage in [canary, blue_green] {
        stage.age("6d9c7f5b4");
        stage.answers(&completed(), "Succeeded", "Completed");
    }
}
