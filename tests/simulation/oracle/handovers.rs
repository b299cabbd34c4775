//! Which objects a target stops judging, because a dependent takes them further.

use super::view::View;
use crate::{
    model::{Health, Id, git::Resource, rollout::RolloutId},
    spec::{AppGoal, Goal, Subject, Until},
};

impl View<'_> {
    /// Whether this target has passed, and one that depends on it judges this object.
    pub fn dependent_judges(&self, id: Id) -> bool {
        let oracle = &self.oracle;
        oracle
            .passed_at(self.target)
            .is_some_and(|passed| passed <= self.at)
            && oracle.targets().any(|other| {
                oracle.wait.spec.depends(other, self.target) && oracle.scope(other).contains(&id)
            })
    }

    /// Whether a dependent takes this Rollout further: itself, or through its app if it paused.
    pub fn hands_on_rollout(&self, id: RolloutId, until: Until) -> bool {
        self.dependent_judges(Id::Rollout(id))
            || (until != Until::Completed && self.dependent_judges(Id::App(id.app)))
    }

    /// Whether a dependent must take this Rollout further, since no filter of its leaves it out.
    pub fn surely_hands_on_rollout(&self, id: RolloutId, until: Until) -> bool {
        let judges_it = |(app, goal): &(usize, AppGoal)| {
            *app == id.app && goal.judges(id.app, id.resource) && self.stays(id.app)
        };
        self.hands_on_rollout(id, until)
            && self.dependents().any(|later| match later {
                Goal::Apps(subject, goal) => {
                    until != Until::Completed
                        && self.oracle.app_scope(subject, goal).iter().any(judges_it)
                        && (subject == Subject::Named(id.app) || self.gives_way_to(later))
                }
                Goal::Rollouts(subject, _) => {
                    self.oracle.rollouts(subject).contains(&id)
                        && (subject == Subject::Named(id) || self.gives_way_to(later))
                }
            })
    }

    /// Whether a dependent must take this app further.
    pub fn surely_hands_on_app(&self, app: usize) -> bool {
        self.dependent_judges(Id::App(app))
            && self.dependents().any(|later| {
                matches!(later, Goal::Apps(subject, goal)
                    if self.oracle.app_scope(subject, goal).iter().any(|(other, _)| *other == app)
                        && (subject == Subject::Named(app) || self.gives_way_to(later)))
            })
    }

    fn dependents(&self) -> impl Iterator<Item = Goal> {
        let spec = &self.oracle.wait.spec;
        let later = (self.oracle.targets()).filter(|other| spec.depends(*other, self.target));
        later.map(|other| spec.targets[other].goal)
    }

    /// Whether this target stops judging what is in a dependent's selector or tree.
    fn gives_way_to(&self, later: Goal) -> bool {
        let has_same_roots = match (self.goal, later) {
            (Goal::Apps(own, _), Goal::Apps(other, _)) => own.picks_like(other),
            (Goal::Rollouts(own, _), Goal::Rollouts(other, _)) => own.picks_like(other),
            _ => false,
        };
        let holds_when_finished = match self.goal {
            Goal::Apps(_, goal) => goal.health.accepts(Health::Healthy),
            Goal::Rollouts(_, goal) => goal.until != Until::Paused,
        };
        has_same_roots
            || !holds_when_finished
            || matches!(later, Goal::Apps(_, goal) if goal.sync.is_some() || goal.until_deleted)
    }

    /// Whether the app has existed all along, and no commit since has dropped it or one above it.
    fn stays(&self, app: usize) -> bool {
        let world = self.world;
        let mut commits = world.branch.commits[world.head_at(self.released_at)..].iter();
        self.has_existed(Id::App(app))
            && world.apps[app].setup.parent.is_none_or(|parent| {
                self.stays(parent)
                    && commits
                        .all(|folders| folders[parent].manifests[Resource::Child(app)].is_some())
            })
    }

    /// The judged Rollouts of this app that a dependent takes further from their pause.
    pub fn handed_on_rollouts(&self, app: usize, goal: &AppGoal) -> Vec<Resource> {
        let taken = |resource: &Resource| {
            goal.health.accepts(Health::Suspended)
                && goal.judges(app, *resource)
                && self.dependent_judges(Id::Rollout(RolloutId {
                    app,
                    resource: *resource,
                }))
        };
        Resource::ROLLOUTS.into_iter().filter(taken).collect()
    }
}
