//! The world outside the controller: git, Argo CD, workloads and people. It remembers all that was
//! ever true, for the oracle.

pub mod application;
mod argocd;
pub mod git;
pub mod json;
pub mod people;
pub mod project;
pub mod rollout;
pub mod set;
mod setup;

use std::rc::Rc;

use fastrand::Rng;

use crate::{features::Features, theme::Theme};
use application::{Application, Comparison, Request};
use git::{Branch, ByResource, Manifest, Manifests, Release, Resource};
use project::{Consent, Project};
use rollout::{ReplicaSet, Rollout, RolloutId};
use set::{ApplicationSet, SetController};

/// Milliseconds. No two steps of a history share one, so a timestamp in a status names its step.
pub type Time = u64;
pub const SECOND: Time = 1000;

/// In Argo CD's order, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    Healthy,
    Suspended,
    Progressing,
    Missing,
    Degraded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Live {
    pub manifest: Manifest,
    /// Absent for a kind with no health check.
    pub health: Option<Health>,
}

/// What an app really runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Truth {
    pub live: ByResource<Live>,
    /// What syncs have applied. Drift changes `live` alone.
    pub applied: Manifests,
}

impl Truth {
    /// The worst health of these resources. As in Argo CD 3.4, absent ones do not count.
    pub fn health(&self, counts: impl Fn(Resource) -> bool) -> Health {
        let counted = self.live.iter().filter(|(resource, _)| counts(*resource));
        let healths = counted.filter_map(|(_, live)| live.health);
        (healths.filter(|health| *health != Health::Missing).max()).unwrap_or(Health::Healthy)
    }
}

/// What never changes about an app.
#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub parent: Option<usize>,
    /// Whether the set writes it. It then has no parent.
    pub generated: bool,
    /// Whether selectors match it and its Rollouts.
    pub labelled: bool,
    pub consent: Consent,
    pub auto_sync: bool,
    pub self_heal: bool,
    pub auto_prune: bool,
    pub retries: bool,
    /// Whether it has a ConfigMap with `hook: Skip`.
    pub skips_a_resource: bool,
    /// The resources of wave 1. The others are in wave 0.
    pub late: ByResource<()>,
}

/// A Deployment or ConfigMap.
#[derive(Clone, Copy, Debug)]
struct Workload {
    live: Live,
    /// When its pods next come up or crash.
    settles_at: Option<Time>,
}

pub struct App {
    pub setup: Setup,
    pub object: Option<Application>,
    pub window_closed: bool,
    /// Each change of the truth.
    pub truths: Vec<(Time, Truth)>,
    workloads: ByResource<Workload>,
    applied: Manifests,
    due: Option<argocd::Depth>,
    /// A comparison that has read its inputs and is not yet written.
    comparing: Option<(Comparison, argocd::Pass)>,
}

impl App {
    pub fn truth(&self) -> &Truth {
        &self.truths[self.truths.len() - 1].1
    }

    /// All that was true at some moment of this period.
    pub fn truths_between(&self, from: Time, to: Time) -> impl Iterator<Item = &Truth> {
        let after = |time| self.truths.partition_point(|(at, _)| *at <= time);
        let period = &self.truths[after(from).saturating_sub(1)..after(to)];
        period.iter().map(|(_, truth)| truth)
    }
}

/// The wait and target that a sync belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Initiator {
    pub wait: usize,
    pub target: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SyncOutcome {
    Succeeded,
    Failed,
    /// It failed on Degraded children, and on nothing else.
    FailedOnChildren,
    /// Its request or its app was removed while it ran.
    Abandoned,
    /// Its wait removed it before it had applied anything.
    Withdrawn,
}

impl SyncOutcome {
    pub fn is_failure(self) -> bool {
        matches!(
            self,
            Self::Failed | Self::FailedOnChildren | Self::Abandoned
        )
    }
}

/// An entry in the ledger of all syncs that were ever requested.
#[derive(Clone, Debug)]
pub struct Sync {
    pub app: usize,
    pub uid: usize,
    pub initiator: Option<Initiator>,
    pub request: Request,
    pub requested_at: Time,
    /// The commit, with the path that the spec had at the request.
    pub asked: Release,
    /// What its last attempt deployed.
    pub deployed: Release,
    pub ended: Option<(Time, SyncOutcome)>,
    /// The resources that failed it. There are none if its hook did.
    pub culprits: ByResource<()>,
}

