//! A step's access to the world, which turns what is not known yet into asks.

use std::ops::Deref;

use jiff::Timestamp;

use super::{Actions, Authority, Context};
use crate::{
    api::{ApplicationWaitSpec, Reason, Target},
    argo::Kind,
    time,
    verdict::{Check, Verdict},
    world::{Ask, Feed, FeedState, Moment, Topic},
};

pub(super) struct Inquiry<'a> {
    cx: Context<'a>,
    pub spec: &'a ApplicationWaitSpec,
    pub deadline: Option<Timestamp>,
    read_floor: Moment,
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
        read_floor: Moment,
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

    pub fn ask(&mut self, ask: Ask) {
        self.actions.asks.push(ask);
    }

    pub fn wake_at(&mut self, at: Timestamp) {
        self.actions.wake_at = time::earliest(self.actions.wake_at, Some(at));
    }

    /// Follows a topic, and requires its watch to be live.
    ///
    /// While it is not, `read_since` moves along, so that the cache must prove itself again after.
    pub fn require_watch(&mut self, topic: &Topic, read_since: &mut Moment) -> Check {
        self.actions.follows.push(topic.clone());
        let (kind, namespace) = topic.scope();
        let listing = || Verdict::unsure(Reason::Observing, format!("listing {kind}s"));
        let verdict = match self.cx.world.feed_state(topic) {
            Some(FeedState::Live) => return Ok(()),
            Some(FeedState::Listing) => listing(),
            Some(FeedState::NotInstalled) => {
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
            Some(FeedState::Broken(failure)) => {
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
                self.ask(Ask::Watch(Feed::of(kind, Some(namespace))));
                listing()
            }
            None => Verdict::blocked(
                Reason::CannotObserve,
                format!("the controller does not watch namespace {namespace}"),
            ),
        };
        *read_since = self.world.moment();
        Err(verdict)
    }

    pub fn is_current(&self, topic: &Topic, since: Moment) -> bool {
        self.world.is_current(topic, since.max(self.read_floor))
    }

    /// Requires what is known of a topic to be at least as new as `since`, and asks for a read if not.
    pub fn require_current(&mut self, topic: &Topic, since: Moment) -> Check {
        self.actions.follows.push(topic.clone());
        if self.is_current(topic, since) {
            return Ok(());
        }
        self.ask(Ask::Read(topic.clone()));
        let (kind, _) = topic.scope();
        Err(
            match self.world.read_failure(topic, since.max(self.read_floor)) {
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
