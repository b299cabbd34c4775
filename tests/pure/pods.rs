//! What the engine makes of workloads and pods: their rules, their clocks and their watches.

use argo_wait::{
    api::{Phase, Reason},
    cache::Request,
    objects::{Health, Kind, Object},
    wait::Wait,
};
use serde_json::{Value, json};

use crate::{
    engine::TestEngine,
    fixtures::{A, git, health, patched, ready, settings, wait},
};

pub fn template(image: &str) -> Value {
    json!({"containers": [{"name": "main", "image": image, "env": [{"name": "KEY", "value": "hunter2"}]}]})
}

pub fn meta(name: &str, revision: u32, owner: Option<(&str, &str)>) -> Value {
    let owners = owner
        .map(|(kind, name)| json!({"kind": kind, "name": name, "uid": name, "controller": true}));
    json!({
        "namespace": "shop", "name": name, "uid": name, "generation": revision, "ownerReferences": Vec::from_iter(owners),
        "annotations": {
            "deployment.kubernetes.io/revision": revision.to_string(),
            "argocd.argoproj.io/tracking-id": format!("web:apps/Deployment:shop/{name}"),
        },
    })
}

pub fn deployment(version: u32, available: u32) -> Value {
    json!({
        "metadata": meta("web", version, None), "spec": {"template": {"spec": template(&format!("web:{version}"))}},
        "status": {"observedGeneration": version, "replicas": 1, "updatedReplicas": 1, "availableReplicas": available},
    })
}

pub fn set(version: u32) -> Value {
    patched(
        deployment(version, 0),
        &json!({"metadata": meta(&format!("web-{version}"), version, Some(("Deployment", "web")))}),
    )
}

/// `name` is like `web-1-a`, for version 1.
pub fn pod(name: &str, container: Value) -> Value {
    let status = patched(json!({"name": "main", "image": "web"}), &container);
    json!({
        "metadata": meta(name, 1, Some(("ReplicaSet", &name[..5]))), "spec": template(&format!("web:{}", &name[4..5])),
        "status": {"phase": "Running", "containerStatuses": [status]},
    })
}

pub fn crashing(restarts: u32) -> Value {
    json!({
        "restartCount": restarts, "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"exitCode": 1, "message": "hunter2"}},
    })
}

pub fn running() -> Value {
    json!({"ready": true, "state": {"running": {}}})
}

/// The app `web` with this patch, whose Deployment has yet to get a pod of version 1.
pub fn cluster(patch: &Value) -> TestEngine {
    let mut engine = TestEngine::empty(settings());
    engine.list_apps(vec![patched(ready("web", git(), A), patch)]);
    engine.put(Kind::Deployment, deployment(1, 0));
    engine.put(Kind::DeploymentReplicaSet, set(1));
    engine
}

/// Starts a wait in the pods' namespace for the app at its pin.
pub fn begin(engine: &mut TestEngine, spec: Value, target: Value) {
    let target = patched(
        json!({"name": "web", "revision": A, "refresh": "None"}),
        &target,
    );
    let wait = wait(&patched(spec, &json!({"apps": [target]})));
    engine.list_wait(&patched(wait, &json!({"metadata": {"namespace": "shop"}})));
}

pub fn blocked(spec: Value) -> TestEngine {
    let mut engine = cluster(&health("Progressing"));
    begin(&mut engine, spec, json!({}));
    engine
}

/// A Degraded app with a second Deployment, and a target that leaves that one out.
pub fn half_broken() -> (TestEngine, Value) {
    let entry = |name| json!({"group": "apps", "kind": "Deployment", "namespace": "shop", "name": name, "status": "Synced"});
    let resources = json!({"status": {"resources": [entry("web"), entry("worker")]}});
    (
        cluster(&patched(health("Degraded"), &resources)),
        json!({"resources": [{"name": "web"}]}),
    )
}

