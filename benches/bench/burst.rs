//! One update that finishes a thousand waits, and what that does to another namespace.

use std::process;
use std::time::{Duration, Instant};

use futures::StreamExt;
use http::Method;
use testbed::{Component, Controller, Kind, Value, block_on, json};

use crate::fixtures::{self, names};
use crate::rig::{BARE, Brief, Rig, at_once, requests, settled, waits};
use crate::table::{Table, Target::*, percentile};
use crate::usage::Usage;

/// The floor uses whichever of these is fastest in a trial. Taking the best of the measured runs
/// would pick the luckiest, since runs differ more than these do.
const WRITERS: [usize; 3] = [8, 16, 32];
const ROUNDS: usize = 9;

/// What so many writes took.
struct Cost {
    took: Duration,
    writer: Duration,
    api_server: Duration,
    etcd: Duration,
}

pub fn measure(rig: &Rig, table: &mut Table) {
    let controller = rig.controller().start();
    let (count, statuses) = (rig.size.of(1000), rig.sample_statuses());
    let trial = |writers: &usize| {
        let name = format!("trial-{writers}");
        bare_writes(rig, &name, *writers, count, &statuses).took
    };
    let writers = WRITERS.into_iter().min_by_key(trial).unwrap();

    let (mut floors, mut bursts, mut bystander) = (Vec::new(), Vec::new(), Duration::ZERO);
    for name in names("round", 0..ROUNDS) {
        floors.push(bare_writes(rig, &name, writers, count, &statuses));
        let (cost, delay) = burst(rig, &controller, &name, count);
        bursts.push(cost);
        bystander = bystander.max(delay);
    }

    let ranked = |costs: &[Cost], percent, part: fn(&Cost) -> Duration| {
        percentile(&Vec::from_iter(costs.iter().map(part)), percent)
    };
    let rates = |costs: &[Cost]| {
        let [most, median, least] = [1, 50, 100]
            .map(|percent| count as f64 / ranked(costs, percent, |it| it.took).as_secs_f64());
        format!("{median:.0}/s, from {least:.0} to {most:.0}")
    };
    let [burst, floor] = [&bursts, &floors].map(|costs| ranked(costs, 50, |it| it.took));
    table.check(
        format!("One update finishes {count} waits, share of the bare write rate"),
        (100.0 * floor.div_duration_f64(burst), "%"),
        AtLeast(90.0),
        format!("{}; {writers} writers {}", rates(&bursts), rates(&floors)),
    );
    for (what, costs) in [("verdict in that burst", &bursts), ("bare write", &floors)] {
        let each = |part| ranked(costs, 50, part) / count as u32;
        table.note(
            format!("Processor time per {what}"),
            format!(
                "writer {:.2?}, API server {:.2?}, etcd {:.2?}",
                each(|it| it.writer),
                each(|it| it.api_server),
                each(|it| it.etcd),
            ),
        );
    }
    table.check(
        "Another namespace's verdict in that burst, share of the burst's time",
        (100.0 * bystander.div_duration_f64(burst), "%"),
        AtMost(10.0),
        format!("{bystander:.0?} of {burst:.1?}"),
    );
}

/// `work` has the process `writer` write, and says how long that took.
fn cost(rig: &Rig, writer: u32, work: impl FnOnce() -> Duration) -> Cost {
    let id = |component| rig.cluster.with_process(component, |process| process.id());
    let processes = [writer, id(Component::ApiServer), id(Component::Etcd)];
    let meters = processes.map(|process| Usage(process).meter());
    let took = work();
    let [writer, api_server, etcd] = meters.map(|meter| meter());
    Cost {
        took,
        writer,
        api_server,
        etcd,
    }
}

/// Replaces so many open statuses with the final one, while one client watches.
fn bare_writes(
    rig: &Rig,
    prefix: &str,
    writers: usize,
    count: usize,
    statuses: &[Value; 2],
) -> Cost {
    let mut changed = block_on(rig.api.watch(waits(BARE)));
    rig.create_bare_waits(&names(prefix, 0..count));
    let [_, last] = statuses.each_ref().map(|status| {
        let bare = block_on(changed.by_ref().take(count).collect());
        cost(rig, process::id(), || {
            replace_all(rig, writers, bare, status)
        })
    });
    last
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

/// Also gives the time for a verdict in another namespace that falls due just after the burst began.
fn burst(rig: &Rig, controller: &Controller, app: &str, count: usize) -> (Cost, Duration) {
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

    let mut bystander = Duration::ZERO;
    let cost = cost(rig, controller.id(), || {
        let [began, bystander_began] = apps.each_ref().map(|app| {
            let began = Instant::now();
            block_on(rig.api.set_health(app, "Healthy"));
            began
        });
        bystander = bystanders.of(&apps[1]) - bystander_began;
        crowd.iter().map(|wait| successes.of(wait)).max().unwrap() - began
    });

    settled(controller);
    assert_eq!(
        requests(controller, "event") - events,
        count as f64 + 1.0,
        "an Event for each verdict"
    );
    (cost, bystander)
}
