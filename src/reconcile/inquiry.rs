//! A step's access to the cache, which turns what is not known yet into asks.

use std::ops::Deref;

use jiff::Timestamp;

use super::{Actions, Authority, Context};
use crate::{
    cache::{Need, Seq, Subscription, WatchScope, WatchState},
    crd::{ApplicationWaitSpec, Reason, Target},
    objects::Kind,
    time,
    verdict::{Check, Verdict},
};

pub(super) struct Inquiry<'a> {
    cx: Context<'a>,
    pub spec: &'a ApplicationWaitSpec,
    pub deadline: Option<Timestamp>,
    read_floor: Seq,
    pub actions: Actions,
}

impl<'a> Deref for Inquiry<'a> {
    type Target = Context<'a>;

    fn deref(&self) -> &Context<'a> {
        &self.cx
    }
}

impl<'a> Inquiry<'a> {
    pub fn new(
        cx: Context<'a>,
        spec: &'a ApplicationWaitSpec,
        started_at: Option<Timestamp>,
        read_floor: Seq,
    ) -> Self {
        Self {
            cx,
            spec,
            deadline: started_at
                .zip(spec.time_limit())
                .map(|(start, limit)| time::after(start, limit.get())),
            read_floor,
            actions: Actions::default(),
        }
    }

    pub fn is_overdue(&self) -> bool {
        self.deadline.is_some_and(|deadline| self.now >= deadline)
    }

    pub fn namespace_of(&self, target: &Target<'a>) -> &'a str {
        self.cx.policy.namespace_of(self.cx.wait, target)
    }

    pub fn ask(&mut self, ask: Need) {
        self.actions.asks.push(ask);
    }

    pub fn wake_at(&mut self, at: Timestamp) {
        self.actions.wake_at = time::earliest(self.actions.wake_at, Some(at));
    }

    /// Follows a subscription, and requires its watch to be live.
    ///
    /// While it is not, `read_since` moves along, so that the cache must prove itself again after.
    pub fn require_watch(&mut self, subscription: &Subscription, read_since: &mut Seq) -> Check {
        self.actions.follows.push(subscription.clone());
        let (kind, namespace) = subscription.scope();
        let listing = || Verdict::unsure(Reason::Observing, format!("listing {kind}s"));
        let verdict = match self.cx.cache.watch_state(subscription) {
            Some(WatchState::Live) => return Ok(()),
            Some(WatchState::Listing) => listing(),
            Some(WatchState::NotInstalled) => {
                let product = if kind == Kind::Rollout {
                    "Argo Rollouts"
                } else {
                    "Argo CD"
                };
                Verdict::faulty(
                    Reason::NotInstalled,
                    format!("this cluster has no {kind} CRD; install {product}"),
                )
            }
            Some(WatchState::Broken(failure)) => {
                let remedy = if failure.is_forbidden() {
                    "; allow get, list and watch on them"
                } else {
                    ""
                };
                Verdict::blocked(
                    Reason::CannotObserve,
                    format!("cannot watch {kind}s{remedy}: {failure}"),
                )
            }
            None if matches!(self.policy.authority, Authority::Caller) => {
                self.ask(Need::Watch(WatchScope::of(kind, Some(namespace))));
                listing()
            }
            None => Verdict::blocked(
                Reason::CannotObserve,
                format!("the controller does not watch namespace {namespace}"),
            ),
        };
        *read_since = self.cache.seq();
        Err(verdict)
    }

    pub fn is_current(&self, subscription: &Subscription, since: Seq) -> bool {
        self.cache
            .is_current(subscription, since.max(self.read_floor))
    }

    /// Requires what is known of a subscription to be at least as new as `since`, and asks for a read if not.
    pub fn require_current(&mut self, subscription: &Subscription, since: Seq) -> Check {
        self.actions.follows.push(subscription.clone());
        if self.is_current(subscription, since) {
            return Ok(());
        }
        self.ask(Need::Read(subscription.clone()));
        let (kind, _) = subscription.scope();
        Err(
            match self
                .cache
                .read_failure(subscription, since.max(self.read_floor))
            {
                Some(failure) => Verdict::unsure(
                    Reason::CannotObserve,
                    format!("cannot read {kind}s: {failure}"),
                ),
                None => Verdict::unsure(
                    Reason::Observing,
                    format!("checking that the watch of {kind}s is up to date"),
                ),
            },
        )
    }
}
