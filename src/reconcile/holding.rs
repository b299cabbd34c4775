//! Whether a member of a target that has passed must still hold when the wait ends.
//!
//! It must, unless a dependent target takes it further. That is read off the dependents' members.

use super::{
    Context,
    members::{MAX_DEPTH, Members, Toll},
    sync::Syncs,
};
use crate::{
    api::{Goal, RolloutUntil, Target, TargetStatus, WantedHealth},
    cache::{Subscription, WatchState},
    objects::{Key, Kind, Object, ResourceId},
    verdict::application::Filters,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum MustHold {
    #[default]
    Yes,
    /// A dependent took it further, and tolerates its failure. The target that names it does not.
    Again,
    /// Dependents end the pause of some of its Rollouts, so it may be Healthy instead.
    OrHealthy,
    /// A dependent's members are not all known yet. That dependent cannot pass either.
    Unknown,
    No,
}

pub(super) struct Dependent<'a> {
    pub target: &'a Target<'a>,
    /// Absent until its own dependencies have passed.
    pub members: Option<&'a Members>,
    /// Present if it is skipped. It has then taken further only what it had synced.
    pub skipped: Option<&'a Syncs>,
}

/// An answer that may have to wait for a list or a tree. Of several, the greatest stands.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Answer {
    No,
    Unknown,
    Yes,
}

/// `was_outgoing` is what [`is_outgoing`] last said of the object, if that is on record.
pub(super) fn must_hold(
    key: &Key,
    was_outgoing: Option<bool>,
    target: &Target<'_>,
    dependents: &[Dependent<'_>],
    cx: &Context<'_>,
) -> MustHold {
    let is_named = target.name == Some(key.name()) && is_root(target, key, cx) == Answer::Yes;
    if is_named && dependents.iter().any(|dependent| dependent.tolerates(key)) {
        return MustHold::Again;
    }
    let is_gone = cx.cache.get(key).is_none() && !is_unseen(&Subscription::Object(key.clone()), cx);
    let may_be_theirs = || (dependents.iter()).any(|dependent| dependent.may_have_deleted(key, cx));
    if is_gone && was_outgoing.unwrap_or_else(may_be_theirs) {
        return MustHold::No;
    }
    let (may_pause, may_finish) = match target.goal {
        Goal::App(app) => {
            let health = app.health_status.unwrap_or(cx.spec.health_status);
            (
                health.names_suspended(),
                health.names_healthy() || health == WantedHealth::Any,
            )
        }
        Goal::Rollout(rollout) => (
            rollout.until != RolloutUntil::Completed,
            rollout.until != RolloutUntil::Paused,
        ),
    };
    // A selector or tree that merely judges the object too is no reason to drop what this target
    // asks of it, unless finishing the deployment would break that.
    let goes_further = |dependent: &Dependent<'_>| {
        !may_finish
            || dependent.changes_its_members()
            || have_same_roots(dependent.target, target, cx)
    };
    let any = |ask: &dyn Fn(&Dependent<'_>) -> Answer| {
        dependents.iter().map(ask).max().unwrap_or(Answer::No)
    };

    let mut taken = any(&|dependent| match goes_further(dependent) {
        true => dependent.has(key, cx),
        false if dependent.named(cx).as_ref() == Some(key) => Answer::Yes,
        false => Answer::No,
    });
    // An app's pause is its Rollout's pause, so to end the one is to end the other.
    let mut is_partly_taken = false;
    if may_pause && key.kind() == Kind::Rollout {
        taken = taken.max(any(&|dependent| {
            dependent.has_app_of(key, goes_further(dependent), cx)
        }));
    } else if may_pause && let Some(app) = cx.cache.get(key) {
        let rollouts = rollouts_of(app, target, is_root(target, key, cx) == Answer::Yes);
        let answers: Vec<_> = rollouts
            .map(|rollout| any(&|dependent| dependent.has(&rollout, cx)))
            .collect();
        taken = taken.max(answers.iter().copied().min().unwrap_or(Answer::No));
        is_partly_taken = answers.iter().any(|answer| *answer != Answer::No);
    }
    match taken {
        Answer::Yes => MustHold::No,
        Answer::Unknown => MustHold::Unknown,
        Answer::No if is_partly_taken => MustHold::OrHealthy,
        Answer::No => MustHold::Yes,
    }
}

