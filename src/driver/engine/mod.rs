//! The loop's decisions, with no I/O: events go in, and commands come out.
//!
//! A wait is stepped on every event that concerns it, so no brief state is missed. Its status is
//! stored behind that, one guarded write at a time.

mod load;
mod restore;

use std::{
    collections::{BTreeMap, BTreeSet},
    num::NonZeroU32,
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;

use super::{
    index::Index,
    store::Urgency,
    waits::{Delivery, Entry, Waits},
};
use crate::{
    cache::{
        Cache, Change, Failure, Need, Reply, Request, Subscription, WatchEvent, WatchScope,
        WatchState,
    },
    crd::ApplicationWaitStatus as Status,
    fair_queue::{FairQueue, Lane},
    objects::{Object, Str, Version, fingerprint},
    reconcile::{self, Inputs, Policy, StatusKind, SyncOrder, WaitId},
    time,
};
use load::Load;

/// The API server's write rate is at its best around here.
const MAX_WRITES_IN_FLIGHT: usize = 16;

#[derive(Clone, Debug)]
pub struct Settings {
    pub policy: Policy,
    /// The watches to start with.
    pub watches: Vec<WatchScope>,
    /// Refreshes a second, over all waits.
    pub refresh_rate: NonZeroU32,
    /// The least time between two stores of one wait, unless the second decides something.
    pub store_interval: Duration,
    pub limits: Limits,
}

/// What keeps the engine's memory in step with the number of objects and waits.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// How many members of selectors and trees all open runs may hold. Each has proofs of its own.
    pub members: usize,
    /// How many waits are kept as structs. The others are compressed.
    pub unpacked_waits: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            members: 100_000,
            unpacked_waits: 256,
        }
    }
}

#[derive(Debug)]
pub enum Input {
    /// From the watch of waits in one namespace, or in all.
    Waits(Option<Str>, WatchEvent<Delivery>),
    Objects(WatchScope, WatchEvent<Object>),
    Answer(Command, Result<Reply, Failure>),
    /// Whether this process may act. A standby keeps its caches warm and steps nothing.
    Leading(bool),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Request(Request),
    Sync(WaitId, SyncOrder),
    /// Replaces the status of this version of the wait. The conditions are still to be added.
    Store {
        id: WaitId,
        version: Version,
        status: Arc<Status>,
    },
    /// Deletes this version of the wait.
    Delete {
        id: WaitId,
        version: Version,
    },
}

/// A status that this process has stored, beside the one that it replaced.
#[derive(Clone, Debug)]
pub struct Stored {
    pub id: WaitId,
    pub uid: Str,
    pub old: Arc<Status>,
    pub new: Arc<Status>,
}

#[derive(Debug)]
pub struct Engine {
    policy: Policy,
    store_interval: Duration,
    refresh_rate: NonZeroU32,
    cache: Cache,
    waits: Waits,
    wait_watches: BTreeMap<Option<Str>, WatchState>,
    /// The newest version that each of those has told of.
    reached: BTreeMap<Option<Str>, Version>,
    /// The watches of waits whose next list is the first since a restore of etcd.
    restored: BTreeSet<Option<Str>>,
    has_started_over: bool,
    leading: bool,
    index: Index,
    timers: BTreeSet<(Timestamp, WaitId)>,
    /// Verdicts and sync intents go ahead of progress reports. In each, namespaces take turns.
    decisive_writes: FairQueue<WaitId>,
    routine_writes: FairQueue<WaitId>,
    writes_in_flight: usize,
    load: Load,
    max_members: usize,
    commands: Vec<Command>,
    stored: Vec<Stored>,
}

/// What is new about a wait that its watch has delivered.
enum News {
    None,
    Version,
    Spec,
}

impl Engine {
    pub fn new(settings: Settings, now: Timestamp) -> Self {
        let mut cache = Cache::new(settings.refresh_rate);
        for scope in settings.watches {
            cache.ask(Need::Watch(scope), Lane::default(), now);
        }
        Self {
            policy: settings.policy,
            store_interval: settings.store_interval,
            refresh_rate: settings.refresh_rate,
            cache,
            waits: Waits::new(settings.limits.unpacked_waits),
            wait_watches: BTreeMap::new(),
            reached: BTreeMap::new(),
            restored: BTreeSet::new(),
            has_started_over: false,
            leading: false,
            index: Index::default(),
            timers: BTreeSet::new(),
            decisive_writes: FairQueue::default(),
            routine_writes: FairQueue::default(),
            writes_in_flight: 0,
            load: Load::default(),
            max_members: settings.limits.members,
            commands: Vec::new(),
            stored: Vec::new(),
        }
    }

