//! How the engine starts over when etcd has been restored from an older copy.

use jiff::Timestamp;

use super::Engine;
use crate::{
    driver::Delivery,
    objects::{Str, Version},
    reconcile::{self, Inputs},
};

impl Engine {
    /// Whether a list at version `list` has this wait as it was before what its watch has told.
    pub(super) fn has_gone_back(
        &self,
        wait: &Delivery,
        scope: &Option<Str>,
        list: Version,
    ) -> bool {
        let known = match self.waits.identity(wait.id()) {
            Some((uid, version)) if uid == wait.uid() => Some(version),
            // The watch has passed this version, so it has told of the wait's deletion since.
            _ => self.reached.get(scope).copied(),
        };
        known.is_some_and(|known| known.is_lost(wait.version(), list))
    }

    /// Whether the last input showed that etcd was restored. The host must then drop all watches
    /// and requests with what they have yet to tell, and watch the waits anew.
    pub fn take_start_over(&mut self) -> bool {
        std::mem::take(&mut self.has_started_over)
    }

    /// Keeps only the stored statuses, to compare the restored ones with.
    pub(super) fn start_over(&mut self, now: Timestamp) {
        self.cache.start_over(self.refresh_rate, now);
        for id in self.ids_in(None) {
            if let Some(entry) = self.waits.get_mut(&id) {
                (entry.run, entry.follows, entry.timer) = Default::default();
            }
        }
        self.restored
            .extend(std::mem::take(&mut self.wait_watches).into_keys());
        (self.index, self.timers, self.commands) = Default::default();
        (self.decisive_writes, self.routine_writes) = Default::default();
        (self.load, self.writes_in_flight) = Default::default();
        self.reached.clear();
        self.has_started_over = true;
    }

    /// Takes a wait as a restore has left it.
    pub(super) fn restore(&mut self, delivery: Delivery, now: Timestamp) {
        let (wait, status) = delivery.into_parts();
        let mut known = self.remove(&wait.id).filter(|it| it.wait.uid == wait.uid);
        known.iter_mut().for_each(|known| known.store.reopen());
        let inputs = Inputs {
            wait: &wait,
            stored: &status,
            cache: &self.cache,
            policy: &self.policy,
            max_members: self.max_members,
            is_evicted: false,
            now,
        };
        // What was kept from an earlier restore may not be stored yet.
        let known = known.as_ref().map(|known| known.store.latest());
        let (id, latest) = (wait.id.clone(), reconcile::after_restore(known, inputs));
        self.waits.insert((wait, status).into());
        if let Some(entry) = self.waits.get_mut(&id) {
            entry.store.update(latest, None);
        }
    }
}