impl Dependent<'_> {
    fn named(&self, cx: &Context<'_>) -> Option<Key> {
        Some(Key::new(
            self.target.object_kind(),
            cx.namespace_of(self.target),
            self.target.name?,
        ))
    }

    fn tolerates(&self, key: &Key) -> bool {
        self.members.is_some_and(|members| {
            members.has_failed(key) && members.toll(self.target) != Toll::Over
        })
    }

    /// An object's labels go with it, so any selector may have matched it.
    fn may_have_deleted(&self, key: &Key, cx: &Context<'_>) -> bool {
        let target = self.target;
        target.awaits_deletion()
            && target.name.is_none()
            && (key.kind(), key.namespace()) == (target.object_kind(), cx.namespace_of(target))
    }

    fn changes_its_members(&self) -> bool {
        self.target.awaits_deletion() || self.target.app().is_some_and(|app| app.sync.is_some())
    }

    /// Whether its tree may have objects that are not among its members yet.
    fn may_grow(&self) -> bool {
        self.target.is_recursive()
            && self.skipped.is_none()
            && self
                .members
                .is_none_or(|members| members.blockers().next().is_some())
    }

    fn may_reach(&self, key: &Key, cx: &Context<'_>) -> bool {
        cx.cache.get(key).is_none() || self.reaches(key, cx) != Answer::No
    }

    /// Whether the object's owners lead up to a root of its tree, past its filters.
    fn reaches(&self, key: &Key, cx: &Context<'_>) -> Answer {
        let includes = |id: &ResourceId, is_root| {
            (self.target.app()).is_some_and(|goal| Filters::of(goal, is_root).includes(id))
        };
        let links = owners_above(key, cx).take_while(|(child, _)| includes(&child.into(), false));
        let mut at_most = Answer::Yes;
        let answers = links.map(|(child, owner)| {
            // A tracking mark can be a copy, which its app does not list.
            let app = cx.cache.get(&owner).and_then(Object::application);
            if app.is_some_and(|app| app.entry(&child).is_none()) {
                at_most = Answer::Unknown;
            }
            match is_root(self.target, &owner, cx) {
                Answer::Yes if includes(&(&child).into(), true) => at_most,
                _ if is_unseen(&Subscription::Object(owner), cx) => Answer::Unknown,
                _ => Answer::No,
            }
        });
        answers.max().unwrap_or(Answer::No)
    }

    /// Only a tracking annotation that its app confirms can rule a Rollout out of a tree.
    fn may_reach_app_of(&self, rollout: &Key, cx: &Context<'_>) -> bool {
        let tracked = cx
            .cache
            .get(rollout)
            .filter(|it| it.tracking_id().is_some());
        let app = tracked.and_then(|it| cx.cache.get(&cx.owner_of(it)?)?.application());
        app.is_none_or(|app| app.entry(rollout).is_none()) || self.may_reach(rollout, cx)
    }

    fn has(&self, key: &Key, cx: &Context<'_>) -> Answer {
        if let Some(syncs) = self.skipped {
            syncs.record(key).map_or(Answer::No, |_| Answer::Yes)
        } else if self.members.is_some_and(|members| members.contains(key)) {
            Answer::Yes
        } else if self.may_grow() && key.kind() != Kind::Rollout && self.may_reach(key, cx) {
            is_root(self.target, key, cx).max(Answer::Unknown)
        } else {
            is_root(self.target, key, cx)
        }
    }

    /// Whether it judges this Rollout as a resource of the app that it names, or of any member.
    fn has_app_of(&self, rollout: &Key, any_member: bool, cx: &Context<'_>) -> Answer {
        let (named, namespace) = (self.named(cx), cx.namespace_of(self.target));
        if self.target.app().is_none() || (named.is_none() && !any_member) {
            return Answer::No;
        }
        let candidates: Vec<_> = match self.members.filter(|_| any_member) {
            Some(members) => members.keys().filter_map(|key| cx.cache.get(key)).collect(),
            None if named.is_some() => named.iter().filter_map(|key| cx.cache.get(key)).collect(),
            None => (cx.cache.all(Kind::Application, namespace))
                .filter(|app| is_root(self.target, &app.key, cx) == Answer::Yes)
                .collect(),
        };
        let judges_it = |app: &&Object| {
            self.skipped
                .is_none_or(|syncs| syncs.record(&app.key).is_some())
                && rollouts_of(
                    app,
                    self.target,
                    is_root(self.target, &app.key, cx) == Answer::Yes,
                )
                .any(|key| key == *rollout)
        };
        let roots = named.map_or_else(
            || Subscription::all(Kind::Application, namespace),
            Subscription::Object,
        );
        if candidates.iter().any(judges_it) {
            Answer::Yes
        } else if is_unseen(&roots, cx)
            || (any_member && self.may_grow() && self.may_reach_app_of(rollout, cx))
        {
            Answer::Unknown
        } else {
            Answer::No
        }
    }
}

