//! From an Application's write to `Succeeded` seen, against a bare echo.

use std::thread::sleep;
use std::time::{Duration, Instant};

use futures::StreamExt;
use testbed::{Controller, block_on, runtime};

use crate::fixtures::names;
use crate::rig::{APPS, BARE, Rig, settled};
use crate::table::{Table, Target::AtMost, percentile, times};

/// Lets what follows a verdict, such as its Event, end before the next sample.
const PAUSE: Duration = Duration::from_millis(8);

pub fn measure(rig: &Rig, table: &mut Table) {
    compare(rig, &rig.controller().start(), "Verdict latency", table);
}

pub fn compare(rig: &Rig, controller: &Controller, what: &str, table: &mut Table) {
    let samples = 0..rig.size.of(600);
    let (ours, echoed) = (names("judged", samples.clone()), names("echoed", samples));
    // Small apps, since the write of a large one would hide the difference.
    rig.create_apps(&ours, 5);
    rig.create_apps(&echoed, 5);
    rig.create_waits("latency", &ours);
    rig.create_bare_waits(&echoed);
    let (api, [_, status]) = (rig.api.clone(), rig.sample_statuses());
    settled(controller);

    let mut apps = block_on(api.watch(APPS.into()));
    let echo = runtime().spawn(async move {
        while let Some(app) = apps.next().await {
            if app.metadata.name.starts_with("echoed") {
                api.set_bare_status(&app.metadata.name, &status).await;
            }
        }
    });
    let mut sides = [("latency", ours), (BARE, echoed)]
        .map(|(namespace, apps)| (rig.successes(namespace), apps, Vec::new()));
    for sample in 0..sides[0].1.len() {
        for side in [sample % 2, 1 - sample % 2] {
            let (successes, apps, latencies) = &mut sides[side];
            sleep(PAUSE);
            let began = Instant::now();
            block_on(rig.api.set_health(&apps[sample], "Healthy"));
            latencies.push(successes.of(&apps[sample]) - began);
        }
    }
    echo.abort();

    for (name, percent, limit) in [("median", 50, 1.1), ("p99", 99, 1.5)] {
        let [ours, echo] = sides
            .each_ref()
            .map(|(.., latencies)| percentile(latencies, percent));
        let detail = format!("{ours:.1?}, echo {echo:.1?}");
        table.check(
            format!("{what}, {name}"),
            times(ours, echo),
            AtMost(limit),
            detail,
        );
    }
}
