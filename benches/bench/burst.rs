//! One update that finishes a thousand waits, and what that does to another namespace.

use std::time::{Duration, Instant};

use futures::StreamExt;
use http::Method;
use testbed::{Controller, Kind, Value, block_on, json};

use crate::fixtures::{self, names};
use crate::rig::{BARE, Brief, Rig, at_once, requests, settled, waits};
use crate::table::{Table, Target::*, percentile};

pub fn measure(rig: &Rig, table: &mut Table) {
    let controller = rig.controller().start();
    let (count, status) = (rig.size.of(1000), rig.final_status());
    let (mut floors, mut bursts, mut bystanders) = (Vec::new(), Vec::new(), Vec::new());
    for writers in [8, 16, 32] {
        floors.push(bare_writes(rig, writers, count, &status));
        let (burst, bystander) = burst(rig, &controller, &format!("burst-{writers}"), count);
        bursts.push(burst);
        bystanders.push(bystander);
    }

    let rate = |took: Duration| count as f64 / took.as_secs_f64();
    let (floor, burst) = (*floors.iter().min().unwrap(), percentile(&bursts, 50));
    table.check(
        format!("One update finishes {count} waits, share of the bare write rate"),
        (100.0 * rate(burst) / rate(floor), "%"),
        AtLeast(80.0),
        format!("{:.0}/s, bare {:.0}/s", rate(burst), rate(floor)),
    );
    let bystander = percentile(&bystanders, 100);
    table.check(
        "Another namespace's verdict in that burst, share of the burst's time",
        (100.0 * bystander.div_duration_f64(burst), "%"),
        AtMost(10.0),
        format!("{bystander:.0?} of {burst:.1?}"),
    );
}

/// How long it takes to replace so many statuses, as the controller does, while one client watches.
fn bare_writes(rig: &Rig, writers: usize, count: usize, status: &Value) -> Duration {
    let prefix = format!("bare-{writers}");
    let mut created = block_on(rig.api.watch(waits(BARE)));
    rig.create_bare_waits(&names(&prefix, 0..count));
    let bare: Vec<_> = block_on(created.by_ref().take(count).collect());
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

/// How long the burst takes, and a verdict in another namespace that falls due just after it began.
fn burst(rig: &Rig, controller: &Controller, app: &str, count: usize) -> (Duration, Duration) {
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

    let [began, bystander_began] = apps.each_ref().map(|app| {
        let began = Instant::now();
        block_on(rig.api.set_health(app, "Healthy"));
        began
    });
    let ended = crowd.iter().map(|wait| successes.of(wait)).max().unwrap();

    settled(controller);
    assert_eq!(
        requests(controller, "event") - events,
        count as f64 + 1.0,
        "an Event for each verdict"
    );
    (ended - began, bystanders.of(&apps[1]) - bystander_began)
}
