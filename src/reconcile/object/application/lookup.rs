//! What a verdict on an app may learn from other objects, and from git.

use crate::{
    api::Reason,
    cache::{Need, Subscription, WatchState},
    objects::{Key, Kind},
    policy::Authority,
    reconcile::Context,
    verdict::{
        Doubt, Evaluation, Verdict,
        application::{Ancestry, Lookup, Objects},
    },
};

/// The command line has a git checkout to ask, whose answer wins over Argo CD's evidence.
pub(super) fn ask_git(evaluation: &mut Evaluation, cx: &mut Context<'_>) {
    if !matches!(cx.policy.authority, Authority::Caller) {
        return;
    }
    for (revision, pin) in std::mem::take(&mut evaluation.ancestry) {
        match cx.cache.ancestry(&revision, &pin) {
            Some(Ok(_)) => {}
            Some(Err(failure)) => {
                let note = format!(
                    "only Argo CD's evidence counts, since git cannot tell which commits are later: {failure}"
                );
                evaluation
                    .notes
                    .extend(Some(note).filter(|note| !evaluation.notes.contains(note)));
            }
            None => {
                cx.need(Need::Ancestry { revision, pin });
                // The answer decides what blocks, and whether the pin or the head is synced.
                evaluation.to_sync = None;
                evaluation.verdict = Verdict::unsure(
                    Doubt::Reading,
                    Reason::Observing,
                    "asking git whether the revision contains the pin",
                );
            }
        }
    }
}

impl Objects for Context<'_> {
    fn ancestry(&self, revision: &str, pin: &str) -> Ancestry {
        match self.cache.ancestry(revision, pin) {
            Some(Ok(true)) => Ancestry::Contains,
            Some(Ok(false)) => Ancestry::Lacks,
            None if matches!(self.policy.authority, Authority::Caller) => Ancestry::Pending,
            None | Some(Err(_)) => Ancestry::Unknown,
        }
    }

    fn lookup(&self, key: &Key) -> Lookup<'_> {
        let (found, is_known) = if key.kind() == Kind::Deployment {
            // The app lists it, so whoever may read the app may learn that it exists.
            let read = Subscription::Unwatched(key.clone());
            (
                self.cache.fetched(&read),
                self.is_current(&read, self.read_floor),
            )
        } else {
            let state = self.cache.watch_state(&Subscription::Object(key.clone()));
            (
                self.cache.get(key),
                self.may_consult(key) && state == Some(&WatchState::Live),
            )
        };
        match found {
            _ if !is_known => Lookup::Unknown,
            Some(object) => Lookup::Found(object),
            None => Lookup::Absent,
        }
    }
}
