//! Faults of the controller's own processes, and several of them at once.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use testbed::manifests::merged;
use testbed::{Controller, ControllerBuilder, Scenario, Wait, eventually, json};

use crate::fixtures::unsynced_app;
use crate::flight::Flight;
use crate::{BINARY, beside_others, shows};

#[test]
fn the_controller_is_killed() {
    beside_others(|s| {
        let mut controller = s.own_controller(BINARY).start();
        let flight = Flight::take_off(s);

        controller.kill();
        let newcomer = flight.moves_on();
        controller.restart();

        flight.lands(&newcomer);
    });
}

#[track_caller]
fn leads(controller: &Controller, expected: bool) {
    shows(
        controller,
        &format!("argo_wait_leader {}", u8::from(expected)),
    );
}

fn leader_and_standby(s: &Scenario) -> (Controller, Controller) {
    let candidate = || {
        let flags = ["--leader-elect", "--lease-namespace", &s.namespace];
        let controller = s.own_controller(BINARY).args(flags);
        controller.args(["--lease-duration", "7s"]).start()
    };
    let leader = candidate();
    leads(&leader, true);
    (leader, candidate())
}

#[test]
fn the_leader_is_killed() {
    beside_others(|s| {
        let (mut leader, _standby) = leader_and_standby(s);
        let flight = Flight::take_off(s);

        leader.kill();

        flight.lands(&flight.moves_on());
    });
}

/// It wakes with old knowledge and the belief that it leads, just as its successor gets to work.
#[test]
fn the_leader_is_frozen_and_thawed() {
    beside_others(|s| {
        let (mut leader, standby) = leader_and_standby(s);
        let flight = Flight::take_off(s);

        leader.freeze();
        let newcomer = flight.moves_on();
        leads(&standby, true);
        leader.thaw();

        flight.lands(&newcomer);
        leads(&leader, false);
    });
}

/// Nobody reads its log, so the engine blocks in its next line while all other threads run on.
#[test]
fn a_leader_whose_engine_hangs_fails_its_probe_and_is_replaced() {
    beside_others(|s| {
        let [pipe, wrapper] = ["pipe", "wrapper"].map(|name| s.cluster.path(s.name(name)));
        testbed::run(Command::new("mkfifo").arg(&pipe));
        let _unread = File::options().read(true).write(true).open(&pipe).unwrap();
        let script = format!("#!/bin/sh\nexec {BINARY:?} \"$@\" 2> {pipe:?}");
        fs::write(&wrapper, script).unwrap();
        fs::set_permissions(&wrapper, Permissions::from_mode(0o755)).unwrap();
        let flags = ["--leader-elect", "--lease-namespace", &s.namespace];
        let leader = s.own_controller(wrapper).args(flags).start();
        leads(&leader, true);
        let standby = s.own_controller(BINARY).args(flags).start();

        let fill = ["-c", r#"exec cat /dev/zero > "$0""#];
        let _filler = s.spawn(Command::new("sh").args(fill).arg(&pipe));
        let easy_wait = || s.wait(json!({"apps": [{"name": s.name("gone"), "until": "Deleted"}]}));
        easy_wait().succeeds();
        let late = easy_wait();

        let cause = eventually("/healthz to fail", || {
            Some(leader.get("/healthz")).filter(|(code, _)| *code == 503)
        });
        assert!(cause.1.contains("engine"), "{cause:?}");
        leads(&standby, true);
        late.succeeds();
        assert_eq!(standby.get("/healthz").0, 200);

        let _reader = s.spawn(
            Command::new("sh")
                .args(["-c", r#"exec wc "$0""#])
                .arg(&pipe),
        );
        eventually("/healthz to recover", || {
            (leader.get("/healthz").0 == 200).then_some(())
        });
    });
}

#[test]
fn two_controllers_without_an_election_still_sync_once() {
    beside_others(|s| {
        let _both = [(); 2].map(|()| s.own_controller(BINARY).start());
        let flight = Flight::take_off(s);

        flight.lands(&flight.moves_on());
    });
}

#[test]
fn two_shards_share_the_waits_and_judge_none_twice() {
    beside_others(|s| {
        let shards = ["a", "b"].map(|shard| {
            let (label, app) = (s.name(shard), unsynced_app(s, shard));
            let controller = ControllerBuilder::new(&s.cluster, BINARY)
                .args(["--wait-selector", &format!("shard={label}")])
                .start();
            (label, app, controller)
        });
        let waits = shards.each_ref().map(|(label, app, _)| {
            let labels = json!({"metadata": {"labels": {"shard": label}}});
            let targets = [
                json!({"name": app, "sync": {}}),
                json!({"name": app}),
                json!({"name": app}),
            ];
            targets.map(|target| {
                let manifest = s.wait_manifest(json!({"apps": [target]}));
                Wait(s.apply(merged(manifest, labels.clone())))
            })
        });

        for wait in waits.iter().flatten() {
            wait.succeeds();
        }
        let finished = r#"argo_wait_runs_finished_total{phase="Succeeded",reason="Ready"} 3"#;
        for (_, app, controller) in &shards {
            shows(controller, finished);
            shows(controller, "argo_wait_open_waits 0");
            assert_eq!(app.operations().len(), 1);
        }
    });
}

#[test]
fn a_wait_moves_to_another_shard_in_the_middle_of_its_sync() {
    beside_others(|s| {
        let _home = s.own_controller(BINARY).start();
        let label = s.name("other");
        let other = ControllerBuilder::new(&s.cluster, BINARY)
            .args(["--wait-selector", &format!("shard={label}")])
            .start();
        let flight = Flight::take_off(s);

        let labels = json!({"shard": label, "testbed/controller": null});
        flight.dag.patch(json!({"metadata": {"labels": labels}}));

        flight.lands(&flight.moves_on());
        eventually("the other shard to tell of the wait", || {
            other.log().contains(&flight.dag.name).then_some(())
        });
    });
}
