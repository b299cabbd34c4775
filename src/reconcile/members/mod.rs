//! The objects behind one target: the named one, a selector's matches, and the trees below them.
//!
//! Each member keeps its last verdict, so one object's change costs one judgement.

mod blockers;
mod failures;
mod queue;
mod readers;
mod selection;
mod small_map;
mod summary;

use std::collections::{BTreeSet, VecDeque};

pub(super) use failures::Toll;
pub(super) use summary::Summary;

use super::{
    Context,
    holding::{self, MustHold},
    object::{ObjectState, Role},
    target::Shared,
};
use crate::{
    api::{RevisionPolicy, Seen, Target, TargetStatus},
    cache::{Change, Seq, Subscription},
    objects::{Key, Kind, Object},
    verdict::{Children, Standing},
};
use blockers::Blockers;
use failures::Failures;
use readers::Readers;
use selection::{Selection, Turnover};
use small_map::SmallMap;

const MAX_MEMBERS: usize = 10_000;
/// For all of a wait's recursive deletions, whose members the status lists. With the longest names
/// that is under half of what etcd stores in one object.
const MAX_REMAINING: usize = 2_000;
pub(super) const MAX_DEPTH: usize = 32;

#[derive(Debug)]
pub(super) struct Members {
    members: SmallMap<Key, Box<Member>>,
    blockers: Blockers,
    failures: Failures,
    roots: Roots,
    readers: Readers,
    /// Whether the target syncs more than one app.
    syncs_many: bool,
    syncs_tree: bool,
    /// How many heads and chosen revisions there were when the members to be synced were judged.
    revisions_known: usize,
    /// A member has joined or has shown a break, so `stableFor` starts over.
    is_interrupted: bool,
    /// The target has passed, so a dependent may be deleting members.
    has_passed: bool,
    limit: usize,
    too_large: bool,
}

#[derive(Debug)]
enum Roots {
    Named(Key),
    Selected(Box<Selection>),
}

#[derive(Debug)]
struct Member {
    parent: Option<Key>,
    depth: usize,
    children: Children,
    has_shown_children: bool,
    state: ObjectState,
    may_be_synced: bool,
    /// It is among the failures, and is not judged again.
    has_failed: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Recheck {
    All,
    Worst,
    OldestFault,
}

fn limit_of(target: &Target<'_>, cx: &Context<'_>) -> usize {
    let is_listed = |target: &Target<'_>| target.awaits_deletion() && target.is_recursive();
    if is_listed(target) {
        MAX_REMAINING / cx.spec.targets().filter(is_listed).count()
    } else {
        MAX_MEMBERS
    }
}

impl Members {
    pub fn new(target: &Target<'_>, status: &TargetStatus, cx: &Context<'_>) -> Self {
        let seen = &status.seen;
        let roots = match target.name {
            Some(name) => {
                let key = Key::new(target.object_kind(), cx.namespace_of(target), name);
                // The cache's copy takes no more room.
                Roots::Named(cx.cache.get(&key).map_or(key, |object| object.key.clone()))
            }
            None => Roots::Selected(Box::new(Selection::new(target, seen, cx))),
        };
        let mut members = Self {
            members: SmallMap::default(),
            blockers: Blockers::default(),
            roots,
            readers: Readers::default(),
            failures: Failures::resume(status),
            syncs_many: target.app().is_some_and(|app| app.syncs_many()),
            syncs_tree: target.app().is_some_and(|app| app.syncs_tree()),
            revisions_known: 0,
            is_interrupted: false,
            has_passed: false,
            limit: limit_of(target, cx),
            too_large: false,
        };
        if let Roots::Named(key) = &members.roots {
            members.admit(
                key.clone(),
                None,
                ObjectState::new(cx.cache.seq(), seen.clone()),
            );
        }
        for key in status
            .remaining
            .iter()
            .filter_map(|text| Key::from_path(text))
        {
            members.admit(key, None, ObjectState::new(cx.cache.seq(), Seen::default()));
        }
        members
    }

