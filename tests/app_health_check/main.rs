//! Trees on an Argo CD with the usual Lua health check for Applications.

mod hooks;
#[path = "../cluster/trees/three_levels.rs"]
mod three_levels;

use std::sync::LazyLock;

use testbed::manifests::parse;
use testbed::{ArgoCd, Cluster, Controller, ControllerBuilder, Options, Scenario, json};
use three_levels::{Tree, path};

const BINARY: &str = env!("CARGO_BIN_EXE_argo-wait");

static SHARED: LazyLock<(Cluster, Controller)> = LazyLock::new(|| {
    let argocd_cm = parse(include_str!("argocd-cm.yaml")).remove(0);
    let argocd = ArgoCd {
        settings: serde_json::from_value(argocd_cm).expect("keys and text"),
        ..ArgoCd::lean()
    };
    let options = Options {
        argocd: Some(argocd),
        controller_manager: false,
        ..Options::default()
    };
    let cluster = Cluster::start(options).expect("a cluster");
    cluster.install_wait_crd(BINARY);
    let controller = ControllerBuilder::new(&cluster, BINARY).start();
    (cluster, controller)
});

fn scenario() -> Scenario {
    Scenario::new(&SHARED.0)
}

#[test]
fn a_root_sync_that_failed_on_a_leaf_is_not_held_against_the_healed_tree() {
    let tree = Tree::degraded();
    tree.root.sync();
    tree.root.operation_is("Failed");
    let (strict, patient) = (tree.wait("0s"), tree.wait("1h"));
    strict
        .fails("Degraded")
        .mentions(&tree.certs_is("Degraded"));
    patient.says(&tree.certs_is("Degraded"));

    tree.s.deployment("certs").runs("v1");

    patient.succeeds();
    tree.root.operation_is("Failed");
    let root_alone = tree.wait_with("0s", json!({"recursive": false}));
    root_alone.fails("SyncFailed");
}

#[test]
fn the_waits_own_sync_that_fails_on_a_leaf_fails_it_and_names_the_child() {
    let tree = Tree::degraded();

    let wait = tree.wait_with("1h", json!({"sync": {}}));

    wait.fails("SyncFailed").mentions(&tree.platform.name);
}

#[test]
fn waves_that_a_failed_sync_never_reached_still_block_the_healed_tree() {
    let tree = Tree::planted();
    tree.s.deployment("certs").degrades("v1");
    tree.platform.operation_is("Failed");
    let wait = tree.wait("1h");
    wait.says(&tree.certs_is("Degraded"));

    tree.s.deployment("certs").runs("v1");

    let unsynced = path(&tree.s, &["root", "platform"]) + "OutOfSync";
    wait.says(&unsynced).mentions("sync it again");
    assert!(tree.dns.find().is_none());
    for app in [&tree.platform, &tree.root] {
        app.sync();
        app.is_ready_at(&tree.s.repo.head());
    }
    wait.succeeds();
}
