//! The order in which members are synced: by name, and in a tree by sync wave first.

use std::collections::BTreeMap;

use super::{MAX_DEPTH, Members, Roots, Toll};
use crate::{
    api::Target,
    objects::Key,
    reconcile::{holding::MustHold, object::ToSync},
};

impl Members {
    /// Whether it is known which apps there are, and that not too many have failed.
    pub fn may_start_syncs(&self, target: &Target<'_>) -> bool {
        let is_complete = match &self.roots {
            Roots::Named(_) => true,
            Roots::Selected(selection) => selection.verdict(target).is_none(),
        };
        is_complete && self.toll(target) == Toll::Within
    }

    /// Whether this is a member, and its sync is still of use.
    pub fn may_sync(&self, key: &Key) -> bool {
        self.members.get(key).is_some_and(|member| {
            !member.has_failed
                && member.state.must_hold != MustHold::No
                && (self.syncs_tree || member.parent.is_none())
        })
    }

    /// Whether apps that the target syncs may be missing from its members, as after a restart.
    pub fn is_tree_in_doubt(&self) -> bool {
        self.syncs_tree && (self.blockers.unproven > 0 || self.blockers.unexplored > 0)
    }

    pub fn is_child(&self, key: &Key) -> bool {
        self.members
            .get(key)
            .is_some_and(|member| member.parent.is_some())
    }

    pub fn has_app_to_sync(&self) -> bool {
        self.blockers.ready > 0
    }

    /// The members whose turn may have come. One that has yet to get an answer has nothing to sync.
    pub fn queue(&self) -> impl Iterator<Item = (&Key, Option<&ToSync>)> {
        let queue = self.has_app_to_sync().then(|| {
            let is_due = self.turns();
            self.blockers.queue.iter().filter(move |key| is_due(key))
        });
        (queue.into_iter().flatten()).map(|key| (key, self.members[key].state.to_sync.as_deref()))
    }

    /// Tells whether a member's wave has come: its parents have applied it, and all before it hold.
    pub fn turns(&self) -> impl Fn(&Key) -> bool {
        let open_waves = self.syncs_tree.then(|| self.open_waves());
        move |key| match &open_waves {
            None => !self.is_child(key),
            Some(open) => self.waves_above(key).all(|(parent, wave)| {
                let waves = self.members[parent].children.waves.as_ref();
                Some(wave) <= waves.and_then(|waves| waves.applied)
                    && open.get(parent).is_none_or(|open| wave <= *open)
            }),
        }
    }

    /// By parent: its first wave that has a member, at any depth, which does not hold yet.
    fn open_waves(&self) -> BTreeMap<&Key, i32> {
        let mut open = BTreeMap::new();
        for (parent, wave) in self.blockers.iter().flat_map(|key| self.waves_above(key)) {
            let first = open.entry(parent).or_insert(wave);
            *first = wave.min(*first);
        }
        open
    }

    /// Each Application above a member, with its wave that the member is in.
    fn waves_above<'a>(&'a self, key: &'a Key) -> impl Iterator<Item = (&'a Key, i32)> {
        let parent_of = |key: &'a Key| Some((key, self.members.get(key)?.parent.as_ref()?));
        let links = std::iter::successors(parent_of(key), move |(_, parent)| parent_of(parent));
        links.take(MAX_DEPTH).filter_map(|(child, parent)| {
            let waves = self.members.get(parent)?.children.waves.as_ref()?;
            Some((parent, *waves.of_child.get(child)?))
        })
    }
}
