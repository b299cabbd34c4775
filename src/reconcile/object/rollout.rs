//! Gathers the evidence on a Rollout: its current ReplicaSet, and what its `workloadRef` names.

use super::{Judgement, ObjectState, Observed};
use crate::{
    cache::Subscription,
    crd::RolloutTarget,
    objects::Rollout,
    reconcile::Context,
    verdict::{
        Check,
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
        if let Some(workload) = &workload {
            cx.require_current(workload, since)?;
        }
        let evidence = Evidence {
            replica_set: cx.cache.get(&key),
            workload: workload.and_then(|workload| cx.cache.fetched(&workload)),
            pin_seen: self.seen.pin.is_some(),
            inherited,
        };
        Ok((rollout::evaluate(meta, rollout, goal, evidence), proof))
    }
}
