//! The size of a wait's status and the number of its writes, when it syncs the most apps that it may.

use std::collections::HashSet;

use futures::StreamExt;
use http::Method;
use testbed::{Kind, PATIENCE, Value, block_on, json};

use crate::fixtures::{self, REVISION, names};
use crate::rig::{APPS, Rig, requests, settled, waits};
use crate::table::{Table, Target::AtMost};

pub fn measure(rig: &Rig, table: &mut Table) {
    let [few, many] = [100, 1000].map(|full| rig.size.of(full));
    let [small, large] = [few, many].map(|count| release(rig, count));
    table.check(
        format!("Status of a wait that has synced {many} apps"),
        (large.kib, " KiB"),
        AtMost(256.0),
        format!("{:.0} KiB for {few}", small.kib),
    );
    let ratio = (large.writes / many as f64) / (small.writes / few as f64);
    table.check(
        format!("Status writes per app, fleet of {many} against {few}"),
        (ratio, "×"),
        AtMost(1.25),
        format!("{} and {} writes", large.writes, small.writes),
    );
}

struct Cost {
    kib: f64,
    writes: f64,
}

fn release(rig: &Rig, count: usize) -> Cost {
    let fleet = format!("fleet-{count}");
    let app = |name: &String| {
        let mut app = fixtures::app(name, 5);
        app["metadata"]["labels"] = json!({"fleet": fleet});
        app["metadata"]["annotations"] = json!({"argo-wait.dev/allow-sync-from": fleet});
        app
    };
    let names = names(&format!("storefront-production-{fleet}"), 0..count);
    rig.create(APPS, names.iter().map(app));
    rig.namespace(&fleet);
    let mut wait = fixtures::wait(&fleet, "release", "");
    wait["spec"]["apps"] = json!([{
        "id": "fleet", "selector": {"matchLabels": {"fleet": fleet}},
        "revision": REVISION, "refresh": "None", "sync": {},
    }]);
    let controller = rig.controller().start();
    let mut successes = rig.successes(&fleet);
    let mut changes = block_on(rig.api.watch(APPS.into()));

    rig.create(&waits(&fleet), [wait]);
    let mut synced = HashSet::new();
    while synced.len() < count {
        let next = block_on(async { tokio::time::timeout(PATIENCE, changes.next()).await });
        let app = next.expect("another sync").expect("an open watch");
        if let Some(operation) = app.operation {
            let path = format!("{APPS}/{}", app.metadata.name);
            block_on(rig.api.call(Method::PATCH, path, succeeded(operation)));
            assert!(synced.insert(app.metadata.name), "a second sync");
        }
    }
    successes.of("release");
    settled(&controller);

    let status = rig.cluster.object(Kind::WAIT, &fleet, "release").get()["status"].take();
    Cost {
        kib: status.to_string().len() as f64 / 1024.0,
        writes: requests(&controller, "store"),
    }
}

/// The patch with which Argo CD would end an operation, and report the comparison after it.
fn succeeded(operation: Value) -> Value {
    let state = json!({
        "phase": "Succeeded",
        "startedAt": "2025-01-01T13:00:00Z", "finishedAt": "2025-01-01T13:00:05Z",
        "syncResult": {"revision": REVISION, "source": operation["sync"]["source"]},
        "operation": operation,
    });
    json!({
        "operation": null,
        "status": {
            "operationState": state,
            "health": {"status": "Healthy"},
            "reconciledAt": "2025-01-01T13:00:10Z",
        },
    })
}