    pub fn handle(&mut self, input: Input, now: Timestamp) {
        match input {
            Input::Waits(scope, event) => self.observe_waits(scope, event, now),
            Input::Objects(scope, event) => self.cache.observe(&scope, event, now),
            Input::Answer(command, result) => self.answer(command, result, now),
            Input::Leading(leading) => {
                if std::mem::replace(&mut self.leading, leading) != leading {
                    self.resume(None, now);
                }
            }
        }
        if self.cache.is_rewound() {
            self.start_over(now);
        }
        self.spread_changes(now);
    }

    /// Runs what has fallen due, and returns the commands to carry out. Each needs an
    /// [`Input::Answer`], except [`Request::Watch`], [`Request::Unwatch`] and [`Request::Reconnect`].
    pub fn poll(&mut self, now: Timestamp) -> Vec<Command> {
        self.spread_changes(now);
        let due: Vec<_> = self
            .timers
            .iter()
            .take_while(|(at, _)| *at <= now)
            .cloned()
            .collect();
        for timer in due {
            self.timers.remove(&timer);
            self.step(&timer.1, None, now);
        }
        while self.writes_in_flight < MAX_WRITES_IN_FLIGHT
            && let Some(id) = self
                .decisive_writes
                .pop()
                .or_else(|| self.routine_writes.pop())
        {
            let active = self.is_active(&id);
            let command = self
                .waits
                .get_mut(&id)
                .and_then(|entry| entry.store.dequeue(&entry.wait, active, now));
            self.writes_in_flight += usize::from(command.is_some());
            self.commands.extend(command);
        }
        let leading = self.leading;
        let requests = self.cache.take_requests(now).into_iter();
        let (allowed, withheld): (Vec<_>, Vec<_>) =
            requests.partition(|request| leading || !request.writes());
        for request in withheld {
            self.cache.answer(
                &request,
                Err(Failure::new(None, "this process does not lead")),
                now,
            );
        }
        self.commands
            .extend(allowed.into_iter().map(Command::Request));
        std::mem::take(&mut self.commands)
    }

    /// When to [`poll`](Self::poll) next, if no input comes first.
    pub fn next_wake(&self) -> Option<Timestamp> {
        time::earliest(
            self.timers.first().map(|(at, _)| *at),
            self.cache.next_alarm(),
        )
    }

    /// The statuses stored since the last call.
    pub fn take_stored(&mut self) -> Vec<Stored> {
        std::mem::take(&mut self.stored)
    }

    pub fn open_runs(&self) -> usize {
        self.load.runs
    }

    /// A wait is stepped only while its own watch is live, since its spec may have changed unseen.
    fn is_active(&self, id: &WaitId) -> bool {
        let mut watches = self.wait_watches.iter();
        self.leading
            && watches
                .any(|(scope, state)| covers(scope.as_ref(), id) && *state == WatchState::Live)
    }

    fn ids_in(&self, scope: Option<&Str>) -> Vec<WaitId> {
        self.waits
            .ids()
            .filter(|id| covers(scope, id))
            .cloned()
            .collect()
    }

    fn observe_waits(&mut self, scope: Option<Str>, event: WatchEvent<Delivery>, now: Timestamp) {
        if let WatchEvent::Applied(told) | WatchEvent::Deleted(told) = &event {
            self.reached.insert(scope.clone(), told.version());
        }
        let state = match event {
            WatchEvent::Applied(applied) => {
                let id = applied.id().clone();
                return match self.upsert(applied, now) {
                    News::None => {}
                    News::Version => self.step(&id, None, now),
                    News::Spec => self.step(&id, Some(&Change::Everything), now),
                };
            }
            WatchEvent::Deleted(deleted) => return drop(self.remove(deleted.id())),
            WatchEvent::Rewound => return self.start_over(now),
            WatchEvent::Listed(listed, version) => {
                let is_restored = self.restored.remove(&scope);
                if !is_restored && (listed.iter()).any(|it| self.has_gone_back(it, &scope, version))
                {
                    return self.start_over(now);
                }
                self.reached.insert(scope.clone(), version);
                let present: BTreeSet<_> =
                    listed.iter().map(|listed| listed.id().clone()).collect();
                for id in self
                    .ids_in(scope.as_ref())
                    .iter()
                    .filter(|id| !present.contains(id))
                {
                    self.remove(id);
                }
                for listed in listed {
                    if is_restored {
                        self.restore(listed, now);
                    } else {
                        self.upsert(listed, now);
                    }
                }
                WatchState::Live
            }
            WatchEvent::State(state) => state,
        };
        self.wait_watches.insert(scope.clone(), state);
        self.resume(scope.as_ref(), now);
    }

