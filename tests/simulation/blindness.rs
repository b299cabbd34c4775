//! Disables one of the engine's rules, by taking away what it looks at.

use crate::model::{
    SECOND,
    application::{Application, Phase},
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
}

impl Blindness {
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
            (Self::RefreshRequest, _) => app.refresh_requested = false,
            (Self::ReconciledAt, _) => comparison.reconciled_at = 3599 * SECOND,
            (Self::ErrorCondition, _) => comparison.reports_error = false,
            (Self::SyncStatus, _) => comparison.synced = true,
            _ => {}
        }
    }
}
