//! Shared branches: what `OrLater` and `revisionFrom` allow, and pinned syncs behind the head.

use super::{Check, Oracle, limits, require, view::View};
use crate::{
    model::{
        SyncOutcome, Time,
        application::{Comparison, Request},
        git::Release,
        source::Source,
    },
    spec::{AppGoal, Goal},
};

impl Oracle<'_> {
    /// The commits that a target says it had reached when it first passed.
    pub(super) fn passed_with(&self, target: usize) -> Vec<usize> {
        let revisions = self
            .entry(target)
            .into_iter()
            .flat_map(|entry| &entry.passed_with);
        (self.world).commits_of(&Vec::from_iter(revisions.map(|reached| &*reached.revision)))
    }

    /// A target's goal, with the pin that `revisionFrom` gives it. `check_passed_with` vouches for that.
    pub(super) fn goal(&self, target: usize) -> Goal {
        let mut goal = self.wait.spec.targets[target].goal;
        if let Goal::Apps(_, goal) = &mut goal
            && let Some(from) = goal.revision_from
        {
            goal.pin = self.passed_with(from).first().copied();
        }
        goal
    }
}

impl View<'_> {
    /// Requires that each commit which the target hands on is one that a member had reached.
    pub fn check_passed_with(&self) -> Check {
        let Goal::Apps(subject, goal) = self.goal else {
            return Ok(());
        };
        let scope = self.oracle.app_scope(subject, goal);
        let members: Vec<_> = (scope.into_iter())
            .filter_map(|(app, goal)| self.member(app, goal).ok())
            .collect();
        let was_reached = |commit: usize| {
            members.iter().any(|member| {
                let is_deployed = member.syncs().any(|sync| sync.deployed.commit == commit);
                let is_shown = self.has_compared(member.app, commit, self.released_at);
                (is_deployed || is_shown) && member.goal.pin.is_none_or(|pin| commit >= pin)
            })
        };
        require(
            self.oracle
                .passed_with(self.target)
                .into_iter()
                .all(was_reached),
            "it hands on a commit that it did not reach",
        )
    }

    /// Whether the members of the target that `revisionFrom` names were at several commits, or it was skipped.
    pub fn source_disagrees(&self) -> bool {
        let Goal::Apps(_, goal) = self.goal else {
            return false;
        };
        (goal.revision_from).is_some_and(|from| match self.oracle.passed_with(from).len() {
            0 => self.oracle.is_skipped(from),
            commits => commits > 1,
        })
    }

    /// The exact goals that would each meet this one. A later commit needs Argo CD to have shown the pin,
    /// while versions of a chart show their order.
    pub fn readings(&self, goal: AppGoal) -> Vec<AppGoal> {
        let was_shown = |pin: usize| match self.world.source {
            Source::Chart => true,
            // These two commits have the pin's revision of the git source.
            Source::Several => self.was_head(pin / 2 * 2, 0) || self.was_head(pin / 2 * 2 + 1, 0),
            Source::Git | Source::Hydrated => self.was_head(pin, 0),
        };
        match goal.pin.filter(|pin| goal.or_later && was_shown(*pin)) {
            Some(pin) => (pin..=self.world.head_at(self.at))
                .map(|commit| goal.at(commit))
                .collect(),
            None => vec![goal],
        }
    }

    /// The one exact goal that the engine has surely had the evidence for.
    pub fn surest_reading(&self, app: usize, goal: AppGoal) -> AppGoal {
        match self.plain_head(app) {
            Some(head) if self.surely_accepts_later(app, &goal) => goal.at(head),
            _ => goal,
        }
    }

    /// The engine may take a moment to begin, so the pin must have been the head for a while.
    pub fn surely_accepts_later(&self, app: usize, goal: &AppGoal) -> bool {
        let at = self.released_at + limits::START_UP;
        goal.or_later
            && at <= self.at
            && Self { at, ..*self }.plain_head(app) == goal.pin
            && !self.had_outage()
    }

    /// The commit that the app compares, unless something about that is in doubt.
    fn plain_head(&self, app: usize) -> Option<usize> {
        let object = self.application(app)?.object;
        let Comparison {
            release, renders, ..
        } = object.comparison?;
        (renders && object.refresh.is_none() && release.path == object.path)
            .then_some(release.commit)
    }

    fn was_head(&self, commit: usize, since: Time) -> bool {
        (0..self.world.apps.len()).any(|app| self.has_compared(app, commit, since))
    }

    fn has_compared(&self, app: usize, commit: usize, since: Time) -> bool {
        (self.world.versions(app, since, self.at)).any(|(object, _)| {
            object.hydration.dry == Some(commit)
                || (object.comparison).is_some_and(|last| last.release.commit == commit)
        })
    }

    /// Whether `revisionFrom` names a target that passed at the head, which lets this one sync behind it.
    pub fn inherits_a_head(&self, goal: &AppGoal) -> bool {
        let Some(source) = goal
            .revision_from
            .and_then(|from| self.oracle.view(from, self.oracle.passed_at(from)?))
        else {
            return false;
        };
        goal.pin == Some(self.world.head_at(source.at)) && !self.source_disagrees()
    }

    /// A sync that overrides nothing deploys a head of this run, and never rolls the app back.
    pub fn may_deploy(&self, app: usize, request: &Request) -> Check {
        let (world, commit) = (self.world, request.commit);
        let object = world.apps[app].object.as_ref().unwrap();
        let render = |commit| {
            world.branch.render(
                app,
                Release {
                    commit,
                    path: object.path,
                },
            )
        };
        let last = (world.syncs.iter()).rfind(|sync| {
            sync.app == app
                && !sync.request.dry_run
                && sync.outcome_at(world.now) != Some(SyncOutcome::Withdrawn)
        });
        let is_rollback = last.is_some_and(|last| {
            last.deployed.commit > commit
                && render(last.deployed.commit) != render(commit)
                && !limits::hides_last_sync(&self.oracle, object, last)
        });
        require(!is_rollback, "a sync rolls the app back")?;
        let is_head = (object.comparison)
            .is_some_and(|last| world.is_same_commit(app, last.release.commit, commit));
        if is_head || last.is_some_and(|last| last.deployed.commit == commit) {
            return Ok(());
        }
        require(
            !world.apps[app].setup.auto_sync,
            "a sync behind the head, which auto-sync undoes",
        )?;
        let was_head = self.was_head(commit, self.oracle.wait.created_at);
        require(
            was_head,
            "a sync of a commit that was not the head in this run",
        )
    }
}
