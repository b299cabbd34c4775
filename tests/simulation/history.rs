//! One seeded history: people, Argo CD and a controller, each as late as chance has it.
//!
//! People push, waits are created, and for a while anything can go wrong. After that people only do
//! what a release needs of them, so that each wait must reach its true verdict.

use argo_wait::{
    api::{Phase, Reason},
    cache::Failure,
    driver::Command,
};
use fastrand::Rng;

use crate::{
    blindness::Blindness,
    controller::Controller,
    features::{Feature, Features},
    model::{Process, SECOND, Time, World, people::Action},
    oracle::{self, Fault, Oracle},
    server::StoredWait,
    situations::SITUATIONS,
    spec::Spec,
    theme::Theme,
};

const MAX_STEPS: usize = 20_000;
/// Disturbances end this long after the first wait is created.
const UNRULY: Time = 40 * SECOND;
/// When people attend to the release after that creation, in seconds.
const ATTENDANCE: [Time; 6] = [15, 45, 65, 85, 130, 150];
/// When Argo CD polls git after it.
const POLL: Time = 100 * SECOND;

#[derive(Clone, Copy, Debug)]
pub struct Mode {
    pub theme: Theme,
    pub blindness: Option<Blindness>,
    /// Whether it is printed as it happens.
    pub traces: bool,
}

/// How a history that kept every promise ended.
pub struct Ending {
    pub features: Features,
    pub situations: Vec<&'static str>,
    pub outcomes: Vec<(Phase, Reason)>,
}

#[derive(Clone, Copy, Debug)]
enum Disturbance {
    Person(Action),
    Restart,
    ChangeLeader,
    Cancel,
    Skip,
    BreakWatch,
    /// Someone edits a wait's metadata, so that the next store conflicts.
    TouchWait,
    CreateWait,
}

#[derive(Clone, Copy, Debug)]
enum Actor {
    World(Process),
    Watch(usize),
    Server,
    Answers,
}

impl Actor {
    const GROUPS: usize = 10;

