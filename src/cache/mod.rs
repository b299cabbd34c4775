//! What is known about the cluster, and what can be asked of it.
//!
//! Watches are the only source of objects. A cache can lag, so a run proves that it is current
//! before it concludes: by an uncached read that the watch then catches up with, or by a refresh.
//! Both are shared among all the waits that need them. Nothing here does I/O.

mod reads;
mod refreshes;
mod request;
mod watches;

use std::{
    collections::{BTreeMap, BTreeSet},
    num::NonZeroU32,
};

use jiff::Timestamp;

pub use crate::fair_queue::Lane;
pub use request::{Failure, Need, Reply, Request, Selection, Seq, Subscription};
pub use watches::{WatchEvent, WatchScope, WatchState};

use crate::{
    objects::{Key, Kind, Object, Version},
    time,
};
use reads::Reads;
use refreshes::Refreshes;
use watches::Watches;

/// What waits must look at again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// The object, or what is known of its freshness.
    Subscription(Subscription),
    /// The object came, went, or changed its labels or owner.
    Membership(Key),
    Everything,
}

#[derive(Debug)]
pub struct Cache {
    objects: BTreeMap<Key, Object>,
    watches: Watches,
    reads: Reads,
    refreshes: Refreshes,
    outbox: Outbox,
}

/// What the parts of the cache have in store for the driver.
#[derive(Debug, Default)]
struct Outbox {
    seq: Seq,
    changes: Vec<Change>,
    requests: Vec<Request>,
    /// When to have a subscription's waits ask again.
    alarms: BTreeSet<(Timestamp, Subscription)>,
}

impl Outbox {
    fn next_seq(&mut self) -> Seq {
        self.seq.0 += 1;
        self.seq
    }
}

impl Cache {
    /// A cache that watches nothing yet, and asks for at most `refresh_rate` refreshes a second.
    pub fn new(refresh_rate: NonZeroU32) -> Self {
        Self {
            objects: BTreeMap::new(),
            watches: Watches::default(),
            reads: Reads::default(),
            refreshes: Refreshes::new(refresh_rate),
            outbox: Outbox::default(),
        }
    }

    pub fn get(&self, key: &Key) -> Option<&Object> {
        self.objects.get(key)
    }

    /// Every object of a kind in a namespace, by name.
    pub fn all(&self, kind: Kind, namespace: &str) -> impl Iterator<Item = &Object> {
        let from = self.objects.range(Key::new(kind, namespace, "")..);
        from.take_while(move |(key, _)| key.kind() == kind && key.namespace() == namespace)
            .map(|(_, object)| object)
    }

    /// The state of the watch that covers a subscription, if one does.
    pub fn watch_state(&self, subscription: &Subscription) -> Option<&WatchState> {
        self.watches
            .covering(subscription)
            .map(|watched| &watched.state)
    }

    pub fn watches(&self) -> impl Iterator<Item = (&WatchScope, &WatchState)> {
        self.watches
            .iter()
            .map(|watched| (&watched.scope, &watched.state))
    }

    /// Every request that is made from now on is later than this.
    pub fn seq(&self) -> Seq {
        self.outbox.seq
    }

    /// Whether the cache is known to be at least as new as the cluster was at `since`.
    pub fn is_current(&self, subscription: &Subscription, since: Seq) -> bool {
        self.reads.confirmed(subscription) > since
            || matches!(subscription, Subscription::Object(key) if self.refreshed(key, since, false).is_some())
    }

    /// The version that answered a refresh which was requested after `since`.
    pub fn refreshed(&self, key: &Key, since: Seq, hard: bool) -> Option<Version> {
        self.refreshes.answered(key, since, hard)
    }

    /// What the last read of a [`Subscription::Unwatched`] found.
    pub fn fetched(&self, subscription: &Subscription) -> Option<&Object> {
        self.reads.fetched(subscription)
    }

    /// Why the last read failed, if it was asked for after `since`.
    pub fn read_failure(&self, subscription: &Subscription, since: Seq) -> Option<&Failure> {
        self.reads.failure(subscription, since)
    }

    pub fn refresh_failure(&self, key: &Key) -> Option<&Failure> {
        self.refreshes.failure(key)
    }

    /// Takes a need of a run, which repeats it at each change for as long as it stands. Needs in
    /// different lanes are served in turn.
    pub fn ask(&mut self, need: Need, lane: Lane, now: Timestamp) {
        match need {
            Need::Watch(scope) => {
                if self.watches.add(scope.clone()) {
                    self.outbox.requests.push(Request::Watch(scope));
                }
            }
            Need::Read {
                subscription,
                optional,
            } => self
                .reads
                .ask(subscription, optional, lane, now, &mut self.outbox),
            Need::Refresh { key, hard } => {
                if let Some(object) = self.objects.get(&key) {
                    self.refreshes
                        .ask(object, hard, lane, now, &mut self.outbox);
                }
            }
            Need::Remind(key, at) => {
                self.outbox.alarms.insert((at, Subscription::Object(key)));
            }
            Need::Nudge(key) => self.refreshes.nudge(key, lane, now, &mut self.outbox),
        }
    }

