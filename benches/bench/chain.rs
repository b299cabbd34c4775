//! The cost for each link of a short chain of syncs, and of the longest, on a real Argo CD.

use std::time::Duration;

use testbed::manifests::config_map;
use testbed::{App, ArgoCd, Controller, Options, Scenario, Value, block_on, json};

use crate::Size;
use crate::rig::{Rig, duration, settled, total};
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

    let short = cost_per_link(&rig, &s, &controller, &short, 2);
    let long = cost_per_link(&rig, &s, &controller, &long, links);
    table.check(
        format!("Time per link, chain of {links} syncs against chains of 2"),
        times(long.time, short.time),
        AtMost(1.25),
        format!("{:.0?}, {:.0?}", long.time, short.time),
    );
    table.note(
        "The controller's processor time per link, the same",
        format!("{:.1?}, {:.1?}", long.cpu, short.cpu),
    );
    table.note(
        "The API server's time on the wait's status per link, the same",
        format!("{:.0?}, {:.0?}", long.storing, short.storing),
    );
}

struct Cost {
    time: Duration,
    cpu: Duration,
    storing: Duration,
}

/// How long the API server has taken over waits' statuses so far, by its own count.
fn storing(rig: &Rig) -> Duration {
    let page = block_on(rig.api.get("/metrics".into()));
    let is_store = |labels: &str| labels.contains("applicationwaits") && labels.contains("status");
    Duration::from_secs_f64(total(
        &page,
        "apiserver_request_duration_seconds_sum",
        is_store,
    ))
}

/// Syncs the apps in chains of `length`, one chain after another.
fn cost_per_link(
    rig: &Rig,
    s: &Scenario,
    controller: &Controller,
    apps: &[App],
    length: usize,
) -> Cost {
    let (mut time, stored) = (Duration::ZERO, storing(rig));
    let cpu = settled(controller).cpu_during(|| {
        for chain in apps.chunks(length) {
            let link = |index: usize| {
                let before = Vec::from_iter(index.checked_sub(1).map(|before| &chain[before]));
                json!({"name": chain[index], "sync": {}, "dependsOn": before})
            };
            let targets: Value = (0..chain.len()).map(link).collect();
            time += duration(&s.wait(json!({"apps": targets})).succeeds());
        }
    });
    let [time, cpu, storing] =
        [time, cpu, storing(rig) - stored].map(|all| all / apps.len() as u32);
    Cost { time, cpu, storing }
}
