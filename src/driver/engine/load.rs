//! What the waits hold of each limit, kept so that the one to give way is found without a search.

use std::collections::{BTreeMap, BTreeSet};

use crate::{driver::waits::Usage, wait::WaitId};

#[derive(Debug, Default)]
pub(super) struct Load {
    pub runs: usize,
    pub members: Shares,
    pub running: Shares,
    pub resting: Shares,
}

impl Load {
    /// Replaces what was `counted` for a wait.
    pub fn count(&mut self, id: &WaitId, counted: &mut Usage, new: Usage) {
        let old = std::mem::replace(counted, new);
        self.runs = self.runs + usize::from(new.has_run) - usize::from(old.has_run);
        self.members.change(id, old.members, new.members);
        self.running.change(id, old.running, new.running);
        self.resting.change(id, old.resting, new.resting);
    }
}

/// One amount, by namespace and by wait.
#[derive(Debug, Default)]
pub(super) struct Shares {
    pub total: usize,
    tenants: BTreeMap<u64, Share>,
    by_total: BTreeSet<(usize, u64)>,
}

#[derive(Debug, Default)]
struct Share {
    total: usize,
    waits: BTreeSet<(usize, WaitId)>,
}

impl Shares {
    fn change(&mut self, id: &WaitId, old: usize, new: usize) {
        if old == new {
            return;
        }
        let tenant = id.tenant();
        let share = self.tenants.entry(tenant).or_default();
        self.by_total.remove(&(share.total, tenant));
        share.waits.remove(&(old, id.clone()));
        if new > 0 {
            share.waits.insert((new, id.clone()));
        }
        share.total = share.total + new - old;
        self.total = self.total + new - old;
        if share.total > 0 {
            self.by_total.insert((share.total, tenant));
        } else {
            self.tenants.remove(&tenant);
        }
    }

    /// Whether the wait's namespace holds something, and no other holds more.
    pub fn holds_the_most(&self, id: &WaitId) -> bool {
        let own = self.tenants.get(&id.tenant());
        own.zip(self.by_total.last())
            .is_some_and(|(own, (most, _))| own.total == *most)
    }

    /// How many waits of this wait's namespace hold something.
    pub fn waits_beside(&self, id: &WaitId) -> usize {
        (self.tenants.get(&id.tenant())).map_or(0, |share| share.waits.len())
    }

    /// The largest wait of the namespace that holds the most. Among equals it is `newcomer`.
    pub fn next_to_give_way(&self, newcomer: &WaitId) -> Option<WaitId> {
        let tenant = if self.holds_the_most(newcomer) {
            newcomer.tenant()
        } else {
            self.by_total.last()?.1
        };
        let waits = &self.tenants.get(&tenant)?.waits;
        let (most, id) = waits.last()?;
        let tie = waits.get(&(*most, newcomer.clone()));
        Some(tie.map_or(id, |(_, id)| id).clone())
    }
}
