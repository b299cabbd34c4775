//! The members that do not hold, kept in order so that no summary has to look at them all.

use std::{cmp::Reverse, collections::BTreeSet};

use jiff::Timestamp;

use super::{Member, SmallMap};
use crate::{
    objects::Key,
    reconcile::holding::MustHold,
    verdict::{Doubt, Standing},
};

#[derive(Debug, Default)]
pub(super) struct Blockers {
    /// The worst first, and among equals the deepest, which is the cause. Those that only wait
    /// for their turn come last.
    open: SmallMap<Rank>,
    faults: BTreeSet<(Timestamp, Key)>,
    /// The members that have notes, whether they hold or not.
    pub noted: SmallMap<Key>,
    /// How many members' watches are being listed.
    pub unwatched: usize,
    /// How many members have a verdict that is in doubt, even if it shows a blocker.
    pub unproven: usize,
    /// How many members have yet to show their children, and do not wait for a sync to do so.
    pub unexplored: usize,
    /// How many members need not hold.
    pub released: usize,
    /// How many members are among the failures, and so block nothing.
    pub failed: usize,
    /// The members that are ready for a sync, or have yet to get an answer and so may be.
    pub queue: BTreeSet<Key>,
    /// How many of those are ready.
    pub ready: usize,
}

type Rank = (Reverse<Standing>, bool, Reverse<usize>, Key);

impl Blockers {
    pub fn insert(&mut self, key: &Key, member: &Member) {
        let state = &member.state;
        if member.has_failed {
            self.failed += 1;
            return;
        }
        let is_awaited = member.may_be_synced
            && (state.verdict.standing == Standing::Unsure
                || state.verdict.doubt == Some(Doubt::Reading));
        self.queue
            .extend((state.to_sync.is_some() || is_awaited).then(|| key.clone()));
        self.ready += usize::from(state.to_sync.is_some());
        if let Some(rank) = rank(key, member) {
            self.open.insert(rank, ());
        }
        self.faults.extend(fault(key, member));
        if !state.notes.is_empty() {
            self.noted.insert(key.clone(), ());
        }
        self.unwatched += usize::from(state.verdict.doubt == Some(Doubt::Listing));
        self.unproven += usize::from(state.verdict.doubt.is_some());
        self.unexplored += usize::from(is_unexplored(member));
        self.released += usize::from(state.must_hold == MustHold::No);
    }

    /// Undoes [`Self::insert`], and so must come before any change to the member.
    pub fn remove(&mut self, key: &Key, member: &Member) {
        let state = &member.state;
        if member.has_failed {
            self.failed -= 1;
            return;
        }
        self.queue.remove(key);
        self.ready -= usize::from(state.to_sync.is_some());
        rank(key, member).map(|rank| self.open.remove(&rank));
        fault(key, member).map(|fault| self.faults.remove(&fault));
        self.noted.remove(key);
        self.unwatched -= usize::from(state.verdict.doubt == Some(Doubt::Listing));
        self.unproven -= usize::from(state.verdict.doubt.is_some());
        self.unexplored -= usize::from(is_unexplored(member));
        self.released -= usize::from(state.must_hold == MustHold::No);
    }

    /// The worst first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Key> {
        self.open.keys().map(|(.., key)| key)
    }

    pub fn count(&self) -> usize {
        self.open.len()
    }

    pub fn worst(&self) -> Option<&Key> {
        self.iter().next()
    }

    pub fn oldest_fault(&self) -> Option<&(Timestamp, Key)> {
        self.faults.first()
    }

    /// The faults whose grace periods end first, which is together.
    pub fn oldest_faults(&self) -> impl Iterator<Item = &Key> {
        let oldest = self.oldest_fault().map(|(since, _)| since);
        let faults = self
            .faults
            .iter()
            .take_while(move |(since, _)| Some(since) == oldest);
        faults.map(|(_, key)| key)
    }
}

fn is_unexplored(member: &Member) -> bool {
    let state = &member.state;
    !member.has_shown_children
        && state.to_sync.is_none()
        && state.verdict.standing == Standing::Blocked
}

fn rank(key: &Key, member: &Member) -> Option<Rank> {
    let standing = member.state.verdict.standing;
    (standing != Standing::Passed).then(|| {
        (
            Reverse(standing),
            member.state.to_sync.is_some(),
            Reverse(member.depth),
            key.clone(),
        )
    })
}

fn fault(key: &Key, member: &Member) -> Option<(Timestamp, Key)> {
    let since = member.state.seen.fault_since?;
    (member.state.verdict.standing == Standing::Faulty).then(|| (since, key.clone()))
}
