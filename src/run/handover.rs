//! Whether a dependent takes a target's object further, so that it need not hold at the end.

use std::collections::BTreeMap;

use super::Inquiry;
use crate::{
    api::{Goal, Graph, RolloutUntil, Target},
    argo::{Application, Key, Kind, Object, ResourceId},
    world::{FeedState, Topic},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
    let dependents = graph.dependents(index).into_iter();
    dependents
        .map(|dependent| between(&targets[index], &targets[dependent], inquiry))
        .max()
        .unwrap_or(Handover::No)
}

fn between(target: &Target<'_>, dependent: &Target<'_>, inquiry: &Inquiry<'_>) -> Handover {
    let is_same = target.kind() == dependent.kind()
        && inquiry.namespace_of(target) == inquiry.namespace_of(dependent)
        && target.name == dependent.name
        && (target.name.is_some() || target.selector == dependent.selector);
    if is_same {
        return Handover::Yes;
    }
    if !is_pause(target, inquiry) {
        return Handover::No;
    }
    // An app's pause is its Rollout's pause, so to end the one is to end the other.
    let (own, theirs) = (apps_of(target, inquiry), apps_of(dependent, inquiry));
    let is_taken = |(key, app): (&&Key, &&Application)| {
        theirs.contains_key(key) || manages(app, dependent, inquiry)
    };
    match target.goal {
        Goal::App(_) if !own.is_empty() && own.iter().all(is_taken) => Handover::Yes,
        Goal::Rollout(_) if theirs.values().any(|app| manages(app, target, inquiry)) => {
            Handover::Yes
        }
        _ if is_unseen(dependent, inquiry) => Handover::Unknown,
        _ => Handover::No,
    }
}

fn is_pause(target: &Target<'_>, inquiry: &Inquiry<'_>) -> bool {
    match target.goal {
        Goal::App(app) => {
            (app.health_status.unwrap_or(inquiry.spec.health_status)).names_suspended()
        }
        Goal::Rollout(rollout) => rollout.until != RolloutUntil::Completed,
    }
}

fn is_unseen(target: &Target<'_>, inquiry: &Inquiry<'_>) -> bool {
    let namespace = inquiry.namespace_of(target);
    let topic = match target.name {
        Some(name) => Topic::Object(Key::new(Kind::Application, namespace, name)),
        None => Topic::all(Kind::Application, namespace),
    };
    target.app().is_some()
        && (inquiry.world.feed_state(&topic)).is_some_and(|state| *state != FeedState::Live)
}

fn manages(app: &Application, target: &Target<'_>, inquiry: &Inquiry<'_>) -> bool {
    let is_wanted = |id: &ResourceId| {
        id.is_argo("Rollout")
            && id.namespace() == inquiry.namespace_of(target)
            && target.name.is_none_or(|name| id.name() == name)
    };
    target.app().is_none() && app.resources.iter().any(|resource| is_wanted(&resource.id))
}

/// The Applications that a target names, selects or has below it, as far as they are known.
fn apps_of<'a>(target: &Target<'a>, inquiry: &Inquiry<'a>) -> BTreeMap<&'a Key, &'a Application> {
    let mut apps = BTreeMap::new();
    let Some(goal) = target.app() else {
        return apps;
    };
    let (world, namespace) = (inquiry.world, inquiry.namespace_of(target));
    let named = |namespace, name| world.get(&Key::new(Kind::Application, namespace, name));
    let mut queue: Vec<&Object> = match (target.name, target.selector) {
        (None, Some(selector)) => (world.all(Kind::Application, namespace))
            .filter(|app| selector.matches(|key| app.meta.label(key)))
            .collect(),
        (name, _) => Vec::from_iter(name.and_then(|name| named(namespace, name))),
    };
    let may_be_child = |id: &&ResourceId| {
        id.group() == "argoproj.io"
            && (inquiry
                .policy
                .require_readable(inquiry.wait, id.namespace()))
            .is_ok()
    };
    while let Some(object) = queue.pop() {
        let Some(app) = object.application() else {
            continue;
        };
        if apps.insert(&object.key, app).is_some() || !goal.recursive {
            continue;
        }
        for id in app
            .resources
            .iter()
            .map(|resource| &resource.id)
            .filter(may_be_child)
        {
            if id.is_argo("Application") {
                queue.extend(named(id.namespace(), id.name()));
            } else if id.is_argo("ApplicationSet") {
                let is_generated = |app: &&Object| {
                    (app.meta.owner.as_ref()).is_some_and(|owner| owner.name == id.name())
                };
                queue.extend(
                    world
                        .all(Kind::Application, id.namespace())
                        .filter(is_generated),
                );
            }
        }
    }
    apps
}
