//! 100,000 open waits beside 5,000 Applications, and what a finished wait keeps.

use crate::fixtures::{self, names};
use crate::latency;
use crate::rig::{Rig, settled, time_to_ready, waits};
use crate::table::{Table, Target::AtMost};

const NAMESPACES: usize = 20;

pub fn measure(rig: &Rig, table: &mut Table) {
    let apps = names("shop", 0..rig.size.of(5000));
    rig.create_apps(&apps, 50);
    let controller = rig.controller().start();
    let without_waits = settled(&controller).steady_mib();

    let namespaces = names("team", 0..NAMESPACES);
    for namespace in &namespaces {
        rig.create_waits(namespace, &apps);
        rig.await_count(namespace, "Waiting", apps.len());
    }
    let (steady, count) = (settled(&controller).steady_mib(), apps.len() * NAMESPACES);
    table.check(
        format!("Memory for each of {count} open waits"),
        ((steady - without_waits) * 1024.0 / count as f64, " KiB"),
        AtMost(3.0),
        format!("{without_waits:.1} MiB with none"),
    );
    table.check(
        "Memory in all",
        (steady, " MiB"),
        AtMost(384.0),
        format!("{count} waits, {} apps", apps.len()),
    );
    let what = format!("Verdict latency beside {count} open waits");
    latency::compare(rig, &controller, &what, table);

    drop(controller);
    let (controller, took) = time_to_ready(rig.controller());
    let usage = settled(&controller);
    let (steady, peak) = (usage.steady_mib(), usage.peak_mib());
    table.check(
        format!("Memory at the peak of a start beside {count} open waits"),
        (peak, " MiB"),
        AtMost(384.0),
        format!("ready in {took:.1?}; {steady:.1} MiB after"),
    );
}

/// The waits pass as they arrive, a thousand at a time. The first round warms the controller up.
pub fn finished(rig: &Rig, table: &mut Table) {
    let (app, batch) = (["ready".to_owned()], names("wait", 0..rig.size.of(1000)));
    rig.create_apps(&app, 50);
    rig.set_health(&app, "Healthy");
    let controller = rig.controller().start();
    let [before, after] = [0..1, 1..11].map(|rounds| {
        for namespace in names("team", rounds) {
            rig.namespace(&namespace);
            let wait = |name: &String| fixtures::wait(&namespace, name, &app[0]);
            rig.create(&waits(&namespace), batch.iter().map(wait));
            rig.await_count(&namespace, "Succeeded", batch.len());
        }
        settled(&controller).steady_mib()
    });
    let count = 10 * batch.len();
    table.check(
        "Memory for each finished wait",
        ((after - before) * 1024.0 / count as f64, " KiB"),
        AtMost(1.0),
        format!("{after:.1} MiB after {count} more, from {before:.1} MiB"),
    );
}
