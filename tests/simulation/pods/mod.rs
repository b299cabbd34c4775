//! Seeded histories of what lies below an app: a watch for each kind that lags by itself, rollbacks
//! behind Argo CD's back, pods that fail and recover, and restarts.
//!
//! They have a model and a random stream of their own.

mod history;
mod model;

use std::collections::BTreeMap;

use history::History;

use crate::variable;

const HISTORIES: u64 = 300;

#[test]
fn no_workload_or_pod_misleads_a_wait() {
    let seeds = match variable("SIMULATION_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..variable("SIMULATION_HISTORIES").unwrap_or(HISTORIES),
    };
    let mut endings = BTreeMap::<_, usize>::new();
    for seed in seeds.clone() {
        let ending = History::new(seed, false).play();
        *endings
            .entry(ending.unwrap_or_else(|fault| panic!("seed {seed}: {fault}")))
            .or_default() += 1;
    }
    println!("{endings:?}");
    for ending in [
        "Ready",
        "Ready beside Degraded",
        "PodFailing",
        "WrongImage",
        "open with a cause",
    ] {
        assert!(
            seeds.clone().count() < HISTORIES as usize || endings.contains_key(ending),
            "no history ended as {ending}"
        );
    }
}

#[test]
fn reads_of_workloads_and_pods_are_missed_when_they_prove_nothing() {
    for promise in ["green", "red"] {
        let breaks = |seed| {
            History::new(seed, true)
                .play()
                .is_err_and(|fault| fault.starts_with(promise))
        };
        assert!(
            (0..10 * HISTORIES).any(breaks),
            "nothing was falsely {promise}"
        );
    }
}