#[test]
fn workloads_have_argo_cds_health() {
    use Health::*;
    let partition =
        |kept| json!({"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": kept}}});
    let on_delete = json!({"updateStrategy": {"type": "OnDelete"}});
    let is = |r#type, status| json!({"conditions": [{"type": r#type, "status": status, "reason": "ProgressDeadlineExceeded"}]});
    let all = json!({"replicas": 1, "updatedReplicas": 1, "availableReplicas": 1});
    let daemons = |updated| json!({"desiredNumberScheduled": 2, "updatedNumberScheduled": updated, "numberAvailable": 2});
    for (kind, spec, status, expected) in [
        (Kind::Deployment, json!({}), all.clone(), Healthy),
        (
            Kind::Deployment,
            json!({"paused": true}),
            all.clone(),
            Suspended,
        ),
        (
            Kind::Deployment,
            json!({"replicas": 2}),
            all.clone(),
            Progressing,
        ),
        (
            Kind::Deployment,
            json!({}),
            patched(all.clone(), &json!({"replicas": 2})),
            Progressing,
        ),
        (
            Kind::Deployment,
            json!({}),
            patched(all, &json!({"observedGeneration": 1})),
            Progressing,
        ),
        (
            Kind::Deployment,
            json!({}),
            is("Progressing", "False"),
            Degraded,
        ),
        (
            Kind::StatefulSet,
            partition(2),
            json!({"readyReplicas": 3, "updatedReplicas": 1}),
            Healthy,
        ),
        (
            Kind::StatefulSet,
            partition(0),
            json!({"readyReplicas": 3, "updatedReplicas": 1}),
            Progressing,
        ),
        (
            Kind::StatefulSet,
            json!({}),
            json!({"readyReplicas": 1, "updateRevision": "b"}),
            Progressing,
        ),
        (
            Kind::StatefulSet,
            on_delete.clone(),
            json!({"readyReplicas": 1, "updateRevision": "b"}),
            Healthy,
        ),
        (Kind::DaemonSet, json!({}), daemons(2), Healthy),
        (Kind::DaemonSet, json!({}), daemons(1), Progressing),
        (Kind::DaemonSet, on_delete, daemons(1), Healthy),
        (Kind::Job, json!({}), is("Complete", "True"), Healthy),
        (Kind::Job, json!({}), is("Failed", "True"), Degraded),
        (Kind::Job, json!({}), is("Suspended", "True"), Suspended),
        (Kind::Job, json!({}), is("Suspended", "False"), Progressing),
    ] {
        let json = json!({"metadata": {"generation": 2}, "spec": spec, "status": patched(json!({"observedGeneration": 2}), &status)});
        let object = Object::parse(kind, &json.to_string()).unwrap();
        assert_eq!(
            object.workload().unwrap().health,
            Some(expected),
            "{kind} {json}"
        );
    }
}

