//! Diagnosis beside other features: pins, hooks, Rollouts, filters, trees and crowds of waits.

use argo_wait::{
    api::{Phase::*, Reason},
    cache::{Failure, WatchEvent, WatchScope, WatchState},
    driver::Input,
    objects::Kind,
    wait::Wait,
};
use serde_json::{Value, json};

use crate::{
    engine::TestEngine,
    fixtures::{A, B, chart, git, health, patched, ready, settings, wait},
    pods::{
        begin, blocked, cluster, crashing, deployment, half_broken, meta, pod, running, set,
        template,
    },
};

fn entry(group: &str, kind: &str, name: &str) -> Value {
    json!({"group": group, "kind": kind, "namespace": "shop", "name": name, "status": "Synced"})
}

/// A status that lists `other` beside the Deployment, and these images.
fn listing(other: Value, images: &[&str]) -> Value {
    let resources = [entry("apps", "Deployment", "web"), other];
    json!({"status": {"resources": resources, "summary": {"images": images}}})
}

/// Metadata with the tracking mark of the app `web`. `kind` includes the group.
fn marked(kind: &str, name: &str) -> Value {
    let id = format!("web:{kind}:shop/{name}");
    let mark = json!({"annotations": {"argocd.argoproj.io/tracking-id": id}});
    patched(meta(name, 1, None), &mark)
}

fn wants(image: &str) -> Value {
    json!({"images": [image]})
}

fn impatient() -> Value {
    json!({"podFailureGracePeriod": "5s", "failureGracePeriod": "5s"})
}

#[test]
fn an_image_does_not_pass_before_a_pod_is_made_with_it() {
    let on_delete = |replicas, updated| {
        json!({
            "metadata": marked("apps/StatefulSet", "db"),
            "spec": {"replicas": replicas, "updateStrategy": {"type": "OnDelete"}, "template": {"spec": template("db:2")}},
            "status": {"observedGeneration": 1, "readyReplicas": replicas, "updatedReplicas": updated},
        })
    };
    for (replicas, updated) in [(1, 1), (0, 0)] {
        let mut engine = cluster(&listing(entry("apps", "StatefulSet", "db"), &["db:1"]));
        engine.put(Kind::Deployment, deployment(1, 1));
        engine.put(Kind::StatefulSet, on_delete(1, 0));
        begin(&mut engine, json!({}), wants("db:2"));
        engine.expect(Waiting, Reason::Progressing, "no pod has the wanted image");

        engine.put(Kind::StatefulSet, on_delete(replicas, updated));
        engine.expect(Succeeded, Reason::Ready, "");
    }
}

