//! Whether memory comes back after 50,000 waits were made and removed.

use http::Method;
use testbed::Value;

use crate::fixtures::{self, names};
use crate::rig::{Rig, at_once, requests, settled, waits};
use crate::table::{Table, Target::AtMost};

const ROUNDS: usize = 10;

pub fn measure(rig: &Rig, table: &mut Table) {
    let (apps, per_round) = (names("shop", 0..100), rig.size.of(5000));
    rig.create_apps(&apps, 5);
    rig.namespace("churn");
    let controller = rig.controller().start();
    let cold = settled(&controller).resident_mib();

    // A few go first, to page in code and open connections, which is no leak.
    make_and_remove(rig, &names("early", 0..per_round / 10), &apps);
    let before = settled(&controller).steady_mib();
    for round in 0..ROUNDS {
        make_and_remove(rig, &names(&format!("wait-{round}"), 0..per_round), &apps);
    }
    let usage = settled(&controller);
    let after = usage.steady_mib();
    table.check(
        format!(
            "Memory after {} waits were made and removed, against before",
            ROUNDS * per_round
        ),
        (after / before, "×"),
        AtMost(1.1),
        format!(
            "{after:.1} MiB, {before:.1} MiB; {cold:.1} MiB at the start, {:.1} MiB at the peak; {} status writes", usage.peak_mib(),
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
