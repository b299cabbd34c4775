//! Drives the engine through seeded histories, and checks its promises against their truth.
//!
//! `SIMULATION_HISTORIES` sets how many, `SIMULATION_FIRST_SEED` where they begin, and `SIMULATION_SEED`
//! replays one with a trace. This is a model: the scenarios are what meets real Argo CD.

mod blindness;
mod controller;
mod features;
mod history;
mod hydrator;
mod model;
mod oracle;
mod orders;
mod pods;
mod report;
mod server;
mod situations;
mod spec;
mod suite;
mod theme;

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
use theme::Theme;

const HISTORIES: u64 = 1000;

fn variable(name: &str) -> Option<u64> {
    let value = std::env::var(name).ok()?;
    Some(
        value
            .parse()
            .unwrap_or_else(|error| panic!("{name}: {error}")),
    )
}

fn mode(seed: u64) -> Mode {
    Mode {
        theme: Theme::of(seed),
        blindness: None,
        traces: false,
    }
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
        play(
            seed,
            Mode {
                traces: true,
                ..mode(seed)
            },
        )
        .1
        .unwrap();
        return;
    }
    let histories = variable("SIMULATION_HISTORIES").unwrap_or(HISTORIES);
    let first = variable("SIMULATION_FIRST_SEED").unwrap_or(0);
    let seeds = AtomicU64::new(first);
    let (report, began) = (Mutex::new(Report::new()), Instant::now());
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let seed = seeds.fetch_add(1, Ordering::Relaxed)
                    && seed < first + histories
                {
                    let (steps, result) = play(seed, mode(seed));
                    // A long run takes many minutes, and its faults can be looked into meanwhile.
                    if let Err(fault) = &result {
                        println!("SIMULATION_SEED={seed} ({steps} steps) {}", fault.kind);
                    }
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
    // Each search begins at the seed that last caught it, which only saves time.
    let plain = [
        (Blindness::RunningOperation, "green", 7),
        (Blindness::FailedOperation, "green", 49),
        (Blindness::ComparedTo, "green", 561),
        (Blindness::RefreshRequest, "green", 20),
        (Blindness::ReconciledAt, "green", 25),
        (Blindness::SyncStatus, "green", 35),
        (Blindness::UncachedRead, "green", 536),
        (Blindness::ErrorCondition, "silent", 73),
        (Blindness::WriteGuard, "twice", 225),
    ];
    let children = [
        (Blindness::TrackingMark, "green: its parent", 14),
        (Blindness::ParentsEntry, "green: its parent", 11),
        (Blindness::LastApplied, "harm: a refresh", 54),
    ];
    let generated = [
        (Blindness::OwnerReference, "green: its set", 71),
        (Blindness::GitGenerator, "green: its set", 209),
        (Blindness::SetMark, "green: its set", 61),
    ];
    let fleets = [
        (Blindness::MaxParallel, "harm: maxParallel", 2),
        (Blindness::Windows, "harm: a sync in a closed window", 10),
        (Blindness::HeldOperation, "harm: it left a sync parked", 42),
        (Blindness::WriteGuard, "twice", 23),
    ];
    let cases = (plain.map(|case| (Theme::Plain, case)).into_iter())
        .chain(children.map(|case| (Theme::Children, case)))
        .chain(generated.map(|case| (Theme::Generated, case)))
        .chain(fleets.map(|case| (Theme::Fleet, case)))
        .chain([(
            Theme::SyncedTree,
            (Blindness::SyncWave, "harm: a sync before a lower wave", 10),
        )]);
    for (theme, (blindness, promise, first_seed)) in cases {
        let mode = |blindness| Mode {
            theme,
            blindness,
            traces: false,
        };
        let catches = |seed| {
            let fault = play(seed, mode(Some(blindness))).1.err()?;
            let is_its_fault = fault.kind.starts_with(promise) && play(seed, mode(None)).1.is_ok();
            is_its_fault.then_some((seed, fault.kind))
        };
        let caught = (first_seed..first_seed + HISTORIES).find_map(catches);
        assert!(
            caught.is_some(),
            "nothing was {promise} without {blindness:?}"
        );
        println!("{blindness:?}: {caught:?}");
    }
}