#[test]
fn an_image_in_a_workload_ref_waits_for_the_rollout() {
    let mut settings = settings();
    let kinds = [Kind::Rollout, Kind::ReplicaSet].map(|kind| WatchScope::of(kind, None));
    settings.watches.extend(kinds.clone());
    let mut engine = TestEngine::empty(settings);
    let status = listing(entry("argoproj.io", "Rollout", "canary"), &["web:1"]);
    engine.list_apps(vec![patched(ready("web", git(), A), &status)]);
    let none = json!({"spec": {"replicas": 0}, "status": {"replicas": 0, "updatedReplicas": 0}});
    engine.put(Kind::Deployment, patched(deployment(2, 0), &none));
    let roll_out = |engine: &mut TestEngine, version: u32| {
        let hash = version.to_string();
        let rollout = json!({
            "metadata": marked("argoproj.io/Rollout", "canary"),
            "spec": {"workloadRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}, "strategy": {"canary": {}}},
            "status": {
                "observedGeneration": "1", "workloadObservedGeneration": hash, "phase": "Healthy", "currentPodHash": hash,
                "stableRS": hash, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
            },
        });
        let own = meta(&format!("canary-{hash}"), 1, Some(("Rollout", "canary")));
        let own = patched(
            own,
            &json!({"labels": {"rollouts-pod-template-hash": hash}}),
        );
        let pods = patched(deployment(version, 1), &json!({"metadata": own}));
        for (scope, json) in kinds.iter().zip([rollout, pods]) {
            let Input::Objects(_, WatchEvent::Applied(object)) =
                engine.put_unseen(scope.kind, json)
            else {
                unreachable!();
            };
            let version = object.meta.version;
            let list = WatchEvent::Listed(vec![object], version);
            engine.feed(Input::Objects(scope.clone(), list));
        }
    };
    roll_out(&mut engine, 1);
    begin(&mut engine, json!({}), wants("web:2"));
    engine.expect(Waiting, Reason::Progressing, "Rollout shop/canary");

    roll_out(&mut engine, 2);
    engine.pass(1);
    engine.expect(Succeeded, Reason::Ready, "");
}

#[test]
fn an_absent_workload_leaves_the_others_images_as_evidence() {
    for (sync, phase) in [("Synced", Waiting), ("OutOfSync", Failed)] {
        let job = patched(entry("batch", "Job", "gone"), &json!({"status": sync}));
        let mut engine = cluster(&listing(job, &["web:1", "web:2"]));
        engine.put(Kind::Deployment, deployment(2, 1));
        engine.put(Kind::Pod, pod("web-1-a", running()));
        begin(&mut engine, impatient(), wants("web:1"));
        engine.pass(9);
        engine.expect(phase, Reason::WrongImage, "it has web:2");
    }
}

#[test]
fn an_image_that_can_still_come_fails_no_wait() {
    let sources = [git(), chart("web")];
    let two = json!({
        "spec": {"source": null, "sources": sources},
        "status": {
            "sync": {"revision": null, "revisions": [A, "1.2.0"], "comparedTo": {"source": null, "sources": sources}},
            "operationState": {"syncResult": {"source": null, "sources": sources, "revision": null, "revisions": [A, "1.2.0"]}},
        },
    });
    for (app, target) in [
        (json!({}), json!({"revisionPolicy": "OrLater"})),
        (two, json!({})),
    ] {
        for state in ["Healthy", "Progressing"] {
            let mut engine = cluster(&patched(health(state), &app));
            engine.put(Kind::Pod, pod("web-1-a", crashing(1)));
            begin(&mut engine, impatient(), patched(wants("web:2"), &target));
            engine.pass(99);
            engine.expect(Waiting, Reason::WrongImage, "");
        }
    }
}

#[test]
fn an_operator_has_time_to_bring_an_image_that_no_template_has_a_version_of() {
    for (group, image, phase) in [
        ("db.example", "postgres:17", Waiting),
        ("db.example", "web:2", Failed),
        ("networking.k8s.io", "postgres:17", Failed),
    ] {
        let mut engine = cluster(&listing(entry(group, "Thing", "db"), &[]));
        begin(&mut engine, impatient(), wants(image));
        engine.pass(99);
        engine.expect(phase, Reason::WrongImage, "");
    }
}

#[test]
fn a_finished_jobs_tag_counts_where_it_cannot_stand_in_for_the_running_one() {
    for (is_hook, wanted, phase) in [
        (true, &["web:migrate"][..], Waiting),
        (false, &["web:migrate"], Waiting),
        (true, &["web:migrate", "web:1"], Succeeded),
    ] {
        let job = patched(entry("batch", "Job", "once"), &json!({"hook": is_hook}));
        let mut engine = cluster(&listing(job, &["web:1", "web:migrate"]));
        let job = json!({
            "metadata": marked("batch/Job", "once"), "spec": {"template": {"spec": template("web:migrate")}},
            "status": {"conditions": [{"type": "Complete", "status": "True"}]},
        });
        engine.put(Kind::Job, job);
        engine.put(Kind::Deployment, deployment(1, 1));
        begin(&mut engine, json!({}), json!({"images": wanted}));
        assert_eq!(engine.status.phase, phase, "{is_hook} {wanted:?}");
    }
}

#[test]
fn only_the_stuck_sync_of_what_is_wanted_fails_on_its_pods() {
    let broken = patched(
        git(),
        &json!({"helm": {"parameters": [{"name": "tag", "value": "bad"}]}}),
    );
    for (first, version, phase, words) in [
        (git(), "1.2.0", Failed, "failing for 5s"),
        (broken, "1.2.0", Waiting, "its present spec waits behind"),
        (git(), "1.1.0", Waiting, "terminate-op argocd/web"),
    ] {
        let sources = [git(), chart("web")];
        let result = patched(
            entry("apps", "Deployment", "web"),
            &json!({"hookPhase": "Running"}),
        );
        let mut engine = cluster(&json!({
            "operation": {"sync": {}}, "spec": {"source": null, "sources": sources},
            "status": {
                "health": {"status": "Progressing"},
                "sync": {"status": "OutOfSync", "revision": null, "revisions": [A, "1.2.0"], "comparedTo": {"source": null, "sources": sources}},
                "operationState": {"phase": "Running", "finishedAt": null, "syncResult": {
                    "source": null, "sources": [first, chart("web")], "revision": null, "revisions": [A, version], "resources": [result],
                }},
            },
        }));
        engine.put(Kind::Pod, pod("web-1-a", crashing(1)));
        begin(&mut engine, impatient(), json!({}));
        engine.pass(9);
        let reason = if phase == Failed {
            Reason::PodFailing
        } else {
            Reason::Syncing
        };
        engine.expect(phase, reason, words);
    }
}

#[test]
fn a_sibling_that_is_left_out_does_not_restart_stable_for() {
    let (mut engine, target) = half_broken();
    engine.patch("web", &health("Healthy"));
    engine.put(Kind::Deployment, deployment(1, 1));
    begin(&mut engine, json!({"stableFor": "30s"}), target);
    for state in ["Progressing", "Healthy"].repeat(3) {
        engine.patch("web", &health(state));
        engine.pass(5);
    }
    engine.expect(Succeeded, Reason::Ready, "");
    assert_eq!(engine.ever_watched, [Kind::Deployment]);
}

#[test]
fn a_failed_mount_fails_a_wait_only_if_it_recurs_after_the_period() {
    let event = json!({
        "metadata": meta("web-1-a.1", 1, None), "reason": "FailedMount", "message": "timed out",
        "involvedObject": {"kind": "Pod", "name": "web-1-a", "uid": "web-1-a"},
    });
    let creating = json!({"state": {"waiting": {"reason": "ContainerCreating"}}});
    let not_ready = pod("web-1-a", json!({"state": {"running": {}}}));
    for (kind, next, phase) in [
        (Kind::Event, event.clone(), Failed),
        (Kind::Pod, not_ready, Waiting),
    ] {
        let mut engine = blocked(impatient());
        engine.put(Kind::Pod, pod("web-1-a", creating.clone()));
        for seconds in [2, 99] {
            engine.put(Kind::Event, event.clone());
            engine.pass(seconds);
        }
        engine.expect(Waiting, Reason::Progressing, "FailedMount");

        engine.put(kind, next);
        engine.pass(1);
        assert_eq!(engine.status.phase, phase);
    }
}

#[test]
fn a_target_that_accepts_degraded_does_not_fail_on_pods() {
    let mut engine = blocked(patched(impatient(), &json!({"healthStatus": "Degraded"})));
    engine.put(Kind::Pod, pod("web-1-a", crashing(1)));
    engine.pass(99);
    engine.expect(Waiting, Reason::Progressing, "CrashLoopBackOff");
}

#[test]
fn a_helm_label_alone_gives_a_tenant_no_workload() {
    for (sync, is_told) in [("OutOfSync", false), ("Synced", true)] {
        let web = patched(entry("apps", "Deployment", "web"), &json!({"status": sync}));
        let mut engine = cluster(&patched(
            health("Progressing"),
            &json!({"status": {"resources": [web]}}),
        ));
        let mark = json!({"labels": {"app.kubernetes.io/instance": "web"}, "annotations": {"argocd.argoproj.io/tracking-id": null}});
        engine.put(
            Kind::Deployment,
            patched(deployment(1, 0), &json!({"metadata": mark})),
        );
        engine.put(Kind::Pod, pod("web-1-a", crashing(1)));
        engine.list_wait(&wait(&json!({"apps": [{"name": "web", "revision": A, "refresh": "None", "images": ["web:9"]}]})));
        engine.expect(Waiting, Reason::WrongImage, "");
        for secret in ["web:1", "web-1-a"] {
            assert_eq!(
                engine.status.message.contains(secret),
                is_told,
                "{:?}",
                engine.status
            );
        }
    }
}

#[test]
fn a_leftover_to_prune_hides_no_cause() {
    let leftover = patched(
        entry("", "ConfigMap", "old"),
        &json!({"status": "OutOfSync", "requiresPruning": true}),
    );
    let status =
        json!({"status": {"sync": {"status": "OutOfSync"}, "health": {"status": "Progressing"}}});
    let mut engine = cluster(&patched(listing(leftover, &[]), &status));
    engine.put(Kind::Pod, pod("web-1-a", crashing(1)));
    begin(&mut engine, impatient(), json!({}));
    for words in ["sync with prune", "CrashLoopBackOff"] {
        engine.expect(Waiting, Reason::OutOfSync, words);
    }
    engine.pass(9);
    engine.expect(Failed, Reason::PodFailing, "");
}

#[test]
fn a_workload_that_was_not_looked_into_is_noted() {
    let status = listing(entry("apps", "Deployment", "other"), &[]);
    let mut engine = cluster(&patched(status, &health("Progressing")));
    begin(&mut engine, json!({}), json!({}));
    engine.expect(
        Waiting,
        Reason::Progressing,
        "found no Deployment shop/other",
    );
}

#[test]
fn a_pull_failure_names_its_image_once() {
    let back_off = "Back-off pulling image \"web:1\"";
    for (message, end) in [
        (back_off.to_owned(), "ImagePullBackOff (web:1)"),
        (
            format!("{back_off}: denied"),
            "ImagePullBackOff (web:1): denied",
        ),
        (
            format!("{back_off}: web:1 not found"),
            "ImagePullBackOff: web:1 not found",
        ),
    ] {
        let mut engine = blocked(json!({}));
        let waiting = json!({"reason": "ImagePullBackOff", "message": message});
        engine.put(
            Kind::Pod,
            pod(
                "web-1-a",
                json!({"image": "web:1", "state": {"waiting": waiting}}),
            ),
        );
        engine.pass(1);
        assert!(
            engine.status.message.ends_with(end),
            "{}",
            engine.status.message
        );
    }
}

#[test]
fn a_child_that_max_failed_covers_fails_on_its_pod_and_lets_go_of_its_watches() {
    let child = |name| {
        patched(
            entry("argoproj.io", "Application", name),
            &json!({"namespace": "argocd"}),
        )
    };
    let app = |name, resources: Value| {
        patched(
            ready(name, git(), B),
            &json!({"status": {"resources": resources}}),
        )
    };
    let mut engine = TestEngine::empty(settings());
    engine.list_apps(vec![
        app("root", json!([child("web"), child("slow")])),
        patched(ready("web", git(), A), &health("Progressing")),
        patched(app("slow", json!([])), &health("Progressing")),
    ]);
    engine.put(Kind::Deployment, deployment(1, 0));
    engine.put(Kind::DeploymentReplicaSet, set(1));
    engine.put(Kind::Pod, pod("web-1-a", crashing(1)));
    let tree = json!({"name": "root", "revision": B, "refresh": "None", "recursive": true, "maxFailed": 1});
    begin(&mut engine, impatient(), tree);
    assert_eq!(engine.watches.len(), 3);

    engine.pass(9);
    engine.expect(Waiting, Reason::Progressing, "root > slow");
    assert_eq!(
        engine.status.targets[0].failures[0].reason,
        Reason::PodFailing
    );
    assert_eq!(engine.watches, []);
}

#[test]
fn a_blocked_wait_lets_go_of_the_watches_that_it_no_longer_needs() {
    let mut engine = blocked(json!({}));
    engine.put(Kind::Deployment, deployment(1, 1));
    assert_eq!(
        engine.watches,
        [WatchScope::on_demand(Kind::Deployment, "shop")]
    );
}

#[test]
fn images_and_causes_share_one_apps_limit_on_watches() {
    let at =
        |n| json!({"namespace": format!("n{n}"), "name": if n < 40 { "ignored" } else { "web" }});
    let resources =
        Vec::from_iter((0..80).map(|n| patched(entry("apps", "Deployment", ""), &at(n))));
    let status = json!({"status": {"resources": resources}});
    let mut engine = cluster(&patched(health("Progressing"), &status));
    let target = json!({"images": ["web:1"], "ignoreResources": [{"name": "ignored"}]});
    let persisted = resources
        .into_iter()
        .map(|it| patched(it, &json!({"health": {"status": "Progressing"}})));
    engine.patch(
        "web",
        &json!({"status": {"resourceHealthSource": null, "resources": Vec::from_iter(persisted)}}),
    );
    begin(&mut engine, json!({}), target);
    assert_eq!(engine.watches.len(), 32);
}

#[test]
fn namespaces_are_admitted_by_tenant_and_a_refused_wait_gets_the_next_place() {
    let crowded = |index: usize| {
        let at = |n| json!({"namespace": format!("n{index}-{n}")});
        let resources =
            Vec::from_iter((0..32).map(|n| patched(entry("apps", "Deployment", "web"), &at(n))));
        let status =
            json!({"status": {"resources": resources, "health": {"status": "Progressing"}}});
        patched(ready(&format!("app-{index}"), git(), A), &status)
    };
    let spec = |name: &str| json!({"apps": [{"name": name, "revision": A, "refresh": "None"}]});
    for is_forbidden in [false, true] {
        let mut engine = TestEngine::empty(settings());
        let web = patched(ready("web", git(), A), &health("Progressing"));
        engine.list_apps((0..7).map(crowded).chain([web]).collect());
        engine.list_wait(&wait(&spec("app-0")));
        for name in (1..7).map(|index| format!("app-{index}")) {
            engine.add_wait(&name, &spec(&name));
        }
        engine.pass(1);
        let is_refused =
            |engine: &TestEngine| engine.statuses["app-6"].message.contains("too many");
        assert!(is_refused(&engine));

        let other = patched(
            wait(&spec("web")),
            &json!({"metadata": {"namespace": "shop", "uid": "other"}}),
        );
        let other = Wait::parse(&other.to_string()).unwrap().into();
        engine.feed(Input::Waits(None, WatchEvent::Applied(other)));
        assert!(
            engine
                .watches
                .contains(&WatchScope::on_demand(Kind::Deployment, "shop"))
        );

        if is_forbidden {
            for scope in engine.watches.clone().into_iter().take(32) {
                let state = WatchState::Broken(Failure::new(Some(403), "forbidden"));
                engine.feed(Input::Objects(scope, WatchEvent::State(state)));
            }
        } else {
            engine.patch("app-0", &health("Healthy"));
        }
        engine.pass(1);
        assert!(!is_refused(&engine));
    }
}

#[test]
fn a_restart_rewrites_no_status_that_names_a_cause() {
    let begin_at = |status: Value| {
        let mut engine = cluster(&health("Progressing"));
        engine.put(Kind::Pod, pod("web-1-a", crashing(3)));
        let spec = json!({"apps": [{"name": "web", "revision": A, "refresh": "None"}]});
        let stored = json!({"metadata": {"namespace": "shop"}, "status": status});
        engine.list_wait(&patched(wait(&spec), &stored));
        engine.pass(2);
        engine
    };
    let before = begin_at(Value::Null);
    before.expect(Waiting, Reason::Progressing, "CrashLoopBackOff");
    let after = begin_at(json!(before.status));
    assert!(after.ever_watched.contains(&Kind::Pod));
    assert_eq!(after.stores, 0, "{:#?}", after.status);
}

#[test]
fn a_wait_has_health_unless_argo_cd_would_ignore_it() {
    for (value, has_health) in [("true", false), ("True", true), ("1", true)] {
        let ignore = json!({"annotations": {"argocd.argoproj.io/ignore-healthcheck": value}});
        let stored = patched(wait(&json!({})), &json!({"metadata": ignore}));
        let (wait, _) = Wait::parse(&stored.to_string()).unwrap();
        assert_eq!(wait.has_health, has_health, "{value}");
    }
}
