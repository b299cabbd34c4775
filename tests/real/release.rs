//! Whole releases of a Rollout, under Argo CD and under Helm, as a pipeline makes them with the command.

use testbed::manifests::{blue_green, services};
use testbed::{Kind, Process, Scenario, Value, eventually, json, run};

use crate::{BINARY, examples, scenario};

fn argo_wait(s: &Scenario, line: &str) -> Process {
    s.spawn(s.cluster.command(BINARY).args(line.split(' ')))
}

#[track_caller]
fn is_held(process: &mut Process, words: &str) {
    eventually(&format!("the command to print {words:?}"), || {
        assert_eq!(process.exit_status(), None, "{}", process.log());
        process.log().contains(words).then_some(())
    });
}

#[track_caller]
fn succeeds(mut process: Process) {
    assert!(process.exits().success(), "{}", process.log());
}

/// The images of the ready pods that a Service sends its traffic to.
fn serving(s: &Scenario, service: &str) -> Vec<Value> {
    let hash = "rollouts-pod-template-hash";
    let selected = s.object(Kind::SERVICE, service).get()["spec"]["selector"][hash].take();
    let mut pods = s.list(Kind::POD);
    pods.retain(|pod| {
        pod["metadata"]["labels"][hash] == selected
            && pod["status"]["conditions"][0]["status"] == "True"
    });
    pods.iter()
        .map(|pod| pod["spec"]["containers"][0]["image"].clone())
        .collect()
}

#[test]
fn sync_preview_test_promote_and_complete() {
    let s = scenario();
    let push = |version| {
        let [active, preview] = services("web");
        s.push("shop", &[active, preview, blue_green("web", version)])
    };
    let (first, web) = (push("v1"), s.rollout("web"));
    let app = s.app("shop").allow_sync().create();
    app.sync();
    web.runs("v1");
    app.is_ready_at(&first);
    let rollout = format!("rollout web -n {} --image shop/web:v2", s.namespace);

    let second = push("v2");
    let synced = s.wait(json!({"apps": [
        {"name": app, "revision": second, "sync": {}, "healthStatus": "Suspended"},
    ]}));
    let mut preview = argo_wait(&s, &format!("{rollout} --until paused"));
    web.turn_pods("v2", 2, true);
    is_held(&mut preview, "2/3");
    synced.blocks_on("Progressing");
    web.turn_pods("v2", 1, true);
    succeeds(preview);
    synced.succeeds();

    assert_eq!(serving(&s, "web-preview"), ["shop/web:v2"; 3]);
    assert_eq!(serving(&s, "web"), ["shop/web:v1"; 3]);
    let mut live = argo_wait(&s, &rollout);
    is_held(&mut live, "AwaitingPromotion");
    let healthy = s.wait(json!({"apps": [{"name": app, "revision": second}]}));
    healthy.says("Suspended");

    run(&mut web.plugin("promote"));

    succeeds(live);
    assert_eq!(serving(&s, "web"), ["shop/web:v2"; 3]);
    healthy.succeeds();
    assert_eq!(app.operations().len(), 2);
}

#[test]
fn a_helm_release_is_followed_to_its_promotion_or_abort() {
    let s = scenario();
    let (rollout, job) = (s.rollout("shop"), s.job("shop-gate"));
    // The command stands in for the pod of the example's hook.
    let release = |version: &str| {
        let mut helm = s.helm();
        helm.args([
            "upgrade",
            "--install",
            "--wait=legacy",
            "--timeout=30m",
            "shop",
        ]);
        helm.arg(examples::path("helm-rollout"));
        let helm = s.spawn(helm.arg(format!("--set=image=shop/web:{version}")));
        job.starts();
        let gate = argo_wait(&s, &format!("follow shop -n {}", s.namespace));
        rollout.runs(version);
        (helm, gate)
    };

    for version in ["v1", "v2"] {
        let (helm, mut gate) = release(version);
        if version == "v2" {
            is_held(&mut gate, "paused");
            rollout.pause_ends();
            rollout.settles();
        }
        succeeds(gate);
        assert_eq!(rollout.census(), format!("{version} 4/4"));
        job.completes();
        succeeds(helm);
    }

    let (_helm, mut gate) = release("v3");
    is_held(&mut gate, "paused");
    rollout.abort();
    assert_eq!(gate.exits().code(), Some(1), "{}", gate.log());
    assert!(gate.log().contains("Aborted"), "{}", gate.log());
}
