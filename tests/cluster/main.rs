//! Scenarios on one shared cluster, with a real Argo CD and one shared controller.

mod bad_input;
mod consent;
mod failures;
mod fixtures;
mod freshness;
mod harness;
mod never_twice;
mod order;
mod runs;
mod sync_examples;
mod syncs;

use std::sync::LazyLock;

use testbed::{Cluster, Controller, ControllerBuilder, Options, Scenario};

pub const BINARY: &str = env!("CARGO_BIN_EXE_argo-wait");

pub static CLUSTER: LazyLock<Cluster> =
    LazyLock::new(|| Cluster::start(Options::default()).expect("the shared cluster"));

static CONTROLLER: LazyLock<Controller> = LazyLock::new(|| {
    CLUSTER.install_wait_crd(BINARY);
    ControllerBuilder::new(&CLUSTER, BINARY).shared().start()
});

/// A fresh namespace and git repository, whose waits the shared controller runs.
pub fn scenario() -> Scenario {
    LazyLock::force(&CONTROLLER);
    Scenario::new(&CLUSTER)
}
