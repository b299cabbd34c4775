//! One wait on the engine, begun just after a push, and the check of each status that it stores.

use std::time::Duration;

use argo_wait::{
    api::{ApplicationWaitStatus, Phase, Reason},
    cache::{Failure, Reply, Request, Subscription, WatchEvent, WatchScope},
    driver::{Command, Engine, Input, Settings},
    objects::{Key, Kind, Object, Version},
    wait::Wait,
};
use fastrand::Rng;
use serde_json::{Value, json};

use super::model::{APPS, Contents, Release, WORKERS, World, dry_sha};
use crate::controller::settings;

const STEPS: usize = 300;

type Fault = &'static str;

pub struct History {
    rng: Rng,
    world: World,
    engine: Engine,
    traces: bool,
    /// How many writes the watch of Applications has passed, once it has listed.
    position: Option<usize>,
    requests: Vec<Command>,
    /// The worker that gets no turn for the present.
    stalled: Option<usize>,
    spec: Value,
    /// The wait is for this many of the apps.
    targets: usize,
    /// The dry commit that was pushed just before the wait.
    pushed: usize,
    earlier_outages: usize,
    is_exact: bool,
    /// Whether each app has been healthy on what the wait is for.
    has_run: [bool; 2],
    syncs: [usize; 2],
    stored: (ApplicationWaitStatus, Version),
}

fn apps() -> WatchScope {
    WatchScope::of(Kind::Application, None)
}

fn engine(world: &World) -> Engine {
    let settings = Settings {
        watches: vec![apps()],
        ..settings()
    };
    Engine::new(settings, world.now)
}

fn push(world: &mut World, rng: &mut Rng) {
    world.push([rng.u8(..4) > 0, rng.bool()], rng.u8(..8) > 0);
}

fn index(key: &Key) -> Option<usize> {
    APPS.iter().position(|name| *name == key.name())
}

impl History {
    pub fn new(seed: u64, traces: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let releases = [Release::V3_1, Release::V3_4, Release::V3_5, Release::V3_6];
        let has_auto_sync = rng.u8(..3) > 0;
        let mut world = World::new(rng.choice(releases).unwrap(), has_auto_sync);
        for _ in 0..rng.usize(..40) {
            match rng.u8(..20) {
                0 => push(&mut world, &mut rng),
                1..6 => world.disturb(&mut rng),
                _ => world.work(rng.usize(..WORKERS.len())),
            }
        }
        push(&mut world, &mut rng);
        let (pushed, is_pinned, targets) = (world.dry.len() - 1, rng.bool(), rng.usize(1..=2));
        let (is_ordered, or_later) = (rng.bool(), is_pinned && rng.u8(..3) == 0);
        let is_hard = rng.u8(..5) == 0;
        let has_images = is_pinned && !or_later && rng.bool();
        let target = |app: usize| {
            let image = format!("{}:{}", APPS[app], world.dry[pushed].contents[app]);
            json!({
                "name": APPS[app], "revision": is_pinned.then(|| dry_sha(pushed)),
                "revisionPolicy": if or_later { "OrLater" } else { "Exact" },
                "refresh": if is_hard { "Hard" } else { "Normal" },
                "images": has_images.then_some([image]),
                "sync": (!has_auto_sync).then(|| json!({})),
                "dependsOn": APPS[..if is_ordered { app } else { 0 }],
            })
        };
        let grace = rng.choice(["0s", "30s"]);
        let stable_for = rng.choice(["0s", "0s", "10s"]);
        let spec = json!({"apps": Vec::from_iter((0..targets).map(target)), "timeout": "0s", "failureGracePeriod": grace, "stableFor": stable_for});
        if traces {
            println!("{:?} {spec}", world.release);
        }
        Self {
            engine: engine(&world),
            earlier_outages: world.outages,
            position: None,
            requests: Vec::new(),
            stalled: None,
            has_run: [false; 2],
            syncs: [0; 2],
            stored: (ApplicationWaitStatus::default(), Version(1)),
            rng,
            world,
            traces,
            spec,
            targets,
            pushed,
            is_exact: is_pinned && !or_later,
        }
    }

