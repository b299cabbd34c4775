//! What Argo and git have answered to the requests of all waits.

use super::{Cache, Failure, Seq};
use crate::objects::{Key, Object, Version};

/// Each answer counts only for a request that was made after `since`, so it needs no other proof.
#[derive(Clone, Copy)]
pub struct Answers<'a>(pub(super) &'a Cache);

impl<'a> Answers<'a> {
    /// The version that answered a refresh.
    pub fn refreshed(self, key: &Key, since: Seq, hard: bool) -> Option<Version> {
        self.0.refreshes.answered(key, since, hard)
    }

    /// Whether the app has a dry source, and that has not been read.
    pub fn lacks_dry_head(self, object: &Object, since: Seq) -> bool {
        object.has_dry_source() && !self.0.refreshes.is_hydrated(&object.key, since)
    }

    /// Why the last refresh failed, whenever that was.
    pub fn refresh_failure(self, key: &Key) -> Option<&'a Failure> {
        self.0.refreshes.failure(key, Seq::default())
    }

    /// What the API server said, if it refused a refresh.
    pub fn refresh_refusal(self, key: &Key, since: Seq) -> Option<&'a Failure> {
        (self.0.refreshes.failure(key, since)).filter(|failure| failure.is_refusal())
    }

    /// Whether a whole reconcile of this ApplicationSet has begun and ended.
    pub fn has_reconciled(self, set: &Key, since: Seq) -> bool {
        self.0.sets.has_reconciled(set, since)
    }

    pub fn reconcile_refusal(self, set: &Key, since: Seq) -> Option<&'a Failure> {
        self.0.sets.refusal(set, since)
    }

    /// Whether `revision` contains `pin`, once git has answered.
    pub fn ancestry(self, revision: &str, pin: &str) -> Option<&'a Result<bool, Failure>> {
        self.0
            .ancestry
            .get(&(revision.into(), pin.into()))?
            .as_ref()
    }
}
