//! Seeded histories of what lies below an app: a watch for each kind that lags by itself, rollbacks
//! behind Argo CD's back, pods that fail and recover, and restarts.
//!
//! They have a model and a random stream of their own.

mod history;
mod model;

use history::History;

use crate::suite::{self, HISTORIES};

#[test]
fn no_workload_or_pod_misleads_a_wait() {
    let endings = [
        "Ready",
        "Ready beside Degraded",
        "PodFailing",
        "WrongImage",
        "open with a cause",
    ];
    suite::run(|seed| History::new(seed, false).play(), &endings);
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