    /// The members that have not failed.
    pub fn states(&self) -> impl Iterator<Item = (&Key, &ObjectState)> {
        let standing = self.members.iter().filter(|(_, member)| !member.has_failed);
        standing.map(|(key, member)| (key, &member.state))
    }

    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.members.keys()
    }

    pub fn count(&self) -> usize {
        self.members.len()
    }

    pub fn contains(&self, key: &Key) -> bool {
        self.members.get(key).is_some()
    }

    /// For a member that is gone: whether a dependent waited for that. Absent for a named app whose
    /// status an earlier release wrote, which kept no record of it.
    pub fn was_outgoing(&self, key: &Key) -> Option<bool> {
        let seen = &self.members.get(key)?.state.seen;
        let is_on_record = self.named_root() != Some(key) || seen.uid.is_none();
        seen.outgoing.or(is_on_record.then_some(false))
    }

    /// The members that do not hold, the worst first.
    pub fn blockers(&self) -> impl Iterator<Item = &Key> {
        self.blockers.iter()
    }

    pub fn named_root(&self) -> Option<&Key> {
        match &self.roots {
            Roots::Named(key) => Some(key),
            Roots::Selected(_) => None,
        }
    }

    pub fn update(
        &mut self,
        change: Option<&Change>,
        target: &Target<'_>,
        shared: &mut Shared,
        cx: &mut Context<'_>,
    ) {
        self.has_passed = shared.has_passed;
        let mut dirty = VecDeque::new();
        if let Some(change) = change {
            dirty.extend(self.touched_by(change, cx));
            if let Roots::Selected(selection) = &mut self.roots {
                let turnover = selection.update(target, change, cx);
                let was_deleted = |key: &&Key| {
                    shared.has_passed
                        && (self.members.get(key))
                            .is_some_and(|it| it.state.seen.outgoing == Some(true))
                        && cx.cache.get(key).is_none_or(|object| object.meta.deleting)
                };
                (selection.deleted).extend(turnover.left.iter().filter(was_deleted).cloned());
                selection.has_lost_others |=
                    shared.has_passed && !turnover.left.iter().all(|key| was_deleted(&key));
                self.turn_over(&turnover, target, cx);
                dirty.extend(turnover.joined);
            }
        }
        let due = shared.syncs.iter_mut().flat_map(|syncs| syncs.take_due());
        dirty.extend(Vec::from_iter(due.filter(|key| !dirty.contains(key))));
        self.judge(dirty, target, shared, cx);
        // What another app has found or chosen decides what these are synced to, or count as later.
        let known = cx.heads.len() + shared.syncs.as_ref().map_or(0, |syncs| syncs.chosen.len());
        let uses_others = target.app().is_some_and(|app| {
            app.sync.is_some() || app.revision_policy == RevisionPolicy::OrLater
        });
        if uses_others && std::mem::replace(&mut self.revisions_known, known) != known {
            self.judge(self.blockers().cloned().collect(), target, shared, cx);
        }
        if let Roots::Selected(selection) = &mut self.roots {
            selection.prove(target, shared, cx);
        }
    }

    /// Has members, and the set of matches, prove again that the cache is current.
    pub fn recheck(
        &mut self,
        which: Recheck,
        target: &Target<'_>,
        shared: &mut Shared,
        cx: &mut Context<'_>,
    ) {
        let keys: VecDeque<_> = match which {
            Recheck::All => self.keys().cloned().collect(),
            Recheck::Worst => self.blockers.worst().into_iter().cloned().collect(),
            Recheck::OldestFault => self.blockers.oldest_faults().cloned().collect(),
        };
        for key in &keys {
            self.doubt(key, cx.cache.seq());
        }
        self.judge(keys, target, shared, cx);
        if let Roots::Selected(selection) = &mut self.roots {
            selection.doubt(cx.cache.seq());
            selection.prove(target, shared, cx);
        }
    }