    /// Actors of one group are equally slow.
    fn group(self) -> usize {
        match self {
            Self::World(Process::Comparison(_)) => 0,
            Self::World(Process::Operation(_)) => 1,
            Self::World(Process::Pods(..)) => 2,
            Self::World(Process::Rollout(_) | Process::Set) => 3,
            Self::Server => 4,
            Self::Answers => 5,
            Self::Watch(watch) => 6 + watch % 4,
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Routine {
    Attend,
    Poll,
}

pub struct History {
    pub world: World,
    pub controller: Controller,
    pub blindness: Option<Blindness>,
    pub waits: Vec<StoredWait>,
    /// When the controller asked for each refresh that took effect, and of which app.
    pub refreshes: Vec<(Time, usize)>,
    /// The same for each mark on the set, and for each refresh by its annotation.
    pub marks: Vec<Time>,
    pub rewrites: Vec<Time>,
    weights: [u32; Actor::GROUPS],
    /// The kinds of disturbance that this history has. With a few, each comes often enough to mix.
    repertoire: Vec<Disturbance>,
    loses_requests: bool,
    promotes: bool,
    /// Whether closed windows stay closed for the first attempt.
    freezes: bool,
    unruly_until: Time,
    /// The latest first.
    routines: Vec<(Time, Routine)>,
    ready: Vec<Actor>,
    pub steps: usize,
}

impl History {
    pub fn play(&mut self) -> Result<Ending, Fault> {
        self.release()?;
        self.create_wait();
        self.play_attempt()?;
        let has_failed = self.waits[0].status.phase == Phase::Failed;
        if self.world.theme.is_a_release() && has_failed && self.world.rng.u8(..3) > 0 {
            let steps = self.world.rng.choice([0, 3, 30]).unwrap();
            self.take_steps(steps, self.world.now + 10 * SECOND)?;
            self.world.now += 1;
            self.freezes = false;
            self.begin_attempt();
            self.retry();
            self.play_attempt()?;
        }
        // A sync that is still on its way must do no harm either.
        while !self.controller.requests.is_empty() {
            self.world.now += 1;
            self.serve_one()?;
        }
        oracle::check_refreshes(self)?;
        let statuses = self.waits.iter().map(|wait| &wait.status);
        Ok(Ending {
            features: self.world.features,
            situations: SITUATIONS
                .iter()
                .filter(|(_, test)| test(self))
                .map(|(name, _)| *name)
                .collect(),
            outcomes: statuses
                .map(|status| (status.phase, status.reason.unwrap()))
                .collect(),
        })
    }

    pub fn new(seed: u64, mode: Mode) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut repertoire: Vec<_> = Action::ALL.map(Disturbance::Person).into();
        repertoire.extend([
            Disturbance::Restart,
            Disturbance::ChangeLeader,
            Disturbance::BreakWatch,
            Disturbance::TouchWait,
        ]);
        rng.shuffle(&mut repertoire);
        repertoire.truncate(rng.usize(2..9));
        let Mode {
            theme,
            blindness,
            traces,
        } = mode;
        if theme == Theme::Plain {
            repertoire = vec![Disturbance::Restart; 2];
        }
        if theme.is_a_release() {
            repertoire.truncate(3);
            repertoire.extend([Disturbance::Restart, Disturbance::ChangeLeader]);
            repertoire.extend((rng.u8(..3) == 0).then_some(Disturbance::Cancel));
            repertoire.extend((rng.u8(..4) == 0).then_some(Disturbance::Skip));
        }
        repertoire.extend(theme.actions().iter().copied().map(Disturbance::Person));
        let world = World::new(rng.fork(), theme, traces);
        Self {
            controller: Controller::new(world.now, blindness),
            world,
            blindness,
            waits: Vec::new(),
            refreshes: Vec::new(),
            marks: Vec::new(),
            rewrites: Vec::new(),
            weights: std::array::from_fn(|_| 1 << rng.u8(..5)),
            repertoire,
            loses_requests: rng.u8(..4) == 0 || theme == Theme::Plain,
            promotes: rng.u8(..5) > 0,
            freezes: theme.is_a_release() && rng.bool(),
            unruly_until: Time::MAX,
            routines: Vec::new(),
            ready: Vec::new(),
            steps: 0,
        }
    }

    pub fn oracle(&self, wait: usize) -> Oracle<'_> {
        Oracle::new(
            &self.world,
            &self.controller.deliveries,
            &self.waits[wait],
            wait,
        )
    }

    fn is_over(&self) -> bool {
        self.waits.iter().all(|StoredWait { status, orders, .. }| {
            status.phase.is_final() && status.observed_generation == orders.generation() as i64
        })
    }

    /// What happens before there is a wait.
    fn release(&mut self) -> Result<(), Fault> {
        // Without a push, a pin is one that already runs.
        let pushes = self.world.theme != Theme::Plain || self.world.rng.bool();
        let mut actions = vec![if pushes { Action::Push } else { Action::Sync }];
        for _ in 0..self.world.rng.choice([0, 0, 1, 2, 3]).unwrap() {
            let action = match self.world.rng.choice(&self.repertoire) {
                Some(Disturbance::Person(action)) => *action,
                _ => self.world.rng.choice([Action::Push, Action::Sync]).unwrap(),
            };
            actions.insert(self.world.rng.usize(..=actions.len()).max(1), action);
        }
        if self.world.rng.u8(..4) == 0 {
            self.world.rng.shuffle(&mut actions);
        }
        for action in actions {
            self.world.now += 1;
            self.world.act(action);
            let steps = self.world.rng.choice([0, 0, 3, 10, 30, 100]).unwrap();
            self.take_steps(steps, self.world.now + 10 * SECOND)?;
        }
        Ok(())
    }

    /// Lets all go wrong for a while, and then lets people attend to the release.
    fn begin_attempt(&mut self) {
        let now = self.world.now;
        self.unruly_until = now + UNRULY;
        self.routines = ATTENDANCE
            .map(|at| (now + at * SECOND, Routine::Attend))
            .into();
        self.routines.push((now + POLL, Routine::Poll));
        self.routines.sort_by_key(|(at, _)| std::cmp::Reverse(*at));
    }

    fn play_attempt(&mut self) -> Result<(), Fault> {
        self.disturb()?;
        while !self.is_over() {
            if !self.step()? && !self.skip_idle_time(Time::MAX) {
                return Err(Fault::new("silent: a wait never ends", "nothing is due"));
            }
        }
        Ok(())
    }

    fn create_wait(&mut self) {
        self.world.now += 1;
        let now = self.world.now;
        if self.waits.is_empty() {
            self.begin_attempt();
        }
        let spec = Spec::random(&mut self.world);
        let (wait, spec_json) = (self.waits.len(), spec.json().to_string());
        spec.add_features(&mut self.world.features);
        self.world.features.add_if(wait > 0, Feature::SeveralWaits);
        self.world
            .trace(|| format!("Wait({wait}) is created: {spec_json}"));
        self.waits.push(StoredWait {
            spec,
            spec_json,
            created_at: now,
            begun_at: Default::default(),
            status: Default::default(),
            tokens: Vec::new(),
            orders: Default::default(),
            skipped_at: None,
            has_been_ending: false,
        });
        self.write_wait(wait);
    }

    fn disturb(&mut self) -> Result<(), Fault> {
        let rng = &mut self.world.rng;
        let mut script: Vec<_> = (0..rng.usize(..9))
            .map(|_| *rng.choice(&self.repertoire).unwrap())
            .collect();
        if rng.u8(..5) == 0 && !self.world.theme.is_a_release() {
            script.insert(rng.usize(..=script.len().min(2)), Disturbance::CreateWait);
        }
        let pace = rng.choice([8, 20, 50]).unwrap();
        for disturbance in script {
            let steps = self.world.rng.usize(..pace);
            let patience = self.world.rng.choice([0, 2 * SECOND, 12 * SECOND]).unwrap();
            self.take_steps(steps, self.world.now + patience)?;
            if self.is_over() || self.world.now > self.unruly_until {
                break;
            }
            self.world.now += 1;
            match disturbance {
                Disturbance::Person(action) => self.world.act(action),
                Disturbance::CreateWait => self.create_wait(),
                Disturbance::TouchWait => self.write_wait(0),
                Disturbance::Restart => {
                    self.world.features.add(Feature::Restart);
                    self.controller.restart(&self.world);
                }
                Disturbance::ChangeLeader => {
                    self.world.features.add(Feature::LeaderChange);
                    self.controller.change_leader(&self.world);
                }
                Disturbance::Cancel => self.cancel(),
                Disturbance::Skip => self.skip(),
                Disturbance::BreakWatch => {
                    self.world.features.add(Feature::BrokenWatch);
                    self.controller.break_watch(&mut self.world);
                }
            }
            self.controller.poll(self.world.now);
        }
        Ok(())
    }

    /// Takes this many steps, unless all is idle until `idle_limit`.
    fn take_steps(&mut self, steps: usize, idle_limit: Time) -> Result<(), Fault> {
        for _ in 0..steps {
            if !self.step()? && !self.skip_idle_time(idle_limit) {
                break;
            }
        }
        Ok(())
    }

    /// Lets one actor that has something to do do it. Returns whether there was one.
    fn step(&mut self) -> Result<bool, Fault> {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return Err(Fault::new("harm: the history never comes to rest", ""));
        }
        let Some(actor) = self.choose_actor() else {
            return Ok(false);
        };
        self.world.now += self.world.rng.u64(1..60);
        match actor {
            Actor::World(process) => self.world.run(process),
            Actor::Watch(watch) => {
                let lag = if self.is_unruly() {
                    self.world.rng.usize(..6)
                } else {
                    0
                };
                self.controller.deliver(&self.world, watch, lag);
            }
            Actor::Server => self.serve_one()?,
            Actor::Answers => self.controller.hear_answer(&mut self.world),
        }
        self.run_timers();
        Ok(true)
    }