impl Sync {
    pub fn outcome_at(&self, time: Time) -> Option<SyncOutcome> {
        let (at, outcome) = self.ended?;
        (at <= time).then_some(outcome)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Id {
    App(usize),
    Project,
    Set,
    Rollout(RolloutId),
    /// With the version of its template.
    ReplicaSet(RolloutId, usize),
    Wait(usize),
}

#[derive(Clone, Debug)]
pub enum Body {
    App(Box<Application>),
    Set(ApplicationSet),
    Project(Project),
    Rollout(Rollout),
    ReplicaSet(ReplicaSet),
    /// The JSON of a wait, from its generation on.
    Wait(Rc<str>),
}

/// One version of one object. Its resourceVersion is its position in the log, from 1.
#[derive(Debug)]
pub struct Write {
    pub id: Id,
    pub at: Time,
    pub body: Body,
    pub deleted: bool,
}

/// A part of the world that can take a step by itself.
#[derive(Clone, Copy, Debug)]
pub enum Process {
    Comparison(usize),
    Operation(usize),
    Pods(usize, Resource),
    Set,
    Rollout(RolloutId),
}

pub struct World {
    pub rng: Rng,
    pub theme: Theme,
    pub now: Time,
    pub branch: Branch,
    /// When each commit was pushed.
    pub pushed_at: Vec<Time>,
    /// The head as the repo server has cached it. Only a look at git renews it.
    cached_head: usize,
    pub apps: Vec<App>,
    pub set: Option<SetController>,
    server_side_apply: bool,
    /// Whether the controller can see the AppProject.
    shows_project: bool,
    pub rollouts: Vec<rollout::Controller>,
    pub persists_health: bool,
    /// Whether a Lua check copies a child's health to its parent.
    pub checks_children: bool,
    pub log: Vec<Write>,
    pub syncs: Vec<Sync>,
    pub features: Features,
    /// The longest that pods take to start.
    pod_delay: Time,
    traces: bool,
}

impl World {
    pub fn trace(&self, line: impl FnOnce() -> String) {
        if self.traces {
            println!("{:8.3} {}", self.now as f64 / 1000.0, line());
        }
    }

    pub fn head_at(&self, time: Time) -> usize {
        self.pushed_at.partition_point(|at| *at <= time) - 1
    }

    pub fn write(&mut self, id: Id, body: Body) {
        self.log.push(Write {
            id,
            at: self.now,
            body,
            deleted: false,
        });
        let version = self.log.len();
        match &self.log[version - 1].body {
            Body::App(app) => self.trace(|| format!("#{version} {id:?} {app}")),
            Body::Rollout(rollout) => self.trace(|| format!("#{version} {id:?} {rollout}")),
            Body::ReplicaSet(set) => self.trace(|| format!("#{version} {id:?} {set:?}")),
            Body::Set(set) => self.trace(|| format!("#{version} {set:?}")),
            Body::Project(project) => self.trace(|| format!("#{version} {project:?}")),
            Body::Wait(_) => {}
        }
    }

    /// The resourceVersion of an object among the first `writes` of the log, if it existed then.
    pub fn version_within(&self, id: Id, writes: usize) -> Option<usize> {
        let index = self.log[..writes]
            .iter()
            .rposition(|write| write.id == id)?;
        (!self.log[index].deleted).then_some(index + 1)
    }

    pub fn version(&self, id: Id) -> Option<usize> {
        self.version_within(id, self.log.len())
    }

    /// The versions of an app that were current in this period, each with its last moment in it.
    pub fn versions(
        &self,
        app: usize,
        from: Time,
        to: Time,
    ) -> impl Iterator<Item = (&Application, Time)> {
        let writes =
            (self.log.iter()).filter(move |write| write.id == Id::App(app) && write.at <= to);
        let ends = writes.clone().skip(1).map(|next| next.at).chain([to]);
        writes
            .zip(ends)
            .filter_map(move |(write, end)| match &write.body {
                Body::App(object) if end >= from && !write.deleted => Some((&**object, end)),
                _ => None,
            })
    }

    /// Changes an Application, if it exists.
    pub fn edit(&mut self, app: usize, change: impl FnOnce(&mut Application)) {
        if let Some(object) = &mut self.apps[app].object {
            let (path, was_requested) = (object.path, object.refresh_requested);
            change(object);
            // Waking it for the answer too would hide an engine that does not wait for the set.
            let wakes_set = path != object.path || (object.refresh_requested && !was_requested);
            let body = Body::App(Box::new(object.clone()));
            if wakes_set && self.apps[app].setup.generated {
                self.wake_set();
            }
            self.write(Id::App(app), body);
        }
    }

    /// Adds the processes that have something to do.
    pub fn ready(&self, mut add: impl FnMut(Process)) {
        for (index, app) in self.apps.iter().enumerate() {
            if self.comparison_is_due(index) {
                add(Process::Comparison(index));
            }
            if self.next_operation_step(index).is_some() {
                add(Process::Operation(index));
            }
            for resource in [Resource::Web, Resource::Worker] {
                let due = app.workloads[resource].and_then(|workload| workload.settles_at);
                if due.is_some_and(|at| at <= self.now) {
                    add(Process::Pods(index, resource));
                }
            }
        }
        if self.set.as_ref().is_some_and(|set| set.is_ready(self.now)) {
            add(Process::Set);
        }
        for controller in &self.rollouts {
            if controller.is_ready(self.now) {
                add(Process::Rollout(controller.id));
            }
        }
    }

    /// When a process next becomes ready by the passing of time alone.
    pub fn next_timer(&self) -> Option<Time> {
        let workloads = self.apps.iter().flat_map(|app| app.workloads.iter());
        let pods = workloads.filter_map(|(_, workload)| workload.settles_at);
        let retries = (self.apps.iter()).filter_map(|app| app.object.as_ref()?.retry_at());
        let rollouts = self.rollouts.iter().map(|rollout| rollout.pods_ready_at);
        let timers = pods
            .chain(retries)
            .chain(rollouts)
            .chain(self.set.as_ref().and_then(|set| set.due_at));
        timers.filter(|at| *at > self.now).min()
    }

    pub fn run(&mut self, process: Process) {
        match process {
            Process::Comparison(app) => self.compare(app),
            Process::Operation(app) => self.operate(app),
            Process::Set => self.reconcile_set(),
            Process::Rollout(id) => self.reconcile_rollout(id),
            Process::Pods(app, resource) => {
                let workload = self.apps[app].workloads[resource].as_mut().unwrap();
                workload.settles_at = None;
                workload.live.health = Some(match workload.live.manifest.crashes {
                    true => Health::Degraded,
                    false => Health::Healthy,
                });
            }
        }
        self.record_truth();
    }

    /// Creates, changes or deletes a resource in the cluster.
    fn set_live(&mut self, app: usize, resource: Resource, manifest: Option<Manifest>) {
        match (resource, manifest) {
            (Resource::Child(child), Some(spec)) => self.write_spec(child, spec.path),
            (Resource::Set, _) => self.edit_set(|set| set.rewritten = false),
            _ if self.live(app, resource).map(|live| live.manifest) == manifest => {}
            (Resource::Child(child), None) => self.delete_app(child),
            (Resource::Db | Resource::Edge, _) => {
                let template = manifest.expect("no commit removes a Rollout");
                self.set_template(RolloutId { app, resource }, template);
            }
            _ => {
                let has_pods = resource != Resource::Config;
                let settles_at = has_pods.then_some(self.now + self.rng.u64(..=self.pod_delay));
                let health = has_pods.then_some(Health::Progressing);
                self.apps[app].workloads[resource] = manifest.map(|manifest| Workload {
                    live: Live { manifest, health },
                    settles_at,
                });
            }
        }
    }

    fn write_spec(&mut self, app: usize, path: usize) {
        let uid = self.log.len();
        let App { setup, object, .. } = &mut self.apps[app];
        let last_applied = (setup.parent.is_some() && !self.server_side_apply).then_some(path);
        if object
            .as_ref()
            .is_some_and(|object| (object.path, object.last_applied) == (path, last_applied))
        {
            return;
        }
        object.get_or_insert_with(|| Application::new(uid));
        self.edit(app, |object| {
            object.path = path;
            object.last_applied = last_applied;
        });
    }

    /// It has no finalizer, so its resources stay.
    fn delete_app(&mut self, app: usize) {
        self.abandon_sync(app);
        self.edit(app, |_| {});
        self.trace(|| format!("App({app}) is deleted"));
        self.log.last_mut().unwrap().deleted = true;
        self.apps[app].object = None;
        self.apps[app].comparing = None;
    }

    fn live(&self, app: usize, resource: Resource) -> Option<Live> {
        match resource {
            Resource::Child(child) => {
                let child = self.apps.get(child)?;
                let object = child.object.as_ref()?;
                let health = (object.comparison.as_ref())
                    .map_or(Health::Progressing, |comparison| comparison.health);
                (child.setup.parent == Some(app)).then_some(Live {
                    manifest: Manifest {
                        path: object.path,
                        ..Manifest::default()
                    },
                    health: self.checks_children.then_some(health),
                })
            }
            Resource::Set => (app == 0 && self.set_is_managed()).then_some(Live {
                manifest: Manifest::default(),
                health: None,
            }),
            Resource::Db | Resource::Edge => {
                let rollout = &self.rollout(RolloutId { app, resource })?.object;
                Some(Live {
                    manifest: rollout.template,
                    health: Some(rollout.health()),
                })
            }
            _ => Some(self.apps[app].workloads[resource]?.live),
        }
    }

    /// Notes what has changed. Argo CD's cache hears of it at once, and wants a comparison.
    fn record_truth(&mut self) {
        for index in 0..self.apps.len() {
            let truth = Truth {
                live: ByResource::from_fn(|resource| self.live(index, resource)),
                applied: self.apps[index].applied,
            };
            let app = &mut self.apps[index];
            if app.truths.last().is_none_or(|(_, last)| *last != truth) {
                app.truths.push((self.now, truth));
                self.notice_live_change(index);
                self.trace(|| format!("truth of App({index}):{}", describe(&truth.live)));
            }
        }
    }
}

fn describe(resources: &ByResource<Live>) -> String {
    let describe = |(resource, Live { manifest, health }): (Resource, Live)| {
        let health = health.map_or_else(String::new, |health| format!(":{health:?}"));
        format!(
            " {resource:?}={}/{}{health}",
            manifest.version, manifest.path
        )
    };
    resources.iter().map(describe).collect()
}
