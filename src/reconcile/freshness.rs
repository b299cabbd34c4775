//! Proofs that the cache is up to date, and what a verdict is worth without one.

use super::{Authority, Context};
use crate::{
    cache::{Need, Seq, Subscription, WatchScope, WatchState},
    crd::Reason,
    objects::Kind,
    verdict::{Check, Doubt, Standing, Verdict},
};

/// The one rule for a cache that may be stale. Showing a blocker is harmless, but passing or
/// failing must wait for the proof.
pub(super) fn apply(verdict: Verdict, proof: Check) -> Verdict {
    match proof {
        Ok(()) => verdict,
        Err(Verdict {
            doubt: doubt @ Some(Doubt::Reading),
            ..
        }) if verdict.standing == Standing::Blocked => Verdict { doubt, ..verdict },
        Err(doubt) => doubt,
    }
}

impl Context<'_> {
    /// Follows a subscription, and requires its watch to be live.
    ///
    /// While it is not, `read_since` moves along, so that the cache must prove itself again after.
    pub fn require_watch(&mut self, subscription: &Subscription, read_since: &mut Seq) -> Check {
        self.follow(subscription);
        let (kind, namespace) = subscription.scope();
        let listing = || {
            Verdict::unsure(
                Doubt::Listing,
                Reason::Observing,
                format!("listing {kind}s"),
            )
        };
        let broken = |detail: String| Verdict {
            doubt: Some(Doubt::WatchBroken),
            ..Verdict::blocked(Reason::CannotObserve, detail)
        };
        let verdict = match self.cache.watch_state(subscription) {
            Some(WatchState::Live) => return Ok(()),
            Some(WatchState::Listing) => listing(),
            Some(WatchState::NotInstalled) => {
                let product = if kind == Kind::Rollout {
                    "Rollouts"
                } else {
                    "CD"
                };
                Verdict::faulty(
                    Reason::NotInstalled,
                    format!("this cluster has no {kind} CRD"),
                )
                .advising(format!("install Argo {product}"))
            }
            Some(WatchState::Broken(failure)) => {
                let verdict = broken(format!("cannot watch {kind}s")).quoting(&failure.message);
                if failure.is_forbidden() {
                    verdict.advising("allow get, list and watch on them")
                } else {
                    verdict
                }
            }
            None if matches!(self.policy.authority, Authority::Caller) => {
                self.need(Need::Watch(WatchScope::of(kind, Some(namespace))));
                listing()
            }
            None => broken(format!(
                "the controller does not watch namespace {namespace}"
            )),
        };
        *read_since = self.cache.seq();
        Err(verdict)
    }

    pub fn is_current(&self, subscription: &Subscription, since: Seq) -> bool {
        self.cache
            .is_current(subscription, since.max(self.read_floor))
    }

    /// Requires what is known to be at least as new as `since`, and asks for a read if it is not.
    pub fn require_current(&mut self, subscription: &Subscription, since: Seq) -> Check {
        self.read(subscription, since, false)
    }

    /// As [`Self::require_current`], for evidence that is left out if it may not be read.
    pub fn try_current(&mut self, subscription: &Subscription, since: Seq) -> Check {
        self.read(subscription, since, true)
    }

    fn read(&mut self, subscription: &Subscription, since: Seq, optional: bool) -> Check {
        self.follow(subscription);
        let failure = self
            .cache
            .read_failure(subscription, since.max(self.read_floor));
        if self.is_current(subscription, since)
            || (optional && failure.is_some_and(|failure| failure.is_forbidden()))
        {
            return Ok(());
        }
        self.need(Need::Read {
            subscription: subscription.clone(),
            optional,
        });
        let (kind, _) = subscription.scope();
        Err(match failure {
            Some(failure) => Verdict::unsure(
                Doubt::ReadFailed,
                Reason::CannotObserve,
                format!("cannot read {kind}s"),
            )
            .quoting(&failure.message),
            None => Verdict::unsure(
                Doubt::Reading,
                Reason::Observing,
                format!("checking that the watch of {kind}s is up to date"),
            ),
        })
    }
}
