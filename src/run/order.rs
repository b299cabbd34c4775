//! What `dependsOn` means while a run is open.

use super::Inquiry;
use crate::{
    api::{Goal, Graph, Reason, RolloutUntil, Target, TargetStatus},
    argo::{Key, Kind, Object, ResourceId},
    text,
    verdict::Verdict,
};

/// The verdict on a target whose dependencies have not all passed. Passing releases for good.
pub(super) fn unmet(graph: &Graph, index: usize, statuses: &[TargetStatus]) -> Option<Verdict> {
    let dependencies = graph.dependencies(index).iter().map(|&on| &statuses[on]);
    let unmet = text::some_of(
        dependencies
            .filter(|on| on.passed_at.is_none())
            .map(|on| &on.id),
    );
    (!unmet.is_empty()).then(|| {
        Verdict::blocked(
            Reason::WaitingForDependencies,
            format!("waiting for {unmet}"),
        )
    })
}

/// Whether a dependent takes this target's object further, so that it need not hold at the end.
pub(super) fn is_handed_on(
    graph: &Graph,
    index: usize,
    targets: &[Target<'_>],
    inquiry: &Inquiry<'_>,
) -> bool {
    let target = &targets[index];
    let is_pause = match target.goal {
        Goal::App(app) => app
            .health_status
            .unwrap_or(inquiry.spec.health_status)
            .names_suspended(),
        Goal::Rollout(rollout) => rollout.until != RolloutUntil::Completed,
    };
    // An app's pause is its Rollout's pause, so to end the one is to end the other.
    let manages = |app: &Target<'_>, rollout: &Target<'_>| {
        let key = app
            .name
            .map(|name| Key::new(Kind::Application, inquiry.namespace_of(app), name));
        let app = key.and_then(|key| inquiry.world.get(&key));
        let is_wanted = |id: &ResourceId| {
            id.is_argo("Rollout")
                && id.namespace() == inquiry.namespace_of(rollout)
                && rollout.name.is_none_or(|name| id.name() == name)
        };
        app.and_then(Object::application)
            .is_some_and(|app| app.resources.iter().any(|resource| is_wanted(&resource.id)))
    };
    graph
        .dependents(index)
        .into_iter()
        .map(|index| &targets[index])
        .any(|dependent| match (target.goal, dependent.goal) {
            (Goal::App(_), Goal::Rollout(_)) => is_pause && manages(target, dependent),
            (Goal::Rollout(_), Goal::App(_)) => is_pause && manages(dependent, target),
            _ => {
                inquiry.namespace_of(target) == inquiry.namespace_of(dependent)
                    && target.name == dependent.name
                    && (target.name.is_some() || target.selector == dependent.selector)
            }
        })
}
