//! What an Application's status cannot tell, as `docs/limits.md` lists it. These are the oracle's
//! only excuses. The model leaves out the other rows of that page.

use super::view::{Member, View};
use crate::model::{
    Health, Id, SECOND, Sync, SyncOutcome, Time, Truth,
    application::{Application, Phase},
    git::{Release, Resource},
};

/// How long the engine may take to have its first look at a target.
pub const START_UP: Time = 20 * SECOND;

/// A dry run erases the last operation, and the history has only whole syncs that succeeded.
pub fn hides_last_sync(object: &Application, last: &Sync) -> bool {
    hides_earlier_app(object, last)
        || (object.result_is_erased() && object.last_in_history() != Some(last.deployed))
}

/// An app that is created again shows nothing of its namesake's syncs.
pub fn hides_earlier_app(object: &Application, sync: &Sync) -> bool {
    sync.uid != object.uid
}

/// Where a dry run hides the sync that replaced a release, the history still ends with that release.
pub fn hides_replacement(member: &Member, release: Release) -> bool {
    let object = member.object;
    object.last_in_history() == Some(release)
        && (member.last_sync()).is_some_and(|last| hides_last_sync(object, last))
}

/// `reconciledAt` has whole seconds, so a second comparison of one commit may leave no trace.
pub fn hides_comparison(before: &Application, after: &Application) -> bool {
    let shown = |object: &Application| {
        (object.comparison).map(|last| (last.reconciled_at / SECOND, last.release.commit))
    };
    shown(before) == shown(after)
}

/// The release that the history ends with, if it was deployed no earlier than the second in which the run began.
pub fn hides_order_of_sync_and_head(member: &Member) -> Option<Release> {
    let release = member.object.last_in_history()?;
    let began = member.view.oracle.wait.created_at / SECOND;
    let mut syncs = member.syncs().filter(|sync| sync.deployed == release);
    syncs
        .any(|sync| sync.requested_at / SECOND >= began)
        .then_some(release)
}

/// `sync.resources` can match only what the app lists, which is what is live or in the head.
pub fn hides_from_partial_sync(member: &Member, resource: Resource) -> bool {
    member.comparison.entries[resource].is_none()
        && (member.own_sync()).is_some_and(|own| {
            own.request.only.is_some() && own.deployed != member.comparison.release
        })
}

/// Argo CD compares with the head alone, so drift from an earlier release does not show.
pub fn hides_drift(member: &Member, release: Release) -> bool {
    member.comparison.release != release && !member.comparison.synced
}

/// Argo CD 3 leaves out each resource's health, so a filtered app is judged by its whole health.
pub fn hides_resource_health(member: &Member) -> bool {
    !member.view.world.persists_health && member.goal.is_filtered()
}

/// Without each resource's health, an older pause of a second Rollout can pass for the new one.
pub fn hides_whose_pause(member: &Member, truth: &Truth) -> bool {
    let can_pause = |resource: Resource| resource.kind() == "Rollout" || resource.is_child();
    let candidates = truth
        .live
        .iter()
        .filter(|(resource, _)| can_pause(*resource));
    !member.view.world.persists_health && candidates.count() > 1
}

/// While a sync runs, drift of what it has applied looks like a cache that lags it.
fn hides_that_cache_caught_up(member: &Member) -> bool {
    let applied = member
        .object
        .operation
        .iter()
        .flat_map(|running| running.results.iter());
    let mut judged = applied.filter(|(resource, _)| member.judges(*resource));
    judged
        .any(|(resource, _)| member.comparison.entries[resource].is_some_and(|entry| !entry.synced))
}

/// A hook may be waiting for the wait, and then the parent's later waves come only after its pass.
pub fn hides_what_a_sync_waits_for(view: &View, parent: usize) -> bool {
    let is_at_hook = |app: usize| {
        let operation = view
            .application(app)
            .and_then(|seen| seen.object.operation.as_ref());
        operation
            .is_some_and(|last| last.phase == Phase::Running && last.hook == Some(Phase::Running))
    };
    let mut apps = 0..view.world.apps.len();
    apps.any(|app| view.world.apps[app].setup.parent == Some(parent) && is_at_hook(app))
}

/// A dry run erases a failed result. Only a pin that the history lacks can tell.
pub fn hides_failed_sync(member: &Member, release: Release) -> bool {
    member.goal.pin.is_none()
        || member
            .object
            .last_in_history()
            .is_some_and(|last| last.commit == release.commit)
}

