//! Drives the engine through seeded histories, and checks the three promises against their truth.
//!
//! `SIMULATION_HISTORIES` sets how many. This is a model: the scenarios are what meets real Argo CD.

mod argo;
mod history;
mod truth;

use std::collections::HashMap;

use argo_wait::crd::Reason;
use serde_json::{Value, json};

use crate::fixtures::patched;
use history::History;

const HISTORIES: u64 = 2000;

/// Disables one rule, by taking away what it looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blindness {
    RunningOperation,
    FailedOperation,
    ComparedTo,
    RefreshRequest,
    ReconciledAt,
    ErrorCondition,
    SyncStatus,
    UncachedRead,
    WriteGuard,
}

impl Blindness {
    fn distort(self, app: &Value) -> Value {
        let phase = &app["status"]["operationState"]["phase"];
        let succeeded =
            json!({"operation": null, "status": {"operationState": {"phase": "Succeeded"}}});
        let patch = match self {
            Self::RunningOperation if phase == "Running" => succeeded,
            Self::FailedOperation if phase == "Failed" => succeeded,
            Self::ComparedTo => {
                json!({"status": {"sync": {"comparedTo": {"source": app["spec"]["source"]}}}})
            }
            Self::RefreshRequest => {
                json!({"metadata": {"annotations": {"argocd.argoproj.io/refresh": null}}})
            }
            Self::ReconciledAt => json!({"status": {"reconciledAt": "2099-01-01T00:00:00Z"}}),
            Self::ErrorCondition => json!({"status": {"conditions": null}}),
            Self::SyncStatus if app["status"]["sync"]["status"] == "OutOfSync" => {
                json!({"status": {"sync": {"status": "Synced"}}})
            }
            _ => json!({}),
        };
        patched(app.clone(), &patch)
    }
}

#[test]
fn every_history_keeps_the_three_promises() {
    let histories =
        std::env::var("SIMULATION_HISTORIES").map_or(HISTORIES, |count| count.parse().unwrap());
    let mut outcomes = HashMap::<_, u64>::new();
    for seed in 0..histories {
        let outcome =
            History::play(seed, None).unwrap_or_else(|broken| panic!("history {seed}: {broken}"));
        *outcomes.entry(outcome).or_default() += 1;
    }
    println!("{outcomes:?}");
    for reason in [
        Reason::Ready,
        Reason::Degraded,
        Reason::SyncFailed,
        Reason::ComparisonError,
        Reason::Superseded,
        Reason::SyncResultLost,
    ] {
        assert!(
            outcomes.contains_key(&reason),
            "no history ended as {reason}: {outcomes:?}"
        );
    }
}

#[test]
fn each_rule_is_missed_when_it_is_disabled() {
    for (blindness, broken) in [
        (Blindness::RunningOperation, "green on stale status"),
        (Blindness::FailedOperation, "green on stale status"),
        (Blindness::ComparedTo, "green on stale status"),
        (Blindness::RefreshRequest, "green on stale status"),
        (Blindness::ReconciledAt, "green on stale status"),
        (Blindness::SyncStatus, "green on stale status"),
        (Blindness::UncachedRead, "green on stale status"),
        (Blindness::ErrorCondition, "silent until the timeout"),
        (Blindness::WriteGuard, "synced twice"),
    ] {
        let caught = (0..HISTORIES).find(|&seed| {
            History::play(seed, Some(blindness)).is_err_and(|error| error.starts_with(broken))
        });
        assert!(
            caught.is_some(),
            "nothing was {broken} without {blindness:?}"
        );
        println!("{blindness:?}: {broken} in history {caught:?}");
    }
}
