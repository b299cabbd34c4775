//! One wait on the engine, over an unreliable connection, and the check of each status that it stores.

use std::time::Duration;

use argo_wait::{
    api::{ApplicationWaitStatus, Phase, Reason},
    cache::{Failure, Reply, Request, Subscription, WatchEvent, WatchScope, WatchState},
    driver::{Command, Engine, Input, Settings},
    objects::{Kind, Object, Version},
    wait::Wait,
};
use fastrand::Rng;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::model::{Pod, Web, World, sha};
use crate::controller::settings;

const STEPS: usize = 120;
const GRACE: Duration = Duration::from_secs(10);

/// What was true after a step.
struct Moment {
    at: Timestamp,
    web: Web,
    is_worker_degraded: bool,
    /// Whether Argo CD had compared this generation of the Deployment.
    is_compared: bool,
}

pub struct History {
    rng: Rng,
    world: World,
    now: Timestamp,
    engine: Engine,
    /// Each with how many writes it has passed, once it has listed.
    watches: Vec<(WatchScope, Option<usize>)>,
    /// The kind whose watch delivers nothing for the present.
    stalled: Option<Kind>,
    requests: Vec<Command>,
    /// Reads of workloads and pods find nothing new.
    is_blind: bool,
    spec: Value,
    pin: Option<u32>,
    image: Option<u32>,
    is_filtered: bool,
    first_head: u32,
    stored: (ApplicationWaitStatus, Version),
    /// From Argo CD's last comparison before the wait, which a pin may pass on.
    moments: Vec<Moment>,
}

fn engine(now: Timestamp) -> Engine {
    let mut settings = Settings {
        watches: vec![WatchScope::of(Kind::Application, None)],
        ..settings()
    };
    settings.policy.diagnoses = true;
    Engine::new(settings, now)
}

impl History {
    pub fn new(seed: u64, is_blind: bool) -> Self {
        let (mut rng, now) = (Rng::with_seed(seed), Timestamp::constant(1_800_000_000, 0));
        let mut world = World::new(&mut rng);
        for _ in 0..rng.usize(..10) {
            world.step(&mut rng);
        }
        world.head += 1;
        if rng.bool() {
            world.ask_for_refresh();
        }
        world.run_argo_cd();
        let pin = rng.bool().then_some(world.head);
        let image = rng
            .choice([None, None, Some(world.head), Some(world.head - 1)])
            .flatten();
        let is_filtered = rng.bool();
        let target = json!({
            "name": "app", "revision": pin.map(sha), "images": image.map(|it| [format!("web:{it}")]),
            "resources": is_filtered.then(|| json!([{"name": "web"}])),
        });
        let grace = rng.bool().then(|| format!("{GRACE:?}"));
        let spec = json!({"apps": [target], "timeout": "0s", "failureGracePeriod": "20s", "podFailureGracePeriod": grace});
        Self {
            first_head: world.head,
            engine: engine(now),
            watches: Vec::new(),
            stalled: None,
            requests: Vec::new(),
            stored: (ApplicationWaitStatus::default(), Version(1)),
            moments: Vec::new(),
            rng,
            world,
            now,
            is_blind,
            spec,
            pin,
            image,
            is_filtered,
        }
    }

