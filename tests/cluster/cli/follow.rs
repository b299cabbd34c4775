//! `follow`, beside a controller.

use testbed::manifests::deployment;
use testbed::{Scenario, Wait, json};

use super::{Cli, start};
use crate::fixtures::running_app;
use crate::{BINARY, scenario};

fn follow(s: &Scenario, wait: &Wait, flags: &str) -> Cli {
    start(
        s,
        &format!("follow {} -n {} {flags}", wait.name, s.namespace),
    )
}

#[test]
fn it_shows_progress_and_prints_the_stored_status() {
    let s = scenario();
    let (app, _) = running_app(&s);
    s.push("web", &[deployment("web", "v2")]);
    let wait = s.wait(json!({"apps": [{"name": app}]}));

    let mut cli = follow(&s, &wait, "-o json");
    cli.says("Progressing").is_running();
    s.deployment("web").runs("v2");

    let (printed, stored) = (cli.exits(0).status(), wait.succeeds());
    assert_eq!(printed["targets"], stored["targets"]);
    assert_eq!(printed["conditions"], stored["conditions"]);
}

#[test]
fn it_exits_with_the_outcome_of_a_finished_wait() {
    let s = scenario();
    let late = s.wait(json!({"apps": [{"name": s.name("absent")}], "timeout": "1s"}));
    let refused = s.wait(json!({"apps": [{"name": "web", "namespace": "kube-system"}]}));
    refused.finishes();

    follow(&s, &late, "").exits(3);
    follow(&s, &refused, "")
        .exits(1)
        .says("--readable-namespaces");
}

#[test]
fn the_success_of_an_earlier_spec_does_not_count() {
    let s = scenario();
    let mut controller = s.own_controller(BINARY).start();
    let wait = s.wait(json!({"apps": [{"name": s.name("absent"), "until": "Deleted"}]}));
    wait.succeeds();
    controller.kill();
    wait.edit(json!({"apps": [{"name": s.name("absent")}], "timeout": "1s"}));

    let mut cli = follow(&s, &wait, "");
    cli.says("has not taken this wait up").is_running();
    controller.restart();

    cli.exits(3);
}

#[test]
fn it_ends_without_a_verdict_when_the_wait_is_absent_slow_or_deleted() {
    let s = scenario();
    start(&s, &format!("follow {}/typo", s.namespace))
        .exits(2)
        .says("no ApplicationWait typo");
    let wait = s.wait(json!({"apps": [{"name": s.name("absent")}]}));
    follow(&s, &wait, "--timeout 1")
        .exits(3)
        .says("the wait goes on");

    let mut cli = follow(&s, &wait, "");
    cli.says("NotFound");
    wait.delete();
    cli.exits(1).says("was deleted");
}

#[test]
fn it_gives_up_on_a_wait_that_no_controller_serves() {
    let s = scenario();
    let mut controller = s.own_controller(BINARY).start();
    let spec = json!({"apps": [{"name": s.name("absent")}]});
    let abandoned = s.wait(spec.clone());
    abandoned.blocks_on("NotFound");
    controller.kill();
    let untaken = s.wait(spec);
    for wait in [&abandoned, &untaken] {
        wait.edit(json!({"timeout": "1s"}));
    }
    abandoned.patch_status(json!({"observedGeneration": 2}));

    let (mut first, mut second) = (follow(&s, &untaken, ""), follow(&s, &abandoned, ""));

    first.says("no controller seems to serve").exits(3);
    second.exits(3).says("no controller was seen to end it");
}
