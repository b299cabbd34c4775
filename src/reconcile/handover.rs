//! Whether a dependent takes a target's object further, so that it need not hold at the end.

use std::collections::{BTreeMap, VecDeque};

use super::Inquiry;
use crate::{
    cache::{Subscription, WatchState},
    crd::{AppTarget, Goal, Graph, RolloutUntil, Target},
    objects::{Key, Kind, Object, ResourceId},
    verdict::application::passes_filters,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Handover {
    No,
    /// A dependent's Applications cannot be seen, so that dependent cannot pass either.
    Unknown,
    Yes,
}

pub(super) fn of(
    graph: &Graph,
    index: usize,
    targets: &[Target<'_>],
    inquiry: &Inquiry<'_>,
) -> Handover {
    let target = &targets[index];
    let dependents: Vec<_> = (graph.dependents(index).into_iter())
        .map(|index| &targets[index])
        .collect();
    if dependents
        .iter()
        .any(|dependent| is_same(target, dependent, inquiry))
    {
        return Handover::Yes;
    }
    let Some(reach) = reach_of_pause(target, inquiry).filter(|_| !dependents.is_empty()) else {
        return Handover::No;
    };
    let own = apps_of(target, reach, inquiry);
    // An app's pause is its Rollout's pause, so to end the one is to end the other.
    let ends_pause = |dependent: &&Target<'_>| {
        let theirs = apps_of(dependent, reach, inquiry);
        let is_taken = |(key, rollouts): (&&Key, &Vec<&ResourceId>)| {
            (reach == Reach::Covered && theirs.contains_key(key))
                || rollouts.iter().any(|id| names(dependent, id, inquiry))
        };
        match target.goal {
            Goal::App(_) => !own.is_empty() && own.iter().all(is_taken),
            Goal::Rollout(_) => (theirs.values().flatten()).any(|id| names(target, id, inquiry)),
        }
    };
    if dependents.iter().any(ends_pause) {
        Handover::Yes
    } else if dependents
        .iter()
        .any(|dependent| is_unseen(dependent, inquiry))
    {
        Handover::Unknown
    } else {
        Handover::No
    }
}

fn is_same(one: &Target<'_>, other: &Target<'_>, inquiry: &Inquiry<'_>) -> bool {
    one.kind() == other.kind()
        && inquiry.namespace_of(one) == inquiry.namespace_of(other)
        && one.name == other.name
        && (one.name.is_some() || one.selector == other.selector)
}

/// Which of a target's apps count.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    Named,
    /// Those that it selects or has below it too.
    Covered,
}

/// A target that the end of the pause also satisfies can go on holding, so less excuses it.
fn reach_of_pause(target: &Target<'_>, inquiry: &Inquiry<'_>) -> Option<Reach> {
    let (paused, finished) = match target.goal {
        Goal::App(app) => {
            let health = app.health_status.unwrap_or(inquiry.spec.health_status);
            (health.names_suspended(), health.names_healthy())
        }
        Goal::Rollout(rollout) => (
            rollout.until != RolloutUntil::Completed,
            rollout.until != RolloutUntil::Paused,
        ),
    };
    paused.then_some(if finished {
        Reach::Named
    } else {
        Reach::Covered
    })
}

fn is_unseen(target: &Target<'_>, inquiry: &Inquiry<'_>) -> bool {
    let namespace = inquiry.namespace_of(target);
    let subscription = match target.name {
        Some(name) => Subscription::Object(Key::new(Kind::Application, namespace, name)),
        None => Subscription::all(Kind::Application, namespace),
    };
    target.app().is_some()
        && (inquiry.cache.watch_state(&subscription))
            .is_some_and(|state| *state != WatchState::Live)
}

/// Whether a target names or selects this Rollout.
fn names(target: &Target<'_>, rollout: &ResourceId, inquiry: &Inquiry<'_>) -> bool {
    let is_selected = || {
        let key = Key::new(Kind::Rollout, rollout.namespace(), rollout.name());
        (inquiry.cache.get(&key).zip(target.selector))
            .is_some_and(|(object, selector)| selector.matches(|key| object.meta.label(key)))
    };
    target.app().is_none()
        && rollout.namespace() == inquiry.namespace_of(target)
        && target
            .name
            .map_or_else(is_selected, |name| rollout.name() == name)
}

/// The Applications that a target judges, as far as they are known, each with its judged Rollouts.
fn apps_of<'a>(
    target: &Target<'a>,
    reach: Reach,
    inquiry: &Inquiry<'a>,
) -> BTreeMap<&'a Key, Vec<&'a ResourceId>> {
    let mut apps = BTreeMap::new();
    let Some(goal) = target.app() else {
        return apps;
    };
    let (cache, namespace) = (inquiry.cache, inquiry.namespace_of(target));
    let roots: Vec<&Object> = match (target.name, target.selector) {
        (Some(name), _) => Vec::from_iter(cache.get(&Key::new(Kind::Application, namespace, name))),
        (None, Some(selector)) if reach == Reach::Covered => (cache
            .all(Kind::Application, namespace))
        .filter(|app| selector.matches(|key| app.meta.label(key)))
        .collect(),
        (None, _) => Vec::new(),
    };
    // `resources` is about the roots alone.
    let mut queue: VecDeque<_> = roots
        .into_iter()
        .map(|root| (root, &*goal.resources))
        .collect();
    while let Some((object, chosen)) = queue.pop_front() {
        let Some(app) = object
            .application()
            .filter(|_| !apps.contains_key(&object.key))
        else {
            continue;
        };
        let judged = (app.resources.iter())
            .filter(|resource| !resource.requires_pruning)
            .map(|resource| &resource.id)
            .filter(|id| passes_filters(chosen, &goal.ignore_resources, id));
        if goal.recursive && reach == Reach::Covered {
            let children = judged.clone().flat_map(|id| apps_behind(id, goal, inquiry));
            queue.extend(children.map(|child| (child, &[][..])));
        }
        apps.insert(
            &object.key,
            judged.filter(|id| id.is_argo("Rollout")).collect(),
        );
    }
    apps
}

/// The Application that a resource is, or those that it generates, if the wait may read them.
fn apps_behind<'a>(id: &ResourceId, goal: &AppTarget, inquiry: &Inquiry<'a>) -> Vec<&'a Object> {
    let (cache, namespace) = (inquiry.cache, id.namespace());
    let may_read = || (inquiry.policy.require_readable(inquiry.wait, namespace)).is_ok();
    // By name, since the set itself may not have been listed yet.
    let is_generated = |app: &&Object| {
        (app.meta.owner.as_ref()).is_some_and(|owner| owner.name == id.name())
            && passes_filters(&[], &goal.ignore_resources, &ResourceId::from(&app.key))
    };
    if id.is_argo("Application") && may_read() {
        Vec::from_iter(cache.get(&Key::new(Kind::Application, namespace, id.name())))
    } else if id.is_argo("ApplicationSet") && may_read() {
        cache
            .all(Kind::Application, namespace)
            .filter(is_generated)
            .collect()
    } else {
        Vec::new()
    }
}
