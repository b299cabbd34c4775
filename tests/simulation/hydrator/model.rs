//! Argo CD's workers for hydrated apps. Each reads an app, takes its time, and writes a merge patch of
//! what it changed, with no guard.

use std::collections::VecDeque;

use argo_wait::objects::RefreshRequest;
use fastrand::Rng;
use jiff::{Timestamp, Unit};
use serde_json::{Map, Value, json};
use testbed::manifests::merged;

pub const APPS: [&str; 2] = ["web", "api"];
const REPOSITORY: &str = "https://git.example/shop.git";
const REFRESH: &str = RefreshRequest::APPLICATION;
const HYDRATE: &str = RefreshRequest::HYDRATE;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Release {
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

/// For each app, the dry commit that last changed its manifests.
pub type Contents = [usize; 2];

pub struct DryCommit {
    pub contents: Contents,
    pub renders: bool,
}

#[derive(Clone, Copy)]
pub enum Worker {
    Comparison(usize),
    Operation(usize),
    /// Decides whether an app is to be hydrated.
    Requests,
    /// Hydrates both apps at once, since they share their branches.
    Hydration,
}

pub const WORKERS: [Worker; 6] = [
    Worker::Comparison(0),
    Worker::Comparison(1),
    Worker::Operation(0),
    Worker::Operation(1),
    Worker::Requests,
    Worker::Hydration,
];

/// What a worker has decided on, and has yet to do.
enum Step {
    Patch(usize, Value),
    QueueHydration,
    Hydrate([Value; 2]),
}

pub struct World {
    pub release: Release,
    pub now: Timestamp,
    /// A write's resourceVersion is its place here, from 1.
    pub log: Vec<(usize, Value)>,
    pub dry: Vec<DryCommit>,
    /// The commits of the synced branch.
    live: Vec<Contents>,
    pub running: Contents,
    pub is_healthy: [bool; 2],
    /// Whether a comparison has removed a request before the hydrator had answered it.
    pub has_dropped_request: bool,
    /// How often the hydrator has been unable to reach git.
    pub outages: usize,
    is_outage_due: bool,
    steps: [VecDeque<Step>; WORKERS.len()],
    is_hydration_queued: bool,
    /// Whether a sync has ended since the last comparison began.
    has_synced: [bool; 2],
}

pub fn dry_sha(commit: usize) -> String {
    format!("d{commit:03}").repeat(10)
}

fn live_sha(commit: usize) -> String {
    format!("a{commit:03}").repeat(10)
}

fn commit_of(sha: &Value) -> Option<usize> {
    sha.as_str()?.get(1..4)?.parse().ok()
}

fn synced_source(app: usize) -> Value {
    json!({"repoURL": REPOSITORY, "path": APPS[app], "targetRevision": "live"})
}

fn is_asked(app: &Value, request: &str) -> bool {
    app["metadata"]["annotations"][request].is_string()
}

fn hydration(app: &Value) -> &Value {
    &app["status"]["sourceHydrator"]["currentOperation"]
}

fn annotation(name: &str, value: Option<&str>) -> Value {
    json!({"metadata": {"annotations": {name: value}}})
}

/// The merge patch that turns `old` into `new`.
fn difference(old: &Value, new: &Value) -> Value {
    let (Some(old), Some(new)) = (old.as_object(), new.as_object()) else {
        return new.clone();
    };
    let removed = old.keys().filter(|key| !new.contains_key(*key));
    let mut patch: Map<_, _> = removed.map(|key| (key.clone(), Value::Null)).collect();
    for (key, value) in new {
        if old.get(key) != Some(value) {
            let old = old.get(key).unwrap_or(&Value::Null);
            patch.insert(key.clone(), difference(old, value));
        }
    }
    patch.into()
}

impl World {
    /// Both apps run the first dry commit.
    pub fn new(release: Release, has_auto_sync: bool) -> Self {
        let mut world = Self {
            release,
            now: Timestamp::constant(1_800_000_000, 0),
            log: Vec::new(),
            dry: vec![DryCommit {
                contents: [0, 0],
                renders: true,
            }],
            live: vec![[0, 0]],
            running: [0, 0],
            is_healthy: [true; 2],
            has_dropped_request: false,
            outages: 0,
            is_outage_due: false,
            steps: Default::default(),
            is_hydration_queued: false,
            has_synced: [false; 2],
        };
        for (app, name) in APPS.into_iter().enumerate() {
            let hydrator = json!({
                "drySource": {"repoURL": REPOSITORY, "path": name, "targetRevision": "main"},
                "syncSource": {"path": name, "targetBranch": "live"},
            });
            let consent = json!({"argo-wait.dev/allow-sync-from": "shop"});
            let object = json!({
                "metadata": {"namespace": "argocd", "name": name, "uid": name, "annotations": consent},
                "spec": {"sourceHydrator": hydrator, "syncPolicy": {"automated": has_auto_sync.then(Map::new)}},
                "operation": {"sync": {"revision": live_sha(0)}},
            });
            world.log.push((app, merged(json!({}), object)));
        }
        for _ in 0..20 {
            world.run_argo_cd();
            world.now += std::time::Duration::from_secs(1);
        }
        world
    }

    /// The resourceVersion of an app after this many writes.
    pub fn version(&self, app: usize, writes: usize) -> usize {
        let place = self.log[..writes].iter().rposition(|it| it.0 == app);
        place.unwrap() + 1
    }

    fn read(&self, app: usize) -> Value {
        self.log[self.version(app, self.log.len()) - 1].1.clone()
    }

    pub fn patch(&mut self, app: usize, patch: Value) {
        let old = self.read(app);
        let new = merged(old.clone(), patch);
        if new != old {
            self.log.push((app, new));
        }
    }

    fn time(&self) -> Value {
        let whole = jiff::TimestampRound::new().smallest(Unit::Second);
        json!(self.now.round(whole.mode(jiff::RoundMode::Floor)).unwrap())
    }

    pub fn push(&mut self, changes: [bool; 2], renders: bool) {
        let (commit, last) = (self.dry.len(), self.dry.last().unwrap());
        let is_changed = |app: usize| changes[app] || !renders || !last.renders;
        let contents = [0, 1].map(|app| match is_changed(app) {
            true => commit,
            false => last.contents[app],
        });
        self.dry.push(DryCommit { contents, renders });
    }

    /// One thing that people or nodes do, apart from pushing a dry commit.
    pub fn disturb(&mut self, rng: &mut Rng) {
        let app = rng.usize(..APPS.len());
        match rng.u8(..9) {
            0 => self.patch(app, annotation(REFRESH, Some("normal"))),
            // As a webhook does.
            1 => self.patch(
                app,
                json!({"metadata": {"annotations": {REFRESH: "normal", HYDRATE: "normal"}}}),
            ),
            2 => self.live.push(*self.live.last().unwrap()),
            3 => self.is_outage_due = true,
            _ => self.is_healthy[app] = true,
        }
    }

    /// Gives every worker time to finish what it has.
    pub fn run_argo_cd(&mut self) {
        for worker in 0..WORKERS.len() {
            self.work(worker);
            while !self.steps[worker].is_empty() {
                self.work(worker);
            }
        }
        self.is_healthy = [true; 2];
    }

    /// Has a worker take its next step, or read what it is to work on.
    pub fn work(&mut self, worker: usize) {
        let steps = match (self.steps[worker].pop_front(), WORKERS[worker]) {
            (Some(Step::Patch(app, patch)), kind) => {
                let old = self.read(app);
                self.patch(app, patch);
                self.has_dropped_request |= matches!(kind, Worker::Comparison(_))
                    && is_asked(&old, HYDRATE)
                    && !is_asked(&self.read(app), HYDRATE);
                return;
            }
            (Some(Step::QueueHydration), _) => return self.is_hydration_queued = true,
            (Some(Step::Hydrate(apps)), _) => self.hydrate(apps),
            (None, Worker::Comparison(app)) => self.compare(app),
            (None, Worker::Operation(app)) => self.operate(app),
            (None, Worker::Requests) => (0..APPS.len())
                .find_map(|app| self.take_request(app))
                .unwrap_or_default(),
            (None, Worker::Hydration) => self.begin_hydration(),
        };
        self.steps[worker].extend(steps);
    }

    /// Writes these changes of the status of an app that was read as `old`.
    fn persist(&self, app: usize, old: &Value, status: Value, own: Option<&str>) -> Vec<Step> {
        let mut new = merged(old.clone(), json!({"status": status}));
        let requests = match self.release {
            Release::V3_1 | Release::V3_4 => vec![REFRESH, HYDRATE],
            Release::V3_5 | Release::V3_6 => Vec::from_iter(own),
        };
        let mut later = Vec::new();
        for request in requests.into_iter().filter(|it| is_asked(old, it)) {
            match self.release {
                Release::V3_6 => later.push(annotation(request, None)),
                _ => new = merged(new, annotation(request, None)),
            }
        }
        let patches = [difference(old, &new)].into_iter().chain(later);
        patches.map(|patch| Step::Patch(app, patch)).collect()
    }

    /// Only a refresh, or the end of a sync, makes Argo CD read git.
    fn compare(&mut self, app: usize) -> Vec<Step> {
        let old = self.read(app);
        let reads_git = is_asked(&old, REFRESH) | std::mem::take(&mut self.has_synced[app]);
        let commit = commit_of(&old["status"]["sync"]["revision"])
            .filter(|_| !reads_git)
            .unwrap_or(self.live.len() - 1);
        let is_synced = self.live[commit][app] == self.running[app];
        let sync = if is_synced { "Synced" } else { "OutOfSync" };
        let health = match self.is_healthy[app] {
            true => "Healthy",
            false => "Progressing",
        };
        let mut status = json!({
            "sync": {"status": sync, "revision": live_sha(commit), "comparedTo": {"source": synced_source(app)}},
            "health": {"status": health},
            "summary": {"images": [format!("{}:{}", APPS[app], self.running[app])]},
            "resources": [{"group": "apps", "kind": "Deployment", "namespace": "shop", "name": APPS[app], "status": sync}],
        });
        if reads_git {
            status["reconciledAt"] = self.time();
        }
        if !is_asked(&old, REFRESH) && merged(old.clone(), json!({"status": status})) == old {
            return Vec::new();
        }
        let current = self.read(app);
        if !is_synced
            && old["spec"]["syncPolicy"]["automated"].is_object()
            && current["operation"].is_null()
        {
            let operation =
                json!({"sync": {"revision": live_sha(commit)}, "initiatedBy": {"automated": true}});
            self.start_sync(app, operation);
        }
        self.persist(app, &old, status, Some(REFRESH))
    }

    pub fn start_sync(&mut self, app: usize, operation: Value) {
        let patch = json!({"operation": operation, "status": {"operationState": null}});
        self.patch(app, patch);
    }

    fn operate(&mut self, app: usize) -> Vec<Step> {
        let old = self.read(app);
        let (operation, state) = (&old["operation"], &old["status"]["operationState"]);
        if operation.is_null() {
            return Vec::new();
        }
        let Some(commit) = commit_of(&state["syncResult"]["revision"]) else {
            let commit = commit_of(&operation["sync"]["revision"]).unwrap_or(self.live.len() - 1);
            let result = json!({"revision": live_sha(commit), "source": synced_source(app)});
            let state = json!({"operation": operation, "phase": "Running", "startedAt": self.time(), "syncResult": result});
            self.patch(app, json!({"status": {"operationState": state}}));
            return Vec::new();
        };
        self.is_healthy[app] &= self.running[app] == self.live[commit][app];
        self.running[app] = self.live[commit][app];
        let mut history = old["status"]["history"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        history.push(json!({
            "id": history.len(), "revision": live_sha(commit), "source": synced_source(app),
            "deployStartedAt": state["startedAt"], "deployedAt": self.time(),
        }));
        let ended = json!({"phase": "Succeeded", "finishedAt": self.time()});
        let status = json!({"operationState": ended, "history": history});
        self.patch(app, json!({"operation": null, "status": status}));
        self.has_synced[app] = true;
        Vec::new()
    }

    fn hydrating(&self, app: &Value) -> Value {
        let operation = json!({
            "phase": "Hydrating", "startedAt": self.time(), "sourceHydrator": app["spec"]["sourceHydrator"],
            "finishedAt": null, "drySHA": null, "hydratedSHA": null, "message": null,
        });
        json!({"sourceHydrator": {"currentOperation": operation}})
    }

    fn meets_outage(&mut self) -> bool {
        self.outages += usize::from(self.is_outage_due);
        std::mem::take(&mut self.is_outage_due)
    }

    fn take_request(&mut self, app: usize) -> Option<Vec<Step>> {
        let old = self.read(app);
        let phase = &hydration(&old)["phase"];
        if !is_asked(&old, HYDRATE) && !phase.is_null() {
            return None;
        }
        if phase == "Hydrating" && self.release != Release::V3_1 {
            return (self.release == Release::V3_5)
                .then(|| self.persist(app, &old, json!({}), Some(HYDRATE)));
        }
        let (mut steps, is_needed) = if self.release < Release::V3_5 {
            (self.persist(app, &old, self.hydrating(&old), None), true)
        } else {
            let head = self.dry.len() - 1;
            let last = commit_of(&old["status"]["sourceHydrator"]["lastComparedDryRevision"])
                .filter(|_| phase != "Failed" && old["metadata"]["annotations"][HYDRATE] != "hard");
            if last.is_some() && self.meets_outage() {
                return Some(self.persist(app, &old, json!({}), Some(HYDRATE)));
            }
            let contents = |commit: usize| self.dry[commit].contents[app];
            let is_needed = last.is_none_or(|last| contents(last) != contents(head));
            let status = match last {
                Some(_) => json!({"sourceHydrator": {"lastComparedDryRevision": dry_sha(head)}}),
                None => json!({}),
            };
            let own = (self.release == Release::V3_5 || !is_needed).then_some(HYDRATE);
            (self.persist(app, &old, status, own), is_needed)
        };
        steps.extend(is_needed.then_some(Step::QueueHydration));
        Some(steps)
    }

    fn begin_hydration(&mut self) -> Vec<Step> {
        if !std::mem::take(&mut self.is_hydration_queued) {
            return Vec::new();
        }
        let mut steps = Vec::new();
        let apps = [0, 1].map(|app| {
            let old = self.read(app);
            if self.release < Release::V3_5 || hydration(&old)["phase"] == "Hydrating" {
                return old;
            }
            let own = (self.release == Release::V3_5).then_some(HYDRATE);
            steps.extend(self.persist(app, &old, self.hydrating(&old), own));
            merged(old.clone(), json!({"status": self.hydrating(&old)}))
        });
        steps.push(Step::Hydrate(apps));
        steps
    }

    /// Reads the dry branch, commits, and plans the writes to the apps as they were read before.
    fn hydrate(&mut self, apps: [Value; 2]) -> Vec<Step> {
        let head = self.dry.len() - 1;
        let DryCommit { contents, renders } = self.dry[head];
        let renders = !self.meets_outage() && renders;
        if renders && self.live.last() != Some(&contents) {
            self.live.push(contents);
        }
        let mut result = apps[0]["status"]["sourceHydrator"]["lastSuccessfulOperation"].clone();
        if self.release == Release::V3_1 || result["drySHA"] != dry_sha(head) {
            result = json!({"drySHA": dry_sha(head), "hydratedSHA": live_sha(self.live.len() - 1)});
        }
        let operation = match renders {
            true => merged(result.clone(), json!({"phase": "Hydrated"})),
            false => json!({"phase": "Failed", "message": "it could not be hydrated"}),
        };
        let operation = merged(operation, json!({"finishedAt": self.time()}));
        let mut status = json!({"sourceHydrator": {"currentOperation": operation}});
        if renders {
            status["sourceHydrator"]["lastSuccessfulOperation"] = result;
        }
        if renders && self.release >= Release::V3_5 {
            status["sourceHydrator"]["lastComparedDryRevision"] = dry_sha(head).into();
        }
        let mut steps = Vec::new();
        for (app, old) in apps.iter().enumerate() {
            if hydration(old).is_object() {
                steps.extend(self.persist(app, old, status.clone(), Some(HYDRATE)));
                steps
                    .extend(renders.then(|| Step::Patch(app, annotation(REFRESH, Some("normal")))));
            }
        }
        steps
    }
}