    /// A member that a dependent has taken further stays so, unless it fails there.
    pub fn set_must_hold(
        &mut self,
        answers: Vec<(MustHold, Key)>,
        target: &Target<'_>,
        shared: &mut Shared,
        cx: &mut Context<'_>,
    ) {
        let mut changed = VecDeque::new();
        for (answer, key) in answers {
            if let Some(member) = self.members.get_mut(&key)
                && member.state.must_hold != answer
                && (member.state.must_hold != MustHold::No || answer == MustHold::Again)
            {
                self.blockers.remove(&key, member);
                member.state.must_hold = answer;
                self.blockers.insert(&key, member);
                changed.push_back(key);
            }
        }
        self.judge(changed, target, shared, cx);
    }

    fn doubt(&mut self, key: &Key, now: Seq) {
        if let Some(member) = self.members.get_mut(key) {
            member.state.doubt(now);
        }
    }

    fn turn_over(
        &mut self,
        Turnover { joined, left }: &Turnover,
        target: &Target<'_>,
        cx: &mut Context<'_>,
    ) {
        // One that was there as a child is now a root, which only a sweep can tell it.
        let is_promoted = joined.iter().any(|key| self.contains(key));
        if !target.is_recursive() || target.awaits_deletion() {
            for key in left {
                self.dismiss(key, cx);
            }
        } else if is_promoted || !left.is_empty() {
            self.sweep(cx);
        }
        for key in joined {
            self.admit(
                key.clone(),
                None,
                ObjectState::new(cx.cache.seq(), Seen::default()),
            );
        }
    }

    /// The members whose verdict a change can alter.
    fn touched_by(&self, change: &Change, cx: &Context<'_>) -> Vec<Key> {
        match change {
            Change::Watch(_) | Change::Everything => self.keys().cloned().collect(),
            Change::Subscription(subscription) | Change::Proof(subscription) => {
                let itself = match subscription {
                    Subscription::Object(key) => Some(key),
                    _ => None,
                };
                let readers = self.readers.of(subscription);
                itself.into_iter().chain(readers).cloned().collect()
            }
            // Also the ApplicationSets that it may have joined or left.
            Change::Membership(key) => {
                let owner = cx.cache.get(key).and_then(Object::generator);
                let former = self
                    .members
                    .get(key)
                    .and_then(|member| member.parent.clone());
                let itself = Change::Subscription(Subscription::Object(key.clone()));
                (self.touched_by(&itself, cx).into_iter())
                    .chain(owner)
                    .chain(former.filter(|parent| parent.kind() == Kind::ApplicationSet))
                    .collect()
            }
        }
    }

    fn admit(&mut self, key: Key, parent: Option<&Key>, state: ObjectState) {
        if self.contains(&key) {
            return;
        }
        let depth = parent.map_or(0, |parent| self.members[parent].depth + 1);
        if self.members.len() >= self.limit || depth > MAX_DEPTH {
            self.too_large = true;
            return;
        }
        let member = Member {
            parent: parent.cloned(),
            depth,
            children: Children::default(),
            has_shown_children: false,
            state,
            may_be_synced: self.syncs_many,
            has_failed: self.failures.verdicts.contains_key(&key),
        };
        self.is_interrupted = true;
        self.failures.handed_on.remove(&key);
        self.blockers.insert(&key, &member);
        self.members.insert(key, Box::new(member));
    }

