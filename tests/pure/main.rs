//! Tests of the parts that decide. They do no I/O, so they need no cluster.

mod application;
mod branches;
mod cache;
mod deletions;
mod engine;
mod fixtures;
mod fleets;
mod holding;
mod hydrator;
mod hydrator_requests;
mod judging;
mod lags;
mod layers;
mod lifetimes;
mod load;
mod manual;
mod operations;
mod overlaps;
mod owners;
mod parsers;
mod pod_mixes;
mod pods;
mod refreshes;
mod restore;
mod runs;
mod sources;
mod stored;
mod trees;
mod versions;
mod windows;
mod witnesses;

use proptest::test_runner::{Config, RngSeed};

/// Property tests try the same cases on every run.
fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