    fn choose_actor(&mut self) -> Option<Actor> {
        let ready = &mut self.ready;
        ready.clear();
        self.world
            .ready(|process| ready.push(Actor::World(process)));
        // The controller starts with the first wait, since until then it would only cost time.
        if !self.waits.is_empty() {
            (self.controller).ready_watches(&self.world, |watch| ready.push(Actor::Watch(watch)));
        }
        ready.extend((!self.controller.requests.is_empty()).then_some(Actor::Server));
        ready.extend(self.controller.has_answers().then_some(Actor::Answers));
        let weight = |actor: &Actor| self.weights[actor.group()];
        let mut ticket = self
            .world
            .rng
            .u32(..ready.iter().map(weight).sum::<u32>().max(1));
        ready.iter().copied().find(|actor| {
            let wins = ticket < weight(actor);
            ticket = ticket.saturating_sub(weight(actor));
            wins
        })
    }

    /// Moves on to the next timer. Returns whether there is one before `limit`.
    fn skip_idle_time(&mut self, limit: Time) -> bool {
        let routine = self.routines.last().map(|(at, _)| *at);
        let timers = [
            self.world.next_timer(),
            self.controller.next_wake(),
            routine,
        ];
        let Some(next) = timers.into_iter().flatten().min().filter(|at| *at < limit) else {
            return false;
        };
        self.world.now = next.max(self.world.now + 1);
        self.run_timers();
        true
    }

