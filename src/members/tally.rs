//! Counts the members that have failed or hold, for the clocks and for `maxFailed`.

use jiff::Timestamp;

use super::{
    failures::Toll,
    roll::{Departure, Members},
    selection::Selection,
};
use crate::{
    api::Target,
    objects::Key,
    verdict::{Standing, Verdict},
};

impl Members {
    /// Moves the members that have failed from the blockers to the failures, where that may be
    /// tolerated, and returns those.
    pub fn note_failures(&mut self, target: &Target<'_>) -> Vec<Key> {
        if self.doubt_about_generator(target).is_some() {
            return Vec::new();
        }
        let has_failed = |key: &&Key| self.standing(key) == Some(Standing::Failed);
        let mut failed = Vec::from_iter(self.blockers.iter().take_while(has_failed).cloned());
        failed.reverse();
        failed.retain(|key| self.note_failure(key));
        failed
    }

    /// The same for the member whose fault has outlasted the grace period.
    pub fn note_oldest_fault(&mut self) -> Option<Key> {
        let (_, key) = self.blockers.oldest_fault()?.clone();
        self.note_failure(&key).then_some(key)
    }

    fn note_failure(&mut self, key: &Key) -> bool {
        let Some(node) = self.tree.get(key) else {
            return false;
        };
        // What is below a parent that has failed is not known.
        let is_parent = node.member.is_parent
            || self.named_root() == Some(key)
            || !node.children.keys.is_empty();
        if is_parent || node.member.verdict.is_refusal {
            return false;
        }
        let verdict = Verdict {
            standing: Standing::Failed,
            ..node.member.verdict.clone()
        };
        self.failures.add(key, verdict);
        let watches = self.edit(key, |node| {
            node.member.has_failed = true;
            std::mem::take(&mut node.member.watches)
        });
        (self.departures).extend(watches.into_iter().flatten().map(Departure::Watch));
        true
    }

    pub fn standing(&self, key: &Key) -> Option<Standing> {
        self.tree.member(key).map(|member| member.verdict.standing)
    }

    /// Until their ApplicationSet has generated again, a member may be about to go or to be
    /// rewritten, so its fault does not count.
    pub(super) fn doubt_about_generator(&self, target: &Target<'_>) -> Option<Verdict> {
        target.application_set()?;
        let verdict = self.selection()?.verdict(target)?;
        (verdict.standing == Standing::Unsure).then_some(verdict)
    }

    pub fn toll(&self, target: &Target<'_>) -> Toll {
        // A member shows its children only once its version is known to be current.
        let may_grow = self.selection().is_some_and(|it| !it.is_known())
            || (target.is_recursive() && self.blockers.unproven > 0);
        (self.failures).toll(target, self.count() - self.blockers.failed, may_grow)
    }

    pub fn has_failures(&self) -> bool {
        !self.failures.verdicts.is_empty()
    }

    pub fn has_failed(&self, key: &Key) -> bool {
        self.failures.verdicts.contains_key(key)
    }

    /// Whether something has happened since the last call that starts `stableFor` over.
    pub fn take_interruption(&mut self) -> bool {
        std::mem::take(&mut self.is_interrupted)
            || self.blockers.unwatched > 0
            || self.selection().is_some_and(Selection::is_listing)
    }

    pub fn has_released(&self) -> bool {
        self.blockers.released > 0
    }

    pub fn are_all_released(&self) -> bool {
        self.has_released() && self.blockers.released + self.blockers.failed == self.count()
    }

    pub fn oldest_fault(&self) -> Option<Timestamp> {
        let of_members = self.blockers.oldest_fault().map(|(since, _)| *since);
        of_members.or_else(|| self.selection()?.fault_since)
    }

    pub(super) fn ready(&self) -> usize {
        self.count() - self.blockers.len() - self.blockers.failed
    }
}
