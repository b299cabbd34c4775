//! What `dependsOn` means while a run is open.

use crate::{
    crd::{Graph, Reason, TargetStatus},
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