    fn run_timers(&mut self) {
        self.controller.poll(self.world.now);
        let Some((_, routine)) = self.routines.pop_if(|(at, _)| *at <= self.world.now) else {
            return;
        };
        self.world.now += 1;
        let synced = |wait: usize| {
            let oracle = self.oracle(wait);
            oracle
                .targets()
                .flat_map(move |target| oracle.synced_apps(target))
        };
        let ours: Vec<_> = (0..self.waits.len()).flat_map(synced).collect();
        match routine {
            Routine::Attend => {
                // Pauses are brief, so a disturbance alone would seldom find one to abort.
                let aborts =
                    |kind: &Disturbance| matches!(kind, Disturbance::Person(Action::Abort));
                if self.repertoire.iter().any(aborts) {
                    self.world.act(Action::Abort);
                }
                self.world
                    .attend(self.promotes, !self.freezes, |app| !ours.contains(&app));
            }
            Routine::Poll => self.world.poll_git(),
        }
    }

    fn is_unruly(&self) -> bool {
        self.world.now < self.unruly_until
    }

    fn serve_one(&mut self) -> Result<(), Fault> {
        let requests = &mut self.controller.requests;
        let request = requests.swap_remove(self.world.rng.usize(..requests.len()));
        let lost = || Failure::new(None, "no answer");
        let mishap = match self.loses_requests && self.is_unruly() {
            true => self.world.rng.u8(..12),
            false => u8::MAX,
        };
        if mishap < 3 {
            self.world.features.add(Feature::LostRequest);
            if matches!(request.command, Command::Sync(..)) && mishap > 0 {
                self.controller
                    .deliveries
                    .unanswered_syncs
                    .push(self.world.now);
            }
            self.world
                .trace(|| "  a request or its answer is lost".into());
        }
        let result = match mishap {
            0 => Err(Failure::new(Some(429), "too many requests")),
            1 => Err(lost()),
            2 => self.serve(&request)?.and(Err(lost())),
            _ => self.serve(&request)?,
        };
        self.controller.reply(request, result);
        Ok(())
    }
}