    /// Drops what was kept for a subscription that no wait follows any more.
    pub fn forget(&mut self, subscription: &Subscription) {
        self.reads.forget(subscription);
        if let Subscription::Object(key) = subscription {
            self.refreshes.forget(key);
        }
    }

    pub fn observe(&mut self, scope: &WatchScope, event: WatchEvent<Object>) {
        match event {
            WatchEvent::Listed(objects, version) => {
                let mut previous: BTreeMap<_, _> = self
                    .objects
                    .extract_if(.., |key, _| scope.holds(key))
                    .collect();
                for object in objects {
                    self.refreshes
                        .observe(previous.remove(&object.key).as_ref(), &object);
                    self.objects.insert(object.key.clone(), object);
                }
                previous.keys().for_each(|key| self.refreshes.forget(key));
                self.watches.advance(scope, version);
                self.watches.set_state(scope, WatchState::Live);
                self.outbox.changes.push(Change::Everything);
            }
            WatchEvent::Applied(object) => {
                let previous = self.objects.get(&object.key);
                let same_membership = previous.is_some_and(|previous| {
                    let (old, new) = (&previous.meta, &object.meta);
                    (&old.labels, &old.owner, old.deleting)
                        == (&new.labels, &new.owner, new.deleting)
                });
                self.refreshes.observe(previous, &object);
                self.note(scope, &object, !same_membership);
                self.objects.insert(object.key.clone(), object);
            }
            WatchEvent::Deleted(object) => {
                self.refreshes.forget(&object.key);
                self.note(scope, &object, true);
                self.objects.remove(&object.key);
            }
            WatchEvent::State(state) => {
                if self.watches.set_state(scope, state) {
                    self.outbox.changes.push(Change::Everything);
                }
            }
        }
        self.reads.catch_up(&self.watches, &mut self.outbox);
    }

    fn note(&mut self, scope: &WatchScope, object: &Object, membership: bool) {
        self.watches.advance(scope, object.meta.version);
        self.outbox
            .changes
            .push(Change::Subscription(Subscription::Object(
                object.key.clone(),
            )));
        if membership {
            self.outbox
                .changes
                .push(Change::Membership(object.key.clone()));
        }
    }

    /// Takes the outcome of a request from [`Self::take_requests`].
    pub fn answer(&mut self, request: &Request, result: Result<Reply, Failure>, now: Timestamp) {
        match request {
            Request::Read {
                subscription,
                asked,
                ..
            } => {
                let cached = matches!(subscription, Subscription::Object(key) if self.objects.contains_key(key));
                self.reads
                    .answer(subscription, *asked, result, cached, now, &mut self.outbox);
                self.reads.catch_up(&self.watches, &mut self.outbox);
            }
            Request::Refresh {
                key,
                version,
                asked,
                ..
            } => {
                let Some(object) = self.objects.get(key) else {
                    return;
                };
                let subscription = Subscription::Object(key.clone());
                // The cache is behind. A read finds out whether its watch has stalled.
                if result.as_ref().is_err_and(Failure::is_conflict)
                    && object.meta.version == *version
                {
                    self.reads.ask(
                        subscription.clone(),
                        false,
                        Lane::default(),
                        now,
                        &mut self.outbox,
                    );
                }
                self.refreshes.answer(object, *asked, *version, result, now);
                self.outbox.changes.push(Change::Subscription(subscription));
            }
            Request::Watch(_)
            | Request::Reconnect
            | Request::Nudge { .. }
            | Request::Sync { .. } => {}
        }
    }

    /// What waits must look at again by now.
    pub fn take_changes(&mut self, now: Timestamp) -> Vec<Change> {
        while self.outbox.alarms.first().is_some_and(|(at, _)| *at <= now) {
            let due = self.outbox.alarms.pop_first();
            self.outbox
                .changes
                .extend(due.map(|(_, subscription)| Change::Subscription(subscription)));
        }
        std::mem::take(&mut self.outbox.changes)
    }

    /// The requests to make now.
    pub fn take_requests(&mut self, now: Timestamp) -> Vec<Request> {
        self.reads.dispatch(&mut self.outbox);
        self.refreshes
            .dispatch(&self.objects, now, &mut self.outbox);
        std::mem::take(&mut self.outbox.requests)
    }

    /// When changes or requests next fall due by themselves.
    pub fn next_alarm(&self) -> Option<Timestamp> {
        time::earliest(
            self.outbox.alarms.first().map(|(at, _)| *at),
            self.refreshes.next_slot(),
        )
    }
}
