//! The index from what changes to the waits that it concerns.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    cache::{Cache, Subscription},
    reconcile::WaitId,
};

#[derive(Debug, Default)]
pub(super) struct Index(BTreeMap<Subscription, BTreeSet<WaitId>>);

impl Index {
    pub fn followers(&self, subscription: &Subscription) -> Vec<WaitId> {
        self.0
            .get(subscription)
            .into_iter()
            .flatten()
            .cloned()
            .collect()
    }

    /// Returns whether the wait did not follow the subscription before.
    pub fn follow(&mut self, id: &WaitId, subscription: &Subscription) -> bool {
        self.0
            .entry(subscription.clone())
            .or_default()
            .insert(id.clone())
    }

    /// Also has the cache forget each subscription that loses its last follower.
    pub fn unfollow(&mut self, id: &WaitId, subscriptions: Vec<Subscription>, cache: &mut Cache) {
        for subscription in subscriptions {
            let Some(followers) = self.0.get_mut(&subscription) else {
                continue;
            };
            followers.remove(id);
            if followers.is_empty() {
                self.0.remove(&subscription);
                cache.forget(&subscription);
            }
        }
    }
}
