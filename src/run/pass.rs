//! What one pass over a wait is given, and what it gathers.

use jiff::Timestamp;

use super::overflow::Limit;
use crate::{
    api::ApplicationWaitStatus,
    cache::{Need, Request, Subscription},
    judge::Plan,
    ledger::{Order, Writes},
    proof::{Snapshot, Wants},
    time,
    wait::Wait,
};

/// All that a pass may look at.
#[derive(Clone, Copy)]
pub(crate) struct Inputs<'a> {
    pub wait: &'a Wait,
    /// The status as the cluster holds it. An action is requested only once its intent is in here.
    pub stored: &'a ApplicationWaitStatus,
    pub snapshot: Snapshot<'a>,
    /// How many members of selectors and trees all open runs may hold.
    pub max_members: usize,
    /// All open runs together are over this limit, and this run is the one to give way.
    pub evicted_by: Option<Limit>,
}

/// What a pass wants done.
#[derive(Debug, Default)]
pub struct Actions {
    /// Their changes concern this run from now on.
    pub follows: Vec<Subscription>,
    /// Watches that it has no more use for.
    pub unfollows: Vec<Subscription>,
    pub needs: Vec<Need>,
    pub orders: Vec<Order>,
    /// Writes whose effect the watch will show, so that they need no answer.
    pub requests: Vec<Request>,
    pub wake_at: Option<Timestamp>,
    /// Absent if the pass gave no verdict.
    pub status_kind: Option<StatusKind>,
}

/// What the writer of a status must know about it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StatusKind {
    #[default]
    Ordinary,
    /// It is about to change again, and often back to what is stored.
    Transient,
    /// A timeout, which is taken back if it turns out to have been decided in an outage.
    Timeout,
}

impl Actions {
    pub(super) fn wake_at(&mut self, at: Timestamp) {
        self.wake_at = time::earliest(self.wake_at, Some(at));
    }

    pub(super) fn want(&mut self, wants: Wants) {
        self.follows.extend(wants.follows);
        self.needs.extend(wants.needs);
    }

    pub(super) fn write(&mut self, writes: Writes) {
        self.orders.extend(writes.orders);
        self.requests.extend(writes.requests);
        self.wake_at = time::earliest(self.wake_at, writes.wake_at);
    }
}

/// One pass over an open run.
pub(super) struct Pass<'a, K> {
    pub plan: Plan<'a>,
    pub stored: &'a ApplicationWaitStatus,
    pub snapshot: Snapshot<'a>,
    pub kinds: &'a mut K,
    pub actions: Actions,
}
