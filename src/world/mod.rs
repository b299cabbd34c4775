//! What is known about the cluster, and what can be asked of it.
//!
//! Watches are the only source of objects. A cache can lag, so a run proves that it is current
//! before it concludes: by an uncached read that the watch then catches up with, or by a refresh.
//! Both are shared among all the waits that need them. Nothing here does I/O.

mod feed;
mod reads;
mod refreshes;
mod request;

use std::{
    collections::{BTreeMap, BTreeSet},
    num::NonZeroU32,
};

use jiff::Timestamp;

pub use crate::fair_queue::Lane;
pub use feed::{Feed, FeedEvent, FeedState};
pub use request::{Ask, Failure, Moment, Reply, Request, Selection, Topic};

use crate::{
    argo::{Key, Kind, Object, Version},
    time,
};
use feed::Feeds;
use reads::Reads;
use refreshes::Refreshes;

/// What waits must look at again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// The object, or what is known of its freshness.
    Topic(Topic),
    /// The object came, went, or changed its labels or owner.
    Membership(Key),
    Everything,
}

#[derive(Debug)]
pub struct World {
    objects: BTreeMap<Key, Object>,
    feeds: Feeds,
    reads: Reads,
    refreshes: Refreshes,
    agenda: Agenda,
}

/// What the parts of the world have in store for the driver.
#[derive(Debug, Default)]
struct Agenda {
    moment: Moment,
    changes: Vec<Change>,
    requests: Vec<Request>,
    /// When to have a topic's waits ask again.
    alarms: BTreeSet<(Timestamp, Topic)>,
}

impl Agenda {
    fn next_moment(&mut self) -> Moment {
        self.moment.0 += 1;
        self.moment
    }
}

