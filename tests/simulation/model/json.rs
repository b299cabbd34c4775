//! The JSON of each object, written straight from its typed state, since that is most of the cost.

use std::fmt::{self, Display, from_fn};

use serde_json::Value;

use super::{
    Body, Health, Id, SECOND, Setup, Time, World,
    application::{Application, Comparison, Operation, Phase, Request},
    git::{ByResource, Release, Resource, app_name, commit_of, sha},
    project::{Consent, Project},
    rollout::{REPLICAS, ReplicaSet, Rollout, RolloutId, Stage},
    set::{ApplicationSet, SET_NAME},
};

/// The namespace of the waits and of all workloads.
pub const NAMESPACE: &str = "shop";
pub const LABEL: (&str, &str) = ("team", "shop");
const REPOSITORY: &str = "https://git.example/shop.git";
const HASH_LABEL: &str = "rollouts-pod-template-hash";
const DESTINATION: &str =
    r#""destination":{"server":"https://kubernetes.default.svc","namespace":"shop"}"#;

impl Id {
    pub fn name(self) -> String {
        match self {
            Self::App(app) => app_name(app).into(),
            Self::Project => "default".into(),
            Self::Set => SET_NAME.into(),
            Self::Rollout(id) => id.name().into(),
            Self::ReplicaSet(id, version) => format!("{}-{}", id.name(), hash(id, version)),
            Self::Wait(wait) => format!("wait-{wait}"),
        }
    }
}

pub fn hash(id: RolloutId, version: usize) -> String {
    format!("{}{}x{version}", &id.name()[..1], id.app)
}

/// Whole seconds, within the hour that every history begins at.
fn time(time: Time) -> impl Display {
    let seconds = time / SECOND;
    from_fn(move |f| {
        write!(
            f,
            r#""2027-01-15T08:{:02}:{:02}Z""#,
            seconds / 60,
            seconds % 60
        )
    })
}

fn source(app: usize, path: usize) -> impl Display {
    from_fn(move |f| {
        write!(
            f,
            r#""source":{{"repoURL":"{REPOSITORY}","path":"{app}/{path}","targetRevision":"main"}}"#
        )
    })
}

fn release(app: usize, release: Release) -> String {
    format!(
        r#""revision":"{}",{}"#,
        sha(release.commit),
        source(app, release.path)
    )
}

fn namespace_of(resource: Resource) -> &'static str {
    if resource.is_child() {
        "argocd"
    } else {
        NAMESPACE
    }
}

fn identity(app: usize, resource: Resource) -> impl Display {
    let (group, kind, name) = (resource.group(), resource.kind(), resource.name(app));
    let namespace = namespace_of(resource);
    from_fn(move |f| {
        write!(
            f,
            r#""group":"{group}","kind":"{kind}","namespace":"{namespace}","name":"{name}""#
        )
    })
}

fn when(condition: bool, text: &str) -> &str {
    if condition { text } else { "" }
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(",")
}

impl World {
    /// The one label that an object has, if any.
    pub fn label(&self, id: Id) -> Option<(&'static str, String)> {
        match id {
            Id::App(app) | Id::Rollout(RolloutId { app, .. }) => {
                (self.apps[app].setup.labelled).then(|| (LABEL.0, LABEL.1.into()))
            }
            Id::ReplicaSet(id, version) => Some((HASH_LABEL, hash(id, version))),
            Id::Project | Id::Set | Id::Wait(_) => None,
        }
    }

