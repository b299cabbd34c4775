//! Drives the engine through seeded histories, and checks its promises against their truth.
//!
//! `SIMULATION_HISTORIES` sets how many, `SIMULATION_FIRST_SEED` where they begin, and `SIMULATION_SEED`
//! replays one with a trace. This is a model: the scenarios are what meets real Argo CD.

#[allow(dead_code, reason = "shared with the other tests of the engine")]
#[path = "../fake/api_server.rs"]
mod api_server;
mod blindness;
mod controller;
mod features;
mod history;

mod model;
mod oracle;
mod orders;

mod report;
mod rules;
mod server;
mod situations;
mod spec;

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