impl World {
    /// A world that watches nothing yet, and asks for at most `refresh_rate` refreshes a second.
    pub fn new(refresh_rate: NonZeroU32) -> Self {
        Self {
            objects: BTreeMap::new(),
            feeds: Feeds::default(),
            reads: Reads::default(),
            refreshes: Refreshes::new(refresh_rate),
            agenda: Agenda::default(),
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

    /// The state of the watch that covers a topic, if one does.
    pub fn feed_state(&self, topic: &Topic) -> Option<&FeedState> {
        self.feeds.covering(topic).map(|watched| &watched.state)
    }

    pub fn feeds(&self) -> impl Iterator<Item = (&Feed, &FeedState)> {
        self.feeds
            .iter()
            .map(|watched| (&watched.feed, &watched.state))
    }

    /// Every request that is made from now on is later than this.
    pub fn moment(&self) -> Moment {
        self.agenda.moment
    }

    /// Whether the cache is known to be at least as new as the cluster was at `since`.
    pub fn is_current(&self, topic: &Topic, since: Moment) -> bool {
        self.reads.confirmed(topic) > since
            || matches!(topic, Topic::Object(key) if self.refreshed(key, since, false).is_some())
    }

    /// The version that answered a refresh which was requested after `since`.
    pub fn refreshed(&self, key: &Key, since: Moment, hard: bool) -> Option<Version> {
        self.refreshes.answered(key, since, hard)
    }

    /// What the last read of a [`Topic::Unwatched`] found.
    pub fn fetched(&self, topic: &Topic) -> Option<&Object> {
        self.reads.fetched(topic)
    }

    /// Why the last read failed, if it was asked for after `since`.
    pub fn read_failure(&self, topic: &Topic, since: Moment) -> Option<&Failure> {
        self.reads.failure(topic, since)
    }

    pub fn refresh_failure(&self, key: &Key) -> Option<&Failure> {
        self.refreshes.failure(key)
    }

    /// Takes a wish of a run, which repeats it whenever the topic changes for as long as it stands.
    /// Wishes in different lanes are served in turn.
    pub fn ask(&mut self, ask: Ask, lane: Lane, now: Timestamp) {
        match ask {
            Ask::Watch(feed) => {
                if self.feeds.add(feed.clone()) {
                    self.agenda.requests.push(Request::Watch(feed));
                }
            }
            Ask::Read(topic) => self.reads.ask(topic, lane, now, &mut self.agenda),
            Ask::Refresh { key, hard } => {
                if let Some(object) = self.objects.get(&key) {
                    self.refreshes
                        .ask(object, hard, lane, now, &mut self.agenda);
                }
            }
            Ask::Remind(key, at) => {
                self.agenda.alarms.insert((at, Topic::Object(key)));
            }
            Ask::Nudge(key) => self.refreshes.nudge(key, lane, now, &mut self.agenda),
        }
    }

    /// Drops what was kept for a topic that no wait follows any more.
    pub fn forget(&mut self, topic: &Topic) {
        self.reads.forget(topic);
        if let Topic::Object(key) = topic {
            self.refreshes.forget(key);
        }
    }

    pub fn observe(&mut self, feed: &Feed, event: FeedEvent<Object>) {
        match event {
            FeedEvent::Listed(objects, version) => {
                let mut previous: BTreeMap<_, _> = self
                    .objects
                    .extract_if(.., |key, _| feed.holds(key))
                    .collect();
                for object in objects {
                    self.refreshes
                        .observe(previous.remove(&object.key).as_ref(), &object);
                    self.objects.insert(object.key.clone(), object);
                }
                previous.keys().for_each(|key| self.refreshes.forget(key));
                self.feeds.advance(feed, version);
                self.feeds.set_state(feed, FeedState::Live);
                self.agenda.changes.push(Change::Everything);
            }
            FeedEvent::Applied(object) => {
                let previous = self.objects.get(&object.key);
                let same_membership = previous.is_some_and(|previous| {
                    let (old, new) = (&previous.meta, &object.meta);
                    (&old.labels, &old.owner, old.deleting)
                        == (&new.labels, &new.owner, new.deleting)
                });
                self.refreshes.observe(previous, &object);
                self.note(feed, &object, !same_membership);
                self.objects.insert(object.key.clone(), object);
            }
            FeedEvent::Deleted(object) => {
                self.refreshes.forget(&object.key);
                self.note(feed, &object, true);
                self.objects.remove(&object.key);
            }
            FeedEvent::State(state) => {
                if self.feeds.set_state(feed, state) {
                    self.agenda.changes.push(Change::Everything);
                }
            }
        }
        self.reads.catch_up(&self.feeds, &mut self.agenda);
    }

    fn note(&mut self, feed: &Feed, object: &Object, membership: bool) {
        self.feeds.advance(feed, object.meta.version);
        self.agenda
            .changes
            .push(Change::Topic(Topic::Object(object.key.clone())));
        if membership {
            self.agenda
                .changes
                .push(Change::Membership(object.key.clone()));
        }
    }

    /// Takes the outcome of a request from [`Self::take_requests`].
    pub fn answer(&mut self, request: &Request, result: Result<Reply, Failure>, now: Timestamp) {
        match request {
            Request::Read { topic, asked } => {
                let cached = matches!(topic, Topic::Object(key) if self.objects.contains_key(key));
                self.reads
                    .answer(topic, *asked, result, cached, now, &mut self.agenda);
                self.reads.catch_up(&self.feeds, &mut self.agenda);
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
                let topic = Topic::Object(key.clone());
                // The cache is behind. A read finds out whether its watch has stalled.
                if result.as_ref().is_err_and(Failure::is_conflict)
                    && object.meta.version == *version
                {
                    self.reads
                        .ask(topic.clone(), Lane::default(), now, &mut self.agenda);
                }
                self.refreshes.answer(object, *asked, *version, result, now);
                self.agenda.changes.push(Change::Topic(topic));
            }
            Request::Watch(_)
            | Request::Reconnect
            | Request::Nudge { .. }
            | Request::Sync { .. } => {}
        }
    }

    /// What waits must look at again by now.
    pub fn take_changes(&mut self, now: Timestamp) -> Vec<Change> {
        while self.agenda.alarms.first().is_some_and(|(at, _)| *at <= now) {
            let due = self.agenda.alarms.pop_first();
            self.agenda
                .changes
                .extend(due.map(|(_, topic)| Change::Topic(topic)));
        }
        std::mem::take(&mut self.agenda.changes)
    }

    /// The requests to make now.
    pub fn take_requests(&mut self, now: Timestamp) -> Vec<Request> {
        self.reads.dispatch(&mut self.agenda);
        self.refreshes
            .dispatch(&self.objects, now, &mut self.agenda);
        std::mem::take(&mut self.agenda.requests)
    }

    /// When changes or requests next fall due by themselves.
    pub fn next_alarm(&self) -> Option<Timestamp> {
        time::earliest(
            self.agenda.alarms.first().map(|(at, _)| *at),
            self.refreshes.next_slot(),
        )
    }
}
