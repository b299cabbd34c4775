//! An app's workloads as the API server has them now. They are read one by one, so no watch is opened.

use super::is_own;
use crate::{
    cache::Seq,
    kinds::rollout,
    objects::{Body, Health, Key, Kind, Object, Str, is_name},
    proof::{Lookup, View},
};

pub(in crate::kinds) struct Reader<'a> {
    root: &'a Object,
    view: &'a View<'a>,
    since: Seq,
    /// Every read so far is later than `since`.
    pub is_proven: bool,
}

#[derive(Clone, Copy, Hash)]
pub(in crate::kinds) enum Live<'a> {
    /// It is on another cluster, may not be read, or lacks the app's tracking mark.
    Unknown,
    Absent,
    Present {
        /// Absent if it does not count for the app's.
        health: Option<Health>,
        generation: i64,
        /// Its controller has seen its spec.
        is_observed: bool,
        images: &'a [Str],
        /// Stands for the spec of its pods. That of a Rollout is not kept.
        template: u64,
    },
}

impl<'a> Reader<'a> {
    pub fn new(root: &'a Object, since: Seq, view: &'a View<'a>) -> Self {
        Self {
            root,
            view,
            since,
            is_proven: true,
        }
    }

    pub fn read(&mut self, key: &Key) -> Live<'a> {
        let object = match self.fetch(key) {
            Lookup::Found(object) if is_own(object, self.root, self.view) => object,
            Lookup::Absent => return Live::Absent,
            _ => return Live::Unknown,
        };
        let ((health, is_observed), images) = match &object.body {
            Body::Workload(own) => ((own.health, own.observed), &own.images),
            Body::Rollout(own) => {
                let replica_set = match own.status.current_pod_hash.as_str() {
                    "" => Lookup::Absent,
                    _ => self.fetch(&rollout::replica_set_key(&object.meta, own)),
                };
                let workload = (own.workload.as_ref()).map_or(Lookup::Absent, |it| self.fetch(it));
                if [replica_set, workload]
                    .iter()
                    .any(|it| matches!(it, Lookup::Unknown))
                {
                    return Live::Unknown;
                }
                let evidence = rollout::Evidence {
                    replica_set: replica_set.found(),
                    workload: workload.found(),
                    ..Default::default()
                };
                (rollout::health(&object.meta, own, evidence), &own.images)
            }
            _ => return Live::Unknown,
        };
        let counts = object.meta.has_health();
        Live::Present {
            health: health.filter(|_| counts),
            generation: object.meta.generation,
            is_observed: is_observed || !counts,
            images,
            template: object.workload().map_or(0, |own| own.template),
        }
    }

    /// Whether it reads this kind.
    pub fn takes(kind: Kind) -> bool {
        !matches!(kind, Kind::Pod | Kind::CronJob)
    }

    fn fetch(&mut self, key: &Key) -> Lookup<'a> {
        let is_local = (self.root.application()).is_some_and(|app| app.deploys_locally);
        if !is_local || !self.view.policy().diagnoses || !is_name(key.namespace()) {
            return Lookup::Unknown;
        }
        let (lookup, proof) = self.view.try_fetch(key, self.since);
        self.is_proven &= proof.is_ok();
        lookup
    }
}
