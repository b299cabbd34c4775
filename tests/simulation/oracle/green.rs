//! Never green on stale status: what it means for a goal to hold.

use super::{
    Check, Fault, Oracle, any, limits, require,
    view::{Member, View},
};
use crate::{
    model::{
        Health, Id, SyncOutcome, Time, Truth,
        application::Phase,
        git::{ByResource, Manifests, Release, Resource},
        rollout::{RolloutId, Stage},
    },
    spec::{AppGoal, Goal, HealthStatus, RolloutGoal, Subject, Until},
};

/// What is being asked about a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    MayPass,
    /// As `MayPass`, but for the members that a dependent takes further.
    MayStayPassed,
    /// It holds, and the status proves that.
    MustPass,
    MustStayPassed,
}

impl Question {
    fn demands_proof(self) -> bool {
        matches!(self, Self::MustPass | Self::MustStayPassed)
    }

    fn hands_on(self) -> bool {
        matches!(self, Self::MayStayPassed | Self::MustStayPassed)
    }
}

/// How closely the live resources must follow a release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fidelity {
    /// They are the release, with no drift and nothing left to prune.
    Exact,
    /// The release was applied, and nothing else was since.
    Applied,
    /// Only their health matters.
    Unchecked,
}

impl Oracle<'_> {
    pub(super) fn check_pass(&self, target: usize, at: Time) -> Result<(), Fault> {
        (self.is_stable(target, at, Question::MayPass))
            .and_then(|()| self.view(target, at).unwrap().check_passed_with())
            .map_err(|cause| self.fault("green", cause, target))
    }

    pub(super) fn check_success(&self, at: Time) -> Result<(), Fault> {
        self.targets().try_for_each(|target| {
            require(self.passed_at(target).is_some(), "a target never passed")
                .and_then(|()| self.is_stable(target, at, Question::MayStayPassed))
                .map_err(|cause| self.fault("green at the end", cause, target))
        })
    }

    fn is_stable(&self, target: usize, at: Time, question: Question) -> Check {
        let view = self
            .view(target, at)
            .ok_or("its dependency had not passed")?;
        view.holds(question)?;
        let stable_for = self.wait.spec.stable_for;
        if stable_for == 0 {
            return Ok(());
        }
        let from = at - stable_for;
        // Before its own pass, nothing of a target is handed on.
        let first_pass = self.passed_at(target).filter(|_| question.hands_on());
        let held = from >= view.released_at
            && (view.since(from.max(first_pass.unwrap_or(0))))
                .all(|earlier| earlier.holds(question).is_ok());
        require(held, "it has not held for stableFor")
    }
}

