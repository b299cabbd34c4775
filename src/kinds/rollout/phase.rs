//! A Rollout's phase, for objects that have none and for those whose phase lags their fields.

use crate::objects::{Condition, Rollout, RolloutPhase, Strategy};

const ABORTED: &str = "RolloutAborted";
const DEADLINE_EXCEEDED: &str = "ProgressDeadlineExceeded";

/// The phase that the fields give. Healthy also needs the controller's own word, if it gives one.
pub(super) fn of(rollout: &Rollout) -> RolloutPhase {
    let status = &rollout.status;
    if degraded_by(rollout).is_some() || status.phase == Some(RolloutPhase::Degraded) {
        RolloutPhase::Degraded
    } else if rollout.paused_by_user
        || !status.pause_conditions.is_empty()
        || is_in_legacy_pause(rollout)
    {
        RolloutPhase::Paused
    } else if unfinished(rollout).is_none()
        && status
            .phase
            .is_none_or(|phase| phase == RolloutPhase::Healthy)
    {
        RolloutPhase::Healthy
    } else {
        RolloutPhase::Progressing
    }
}

pub(super) fn invalid_spec(rollout: &Rollout) -> Option<&Condition> {
    rollout
        .status
        .conditions
        .iter()
        .find(|condition| condition.r#type == "InvalidSpec" && condition.status != "False")
}

fn degraded_by(rollout: &Rollout) -> Option<&Condition> {
    let with_reason = |reason| rollout.status.condition_with_reason(reason);
    invalid_spec(rollout)
        .or(with_reason(ABORTED))
        .or(with_reason(DEADLINE_EXCEEDED))
}

/// Why it is Degraded.
pub(super) fn fault(rollout: &Rollout) -> &str {
    match degraded_by(rollout) {
        Some(condition) if rollout.status.message.is_empty() => &condition.message,
        _ => &rollout.status.message,
    }
}

/// What it is busy with.
pub(super) fn progress(rollout: &Rollout) -> &str {
    match unfinished(rollout) {
        Some(work) if rollout.status.message.is_empty() => work,
        _ => &rollout.status.message,
    }
}

fn unfinished(rollout: &Rollout) -> Option<&'static str> {
    let status = &rollout.status;
    let sheds_old_pods =
        matches!(&rollout.strategy, Strategy::Canary(canary) if canary.traffic_routing.is_none());
    [
        (rollout.restart_pending, "restarting"),
        (status.updated_replicas < rollout.replicas, "updating pods"),
        (
            status.available_replicas < status.updated_replicas,
            "waiting for pods to become available",
        ),
        (
            sheds_old_pods && status.replicas > status.updated_replicas,
            "waiting for old pods to end",
        ),
        (!is_promoted(rollout), "not promoted yet"),
    ]
    .into_iter()
    .find_map(|(applies, work)| applies.then_some(work))
}

/// Whether the current version is the stable one. Its pods need not be ready.
pub(super) fn is_promoted(rollout: &Rollout) -> bool {
    let status = &rollout.status;
    let stable = status
        .stable_hash()
        .map(|stable| stable == status.current_pod_hash);
    match rollout.strategy {
        Strategy::Canary(_) => stable == Some(true),
        Strategy::BlueGreen { .. } => {
            !status.current_pod_hash.is_empty()
                && status.blue_green.active_selector == status.current_pod_hash
                && stable.unwrap_or(status.phase.is_none())
        }
    }
}

pub(super) fn is_aborted(rollout: &Rollout) -> bool {
    let status = &rollout.status;
    // Controllers that write no phase write no `abortedAt` either, or not always.
    let acknowledged = match status.phase {
        Some(phase) => phase == RolloutPhase::Degraded && status.aborted_at.is_some(),
        None => status.condition_with_reason(ABORTED).is_some(),
    };
    status.abort && acknowledged
}

/// Before pause conditions existed, a pause showed only as `Progressing` Unknown.
pub(super) fn is_in_legacy_pause(rollout: &Rollout) -> bool {
    let status = &rollout.status;
    status.phase.is_none()
        && status.pause_conditions.is_empty()
        && status.conditions.iter().any(|condition| {
            condition.r#type == "Progressing"
                && condition.status == "Unknown"
                && condition.reason == "RolloutPaused"
        })
}

/// Whether every field says Healthy, yet the `Healthy` condition still denies it.
///
/// A partial write works out the phase anew and leaves that condition alone. When one edit clears
/// `spec.paused` and returns to an earlier template with the same images, nothing else shows that
/// the status describes the previous version.
fn is_unconfirmed(rollout: &Rollout) -> bool {
    let status = &rollout.status;
    // A canary's condition also waits for its old pods, which may be kept for long.
    let has_old_pods = matches!(rollout.strategy, Strategy::Canary(_))
        && status.replicas != status.updated_replicas;
    let mut conditions = status.conditions.iter();
    of(rollout) == RolloutPhase::Healthy
        && status.updated_replicas >= rollout.replicas
        && !has_old_pods
        && conditions.any(|condition| condition.r#type == "Healthy" && condition.status == "False")
}

/// A user's edit that the controller has yet to answer.
pub(super) fn pending_action(rollout: &Rollout) -> Option<&'static str> {
    let status = &rollout.status;
    let paused = !status.pause_conditions.is_empty();
    let was_aborted =
        status.aborted_at.is_some() || status.condition_with_reason(ABORTED).is_some();
    // A retry can promote a version whose failed analysis then sets `abort` for good, to no effect.
    let is_past_aborting = status.aborted_at.is_some() && is_promoted(rollout);
    let reads_paused = status.phase == Some(RolloutPhase::Paused) && !rollout.paused_by_user;
    [
        (
            status.promote_full && (paused || status.abort),
            "a full promotion",
        ),
        (
            status.abort && !is_aborted(rollout) && !is_past_aborting,
            "an abort",
        ),
        (!status.abort && was_aborted, "a retry"),
        (
            !paused && (status.controller_pause || reads_paused),
            "a promotion",
        ),
        (is_unconfirmed(rollout), "the last change"),
    ]
    .into_iter()
    .find_map(|(applies, action)| applies.then_some(action))
}
