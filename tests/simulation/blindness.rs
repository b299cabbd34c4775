//! Disables one of the engine's rules, by taking away what it looks at.

use crate::model::{
    SECOND,
    application::{Application, Phase},
    git::Resource,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blindness {
    RunningOperation,
    FailedOperation,
    ComparedTo,
    RefreshRequest,
    ReconciledAt,
    ErrorCondition,
    SyncStatus,
    UncachedRead,
    WriteGuard,
    TrackingMark,
    LastApplied,
    ParentsEntry,
    OwnerReference,
    GitGenerator,
    SetMark,
    SyncWave,
    Windows,
    HeldOperation,
    MaxParallel,
}

impl Blindness {
    /// Changes the JSON of any object or wait.
    pub fn garble(self, json: &str) -> String {
        let word = match self {
            Self::TrackingMark => "tracking-id",
            Self::LastApplied => "last-applied-configuration",
            Self::OwnerReference => "ownerReferences",
            Self::GitGenerator => "generators",
            Self::SetMark => "argo-wait.dev/mark",
            Self::SyncWave => "syncWave",
            Self::Windows => "syncWindows",
            Self::HeldOperation => "blocked by sync window",
            Self::MaxParallel => return json.replace(r#""maxParallel":"#, r#""maxParallel":1"#),
            _ => return json.into(),
        };
        json.replace(word, "hidden")
    }

    pub fn distort(self, app: &mut Application) {
        let (Some(comparison), operation) = (&mut app.comparison, &mut app.operation) else {
            return;
        };
        match (self, operation) {
            (Self::RunningOperation, Some(operation)) if operation.phase == Phase::Running => {
                operation.phase = Phase::Succeeded;
                app.request = None;
            }
            (Self::FailedOperation, Some(operation)) if operation.phase == Phase::Failed => {
                operation.phase = Phase::Succeeded;
            }
            (Self::ComparedTo, _) => comparison.release.path = app.path,
            // A refresh counts only with a new comparison, so this feigns one.
            (Self::RefreshRequest, _) if app.refresh_requested => {
                app.refresh_requested = false;
                comparison.reconciled_at += SECOND;
            }
            (Self::ReconciledAt, _) => comparison.reconciled_at += 1800 * SECOND,
            (Self::ErrorCondition, _) => comparison.reports_error = false,
            (Self::SyncStatus, _) => comparison.synced = true,
            (Self::ParentsEntry, _) => {
                for child in Resource::ALL
                    .into_iter()
                    .filter(|resource| resource.is_child())
                {
                    if let Some(entry) = &mut comparison.entries[child] {
                        entry.synced = true;
                    }
                }
            }
            _ => {}
        }
    }
}
