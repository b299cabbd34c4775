//! What one pass can see, and the actions that it has gathered so far.

use std::ops::Deref;

use jiff::Timestamp;

use super::{Actions, Inputs};
use crate::{
    cache::{Need, Seq, Subscription},
    crd::{ApplicationWaitSpec, Target},
    time,
};

pub(super) struct Context<'a> {
    inputs: Inputs<'a>,
    pub spec: &'a ApplicationWaitSpec,
    pub deadline: Option<Timestamp>,
    pub read_floor: Seq,
    pub actions: Actions,
}

impl<'a> Deref for Context<'a> {
    type Target = Inputs<'a>;

    fn deref(&self) -> &Inputs<'a> {
        &self.inputs
    }
}

impl<'a> Context<'a> {
    pub fn new(
        inputs: Inputs<'a>,
        spec: &'a ApplicationWaitSpec,
        started_at: Option<Timestamp>,
        read_floor: Seq,
    ) -> Self {
        Self {
            inputs,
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

    pub fn namespace_of<'t>(&self, target: &Target<'t>) -> &'t str
    where
        'a: 't,
    {
        self.inputs.policy.namespace_of(self.inputs.wait, target)
    }

    pub fn may_read(&self, namespace: &str) -> bool {
        self.policy.require_readable(self.wait, namespace).is_ok()
    }

    pub fn follow(&mut self, subscription: &Subscription) {
        self.actions.follows.push(subscription.clone());
    }

    pub fn need(&mut self, need: Need) {
        self.actions.needs.push(need);
    }

    pub fn wake_at(&mut self, at: Timestamp) {
        self.actions.wake_at = time::earliest(self.actions.wake_at, Some(at));
    }
}
