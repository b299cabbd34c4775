//! Keeps the engine within its limits. The namespace that holds the most gives way.

use std::time::Duration;

use jiff::Timestamp;

use super::Engine;
use crate::{
    driver::brief::{Brief, Chore},
    run::Limit,
    time,
    wait::WaitId,
};

/// How long a wait that found no room stays unread.
pub(super) const NO_ROOM: Duration = Duration::from_secs(1);

impl Engine {
    /// Takes note of a change to a wait: counts what it holds, or lets go of it if it has finished.
    pub(super) fn account(&mut self, id: &WaitId, now: Timestamp) {
        let Some(entry) = self.waits.get_mut(id) else {
            return;
        };
        entry.is_restored &= entry.store.is_behind();
        if entry.is_settled() {
            let brief = Brief::settled(&entry.wait, entry.store.stored(), entry.store.written_at());
            self.remove(id);
            self.keep_brief(id, brief, now);
        } else {
            let usage = entry.usage();
            self.load.count(id, &mut entry.counted, usage);
        }
    }

    /// Brings the load back under the limits, after a change to `newcomer`.
    pub(super) fn make_room(&mut self, newcomer: &WaitId, now: Timestamp) {
        while let Some((id, limit)) = self.next_eviction(newcomer) {
            if self.is_active(&id) {
                self.reconcile(&id, None, Some(limit), now);
            } else if let Some(entry) = self.waits.get_mut(&id) {
                // It is built again when its watch is back, as after a restart.
                entry.run = None;
            }
            self.account(&id, now);
        }
        // Verdicts need room to be stored even when the open runs have taken all of theirs.
        let most = self.limits.bytes.saturating_add(self.limits.bytes / 4);
        while self.load.running.total + self.load.resting.total > most
            && let Some(id) = self.load.resting.next_to_give_way(newcomer)
            // Each namespace keeps one, or a large wait might never stay long enough to be written.
            && self.load.resting.waits_beside(&id) > 1
            && let Some(mut brief) = self.take_as_brief(&id, false)
        {
            brief.next = Some((time::after(now, NO_ROOM), Chore::Read));
            self.keep_brief(&id, brief, now);
        }
    }

    fn next_eviction(&self, newcomer: &WaitId) -> Option<(WaitId, Limit)> {
        let (shares, limit) = if self.load.members.total > self.limits.members {
            (&self.load.members, Limit::Members(self.limits.members))
        } else if self.load.running.total > self.limits.bytes {
            (&self.load.running, Limit::Bytes(self.limits.bytes))
        } else {
            return None;
        };
        Some((shares.next_to_give_way(newcomer)?, limit))
    }

    /// Whether a wait that is read now is likely to stay until its status is written.
    pub(super) fn has_room_to_read(&self, id: &WaitId) -> bool {
        self.load.resting.total <= self.limits.bytes / 8 || !self.load.resting.holds_the_most(id)
    }
}
