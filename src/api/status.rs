//! What the controller reports.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::{
    Phase, Reason, TargetKind,
    frozen::{boxed, delegate_format, each, frozen, optional},
};
use crate::crd;

frozen! {
    /// The state of the current run.
    ApplicationWaitStatus {
        phase: Phase,
        reason: Option<Reason>,
        message: String,
        progress: String,
        observed_generation: i64,
        run_hash: String,
        started_at: Option<Timestamp>,
        finished_at: Option<Timestamp>,
        targets: Vec<TargetStatus> => each,
        conditions: Vec<Condition>,
    }
}

frozen! {
    /// An entry of `status.targets`.
    TargetStatus {
        id: String,
        kind: TargetKind,
        phase: Phase,
        reason: Option<Reason>,
        message: String,
        revision: Option<String>,
        revisions: Vec<String>,
        pod_hash: Option<String>,
        step: Option<i32>,
        progress: String,
        blockers: Vec<String>,
        passed_at: Option<Timestamp>,
        seen: Seen => Into::into,
        sync: Option<Box<SyncRecord>> => boxed,
    }
}

frozen! {
    /// What a run has seen of a named object.
    Seen {
        uid: Option<String>,
        refreshed_version: Option<String>,
        pin: Option<PinSighting> => optional,
        fault_since: Option<Timestamp>,
        fault_reason: Option<Reason>,
    }
}

frozen! {
    /// How an object stood when a run saw its pin.
    PinSighting {
        deployed: Vec<String>,
        synced: bool,
    }
}

frozen! {
    /// The sync that a target starts.
    SyncRecord {
        phase: SyncPhase => Into::into,
        token: String,
        app_uid: String,
        resource_version: String,
        follows: String,
        revisions: Vec<String>,
        message: String,
        blames_child: bool,
    }
}

/// How far a sync has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SyncPhase {
    #[default]
    Intended,
    Started,
    Succeeded,
    Failed,
}

delegate_format!(SyncPhase);

// A phase that `crd` gains must be given the nearest of these four, so that its wait still reads.
impl From<crd::SyncPhase> for SyncPhase {
    fn from(phase: crd::SyncPhase) -> Self {
        match phase {
            crd::SyncPhase::Intended => Self::Intended,
            crd::SyncPhase::Started => Self::Started,
            crd::SyncPhase::Succeeded => Self::Succeeded,
            crd::SyncPhase::Failed => Self::Failed,
        }
    }
}

impl From<SyncPhase> for crd::SyncPhase {
    fn from(phase: SyncPhase) -> Self {
        match phase {
            SyncPhase::Intended => Self::Intended,
            SyncPhase::Started => Self::Started,
            SyncPhase::Succeeded => Self::Succeeded,
            SyncPhase::Failed => Self::Failed,
        }
    }
}

impl ApplicationWaitStatus {
    /// This status with the conditions that follow from its phase.
    #[must_use]
    pub fn with_conditions(self) -> Self {
        crd::ApplicationWaitStatus::from(self)
            .with_conditions()
            .into()
    }
}
