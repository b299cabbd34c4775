//! What a wait finds below an app. Kubernetes' own controllers run the workloads here, and only the
//! node is played.

mod causes;
mod evidence;
mod rights;

use std::sync::LazyLock;

use testbed::manifests::merged;
use testbed::{
    App, ArgoCd, Cluster, Component, Controller, Node, Options, Release, Scenario, Status, Value,
    Wait, json,
};

use crate::BINARY;

/// With Argo CD 3's default of no health for each resource, and the chart's own rights.
fn scenario() -> (Scenario, Node) {
    static SHARED: LazyLock<(Cluster, Controller)> = LazyLock::new(|| {
        let options = Options {
            argocd: Some(ArgoCd::lean()),

            ..Options::default()
        };
        let cluster = Cluster::start(options).expect("a cluster");
        cluster
            .launch(&[Component::WorkloadControllers])
            .expect("the workload controllers");
        let release = Release::new(&cluster, "argo-wait").install(one_replica(json!({})));
        cluster.install_wait_crd(BINARY);
        let controller = release.controller(BINARY).shared().start();
        (cluster, controller)
    });
    let s = Scenario::new(&SHARED.0);
    let node = Node::start(&s);
    (s, node)
}

fn one_replica(values: Value) -> Value {
    let base = json!({
        "replicaCount": 1, "leaderElection": {"enabled": false}, "logFormat": "text", "crds": {"install": false},
    });
    merged(base, values)
}

/// An auto-synced app of these manifests, and their commit.
fn app(s: &Scenario, name: &str, manifests: &[Value]) -> (App, String) {
    let commit = s.push(name, manifests);
    (s.app(name).auto_sync().create(), commit)
}

/// A workload, with a patch for its pods' spec.
fn with_pods(workload: Value, spec: Value) -> Value {
    merged(workload, json!({"spec": {"template": {"spec": spec}}}))
}

fn causes(status: &Status) -> &Value {
    &status["targets"][0]["causes"]
}

/// Waits until the first cause has this reason, and the message tells of it.
#[track_caller]
fn has_cause(wait: &Wait, reason: &str) -> Status {
    let status = wait.is_open(&format!("has the cause {reason}"), |status| {
        causes(status)[0]["reason"] == reason
    });
    status.mentions(reason);
    status
}
