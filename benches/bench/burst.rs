//! One update that finishes a thousand waits, and what that does to another namespace.

use std::time::{Duration, Instant};

use futures::StreamExt;
use http::Method;
use testbed::{Component, Controller, Kind, Value, block_on, json};

use crate::fixtures::{self, names};
use crate::rig::{BARE, Brief, Rig, at_once, requests, settled, waits};
use crate::table::{Table, Target::*, percentile};
use crate::usage::Usage;

/// The floor is the median of whichever of these is fastest.
const WRITERS: [usize; 3] = [8, 16, 32];

struct Burst {
    took: Duration,
    /// For a verdict in another namespace that falls due just after the burst began.
    bystander: Duration,
    controller_cpu: Duration,
    api_server_cpu: Duration,
}

pub fn measure(rig: &Rig, table: &mut Table) {
    let controller = rig.controller().start();
    let (count, statuses) = (rig.size.of(1000), rig.sample_statuses());
    let (mut floors, mut bursts) = (WRITERS.map(|_| Vec::new()), Vec::new());
    for round in 0..3 * WRITERS.len() {
        let (name, turn) = (format!("round-{round}"), round % WRITERS.len());
        floors[turn].push(bare_writes(rig, &name, WRITERS[turn], count, &statuses));
        bursts.push(burst(rig, &controller, &name, count));
    }

    let ranked = |percent, part: fn(&Burst) -> Duration| {
        percentile(&Vec::from_iter(bursts.iter().map(part)), percent)
    };
    let rate = |took: Duration| count as f64 / took.as_secs_f64();
    let floor = floors
        .iter()
        .map(|took| percentile(took, 50))
        .min()
        .unwrap();
    let burst = ranked(50, |burst| burst.took);
    table.check(
        format!("One update finishes {count} waits, share of the bare write rate"),
        (100.0 * rate(burst) / rate(floor), "%"),
        AtLeast(90.0),
        format!("{:.0}/s, bare {:.0}/s", rate(burst), rate(floor)),
    );
    table.note(
        "Processor time per verdict in that burst",
        format!(
            "controller {:.1?}, API server {:.1?}",
            ranked(50, |burst| burst.controller_cpu) / count as u32,
            ranked(50, |burst| burst.api_server_cpu) / count as u32,
        ),
    );
    let bystander = ranked(100, |burst| burst.bystander);
    table.check(
        "Another namespace's verdict in that burst, share of the burst's time",
        (100.0 * bystander.div_duration_f64(burst), "%"),
        AtMost(10.0),
        format!("{bystander:.0?} of {burst:.1?}"),
    );
}

/// How long it takes to replace so many open statuses with the final one, while one client watches.
fn bare_writes(
    rig: &Rig,
    prefix: &str,
    writers: usize,
    count: usize,
    statuses: &[Value; 2],
) -> Duration {
    let mut changed = block_on(rig.api.watch(waits(BARE)));
    rig.create_bare_waits(&names(prefix, 0..count));
    let [_, took] = statuses.each_ref().map(|status| {
        let bare = block_on(changed.by_ref().take(count).collect());
        replace_all(rig, writers, bare, status)
    });
    took
}

fn replace_all(rig: &Rig, writers: usize, bare: Vec<Brief>, status: &Value) -> Duration {
    let replace = |Brief { metadata, .. }| {
        let path = format!("{}/{}/status", waits(BARE), metadata.name);
        let wait = json!({
            "apiVersion": Kind::WAIT.api_version, "kind": Kind::WAIT.kind,
            "metadata": {"name": metadata.name, "resourceVersion": metadata.resource_version},
            "status": status,
        });
        rig.api.call(Method::PUT, path, wait)
    };
    at_once(writers, bare.into_iter().map(replace))
}

fn burst(rig: &Rig, controller: &Controller, app: &str, count: usize) -> Burst {
    let apps = [app.to_owned(), format!("{app}-bystander")];
    rig.create_apps(&apps, 50);
    rig.create_waits("bystander", &apps[1..]);
    rig.namespace(app);
    let crowd = names("wait", 0..count);
    rig.create(
        &waits(app),
        crowd.iter().map(|name| fixtures::wait(app, name, app)),
    );
    settled(controller);
    let events = requests(controller, "event");
    let (mut successes, mut bystanders) = (rig.successes(app), rig.successes("bystander"));

    let api_server = rig
        .cluster
        .with_process(Component::ApiServer, |process| process.id());
    let meters = [controller.id(), api_server].map(|process| Usage(process).meter());
    let [began, bystander_began] = apps.each_ref().map(|app| {
        let began = Instant::now();
        block_on(rig.api.set_health(app, "Healthy"));
        began
    });
    let ended = crowd.iter().map(|wait| successes.of(wait)).max().unwrap();
    let [controller_cpu, api_server_cpu] = meters.map(|meter| meter());

    settled(controller);
    assert_eq!(
        requests(controller, "event") - events,
        count as f64 + 1.0,
        "an Event for each verdict"
    );
    Burst {
        took: ended - began,
        bystander: bystanders.of(&apps[1]) - bystander_began,
        controller_cpu,
        api_server_cpu,
    }
}
