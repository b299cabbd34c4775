//! The three promises, checked against what really happened in a history.

use argo_wait::crd::{ApplicationWaitStatus, Phase, Reason};
use serde_json::{Value, json};

use super::argo::{App, Quality, sha};

/// A target of the wait. It is about the app of the same index, as it was when the wait was made.
#[derive(Debug)]
pub struct Goal {
    pub pinned: bool,
    pub syncs: bool,
    pub any_sync_status: bool,
    pub depends_on: Option<usize>,
    pub commit: usize,
    pub parameter: u64,
    /// Whether what it asks for has really been running at some time since.
    pub has_held: bool,
}

impl Goal {
    pub fn target(&self, index: usize) -> Value {
        json!({
            "name": format!("app-{index}"),
            "revision": self.pinned.then(|| sha(self.commit)),
            "sync": self.syncs.then(|| json!({})),
            "syncStatus": self.any_sync_status.then_some("Any"),
            "dependsOn": Vec::from_iter(self.depends_on.map(|on| format!("app-{on}"))),
        })
    }

    pub fn observe(&mut self, app: &App) {
        let accepted =
            &app.commits[self.commit..=if self.pinned { self.commit } else { app.head() }];
        self.has_held |= app.is_running_well()
            && accepted
                .iter()
                .any(|commit| commit.content == app.live.content)
            && (app.live.parameter >= self.parameter || (self.any_sync_status && !self.syncs))
            && (!self.syncs || app.syncs.iter().any(|(_, ended)| *ended));
    }
}

pub fn check_sync(goals: &[Goal], apps: &[App], index: usize) -> Result<(), String> {
    if apps[index].syncs.len() > usize::from(goals[index].syncs) {
        return Err(format!("synced twice: {:?}", apps[index].syncs));
    }
    match goals[index].depends_on {
        Some(on) if !goals[on].has_held => Err(format!(
            "green on stale status: app-{index} was synced before app-{on} ran"
        )),
        _ => Ok(()),
    }
}

/// `contested` says that an outage or someone else's sync could have hidden a sync's result.
pub fn check_status(
    status: &ApplicationWaitStatus,
    goals: &[Goal],
    apps: &[App],
    contested: bool,
) -> Result<(), String> {
    let targets = || goals.iter().zip(apps);
    let asked_for = |quality| {
        targets().any(|(goal, app)| {
            app.commits[goal.commit..]
                .iter()
                .any(|commit| commit.quality == quality)
        })
    };
    let overtaken = targets().any(|(goal, app)| goal.pinned && app.head() > goal.commit);
    let (is_true, fault) = match (status.phase, status.reason) {
        (_, None) => (false, "silent"),
        (Phase::Succeeded, _) => (
            goals.iter().all(|goal| goal.has_held),
            "green on stale status",
        ),
        (Phase::Failed, Some(Reason::TimedOut)) => (overtaken, "silent until the timeout"),
        (Phase::Failed, Some(reason)) => {
            let is_true = match reason {
                Reason::Degraded => asked_for(Quality::Crashes),
                Reason::SyncFailed => {
                    asked_for(Quality::FailsHook) || asked_for(Quality::DoesNotRender)
                }
                Reason::ComparisonError => asked_for(Quality::DoesNotRender),
                Reason::Superseded => overtaken,
                Reason::SyncResultLost => contested,
                _ => false,
            };
            (is_true, "red on stale status")
        }
        _ => (!status.message.is_empty(), "silent"),
    };
    if is_true {
        Ok(())
    } else {
        Err(format!("{fault}: {}\n{goals:?}", json!(status)))
    }
}
