//! One seeded history: users, Argo CD, an API server and a controller, each as late as chance has it.

use std::time::Duration;

use argo_wait::{
    cache::{Failure, Reply, Request, Subscription, WatchEvent, WatchState},
    crd::{ApplicationWaitStatus, Reason},
    driver::{Command, Engine, Input},
    objects::Version,
    reconcile::{SyncOrder, Wait},
};
use fastrand::Rng;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    Blindness,
    argo::App,
    truth::{self, Goal},
};
use crate::fixtures::{self, START, apps, parse, patched, settings};

/// Faults happen in a wait's first steps. After them it must reach its true verdict.
const UNRULY_STEPS: usize = 300;
const MAX_STEPS: usize = 50_000;
const POLL: Duration = Duration::from_secs(150);

/// The versions of the objects of one kind, and how far the controller's watch has come.
#[derive(Default)]
struct Log {
    versions: Vec<(usize, Value)>,
    delivered: usize,
    broken: bool,
}

impl Log {
    fn next(&mut self) -> Option<&Value> {
        let (_, object) = self.versions.get(self.delivered).filter(|_| !self.broken)?;
        self.delivered += 1;
        Some(object)
    }

    /// A list from a cache, which skips some versions and may be a few behind.
    fn list(&mut self, at_least: usize, rng: &mut Rng) -> (Vec<Value>, Version) {
        self.delivered = self
            .versions
            .len()
            .saturating_sub(rng.usize(..4))
            .max(at_least);
        self.broken = false;
        let seen = &self.versions[..self.delivered];
        let latest: std::collections::BTreeMap<_, _> = seen.iter().cloned().collect();
        (
            latest.into_values().collect(),
            seen.last()
                .map(|(_, object)| version_of(object))
                .unwrap_or_default(),
        )
    }

    fn is_drained(&self) -> bool {
        !self.broken && self.delivered == self.versions.len()
    }
}

fn version_of(object: &Value) -> Version {
    Version::parse(object["metadata"]["resourceVersion"].as_str().unwrap()).unwrap()
}

pub struct History {
    rng: Rng,
    blindness: Option<Blindness>,
    now: Timestamp,
    next_poll: Timestamp,
    version: u64,
    apps: Vec<App>,
    app_log: Log,
    goals: Vec<Goal>,
    wait: Value,
    wait_log: Log,
    engine: Engine,
    /// Each with whether its sender is still alive to hear the answer.
    requests: Vec<(Command, bool)>,
    answers: Vec<Input>,
    contested: bool,
    outcome: Option<Reason>,
}

impl History {
    /// Returns the reason that the wait ended with, or the promise that was broken.
    pub fn play(seed: u64, blindness: Option<Blindness>) -> Result<Reason, String> {
        let mut rng = Rng::with_seed(seed);
        let apps: Vec<_> = (0..rng.choice([1, 1, 2, 3]).unwrap())
            .map(|index| App::new(&format!("app-{index}"), rng.bool()))
            .collect();
        let mut history = Self {
            rng,
            blindness,
            now: START,
            next_poll: START + POLL,
            version: 0,
            apps,
            app_log: Log::default(),
            goals: Vec::new(),
            wait: Value::Null,
            wait_log: Log::default(),
            engine: Engine::new(settings(), START),
            requests: Vec::new(),
            answers: Vec::new(),
            contested: false,
            outcome: None,
        };
        (0..history.apps.len()).for_each(|index| history.write_app(index, Some(json!({}))));
        history.restart();
        // Each history has its own slow parts.
        let weights: Vec<_> = (0..7)
            .flat_map(|actor| std::iter::repeat_n(actor, 1 << history.rng.u8(..4)))
            .collect();
        for releases_to_come in (0..history.rng.usize(1..=2)).rev() {
            history.release();
            let pauses = if releases_to_come > 0 {
                [5, 40, 150, 150]
            } else {
                [0, 0, 5, 40]
            };
            for _ in 0..history.rng.choice(pauses).unwrap() {
                history.step(&weights, false)?;
            }
        }
        history.create_wait();
        for step in 0..MAX_STEPS {
            history.step(&weights, step < UNRULY_STEPS)?;
            if let Some(reason) = history.outcome {
                return Ok(reason);
            }
        }
        Err(format!("silent for ever: {}", history.wait["status"]))
    }

    /// Users push or edit, and sometimes a webhook tells Argo CD.
    fn release(&mut self) {
        for index in 0..self.apps.len() {
            if self.rng.u8(..3) == 0 {
                self.write_app(index, Some(self.apps[index].edit_spec()));
            } else {
                self.apps[index].push(&mut self.rng);
            }
            if self.rng.bool() {
                self.write_app(index, Some(App::refresh_request()));
            }
        }
    }

