//! The members that have not passed, kept in order so that no summary has to look at them all.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use jiff::Timestamp;

use super::Member;
use crate::{objects::Key, verdict::Standing};

#[derive(Debug, Default)]
pub(super) struct Ledger {
    /// The worst first, and among equals the deepest, which is the cause.
    open: BTreeSet<Rank>,
    faults: BTreeSet<(Timestamp, Key)>,
    /// From a Degraded parent to the child that is taken for the cause.
    excuses: BTreeMap<Key, Key>,
}

type Rank = (Reverse<Standing>, Reverse<usize>, Key);

impl Ledger {
    pub fn enter(&mut self, key: &Key, member: &Member) {
        self.open.extend(rank(key, member));
        self.faults.extend(fault(key, member));
        if let Some(child) = &member.sight.degraded_child {
            self.excuses.insert(key.clone(), child.clone());
        }
    }

    /// Undoes [`Self::enter`], and so must come before any change to the member.
    pub fn strike(&mut self, key: &Key, member: &Member) {
        rank(key, member).map(|rank| self.open.remove(&rank));
        fault(key, member).map(|fault| self.faults.remove(&fault));
        self.excuses.remove(key);
    }

    /// The worst first.
    pub fn open(&self) -> impl ExactSizeIterator<Item = &Key> {
        self.open.iter().map(|(.., key)| key)
    }

    pub fn worst(&self) -> Option<&Key> {
        self.open().next()
    }

    pub fn oldest_fault(&self) -> Option<&(Timestamp, Key)> {
        self.faults.first()
    }

    pub fn excused_by<'a>(&'a self, child: &'a Key) -> impl Iterator<Item = &'a Key> {
        let excuses = self.excuses.iter();
        excuses.filter_map(move |(parent, cause)| (cause == child).then_some(parent))
    }
}

fn rank(key: &Key, member: &Member) -> Option<Rank> {
    let standing = member.sight.verdict.standing;
    (standing != Standing::Passed).then(|| (Reverse(standing), Reverse(member.depth), key.clone()))
}

fn fault(key: &Key, member: &Member) -> Option<(Timestamp, Key)> {
    let sight = &member.sight;
    let since = sight.seen.fault_since?;
    (sight.verdict.standing == Standing::Faulty).then(|| (since, key.clone()))
}
