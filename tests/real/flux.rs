//! The example for Flux, on its real source and kustomize controllers.

use std::fs;
use std::sync::LazyLock;

use testbed::manifests::{canary, config_map, hook, merged};
use testbed::{Flux, Kind, Object, Value, Wait, json};

use crate::fixtures::deployed;
use crate::{cluster, examples, scenario};

static FLUX: LazyLock<Flux> = LazyLock::new(|| Flux::start(cluster()).expect("Flux"));

/// Waits until a Kustomization has a condition of this type whose message has these words.
#[track_caller]
fn says(kustomization: &Object, kind: &str, words: &str) -> Value {
    let find = |object: &Value| {
        let mut conditions = object["status"]["conditions"].as_array()?.iter();
        let found =
            conditions.find(|it| it["type"] == kind && it["message"].to_string().contains(words));
        found.cloned()
    };
    let what = format!("says {words:?} in {kind}");
    find(&kustomization.until(&what, |object| find(object).is_some())).unwrap()
}

#[test]
fn a_gate_holds_its_dependent_back_on_each_commit_and_reports_a_failure() {
    let s = scenario();
    let database = s.app("database").auto_sync();
    let (name, wait) = (
        s.name("database"),
        Wait(s.object(Kind::WAIT, "database-ready")),
    );
    // One commit has the database's migration, the gate's next run and the shop's next version.
    let release = |version: &str| {
        for file in ["gate/kustomization.yaml", "gate/wait.yaml"] {
            let example = fs::read_to_string(examples::path("flux").join(file)).unwrap();
            let own = example.replace("- name: database", &format!("- name: {name}"));
            s.repo.write(file, &own.replace("release-1", version));
        }
        s.repo
            .write("shop/shop.yaml", &config_map("shop", version).to_string());
        s.push(
            "database",
            &[
                hook(&format!("migrate-{version}"), "PreSync"),
                config_map("schema", version),
            ],
        )
    };
    let mut commit = release("v1");
    database.create();
    FLUX.source(&s, "flux-system");
    let place =
        json!({"metadata": {"namespace": s.namespace}, "spec": {"targetNamespace": s.namespace}});
    let example = examples::read("flux/kustomizations.yaml", &[]);
    let [gate, shop] = [0, 1].map(|index| s.apply(merged(example[index].clone(), place.clone())));
    let is_held = |version: &str, commit: &str, last: Option<&str>| {
        let migration = s.job(&format!("migrate-{version}"));
        wait.until("has the next run", |wait| wait["spec"]["runID"] == version);
        migration.starts();
        wait.blocks_on("Syncing");
        says(
            &gate,
            "Healthy",
            &format!("Running health checks for revision main@sha1:{commit}"),
        );
        assert_eq!(
            says(&shop, "Ready", "dependency")["reason"],
            "DependencyNotReady"
        );
        assert_eq!(deployed(&s, "shop").as_deref(), last);
        migration
    };
    let is_applied = |version, commit: &str| {
        says(
            &shop,
            "Ready",
            &format!("Applied revision: main@sha1:{commit}"),
        );
        assert_eq!(wait.status().phase(), "Succeeded");
        assert_eq!(deployed(&s, "shop").as_deref(), Some(version));
    };

    is_held("v1", &commit, None).completes();
    is_applied("v1", &commit);

    commit = release("v2");
    is_held("v2", &commit, Some("v1")).fails();
    wait.fails("SyncFailed");
    let failure = says(&gate, "Ready", "database-ready status: 'Failed'");
    assert_eq!(failure["reason"], "HealthCheckFailed");
    assert!(
        !failure["message"].to_string().contains("migrate"),
        "{failure}"
    );
    assert_eq!(deployed(&s, "shop").as_deref(), Some("v1"));

    commit = release("v3");
    is_held("v3", &commit, Some("v1")).completes();
    is_applied("v3", &commit);
}

#[test]
fn beside_a_rollout_the_wait_must_be_named_in_health_checks() {
    let s = scenario();
    let wait = s.wait_manifest(json!({"rollouts": [{"name": "web"}]}));
    let check = json!({
        "apiVersion": wait["apiVersion"], "kind": wait["kind"],
        "name": wait["metadata"]["name"], "namespace": s.namespace,
    });
    // Flux takes a Rollout for ready until it has a status, so it gets one first.
    let rollout = canary("web", "v1", json!([]));
    s.apply(rollout.clone());
    s.rollout("web").settles();
    s.push("gate", &[rollout, wait]);
    FLUX.source(&s, "flux-system");
    let own = json!({
        "metadata": {"namespace": s.namespace},
        "spec": {"targetNamespace": s.namespace, "timeout": "30s"},
    });
    let gate = s.apply(merged(
        examples::read("flux/kustomizations.yaml", &[]).remove(0),
        own,
    ));
    examples::only_wait(&s).succeeds();
    let failure = says(&gate, "Ready", &format!("Rollout/{}/web", s.namespace));
    assert_eq!(failure["reason"], "HealthCheckFailed");

    gate.patch(json!({"spec": {"wait": false, "healthChecks": [check]}}));

    says(&gate, "Ready", "Applied revision");
}
