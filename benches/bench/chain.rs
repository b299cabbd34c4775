//! The cost for each link of a short chain of syncs, and of the longest, on a real Argo CD.

use std::time::Duration;

use jiff::Timestamp;
use testbed::manifests::config_map;
use testbed::{App, ArgoCd, Controller, Options, Scenario, Value, json};

use crate::Size;
use crate::rig::{Rig, settled};
use crate::table::{Table, Target::AtMost, times};

pub fn measure(size: Size, table: &mut Table) {
    let options = Options {
        argocd: Some(ArgoCd::lean()),
        ..Options::api_server_only()
    };
    let rig = Rig::start(options, size);
    let (s, controller) = (Scenario::new(&rig.cluster), rig.controller().start());
    let links = size.of(64).next_multiple_of(2);
    // Each chain gets apps of its own, since a second sync of an app is cheaper than its first.
    let apps = |prefix: &str| -> Vec<_> {
        let app = |link| {
            let name = format!("{prefix}-{link}");
            s.push(&name, &[config_map(&name, "v1")]);
            s.app(&name).allow_sync().create()
        };
        (0..links).map(app).collect()
    };
    let (short, long) = (apps("short"), apps("long"));
    for app in short.iter().chain(&long) {
        app.is_compared();
    }

    let (short_time, short_cpu) = cost_per_link(&s, &controller, &short, 2);
    let (long_time, long_cpu) = cost_per_link(&s, &controller, &long, links);
    table.check(
        format!("Time per link, chain of {links} syncs against chains of 2"),
        times(long_time, short_time),
        AtMost(1.25),
        format!("{long_time:.2?}, {short_time:.2?}"),
    );
    table.note(
        "The controller's processor time per link, the same",
        format!("{long_cpu:.1?}, {short_cpu:.1?}"),
    );
}

/// Syncs the apps in chains of `length`, one chain after another.
fn cost_per_link(
    s: &Scenario,
    controller: &Controller,
    apps: &[App],
    length: usize,
) -> (Duration, Duration) {
    let mut time = Duration::ZERO;
    let cpu = settled(controller).cpu_during(|| {
        for chain in apps.chunks(length) {
            let link = |index: usize| {
                let before = Vec::from_iter(index.checked_sub(1).map(|before| &chain[before]));
                json!({"name": chain[index], "sync": {}, "dependsOn": before})
            };
            let targets: Value = (0..chain.len()).map(link).collect();
            let status = s.wait(json!({"apps": targets})).succeeds();
            let at =
                |field: &str| serde_json::from_value::<Timestamp>(status[field].clone()).unwrap();
            time += at("finishedAt")
                .duration_since(at("startedAt"))
                .unsigned_abs();
        }
    });
    (time / apps.len() as u32, cpu / apps.len() as u32)
}