    /// Judges these members, and the children that they turn out to have.
    fn judge(
        &mut self,
        mut dirty: VecDeque<Key>,
        target: &Target<'_>,
        shared: &mut Shared,
        cx: &mut Context<'_>,
    ) {
        let (now, mut is_pruned) = (cx.cache.seq(), false);
        while let Some(key) = dirty.pop_front() {
            let Some(member) = self
                .members
                .get_mut(&key)
                .filter(|member| !member.has_failed)
            else {
                continue;
            };
            let role = match (&member.parent, &self.roots) {
                (Some(_), _) => Role::Child,
                (None, Roots::Named(root)) if *root == key => Role::Named,
                (None, Roots::Named(_)) => Role::Child,
                (None, Roots::Selected(_)) => Role::Selected,
            };
            let followed = cx.actions.follows.len();
            self.blockers.remove(&key, member);
            let children = member.state.update(&key, role, target, shared, cx);
            member.has_shown_children |= children.is_some();
            if !shared.deleters.is_empty() && cx.cache.get(&key).is_some() {
                let outgoing = &mut member.state.seen.outgoing;
                let was_outgoing = *outgoing == Some(true);
                *outgoing = Some(holding::is_outgoing(
                    &key,
                    was_outgoing,
                    &shared.deleters,
                    cx,
                ));
            }
            self.blockers.insert(&key, member);
            self.is_interrupted |= member.state.shows_break;
            // A parent's sync may wait for its children, which would then wait for its place.
            let has_children = children
                .as_ref()
                .is_some_and(|children| !children.keys.iter().all(|child| *child == key));
            if let Some(syncs) = &mut shared.syncs
                && (member.state.verdict.standing == Standing::Passed
                    || (has_children && self.syncs_tree))
            {
                syncs.close(&key);
            }
            for input in &cx.actions.follows[followed..] {
                if !matches!(input, Subscription::Object(own) if *own == key) {
                    self.readers.add(input, &key);
                }
            }

            let Some(children) = children.filter(|children| *children != member.children) else {
                continue;
            };
            let old = std::mem::replace(&mut member.children, children.clone());
            is_pruned |= !old.keys.is_subset(&children.keys);
            for child in children.keys {
                match self.members.get(&child) {
                    None => self.admit(
                        child.clone(),
                        Some(&key),
                        ObjectState::new(now, Seen::default()),
                    ),
                    // The parent has moved on, and may have rewritten the child's spec just now.
                    Some(known) if known.parent.is_some() && children.stamp != old.stamp => {
                        self.doubt(&child, now)
                    }
                    Some(_) => continue,
                }
                dirty.push_back(child);
            }
        }
        // All that a deletion has seen must go, whether or not its parent is still there.
        if is_pruned && !target.awaits_deletion() {
            self.sweep(cx);
        }
    }

    /// Drops the members that no root leads to any more, and gives the rest their shortest paths.
    fn sweep(&mut self, cx: &mut Context<'_>) {
        let roots = match &self.roots {
            Roots::Named(key) => vec![key.clone()],
            Roots::Selected(selection) => selection.matched.iter().cloned().collect(),
        };
        let mut reached = BTreeSet::new();
        let mut queue: VecDeque<_> = roots.into_iter().map(|key| (key, None, 0)).collect();
        while let Some((key, parent, depth)) = queue.pop_front() {
            let member = self.members.get_mut(&key);
            let Some(member) = member.filter(|_| reached.insert(key.clone())) else {
                continue;
            };
            member.parent = parent;
            if member.depth != depth {
                self.blockers.remove(&key, member);
                member.depth = depth;
                self.blockers.insert(&key, member);
            }
            let children = member.children.keys.iter();
            queue.extend(children.map(|child| (child.clone(), Some(key.clone()), depth + 1)));
        }
        let unreached = self.keys().filter(|key| !reached.contains(key));
        for key in Vec::from_iter(unreached.cloned()) {
            self.dismiss(&key, cx);
        }
    }

    fn dismiss(&mut self, key: &Key, cx: &mut Context<'_>) {
        if let Some(mut member) = self.members.remove(key) {
            member.state.close_watches(cx);
            self.blockers.remove(key, &member);
            if self.has_passed && member.state.seen.outgoing == Some(true) && !member.has_failed {
                self.failures.handed_on.insert(key.clone());
            }
        }
    }
}
