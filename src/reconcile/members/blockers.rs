//! The members that do not hold, kept in order so that no summary has to look at them all.

use std::{cmp::Reverse, collections::BTreeSet};

use jiff::Timestamp;

use super::Member;
use crate::{
    objects::Key,
    reconcile::holding::MustHold,
    verdict::{Doubt, Standing},
};

#[derive(Debug, Default)]
pub(super) struct Blockers {
    /// The worst first, and among equals the deepest, which is the cause.
    open: BTreeSet<Rank>,
    faults: BTreeSet<(Timestamp, Key)>,
    /// The members that have notes, whether they hold or not.
    pub noted: BTreeSet<Key>,
    /// How many members' watches are being listed.
    pub unwatched: usize,
    /// How many members need not hold.
    pub released: usize,
}

type Rank = (Reverse<Standing>, Reverse<usize>, Key);

impl Blockers {
    pub fn insert(&mut self, key: &Key, member: &Member) {
        let state = &member.state;
        self.open.extend(rank(key, member));
        self.faults.extend(fault(key, member));
        self.noted
            .extend((!state.notes.is_empty()).then(|| key.clone()));
        self.unwatched += usize::from(state.verdict.doubt == Some(Doubt::Listing));
        self.released += usize::from(state.must_hold == MustHold::No);
    }

    /// Undoes [`Self::insert`], and so must come before any change to the member.
    pub fn remove(&mut self, key: &Key, member: &Member) {
        let state = &member.state;
        rank(key, member).map(|rank| self.open.remove(&rank));
        fault(key, member).map(|fault| self.faults.remove(&fault));
        self.noted.remove(key);
        self.unwatched -= usize::from(state.verdict.doubt == Some(Doubt::Listing));
        self.released -= usize::from(state.must_hold == MustHold::No);
    }

    /// The worst first.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Key> {
        self.open.iter().map(|(.., key)| key)
    }

    pub fn worst(&self) -> Option<&Key> {
        self.iter().next()
    }

    pub fn oldest_fault(&self) -> Option<&(Timestamp, Key)> {
        self.faults.first()
    }
}

fn rank(key: &Key, member: &Member) -> Option<Rank> {
    let standing = member.state.verdict.standing;
    (standing != Standing::Passed).then(|| (Reverse(standing), Reverse(member.depth), key.clone()))
}

fn fault(key: &Key, member: &Member) -> Option<(Timestamp, Key)> {
    let since = member.state.seen.fault_since?;
    (member.state.verdict.standing == Standing::Faulty).then(|| (since, key.clone()))
}
