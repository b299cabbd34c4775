//! One wait as it is shown. All text leaves here safe for a terminal.

use std::time::Duration;

use jiff::Timestamp;

use crate::{
    cli::outcome::safe,
    crd::{ApplicationWaitStatus, Phase, Reason, TargetKind, TargetStatus},
    reconcile::{Policy, Wait},
};

pub struct Panel {
    pub name: String,
    pub status: ApplicationWaitStatus,
    limit: Option<Duration>,
    /// For each target, the command that shows its objects.
    lookups: Vec<String>,
}

/// One target.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub id: String,
    pub phase: Phase,
    pub reason: Option<Reason>,
    pub message: String,
    /// For a selector or tree: those beside the one in the message.
    pub blockers: Vec<String>,
    pub fleet: Option<Fleet>,
}

/// How far a target that syncs many apps has come.
#[derive(Clone, Debug, PartialEq)]
pub struct Fleet {
    pub all: usize,
    pub ready: usize,
    pub syncing: Vec<String>,
    pub failed: Vec<String>,
}

impl Fleet {
    fn of(target: &TargetStatus) -> Option<Self> {
        let (ready, all) = target.progress.split_once('/')?;
        let failed = target
            .failures
            .iter()
            .filter_map(|failure| failure.object.rsplit('/').next());
        (!target.syncs.is_empty() || target.failed > 0).then_some(Self {
            all: all.parse().ok()?,
            ready: ready.parse().ok()?,
            syncing: target.syncing.iter().map(|app| safe(app)).collect(),
            failed: failed.map(safe).collect(),
        })
    }
}

impl Row {
    pub fn word(&self) -> &str {
        self.reason.map_or("", Reason::as_str)
    }
}

impl Panel {
    pub fn new(wait: &Wait, policy: &Policy, status: ApplicationWaitStatus) -> Self {
        let spec = wait.spec.as_ref().ok();
        let lookups = spec.iter().flat_map(|spec| spec.targets()).map(|target| {
            let kind = match target.kind() {
                TargetKind::Application => "applications.argoproj.io",
                TargetKind::Rollout => "rollouts.argoproj.io",
            };
            let namespace = policy.namespace_of(wait, &target);
            safe(&match (target.name, target.application_set()) {
                (Some(name), _) => format!("kubectl describe {kind} {name} -n {namespace}"),
                (None, Some(set)) => {
                    format!("kubectl describe applicationsets.argoproj.io {set} -n {namespace}")
                }
                (None, None) => format!("kubectl get {kind} -n {namespace} --show-labels"),
            })
        });
        Self {
            name: safe(wait.id.name()),
            limit: spec
                .and_then(|spec| spec.time_limit())
                .map(|limit| limit.get()),
            lookups: lookups.collect(),
            status,
        }
    }

    pub fn rows(&self) -> Vec<Row> {
        let rows = self.status.targets.iter().map(|target| {
            // In a tree, the message starts with the path from the target to its blocker.
            let message = (target.message.strip_prefix(&target.id))
                .and_then(|rest| rest.strip_prefix(": "))
                .unwrap_or(&target.message);
            let others = target.blockers.iter();
            let others = others.filter(|blocker| !target.message.starts_with(*blocker));
            Row {
                id: safe(&target.id),
                phase: target.phase,
                reason: target.reason,
                message: safe(message),
                blockers: others.map(|blocker| safe(blocker)).collect(),
                fleet: Fleet::of(target),
            }
        });
        rows.collect()
    }

    pub fn message(&self) -> String {
        safe(&self.status.message)
    }

    pub fn used(&self, now: Timestamp) -> Duration {
        let end = self.status.finished_at.unwrap_or(now);
        let used = end.duration_since(self.status.started_at.unwrap_or(end));
        used.try_into().unwrap_or_default()
    }

    pub fn left(&self, now: Timestamp) -> Option<Duration> {
        self.limit.map(|limit| limit.saturating_sub(self.used(now)))
    }

    /// The reason of the target that ended the wait, and the command that shows more of it.
    pub fn culprit(&self) -> Option<(Reason, &str)> {
        let (target, lookup) = [Phase::Failed, Phase::Waiting].iter().find_map(|phase| {
            let mut targets = self.status.targets.iter().zip(&self.lookups);
            targets.find(|(target, _)| target.phase == *phase)
        })?;
        Some((target.reason?, lookup))
    }
}

#[cfg(test)]
impl Panel {
    pub fn example(status: &str) -> Self {
        use crate::reconcile::{Authority, WaitId};
        let spec = serde_saphyr::from_str("apps: [{name: db}, {name: root}]").unwrap();
        let policy = Policy {
            argocd_namespace: "argocd".into(),
            authority: Authority::Caller,
        };
        let wait = Wait::new(WaitId::new("ci", "gate"), "uid", Ok(spec));
        Self::new(&wait, &policy, serde_saphyr::from_str(status).unwrap())
    }
}
