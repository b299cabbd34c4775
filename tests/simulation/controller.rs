//! The engine, and its unreliable connection to the API server.

use std::{num::NonZeroU32, time::Duration};

use argo_wait::{
    cache::{Failure, Reply, Request, WatchEvent, WatchScope, WatchState},
    driver::{Command, Delivery, Engine, Input, Limits, Settings},
    objects::{Kind, Object, Version},
    policy::{Authority, Policy},
    wait::Wait,
};
use jiff::Timestamp;

use crate::{
    blindness::Blindness,
    model::{Body, Id, Time, World},
};

const START: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn timestamp(time: Time) -> Timestamp {
    START + Duration::from_millis(time)
}

pub fn time_of(timestamp: Timestamp) -> Time {
    (timestamp.duration_since(START).as_nanos() as u64).div_ceil(1_000_000)
}

/// The kind of an object. Waits have none.
pub fn kind_of(id: Id) -> Option<Kind> {
    match id {
        Id::App(_) => Some(Kind::Application),
        Id::Project => Some(Kind::AppProject),
        Id::Set => Some(Kind::ApplicationSet),
        Id::Rollout(_) => Some(Kind::Rollout),
        Id::ReplicaSet(..) => Some(Kind::ReplicaSet),
        Id::Wait(_) => None,
    }
}

#[derive(Default)]
struct Watch {
    /// Absent for the watch of waits.
    scope: Option<WatchScope>,
    /// How much of the log it has passed. Absent until it has listed.
    position: Option<usize>,
}

impl Watch {
    fn covers(&self, id: Id) -> bool {
        kind_of(id) == self.scope.as_ref().map(|scope| scope.kind)
    }
}

/// What the engine had been told at each moment.
#[derive(Default)]
pub struct Deliveries {
    /// From this time on, the engine knew this much of the log for this kind.
    pub positions: Vec<(Time, Kind, usize)>,
    /// When the engine was restarted or a watch broke, so that it could miss versions.
    pub outages: Vec<Time>,
    /// When a sync got no answer, so that the engine cannot know whether it took effect.
    pub unanswered_syncs: Vec<Time>,
    /// When the engine heard that a refresh was written, and as which version.
    pub confirmed_refreshes: Vec<(Time, usize)>,
}

impl Deliveries {
    pub fn position(&self, kind: Kind, time: Time) -> Option<usize> {
        let mut positions = self.positions.iter();
        Some(
            positions
                .rfind(|entry| entry.0 <= time && entry.1 == kind)?
                .2,
        )
    }
}

/// A request on its way to the API server.
pub struct Sent {
    pub command: Command,
    pub at: Time,
    /// Whether its sender is still alive to hear the answer.
    awaited: bool,
}

pub struct Controller {
    engine: Engine,
    blindness: Option<Blindness>,
    watches: Vec<Watch>,
    /// The replica that led before, with all that it knew then.
    standby: Option<(Engine, Vec<Watch>)>,
    pub requests: Vec<Sent>,
    answers: Vec<Input>,
    pub deliveries: Deliveries,
}

pub fn settings() -> Settings {
    Settings {
        policy: Policy {
            diagnoses: false,
            argocd_namespace: "argocd".into(),
            authority: Authority::Controller {
                readable: ["argocd"].into_iter().collect(),
            },
        },
        watches: [
            Kind::Application,
            Kind::ApplicationSet,
            Kind::AppProject,
            Kind::Rollout,
            Kind::ReplicaSet,
        ]
        .map(|kind| WatchScope::of(kind, None))
        .into(),
        refresh_rate: NonZeroU32::new(20).unwrap(),
        store_interval: Duration::from_secs(1),
        limits: Limits::default(),
    }
}

fn engine(now: Time) -> Engine {
    let mut engine = Engine::new(settings(), timestamp(now));
    engine.handle(Input::Leading(true), timestamp(now));
    engine
}

