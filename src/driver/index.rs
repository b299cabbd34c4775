//! The index from what changes to the waits that it concerns.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    run::WaitId,
    world::{Topic, World},
};

#[derive(Debug, Default)]
pub(super) struct Index(BTreeMap<Topic, BTreeSet<WaitId>>);

impl Index {
    pub fn followers(&self, topic: &Topic) -> Vec<WaitId> {
        self.0.get(topic).into_iter().flatten().cloned().collect()
    }

    /// Returns whether the wait did not follow the topic before.
    pub fn follow(&mut self, id: &WaitId, topic: &Topic) -> bool {
        self.0.entry(topic.clone()).or_default().insert(id.clone())
    }

    /// Also has the world forget each topic that loses its last follower.
    pub fn unfollow(&mut self, id: &WaitId, topics: Vec<Topic>, world: &mut World) {
        for topic in topics {
            let Some(followers) = self.0.get_mut(&topic) else {
                continue;
            };
            followers.remove(id);
            if followers.is_empty() {
                self.0.remove(&topic);
                world.forget(&topic);
            }
        }
    }
}
