//! Writes verdicts into a status.

use std::cmp::Reverse;

use jiff::Timestamp;

use super::{TargetRun, Wait};
use crate::{
    crd::{ApplicationWaitStatus, InvalidSpec, Phase, Reason, TargetStatus},
    text,
    verdict::{Standing, Verdict},
};

/// In bytes. It keeps a status small, whatever Argo's messages hold.
const MESSAGE_LIMIT: usize = 1000;

/// The status of a run that has just begun.
pub(super) fn opening(wait: &Wait, now: Timestamp) -> ApplicationWaitStatus {
    let mut targets: Vec<_> = (wait.spec.iter().flat_map(|spec| spec.targets()))
        .map(|target| TargetStatus {
            id: target.id().into(),
            kind: target.kind(),
            ..TargetStatus::default()
        })
        .collect();
    targets.shrink_to_fit();
    ApplicationWaitStatus {
        phase: Phase::Waiting,
        progress: format!("0/{}", targets.len()),
        run_hash: wait.run_hash().into(),
        started_at: Some(now),
        targets,
        ..ApplicationWaitStatus::default()
    }
}

pub(super) fn invalid(invalid: &InvalidSpec) -> Verdict {
    Verdict::failed(Reason::InvalidSpec, invalid.to_string())
}

pub(super) fn line(message: &str) -> String {
    text::plain(message, MESSAGE_LIMIT)
}

fn phase_of(verdict: &Verdict) -> Phase {
    match verdict.standing {
        Standing::Passed => Phase::Succeeded,
        Standing::Failed => Phase::Failed,
        Standing::Unsure | Standing::Blocked | Standing::Faulty => Phase::Waiting,
    }
}

pub(super) fn pending(status: &mut TargetStatus, verdict: &Verdict) {
    target(status, verdict);
    status.phase = Phase::Pending;
}

pub(super) fn target(status: &mut TargetStatus, verdict: &Verdict) {
    (status.phase, status.reason, status.message) = (
        phase_of(verdict),
        Some(verdict.reason),
        line(&verdict.message),
    );
}

pub(super) fn conclude(status: &mut ApplicationWaitStatus, verdict: &Verdict, now: Timestamp) {
    (status.phase, status.reason, status.message) = (
        phase_of(verdict),
        Some(verdict.reason),
        line(&verdict.message),
    );
    status.finished_at = status.phase.is_final().then_some(now);
    let passed = status
        .targets
        .iter()
        .filter(|target| target.phase == Phase::Succeeded)
        .count();
    status.progress = format!("{passed}/{}", status.targets.len());
}

/// The verdict on a whole wait: that of its worst target.
pub(super) fn overall(status: &ApplicationWaitStatus, runs: &[TargetRun]) -> Verdict {
    let standing = runs
        .iter()
        .map(TargetRun::standing)
        .max()
        .unwrap_or(Standing::Unsure);
    // What the status says is shown, so that a passing doubt about the cache does not rewrite it.
    let rank = |(target, run): &(&TargetStatus, &TargetRun)| match target.phase {
        Phase::Failed => Some(Standing::Failed),
        Phase::Waiting => Some(run.standing()),
        Phase::Succeeded => Some(Standing::Passed),
        Phase::Pending => None,
    };
    let worst = status
        .targets
        .iter()
        .zip(runs)
        .min_by_key(|entry| Reverse(rank(entry)));
    let Some((worst, _)) = worst else {
        return Verdict::unsure(Reason::Observing, "");
    };

    let has_path = worst
        .message
        .strip_prefix(&worst.id)
        .is_some_and(|rest| rest.starts_with(':') || rest.starts_with(" >"));
    let mut message = if has_path {
        worst.message.clone()
    } else {
        format!("{}: {}", worst.id, worst.message)
    };
    let mut reason = worst.reason.unwrap_or(Reason::Observing);
    let others = || {
        status
            .targets
            .iter()
            .filter(|other| !std::ptr::eq(*other, worst))
    };
    if worst.phase == Phase::Succeeded && others().next().is_some() {
        message = format!("all {} targets hold", status.targets.len());
        if others().any(|other| other.reason != worst.reason) {
            reason = Reason::Ready;
        }
    } else if worst.phase == Phase::Waiting {
        let open = text::some_of(
            others()
                .filter(|other| other.phase == Phase::Waiting)
                .map(|other| &other.id),
        );
        if !open.is_empty() {
            message += &format!("; also waiting for {open}");
        }
    }
    Verdict {
        standing,
        reason,
        message,
    }
}