    pub fn json(&self, id: Id, version: usize, body: &Body) -> String {
        let mut json = String::with_capacity(2048);
        let name = id.name();
        let namespace = if let Id::App(_) | Id::Project | Id::Set = id {
            "argocd"
        } else {
            NAMESPACE
        };
        let labels = (self
            .label(id)
            .map(|(key, value)| format!(r#""{key}":"{value}""#)))
        .unwrap_or_default();
        let rest = from_fn(|f| match (id, body) {
            (Id::App(app), Body::App(object)) => self.application(f, app, object),
            (_, Body::Project(object)) => project(f, object),
            (Id::Set, Body::Set(set)) => application_set(f, set, self.set_is_managed()),
            (Id::Rollout(id), Body::Rollout(object)) => rollout(f, id, object),
            (Id::ReplicaSet(id, _), Body::ReplicaSet(set)) => replica_set(f, id, set),
            (_, Body::Wait(rest)) => write!(f, r#""uid":"uid-{name}",{rest}"#),
            _ => unreachable!("{id:?} is no {body:?}"),
        });
        fmt::Write::write_fmt(
            &mut json,
            format_args!(
                r#"{{"metadata":{{"namespace":"{namespace}","name":"{name}","resourceVersion":"{version}","labels":{{{labels}}},{rest}}}"#
            ),
        )
        .unwrap();
        json
    }

    fn application(&self, f: &mut fmt::Formatter, app: usize, object: &Application) -> fmt::Result {
        let setup = self.apps[app].setup;
        if setup.generated {
            write!(
                f,
                r#""ownerReferences":[{{"kind":"ApplicationSet","name":"{SET_NAME}","uid":"uid-{SET_NAME}","controller":true}}],"#
            )?;
        }
        write!(
            f,
            r#""uid":"uid-{app}-{}","annotations":{{{}"argo-wait.dev/allow-override-from":"shop"{}"#,
            object.uid,
            match setup.consent {
                Consent::Own => r#""argo-wait.dev/allow-sync-from":"shop","#,
                Consent::Refused => r#""argo-wait.dev/allow-sync-from":"","#,
                Consent::Inherited => "",
            },
            when(
                object.refresh_requested,
                r#","argocd.argoproj.io/refresh":"normal""#
            ),
        )?;
        if let Some(parent) = setup.parent {
            write!(f, ",{}", tracking_id(parent, Resource::Child(app)))?;
        }
        if let Some(path) = object.last_applied {
            let manifest = format!("{{{}}}", spec(app, setup, path)).replace('"', "\\\"");
            write!(
                f,
                r#","kubectl.kubernetes.io/last-applied-configuration":"{manifest}""#
            )?;
        }
        write!(f, "}}}},{},", spec(app, setup, object.path))?;
        if let Some(requested) = &object.request {
            write!(f, r#""operation":{},"#, request(app, requested))?;
        }
        f.write_str(r#""status":{"#)?;
        if let Some(comparison) = &object.comparison {
            self.comparison(f, app, comparison)?;
        }
        if let Some(state) = &object.operation {
            operation(f, app, state)?;
        }
        let history = (object.history.iter().enumerate()).map(|(id, (deployed, start, end))| {
            let (deployed, start, end) = (release(app, *deployed), time(*start), time(*end));
            format!(r#"{{"id":{id},{deployed},"deployStartedAt":{start},"deployedAt":{end}}}"#)
        });
        write!(f, r#""history":[{}]}}"#, list(history))
    }

    fn comparison(&self, f: &mut fmt::Formatter, app: usize, of: &Comparison) -> fmt::Result {
        write!(
            f,
            r#""sync":{{"status":"{}","revision":"{}","comparedTo":{{{},{DESTINATION}}}}},"health":{{"status":"{:?}"}},"reconciledAt":{},{}{}"#,
            of.sync_status(of.synced),
            if of.renders {
                sha(of.release.commit)
            } else {
                "main".into()
            },
            source(app, of.release.path),
            of.health,
            time(of.reconciled_at),
            when(
                !self.persists_health,
                r#""resourceHealthSource":"appTree","#
            ),
            when(
                of.reports_error,
                r#""conditions":[{"type":"ComparisonError","message":"does not render"}],"#
            ),
        )?;
        let entries = of.entries.iter().map(|(resource, entry)| {
            let health = match entry.health {
                Some(health) if self.persists_health => {
                    format!(r#","health":{{"status":"{health:?}"}}"#)
                }
                _ => String::new(),
            };
            format!(
                r#"{{{},"status":"{}"{}{}{health}}}"#,
                identity(app, resource),
                of.sync_status(entry.synced),
                when(entry.requires_pruning, r#","requiresPruning":true"#),
                when(
                    self.apps[app].setup.late[resource].is_some(),
                    r#","syncWave":1"#
                ),
            )
        });
        // Argo CD lists a resource with `hook: Skip` with no status, and not as a hook.
        let skipped = (self.apps[app].setup.skips_a_resource && of.renders)
            .then(|| r#"{"kind":"ConfigMap","namespace":"shop","name":"skipped"}"#.into());
        write!(f, r#""resources":[{}],"#, list(entries.chain(skipped)))
    }
}

fn request(app: usize, request: &Request) -> impl Display {
    from_fn(move |f| {
        if let Some(json) = &request.json {
            return f.write_str(json);
        }
        let Request {
            prune,
            dry_run,
            automated,
            retry_limit,
            ..
        } = request;
        let path = request
            .path
            .expect("Argo CD's own requests name their source");
        let release = release(
            app,
            Release {
                commit: request.commit,
                path,
            },
        );
        let only = request.only.unwrap_or(ByResource::EMPTY);
        let only = list(
            only.iter()
                .map(|(only, ())| format!("{{{}}}", identity(app, only))),
        );
        write!(
            f,
            r#"{{"sync":{{{release},"prune":{prune},"dryRun":{dry_run},"resources":[{only}]}},"initiatedBy":{{"automated":{automated}}},"retry":{{"limit":{retry_limit}}}}}"#
        )
    })
}

/// Reads the `operation` that a wait has written.
pub fn parse_request(app: usize, operation: &Value) -> Option<Request> {
    let sync = &operation["sync"];
    let source = sync.get("source").or(sync["sources"].get(0));
    let path = match source.filter(|source| !source.is_null()) {
        Some(source) => Some(source["path"].as_str()?.split_once('/')?.1.parse().ok()?),
        None => None,
    };
    let only = sync["resources"].as_array().filter(|only| !only.is_empty());
    Some(Request {
        commit: commit_of(sync["revision"].as_str()?)?,
        path,
        only: only.map(|only| {
            ByResource::from_fn(|resource| {
                (only.iter().any(|entry| entry["name"] == resource.name(app))).then_some(())
            })
        }),
        prune: sync["prune"] == true,
        dry_run: sync["dryRun"] == true,
        automated: operation["initiatedBy"]["automated"] == true,
        retry_limit: operation["retry"]["limit"].as_u64().unwrap_or(0),
        attempt: 0,
        json: Some(operation.to_string().into()),
    })
}

fn operation(f: &mut fmt::Formatter, app: usize, state: &Operation) -> fmt::Result {
    let message = match state.phase {
        Phase::Running if state.held_by_window => "Sync operation blocked by sync window",
        Phase::Running if state.finished_at.is_some() => "Retrying attempt #1",
        Phase::Running => "one or more tasks are running",
        Phase::Succeeded => "successfully synced (all tasks run)",
        Phase::Failed if state.terminating => "Operation terminated",
        Phase::Failed => "one or more synchronization tasks completed unsuccessfully",
        Phase::Error => "ComparisonError: does not render",
    };
    write!(
        f,
        r#""operationState":{{"phase":"{}","message":"{message}","retryCount":{},"operation":{},"startedAt":{},"#,
        match state.phase {
            Phase::Running if state.terminating => "Terminating".into(),
            phase => format!("{phase:?}"),
        },
        state.retries,
        request(app, &state.request),
        time(state.started_at),
    )?;
    if let Some(at) = state.finished_at {
        write!(f, r#""finishedAt":{},"#, time(at))?;
    }
    let result = |resource, status, phase: Phase| {
        format!(
            r#"{{{},"status":"{status}","hookPhase":"{phase:?}"}}"#,
            identity(app, resource)
        )
    };
    let applied = (state.results.iter()).map(|(resource, phase)| result(resource, "Synced", phase));
    let pruned =
        (state.pruned.iter()).map(|(resource, ())| result(resource, "Pruned", Phase::Succeeded));
    let left_over = (state.left_over.iter())
        .map(|(resource, ())| result(resource, "PruneSkipped", Phase::Succeeded));
    let hook = state.hook.map(|phase| {
        format!(
            r#"{{"group":"batch","kind":"Job","namespace":"shop","name":"test","hookType":"PostSync","hookPhase":"{phase:?}"}}"#
        )
    });
    let (release, results) = (
        release(app, state.release),
        list(applied.chain(pruned).chain(left_over).chain(hook)),
    );
    write!(
        f,
        r#""syncResult":{{{release},"resources":[{results}]}}}},"#
    )
}

fn tracking_id(parent: usize, resource: Resource) -> String {
    let (owner, kind, name) = (app_name(parent), resource.kind(), resource.name(parent));
    let namespace = namespace_of(resource);
    format!(r#""argocd.argoproj.io/tracking-id":"{owner}:argoproj.io/{kind}:{namespace}/{name}""#)
}

fn spec(app: usize, setup: Setup, path: usize) -> impl Display {
    from_fn(move |f| {
        write!(
            f,
            r#""spec":{{"project":"default",{},{DESTINATION},"syncPolicy":{{"#,
            source(app, path)
        )?;
        if setup.auto_sync {
            let (prune, heal) = (setup.auto_prune, setup.self_heal);
            write!(f, r#""automated":{{"prune":{prune},"selfHeal":{heal}}},"#)?;
        }
        write!(f, r#""retry":{{"limit":{}}}}}}}"#, u8::from(setup.retries))
    })
}

fn application_set(f: &mut fmt::Formatter, set: &ApplicationSet, managed: bool) -> fmt::Result {
    let annotations = [
        managed.then(|| tracking_id(0, Resource::Set)),
        (set.nudge.as_ref()).map(|nudge| format!(r#""argo-wait.dev/refresh-nudge":"{nudge}""#)),
        (set.refresh_requested)
            .then(|| r#""argocd.argoproj.io/application-set-refresh":"true""#.into()),
    ];
    write!(
        f,
        r#""uid":"uid-{SET_NAME}","annotations":{{{}}}}},"spec":{{"generators":[{{"git":{{"repoURL":"{REPOSITORY}"}}}}]{}}},"status":{{"conditions":[{{"type":"ResourcesUpToDate","status":"True"}}],"resources":[{}{{"name":"app-1"}}]}}"#,
        list(annotations.into_iter().flatten()),
        when(!set.rewritten, r#","goTemplate":false"#),
        when(set.marked, r#"{"name":"argo-wait.dev/mark"},"#),
    )
}

fn project(f: &mut fmt::Formatter, project: &Project) -> fmt::Result {
    let closed = (0..project.closed.len()).filter(|app| project.closed[*app]);
    let windows = closed.map(|app| {
        format!(
            r#"{{"kind":"deny","schedule":"0 7 * * *","duration":"4h","applications":["{}"]}}"#,
            app_name(app)
        )
    });
    write!(
        f,
        r#""uid":"uid-default","annotations":{{"argo-wait.dev/allow-sync-from":"shop"}}}},"spec":{{"syncWindows":[{}]}}"#,
        list(windows),
    )
}

fn template(version: usize) -> String {
    format!(r#""template":{{"spec":{{"containers":[{{"image":"shop/app:{version}"}}]}}}}"#)
}

fn rollout(f: &mut fmt::Formatter, id: RolloutId, rollout: &Rollout) -> fmt::Result {
    let strategy = match id.is_canary() {
        true => r#""canary":{"steps":[{"setWeight":50},{"pause":{}}]}"#,
        false => r#""blueGreen":{"autoPromotionEnabled":false}"#,
    };
    write!(
        f,
        r#""uid":"uid-{}","generation":{},"annotations":{{{},"rollout.argoproj.io/revision":"{}"}}}},"spec":{{"replicas":{REPLICAS},{},"strategy":{{{strategy}}}}}"#,
        id.name(),
        rollout.generation,
        tracking_id(id.app, id.resource),
        rollout.revision,
        template(rollout.template.version),
    )?;
    let (Some(current), Some(stable)) = (rollout.current, rollout.stable) else {
        return Ok(());
    };
    let (current, stable) = (hash(id, current.version), hash(id, stable.version));
    let phase = match rollout.phase() {
        Health::Suspended => "Paused".into(),
        other => format!("{other:?}"),
    };
    let pods = rollout.wanted_pods(id);
    write!(
        f,
        r#","status":{{"observedGeneration":"{}","phase":"{phase}","currentPodHash":"{current}","stableRS":"{stable}","replicas":{pods},"updatedReplicas":{pods},"availableReplicas":{},"abort":{},"#,
        rollout.observed_generation, rollout.available, rollout.abort,
    )?;
    let condition = |reason| {
        format!(
            r#""message":"{reason}","conditions":[{{"type":"Progressing","status":"False","reason":"{reason}","message":"{reason}"}}],"#
        )
    };
    let pause = if id.is_canary() {
        "CanaryPauseStep"
    } else {
        "BlueGreenPause"
    };
    match rollout.stage {
        Stage::Aborted => write!(
            f,
            r#""abortedAt":{},{}"#,
            time(0),
            condition("RolloutAborted")
        )?,
        _ if rollout.past_deadline => f.write_str(&condition("ProgressDeadlineExceeded"))?,
        Stage::Paused => write!(f, r#""pauseConditions":[{{"reason":"{pause}"}}],"#)?,
        _ => {}
    }
    let step = match rollout.stage {
        Stage::Starting | Stage::Aborted => 0,
        Stage::Paused | Stage::Unpausing => 1,
        Stage::Promoted | Stage::Stable => 2,
    };
    write!(f, r#""controllerPause":{},"#, step == 1)?;
    match id.is_canary() {
        true => write!(f, r#""currentStepIndex":{step}}}"#),
        false => write!(f, r#""blueGreen":{{"activeSelector":"{stable}"}}}}"#),
    }
}

fn replica_set(f: &mut fmt::Formatter, id: RolloutId, set: &ReplicaSet) -> fmt::Result {
    let ReplicaSet {
        version,
        revision,
        replicas,
        available,
    } = *set;
    write!(
        f,
        r#""uid":"uid-{hash}","generation":1,"annotations":{{"rollout.argoproj.io/revision":"{revision}"}},"ownerReferences":[{{"kind":"Rollout","name":"{name}","uid":"uid-{name}","controller":true}}]}},"spec":{{"replicas":{replicas},{template}}},"status":{{"observedGeneration":1,"availableReplicas":{available}}}"#,
        hash = hash(id, version),
        name = id.name(),
        template = template(version),
    )
}
