//! Whether memory comes back after 50,000 waits were made and removed.

use http::Method;
use testbed::{Controller, Value};

use crate::fixtures::{self, names};
use crate::rig::{Rig, at_once, requests, settled, waits};
use crate::table::{Table, Target::AtMost};

const ROUNDS: usize = 50;

pub fn measure(rig: &Rig, table: &mut Table) {
    let (apps, per_round) = (names("shop", 0..100), rig.size.of(1000));
    rig.create_apps(&apps, 5);
    rig.namespace("churn");
    let controller = rig.controller().start();
    let cold = settled(&controller).resident_mib();

    // The first round also pages in code and opens connections, which is no leak.
    let memory_after = |rounds: std::ops::Range<usize>, controller: &Controller| {
        for round in rounds {
            make_and_remove(rig, &names(&format!("wait-{round}"), 0..per_round), &apps);
        }
        settled(controller).steady_mib()
    };
    let before = memory_after(0..1, &controller);
    let after = memory_after(1..1 + ROUNDS, &controller);
    table.check(
        format!(
            "Memory after {} waits were made and removed, against before",
            ROUNDS * per_round
        ),
        (after / before, "×"),
        AtMost(1.1),
        format!(
            "{after:.1} MiB, {before:.1} MiB; {cold:.1} MiB before any wait; {} status writes",
            requests(&controller, "store")
        ),
    );
}

fn make_and_remove(rig: &Rig, names: &[String], apps: &[String]) {
    let wait = |(name, app): (&String, &String)| fixtures::wait("churn", name, app);
    rig.create(
        &waits("churn"),
        names.iter().zip(apps.iter().cycle()).map(wait),
    );
    let remove = |name| {
        rig.api.call(
            Method::DELETE,
            format!("{}/{name}", waits("churn")),
            Value::Null,
        )
    };
    at_once(8, names.iter().map(remove));
}
