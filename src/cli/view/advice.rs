//! What to try once a wait has failed, where a target's own message does not say.

use crate::api::Reason;

/// By the reason of the target that failed, or that was still open at the timeout.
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
        OutOfSync => "sync it with --start-sync, or accept drift with --sync-status any",
        SyncQueued | Syncing => {
            "find the hook or resource that holds the sync up, or raise the timeout"
        }
        SyncWindow => "run this again when the project's sync window is open",
        Progressing | PodsNotReady => {
            "look at the pods' events, or raise the timeout if they are only slow"
        }
        Stabilizing => "make the timeout longer than the deployment and --stable-for together",
        Unhealthy => "name the health that you expect with --health-status",
        AwaitingPromotion => "promote the Rollout, or wait only for its pause with --until paused",
        NotDeleted => "delete the app, or look at the finalizers that hold it",
        Degraded => {
            "look at the pods' events and logs; if it heals by itself, raise --failure-grace-period"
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
        PauseMissed => "accept a Rollout that has moved on with --until paused-or-completed",
        CannotObserve | Observing => "check the connection to the cluster, then run this again",
        _ => return None,
    })
}
