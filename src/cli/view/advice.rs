//! What to try once a wait has failed, where a target's own message does not say.

use crate::crd::Reason;

/// By the reason of the target that failed, or that was still open at the timeout.
///
/// A setting is named in words that fit both its flag and its field.
pub fn on(reason: Reason) -> Option<&'static str> {
    use Reason::*;
    Some(match reason {
        NotFound => "check the name, the namespace and the context",
        NoMatch => "check the selector or resource filter against what is there",
        Refreshing | StaleStatus => {
            "check that Argo's controller is running and looks after this namespace"
        }
        WrongRevision => "check that the revision is pushed to what the app tracks",
        WrongImage => "check that the image's name and tag are those in the deployed manifest",
        OutOfSync => {
            "start a sync (--start-sync, or sync in a manifest), or set the sync status to Any"
        }
        SyncQueued | Syncing => {
            "find the hook or resource that holds the sync up, or raise the timeout"
        }
        SyncWindow => "run this again when the project's sync window is open",
        Progressing | PodsNotReady => {
            "look at the pods' events, or raise the timeout if they are only slow"
        }
        Stabilizing => "make the timeout longer than the deployment and the stable period together",
        Unhealthy => "set the health status to the one that you expect",
        AwaitingPromotion => "promote the Rollout, or wait only until Paused",
        OwnerPending => {
            "see to the owner that the message names, or set the owner policy to Ignore"
        }
        NotDeleted => "delete the app, or look at the finalizers that hold it",
        Degraded => {
            "look at the pods' events and logs; if it heals by itself, raise the failure grace period"
        }
        ComparisonError | HydrationFailed | GenerationFailed => {
            "fix the source or the access to it, then run this again"
        }
        InvalidApplication | InvalidRollout => "fix its spec, then run this again",
        Deleted => "find what deleted it, such as a parent's prune, then run this again",
        NotInstalled => "check that the context is the cluster where Argo runs",
        SyncFailed => "fix the resource or hook that the message names, then sync again",
        SyncResultLost => "look at the app's history before you sync again",
        Superseded => "wait for the newer version, or leave the pin out to take the latest",
        Aborted => "look at its analysis runs, then deploy a fix or retry the Rollout",
        PauseMissed => "wait until PausedOrCompleted, which accepts a Rollout that has moved on",
        CannotObserve | Observing => "check the connection to the cluster, then run this again",
        _ => return None,
    })
}
