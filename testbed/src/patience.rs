//! Waiting for a condition.

use std::time::{Duration, Instant};

/// How long anything may take. Only a failing test uses it up, so it allows for a swamped machine.
pub const PATIENCE: Duration = Duration::from_secs(120);

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The first value that `probe` gives; panics with `what` if there is none within [`PATIENCE`].
#[track_caller]
pub fn eventually<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    let Some(value) = poll(probe) else {
        panic!("waited {PATIENCE:?} in vain for {what}");
    };
    value
}

pub(crate) fn poll<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let value = probe();
        if value.is_some() || Instant::now() > deadline {
            return value;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}
