//! The cost for each app of a small tree, and of one ten times its size.

use std::time::Duration;

use testbed::{Kind, block_on, json};

use crate::fixtures::{self, names};
use crate::rig::{APPS, Rig, requests, settled, waits};
use crate::table::{Table, Target::AtMost, times};

pub fn measure(rig: &Rig, table: &mut Table) {
    let sizes = [200, 2000].map(|full| rig.size.of(full));
    let [small, large] = sizes.map(|size| cost_per_app(rig, size, table));
    table.check(
        format!(
            "Processor time per app, tree of {} against {}",
            sizes[1], sizes[0]
        ),
        times(large, small),
        AtMost(1.25),
        format!("{large:.0?}, {small:.0?}"),
    );
}

/// From the wait's creation until every leaf has turned Healthy, one after another.
fn cost_per_app(rig: &Rig, size: usize, table: &mut Table) -> Duration {
    let root = format!("tree-{size}");
    let leaves = names(&root, 0..size);
    rig.create_apps(&leaves, 5);
    rig.create(APPS, [fixtures::parent(&root, &leaves)]);
    block_on(rig.api.set_health(&root, "Healthy"));
    rig.namespace(&root);
    let mut wait = fixtures::wait(&root, "tree", &root);
    wait["spec"]["apps"] = json!([{"name": root, "recursive": true, "refresh": "None"}]);
    let controller = rig.controller().start();
    let mut successes = rig.successes(&root);

    let mut status = String::new();
    let cpu = settled(&controller).cpu_during(|| {
        rig.create(&waits(&root), [wait]);
        settled(&controller);
        status = rig.cluster.object(Kind::WAIT, &root, "tree").get()["status"].to_string();
        for leaf in &leaves {
            block_on(rig.api.set_health(leaf, "Healthy"));
        }
        successes.of("tree");
    });
    assert!(status.contains(&format!("1/{}", size + 1)), "{status}");
    table.check(
        format!("Status of a tree of {size} with every leaf open"),
        (status.len() as f64 / 1024.0, " KiB"),
        AtMost(16.0),
        format!(
            "{} status writes in the run",
            requests(&controller, "store")
        ),
    );
    cpu / size as u32
}