    /// Returns how the wait ended, or the promise that it broke.
    pub fn play(mut self) -> Result<&'static str, Fault> {
        self.restart();
        for step in 0..STEPS + 120 {
            self.poll()?;
            if self.stored.0.phase.is_final() {
                break;
            }
            if step < STEPS {
                self.step()?;
                continue;
            }
            self.world.run_argo_cd();
            while self.position != Some(self.world.log.len()) {
                self.deliver();
                self.poll()?;
            }
            self.answer()?;
            self.world.now += Duration::from_millis(700);
        }
        self.ending()
    }

    fn step(&mut self) -> Result<(), Fault> {
        let rng = &mut self.rng;
        match rng.u16(..400) {
            0 => push(&mut self.world, rng),
            1 => self.restart(),
            2..5 => self.position = None,
            5..15 => self.stalled = Some(rng.usize(..WORKERS.len() + 2)),
            15..25 => self.world.disturb(rng),
            25..65 => self.world.now += Duration::from_millis(rng.u64(..1500)),
            65..110 => self.answer()?,
            110..190 => self.deliver(),
            _ => {
                let worker = rng.usize(..WORKERS.len());
                if self.stalled != Some(worker) {
                    self.world.work(worker);
                }
            }
        }
        Ok(())
    }

    fn restart(&mut self) {
        (self.engine, self.position) = (engine(&self.world), None);
        self.requests.clear();
        let (status, version) = &self.stored;
        let metadata = json!({"namespace": "shop", "name": "gate", "uid": "gate", "generation": 1, "resourceVersion": version.to_string()});
        let wait = json!({"metadata": metadata, "spec": self.spec, "status": status});
        let listed = vec![Wait::parse(&wait.to_string()).unwrap().into()];
        self.handle(Input::Leading(true));
        self.handle(Input::Waits(
            None,
            WatchEvent::Listed(listed, self.stored.1),
        ));
    }

    fn handle(&mut self, input: Input) {
        self.engine.handle(input, self.world.now);
    }

    fn object(&self, version: usize) -> Object {
        let mut json = self.world.log[version - 1].1.clone();
        json["metadata"]["resourceVersion"] = version.to_string().into();
        if self.traces {
            let (meta, status) = (&json["metadata"], &json["status"]);
            let (sync, hydrator) = (&status["sync"], &status["sourceHydrator"]);
            let now = &hydrator["currentOperation"];
            let fields = [
                &meta["name"],
                &meta["annotations"]["argocd.argoproj.io/refresh"],
                &meta["annotations"]["argocd.argoproj.io/hydrate"],
                &now["phase"],
                &now["drySHA"],
                &now["hydratedSHA"],
                &hydrator["lastComparedDryRevision"],
                &sync["status"],
                &sync["revision"],
                &status["operationState"]["phase"],
                &status["health"]["status"],
            ];
            let fields = fields.map(|it| format!("{:8.8}", it.as_str().unwrap_or("-")));
            println!("{:.1} #{version} {}", self.world.now, fields.join(" "));
        }
        Object::parse(Kind::Application, &json.to_string()).unwrap()
    }

    /// Delivers the next version, or a list, which skips versions.
    fn deliver(&mut self) {
        let writes = self.world.log.len();
        let (position, event) = match self.position {
            Some(passed) if passed == writes => return,
            Some(passed) => (passed + 1, WatchEvent::Applied(self.object(passed + 1))),
            None => {
                let all = [0, 1].map(|app| self.object(self.world.version(app, writes)));
                (
                    writes,
                    WatchEvent::Listed(all.into(), Version(writes as u64)),
                )
            }
        };
        self.position = Some(position);
        self.handle(Input::Objects(apps(), event));
    }

    fn poll(&mut self) -> Result<(), Fault> {
        let World {
            running,
            is_healthy,
            ..
        } = self.world;
        for (app, is_healthy) in is_healthy.into_iter().enumerate() {
            self.has_run[app] |= is_healthy && self.is_wanted(app, running);
        }
        for command in self.engine.poll(self.world.now) {
            match &command {
                Command::Request(Request::Watch(_) | Request::Reconnect) => {}
                Command::Store {
                    version, status, ..
                } => {
                    self.stored = ((**status).clone(), Version(version.0 + 1));
                    if self.traces {
                        println!("{:?}: {}", status.phase, status.message);
                    }
                    self.check()?;
                    self.handle(Input::Answer(command, Ok(Reply::Version(self.stored.1))));
                }
                _ => self.requests.push(command),
            }
        }
        Ok(())
    }

    fn answer(&mut self) -> Result<(), Fault> {
        for command in std::mem::take(&mut self.requests) {
            let request = match &command {
                Command::Request(request) => request,
                Command::Sync(_, order) => &order.request,
                _ => return Err("harm: a needless request"),
            };
            let reply = self.serve(request)?;
            self.handle(Input::Answer(command, reply));
        }
        Ok(())
    }

    fn serve(&mut self, request: &Request) -> Result<Result<Reply, Failure>, Fault> {
        let current = |world: &World, app| Version(world.version(app, world.log.len()) as u64);
        let (app, version) = match request {
            Request::Read { subscription, .. } => {
                let app = match subscription {
                    Subscription::Object(key) => index(key),
                    _ => None,
                };
                let version = app.map(|app| current(&self.world, app));
                return Ok(Ok(version.map_or(Reply::Absent, Reply::Version)));
            }
            Request::Refresh { key, version, .. }
            | Request::Nudge { key, version }
            | Request::Sync { key, version, .. } => (index(key).unwrap(), *version),
            _ => return Err("harm: a needless request"),
        };
        if version != current(&self.world, app) {
            return Ok(Err(Failure::new(Some(409), "the object has been modified")));
        }
        let annotations = match request {
            Request::Sync { operation, .. } => {
                self.syncs[app] += 1;
                self.world.start_sync(app, operation.clone());
                json!({})
            }
            Request::Refresh { annotation, .. } => json!({annotation.0: annotation.1}),
            _ => json!({"nudge": version.to_string()}),
        };
        (self.world).patch(app, json!({"metadata": {"annotations": annotations}}));
        if self.syncs[app] > 1 {
            return Err("twice");
        }
        Ok(Ok(Reply::Version(current(&self.world, app))))
    }

    fn is_wanted(&self, app: usize, running: Contents) -> bool {
        let wanted = self.world.dry[self.pushed].contents[app];
        running[app] == wanted || (running[app] > wanted && !self.is_exact)
    }

    fn check(&self) -> Result<(), Fault> {
        let since_push = &self.world.dry[self.pushed..];
        match (self.stored.0.phase, self.stored.0.reason) {
            (Phase::Succeeded, _) if self.has_run[..self.targets].contains(&false) => {
                Err("green though the push never ran")
            }
            (Phase::Failed, Some(Reason::HydrationFailed)) => {
                match since_push.iter().all(|commit| commit.renders)
                    && self.world.outages == self.earlier_outages
                {
                    true => Err("red for a dry commit from before the push"),
                    false => Ok(()),
                }
            }
            (Phase::Failed, Some(Reason::Superseded)) if since_push.len() > 1 => Ok(()),
            (Phase::Failed, _) => Err("red for no cause"),
            _ => Ok(()),
        }
    }

    /// The wait has ended, or people have left the apps alone for over a minute.
    fn ending(&self) -> Result<&'static str, Fault> {
        let status = &self.stored.0;
        let is_overtaken = self.world.dry.len() - 1 > self.pushed;
        let is_broken = !self.world.dry[self.pushed].renders;
        match status.phase {
            Phase::Succeeded if self.syncs[0] > 0 => Ok("Ready after a sync"),
            Phase::Succeeded if self.world.has_dropped_request => {
                Ok("Ready after a dropped request")
            }
            Phase::Succeeded | Phase::Failed => Ok(status.reason.map_or("", Reason::as_str)),
            // Argo CD may never have shown a pin that a later push has replaced.
            _ if is_overtaken && status.reason == Some(Reason::WrongRevision) => Ok("open"),
            // Nothing fails a target whose images have yet to come.
            _ if (is_overtaken || is_broken) && status.reason == Some(Reason::WrongImage) => {
                Ok("open")
            }
            _ => Err("stuck"),
        }
    }
}
