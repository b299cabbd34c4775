//! Gathers the evidence on a Rollout: its current ReplicaSet, and what its `workloadRef` names.

use super::{Look, Reached, Sight};
use crate::{
    cache::Subscription,
    crd::{PinSighting, Reason, RolloutTarget},
    objects::Rollout,
    verdict::{
        Check, Standing, Verdict,
        rollout::{self, Evidence, Judge},
    },
};

impl Sight {
    pub(super) fn rollout(
        &mut self,
        rollout: &Rollout,
        goal: &RolloutTarget,
        look: &mut Look<'_, '_, '_>,
    ) -> Check<Verdict> {
        let (meta, status, cache) = (&look.object.meta, &rollout.status, look.inquiry.cache);
        let epoch = self.enter(rollout::epoch(meta, rollout), cache.seq());
        let inherited = self.inherits(rollout::outcome(rollout, goal), look.current);

        let key = rollout::replica_set_key(meta, rollout);
        let replica_set = Subscription::Object(key.clone());
        look.inquiry
            .require_watch(&replica_set, &mut self.read_since)
            .inspect_err(|_| self.blind = true)?;
        let since = epoch.max(self.read_since);
        let proof = if status.current_pod_hash.is_empty() {
            Ok(())
        } else {
            look.inquiry.require_current(&replica_set, since)
        };
        let workload = rollout.workload.clone().map(Subscription::Unwatched);
        if let Some(workload) = &workload {
            look.inquiry.require_current(workload, since)?;
        }

        let evidence = Evidence {
            replica_set: cache.get(&key),
            workload: workload.and_then(|workload| cache.fetched(&workload)),
            pin_seen: self.seen.pin.is_some(),
            inherited,
        };
        let mut judge = Judge::new(meta, rollout, goal, evidence);
        let verdict = judge.verdict();
        if judge.saw_pin && look.current {
            self.seen.pin = Some(PinSighting::default());
        }
        if !status.current_pod_hash.is_empty() {
            self.reached = Reached::Rollout {
                hash: status.current_pod_hash.clone(),
                step: status.current_step_index,
            };
        }
        // What blocks may be told from a cache in doubt, but may not time the wait out.
        let may_be_told = verdict.standing == Standing::Blocked && !look.inquiry.is_overdue();
        match proof {
            Err(doubt) if !may_be_told || doubt.reason != Reason::Observing => Err(doubt),
            _ => Ok(verdict),
        }
    }
}