impl Controller {
    pub fn new(now: Time, blindness: Option<Blindness>) -> Self {
        Self {
            engine: engine(now),
            blindness,
            watches: vec![Watch::default()],
            standby: None,
            requests: Vec::new(),
            answers: Vec::new(),
            deliveries: Deliveries::default(),
        }
    }

    /// What the old process has sent can still take effect.
    pub fn restart(&mut self, world: &World) {
        world.trace(|| "the controller restarts".into());
        self.engine = engine(world.now);
        self.watches.truncate(1);
        self.watches[0].position = None;
        self.answers.clear();
        for request in &mut self.requests {
            request.awaited = false;
        }
        self.deliveries.outages.push(world.now);
    }

    /// The other replica leads, from where its watches stood. What this one has sent can still take effect.
    pub fn change_leader(&mut self, world: &World) {
        world.trace(|| "the leader changes".into());
        let now = timestamp(world.now);
        self.engine.handle(Input::Leading(false), now);
        for request in self.requests.iter_mut().filter(|request| request.awaited) {
            request.awaited = false;
            let lost = Err(Failure::new(None, "no answer"));
            self.answers
                .push(Input::Answer(request.command.clone(), lost));
        }
        for answer in self.answers.drain(..) {
            self.engine.handle(answer, now);
        }
        let (mut engine, mut watches) =
            (self.standby.take()).unwrap_or_else(|| (engine(world.now), vec![Watch::default()]));
        engine.handle(Input::Leading(true), now);
        for watch in &watches {
            let known = watch.scope.as_ref().zip(watch.position);
            (self.deliveries.positions)
                .extend(known.map(|(scope, at)| (world.now, scope.kind, at)));
        }
        std::mem::swap(&mut self.engine, &mut engine);
        std::mem::swap(&mut self.watches, &mut watches);
        self.standby = Some((engine, watches));
        self.deliveries.outages.push(world.now);
    }

    pub fn break_watch(&mut self, world: &mut World) {
        let index = world.rng.usize(..self.watches.len());
        let watch = &mut self.watches[index];
        world.trace(|| {
            format!(
                "the watch of {:?} breaks",
                watch.scope.as_ref().map(|s| s.kind)
            )
        });
        watch.position = None;
        let state = WatchState::Broken(Failure::new(None, "connection reset"));
        let input = match watch.scope.clone() {
            Some(scope) => Input::Objects(scope, WatchEvent::State(state)),
            None => Input::Waits(None, WatchEvent::State(state)),
        };
        self.engine.handle(input, timestamp(world.now));
        self.deliveries.outages.push(world.now);
    }

    pub fn poll(&mut self, now: Time) {
        for command in self.engine.poll(timestamp(now)) {
            match command {
                Command::Request(Request::Reconnect) => {}
                Command::Request(Request::Watch(scope)) => self.watches.push(Watch {
                    scope: Some(scope),
                    position: None,
                }),
                command => self.requests.push(Sent {
                    command,
                    at: now,
                    awaited: true,
                }),
            }
        }
    }

    pub fn next_wake(&self) -> Option<Time> {
        self.engine.next_wake().map(time_of)
    }

    /// Adds the watches that have something to deliver.
    pub fn ready_watches(&mut self, world: &World, mut add: impl FnMut(usize)) {
        for (index, watch) in self.watches.iter_mut().enumerate() {
            while let Some(position) = watch.position
                && position < world.log.len()
                && !watch.covers(world.log[position].id)
            {
                watch.position = Some(position + 1);
            }
            if watch.position != Some(world.log.len()) {
                add(index);
            }
        }
    }

