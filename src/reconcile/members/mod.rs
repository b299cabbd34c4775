//! The objects behind one target: the named one, a selector's matches, and the trees below them.
//!
//! Each member keeps its last verdict, so one object's change costs one judgement.

mod ledger;
mod selection;
mod summary;

use std::collections::{BTreeMap, VecDeque};

use super::{
    Inquiry,
    sight::{Brood, Role, Sight, Subject},
};
use crate::{
    cache::{Change, Seq, Subscription},
    crd::{Seen, Target},
    objects::{Key, Kind},
};
use ledger::Ledger;
use selection::{Selection, Turnover};

const MAX_MEMBERS: usize = 10_000;
const MAX_DEPTH: usize = 32;

#[derive(Debug)]
pub(super) struct Members {
    members: BTreeMap<Key, Box<Member>>,
    ledger: Ledger,
    roots: Roots,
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
    brood: Brood,
    sight: Sight,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Recheck {
    All,
    Worst,
    OldestFault,
}

impl Members {
    pub fn new(target: &Target<'_>, seen: &Seen, inquiry: &Inquiry<'_>) -> Self {
        let kind = if target.app().is_some() {
            Kind::Application
        } else {
            Kind::Rollout
        };
        let roots = match target.name {
            Some(name) => Roots::Named(Key::new(kind, inquiry.namespace_of(target), name)),
            None => Roots::Selected(Box::new(Selection::new(kind, target, seen, inquiry))),
        };
        let mut members = Self {
            members: BTreeMap::new(),
            ledger: Ledger::default(),
            roots,
            too_large: false,
        };
        if let Roots::Named(key) = &members.roots {
            let sight = Sight::new(inquiry.cache.seq(), seen.clone());
            members.admit(key.clone(), None, sight);
        }
        members
    }

    pub fn update(
        &mut self,
        subject: &mut Subject<'_>,
        inquiry: &mut Inquiry<'_>,
        change: Option<&Change>,
    ) {
        let mut dirty = VecDeque::new();
        if let Some(change) = change {
            dirty.extend(self.touched_by(change, inquiry));
            if let Roots::Selected(selection) = &mut self.roots {
                let turnover = selection.update(&subject.target, inquiry, change);
                self.turn_over(&turnover, &subject.target, inquiry.cache.seq());
                dirty.extend(turnover.joined);
            }
        }
        // An intended sync also waits for its record to be stored, and for the API server's answer.
        if let (Roots::Named(key), Some(syncer)) = (&self.roots, &subject.syncer)
            && syncer.is_intended()
            && !dirty.contains(key)
        {
            dirty.push_back(key.clone());
        }
        self.examine(dirty, subject, inquiry);
    }

    /// Has members prove again that the cache is current.
    pub fn recheck(
        &mut self,
        which: Recheck,
        subject: &mut Subject<'_>,
        inquiry: &mut Inquiry<'_>,
    ) {
        let keys: VecDeque<_> = match which {
            Recheck::All => self.members.keys().cloned().collect(),
            Recheck::Worst => self.ledger.worst().into_iter().cloned().collect(),
            Recheck::OldestFault => {
                let oldest = self.ledger.oldest_fault().into_iter();
                oldest.map(|(_, key)| key.clone()).collect()
            }
        };
        for key in &keys {
            self.doubt(key, inquiry.cache.seq());
        }
        self.examine(keys, subject, inquiry);
    }

    fn doubt(&mut self, key: &Key, now: Seq) {
        if let Some(member) = self.members.get_mut(key) {
            member.sight.doubt(now);
        }
    }

    fn turn_over(&mut self, Turnover { joined, left }: &Turnover, target: &Target<'_>, now: Seq) {
        // One that was there as a child is now a root, which only a sweep can tell it.
        let promoted = joined.iter().any(|key| self.members.contains_key(key));
        let is_flat = !target.app().is_some_and(|app| app.recursive);
        if is_flat {
            for key in left {
                if let Some(member) = self.members.remove(key) {
                    self.ledger.strike(key, &member);
                }
            }
        } else if promoted || !left.is_empty() {
            self.sweep();
        }
        for key in joined {
            self.admit(key.clone(), None, Sight::new(now, Seen::default()));
        }
    }

