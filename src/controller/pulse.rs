//! Tells whether the engine's task still gets its turns.

use std::{
    convert::Infallible,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::{sync::Notify, time::Instant};

/// Far longer than any step, since a successor would have to take the same one.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// It beats only when it is felt, so an idle controller does not wake for it.
#[derive(Default)]
pub struct Pulse {
    unanswered_since: Mutex<Option<Instant>>,
    question: Notify,
}

impl Pulse {
    /// Poll this on the engine's task, so that the two hang together.
    pub async fn beat(&self) -> Infallible {
        loop {
            self.question.notified().await;
            self.answer();
        }
    }

    /// For an engine that is too busy to yield, but still ends its steps.
    pub fn answer(&self) {
        self.lock().take();
    }

    /// Whether an earlier call has gone unanswered for too long.
    pub fn has_stopped(&self) -> bool {
        let since = *self.lock().get_or_insert_with(Instant::now);
        self.question.notify_one();
        since.elapsed() > PATIENCE
    }

    fn lock(&self) -> MutexGuard<'_, Option<Instant>> {
        (self.unanswered_since.lock()).unwrap_or_else(PoisonError::into_inner)
    }
}
