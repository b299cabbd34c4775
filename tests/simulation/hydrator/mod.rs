//! Seeded histories of two apps under the source hydrator, whose workers race with the comparison.
//!
//! They have a model and a random stream of their own.

mod history;
mod model;

use history::History;

use crate::{suite, variable};

#[test]
fn no_race_of_the_hydrator_misleads_a_wait() {
    let traces = variable("SIMULATION_SEED").is_some();
    let endings = [
        "Ready",
        "Ready after a dropped request",
        "Ready after a sync",
        "HydrationFailed",
        "Superseded",
    ];
    suite::run(|seed| History::new(seed, traces).play(), &endings);
}
