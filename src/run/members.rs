//! The objects behind one target: the named one, a selector's matches, and the trees below them.
//!
//! Each member keeps its last verdict, so one object's change costs one judgement.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, VecDeque},
};

use jiff::Timestamp;

use super::{
    Inquiry,
    clocks::Certainty,
    report,
    sight::{Brood, Role, Sight, Subject},
};
use crate::{
    api::{Goal, Reason, Seen, Target, TargetStatus},
    argo::{Key, Kind, Object},
    verdict::{Check, Standing, Verdict},
    world::{Change, Moment, Topic},
};

const MAX_MEMBERS: usize = 10_000;
const MAX_DEPTH: usize = 32;
const BLOCKERS_SHOWN: usize = 5;

#[derive(Debug)]
pub(super) struct Members {
    members: BTreeMap<Key, Box<Member>>,
    /// Those that have not passed: the worst first, and among equals the deepest, which is the cause.
    open: BTreeSet<Rank>,
    faults: BTreeSet<(Timestamp, Key)>,
    roots: Roots,
    too_large: bool,
}

type Rank = (Reverse<Standing>, Reverse<usize>, Key);

#[derive(Debug)]
enum Roots {
    Named(Key),
    Selected(Box<Selection>),
}

#[derive(Debug)]
struct Selection {
    topic: Topic,
    read_since: Moment,
    /// Whether the set of matches can be trusted.
    known: Check,
    /// Since when the kind's CRD has been absent.
    fault_since: Option<Timestamp>,
    matched: BTreeSet<Key>,
    first_uid: Option<String>,
}

#[derive(Debug)]
struct Member {
    parent: Option<Key>,
    depth: usize,
    brood: Brood,
    sight: Sight,
}

