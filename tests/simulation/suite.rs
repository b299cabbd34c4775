//! Runs the histories of a small model that has a random stream of its own.

use std::{collections::BTreeMap, fmt::Debug};

use crate::variable;

pub const HISTORIES: u64 = 300;

/// Requires that no history has a fault, and that a whole run reaches each of these endings.
pub fn run<F: Debug + Ord>(play: impl Fn(u64) -> Result<&'static str, F>, expected: &[&str]) {
    let seeds = match variable("SIMULATION_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..variable("SIMULATION_HISTORIES").unwrap_or(HISTORIES),
    };
    let (mut endings, mut faults) = (BTreeMap::<_, usize>::new(), BTreeMap::<_, Vec<_>>::new());
    for seed in seeds.clone() {
        match play(seed) {
            Ok(ending) => *endings.entry(ending).or_default() += 1,
            Err(fault) => faults.entry(fault).or_default().push(seed),
        }
    }
    println!("{endings:?}");
    assert!(faults.is_empty(), "faults, with their seeds: {faults:?}");
    for ending in expected {
        assert!(
            seeds.clone().count() < HISTORIES as usize || endings.contains_key(ending),
            "no history ended as {ending}"
        );
    }
}
