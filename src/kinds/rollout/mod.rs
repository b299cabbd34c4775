//! Judges an Argo Rollout, by its current ReplicaSet and what its `workloadRef` names.

mod pause;
mod phase;
mod rules;

pub use rules::{Evaluation, Evidence, evaluate, replica_set_key};

use super::{
    presence,
    workloads::{Diagnosed, Diagnoses},
};
use crate::{
    api::{Goal, Reason, RolloutTarget, Seen},
    judge::{Judge, MustHold, Subject, Task},
    objects::{Body, Key, Object},
    proof::{Judgement, View},
    verdict::Check,
};

#[derive(Debug, Default)]
pub(crate) struct RolloutJudge {
    diagnoses: Diagnoses,
}

impl Judge for RolloutJudge {
    type Lessons = Option<Diagnosed>;

    fn judge(
        &self,
        task: &Task<'_>,
        subject: &Subject<'_>,
        view: &View<'_>,
    ) -> (Judgement, Self::Lessons) {
        let (object, goal) = match (view.subject(), task.target.goal) {
            _ if subject.must_hold == MustHold::No => return (presence::released().into(), None),
            (Err(obstacle), _) => return (obstacle.into(), None),
            (Ok(Some(object)), Goal::Rollout(goal)) => (object, goal),
            (Ok(_), _) => return (presence::absent(subject).into(), None),
        };
        let mut seen = subject.seen.clone();
        let mut judgement =
            presence::require_same(object, subject.role, &task.target, &mut seen, view)
                .and_then(|()| judge(object, goal, &mut seen, view))
                .unwrap_or_else(Judgement::from);
        judgement.findings.seen = Some(seen);
        (self.diagnoses).explain(judgement, object, Default::default(), task, view)
    }

    fn learn(&mut self, lessons: Self::Lessons) {
        lessons.into_iter().for_each(|it| self.diagnoses.learn(it));
    }

    fn forget(&mut self, target: usize, key: &Key) {
        self.diagnoses.forget(target, key);
    }
}

fn judge(
    object: &Object,
    goal: &RolloutTarget,
    seen: &mut Seen,
    view: &View<'_>,
) -> Check<Judgement> {
    let Object { key, meta, body } = object;
    let Body::Rollout(rollout) = body else {
        return Err(presence::unreadable(key, body, Reason::InvalidRollout));
    };
    let since = view.marks().since("epoch", rules::epoch(meta, rollout)).seq;
    let inherited = presence::is_inherited(rules::outcome(rollout, goal), view);
    let replica_set = match rollout.status.current_pod_hash.as_str() {
        "" => None,
        _ => view.get(&replica_set_key(meta, rollout), since)?,
    };
    let (workload, is_read) = match &rollout.workload {
        Some(workload) => view.fetch(workload, since),
        None => (None, Ok(())),
    };
    let evidence = Evidence {
        replica_set,
        workload,
        pin_seen: seen.pin.is_some(),
        inherited,
    };
    let evaluation = evaluate(meta, rollout, goal, evidence);
    let mut judgement = Judgement::from(evaluation.verdict);
    if let Err(doubt) = is_read {
        // This version may be gone before the read is back, so only a break is taken from it.
        judgement.verdict = doubt;
        return Ok(judgement);
    }
    if view.is_subject_current() && evaluation.is_pin_seen {
        seen.pin.get_or_insert_default();
    }
    judgement.findings.reached = Some(evaluation.reached);
    Ok(judgement)
}
