//! The source hydrator's two workers. Each reads an app, takes its time, and writes a merge patch of
//! what it changed, with no guard. All hydrated apps share their branches.

use std::collections::VecDeque;

use super::{
    Time, World,
    application::{Application, Urgency},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ArgoVersion {
    /// Every write removes both requests. A request starts a hydration even while one runs.
    V3_1,
    /// A request that comes during a hydration is left for the next write to remove. From here on,
    /// a dry commit is hydrated only once.
    V3_4,
    /// Each worker removes its own request. `Hydrating` comes later, and only for a relevant commit.
    V3_5,
    /// A request is removed in a write of its own, and the hydrator's only when it has finished.
    V3_6,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HydrationPhase {
    Hydrating,
    Hydrated,
    Failed,
}

/// `status.sourceHydrator`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hydration {
    pub phase: Option<HydrationPhase>,
    pub started_at: Time,
    pub finished_at: Option<Time>,
    pub dry: Option<usize>,
    pub hydrated: Option<usize>,
    /// The dry and the hydrated commit of `lastSuccessfulOperation`.
    pub last_success: Option<(usize, usize)>,
    pub last_compared: Option<usize>,
}

impl Hydration {
    fn begun(self, now: Time) -> Self {
        Self {
            phase: Some(HydrationPhase::Hydrating),
            started_at: now,
            finished_at: None,
            dry: None,
            hydrated: None,
            ..self
        }
    }

    /// Takes over the fields in which `new` differs from `old`.
    fn merge(&mut self, old: Self, new: Self) {
        fn field<T: PartialEq>(own: &mut T, old: T, new: T) {
            if old != new {
                *own = new;
            }
        }
        field(&mut self.phase, old.phase, new.phase);
        field(&mut self.started_at, old.started_at, new.started_at);
        field(&mut self.finished_at, old.finished_at, new.finished_at);
        field(&mut self.dry, old.dry, new.dry);
        field(&mut self.hydrated, old.hydrated, new.hydrated);
        field(&mut self.last_success, old.last_success, new.last_success);
        field(
            &mut self.last_compared,
            old.last_compared,
            new.last_compared,
        );
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Worker {
    /// Decides whether an app is to be hydrated.
    Requests,
    /// Hydrates all apps at once.
    Hydrations,
}

/// What a worker has read of an app.
#[derive(Clone, Copy)]
struct Reading {
    app: usize,
    uid: usize,
    status: Hydration,
    refresh: Option<Urgency>,
    hydrate: Option<Urgency>,
}

/// What a worker has decided on, and has yet to do.
enum Step {
    /// The new status, and whether the two requests go with it.
    Patch(Box<Reading>, Hydration, Removal),
    Refresh(usize),
    Queue,
    Hydrate(Vec<Reading>),
}

#[derive(Clone, Copy)]
struct Removal {
    refresh: bool,
    hydrate: bool,
}

#[derive(Default)]
pub struct Hydrator {
    /// For each commit of the synced branch: the last dry commit that rendered to it.
    pub branch: Vec<usize>,
    /// When it could not reach git.
    pub outages: Vec<Time>,
    pub is_outage_due: bool,
    /// Whether a comparison has removed a request before the hydrator had answered it.
    pub has_dropped_request: bool,
    is_queued: bool,
    steps: [VecDeque<Step>; 2],
}

impl World {
    fn readings(&self) -> impl Iterator<Item = Reading> {
        let hydrated = (0..self.apps.len()).filter(|app| self.is_hydrated(*app));
        hydrated.filter_map(|app| {
            let object = self.apps[app].object.as_ref()?;
            Some(Reading {
                app,
                uid: object.uid,
                status: object.hydration,
                refresh: object.refresh,
                hydrate: object.hydrate,
            })
        })
    }

    fn next_request(&self) -> Option<Reading> {
        self.readings().find(|app| match app.status.phase {
            None => !self.hydrator.is_queued && self.hydrator.steps[1].is_empty(),
            Some(HydrationPhase::Hydrating) => {
                app.hydrate.is_some() && matches!(self.argo, ArgoVersion::V3_1 | ArgoVersion::V3_5)
            }
            // The request stays while it is queued, and a second look at it would change nothing.
            Some(_) => {
                app.hydrate.is_some()
                    && !(self.argo == ArgoVersion::V3_6 && self.hydrator.is_queued)
            }
        })
    }

    pub(super) fn hydrator_is_ready(&self, worker: Worker) -> bool {
        !self.hydrator.steps[worker as usize].is_empty()
            || match worker {
                Worker::Requests => self.next_request().is_some(),
                Worker::Hydrations => self.hydrator.is_queued,
            }
    }

    pub(super) fn run_hydrator(&mut self, worker: Worker) {
        let steps = match (self.hydrator.steps[worker as usize].pop_front(), worker) {
            (Some(Step::Patch(old, new, removal)), _) => return self.patch(*old, new, removal),
            (Some(Step::Refresh(app)), _) => return self.edit(app, Application::ask_for_refresh),
            (Some(Step::Queue), _) => return self.hydrator.is_queued = true,
            (Some(Step::Hydrate(apps)), _) => self.hydrate(&apps),
            (None, Worker::Requests) => self.take_request(self.next_request().unwrap()),
            (None, Worker::Hydrations) => self.begin_hydration(),
        };
        self.hydrator.steps[worker as usize].extend(steps);
    }

    fn patch(&mut self, old: Reading, new: Hydration, removal: Removal) {
        let is_same = (self.apps[old.app].object.as_ref()).is_some_and(|now| now.uid == old.uid);
        if is_same && (old.status != new || removal.refresh || removal.hydrate) {
            self.edit(old.app, |object| {
                object.hydration.merge(old.status, new);
                object.refresh.take_if(|_| removal.refresh);
                object.hydrate.take_if(|_| removal.hydrate);
            });
        }
    }

    /// The writes that give an app this status. `answers` says whether they end the hydrator's request.
    fn persist(&self, old: Reading, new: Hydration, answers: bool) -> Vec<Step> {
        let removes_both = self.argo < ArgoVersion::V3_5;
        let removal = Removal {
            refresh: old.refresh.is_some() && removes_both,
            hydrate: old.hydrate.is_some() && (answers || removes_both),
        };
        if self.argo < ArgoVersion::V3_6 {
            return vec![Step::Patch(old.into(), new, removal)];
        }
        let nothing = Removal {
            hydrate: false,
            ..removal
        };
        vec![
            Step::Patch(old.into(), new, nothing),
            Step::Patch(old.into(), old.status, removal),
        ]
    }

    fn meets_outage(&mut self) -> bool {
        let hydrator = &mut self.hydrator;
        (hydrator.outages).extend(hydrator.is_outage_due.then_some(self.now));
        std::mem::take(&mut hydrator.is_outage_due)
    }

    fn take_request(&mut self, old: Reading) -> Vec<Step> {
        let mut new = old.status;
        let mut is_needed = true;
        if self.argo < ArgoVersion::V3_5 {
            new = new.begun(self.now);
        } else if new.phase == Some(HydrationPhase::Hydrating) {
            is_needed = false;
        } else if let Some(last) = new.last_compared
            && new.phase != Some(HydrationPhase::Failed)
            && old.hydrate != Some(Urgency::Hard)
        {
            let head = self.branch.head();
            if self.meets_outage() {
                is_needed = false;
            } else {
                is_needed = !self.is_same_commit(old.app, last, head);
                new.last_compared = Some(head);
            }
        }
        let mut steps = self.persist(old, new, self.argo == ArgoVersion::V3_5 || !is_needed);
        steps.extend(is_needed.then_some(Step::Queue));
        steps
    }

    fn begin_hydration(&mut self) -> Vec<Step> {
        self.hydrator.is_queued = false;
        let (mut steps, mut apps) = (Vec::new(), Vec::from_iter(self.readings()));
        for app in &mut apps {
            if self.argo >= ArgoVersion::V3_5 && app.status.phase != Some(HydrationPhase::Hydrating)
            {
                let begun = app.status.begun(self.now);
                steps.extend(self.persist(*app, begun, self.argo == ArgoVersion::V3_5));
                app.status = begun;
            }
        }
        steps.push(Step::Hydrate(apps));
        steps
    }

    /// Whether every hydrated app renders at this commit. One that does not fails them all.
    pub fn hydrates(&self, commit: usize) -> bool {
        let mut folders = self.branch.commits[commit].iter().enumerate();
        folders.all(|(app, folder)| folder.renders || !self.is_hydrated(app))
    }

    /// Reads the dry branch, commits, and plans the writes to the apps as they were read before.
    fn hydrate(&mut self, apps: &[Reading]) -> Vec<Step> {
        let head = self.branch.head();
        let renders = !self.meets_outage() && self.hydrates(head);
        if renders {
            let last = *self.hydrator.branch.last().unwrap();
            let is_kept = |app| !self.is_hydrated(app) || self.is_same_commit(app, last, head);
            if (0..self.apps.len()).all(is_kept) {
                self.hydrator.branch.pop();
            }
            self.hydrator.branch.push(head);
        }
        self.trace(|| format!("c{head} hydrates: {renders}, {:?}", self.hydrator.branch));
        let result = (apps.first().and_then(|app| app.status.last_success))
            .filter(|(dry, _)| *dry == head && self.argo != ArgoVersion::V3_1)
            .unwrap_or((head, self.hydrator.branch.len() - 1));
        let mut steps = Vec::new();
        for old in apps.iter().filter(|app| app.status.phase.is_some()) {
            let mut new = Hydration {
                phase: Some(HydrationPhase::Failed),
                finished_at: Some(self.now),
                ..old.status
            };
            if renders {
                new.phase = Some(HydrationPhase::Hydrated);
                (new.dry, new.hydrated) = (Some(result.0), Some(result.1));
                new.last_success = Some(result);
                new.last_compared = (self.argo >= ArgoVersion::V3_5).then_some(head);
            }
            steps.extend(self.persist(*old, new, true));
            steps.extend(renders.then_some(Step::Refresh(old.app)));
        }
        steps
    }
}
