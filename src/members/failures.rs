//! The members that have failed, and whether `maxFailed` covers them.
//!
//! A failure is final for the attempt, so the count never falls and no action starts on a second chance.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use crate::{
    api::{Budget, MemberFailure, Target, TargetStatus},
    objects::Key,
    text,
    verdict::Verdict,
};

const MESSAGES_KEPT: usize = 5;

#[derive(Debug, Default)]
pub(super) struct Failures {
    pub verdicts: BTreeMap<Key, Verdict>,
    /// The one to name if there are too many.
    latest: Option<Key>,
    /// Former members whose deletion a dependent waited for.
    pub deleted: BTreeSet<Key>,
    /// How many of those went before a restart.
    deleted_before: usize,
    /// As the status holds them. Absent once there is a new one.
    listed: Option<Arc<[MemberFailure]>>,
}

/// How the failures compare with `maxFailed`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Toll {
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
            deleted: BTreeSet::new(),
            deleted_before: status.seen.deleted.unsigned_abs() as usize,
            listed: Some(Arc::clone(&status.failures)),
        }
    }

    pub fn remember(&mut self, status: &mut TargetStatus) {
        let listed = self.listed.get_or_insert_with(|| {
            let failure = |(index, (key, verdict)): (usize, (&Key, &Verdict))| MemberFailure {
                object: key.to_path(),
                reason: verdict.reason,
                message: if index < MESSAGES_KEPT {
                    text::line(verdict)
                } else {
                    String::new()
                },
            };
            self.verdicts.iter().enumerate().map(failure).collect()
        });
        status.failures = Arc::clone(listed);
        status.failed = listed.len() as i32;
        status.seen.deleted = (self.deleted_before + self.deleted.len()) as i32;
    }

    pub fn add(&mut self, key: &Key, verdict: Verdict) {
        self.verdicts.insert(key.clone(), verdict);
        (self.latest, self.listed) = (Some(key.clone()), None);
    }

    /// The one to name.
    pub fn latest(&self) -> Option<&Key> {
        self.latest.as_ref().or(self.verdicts.keys().next())
    }

    /// `standing` is how many members have not failed.
    pub fn toll(&self, target: &Target<'_>, standing: usize, may_grow: bool) -> Toll {
        let budget = target.max_failed.unwrap_or_default();
        let failed = self.verdicts.len();
        // One that has left still counts, if it had failed or a dependent waited for its deletion.
        let all = standing + failed + self.deleted_before + self.deleted.len();
        // The target cannot pass with fewer than `minCount`.
        let least = target.min_count.unwrap_or_default().unsigned_abs() as usize;
        match budget {
            _ if failed == 0 || failed <= budget.of(all.max(least)) => Toll::Within,
            Budget::Percent(1..) if may_grow => Toll::InDoubt,
            _ => Toll::Over,
        }
    }
}
