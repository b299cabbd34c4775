//! The index from what changes to the waits that it concerns.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    cache::{Cache, Subscription},
    wait::WaitId,
};

#[derive(Debug, Default)]
pub(super) struct Index {
    followers: BTreeMap<Subscription, BTreeSet<WaitId>>,
    /// The followers that have asked for a read since the last news of one.
    readers: BTreeMap<Subscription, BTreeSet<WaitId>>,
}

impl Index {
    pub fn followers(&self, subscription: &Subscription) -> Vec<WaitId> {
        self.followers
            .get(subscription)
            .into_iter()
            .flatten()
            .cloned()
            .collect()
    }

    /// Returns whether the wait did not follow the subscription before.
    pub fn follow(&mut self, id: &WaitId, subscription: &Subscription) -> bool {
        self.followers
            .entry(subscription.clone())
            .or_default()
            .insert(id.clone())
    }

    pub fn add_reader(&mut self, id: &WaitId, subscription: &Subscription) {
        let readers = self.readers.entry(subscription.clone()).or_default();
        readers.insert(id.clone());
    }

    /// Those that still need a read will ask again.
    pub fn take_readers(&mut self, subscription: &Subscription) -> Vec<WaitId> {
        Vec::from_iter(self.readers.remove(subscription).unwrap_or_default())
    }

    /// Also has the cache forget each subscription that loses its last follower.
    pub fn unfollow(&mut self, id: &WaitId, subscriptions: Vec<Subscription>, cache: &mut Cache) {
        for subscription in subscriptions {
            let Some(followers) = self.followers.get_mut(&subscription) else {
                continue;
            };
            followers.remove(id);
            if followers.is_empty() {
                self.followers.remove(&subscription);
                self.readers.remove(&subscription);
                cache.forget(&subscription);
            }
        }
    }
}