impl View<'_> {
    pub fn holds(&self, question: Question) -> Check {
        if self.oracle.is_skipped(self.target) {
            return Ok(());
        }
        match self.goal {
            Goal::Apps(subject, goal) => {
                let roots = self.oracle.roots(subject);
                let members = self.counted(subject, roots.clone(), Id::App, question)?;
                let is_missing = |app: &usize| {
                    !members.contains(app) && self.is_owed_to_exist(*app, &goal, &members)
                };
                require(
                    !roots.iter().any(is_missing),
                    "an owner has yet to create a member",
                )?;
                require(
                    !self.source_disagrees(),
                    "revisionFrom gives several commits",
                )?;
                // One status can show a first pass together with the failure that followed it.
                let is_none_left = members.iter().all(|app| self.has_failed(*app));
                require(
                    !is_none_left || (question == Question::MayPass && self.has_ended_in_failure()),
                    "every member has failed",
                )?;
                members
                    .iter()
                    .filter(|app| is_none_left || !self.is_tolerated(**app))
                    .try_for_each(|&app| {
                        if question.demands_proof() {
                            require(self.owners_are_done(app, &goal), "")?;
                            return self.app_holds(app, self.surest_reading(app, goal), question);
                        }
                        let readings = self.readings(goal).into_iter();
                        any(readings.map(|goal| self.app_holds(app, goal, question)), "")?;
                        let is_handed_on =
                            question.hands_on() && self.dependent_judges(Id::App(app));
                        match self.member(app, goal) {
                            Ok(member) if !is_handed_on => member.owners_owed_nothing(),
                            _ => Ok(()),
                        }
                    })
            }
            Goal::Rollouts(subject, goal) => {
                let all = self.oracle.rollouts(subject);
                (self
                    .counted(subject, all, Id::Rollout, question)?
                    .into_iter())
                .filter(|id| match question {
                    Question::MayStayPassed => !self.hands_on_rollout(*id, goal.until),
                    Question::MustStayPassed => !self.surely_hands_on_rollout(*id, goal.until),
                    Question::MayPass | Question::MustPass => true,
                })
                .try_for_each(|id| self.rollout_holds(id, goal))
            }
        }
    }

    fn counted<T: Copy>(
        &self,
        subject: Subject<T>,
        mut objects: Vec<T>,
        id: impl Fn(T) -> Id,
        question: Question,
    ) -> Result<Vec<T>, &'static str> {
        if let Subject::Selector { min_count } | Subject::Set { min_count } = subject {
            let is_handed_on =
                |object| question == Question::MayStayPassed && self.dependent_judges(id(object));
            objects.retain(|object| self.must_count(id(*object)) || is_handed_on(*object));
            require(objects.len() >= min_count, "the selector matches too few")?;
        }
        Ok(objects)
    }

    fn rollout_holds(&self, id: RolloutId, goal: RolloutGoal) -> Check {
        let seen = self
            .rollout(id)
            .ok_or("the engine does not know the Rollout")?;
        let rollout = seen.object;
        require(
            seen.until >= self.released_at,
            "the version is older than the target",
        )?;
        require(
            goal.pin.is_none_or(|pin| pin == rollout.template),
            "the pin is not the template",
        )?;
        require(
            rollout.is_current(),
            "the Rollout has not begun its template",
        )?;
        require(!rollout.abort, "the Rollout is aborted")?;
        let reached = match rollout.stage {
            Stage::Paused => goal.until != Until::Completed,
            Stage::Stable => goal.until != Until::Paused,
            _ => false,
        };
        require(reached, "the Rollout is at another stage")?;
        let set = self.replica_set(id, rollout.template.version);
        let ready = set.is_some_and(|set| {
            set.until >= self.released_at && set.object.available >= rollout.wanted_pods(id)
        });
        require(ready, "the Rollout's pods are not ready")
    }

    /// An app that a selector matches takes the target's pin, even if it is below another match.
    fn is_pinned_root(&self, app: usize) -> bool {
        matches!(self.goal, Goal::Apps(subject, goal)
            if goal.pin.is_some() && self.oracle.roots(subject).contains(&app))
    }

    pub fn app_holds(&self, app: usize, goal: AppGoal, question: Question) -> Check {
        let children_hold = |children: Vec<usize>| {
            (children
                .into_iter()
                .filter(|child| !self.is_tolerated(*child) && !self.is_pinned_root(*child)))
            .try_for_each(|child| self.app_holds(child, goal.for_children(), question))
        };
        let member = self.member(app, goal);
        let handed_on = match question {
            Question::MayStayPassed => self.dependent_judges(Id::App(app)),
            Question::MustStayPassed => self.surely_hands_on_app(app),
            Question::MayPass | Question::MustPass => false,
        };
        let rollouts = match question.hands_on() {
            true => self.handed_on_rollouts(app, &goal),
            false => Vec::new(),
        };
        if handed_on || !rollouts.is_empty() {
            let Ok(member) = member else {
                return require(!question.demands_proof(), "the app is gone");
            };
            if !handed_on && (question.demands_proof() || !member.has_only(&rollouts)) {
                member.rest_is_sound(&rollouts, question)?;
            }
            let manifests =
                &self.world.branch.commits[member.comparison.release.commit][app].manifests;
            let below = |truth| children_hold(member.children(manifests, truth, question));
            return any(member.truths().map(below), "");
        }
        let member = member?;
        require(
            member.seen.until >= self.released_at,
            "the version is older than the target",
        )?;
        member.own_sync_went_well()?;
        if goal.is_below {
            member.owners_owed_nothing()?;
        }
        let holds_at = |(release, mut fidelity)| {
            let is_aimed_at = goal.pin.is_some() || goal.sync.is_some();
            if is_aimed_at
                && !question.demands_proof()
                && limits::hides_replacement(&member, release)
            {
                fidelity = Fidelity::Unchecked;
            }
            let manifests = self
                .world
                .branch
                .render(app, release)
                .ok_or("it does not render")?;
            if question.demands_proof() {
                require(
                    !limits::hides_success(&member, release),
                    "the status cannot prove it",
                )?;
                let request = member.object.request.as_ref();
                require(
                    request.is_none_or(|request| !request.dry_run),
                    "a dry run is running",
                )?;
                require(
                    !member.awaits_auto_prune(release),
                    "auto-sync has yet to try it",
                )?;
            }
            member.last_sync_went_well(release, question)?;
            let holds_in = |truth| {
                member.runs(&manifests, fidelity, truth, question)?;
                children_hold(member.children(&manifests, truth, question))
            };
            any(member.truths().map(holds_in), "")
        };
        any(
            member.releases().into_iter().map(holds_at),
            "Argo CD has not seen the latest commit",
        )
    }
}

