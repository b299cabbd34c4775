//! Uncached reads, which prove that the cache has caught up with the cluster.

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;

use super::{Agenda, Change, Failure, Moment, Reply, Request, Topic, feed::Feeds};
use crate::{
    argo::{Object, Version},
    fair_queue::{FairQueue, Lane},
    time,
};

const MAX_IN_FLIGHT: usize = 8;
/// A watch that takes longer than this to deliver a version that exists is taken to have stalled.
const LONGEST_LAG: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
pub(super) struct Reads {
    topics: HashMap<Topic, Read>,
    queue: FairQueue<Topic>,
    in_flight: usize,
    /// Answered reads whose version the watch has yet to reach.
    lagging: HashMap<Topic, (Moment, Version)>,
}

#[derive(Debug, Default)]
struct Read {
    /// The cache is at least as new as the cluster was at this moment.
    confirmed: Moment,
    /// Queued or in flight.
    under_way: bool,
    hold_until: Option<Timestamp>,
    failures: u32,
    /// The last read's, with when it was asked.
    failure: Option<(Moment, Failure)>,
    fetched: Option<Box<Object>>,
}

impl Reads {
    pub fn confirmed(&self, topic: &Topic) -> Moment {
        self.topics
            .get(topic)
            .map(|read| read.confirmed)
            .unwrap_or_default()
    }

    pub fn fetched(&self, topic: &Topic) -> Option<&Object> {
        self.topics.get(topic)?.fetched.as_deref()
    }

    pub fn failure(&self, topic: &Topic, since: Moment) -> Option<&Failure> {
        let (asked, failure) = self.topics.get(topic)?.failure.as_ref()?;
        (*asked > since).then_some(failure)
    }

    pub fn forget(&mut self, topic: &Topic) {
        self.topics.remove(topic);
        self.lagging.remove(topic);
    }

    pub fn ask(&mut self, topic: Topic, lane: Lane, now: Timestamp, agenda: &mut Agenda) {
        let read = self.topics.entry(topic.clone()).or_default();
        if read.under_way {
            return;
        }
        if let Some(until) = read.hold_until.filter(|until| now < *until) {
            agenda.alarms.insert((until, topic));
            return;
        }
        if self.lagging.remove(&topic).is_some() {
            agenda.requests.push(Request::Reconnect);
        }
        read.under_way = true;
        self.queue.push(lane, topic);
    }

    pub fn dispatch(&mut self, agenda: &mut Agenda) {
        while self.in_flight < MAX_IN_FLIGHT
            && let Some(topic) = self.queue.pop()
        {
            if self.topics.contains_key(&topic) {
                self.in_flight += 1;
                let asked = agenda.next_moment();
                agenda.requests.push(Request::Read { topic, asked });
            }
        }
    }

    pub fn answer(
        &mut self,
        topic: &Topic,
        asked: Moment,
        result: Result<Reply, Failure>,
        cached: bool,
        now: Timestamp,
        agenda: &mut Agenda,
    ) {
        self.in_flight = self.in_flight.saturating_sub(1);
        let Some(read) = self.topics.get_mut(topic) else {
            return;
        };
        read.under_way = false;
        read.failure = result
            .as_ref()
            .err()
            .map(|failure| (asked, failure.clone()));
        match result {
            Ok(Reply::Version(version)) => {
                read.hold_until = Some(time::after(now, LONGEST_LAG));
                self.lagging.insert(topic.clone(), (asked, version));
            }
            Ok(Reply::Object(object)) => read.confirm(asked, Some(object)),
            Ok(Reply::Absent) if !cached => read.confirm(asked, None),
            // An absence has no version to catch up with, so a cache that differs is asked again.
            Ok(Reply::Absent) | Err(_) => {
                read.failures += 1;
                read.hold_until = Some(time::after(now, time::backoff(read.failures)));
            }
        }
        agenda.changes.push(Change::Topic(topic.clone()));
    }

    pub fn catch_up(&mut self, feeds: &Feeds, agenda: &mut Agenda) {
        let reached = |topic: &Topic, (_, version): &mut (Moment, Version)| {
            feeds
                .covering(topic)
                .is_some_and(|watched| watched.version >= *version)
        };
        for (topic, (asked, _)) in self.lagging.extract_if(reached) {
            if let Some(read) = self.topics.get_mut(&topic) {
                read.confirm(asked, None);
            }
            agenda.changes.push(Change::Topic(topic));
        }
    }
}

impl Read {
    fn confirm(&mut self, asked: Moment, fetched: Option<Box<Object>>) {
        *self = Self {
            confirmed: self.confirmed.max(asked),
            fetched,
            ..Self::default()
        };
    }
}