    /// Delivers the next version, or a list. A list skips versions, and may be `lag` writes old.
    pub fn deliver(&mut self, world: &World, watch: usize, lag: usize) {
        let watch = &mut self.watches[watch];
        let (position, event) = match watch.position {
            Some(passed) if world.log[passed].deleted => {
                (passed + 1, WatchEvent::Deleted(passed + 1))
            }
            Some(passed) => (passed + 1, WatchEvent::Applied(passed + 1)),
            None => {
                let position = world.log.len().saturating_sub(lag);
                let versions = latest_versions(world, position, |id| watch.covers(id));
                (
                    position,
                    WatchEvent::Listed(versions, Version(position as u64)),
                )
            }
        };
        watch.position = Some(position);
        let input = match watch.scope.clone() {
            Some(scope) => {
                (self.deliveries.positions).push((world.now, scope.kind, position));
                Input::Objects(scope, map(event, |version| self.object(world, version)))
            }
            None => {
                // Every other list has no room for open waits, so that the engine must read them.
                let is_short = matches!(event, WatchEvent::Listed(..)) && position % 2 == 0;
                let parse = |version| {
                    let wait = self.wait(world, version);
                    if is_short { wait.listed(&mut 0) } else { wait }
                };
                Input::Waits(None, map(event, parse))
            }
        };
        self.engine.handle(input, timestamp(world.now));
    }

    fn wait(&self, world: &World, version: usize) -> Delivery {
        let write = &world.log[version - 1];
        let json = self.garbled(world.json(write.id, version, &write.body));
        Wait::parse(&json).unwrap().into()
    }

    pub fn object(&self, world: &World, version: usize) -> Object {
        let write = &world.log[version - 1];
        let json = match (self.blindness, &write.body) {
            (Some(blindness), Body::App(app)) => {
                let mut app = app.clone();
                blindness.distort(&mut app);
                world.json(write.id, version, &Body::App(app))
            }
            (_, body) => world.json(write.id, version, body),
        };
        Object::parse(kind_of(write.id).unwrap(), &self.garbled(json)).unwrap()
    }

    fn garbled(&self, json: String) -> String {
        match self.blindness {
            Some(blindness) => blindness.garble(&json),
            None => json,
        }
    }

    pub fn reply(&mut self, request: Sent, result: Result<Reply, Failure>) {
        if request.awaited {
            self.answers.push(Input::Answer(request.command, result));
        }
    }

    pub fn has_answers(&self) -> bool {
        !self.answers.is_empty()
    }

    pub fn hear_answer(&mut self, world: &mut World) {
        let answer = self
            .answers
            .swap_remove(world.rng.usize(..self.answers.len()));
        if let Input::Answer(
            Command::Request(Request::Refresh { .. }),
            Ok(Reply::Version(written)),
        ) = &answer
        {
            (self.deliveries.confirmed_refreshes).push((world.now, written.0 as usize));
        }
        let answer = match answer {
            Input::Answer(Command::ReadWait(id), Ok(Reply::Version(read))) => {
                Input::Wait(id, Ok(Some(self.wait(world, read.0 as usize))))
            }
            other => other,
        };
        self.engine.handle(answer, timestamp(world.now));
    }
}

/// The versions of the objects that existed after this many writes.
pub fn latest_versions(world: &World, writes: usize, wanted: impl Fn(Id) -> bool) -> Vec<usize> {
    let mut ids = Vec::new();
    for write in &world.log[..writes] {
        if !ids.contains(&write.id) {
            ids.push(write.id);
        }
    }
    ids.retain(|id| wanted(*id));
    (ids.into_iter()
        .filter_map(|id| world.version_within(id, writes)))
    .collect()
}

fn map<T>(event: WatchEvent<usize>, parse: impl Fn(usize) -> T) -> WatchEvent<T> {
    match event {
        WatchEvent::Listed(all, at) => WatchEvent::Listed(all.into_iter().map(parse).collect(), at),
        WatchEvent::Applied(version) => WatchEvent::Applied(parse(version)),
        WatchEvent::Deleted(version) => WatchEvent::Deleted(parse(version)),
        WatchEvent::State(state) => WatchEvent::State(state),
        WatchEvent::Rewound => WatchEvent::Rewound,
    }
}