impl Member<'_> {
    /// The releases that would meet the goal.
    pub fn releases(&self) -> Vec<(Release, Fidelity)> {
        let (goal, compared) = (&self.goal, self.comparison.release);
        let at = |commit| Release {
            commit,
            path: self.object.path,
        };
        let own = self.own_sync().map(|sync| sync.deployed);
        let last = self.last_sync().map(|sync| sync.deployed);
        let wanted = if goal.any_sync_status {
            Fidelity::Applied
        } else {
            Fidelity::Exact
        };
        let deployed = |release| (release, self.fidelity_of_deployed(release));
        match (goal.override_commit(), goal.pin, own) {
            (Some(commit), _, own) => (last.into_iter().chain(own))
                .filter(|release| release.commit == commit)
                .map(|release| (release, Fidelity::Applied))
                .collect(),
            (_, Some(pin), own) => {
                // A pin is a commit. Unless the app must be Synced, the path may be an earlier one.
                let shown = (self.object.last_in_history())
                    .filter(|shown| limits::hides_replacement(self, *shown));
                let others = last.into_iter().chain(shown);
                let earlier = (own.into_iter()).chain(others.filter(|_| goal.any_sync_status));
                let earlier = earlier.map(|earlier| Release {
                    commit: pin,
                    ..earlier
                });
                earlier.chain([at(pin)]).map(deployed).collect()
            }
            (_, _, Some(own)) => {
                let newest = compared.commit.max(last.map_or(0, |last| last.commit));
                let later = (own.commit..=newest).map(|commit| (at(commit), wanted));
                let last = last
                    .filter(|last| last.commit >= own.commit)
                    .map(|last| (last, wanted));
                later.chain(last).chain([deployed(own)]).collect()
            }
            _ => {
                let operation = self.object.operation.as_ref();
                let tried = |commit| {
                    operation
                        .is_some_and(|last| last.release == at(commit) && !last.request.dry_run)
                };
                let auto_sync = self.view.world.apps[self.app].setup.auto_sync;
                let fidelity = |commit| match goal.any_sync_status {
                    true if !auto_sync || tried(commit) => Fidelity::Unchecked,
                    _ => wanted,
                };
                let commits = self.latest()..=compared.commit;
                commits
                    .map(|commit| (at(commit), fidelity(commit)))
                    .collect()
            }
        }
    }

    fn fidelity_of_deployed(&self, release: Release) -> Fidelity {
        match self.goal.any_sync_status || limits::hides_drift(self, release) {
            true => Fidelity::Applied,
            false => Fidelity::Exact,
        }
    }

    fn own_sync_went_well(&self) -> Check {
        if self.goal.sync.is_none() && self.own_sync().is_none() {
            return Ok(());
        }
        let own = self.own_sync().ok_or("its own sync has not started")?;
        match own.outcome_at(self.seen.from) {
            None | Some(SyncOutcome::Succeeded) => Ok(()),
            Some(SyncOutcome::Abandoned | SyncOutcome::Withdrawn) => {
                Err("its own sync was abandoned")
            }
            Some(SyncOutcome::Failed) => Err("its own sync failed"),
            Some(SyncOutcome::FailedOnChildren) => Err("its own sync failed on a child"),
        }
    }

    fn last_sync_went_well(&self, release: Release, question: Question) -> Check {
        let Some(last) = self.last_sync() else {
            return Ok(());
        };
        let is_at_release = last.deployed.path == release.path
            && match self.goal.pin.is_some()
                || self.goal.sync.is_some()
                || self.own_sync().is_some()
            {
                true => last.deployed.commit == release.commit,
                false => last.deployed.commit >= release.commit,
            };
        let failed = match last.outcome_at(self.seen.from) {
            Some(SyncOutcome::Failed) => true,
            Some(SyncOutcome::FailedOnChildren) => {
                // The later waves must be Synced, whatever the sync status that is wanted.
                !self.goal.recursive || (question.demands_proof() && !self.shows_synced())
            }
            _ => false,
        };
        if !failed || !is_at_release || !(question.demands_proof() || self.judges_failure_of(last))
        {
            return Ok(());
        }
        if !question.demands_proof() && limits::hides_earlier_app(self.object, last) {
            return Ok(());
        }
        match self.object.result_is_erased() {
            true if !question.demands_proof() && limits::hides_failed_sync(self, release) => Ok(()),
            true => Err("its last sync failed, before a dry run"),
            false
                if (last.culprits != ByResource::EMPTY
                    || self.comparison.health == Health::Degraded)
                    && self.goal.health.accepts(Health::Degraded) =>
            {
                // The manual lets a target that accepts Degraded pass on the failure that it waits for.
                require(
                    !question.demands_proof(),
                    "its last sync failed on a Degraded resource",
                )
            }
            false => Err("its last sync failed"),
        }
    }

    /// Whether the judged resources are the release, with the wanted health.
    fn runs(
        &self,
        wanted: &Manifests,
        fidelity: Fidelity,
        truth: &Truth,
        question: Question,
    ) -> Check {
        let lenient = !question.demands_proof();
        let exists =
            |resource: &Resource| wanted[*resource].is_some() || truth.live[*resource].is_some();
        let judged: Vec<_> = (Resource::ALL.into_iter().filter(exists))
            .filter(|resource| self.judges(*resource))
            .filter(|resource| !(lenient && limits::hides_from_partial_sync(self, *resource)))
            .collect();
        require(
            self.goal.resources.is_none() || !judged.is_empty(),
            "the filter matches nothing",
        )?;

        let accepts = |health| self.goal.health.accepts(health);
        // In a tree each child is judged itself, so what its parent copies of its health is moot.
        let healthy = accepts(truth.health(|resource| self.judges(resource)))
            || (self.goal.recursive && accepts(self.own_health(truth)))
            || (lenient && limits::hides_resource_health(self) && accepts(truth.health(|_| true)));
        if self.is_syncing() {
            let paused = accepts(Health::Suspended) && truth.health(|_| true) != Health::Degraded;
            let is_paused = |resource: Resource| {
                truth.live[resource].is_some_and(|live| live.health == Some(Health::Suspended))
            };
            require(paused || self.goal.is_filtered(), "a sync is running")?;
            require(accepts(Health::Suspended), "a sync is running")?;
            require(
                Resource::ALL.into_iter().any(is_paused),
                "a sync is running",
            )?;
            require(healthy, "its health is another")?;
            let mut children = judged
                .iter()
                .filter(|resource| self.goal.recursive && resource.is_child());
            let least = if lenient {
                Fidelity::Applied
            } else {
                Fidelity::Exact
            };
            require(
                fidelity == Fidelity::Unchecked && lenient
                    || children.all(|child| self.follows(*child, wanted, least, truth)),
                "its paused sync has yet to apply a child",
            )?;
            let is_new = |resource| self.follows(resource, wanted, Fidelity::Exact, truth);
            let pauses: Vec<_> = judged.iter().copied().filter(|r| is_paused(*r)).collect();
            if !lenient {
                let results = self
                    .object
                    .operation
                    .as_ref()
                    .map(|running| running.results);
                let is_awaited = |pause: &Resource| {
                    results.is_some_and(|results| results[*pause] == Some(Phase::Running))
                };
                return require(
                    pauses.iter().any(is_awaited) && pauses.into_iter().all(is_new),
                    "",
                );
            }
            if pauses
                .iter()
                .any(|resource| is_new(*resource) || fidelity == Fidelity::Unchecked)
                || (!pauses.is_empty() && limits::hides_whose_pause(self, truth))
            {
                return Ok(());
            }
            let applied = judged
                .iter()
                .all(|resource| self.follows(*resource, wanted, fidelity, truth));
            require(applied, "the pause is not that of the judged release")?;
        }
        for resource in judged {
            require(
                self.follows(resource, wanted, fidelity, truth),
                match fidelity {
                    Fidelity::Exact => "something else is live",
                    _ => "the release was not applied, or was replaced",
                },
            )?;
            let must_be_live = self.goal.resources.is_some()
                && self.goal.health != HealthStatus::Any
                && resource != Resource::Config
                && !resource.is_child();
            let absent = truth.live[resource].is_none();
            require(
                !(absent && (must_be_live || !lenient)),
                "a named resource is not live",
            )?;
        }
        require(healthy, "its health is another")
    }

    /// Whether the status lists all that is judged as Synced.
    pub fn shows_synced(&self) -> bool {
        (self.comparison.entries.iter())
            .all(|(resource, entry)| entry.synced || !self.judges(resource))
    }

    /// The health of the judged resources, children aside.
    pub fn own_health(&self, truth: &Truth) -> Health {
        truth.health(|resource| self.judges(resource) && !resource.is_child())
    }

    pub fn follows(
        &self,
        resource: Resource,
        wanted: &Manifests,
        fidelity: Fidelity,
        truth: &Truth,
    ) -> bool {
        let (wanted, live) = (
            wanted[resource],
            truth.live[resource].map(|live| live.manifest),
        );
        match fidelity {
            Fidelity::Exact => live == wanted,
            Fidelity::Applied => {
                wanted.is_none() || live == wanted || truth.applied[resource] == wanted
            }
            Fidelity::Unchecked => true,
        }
    }

    /// Whether these are all of the Rollouts that are judged, so that the app itself is taken further.
    fn has_only(&self, rollouts: &[Resource]) -> bool {
        let mut judged = (Resource::ROLLOUTS.into_iter())
            .filter(|rollout| self.judges(*rollout) && self.comparison.entries[*rollout].is_some())
            .peekable();
        judged.peek().is_some() && judged.all(|rollout| rollouts.contains(&rollout))
    }

    /// Whether auto-sync would prune something at this release, and no real sync has tried it.
    fn awaits_auto_prune(&self, release: Release) -> bool {
        let setup = self.view.world.apps[self.app].setup;
        let mut entries = self.comparison.entries.iter();
        let shown = self
            .object
            .operation
            .as_ref()
            .filter(|last| !last.request.dry_run);
        setup.auto_sync
            && setup.auto_prune
            && self.comparison.release == release
            && shown.is_none_or(|last| last.release != release)
            && entries.any(|(resource, entry)| entry.requires_pruning && self.judges(resource))
    }

    /// While dependents take some of an app's Rollouts further, the rest of it must not go bad.
    fn rest_is_sound(&self, handed_on: &[Resource], question: Question) -> Check {
        let rest = |resource| self.judges(resource) && !handed_on.contains(&resource);
        let is_sound = |truth: &Truth| match truth.health(rest) {
            Health::Degraded => self.goal.health.accepts(Health::Degraded),
            health => !question.demands_proof() || health == Health::Healthy,
        };
        if question.demands_proof() {
            let settled = self.comparison.synced && self.comparison.health == Health::Healthy;
            require(
                settled && self.object.request.is_none() && !self.object.is_stranded(),
                "",
            )?;
            self.own_sync_went_well()?;
        }
        let app = &self.view.world.apps[self.app];
        let mut truths = app.truths_between(self.comparison.read_at, self.seen.until);
        require(
            truths.any(is_sound),
            "what no dependent takes further is Degraded",
        )
    }

    /// The children that must hold too. A tree may wait for one that is yet to come or to go.
    fn children(&self, wanted: &Manifests, truth: &Truth, question: Question) -> Vec<usize> {
        let counts = |resource: Resource| {
            let (wanted, live) = (wanted[resource].is_some(), truth.live[resource].is_some());
            let listed = self.comparison.entries[resource].is_some() && self.goal.sync.is_none();
            match question.demands_proof() {
                true => wanted || live || listed,
                false => wanted && live,
            }
        };
        let (view, below) = (&self.view, self.goal.for_children());
        let is_generated = |child: usize| {
            self.judges(Resource::Set)
                && counts(Resource::Set)
                && below.judges(self.app, Resource::Child(child))
                && (view.must_count(Id::App(child)) || view.is_owed_to_exist(child, &below, &[]))
        };
        (1..view.world.apps.len())
            .filter(|_| self.goal.recursive)
            .filter(|child| match view.world.apps[*child].setup.generated {
                true => is_generated(*child),
                false => self.judges(Resource::Child(*child)) && counts(Resource::Child(*child)),
            })
            .collect()
    }
}
