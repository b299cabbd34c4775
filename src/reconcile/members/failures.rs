//! The members that have failed, and whether `maxFailed` covers them.
//!
//! A failure is final for the attempt, so the count never falls and no sync starts on a second chance.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{Members, Roots};
use crate::{
    api::{Budget, MemberFailure, Target, TargetStatus},
    objects::{Key, Kind, Object},
    reconcile::{Context, report, target::Shared},
    verdict::{Standing, Verdict},
};

const MESSAGES_KEPT: usize = 5;

#[derive(Debug, Default)]
pub(super) struct Failures {
    pub verdicts: BTreeMap<Key, Verdict>,
    /// The one to name if there are too many.
    pub latest: Option<Key>,
    /// Former members whose deletion a dependent waited for, and how many went before a restart.
    pub handed_on: BTreeSet<Key>,
    handed_on_before: usize,
    /// As the status holds them. Absent once there is a new one.
    listed: Option<Arc<[MemberFailure]>>,
}

/// How the failures compare with `maxFailed`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::reconcile) enum Toll {
    Within,
    /// Too many for the members that are known, but more may be about to show.
    InDoubt,
    Over,
}

impl Failures {
    pub fn resume(status: &TargetStatus) -> Self {
        let verdicts = status.failures.iter().filter_map(|failure| {
            let detail = match failure.message.as_str() {
                "" => failure.reason.as_str(),
                message => message,
            };
            Some((
                Key::from_path(&failure.object)?,
                Verdict::failed(failure.reason, detail),
            ))
        });
        Self {
            verdicts: verdicts.collect(),
            latest: None,
            handed_on: BTreeSet::new(),
            handed_on_before: status.seen.deleted.unsigned_abs() as usize,
            listed: Some(Arc::clone(&status.failures)),
        }
    }

    pub fn remember(&mut self, status: &mut TargetStatus) {
        let listed = self.listed.get_or_insert_with(|| {
            let failure = |(index, (key, verdict)): (usize, (&Key, &Verdict))| MemberFailure {
                object: key.to_path(),
                reason: verdict.reason,
                message: if index < MESSAGES_KEPT {
                    report::line(verdict)
                } else {
                    String::new()
                },
            };
            self.verdicts.iter().enumerate().map(failure).collect()
        });
        status.failures = Arc::clone(listed);
        status.failed = listed.len() as i32;
        status.seen.deleted = self.deleted() as i32;
    }

    fn deleted(&self) -> usize {
        self.handed_on_before + self.handed_on.len()
    }
}

impl Members {
    /// Moves the members that have failed from the blockers to the failures, where that may be tolerated.
    pub fn note_failures(
        &mut self,
        target: &Target<'_>,
        shared: &mut Shared,
        cx: &mut Context<'_>,
    ) {
        if self.doubt_about_set(target).is_some() {
            return;
        }
        let has_failed = |key: &&Key| self.members[*key].state.verdict.standing == Standing::Failed;
        let failed = Vec::from_iter(self.blockers.iter().take_while(has_failed).cloned());
        for key in failed.iter().rev() {
            self.note_failure(key, target, shared, cx);
        }
    }

    /// The same for the member whose fault has outlasted the grace period. Returns whether it was moved.
    pub fn note_oldest_fault(
        &mut self,
        target: &Target<'_>,
        shared: &mut Shared,
        cx: &mut Context<'_>,
    ) -> bool {
        let key = self.blockers.oldest_fault().map(|(_, key)| key.clone());
        key.is_some_and(|key| self.note_failure(&key, target, shared, cx))
    }

    fn note_failure(
        &mut self,
        key: &Key,
        target: &Target<'_>,
        shared: &mut Shared,
        cx: &mut Context<'_>,
    ) -> bool {
        let Some(member) = self.members.get_mut(key) else {
            return false;
        };
        // What is below a parent that has failed is not known.
        let lists_children = (cx.cache.get(key).and_then(Object::application))
            .is_some_and(|app| app.resources.iter().any(|entry| entry.id.is_child()));
        let is_parent = key.kind() == Kind::ApplicationSet
            || matches!(&self.roots, Roots::Named(root) if root == key)
            || (target.is_recursive() && (lists_children || !member.children.keys.is_empty()));
        if is_parent || member.state.verdict.is_refusal {
            return false;
        }
        self.blockers.remove(key, member);
        member.has_failed = true;
        member.state.close_watches(cx);
        self.blockers.insert(key, member);
        let verdict = Verdict {
            standing: Standing::Failed,
            ..member.state.verdict.clone()
        };
        self.failures.verdicts.insert(key.clone(), verdict);
        (self.failures.latest, self.failures.listed) = (Some(key.clone()), None);
        shared.syncs.iter_mut().for_each(|syncs| syncs.close(key));
        true
    }

    /// Until its ApplicationSet has generated again, a member may be about to go or to be rewritten,
    /// so its fault does not count.
    pub(super) fn doubt_about_set(&self, target: &Target<'_>) -> Option<Verdict> {
        match &self.roots {
            Roots::Selected(selection) if target.application_set().is_some() => selection
                .verdict(target)
                .filter(|verdict| verdict.standing == Standing::Unsure),
            _ => None,
        }
    }

    pub fn toll(&self, target: &Target<'_>) -> Toll {
        let budget = target.max_failed.unwrap_or_default();
        let failed = self.failures.verdicts.len();
        // One that has left still counts, if it had failed or a dependent waited for its deletion.
        let all = self.members.len() - self.blockers.failed + failed + self.failures.deleted();
        // The target cannot pass with fewer than `minCount`.
        let least = target.min_count.unwrap_or_default().unsigned_abs() as usize;
        let may_grow = || match &self.roots {
            Roots::Selected(selection) if !selection.is_known() => true,
            // A member shows its children only once its version is known to be current.
            _ => target.is_recursive() && self.blockers.unproven > 0,
        };
        match budget {
            _ if failed == 0 || failed <= budget.of(all.max(least)) => Toll::Within,
            Budget::Percent(1..) if may_grow() => Toll::InDoubt,
            _ => Toll::Over,
        }
    }

    pub fn has_failures(&self) -> bool {
        !self.failures.verdicts.is_empty()
    }

    pub fn has_failed(&self, key: &Key) -> bool {
        self.failures.verdicts.contains_key(key)
    }
}
