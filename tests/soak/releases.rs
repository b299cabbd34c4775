//! One release after another: the push, the wait, the kubelet's part, and a retry after a mishap.
//!
//! Argo CD is not told of a push, so each release begins with apps that are green and stale.

use std::time::{Duration, Instant};

use fastrand::Rng;
use testbed::manifests::{config_map, deployment, in_wave, merged, namespace};
use testbed::{ARGOCD_NAMESPACE, Cluster, Kind, Scenario, Status, Value, Wait, json};

use super::history::{Release, Verdict};

/// A release with no verdict by then counts as silent. It allows for a swamped machine.
const SILENCE: Duration = Duration::from_mins(6);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// A named app with auto-sync, which the wait only watches.
    Watched,
    /// Two named apps, synced in order.
    Chain,
    Fleet,
    Tree,
}

/// What fails the first attempt, and is mended before the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    BadPods,
    FailedSync,
}

/// The apps of one shape, with a repository of their own.
struct Stage {
    s: Scenario,
    shape: Shape,
    folders: &'static [&'static str],
}

impl Stage {
    fn new(cluster: &Cluster, shape: Shape) -> Self {
        let s = Scenario::new(cluster);
        let folders: &[_] = match shape {
            Shape::Watched => &["a"],
            Shape::Chain | Shape::Tree => &["a", "b"],
            Shape::Fleet => &["a", "b", "c", "d"],
        };
        let mut children = Vec::new();
        for (wave, folder) in (0..).zip(folders) {
            s.push(folder, &[deployment(folder, "v0")]);
            let label = json!({"metadata": {"labels": {"stage": s.namespace}}});
            // No garbage collector runs, which a deletion in the foreground would wait for.
            let policy = json!({"syncOptions": ["PrunePropagationPolicy=background"]});
            let app = s.app(folder).allow_sync().with(label);
            let app = app.spec(json!({"syncPolicy": policy}));
            match shape {
                Shape::Watched => drop(app.auto_sync().create()),
                Shape::Chain | Shape::Fleet => drop(app.create()),
                Shape::Tree => children.push(in_wave(wave, app.manifest())),
            }
        }
        if shape == Shape::Tree {
            s.push("root", &children);
            s.app("root").allow_sync().create();
        }
        Self { s, shape, folders }
    }

    fn targets(&self, pin: Option<String>) -> Value {
        let (s, sync) = (&self.s, json!({"prune": true}));
        let (first, rest) = match self.shape {
            Shape::Watched => (json!({"name": s.name("a")}), None),
            Shape::Chain => (
                json!({"name": s.name("a"), "sync": sync}),
                Some(json!({"name": s.name("b"), "sync": sync, "dependsOn": [s.name("a")]})),
            ),
            Shape::Fleet => {
                let selector = json!({"matchLabels": {"stage": s.namespace}});
                let sync = merged(sync, json!({"maxParallel": 2}));
                (
                    json!({"id": "all", "selector": selector, "sync": sync}),
                    None,
                )
            }
            Shape::Tree => {
                let sync = merged(sync, json!({"recursive": true}));
                let root = s.name("root");
                (json!({"name": root, "recursive": true, "sync": sync}), None)
            }
        };
        let first = merged(first, json!({"revision": pin}));
        [first].into_iter().chain(rest).collect()
    }
}

pub struct Lane {
    stages: [Stage; 2],
    rng: Rng,
    count: u32,
    current: Option<Underway>,
}

struct Underway {
    stage: usize,
    wait: Wait,
    version: String,
    began: Instant,
    /// The mishap has failed an attempt, and its cause is gone.
    is_mended: bool,
    is_retried: bool,
    record: Release,
}

impl Lane {
    pub fn new(cluster: &Cluster, shapes: [Shape; 2], rng: Rng) -> Self {
        Self {
            stages: shapes.map(|shape| Stage::new(cluster, shape)),
            rng,
            count: 0,
            current: None,
        }
    }

    pub fn is_busy(&self) -> bool {
        self.current.is_some()
    }