    fn create_wait(&mut self) {
        for (index, app) in self.apps.iter().enumerate() {
            let pinned = self.rng.bool();
            let syncs = self.rng.u8(..4) < if app.auto_sync { 1 } else { 3 };
            self.goals.push(Goal {
                pinned,
                syncs,
                any_sync_status: (pinned || syncs) && self.rng.u8(..3) == 0,
                depends_on: (index > 0 && self.rng.bool()).then(|| self.rng.usize(..index)),
                commit: app.head(),
                parameter: app.parameter(),
                has_held: false,
            });
            self.goals[index].observe(app);
        }
        let targets: Vec<_> = self
            .goals
            .iter()
            .enumerate()
            .map(|(index, goal)| goal.target(index))
            .collect();
        self.write_wait(fixtures::wait(&json!({"apps": targets})));
    }

    fn step(&mut self, weights: &[u8], unruly: bool) -> Result<(), String> {
        self.now += Duration::from_millis(self.rng.u64(..60));
        let index = self.rng.usize(..self.apps.len());
        match weights[self.rng.usize(..weights.len())] {
            0 => {
                let write = self.apps[index].compare(self.now);
                self.write_app(index, write);
            }
            1 => {
                let write = self.apps[index].operate(self.now);
                self.write_app(index, write);
            }
            2 => self.apps[index].run_pods(),
            3 => self.deliver_app(),
            4 => self.deliver_wait(),
            5 => self.serve(unruly)?,
            _ if self.answers.is_empty() => {}
            _ => {
                let answer = self
                    .answers
                    .swap_remove(self.rng.usize(..self.answers.len()));
                self.engine.handle(answer, self.now);
            }
        }
        if unruly {
            self.misbehave(index);
        }
        self.goals
            .iter_mut()
            .zip(&self.apps)
            .for_each(|(goal, app)| goal.observe(app));
        let expects_answer = |command: &Command| {
            !matches!(
                command,
                Command::Request(Request::Watch(_) | Request::Reconnect)
            )
        };
        self.requests.extend(
            self.engine
                .poll(self.now)
                .into_iter()
                .filter(expects_answer)
                .map(|command| (command, true)),
        );
        self.pass_idle_time(unruly);
        Ok(())
    }

    fn pass_idle_time(&mut self, unruly: bool) {
        let quiet = self.requests.is_empty()
            && self.answers.is_empty()
            && self.app_log.is_drained()
            && self.wait_log.is_drained();
        if quiet && !unruly && !self.goals.is_empty() && self.apps.iter().all(App::is_idle) {
            self.now = self.now.max(
                self.engine
                    .next_wake()
                    .unwrap_or(self.next_poll)
                    .min(self.next_poll),
            );
        }
        if self.now >= self.next_poll {
            self.next_poll = self.now + POLL;
            self.apps.iter_mut().for_each(App::poll);
            // What neither the wait nor Argo CD syncs, a person does in the end.
            for index in 0..self.goals.len() {
                let app = &self.apps[index];
                if !app.auto_sync && !self.goals[index].syncs && app.is_behind() {
                    self.write_app(index, app.sync_request(app.head()));
                }
            }
        }
    }

    fn misbehave(&mut self, index: usize) {
        let broken = || WatchState::Broken(Failure::new(None, "connection reset"));
        match self.rng.u16(..500) {
            0..3 => self.restart(),
            3..5 => {
                self.app_log.broken = true;
                self.engine.handle(
                    Input::Objects(apps(), WatchEvent::State(broken())),
                    self.now,
                );
            }
            5..7 => {
                self.wait_log.broken = true;
                self.engine
                    .handle(Input::Waits(None, WatchEvent::State(broken())), self.now);
            }
            7..11 => self.write_wait(self.wait.clone()),
            11..15 => self.write_app(index, Some(App::refresh_request())),
            15..17 => {
                self.contested = true;
                self.write_app(
                    index,
                    self.apps[index].sync_request(self.apps[index].head()),
                );
            }
            17 => self.apps[index].push(&mut self.rng),
            _ => {}
        }
    }

    /// What the old process has sent can still take effect.
    fn restart(&mut self) {
        self.engine = Engine::new(settings(), self.now);
        self.engine.handle(Input::Leading(true), self.now);
        self.requests
            .iter_mut()
            .for_each(|(_, alive)| *alive = false);
        self.answers.clear();
        (self.app_log.broken, self.wait_log.broken) = (true, true);
    }