pub(super) struct Summary {
    pub verdict: Verdict,
    /// Whether the target has ceased to hold, or may have done so unseen.
    pub interrupted: bool,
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
        let (namespace, now) = (inquiry.namespace_of(target), inquiry.world.moment());
        let roots = match target.name {
            Some(name) => Roots::Named(Key::new(kind, namespace, name)),
            None => Roots::Selected(Box::new(Selection {
                topic: Topic::matching(
                    kind,
                    namespace,
                    target.selector.map(ToString::to_string).unwrap_or_default(),
                ),
                read_since: now,
                known: Ok(()),
                fault_since: None,
                matched: BTreeSet::new(),
                first_uid: seen.uid.clone(),
            })),
        };
        let mut members = Self {
            members: BTreeMap::new(),
            open: BTreeSet::new(),
            faults: BTreeSet::new(),
            roots,
            too_large: false,
        };
        if let Roots::Named(key) = &members.roots {
            members.admit(key.clone(), None, Sight::new(now, seen.clone()));
        }
        members
    }

    pub fn update(
        &mut self,
        subject: &mut Subject<'_>,
        inquiry: &mut Inquiry<'_>,
        change: Option<&Change>,
    ) {
        let (mut dirty, mut pruned) = (VecDeque::new(), false);
        if let Some(change) = change {
            pruned = self.select(&subject.target, inquiry, change, &mut dirty);
            dirty.extend(self.touched_by(change, inquiry));
        }
        // An intended sync also waits for its record to be stored, and for the API server's answer.
        if let (Roots::Named(key), Some(syncer)) = (&self.roots, &subject.syncer)
            && syncer.is_intended()
            && !dirty.contains(key)
        {
            dirty.push_back(key.clone());
        }
        self.examine(dirty, pruned, subject, inquiry);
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
            Recheck::Worst => self
                .open
                .first()
                .map(|(.., key)| key.clone())
                .into_iter()
                .collect(),
            Recheck::OldestFault => self
                .faults
                .first()
                .map(|(_, key)| key.clone())
                .into_iter()
                .collect(),
        };
        for key in &keys {
            self.doubt(key, inquiry.world.moment());
        }
        self.examine(keys, false, subject, inquiry);
    }

    fn doubt(&mut self, key: &Key, now: Moment) {
        if let Some(member) = self.members.get_mut(key) {
            member.sight.doubt(now);
        }
    }

    /// Brings a selector's matches up to date, and returns whether any has left.
    fn select(
        &mut self,
        target: &Target<'_>,
        inquiry: &mut Inquiry<'_>,
        change: &Change,
        dirty: &mut VecDeque<Key>,
    ) -> bool {
        let (Roots::Selected(selection), Some(selector)) = (&mut self.roots, target.selector)
        else {
            return false;
        };
        let (world, topic) = (inquiry.world, selection.topic.clone());
        let (kind, namespace) = topic.scope();
        let candidates: Vec<Key> = match change {
            Change::Membership(key) if (key.kind(), key.namespace()) == (kind, namespace) => {
                vec![key.clone()]
            }
            Change::Topic(changed) if *changed == topic => Vec::new(),
            Change::Everything => {
                let listed = world.all(kind, namespace).map(|object| &object.key);
                listed.chain(&selection.matched).cloned().collect()
            }
            Change::Membership(_) | Change::Topic(_) => return false,
        };
        inquiry.actions.follows.push(Topic::all(kind, namespace));
        selection.known = inquiry
            .require_watch(&topic, &mut selection.read_since)
            .and_then(|()| inquiry.require_current(&topic, selection.read_since));
        let faulty = selection
            .known
            .as_ref()
            .is_err_and(|verdict| verdict.standing == Standing::Faulty);
        selection.fault_since = faulty.then(|| selection.fault_since.unwrap_or(inquiry.now));

        let counts = |object: &&Object| {
            selector.matches(|key| object.meta.label(key))
                && (!object.meta.deleting || target.awaits_deletion())
        };
        let (mut joined, mut left) = (Vec::new(), false);
        for key in candidates {
            if let Some(object) = world.get(&key).filter(counts) {
                selection
                    .first_uid
                    .get_or_insert_with(|| object.meta.uid.to_string());
                joined.extend(selection.matched.insert(key.clone()).then_some(key));
            } else {
                left |= selection.matched.remove(&key);
            }
        }
        // One that was there as a child is now a root, which only a sweep can tell it.
        let promoted = joined.iter().any(|key| self.members.contains_key(key));
        for key in joined {
            self.admit(
                key.clone(),
                None,
                Sight::new(world.moment(), Seen::default()),
            );
            dirty.push_back(key);
        }
        left || promoted
    }

    /// The members whose verdict a change can alter.
    fn touched_by(&self, change: &Change, inquiry: &Inquiry<'_>) -> Vec<Key> {
        let of_kind = |kind| {
            self.members
                .keys()
                .filter(|key| key.kind() == kind)
                .cloned()
                .collect()
        };
        match change {
            Change::Everything => self.members.keys().cloned().collect(),
            Change::Topic(Topic::Object(key)) if key.kind() == Kind::ReplicaSet => {
                let rollout = key
                    .name()
                    .rsplit_once('-')
                    .map(|(name, _)| Key::new(Kind::Rollout, key.namespace(), name));
                rollout.into_iter().collect()
            }
            Change::Topic(Topic::Object(key)) => vec![key.clone()],
            Change::Topic(Topic::Unwatched(_)) => of_kind(Kind::Rollout),
            Change::Topic(Topic::Matching(_)) => of_kind(Kind::ApplicationSet),
            Change::Membership(key) => {
                let owner = inquiry
                    .world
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

    fn admit(&mut self, key: Key, parent: Option<(Key, usize)>, sight: Sight) {
        let (parent, depth) = parent.map_or((None, 0), |(parent, depth)| (Some(parent), depth + 1));
        if self.members.contains_key(&key) {
            return;
        }
        if self.members.len() >= MAX_MEMBERS || depth > MAX_DEPTH {
            self.too_large = true;
            return;
        }
        self.members.insert(
            key,
            Box::new(Member {
                parent,
                depth,
                brood: Brood::default(),
                sight,
            }),
        );
    }

    fn examine(
        &mut self,
        mut dirty: VecDeque<Key>,
        mut pruned: bool,
        subject: &mut Subject<'_>,
        inquiry: &mut Inquiry<'_>,
    ) {
        let now = inquiry.world.moment();
        if pruned {
            self.sweep();
            pruned = false;
        }
        while let Some(key) = dirty.pop_front() {
            let Some(member) = self.members.get_mut(&key) else {
                continue;
            };
            let role = match (&member.parent, &self.roots) {
                (Some(_), _) => Role::Child,
                (None, Roots::Named(_)) => Role::Named,
                (None, Roots::Selected(_)) => Role::Selected,
            };
            let (rank, fault) = member.entries(&key);
            rank.map(|rank| self.open.remove(&rank));
            fault.map(|fault| self.faults.remove(&fault));
            let brood = member.sight.examine(&key, role, subject, inquiry);
            let (rank, fault) = member.entries(&key);
            self.open.extend(rank);
            self.faults.extend(fault);

            let Some(brood) = brood.filter(|brood| *brood != member.brood) else {
                continue;
            };
            let (depth, old) = (
                member.depth,
                std::mem::replace(&mut member.brood, brood.clone()),
            );
            pruned |= !old.children.is_subset(&brood.children);
            for child in brood.children {
                match self.members.get(&child) {
                    None => self.admit(
                        child.clone(),
                        Some((key.clone(), depth)),
                        Sight::new(now, Seen::default()),
                    ),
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
        (self.open, self.faults) = Default::default();
        let mut queue: VecDeque<_> = roots.into_iter().map(|key| (key, None, 0)).collect();
        while let Some((key, parent, depth)) = queue.pop_front() {
            let Some(mut member) = unreached.remove(&key) else {
                continue;
            };
            (member.parent, member.depth) = (parent, depth);
            queue.extend(
                member
                    .brood
                    .children
                    .iter()
                    .map(|child| (child.clone(), Some(key.clone()), depth + 1)),
            );
            let (rank, fault) = member.entries(&key);
            self.open.extend(rank);
            self.faults.extend(fault);
            self.members.insert(key, member);
        }
    }

    pub fn oldest_fault(&self) -> Option<Timestamp> {
        let of_members = self.faults.first().map(|(since, _)| *since);
        match &self.roots {
            Roots::Selected(selection) => of_members.or(selection.fault_since),
            Roots::Named(_) => of_members,
        }
    }

    pub fn summary(&self, target: &Target<'_>) -> Summary {
        let worst = self
            .open
            .first()
            .map(|(.., key)| self.verdict_of(key, target));
        let verdict = match (worst, self.verdict_on_whole(target)) {
            (Some(worst), whole)
                if worst.standing > whole.standing
                    || (worst.standing == whole.standing && whole.reason == Reason::NoMatch) =>
            {
                worst
            }
            (_, whole) => whole,
        };
        let blind = self
            .open
            .first()
            .is_some_and(|(.., key)| self.members[key].sight.is_blind());
        Summary {
            interrupted: verdict.standing >= Standing::Blocked || blind,
            verdict,
        }
    }

    /// The verdict but for the members that have not passed.
    fn verdict_on_whole(&self, target: &Target<'_>) -> Verdict {
        if self.too_large {
            let message = format!(
                "it has more than {MAX_MEMBERS} objects or {MAX_DEPTH} levels; split it among several targets"
            );
            return Verdict::failed(Reason::TooLarge, message);
        }
        let selection = match &self.roots {
            Roots::Named(key) if self.members.len() == 1 && self.open.is_empty() => {
                return self.members[key].sight.verdict.clone();
            }
            Roots::Named(_) => None,
            Roots::Selected(selection) => Some(selection),
        };
        if let Some(selection) = selection {
            let (matched, needed) = (
                selection.matched.len(),
                target.min_count.unwrap_or(1).unsigned_abs() as usize,
            );
            let (kind, namespace) = selection.topic.scope();
            let selector = target.selector.map(ToString::to_string).unwrap_or_default();
            let found = format!("{matched} {kind}s in {namespace} match \"{selector}\"");
            if let Err(unknown) = &selection.known {
                return unknown.clone();
            } else if target.awaits_deletion() {
                return Verdict::passed(
                    if selection.first_uid.is_some() {
                        Reason::Deleted
                    } else {
                        Reason::NotFound
                    },
                    found,
                );
            } else if matched < needed {
                return Verdict::blocked(
                    Reason::NoMatch,
                    format!("{found}; waiting for at least {needed}"),
                );
            }
        }
        let reason = match target.goal {
            Goal::Rollout(_) => self
                .members
                .values()
                .next()
                .map_or(Reason::Ready, |member| member.sight.verdict.reason),
            Goal::App(_) => Reason::Ready,
        };
        Verdict::passed(reason, format!("all {} are ready", self.members.len()))
    }

    /// The verdict once the oldest fault has outlasted the grace period.
    pub fn blame(&self, target: &Target<'_>) -> Verdict {
        let oldest = self.faults.first().map(|(_, key)| key);
        // With a health check for Applications, a parent is Degraded for as long as its child is.
        let is_cause = |key: &&Key| {
            oldest.is_some_and(|oldest| {
                self.members[oldest].sight.verdict.reason == Reason::Degraded
                    && self.path(key).any(|step| step == oldest)
            })
        };
        let faulty = self
            .open
            .iter()
            .take_while(|(standing, ..)| standing.0 == Standing::Faulty)
            .map(|(.., key)| key);
        let culprit = { faulty }.find(is_cause).or(oldest);
        let verdict = culprit.map_or_else(
            || self.summary(target).verdict,
            |key| self.verdict_of(key, target),
        );
        Verdict {
            standing: Standing::Failed,
            ..verdict
        }
    }

    pub fn certainty(&self) -> Certainty {
        match (self.open.first(), &self.roots) {
            (Some((.., key)), _) => self.members[key].sight.certainty,
            (None, Roots::Selected(selection)) => selection
                .known
                .as_ref()
                .err()
                .map_or(Certainty::Proven, Certainty::of_doubt),
            (None, Roots::Named(_)) => Certainty::Proven,
        }
    }

    /// From a member up to its root.
    fn path<'a>(&'a self, key: &'a Key) -> impl Iterator<Item = &'a Key> {
        std::iter::successors(Some(key), |key| self.members.get(key)?.parent.as_ref())
            .take(MAX_DEPTH + 1)
    }

    fn locate(&self, key: &Key) -> String {
        let mut names: Vec<_> = self.path(key).map(Key::name).collect();
        names.reverse();
        format!(
            "{}: {}",
            names.join(" > "),
            self.members[key].sight.verdict.message
        )
    }

    fn verdict_of(&self, key: &Key, target: &Target<'_>) -> Verdict {
        let mut verdict = self.members[key].sight.verdict.clone();
        if is_set(target) {
            verdict.message = format!("{} ({} ready)", self.locate(key), self.progress());
        }
        verdict
    }

    fn progress(&self) -> String {
        format!(
            "{}/{}",
            self.members.len() - self.open.len(),
            self.members.len()
        )
    }

    /// Writes down what a restarted run must know.
    pub fn remember(&self, seen: &mut Seen) {
        match &self.roots {
            Roots::Named(key) => seen.clone_from(&self.members[key].sight.seen),
            Roots::Selected(selection) => seen.uid.clone_from(&selection.first_uid),
        }
    }

    /// Writes down what was reached, the counts and the first few blockers.
    pub fn report(&self, target: &Target<'_>, status: &mut TargetStatus) {
        if let Roots::Named(key) = &self.roots {
            self.members[key].sight.reached.write_to(status);
        }
        if is_set(target) {
            status.progress = self.progress();
            let blockers = self.open.iter().take(BLOCKERS_SHOWN);
            status.blockers = blockers
                .map(|(.., key)| report::line(&self.locate(key)))
                .collect();
        }
    }
}

impl Member {
    /// Its places in the lists of open and of faulty members.
    fn entries(&self, key: &Key) -> (Option<Rank>, Option<(Timestamp, Key)>) {
        let standing = self.sight.verdict.standing;
        let rank = (standing != Standing::Passed)
            .then(|| (Reverse(standing), Reverse(self.depth), key.clone()));
        let since = self
            .sight
            .seen
            .fault_since
            .filter(|_| standing == Standing::Faulty);
        (rank, since.map(|since| (since, key.clone())))
    }
}

fn is_set(target: &Target<'_>) -> bool {
    target.name.is_none() || target.app().is_some_and(|app| app.recursive)
}