#[test]
fn no_environment_or_termination_message_is_kept() {
    let copy = json!({"metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "hunter2"}}});
    for (kind, json) in [
        (Kind::Pod, pod("web-1-a", crashing(1))),
        (Kind::Deployment, deployment(1, 0)),
    ] {
        let kept = format!(
            "{:?}",
            Object::parse(kind, &patched(json, &copy).to_string()).unwrap()
        );
        assert!(
            kept.contains("web:1") && !kept.contains("hunter2"),
            "{kept}"
        );
    }
}

#[test]
fn text_from_a_pod_is_plain_cut_and_free_of_credentials() {
    let mut engine = blocked(json!({}));
    let message = format!(
        "\u{1b}[2J\nhttps://me:{}@registry.example/v2?token=hunter2 {}",
        "hunter2".repeat(99),
        "x".repeat(9999)
    );
    engine.put(
        Kind::Pod,
        pod(
            "web-1-a",
            json!({"state": {"waiting": {"reason": "ErrImagePull", "message": message}}}),
        ),
    );
    engine.pass(1);

    let message = &engine.status.targets[0].causes[0].message;
    assert!(
        message.starts_with("[2J https://…@registry.example/v2?… xxx") && message.len() <= 500,
        "{message}"
    );
    assert!(!format!("{:?}", engine.status).contains("hunter2"));
}

#[test]
fn a_wait_that_passes_at_once_asks_for_no_pods() {
    for (target, kinds) in [
        (json!({}), vec![]),
        (json!({"images": ["web:1"]}), vec![Kind::Deployment]),
    ] {
        let mut engine = cluster(&json!({"status": {"summary": {"images": ["web:1"]}}}));
        engine.put(Kind::Deployment, deployment(1, 1));
        begin(&mut engine, json!({}), target);
        engine.expect(Phase::Succeeded, Reason::Ready, "");
        assert_eq!((engine.ever_watched, engine.watches), (kinds, vec![]));
    }
}

#[test]
fn watches_are_for_one_namespace_and_close_once_nothing_is_blocked() {
    let mut engine = blocked(json!({"stableFor": "1m"}));
    let watches = Vec::from_iter(engine.watches.iter().map(ToString::to_string));
    assert_eq!(
        watches,
        ["Deployments in shop", "ReplicaSets in shop", "Pods in shop"]
    );

    engine.put(Kind::Deployment, deployment(1, 1));
    engine.patch("web", &health("Healthy"));
    engine.pass(1);
    engine.expect(Phase::Waiting, Reason::Stabilizing, "");
    assert_eq!(engine.watches, []);

    engine.put(Kind::Deployment, deployment(1, 0));
    engine.put(Kind::Pod, pod("web-1-a", crashing(1)));
    engine.patch("web", &health("Progressing"));
    engine.pass(1);
    engine.expect(Phase::Waiting, Reason::Progressing, "CrashLoopBackOff");
}

#[test]
fn one_app_brings_about_only_so_many_watches() {
    let entry = |n| json!({"group": "apps", "kind": "Deployment", "namespace": format!("n{n}"), "name": "web", "status": "Synced"});
    let resources = json!({"status": {"resources": Vec::from_iter((0..99).map(entry))}});
    let mut engine = cluster(&patched(health("Progressing"), &resources));
    begin(&mut engine, json!({}), json!({}));

    engine.expect(Phase::Waiting, Reason::Progressing, "too many namespaces");
    assert_eq!(engine.watches.len(), 32);
}

#[test]
fn a_cause_shows_at_once_and_its_restarts_only_every_ten_seconds() {
    let mut engine = blocked(json!({}));
    engine.put(Kind::Pod, pod("web-1-a", json!({"state": {"running": {}}})));
    engine.pass(1);
    engine.put(Kind::Pod, pod("web-1-a", crashing(1)));
    engine.pass(1);
    engine.expect(
        Phase::Waiting,
        Reason::Progressing,
        "(exit code 1, restart 1)",
    );

    let before = engine.stores;
    for restarts in 2..32 {
        for container in [running(), crashing(restarts)] {
            engine.put(Kind::Pod, pod("web-1-a", container));
            engine.pass(1);
        }
    }
    assert!(
        engine.stores - before <= 6,
        "{} writes in 60 s",
        engine.stores - before
    );
    engine.pass(10);
    engine.expect(Phase::Waiting, Reason::Progressing, "restart 31");
}

#[test]
fn each_pod_has_its_own_clock_and_a_recovery_stops_it() {
    let mut engine = blocked(json!({"podFailureGracePeriod": "30s"}));
    for (name, container) in [("a", crashing(1)), ("a", running()), ("a", crashing(2))] {
        engine.put(Kind::Pod, pod(&format!("web-1-{name}"), container));
        engine.pass(20);
    }
    engine.put(Kind::Pod, pod("web-1-b", crashing(1)));
    engine.put(Kind::Pod, pod("web-1-a", running()));
    engine.pass(29);
    engine.expect(Phase::Waiting, Reason::Progressing, "pod web-1-b");

    engine.pass(1);
    engine.expect(
        Phase::Failed,
        Reason::PodFailing,
        "failing for 30s: Deployment shop/web, pod web-1-b",
    );
}

#[test]
fn a_pod_fails_no_wait_once_it_is_of_an_old_template_or_while_its_watch_lags() {
    for (kind, change) in [
        (Kind::Deployment, deployment(2, 0)),
        (Kind::Pod, pod("web-1-a", running())),
    ] {
        let mut engine = blocked(json!({"podFailureGracePeriod": "5s"}));
        engine.put(Kind::Pod, pod("web-1-a", crashing(1)));
        engine.pass(1);
        engine.expect(Phase::Waiting, Reason::Progressing, "CrashLoopBackOff");

        let event = engine.put_unseen(kind, change);
        engine.pass(60);
        assert_eq!(engine.status.phase, Phase::Waiting);
        engine.feed(event);
        engine.pass(60);
        assert_eq!(
            engine.status.message,
            "web: Progressing (Deployment shop/web)"
        );
    }
}

#[test]
fn the_period_is_no_part_of_the_run_hash() {
    let hash = |spec: Value| {
        Wait::parse(&wait(&spec).to_string())
            .unwrap()
            .0
            .run_hash()
            .to_owned()
    };
    let spec = json!({"apps": [{"name": "web"}]});
    assert_eq!(
        hash(patched(
            spec.clone(),
            &json!({"podFailureGracePeriod": "1m"})
        )),
        hash(spec)
    );
}

#[test]
fn an_app_learns_nothing_of_a_workload_that_is_not_its_own() {
    // It has the owner's name in another namespace, and says that its Argo CD is there.
    let forged =
        json!({"metadata": {"namespace": "team"}, "status": {"controllerNamespace": "team"}});
    let spec = json!({"apps": [{"name": "web", "namespace": "team", "revision": A, "refresh": "None", "images": ["web:9"]}], "podFailureGracePeriod": "0s"});
    let statuses = ["web", "other"].map(|name| {
        let entry = json!({"group": "apps", "kind": "Deployment", "namespace": "shop", "name": name, "status": "Synced"});
        let app = patched(patched(health("Progressing"), &forged), &json!({"status": {"resources": [entry]}}));
        let mut engine = cluster(&app);
        engine.put(Kind::Pod, pod("web-1-a", crashing(1)));
        engine.list_wait(&wait(&spec));
        engine.expect(Phase::Waiting, Reason::WrongImage, "with this app's tracking mark");
        format!("{:?}", engine.status).replace("shop/other", "shop/web")
    });
    assert_eq!(statuses[0], statuses[1]);
}

#[test]
fn an_app_on_another_cluster_is_not_taken_for_its_local_namesake() {
    let destination = json!({"destination": {"server": "https://far.example"}});
    let remote = json!({"spec": destination, "status": {"sync": {"comparedTo": destination}}});
    let mut engine = cluster(&patched(health("Progressing"), &remote));
    engine.put(Kind::Pod, pod("web-1-a", crashing(1)));
    begin(
        &mut engine,
        json!({"podFailureGracePeriod": "0s"}),
        json!({}),
    );

    engine.expect(
        Phase::Waiting,
        Reason::Progressing,
        "it deploys to another cluster, so podFailureGracePeriod cannot apply",
    );
    assert_eq!(engine.ever_watched, []);
}

#[test]
fn a_filter_does_not_pass_on_a_workload_whose_watch_lags() {
    let (mut engine, target) = half_broken();
    engine.put(Kind::Deployment, deployment(1, 1));
    let event = engine.put_unseen(Kind::Deployment, deployment(2, 0));
    begin(&mut engine, json!({}), target);
    engine.pass(30);
    engine.expect(Phase::Waiting, Reason::Progressing, "though Argo CD says");

    engine.feed(event);
    engine.pass(1);
    engine.expect(Phase::Waiting, Reason::Progressing, "Deployment shop/web");
    engine.put(Kind::Deployment, deployment(2, 1));
    engine.expect(Phase::Succeeded, Reason::Ready, "the chosen resources");
}

#[test]
fn a_filter_passes_on_a_workload_only_after_argo_cd_has_compared_again() {
    let (mut engine, target) = half_broken();
    begin(
        &mut engine,
        json!({}),
        patched(target, &json!({"refresh": "Normal"})),
    );
    engine.serve_refreshes(2);
    assert_eq!(engine.writes, []);

    // As after `kubectl rollout undo`, which Argo CD has yet to notice.
    engine.put(Kind::Deployment, deployment(2, 1));
    engine.pass(2);

    engine.expect(Phase::Waiting, Reason::Refreshing, "");
    assert!(matches!(engine.writes[..], [Request::Refresh { .. }]));
}

#[test]
fn an_image_in_a_template_does_not_pass_on_the_last_templates_health() {
    let mut engine = cluster(&json!({"status": {"summary": {"images": ["web:1"]}}}));
    engine.put(Kind::Deployment, deployment(2, 0));
    begin(&mut engine, json!({}), json!({"images": ["web:2"]}));
    engine.expect(Phase::Waiting, Reason::Progressing, "Deployment shop/web");

    engine.put(Kind::Deployment, deployment(2, 1));
    engine.expect(Phase::Succeeded, Reason::Ready, "");
}

#[test]
fn an_old_templates_pod_gives_no_image_and_the_pin_fails_after_the_grace_period() {
    let mut engine = cluster(&json!({"status": {"summary": {"images": ["web:1", "web:2"]}}}));
    engine.put(Kind::Deployment, deployment(2, 1));
    engine.put(Kind::Pod, pod("web-1-a", running()));
    begin(&mut engine, json!({}), json!({"images": ["web:1"]}));
    engine.pass(55);
    engine.expect(Phase::Waiting, Reason::WrongImage, "");

    engine.pass(5);
    engine.expect(Phase::Failed, Reason::WrongImage, "it has web:2");
}

#[test]
fn an_operators_pod_gives_an_image_that_an_old_pod_has_too() {
    for (owner, phase) in [("db", Phase::Succeeded), ("unlisted", Phase::Waiting)] {
        let entry = |group, kind, name| json!({"group": group, "kind": kind, "namespace": "shop", "name": name, "status": "Synced"});
        let resources = [
            entry("apps", "Deployment", "web"),
            entry("db.example", "Database", "db"),
        ];
        let mut engine =
            cluster(&json!({"status": {"resources": resources, "summary": {"images": ["web:1"]}}}));
        engine.put(Kind::Deployment, deployment(2, 1));
        engine.put(Kind::Pod, pod("web-1-a", running()));
        engine.put(
            Kind::StatefulSet,
            json!({"metadata": meta("db", 1, Some(("Database", owner)))}),
        );
        engine.put(
            Kind::Pod,
            patched(
                pod("web-1-a", running()),
                &json!({"metadata": meta("db-0", 1, Some(("StatefulSet", "db")))}),
            ),
        );
        begin(&mut engine, json!({}), json!({"images": ["web:1"]}));
        assert_eq!(engine.status.phase, phase);
    }
}

#[test]
fn a_stateful_sets_or_daemon_sets_pod_counts_only_at_the_present_revision() {
    for (kind, label) in [
        (Kind::StatefulSet, "controller-revision-hash"),
        (Kind::DaemonSet, "pod-template-generation"),
    ] {
        let entry = json!({"group": "apps", "kind": kind.as_str(), "namespace": "shop", "name": "web", "status": "Synced"});
        let mut engine = cluster(&patched(
            health("Progressing"),
            &json!({"status": {"resources": [entry]}}),
        ));
        let workload = json!({
            "metadata": {"labels": {"app.kubernetes.io/instance": "web"}, "annotations": {"deprecated.daemonset.template.generation": "2"}},
            "status": {"updateRevision": "2", "updatedReplicas": 0},
        });
        engine.put(kind, patched(deployment(2, 0), &workload));
        begin(
            &mut engine,
            json!({"podFailureGracePeriod": "0s"}),
            json!({}),
        );
        for (revision, phase) in [("1", Phase::Waiting), ("2", Phase::Failed)] {
            let metadata = patched(
                meta("web-0", 1, Some((kind.as_str(), "web"))),
                &json!({"labels": {label: revision}}),
            );
            engine.put(
                Kind::Pod,
                patched(pod("web-1-a", crashing(1)), &json!({"metadata": metadata})),
            );
            engine.pass(1);
            assert_eq!(engine.status.phase, phase, "{kind}");
        }
    }
}

#[test]
fn the_waits_of_one_namespace_bring_about_only_so_many_watches() {
    let name = |app| format!("app-{app}");
    let app = |app| {
        let entry = |n| json!({"group": "apps", "kind": "Deployment", "namespace": format!("n{app}-{n}"), "name": "web", "status": "Synced"});
        let resources = json!({"status": {"resources": Vec::from_iter((0..30).map(entry))}});
        patched(
            patched(ready(&name(app), git(), A), &health("Progressing")),
            &resources,
        )
    };
    let targets = Vec::from_iter(
        (0..18).map(|app| json!({"name": name(app), "revision": A, "refresh": "None"})),
    );
    let engine = TestEngine::new(&wait(&json!({"apps": targets})), (0..18).map(app).collect());

    assert_eq!(engine.watches.len(), 192);
    assert!(
        engine.status.targets[17]
            .message
            .contains("too many namespaces are watched")
    );
}
