//! How the engine starts over when etcd has been restored from an older copy.

use jiff::Timestamp;

use super::Engine;
use crate::{
    api::ApplicationWaitStatus as Status,
    driver::Delivery,
    objects::{Str, Version},
    run::Trace,
    wait::WaitId,
};

impl Engine {
    /// Whether a list at version `list` has this wait as it was before what its watch has told.
    pub(super) fn has_gone_back(
        &self,
        wait: &Delivery,
        scope: &Option<Str>,
        list: Version,
    ) -> bool {
        let listed = wait.identity();
        let known = match self.identity(wait.id()) {
            Some(known) if known.uid == listed.uid => Some(known.version),
            // The watch has passed this version, so it has told of the wait's deletion since.
            _ => self.reached.get(scope).copied(),
        };
        known.is_some_and(|known| known.is_lost(listed.version, list))
    }

    /// Whether the last input showed that etcd was restored. The host must then drop all watches
    /// and requests with what they have yet to tell, and watch the waits anew.
    pub fn take_start_over(&mut self) -> bool {
        std::mem::take(&mut self.has_started_over)
    }

    /// Keeps only the stored statuses, to compare the restored ones with.
    pub(super) fn start_over(&mut self, now: Timestamp) {
        self.cache.start_over(self.refresh_rate, now);
        for entry in self.waits.values_mut() {
            (entry.run, entry.follows, entry.timer, entry.counted) = Default::default();
        }
        self.restored
            .extend(std::mem::take(&mut self.wait_watches).into_keys());
        (self.index, self.timers, self.commands) = Default::default();
        (self.decisive_writes, self.routine_writes) = Default::default();
        (self.load, self.writing, self.reads, self.reading) = Default::default();
        self.reached.clear();
        self.has_started_over = true;
    }

    /// Whether a later version of a wait has a status from before what is known of it.
    pub(super) fn shows_restore(&self, id: &WaitId, status: &Status) -> bool {
        if let Some(entry) = self.waits.get(id) {
            return !entry.store.has_sent(status)
                && Trace::of(entry.store.stored()).is_undone_by(status);
        }
        let known = self.briefs.get(id).and_then(|brief| brief.known.as_ref());
        known.is_some_and(|known| known.is_undone_by(status))
    }
}