/// The status has no ancestry. That `other` changes nothing after `release` shows only in a version
/// that is Synced at `other` while the last sync is that of `release`.
pub fn hides_that_nothing_changed(member: &Member, release: Release, other: Release) -> bool {
    let view = &member.view;
    let proves_it = |earlier: Member| {
        let synced_release = earlier.object.operation.as_ref().is_some_and(|operation| {
            operation.release == release
                && operation.phase == Phase::Succeeded
                && operation.request.only.is_none()
                && !operation.request.dry_run
                && operation
                    .finished_at
                    .is_some_and(|at| at / 1000 < earlier.comparison.reconciled_at / 1000)
        });
        synced_release
            && earlier.comparison.synced
            && earlier.comparison.release == other
            && earlier.object.path == other.path
            && !earlier.object.refresh_requested
    };
    let from = view.begun_at();
    // What an app shows while its owners are being checked does not count.
    let setup = view.world.apps[member.app].setup;
    let has_owner = member.goal.checks_owners && (setup.generated || setup.parent.is_some());
    let from = if has_owner { from + START_UP } else { from };
    let mut earlier = view
        .since(from)
        .filter_map(|view| view.member(member.app, member.goal).ok());
    view.had_outage() || from > view.at || !earlier.any(proves_it)
}

/// Whether a goal can hold at this release while the status gives no proof of it.
pub fn hides_success(member: &Member, release: Release) -> bool {
    let (goal, object, comparison) = (&member.goal, member.object, member.comparison);
    let last = member.last_sync();
    let was_last_synced = last.is_some_and(|last| {
        last.deployed == release
            && !hides_earlier_app(object, last)
            && last.request.only.is_none()
            && matches!(last.ended, Some((_, SyncOutcome::Succeeded)))
    });
    let is_own = member
        .own_sync()
        .is_some_and(|own| last.is_some_and(|last| std::ptr::eq(own, last)));
    let is_compared = comparison.release == release;
    let is_proven = match (goal.pin, goal.sync) {
        (_, Some(_)) if goal.override_commit().is_some() => is_own && was_last_synced,
        _ if is_compared && comparison.synced => true,
        (None, None) => is_compared && last.is_none_or(|last| last.request.only.is_none()),
        _ if is_compared => was_last_synced || !goal.any_sync_status,
        _ => was_last_synced && (comparison.synced || goal.any_sync_status || is_own),
    };
    let is_erased = object.result_is_erased()
        && (goal.pin.is_some() || goal.sync.is_some())
        && object.last_in_history() != Some(release);
    let is_filtered_blindly = hides_resource_health(member)
        && (!goal.health.accepts(comparison.health)
            || !goal.health.accepts(Health::Healthy)
            || comparison.health != Health::Healthy
            || !comparison.synced);
    let pause_is_unclear = member.is_syncing()
        && (!member.view.world.persists_health
            || goal.override_commit().is_some()
            || !goal.is_a_pause()
            || !is_compared
            || hides_that_cache_caught_up(member)
            || last.is_some_and(|last| last.deployed != release));
    let is_broken = !comparison.renders && goal.override_commit().is_none();
    // Only the run that had the set rewritten knows why its parent is OutOfSync, until a restart.
    let set_has_drifted = comparison.entries[Resource::Set].is_some_and(|entry| !entry.synced)
        && (member.view.had_outage() || member.view.world.version(Id::Wait(1)).is_some());
    // Without each resource's health, a parent blocks even on a Degraded child that is tolerated.
    let shares_childs_health = !member.view.world.persists_health
        && goal.recursive
        && comparison.health == Health::Degraded
        && member.view.failures() > 0;
    // A dry run uses up auto-sync's attempt at a commit, and leaves a change looking like drift.
    let is_untried = member.view.world.apps[member.app].setup.auto_sync
        && !member.shows_synced()
        && (object.operation.as_ref())
            .is_some_and(|last| last.request.dry_run && last.release == release)
        && object.last_in_history() != Some(release);
    !is_proven
        || is_untried
        || shares_childs_health
        || set_has_drifted
        || release.path != object.path
        || is_erased
        || is_filtered_blindly
        || pause_is_unclear
        || is_broken
        || object.is_stranded()
}