    fn upsert(&mut self, delivery: Delivery, now: Timestamp) -> News {
        match self.waits.identity(delivery.id()) {
            Some((uid, version)) if uid == delivery.uid() && delivery.version() <= version => {
                return News::None;
            }
            Some((uid, _)) if uid != delivery.uid() => drop(self.remove(delivery.id())),
            _ => {}
        }
        let Some(entry) = self.waits.get_mut(delivery.id()) else {
            self.waits.insert(delivery);
            return News::Spec;
        };
        let (wait, status) = delivery.into_parts();
        if !entry.store.has_sent(&status) && reconcile::is_restored(entry.store.stored(), &status) {
            self.restore((wait, status).into(), now);
            return News::Spec;
        }
        let edited =
            (wait.generation, wait.has_health) != (entry.wait.generation, entry.wait.has_health);
        // The indexes share the old id.
        let id = std::mem::replace(&mut entry.wait, wait).id;
        entry.wait.id = id;
        if !entry.store.observe(status, &entry.wait, &mut self.stored) {
            // Another process has written. Its status stands, and the run carries on from there.
            self.load
                .remove(&entry.wait.id, entry.run.take().as_deref());
        }
        if edited { News::Spec } else { News::Version }
    }

    fn remove(&mut self, id: &WaitId) -> Option<Box<Entry>> {
        let mut entry = self.waits.remove(id)?;
        self.load.remove(id, entry.run.as_deref());
        let follows = std::mem::take(&mut entry.follows);
        self.index.unfollow(id, follows, &mut self.cache);
        entry.timer.map(|at| self.timers.remove(&(at, id.clone())));
        Some(entry)
    }

    /// Picks up waits that were not stepped for a while.
    fn resume(&mut self, scope: Option<&Str>, now: Timestamp) {
        for id in self.ids_in(scope) {
            if self.is_active(&id)
                && let Some(entry) = self.waits.get_mut(&id)
            {
                entry.store.reopen();
                entry
                    .run
                    .iter_mut()
                    .for_each(|run| run.resume(&self.cache, now));
                self.step(&id, Some(&Change::Everything), now);
            }
        }
    }

    fn answer(&mut self, command: Command, result: Result<Reply, Failure>, now: Timestamp) {
        match command {
            Command::Request(request) => self.cache.answer(&request, result, now),
            Command::Sync(id, order) => {
                if let Some(run) = self.waits.get_mut(&id).and_then(|entry| entry.run.as_mut()) {
                    run.sync_answered(&order, result.map(drop), now);
                    self.step(&id, None, now);
                }
            }
            Command::Store { id, version, .. } | Command::Delete { id, version } => {
                self.writes_in_flight -= 1;
                let Some(entry) = self.waits.get_mut(&id) else {
                    return;
                };
                let is_too_large = result.as_ref().is_err_and(Failure::is_too_large);
                if entry
                    .store
                    .answer(version, result, &mut entry.wait, now, &mut self.stored)
                {
                    self.commands.push(Command::Request(Request::Reconnect));
                }
                if is_too_large && entry.wait.version == version {
                    let (latest, stored) = (entry.store.latest(), entry.store.stored());
                    let failure = reconcile::after_overflow(latest, stored, now);
                    entry.store.update(failure, Some(StatusKind::Ordinary));
                }
                self.step(&id, None, now);
            }
        }
    }