    /// Returns how the wait ended, or the promise that it broke.
    pub fn play(mut self) -> Result<&'static str, String> {
        self.restart();
        for _ in 0..STEPS {
            self.poll()?;
            if self.stored.0.phase.is_final() {
                return self.check_end();
            }
            match self.rng.u8(..100) {
                0 => self.restart(),
                1..3 => self.break_watch(),
                3..9 => {
                    self.stalled = self
                        .rng
                        .choice([
                            None,
                            Some(Kind::Application),
                            Some(Kind::Deployment),
                            Some(Kind::Pod),
                        ])
                        .flatten()
                }
                9..20 => self.now += Duration::from_millis(self.rng.u64(..8000)),
                20..45 => self.world.step(&mut self.rng),
                _ => self.talk(),
            }
        }
        self.stalled = None;
        for _ in 0..30 {
            self.world.run_deployment_controller();
            self.world.run_argo_cd();
            self.poll()?;
            self.talk();
            self.now += Duration::from_secs(2);
        }
        self.poll()?;
        self.check_end()
    }

    fn restart(&mut self) {
        self.engine = engine(self.now);
        (self.watches, self.requests) = Default::default();
        let (status, version) = &self.stored;
        let metadata = json!({"namespace": "shop", "name": "gate", "uid": "gate", "generation": 1, "resourceVersion": version.to_string()});
        let wait = Wait::parse(
            &json!({"metadata": metadata, "spec": self.spec, "status": status}).to_string(),
        )
        .unwrap();
        self.engine.handle(Input::Leading(true), self.now);
        self.engine.handle(
            Input::Waits(None, WatchEvent::Listed(vec![wait.into()], *version)),
            self.now,
        );
    }

    fn break_watch(&mut self) {
        let index = self.rng.usize(..self.watches.len());
        let (scope, position) = &mut self.watches[index];
        *position = None;
        let state = WatchState::Broken(Failure::new(None, "connection reset"));
        self.engine.handle(
            Input::Objects(scope.clone(), WatchEvent::State(state)),
            self.now,
        );
    }

    fn poll(&mut self) -> Result<(), String> {
        let world = &self.world;
        self.moments.push(Moment {
            at: self.now,
            web: world.web.clone(),
            is_worker_degraded: world.is_worker_degraded,
            is_compared: world.compared_generation == world.web.generation,
        });
        for command in self.engine.poll(self.now) {
            match &command {
                Command::Request(Request::Watch(scope)) => self.watches.push((scope.clone(), None)),
                Command::Request(Request::Unwatch(scope)) => {
                    self.watches.retain(|(open, _)| open != scope)
                }
                Command::Request(Request::Reconnect) => {}
                Command::Store {
                    version, status, ..
                } => {
                    self.stored = ((**status).clone(), Version(version.0 + 1));
                    self.check()?;
                    self.engine.handle(
                        Input::Answer(command, Ok(Reply::Version(self.stored.1))),
                        self.now,
                    );
                }
                _ => self.requests.push(command),
            }
        }
        Ok(())
    }

    /// Answers the requests, and has each watch that is not stalled catch up.
    fn talk(&mut self) {
        for command in std::mem::take(&mut self.requests) {
            let reply = self.serve(&command);
            self.engine.handle(Input::Answer(command, reply), self.now);
        }
        self.rng.shuffle(&mut self.watches);
        let log = &self.world.log;
        for (scope, position) in &mut self.watches {
            let object = |version: usize| {
                let mut json = log[version - 1].json.clone();
                json["metadata"]["resourceVersion"] = version.to_string().into();
                Object::parse(scope.kind, &json.to_string()).unwrap()
            };
            let mut deliver = |event| {
                self.engine
                    .handle(Input::Objects(scope.clone(), event), self.now)
            };
            let Some(passed) = *position else {
                // A list comes from the API server's cache, which may lag.
                let writes = log.len().saturating_sub(self.rng.usize(..10));
                let versions = self.world.versions(scope.kind, writes);
                deliver(WatchEvent::Listed(
                    versions.into_values().map(object).collect(),
                    Version(writes as u64),
                ));
                *position = Some(writes);
                continue;
            };
            if self.stalled != Some(scope.kind) {
                for (write, version) in log
                    .iter()
                    .zip(1..)
                    .skip(passed)
                    .filter(|(write, _)| write.kind == scope.kind)
                {
                    deliver(if write.deleted {
                        WatchEvent::Deleted(object(version))
                    } else {
                        WatchEvent::Applied(object(version))
                    });
                }
                *position = Some(log.len());
            }
        }
    }

    fn serve(&mut self, command: &Command) -> Result<Reply, Failure> {
        let versions = |kind| self.world.versions(kind, self.world.log.len());
        let version = match command {
            Command::Request(Request::Read { subscription, .. }) => {
                let (kind, _) = subscription.scope();
                let watch = self.watches.iter().find(|(scope, _)| scope.kind == kind);
                let seen = watch
                    .and_then(|(_, position)| *position)
                    .filter(|_| self.is_blind && kind.is_on_demand());
                let versions =
                    seen.map_or_else(|| versions(kind), |seen| self.world.versions(kind, seen));
                match subscription {
                    Subscription::Object(key) => versions.get(key.name()).copied(),
                    _ => Some(versions.into_values().max().unwrap_or_default()),
                }
            }
            Command::Request(Request::Refresh { version, .. })
                if version.0 as usize == versions(Kind::Application)["app"] =>
            {
                self.world.ask_for_refresh();
                Some(self.world.log.len())
            }
            _ => return Err(Failure::new(Some(409), "the object has been modified")),
        };
        Ok(version.map_or(Reply::Absent, |version| {
            Reply::Version(Version(version as u64))
        }))
    }

    fn is_wanted(&self, version: u32) -> bool {
        self.pin
            .map_or(version >= self.first_head, |pin| version == pin)
            && self.image.is_none_or(|image| image == version)
    }

    fn holds(&self, web: &Web, is_worker_degraded: bool) -> bool {
        self.is_wanted(web.template) && web.is_healthy && (self.is_filtered || !is_worker_degraded)
    }

    fn check(&self) -> Result<(), String> {
        let status = &self.stored.0;
        let fault = match (status.phase, status.reason) {
            (Phase::Succeeded, _)
                if !self
                    .moments
                    .iter()
                    .any(|it| self.holds(&it.web, it.is_worker_degraded)) =>
            {
                "green though the wanted version never ran"
            }
            (Phase::Failed, Some(Reason::WrongImage))
                if self.pin.is_none() || self.image == self.pin =>
            {
                "red for an image that the pin has"
            }
            (Phase::Failed, Some(Reason::PodFailing)) => {
                let name = &status.targets[0].causes[0].name;
                let is_failing = |Moment {
                                      web, is_compared, ..
                                  }: &&Moment| {
                    let is_wanted = self.pin.is_none_or(|pin| pin == web.template) || !is_compared;
                    *name == format!("web-{}-a", web.template)
                        && is_wanted
                        && web.pods.get(&web.template) == Some(&Pod::Crashing)
                };
                let mut failing = self.moments.iter().filter(is_failing).map(|it| it.at);
                match (failing.next(), failing.next_back()) {
                    (Some(first), Some(last)) if first + GRACE <= last => return Ok(()),
                    _ => "red for a pod of the wanted version that did not fail for that long",
                }
            }
            _ => return Ok(()),
        };
        Err(format!("{fault}: {} {}", self.spec, status.message))
    }

    /// The wait has ended, or the world has been at rest for a minute.
    fn check_end(&self) -> Result<&'static str, String> {
        let (
            status,
            World {
                web,
                is_worker_degraded,
                applied,
                ..
            },
        ) = (&self.stored.0, &self.world);
        let is_crashing = self.is_wanted(web.template)
            && *applied == web.template
            && web.pods.get(&web.template) == Some(&Pod::Crashing);
        let fault = match (status.phase, status.reason) {
            (Phase::Succeeded | Phase::Failed, _) if self.watches.len() > 1 => {
                "harm: a watch outlived the wait"
            }
            (Phase::Succeeded, _) if self.moments.iter().all(|it| it.is_worker_degraded) => {
                return Ok("Ready beside Degraded");
            }
            (Phase::Succeeded | Phase::Failed, reason) => {
                return Ok(reason.map_or("", Reason::as_str));
            }
            _ if self.holds(web, *is_worker_degraded) && *applied == web.template => {
                "stuck though it holds"
            }
            _ if !is_crashing => return Ok("open"),
            _ if self.spec["podFailureGracePeriod"].is_string() => {
                "stuck though its pod keeps failing"
            }
            _ if status.message.contains(&format!(
                "pod web-{applied}-a, container main: CrashLoopBackOff"
            )) =>
            {
                return Ok("open with a cause");
            }
            _ => "silent about a crash loop",
        };
        Err(format!("{fault}: {} {}", self.spec, status.message))
    }
}
