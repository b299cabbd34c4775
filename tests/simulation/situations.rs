//! Situations that once gave a wrong verdict, or that a promise is about. A run must meet each.

use argo_wait::api::Phase;

use crate::{
    history::History,
    model::{Body, Health, Id, SyncOutcome, Write, git::Resource, rollout::Stage},
    spec::{Goal, Subject, target_id},
    theme::Theme,
};

type Test = fn(&History) -> bool;

pub const SITUATIONS: &[(&str, Test)] = &[
    (
        "an abort beside a Rollout that is handed on",
        abort_beside_handover,
    ),
    (
        "a pass with an ignored leaf's health on its root",
        pass_over_ignored_leaf,
    ),
    ("a pinned sync behind the head", sync_behind_head),
    ("a set refreshed by its annotation", |history| {
        !history.rewrites.is_empty()
    }),
    ("a sync that was withdrawn", |history| {
        history
            .world
            .syncs
            .iter()
            .any(|sync| matches!(sync.ended, Some((_, SyncOutcome::Withdrawn))))
    }),
    ("a retry that syncs an app again", syncs_again),
];

fn syncs_again(history: &History) -> bool {
    let own = || {
        history
            .world
            .syncs
            .iter()
            .filter(|sync| sync.initiator.is_some())
    };
    own().any(|first| {
        own().any(|again| {
            (again.app, again.initiator) == (first.app, first.initiator)
                && again.request.attempt > first.request.attempt
        })
    })
}

fn abort_beside_handover(history: &History) -> bool {
    let wait = &history.waits[0];
    let (Theme::TwoPauses, Some(Goal::Rollouts(subject, _))) = (
        history.world.theme,
        wait.spec.targets.get(1).map(|target| target.goal),
    ) else {
        return false;
    };
    let has_passed = (wait.status.targets.iter())
        .any(|entry| entry.id == target_id(0) && entry.passed_at.is_some());
    let stage = |is_taken: bool| {
        let mut rollouts = history
            .world
            .rollouts
            .iter()
            .filter(|rollout| rollout.id.app == 0);
        let found = rollouts.find(|rollout| (subject == Subject::Named(rollout.id)) == is_taken);
        found.map(|rollout| rollout.object.stage)
    };
    has_passed && stage(true) == Some(Stage::Stable) && stage(false) == Some(Stage::Aborted)
}

fn pass_over_ignored_leaf(history: &History) -> bool {
    let world = &history.world;
    let root = world.apps[0].truth();
    world.theme == Theme::IgnoredLeaf
        && history.waits[0].status.phase == Phase::Succeeded
        && root.health(Resource::is_child) == Health::Degraded
}

fn sync_behind_head(history: &History) -> bool {
    let world = &history.world;
    world.syncs.iter().any(|sync| {
        let is_pinned = sync.initiator.is_some_and(|by| {
            let target = &history.waits[by.wait].spec.targets[by.target];
            matches!(target.goal, Goal::Apps(_, goal) if goal.override_commit().is_none())
        });
        let is_behind = |write: &Write| {
            matches!(&write.body, Body::App(app)
                if app.comparison.is_some_and(|last| last.release.commit > sync.request.commit))
        };
        let mut writes = world
            .log
            .iter()
            .filter(|write| write.id == Id::App(sync.app));
        is_pinned && writes.any(|write| write.at == sync.requested_at && is_behind(write))
    })
}