    fn spread_changes(&mut self, now: Timestamp) {
        for change in self.cache.take_changes(now) {
            let followers = match &change {
                Change::Subscription(subscription) => self.index.followers(subscription),
                Change::Proof(subscription) => self.index.take_readers(subscription),
                Change::Membership(key) => self
                    .index
                    .followers(&Subscription::all(key.kind(), key.namespace())),
                Change::Watch(kind) => self.waits.open(|run, follows| {
                    run.may_look_at(*kind) || follows.iter().any(|it| it.scope().0 == *kind)
                }),
                Change::Everything => self.waits.open(|_, _| true),
            };
            for id in followers {
                self.step(&id, Some(&change), now);
            }
        }
    }

    fn step(&mut self, id: &WaitId, change: Option<&Change>, now: Timestamp) {
        self.reconcile(id, change, false, now);
        if self.load.members <= self.max_members {
            return;
        }
        // The largest gives way, so that no wait fails for the sake of a greedier one.
        let Some(largest) = self.load.largest(id) else {
            return;
        };
        if self.is_active(&largest) {
            self.reconcile(&largest, None, true, now);
        } else if let Some(entry) = self.waits.get_mut(&largest) {
            // It is built again when its watch is back, as after a restart.
            self.load.remove(&largest, entry.run.take().as_deref());
        }
    }

    fn reconcile(
        &mut self,
        id: &WaitId,
        change: Option<&Change>,
        is_evicted: bool,
        now: Timestamp,
    ) {
        let active = self.is_active(id);
        let Some(entry) = self.waits.get_mut(id).filter(|_| active) else {
            return;
        };
        let mut status = entry.store.latest().clone();
        let same_run = entry.run.is_some() && entry.wait.is_described_by(&status);
        let inputs = Inputs {
            wait: &entry.wait,
            stored: entry.store.stored(),
            cache: &self.cache,
            policy: &self.policy,
            max_members: self.max_members,
            is_evicted,
            now,
        };
        self.load.remove(id, entry.run.as_deref());
        let actions = reconcile::reconcile(&mut entry.run, &mut status, inputs, change);
        self.load.add(id, entry.run.as_deref());

        if !same_run || entry.run.is_none() {
            self.index
                .unfollow(id, std::mem::take(&mut entry.follows), &mut self.cache);
        }
        entry.follows.extend(
            actions
                .follows
                .into_iter()
                .filter(|subscription| self.index.follow(id, subscription)),
        );
        for need in actions.needs {
            if let Need::Read { subscription, .. } = &need {
                self.index.add_reader(id, subscription);
            }
            let lane = Lane {
                since: status.started_at,
                ..lane(id)
            };
            self.cache.ask(need, lane, now);
        }
        if !actions.unfollows.is_empty() {
            entry
                .follows
                .retain(|subscription| !actions.unfollows.contains(subscription));
            self.index.unfollow(id, actions.unfollows, &mut self.cache);
        }
        self.commands.extend(
            actions
                .syncs
                .into_iter()
                .map(|order| Command::Sync(id.clone(), order)),
        );

        self.commands
            .extend(actions.requests.into_iter().map(Command::Request));

        entry.store.update(status, actions.status_kind);
        self.schedule(id, actions.wake_at, now);
    }

    /// Queues the wait's write if it is due, and sets its timer.
    fn schedule(&mut self, id: &WaitId, mut timer: Option<Timestamp>, now: Timestamp) {
        let Some(entry) = self.waits.get_mut(id) else {
            return;
        };
        match entry
            .store
            .next_write(&entry.wait, self.store_interval, now)
        {
            Some((at, _)) if at > now => timer = time::earliest(timer, Some(at)),
            Some((_, urgency)) if entry.store.enqueue(urgency) => {
                let queue = if urgency == Urgency::Decisive {
                    &mut self.decisive_writes
                } else {
                    &mut self.routine_writes
                };
                // A wait has one write at a time, so within a namespace the first come is served first.
                queue.push(
                    Lane {
                        wait: 0,
                        ..lane(id)
                    },
                    id.clone(),
                );
            }
            _ => {}
        }
        std::mem::replace(&mut entry.timer, timer).map(|at| self.timers.remove(&(at, id.clone())));
        self.timers.extend(timer.map(|at| (at, id.clone())));
    }
}

fn lane(id: &WaitId) -> Lane {
    Lane {
        namespace: id.tenant(),
        wait: fingerprint(id.name()),
        since: None,
    }
}

fn covers(scope: Option<&Str>, id: &WaitId) -> bool {
    scope.is_none_or(|namespace| namespace == id.namespace())
}
