//! Gathers the evidence on a Rollout: its current ReplicaSet, and what its `workloadRef` names.

use super::{Judgement, ObjectState, Observed};
use crate::{
    api::RolloutTarget,
    cache::Subscription,
    objects::Rollout,
    reconcile::Context,
    verdict::{
        Check, Evaluation,
        rollout::{self, Evidence},
    },
};

impl ObjectState {
    pub(super) fn rollout(
        &mut self,
        observed: Observed<'_>,
        rollout: &Rollout,
        goal: &RolloutTarget,
        cx: &mut Context<'_>,
    ) -> Check<Judgement> {
        let meta = &observed.object.meta;
        let epoch = self.enter(rollout::epoch(meta, rollout), cx.cache.seq());
        let inherited = self.inherits(rollout::outcome(rollout, goal), observed.is_current);

        let key = rollout::replica_set_key(meta, rollout);
        let replica_set = Subscription::Object(key.clone());
        cx.require_watch(&replica_set, &mut self.read_since)?;
        let since = epoch.max(self.read_since);
        let proof = match rollout.status.current_pod_hash.as_str() {
            "" => Ok(()),
            _ => cx.require_current(&replica_set, since),
        };
        let workload = rollout.workload.clone().map(Subscription::Unwatched);
        let doubt = (workload.as_ref()).and_then(|it| cx.require_current(it, since).err());
        let evidence = Evidence {
            replica_set: cx.cache.get(&key),
            workload: workload.and_then(|workload| cx.cache.fetched(&workload)),
            pin_seen: self.seen.pin.is_some(),
            inherited,
        };
        let mut evaluation = rollout::evaluate(meta, rollout, goal, evidence);
        if let Some(doubt) = doubt {
            // This version may be gone before the read is back, so only a break is taken from it.
            evaluation = Evaluation {
                shows_break: evaluation.shows_break,
                ..doubt.into()
            };
            return Ok((evaluation, Ok(())));
        }
        Ok((evaluation, proof))
    }
}
