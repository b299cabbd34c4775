//! A model of one Application: what is true of it, and Argo CD's two loops, which report it late.

use fastrand::Rng;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::fixtures::{git, patched, ready};

const REFRESH: &str = "argocd.argoproj.io/refresh";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quality {
    Good,
    Crashes,
    FailsHook,
    DoesNotRender,
}

#[derive(Clone, Copy, Debug)]
pub struct Commit {
    /// The first commit that had these manifests.
    pub content: usize,
    pub quality: Quality,
}

/// What the cluster runs: a commit's manifests, rendered with a parameter of the spec.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Release {
    pub content: usize,
    pub parameter: u64,
}

#[derive(Clone, Copy)]
struct Operation {
    commit: usize,
    parameter: u64,
    applied: bool,
}

pub struct App {
    pub object: Value,
    pub commits: Vec<Commit>,
    pub live: Release,
    health: &'static str,
    /// Whether the sync that brought `live` has ended well.
    hooks_passed: bool,
    /// The token of each sync that a wait got through, and whether it has ended.
    pub syncs: Vec<(String, bool)>,
    pub auto_sync: bool,
    compared: usize,
    /// The writes of a comparison that has read its inputs.
    comparison: Vec<Value>,
    wants_resolving: bool,
    wants_comparing: bool,
    operation: Option<Operation>,
    attempted: Option<(usize, u64)>,
}

pub fn sha(commit: usize) -> String {
    format!("{commit:07x}{}", "c".repeat(33))
}

fn source(parameter: u64) -> Value {
    patched(
        git(),
        &json!({"helm": {"values": format!("p: {parameter}")}, "parameter": parameter}),
    )
}

fn whole_seconds(now: Timestamp) -> Value {
    json!(Timestamp::from_second(now.as_second()).unwrap())
}

impl App {
    pub fn new(name: &str, auto_sync: bool) -> Self {
        let policy = json!({"spec": {"syncPolicy": {"automated": auto_sync.then(|| json!({}))}}});
        Self {
            object: patched(ready(name, source(1), &sha(0)), &policy),
            commits: vec![Commit {
                content: 0,
                quality: Quality::Good,
            }],
            live: Release {
                content: 0,
                parameter: 1,
            },
            health: "Healthy",
            hooks_passed: true,
            syncs: Vec::new(),
            auto_sync,
            compared: 0,
            comparison: Vec::new(),
            wants_resolving: false,
            wants_comparing: false,
            operation: None,
            attempted: None,
        }
    }

    pub fn head(&self) -> usize {
        self.commits.len() - 1
    }

    pub fn parameter(&self) -> u64 {
        self.object["spec"]["source"]["parameter"].as_u64().unwrap()
    }

    pub fn is_behind(&self) -> bool {
        self.attempted != Some((self.head(), self.parameter()))
    }

    pub fn is_running_well(&self) -> bool {
        self.health == "Healthy" && self.hooks_passed
    }

    pub fn push(&mut self, rng: &mut Rng) {
        let last = self.commits[self.head()];
        let quality = match rng.u8(..10) {
            0 => Quality::Crashes,
            1 => Quality::FailsHook,
            2 => Quality::DoesNotRender,
            3 | 4 if last.quality == Quality::Good => return self.commits.push(last),
            _ => Quality::Good,
        };
        self.commits.push(Commit {
            content: self.commits.len(),
            quality,
        });
    }

    pub fn edit_spec(&self) -> Value {
        json!({"spec": {"source": source(self.parameter() + 1)}})
    }

    pub fn refresh_request() -> Value {
        json!({"metadata": {"annotations": {REFRESH: "normal"}}})
    }

    pub fn sync_request(&self, commit: usize) -> Option<Value> {
        let request = json!({"operation": {"sync": {"revision": sha(commit)}}, "status": {"operationState": null}});
        self.object["operation"].is_null().then_some(request)
    }

    pub fn poll(&mut self) {
        self.wants_resolving = true;
    }

    fn must_resolve(&self) -> bool {
        self.wants_resolving
            || self.object["metadata"]["annotations"][REFRESH].is_string()
            || self.object["spec"]["source"]
                != self.object["status"]["sync"]["comparedTo"]["source"]
    }

