//! Whether a wait is ever stale through an ApplicationSet whose apps are being refreshed.

use std::thread;
use std::time::Instant;

use testbed::{Scenario, json};

use crate::Size;
use crate::busy_set::BusySet;
use crate::rig::Rig;
use crate::table::Table;
use crate::table::Target::{AtLeast, AtMost};

pub fn measure(size: Size, table: &mut Table) {
    let rig = Rig::with_application_sets(size);
    let _controller = rig.controller().start();
    let pushes = size.of(100);
    let run = |server_side_apply| {
        let s = Scenario::new(&rig.cluster);
        let set = BusySet::start(&s, server_side_apply);
        let began = Instant::now();
        let stale = set.stale_of(pushes);
        let each = began.elapsed() / pushes as u32;
        let unchecked = set.stale_among([&json!({"name": s.name("web"), "ownerPolicy": "Ignore"})]);
        (stale, each, set.disturbances(), unchecked)
    };
    let results = thread::scope(|scope| {
        [false, true]
            .map(|option| scope.spawn(move || run(option)))
            .map(|run| run.join().unwrap())
    });
    for (apply, (stale, each, disturbances, unchecked)) in ["client", "server"].iter().zip(results)
    {
        table.check(
            format!("Stale in {pushes} pushes through a busy set, {apply}-side apply"),
            (stale as f64, ""),
            AtMost(0.0),
            format!("{each:.1?} a push"),
        );
        table.check(
            "Versions of its parent that were not Synced",
            (disturbances as f64, ""),
            AtMost(0.0),
            "or had an operation",
        );
        table.check(
            "Stale in one more push, as a control",
            (unchecked as f64, ""),
            AtLeast(1.0),
            "with ownerPolicy: Ignore",
        );
    }
}
