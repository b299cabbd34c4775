//! Seeded histories of two apps under the source hydrator, whose workers race with the comparison.
//!
//! They have a model and a random stream of their own.

mod history;
mod model;

use std::collections::BTreeMap;

use history::History;

use crate::variable;

const HISTORIES: u64 = 300;

#[test]
fn no_race_of_the_hydrator_misleads_a_wait() {
    let seeds = match variable("SIMULATION_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..variable("SIMULATION_HISTORIES").unwrap_or(HISTORIES),
    };
    let traces = variable("SIMULATION_SEED").is_some();
    let (mut endings, mut faults) = (BTreeMap::<_, usize>::new(), BTreeMap::<_, Vec<_>>::new());
    for seed in seeds.clone() {
        match History::new(seed, traces).play() {
            Ok(ending) => *endings.entry(ending).or_default() += 1,
            Err(fault) => faults.entry(fault).or_default().push(seed),
        }
    }
    println!("{endings:?}");
    assert!(faults.is_empty(), "faults, with their seeds: {faults:?}");
    for ending in [
        "Ready",
        "Ready after a dropped request",
        "Ready after a sync",
        "HydrationFailed",
        "Superseded",
    ] {
        assert!(
            seeds.clone().count() < HISTORIES as usize || endings.contains_key(ending),
            "no history ended as {ending}"
        );
    }
}