    /// Gives the release that has just ended, if one has.
    pub fn advance(&mut self, may_begin: bool) -> Option<Release> {
        let Some(release) = &mut self.current else {
            self.current = may_begin.then(|| self.begin());
            return None;
        };
        let stage = &self.stages[release.stage];
        // Pods take a moment, in which a verdict would be too early.
        let folder = stage.folders[self.rng.usize(..stage.folders.len())];
        if self.rng.usize(..5) < stage.folders.len() {
            release.play_pods(&stage.s, folder);
        }
        let is_over = release.follow(&stage.s) || release.began.elapsed() > SILENCE;
        let release = self.current.take_if(|_| is_over)?;
        if !release.record.verdicts.last().is_some_and(|it| it.is_green) {
            let status = release.wait.status();
            println!("{} was left at: {}", release.wait.name, status.message());
        }
        release.wait.delete();
        Some(release.record)
    }

    fn begin(&mut self) -> Underway {
        self.count += 1;
        let (index, version) = (self.rng.usize(..2), format!("v{}", self.count));
        let stage = &self.stages[index];
        let (s, folders) = (&stage.s, stage.folders);
        let mishap = match self.rng.u8(..6) {
            0 => Some(Mishap::BadPods),
            1 if stage.shape != Shape::Watched => Some(Mishap::FailedSync),
            _ => None,
        };
        let victim = folders[self.rng.usize(..folders.len())];
        for folder in folders {
            let mut manifests = vec![deployment(folder, &version)];
            if mishap == Some(Mishap::FailedSync) && *folder == victim {
                let elsewhere = json!({"metadata": {"namespace": s.name(&version)}});
                manifests.push(merged(config_map("late", &version), elsewhere));
            }
            s.push(folder, &manifests);
        }
        let pin = self.rng.bool().then(|| s.repo.head());
        let apps = stage.targets(pin);
        let wait = s.wait(json!({"failureGracePeriod": "5s", "apps": apps}));
        Underway {
            record: Release {
                wait: wait.name.clone(),
                uid: wait.get()["metadata"]["uid"].as_str().unwrap().into(),
                shape: stage.shape,
                mishap: mishap.map(|mishap| (mishap, s.name(victim))),
                ready_at: folders.iter().map(|it| (s.name(it), None)).collect(),
                verdicts: Vec::new(),
            },
            stage: index,
            wait,
            version,
            began: Instant::now(),
            is_mended: false,
            is_retried: false,
        }
    }
}

fn version_of(object: &Value) -> u64 {
    let version = object["metadata"]["resourceVersion"].as_str();
    version.unwrap().parse().unwrap()
}

impl Underway {
    fn play_pods(&mut self, s: &Scenario, folder: &str) {
        let (app, pods) = (s.name(folder), s.deployment(folder));
        let wanted = &deployment(folder, &self.version)["spec"]["template"]["spec"]["containers"];
        let is_applied = |live: &Value| {
            live["spec"]["template"]["spec"]["containers"][0]["image"] == wanted[0]["image"]
        };
        if self.record.ready_at[&app].is_some() {
            return;
        }
        let Some(live) = pods.0.find().filter(is_applied) else {
            return;
        };
        if self.is_mended || self.record.mishap != Some((Mishap::BadPods, app.clone())) {
            pods.runs(&self.version);
            let ready = version_of(&pods.0.get());
            self.record.ready_at.insert(app, Some(ready));
        } else if live["status"]["observedGeneration"] != live["metadata"]["generation"] {
            pods.degrades(&self.version);
        }
    }

    /// Notes the verdict of each attempt. Returns whether the release is over.
    fn follow(&mut self, s: &Scenario) -> bool {
        if let Some((mishap, app)) = &self.record.mishap
            && self.is_mended
            && !self.is_retried
        {
            let app = s.cluster.object(Kind::APPLICATION, ARGOCD_NAMESPACE, app);
            self.is_retried = *mishap == Mishap::FailedSync
                || app.get()["status"]["health"]["status"] == "Healthy";
            if self.is_retried {
                self.wait.edit(json!({"attempt": 1}));
            }
            return false;
        }
        let mut wait = self.wait.get();
        let status = Status(wait["status"].take());
        if !status.is_finished() || status["observedGeneration"] != wait["metadata"]["generation"] {
            return false;
        }
        let is_green = status.phase() == "Succeeded";
        self.record.verdicts.push(Verdict {
            reason: status.reason().into(),
            is_green,
            message: status.message().into(),
            version: version_of(&wait),
        });
        if is_green || self.is_mended || self.record.mishap.is_none() {
            return true;
        }
        s.cluster.apply(&namespace(&s.name(&self.version)));
        self.is_mended = true;
        false
    }
}
