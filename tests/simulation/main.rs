//! Drives the engine through seeded histories, and checks its promises against their truth.
//!
//! `SIMULATION_HISTORIES` sets how many, and `SIMULATION_SEED` replays one with a trace. This is a
//! model: the scenarios are what meets real Argo CD.

mod blindness;
mod controller;
mod features;
mod history;
mod model;
mod oracle;
mod report;
mod server;
mod spec;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::Instant,
};

use blindness::Blindness;
use history::{Ending, History, Mode};
use oracle::Fault;
use report::Report;

const HISTORIES: u64 = 1200;

fn variable(name: &str) -> Option<u64> {
    let value = std::env::var(name).ok()?;
    Some(
        value
            .parse()
            .unwrap_or_else(|error| panic!("{name}: {error}")),
    )
}

/// Returns how many steps the history took, and how it ended.
fn play(seed: u64, mode: Mode) -> (usize, Result<Ending, Fault>) {
    let mut history = History::new(seed, mode);
    let result = catch_unwind(AssertUnwindSafe(|| history.play()));
    (
        history.steps,
        result.unwrap_or_else(|_| Err(Fault::new("panic", ""))),
    )
}

#[test]
fn every_history_keeps_the_promises() {
    if let Some(seed) = variable("SIMULATION_SEED") {
        play(seed, Mode::Traced).1.unwrap();
        return;
    }
    let histories = variable("SIMULATION_HISTORIES").unwrap_or(HISTORIES);
    let (report, seeds, began) = (Mutex::new(Report::new()), AtomicU64::new(0), Instant::now());
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let seed = seeds.fetch_add(1, Ordering::Relaxed)
                    && seed < histories
                {
                    let (steps, result) = play(seed, Mode::Mixed);
                    report.lock().unwrap().add(seed, steps, result);
                }
            });
        }
    });
    let report = report.into_inner().unwrap();
    println!("{report}in {:.1?}", began.elapsed());
    let mut corners = report.empty_corners();
    if histories < HISTORIES {
        corners.clear();
    }
    assert!(corners.is_empty(), "no history reached {corners:#?}");
    assert!(!report.has_faults(), "some histories broke a promise");
}

#[test]
fn each_rule_is_missed_when_it_is_disabled() {
    for (blindness, promise) in [
        (Blindness::RunningOperation, "green"),
        (Blindness::FailedOperation, "green"),
        (Blindness::ComparedTo, "green"),
        (Blindness::RefreshRequest, "green"),
        (Blindness::ReconciledAt, "green"),
        (Blindness::SyncStatus, "green"),
        (Blindness::UncachedRead, "green"),
        (Blindness::ErrorCondition, "silent"),
        (Blindness::WriteGuard, "twice"),
    ] {
        let catches = |seed| {
            let fault = play(seed, Mode::Plain(Some(blindness))).1.err()?;
            let is_its_fault =
                fault.kind.starts_with(promise) && play(seed, Mode::Plain(None)).1.is_ok();
            is_its_fault.then_some((seed, fault.kind))
        };
        let caught = (0..HISTORIES).find_map(catches);
        assert!(
            caught.is_some(),
            "nothing was {promise} without {blindness:?}"
        );
        println!("{blindness:?}: {caught:?}");
    }
}