    pub fn is_idle(&self) -> bool {
        self.comparison.is_empty()
            && !self.must_resolve()
            && !self.wants_comparing
            && self.object["operation"].is_null()
            && self.health != "Progressing"
    }

    /// One step of the comparison loop, and its write.
    pub fn compare(&mut self, now: Timestamp) -> Option<Value> {
        if let Some(write) = self.comparison.pop() {
            return if write.is_null() {
                self.start_auto_sync()
            } else {
                Some(write)
            };
        }
        let resolves = self.must_resolve();
        if !resolves && !self.wants_comparing {
            return None;
        }
        (self.wants_resolving, self.wants_comparing) = (false, false);
        if resolves {
            self.compared = self.head();
        }
        let (commit, parameter) = (self.commits[self.compared], self.parameter());
        let synced = self.live
            == Release {
                content: commit.content,
                parameter,
            };
        let mut write = json!({"status": {
            "sync": {"status": if synced { "Synced" } else { "OutOfSync" }, "revision": sha(self.compared), "comparedTo": {"source": source(parameter)}},
            "health": {"status": self.health},
            "conditions": null,
        }});
        let renders = commit.quality != Quality::DoesNotRender;
        if !renders {
            write["status"]["sync"]["status"] = json!("Unknown");
            write["status"]["conditions"] =
                json!([{"type": "ComparisonError", "message": "does not render"}]);
        }
        if resolves {
            write["status"]["reconciledAt"] = whole_seconds(now);
        }
        // Only a comparison that began with the request removes it, whoever has set it since.
        if self.object["metadata"]["annotations"][REFRESH].is_string() {
            write["metadata"] = json!({"annotations": {REFRESH: null}});
        }
        self.comparison = vec![write];
        if self.auto_sync
            && renders
            && !synced
            && self.attempted != Some((self.compared, parameter))
        {
            self.comparison.push(Value::Null);
        }
        None
    }

    fn start_auto_sync(&self) -> Option<Value> {
        self.sync_request(self.compared)
    }

    /// One step of the operation loop, and its write.
    pub fn operate(&mut self, now: Timestamp) -> Option<Value> {
        let request = self.object.get("operation")?.clone();
        let Some(operation) = &mut self.operation else {
            let commit = (0..self.commits.len())
                .find(|&commit| request["sync"]["revision"] == sha(commit))
                .unwrap();
            let parameter = self.parameter();
            self.operation = Some(Operation {
                commit,
                parameter,
                applied: false,
            });
            self.attempted = Some((commit, parameter));
            let result = json!({"revision": sha(commit), "source": source(parameter)});
            let state = json!({"phase": "Running", "startedAt": whole_seconds(now), "operation": request, "syncResult": result});
            return Some(json!({"status": {"operationState": state}}));
        };
        let commit = self.commits[operation.commit];
        let release = Release {
            content: commit.content,
            parameter: operation.parameter,
        };
        let renders = commit.quality != Quality::DoesNotRender;
        if !std::mem::replace(&mut operation.applied, true) {
            if renders && release != self.live {
                (
                    self.live,
                    self.health,
                    self.hooks_passed,
                    self.wants_comparing,
                ) = (release, "Progressing", false, true);
            }
            return None;
        }
        let succeeded = renders && commit.quality != Quality::FailsHook;
        self.hooks_passed |= succeeded;
        (self.operation, self.wants_resolving) = (None, true);
        self.syncs.iter_mut().for_each(|(_, ended)| *ended = true);
        let state = json!({"phase": if succeeded { "Succeeded" } else { "Failed" }, "finishedAt": whole_seconds(now)});
        Some(json!({"operation": null, "status": {"operationState": state}}))
    }

    /// The pods of the live release come up, or crash.
    pub fn run_pods(&mut self) {
        if self.health == "Progressing" {
            let crashes = self.commits[self.live.content].quality == Quality::Crashes;
            (self.health, self.wants_comparing) =
                (if crashes { "Degraded" } else { "Healthy" }, true);
        }
    }
}
