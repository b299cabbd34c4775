//! What the open runs hold, kept so that the largest is found without a search.

use std::collections::BTreeSet;

use crate::reconcile::{Run, WaitId};

#[derive(Debug, Default)]
pub(super) struct Load {
    pub runs: usize,
    pub members: usize,
    by_members: BTreeSet<(usize, WaitId)>,
}

impl Load {
    pub fn add(&mut self, id: &WaitId, run: Option<&Run>) {
        let Some(members) = run.map(Run::members) else {
            return;
        };
        self.runs += 1;
        self.members += members;
        if members > 0 {
            self.by_members.insert((members, id.clone()));
        }
    }

    /// Undoes [`Self::add`], and so must come before any change to the run.
    pub fn remove(&mut self, id: &WaitId, run: Option<&Run>) {
        let Some(members) = run.map(Run::members) else {
            return;
        };
        self.runs -= 1;
        self.members -= members;
        self.by_members.remove(&(members, id.clone()));
    }

    /// The wait with the most members. Among equals it is `newcomer`.
    pub fn largest(&self, newcomer: &WaitId) -> Option<WaitId> {
        let (most, id) = self.by_members.last()?;
        let tie = self.by_members.get(&(*most, newcomer.clone()));
        Some(tie.map_or(id, |(_, id)| id).clone())
    }
}
