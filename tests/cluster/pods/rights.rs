//! Who learns what, and what a wait does where it cannot look.

use testbed::manifests::{deployment, merged, namespace};
use testbed::{Kind, Wait, json};

use super::{app, causes, has_cause, one_replica, scenario};
use crate::{BINARY, cli};

#[test]
fn a_wait_that_may_not_read_the_pods_namespace_gets_a_cause_without_its_message() {
    let (s, _node) = scenario();
    let (app, _) = app(&s, "web", &[deployment("web", "typo")]);
    let elsewhere = s.cluster.apply(&namespace(&s.name("ci"))).name;
    app.annotate("argo-wait.dev/allow-read-from", elsewhere.as_str());
    let manifest = s.wait_manifest(json!({"apps": [{"name": app}]}));
    let wait = Wait(s.apply(merged(
        manifest,
        json!({"metadata": {"namespace": elsewhere}}),
    )));

    let status = has_cause(&wait, "ImagePullBackOff");

    assert!(!status.to_string().contains("Back-off"), "{status:?}");
    wait.delete();
}

#[test]
fn with_diagnosis_off_or_without_its_rights_a_wait_says_so_and_passes_as_ever() {
    let (s, node) = scenario();
    let (app, _) = app(&s, "web", &[deployment("web", "typo")]);
    let release = s.own_release(one_replica(json!({"diagnosis": {"enabled": false}})));
    let spec = json!({"apps": [{"name": app, "images": ["shop/web:typo"]}], "podFailureGracePeriod": "0s"});
    let wait = s.wait(spec);
    let off = release.controller(BINARY).start();
    wait.says("since diagnosis is off, so podFailureGracePeriod cannot apply");
    drop(off);

    // The flag is on here, and the roles are still those without diagnosis.
    let controller = s
        .own_controller(BINARY)
        .kubeconfig(release.kubeconfig())
        .start();
    let refusal = format!(
        "did not look at Deployments in {}, since it may not watch them",
        s.namespace
    );
    assert!(causes(&wait.says(&refusal)).is_null());
    let mut command = cli::start_script(
        &s,
        &release.kubeconfig(),
        &format!(r#"exec "$0" app {}"#, app.name),
    );
    command.says(&refusal);
    let mut told_not_to = cli::start(&s, &format!("app {} --diagnose=false", app.name));
    told_not_to.says("since diagnosis is off");
    assert_eq!(controller.get("/readyz").0, 200);
    let metrics = controller.get("/metrics").1;
    assert!(
        !metrics.contains("Deployment") && !controller.log().contains("WARN"),
        "{metrics}{}",
        controller.log()
    );

    node.mend("typo");
    wait.succeeds().mentions(&refusal);
    command.exits(0);
}

#[test]
fn the_watches_of_a_namespace_close_with_its_last_blocked_wait() {
    let (s, _node) = scenario();
    let (app, _) = app(&s, "web", &[deployment("web", "crash")]);
    let controller = s.own_controller(BINARY).start();
    // Each watch has a connection of its own.
    let sockets = || {
        let files = std::fs::read_dir(format!("/proc/{}/fd", controller.id())).unwrap();
        let targets = files.filter_map(|file| std::fs::read_link(file.ok()?.path()).ok());
        targets
            .filter(|target| target.to_string_lossy().starts_with("socket:"))
            .count()
    };
    let wait = s.wait(json!({"apps": [{"name": app}]}));
    has_cause(&wait, "CrashLoopBackOff");
    let open = sockets();

    wait.delete();

    testbed::eventually("three watches to close", || {
        (sockets() + 3 <= open).then_some(())
    });
    assert_eq!(s.list(Kind::POD).len(), 1);
}