    fn deliver_app(&mut self) {
        let blindness = self.blindness;
        let seen = |object: &Value| {
            parse(&blindness.map_or_else(|| object.clone(), |blindness| blindness.distort(object)))
        };
        let event = if self.app_log.broken {
            self.contested |= !self.goals.is_empty();
            let (objects, version) = self.app_log.list(self.apps.len(), &mut self.rng);
            Some(WatchEvent::Listed(
                objects.iter().map(seen).collect(),
                version,
            ))
        } else {
            self.app_log.next().map(seen).map(WatchEvent::Applied)
        };
        event
            .into_iter()
            .for_each(|event| self.engine.handle(Input::Objects(apps(), event), self.now));
    }

    fn deliver_wait(&mut self) {
        let seen = |wait: &Value| Box::new(Wait::parse(&wait.to_string()).unwrap());
        let event = if self.wait_log.broken {
            self.contested |= !self.goals.is_empty();
            let (waits, version) = self.wait_log.list(0, &mut self.rng);
            Some(WatchEvent::Listed(
                waits.iter().map(seen).collect(),
                version,
            ))
        } else {
            self.wait_log.next().map(seen).map(WatchEvent::Applied)
        };
        event
            .into_iter()
            .for_each(|event| self.engine.handle(Input::Waits(None, event), self.now));
    }

    fn serve(&mut self, unruly: bool) -> Result<(), String> {
        if self.requests.is_empty() {
            return Ok(());
        }
        let (command, alive) = self
            .requests
            .swap_remove(self.rng.usize(..self.requests.len()));
        let lost = Failure::new(None, "no answer");
        let result = match self.rng.u8(..if unruly { 20 } else { 1 }) {
            1 => Err(Failure::new(Some(429), "too many requests")),
            2 => Err(lost),
            3 => self.apply(&command)?.and(Err(lost)),
            _ => self.apply(&command)?,
        };
        self.answers
            .extend(alive.then_some(Input::Answer(command, result)));
        Ok(())
    }

    fn apply(&mut self, command: &Command) -> Result<Result<Reply, Failure>, String> {
        let conflict = Ok(Err(Failure::new(Some(409), "the object has been modified")));
        let request = match command {
            Command::Store { version, .. } if *version != version_of(&self.wait) => {
                return conflict;
            }
            Command::Store { status, .. } => {
                self.store(status)?;
                return Ok(Ok(Reply::Version(Version(self.version))));
            }
            Command::Request(request) | Command::Sync(_, SyncOrder { request, .. }) => request,
            Command::Delete { .. } => return Err("deleted a wait that has no TTL".into()),
        };
        let (key, guard, patch) = match request {
            Request::Read {
                subscription: Subscription::Object(key),
                ..
            } => (key, None, None),
            Request::Refresh { key, version, .. } => {
                (key, Some(version), Some(App::refresh_request()))
            }
            Request::Nudge { key, version } => (key, Some(version), Some(json!({}))),
            Request::Sync {
                key,
                version,
                operation,
            } => (
                key,
                Some(version),
                Some(json!({"operation": operation, "status": {"operationState": null}})),
            ),
            other => return Err(format!("asked for something needless: {other:?}")),
        };
        let index = self
            .apps
            .iter()
            .position(|app| app.object["metadata"]["name"] == key.name())
            .unwrap();
        let guarded = self.blindness != Some(Blindness::WriteGuard);
        if guarded && guard.is_some_and(|guard| *guard != version_of(&self.apps[index].object)) {
            return conflict;
        }
        if let Request::Sync { operation, .. } = request {
            self.apps[index]
                .syncs
                .push((operation["info"].to_string(), false));
            truth::check_sync(&self.goals, &self.apps, index)?;
        }
        if patch.is_none() && self.blindness == Some(Blindness::UncachedRead) {
            return Ok(Ok(Reply::Version(Version::default())));
        }
        self.write_app(index, patch);
        Ok(Ok(Reply::Version(version_of(&self.apps[index].object))))
    }

    fn store(&mut self, status: &ApplicationWaitStatus) -> Result<(), String> {
        let contested = self.contested || self.apps.iter().any(|app| app.auto_sync);
        truth::check_status(status, &self.goals, &self.apps, contested)?;
        self.outcome = status.reason.filter(|_| status.phase.is_final());
        let mut wait = self.wait.clone();
        wait["status"] = json!(status);
        self.write_wait(wait);
        Ok(())
    }

    fn next_version(&mut self) -> Value {
        self.version += 1;
        self.version.to_string().into()
    }

    fn write_app(&mut self, index: usize, patch: Option<Value>) {
        let Some(patch) = patch else { return };
        let mut object = patched(self.apps[index].object.take(), &patch);
        object["metadata"]["resourceVersion"] = self.next_version();
        self.app_log.versions.push((index, object.clone()));
        self.apps[index].object = object;
    }

    fn write_wait(&mut self, mut wait: Value) {
        wait["metadata"]["resourceVersion"] = self.next_version();
        self.wait_log.versions.push((0, wait.clone()));
        self.wait = wait;
    }
}