/// The dependents of a target that wait for a deletion.
pub(super) fn deleters(
    index: usize,
    targets: &[Target<'_>],
    statuses: &[TargetStatus],
    cx: &Context<'_>,
) -> Box<[usize]> {
    let is_deleter = |later: &usize| {
        targets[*later].awaits_deletion()
            && !statuses[*later].skipped
            && cx.graph.dependents(index).contains(later)
    };
    (0..targets.len()).filter(is_deleter).collect()
}

/// Whether one of the deleters waits for this object, which is still there, to go.
pub(super) fn is_outgoing(
    key: &Key,
    was_outgoing: bool,
    deleters: &[usize],
    cx: &mut Context<'_>,
) -> bool {
    if deleters.iter().any(|&index| cx.spec.apps[index].recursive) {
        for (_, owner) in Vec::from_iter(owners_above(key, cx)) {
            // A recursive deletion goes on waiting for a child whose parent went first.
            if was_outgoing && cx.cache.get(&owner).is_none() {
                return true;
            }
            cx.follow(&Subscription::Object(owner));
        }
    }
    deleters.iter().any(|&index| {
        let target = &Target::from(&cx.spec.apps[index]);
        let deleter = Dependent {
            target,
            members: None,
            skipped: None,
        };
        is_root(target, key, cx) == Answer::Yes
            || (target.is_recursive()
                && key.kind() != Kind::Rollout
                && deleter.reaches(key, cx) == Answer::Yes)
    })
}

/// Whether one of them waits for all that this target selects to go.
pub(super) fn is_all_outgoing(target: &Target<'_>, deleters: &[usize], cx: &Context<'_>) -> bool {
    (deleters.iter()).any(|&index| have_same_roots(&Target::from(&cx.spec.apps[index]), target, cx))
}

/// The object with its owner, that one with its own, and so on.
fn owners_above(key: &Key, cx: &Context<'_>) -> impl Iterator<Item = (Key, Key)> {
    let link = move |key: &Key| Some((key.clone(), cx.owner_of(cx.cache.get(key)?)?));
    std::iter::successors(link(key), move |(_, owner)| link(owner)).take(MAX_DEPTH)
}

fn have_same_roots(one: &Target<'_>, other: &Target<'_>, cx: &Context<'_>) -> bool {
    (one.kind(), cx.namespace_of(one), one.name)
        == (other.kind(), cx.namespace_of(other), other.name)
        && (one.name.is_some()
            || (one.selector, one.application_set()) == (other.selector, other.application_set()))
}

fn is_unseen(subscription: &Subscription, cx: &Context<'_>) -> bool {
    (cx.cache.watch_state(subscription)).is_some_and(|state| *state != WatchState::Live)
}

/// Whether a target names or selects this object.
fn is_root(target: &Target<'_>, key: &Key, cx: &Context<'_>) -> Answer {
    let is_near = (key.kind(), key.namespace()) == (target.object_kind(), cx.namespace_of(target));
    let is_root = match (target.name, cx.cache.get(key)) {
        _ if !is_near => false,
        (Some(name), _) => name == key.name(),
        (None, Some(object)) => target.selects(&object.meta),
        (None, None) if is_unseen(&Subscription::Object(key.clone()), cx) => {
            return Answer::Unknown;
        }
        (None, None) => false,
    };
    if is_root { Answer::Yes } else { Answer::No }
}

/// The Rollouts on this cluster that a target judges as resources of an app.
fn rollouts_of<'a>(
    object: &'a Object,
    target: &Target<'a>,
    is_root: bool,
) -> impl Iterator<Item = Key> + 'a {
    let app = object.application().filter(|app| app.deploys_locally);
    let resources = app
        .zip(target.app())
        .into_iter()
        .flat_map(move |(app, goal)| Filters::of(goal, is_root).select(app));
    resources
        .filter(|resource| resource.id.is_argo("Rollout") && !resource.requires_pruning)
        .filter_map(|resource| resource.id.key())
}
