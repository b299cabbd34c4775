//! What it means for `until: Deleted` to hold.

use super::{Check, Oracle, green::Question, limits, require, view::View};
use crate::{
    model::{
        Id,
        application::Entry,
        git::{ByResource, Resource},
    },
    spec::{AppGoal, Goal, Subject},
};

impl Oracle<'_> {
    /// The apps that a released target wants gone.
    pub fn apps_to_delete(&self) -> Vec<usize> {
        let released = self
            .targets()
            .filter(|target| self.released_at(*target).is_some());
        let scopes = released.filter_map(|target| match self.goal(target) {
            Goal::Apps(subject, goal) if goal.until_deleted => Some(self.app_scope(subject, goal)),
            _ => None,
        });
        scopes.flatten().map(|(app, _)| app).collect()
    }
}

impl View<'_> {
    pub fn are_gone(&self, subject: Subject<usize>, goal: AppGoal, question: Question) -> Check {
        for (app, goal) in self.oracle.app_scope(subject, goal) {
            let is_gone = self.application(app).is_none() && !self.has_existed(Id::App(app));
            match goal.is_below && !question.demands_proof() {
                true => require(
                    !self.has_existed(Id::App(app))
                        || limits::hides_child_of_deleted(self, self.was_listed(app, subject)),
                    "an app below it still exists",
                )?,
                false => require(is_gone, "the app still exists")?,
            }
        }
        Ok(())
    }

    /// Whether the engine has surely seen the parents lead from a root to this app.
    fn was_listed(&self, app: usize, subject: Subject<usize>) -> bool {
        if self.oracle.roots(subject).contains(&app) {
            return self.listed_at_start(app, |_| true);
        }
        self.world.apps[app].setup.parent.is_some_and(|parent| {
            self.was_listed(parent, subject)
                && self.listed_at_start(parent, |entries| entries[Resource::Child(app)].is_some())
        })
    }

    /// Whether the engine knew this of the app's resources when the status first spoke of the target.
    fn listed_at_start(&self, app: usize, test: impl Fn(&ByResource<Entry>) -> bool) -> bool {
        let start = Self {
            at: self.begun_at(),
            ..*self
        };
        (start.member(app, AppGoal::default())).is_ok_and(|member| test(&member.comparison.entries))
    }
}