    /// The members whose verdict a change can alter.
    fn touched_by(&self, change: &Change, inquiry: &Inquiry<'_>) -> Vec<Key> {
        let of_kind = |kind| {
            let from = self.members.range(Key::new(kind, "", "")..);
            let keys = from.map(|(key, _)| key);
            keys.take_while(|key| key.kind() == kind).cloned().collect()
        };
        match change {
            Change::Everything => self.members.keys().cloned().collect(),
            Change::Subscription(Subscription::Object(key)) if key.kind() == Kind::ReplicaSet => {
                let rollout = key
                    .name()
                    .rsplit_once('-')
                    .map(|(name, _)| Key::new(Kind::Rollout, key.namespace(), name));
                rollout.into_iter().collect()
            }
            Change::Subscription(Subscription::Object(key)) => {
                let parents = self.ledger.excused_by(key);
                std::iter::once(key).chain(parents).cloned().collect()
            }
            Change::Subscription(Subscription::Unwatched(_)) => of_kind(Kind::Rollout),
            Change::Subscription(Subscription::Matching(_)) => of_kind(Kind::ApplicationSet),
            Change::Membership(key) => {
                let owner = inquiry
                    .cache
                    .get(key)
                    .and_then(|object| object.meta.owner.as_ref());
                let owner =
                    owner.map(|owner| Key::new(Kind::ApplicationSet, key.namespace(), &owner.name));
                let former = self
                    .members
                    .get(key)
                    .and_then(|member| member.parent.clone());
                owner
                    .into_iter()
                    .chain(former.filter(|parent| parent.kind() == Kind::ApplicationSet))
                    .collect()
            }
        }
    }

    fn admit(&mut self, key: Key, parent: Option<&Key>, sight: Sight) {
        if self.members.contains_key(&key) {
            return;
        }
        let depth = parent.map_or(0, |parent| self.members[parent].depth + 1);
        if self.members.len() >= MAX_MEMBERS || depth > MAX_DEPTH {
            self.too_large = true;
            return;
        }
        let member = Member {
            parent: parent.cloned(),
            depth,
            brood: Brood::default(),
            sight,
        };
        self.members.insert(key, Box::new(member));
    }

    fn examine(
        &mut self,
        mut dirty: VecDeque<Key>,
        subject: &mut Subject<'_>,
        inquiry: &mut Inquiry<'_>,
    ) {
        let (now, mut pruned) = (inquiry.cache.seq(), false);
        while let Some(key) = dirty.pop_front() {
            let Some(member) = self.members.get_mut(&key) else {
                continue;
            };
            let role = match (&member.parent, &self.roots) {
                (Some(_), _) => Role::Child,
                (None, Roots::Named(_)) => Role::Named,
                (None, Roots::Selected(_)) => Role::Selected,
            };
            self.ledger.strike(&key, member);
            let brood = member.sight.examine(&key, role, subject, inquiry);
            self.ledger.enter(&key, member);

            let Some(brood) = brood.filter(|brood| *brood != member.brood) else {
                continue;
            };
            let old = std::mem::replace(&mut member.brood, brood.clone());
            pruned |= !old.children.is_subset(&brood.children);
            for child in brood.children {
                match self.members.get(&child) {
                    None => self.admit(child.clone(), Some(&key), Sight::new(now, Seen::default())),
                    // The parent has moved on, and may have rewritten the child's spec just now.
                    Some(known) if known.parent.is_some() && brood.stamp != old.stamp => {
                        self.doubt(&child, now)
                    }
                    Some(_) => continue,
                }
                dirty.push_back(child);
            }
        }
        if pruned {
            self.sweep();
        }
    }

    /// Drops the members that no root leads to any more, and gives the rest their shortest paths.
    fn sweep(&mut self) {
        let mut unreached = std::mem::take(&mut self.members);
        let roots = match &self.roots {
            Roots::Named(key) => vec![key.clone()],
            Roots::Selected(selection) => selection.matched.iter().cloned().collect(),
        };
        self.ledger = Ledger::default();
        let mut queue: VecDeque<_> = roots.into_iter().map(|key| (key, None, 0)).collect();
        while let Some((key, parent, depth)) = queue.pop_front() {
            let Some(mut member) = unreached.remove(&key) else {
                continue;
            };
            (member.parent, member.depth) = (parent, depth);
            let children = member.brood.children.iter();
            queue.extend(children.map(|child| (child.clone(), Some(key.clone()), depth + 1)));
            self.ledger.enter(&key, &member);
            self.members.insert(key, member);
        }
    }
}
