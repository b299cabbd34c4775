//! What people tell a wait: to stop, to pass over a target, or to try again.

use crate::{features::Feature, history::History, model::Time, spec::target_id};

#[derive(Debug, Default)]
pub struct Orders {
    /// When each retry was asked for. Nothing else edits the spec.
    pub retries: Vec<Time>,
    /// The generation in the annotation, which stays there through a retry.
    pub cancel: Option<usize>,
    pub skip: Option<usize>,
}

impl Orders {
    pub fn generation(&self) -> usize {
        self.retries.len() + 1
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancel == Some(self.generation())
    }

    pub fn annotations(&self) -> String {
        let cancel =
            (self.cancel).map(|generation| format!(r#""argo-wait.dev/cancel":"{generation}""#));
        let skip =
            (self.skip).map(|target| format!(r#""argo-wait.dev/skip":"1:{}""#, target_id(target)));
        Vec::from_iter(cancel.into_iter().chain(skip)).join(",")
    }
}

impl History {
    pub fn cancel(&mut self) {
        let orders = &mut self.waits[0].orders;
        orders.cancel = Some(orders.generation());
        self.order(Feature::Cancel);
    }

    pub fn skip(&mut self) {
        let wait = &mut self.waits[0];
        let target = self.world.rng.usize(..wait.spec.targets.len());
        wait.orders.skip.get_or_insert(target);
        self.order(Feature::Skip);
    }

    pub fn retry(&mut self) {
        let wait = &mut self.waits[0];
        wait.orders.retries.push(self.world.now);
        let mut spec = wait.spec.json(self.world.source);
        spec["attempt"] = wait.orders.retries.len().into();
        wait.spec_json = spec.to_string();
        self.order(Feature::Attempt);
    }

    fn order(&mut self, feature: Feature) {
        self.world.features.add(feature);
        self.world
            .trace(|| format!("Wait(0) is told: {:?}", self.waits[0].orders));
        self.write_wait(0);
    }
}
