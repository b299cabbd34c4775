//! The files in `examples/rollouts`, among them a Rollout inside an Application.

use testbed::manifests::{blue_green, config_map, in_wave, services};
use testbed::{Kind, Scenario, Wait, run};

use super::stage::*;
use crate::examples::{path, read};
use crate::fixtures::deployed;
use crate::scenario;

fn create(s: &Scenario, example: &str) -> Wait {
    let mut kubectl = s.kubectl();
    kubectl.args(["create", "-o=jsonpath={.metadata.name}", "-f"]);
    let name = run(kubectl.arg(path("rollouts").join(example)));
    Wait(s.object(Kind::WAIT, &name))
}

#[test]
fn preview_test_and_promote() {
    let Stage { s, web, .. } = Stage::running(blue_green("web", "1.7.0"));
    let preview = create(&s, "preview.yaml");
    preview.blocks_on("WrongImage");
    web.deploy("1.8.0");
    web.settles();
    assert_eq!(preview.succeeds().target("web")["podHash"], web.hash());

    let live = create(&s, "live.yaml");
    live.blocks_on("AwaitingPromotion");
    web.promote();
    web.settles();

    assert_eq!(live.succeeds().reason(), "Completed");
}

#[test]
fn a_canary_step() {
    let Stage { s, web, .. } = Stage::running(two_pause_canary());
    let wait = create(&s, "canary-step.yaml");
    web.deploy("1.8.0");
    web.settles();
    wait.blocks_on("AwaitingPromotion");

    web.promote();
    web.settles();

    assert_eq!(wait.succeeds().target("web")["step"], 3);
}

#[test]
fn one_wait_syncs_an_app_and_follows_its_rollout_through_the_pause() {
    // A later wave keeps the sync running for as long as the pause lasts.
    for wave in [0, 1] {
        let s = scenario();
        let push = |version| {
            let settings = in_wave(wave, config_map("settings", version));
            let [active, preview] = services("web");
            s.push(
                "shop",
                &[active, preview, blue_green("web", version), settings],
            )
        };
        let (first, web) = (push("1.7.0"), s.rollout("web"));
        let app = s.app("shop").allow_sync().create();
        app.sync();
        web.runs("1.7.0");
        app.is_ready_at(&first);

        let second = push("1.8.0");
        let name = format!("name: {}", app.name);
        let example = read("rollouts/in-an-application.yaml", &[("name: shop", &name)]);
        let wait = Wait(s.apply(example[0].clone()));
        web.runs("1.8.0");
        let status = wait.target_is("live", "AwaitingPromotion");
        assert_eq!(status.target("synced")["revision"], second);
        assert_eq!(status.target("preview")["podHash"], web.hash());

        web.promote();
        web.settles();

        assert_eq!(wait.succeeds()["progress"], "4/4");
        assert_eq!(deployed(&s, "settings").as_deref(), Some("1.8.0"));
        assert_eq!(app.operations().len(), 2);
    }
}
