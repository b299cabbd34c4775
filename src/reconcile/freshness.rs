//! Proofs that the cache is up to date, and what a verdict is worth without one.

use super::Context;
use crate::{
    api::Reason,
    cache::{Need, Seq, Subscription, WatchScope, WatchState},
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

fn broken(detail: String) -> Verdict {
    Verdict {
        doubt: Some(Doubt::WatchBroken),
        ..Verdict::blocked(Reason::CannotObserve, detail)
    }
}

fn listing(kind: Kind) -> Verdict {
    Verdict::unsure(
        Doubt::Listing,
        Reason::Observing,
        format!("listing {kind}s"),
    )
}

impl Context<'_> {
    /// Follows a subscription, and requires its watch to be live.
    ///
    /// While it is not, `read_since` moves along, so that the cache must prove itself again after.
    pub fn require_watch(&mut self, subscription: &Subscription, read_since: &mut Seq) -> Check {
        self.follow(subscription);
        let (kind, namespace) = subscription.scope();
        // A refusal of an optional watch is told to nobody, so it cannot stand in for this one.
        let watch = (self.cache.watch(subscription))
            .filter(|(scope, state)| !scope.optional || **state == WatchState::Live);
        let verdict = match watch.map(|(_, state)| state) {
            Some(WatchState::Live) => return Ok(()),
            Some(WatchState::Listing) => listing(kind),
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
            None if self.policy.is_caller() => {
                self.need(Need::Watch(WatchScope::of(kind, Some(namespace))));
                listing(kind)
            }
            None => broken(format!(
                "the controller does not watch namespace {namespace}"
            )),
        };
        *read_since = self.cache.seq();
        Err(verdict)
    }

    /// As [`Self::require_watch`], for evidence that is left out if it may not be watched. Returns
    /// whether it can be had.
    pub fn try_watch(&mut self, subscription: &Subscription, read_since: &mut Seq) -> Check<bool> {
        self.follow(subscription);
        let (kind, namespace) = subscription.scope();
        let verdict = match self.cache.watch_state(subscription) {
            Some(WatchState::Live) => return Ok(true),
            Some(WatchState::NotInstalled) => return Ok(false),
            Some(WatchState::Broken(failure)) if failure.is_forbidden() => return Ok(false),
            Some(WatchState::Broken(failure)) => {
                broken(format!("cannot watch {kind}s")).quoting(&failure.message)
            }
            Some(WatchState::Listing) => listing(kind),
            None if kind.is_on_demand() => {
                self.need(Need::Watch(WatchScope::on_demand(kind, namespace)));
                if !self.cache.has_room_for(namespace, self.wait.id.tenant()) {
                    return Ok(false);
                }
                listing(kind)
            }
            None if self.policy.is_caller() => {
                let name = match subscription {
                    Subscription::Object(key) => Some(key.name().into()),
                    _ => None,
                };
                self.need(Need::Watch(WatchScope {
                    name,
                    optional: true,
                    ..WatchScope::of(kind, Some(namespace))
                }));
                listing(kind)
            }
            None => return Ok(false),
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
