//! The order in which members are acted on: by name, and in a tree by wave first.

use std::collections::BTreeMap;

use super::{failures::Toll, roll::Members};
use crate::{api::Target, judge::MustHold, objects::Key, proof::Waves, verdict::Standing};

impl Members {
    /// Whether it is known which objects there are, and that not too many have failed.
    pub fn may_act(&self, target: &Target<'_>) -> bool {
        self.selection()
            .is_none_or(|it| it.verdict(target).is_none())
            && self.toll(target) == Toll::Within
    }

    /// Whether this is a member, and the action on it is still of use.
    pub fn may_act_on(&self, key: &Key) -> bool {
        self.tree.get(key).is_some_and(|node| {
            !node.member.has_failed
                && node.member.must_hold != MustHold::No
                && (self.acts_on_tree || node.parent.is_none())
        })
    }

    /// Whether a member gives up its place among those in flight. A parent's action may wait for its
    /// children, which would then wait for its place.
    pub fn has_had_its_turn(&self, key: &Key) -> bool {
        self.tree.get(key).is_some_and(|node| {
            let has_children = node.children.keys.iter().any(|child| child != key);
            node.member.verdict.standing == Standing::Passed || (has_children && self.acts_on_tree)
        })
    }

    /// Whether objects that the target acts on may be missing from its members, as after a restart.
    pub fn is_tree_in_doubt(&self) -> bool {
        self.acts_on_tree && (self.blockers.unproven > 0 || self.blockers.unexplored > 0)
    }

    pub fn has_one_ready(&self) -> bool {
        self.blockers.ready > 0
    }

    pub fn is_ready_for_action(&self, key: &Key) -> bool {
        (self.tree.member(key)).is_some_and(|member| member.is_ready_for_action())
    }

    /// The members whose turn may have come. One that has yet to get an answer is not ready.
    pub fn queue(&self) -> impl Iterator<Item = &Key> {
        let queue = self.has_one_ready().then(|| {
            let is_due = self.turns();
            self.blockers.queue.iter().filter(move |key| is_due(key))
        });
        queue.into_iter().flatten()
    }

    /// Tells whether a member's wave has come: its parents have applied it, and all before it hold.
    pub fn turns(&self) -> impl Fn(&Key) -> bool {
        let open_waves = self.acts_on_tree.then(|| self.open_waves());
        move |key| match &open_waves {
            None => self.tree.upward(key).count() == 1,
            Some(open) => self.waves_above(key).all(|(parent, waves, wave)| {
                Some(wave) <= waves.applied && open.get(parent).is_none_or(|open| wave <= *open)
            }),
        }
    }

    /// By parent: its first wave that has a member, at any depth, which does not hold yet.
    fn open_waves(&self) -> BTreeMap<&Key, i32> {
        let mut open = BTreeMap::new();
        for (parent, _, wave) in self.blockers.iter().flat_map(|key| self.waves_above(key)) {
            let first = open.entry(parent).or_insert(wave);
            *first = wave.min(*first);
        }
        open
    }

    /// Each parent above a member, with its waves and the one that the member is in.
    fn waves_above<'a>(&'a self, key: &'a Key) -> impl Iterator<Item = (&'a Key, &'a Waves, i32)> {
        let path = self.tree.upward(key);
        path.clone()
            .zip(path.skip(1))
            .filter_map(|(child, parent)| {
                let waves = self.tree.get(parent)?.children.waves.as_deref()?;
                Some((parent, waves, *waves.of_child.get(child)?))
            })
    }
}
