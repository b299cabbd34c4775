//! etcd is restored from an older copy of its data, so that resource versions go back.

use std::fs;
use std::process::Command;

use testbed::Component::{ApiServer, ApplicationController, Etcd};
use testbed::manifests::{config_map, deployment};
use testbed::{ArgoCd, Cluster, Fault, Options, Process, Proxy, Scenario, Value, json};

use crate::fixtures::{app_with_hook, unsynced_app};
use crate::{BINARY, prints};

fn copy_etcd(cluster: &Cluster) {
    cluster.with_process(Etcd, Process::freeze);
    let folders = ["etcd", "etcd-copy"].map(|name| cluster.path(name));
    testbed::run(Command::new("cp").arg("-a").args(folders));
    cluster.with_process(Etcd, Process::thaw);
}

fn restore_etcd(cluster: &Cluster) {
    for component in [ApplicationController, ApiServer, Etcd] {
        cluster.kill(component);
    }
    fs::remove_dir_all(cluster.path("etcd")).unwrap();
    fs::rename(cluster.path("etcd-copy"), cluster.path("etcd")).unwrap();
    for component in [Etcd, ApiServer] {
        cluster.launch(&[component]).unwrap();
    }
}

/// Writes until etcd has passed this version, and gives the one that it has reached.
fn write_past(s: &Scenario, goal: u64) -> u64 {
    let versions = (0..).map(|count: u32| {
        let written = s.apply(config_map("filler", &count.to_string())).get();
        let version = written["metadata"]["resourceVersion"].as_str();
        version.unwrap().parse().unwrap()
    });
    { versions }.find(|version| *version > goal).unwrap()
}

/// If `is_overtaken`, the versions are higher than ever by the time that argo-wait gets through.
fn survives_a_restore(is_overtaken: bool) {
    let options = Options {
        argocd: Some(ArgoCd::lean()),
        controller_manager: false,
        ..Options::default()
    };
    let cluster = Cluster::start(options).unwrap();
    cluster.install_wait_crd(BINARY);
    let (s, proxy) = (&Scenario::new(&cluster), Proxy::new(&cluster));
    let controller = s.own_controller(BINARY).kubeconfig(proxy.kubeconfig());
    let controller = controller.start();

    // In the copy, `db` is Degraded, `early` is being synced, and `late` waits for its turn.
    let (early, late) = (app_with_hook(s, "early"), unsynced_app(s, "late"));
    let commit = s.push("db", &[deployment("db", "v1")]);
    let db = s.app("db").auto_sync().create();
    s.deployment("db").degrades("v1");
    db.reports("Synced", "Degraded", &commit);
    let wait = |apps| s.wait(json!({"failureGracePeriod": "1h", "apps": apps}));
    let running = wait(json!([{"name": early, "sync": {}}]));
    let ordered = wait(json!([{"name": db}, {"name": late, "sync": {}, "dependsOn": [db]}]));
    let stable = wait(json!([{"name": db}]));
    stable.edit(json!({"stableFor": "1h"}));
    running.says("waiting for completion of hook");
    ordered.blocks_on("Degraded");
    stable.blocks_on("Degraded");
    copy_etcd(&cluster);

    write_past(s, write_past(s, 0) + 100);
    s.deployment("db").runs("v1");
    ordered.succeeds();
    stable.blocks_on("Stabilizing");
    let mut command = cluster.command(BINARY);
    command.args(["app", &db.name, "--stable-for", "1h"]);
    let mut cli = s.spawn(command.env("KUBECONFIG", proxy.kubeconfig()));
    prints(&mut cli, "must hold for");
    let highest = write_past(s, 0);

    proxy.inject(Fault::Drop);
    restore_etcd(&cluster);
    assert!(write_past(s, 0) < highest, "the versions did not go back");
    if is_overtaken {
        write_past(s, highest);
    }
    proxy.heal();
    cluster.launch(&[ApplicationController]).unwrap();

    wait(json!([{"name": db, "revision": commit, "refresh": "None"}])).blocks_on("Degraded");
    prints(&mut cli, "Degraded");
    assert!(controller.log().contains("restored"));
    ordered.fails("SyncResultLost").mentions("restored");

    s.job("early-hook").completes();
    s.deployment("db").runs("v1");
    // After a restart, Argo CD misses changes until it first compares an app.
    db.refresh();
    early.refresh();
    stable.edit(json!({"stableFor": "0s"}));
    stable.succeeds();
    running.succeeds();
    let history = early.get()["status"]["history"].take();
    assert_eq!(history.as_array().map(Vec::len), Some(1), "{history}");
    let late = late.get();
    let operations = [&late["operation"], &late["status"]["operationState"]];
    assert_eq!(operations, [&Value::Null; 2], "it was synced again");
}

#[test]
fn versions_go_back() {
    survives_a_restore(false);
}

#[test]
fn versions_go_back_and_pass_the_old_ones_unseen() {
    survives_a_restore(true);
}
