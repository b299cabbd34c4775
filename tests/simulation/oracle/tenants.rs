//! A wait learns that another team's app exists, and nothing more.

use super::{Fault, Oracle, view::View};
use crate::{
    model::{
        Id,
        git::{Resource, app_name},
        json::SECRET,
    },
    spec::{Goal, Subject},
};

impl Oracle<'_> {
    pub(super) fn check_nothing_is_leaked(&self) -> Result<(), Fault> {
        let status = serde_json::to_string(&*self.wait.status).unwrap();
        if status.contains(SECRET) {
            return Err(Fault::new("leak: it quotes another team's text", status));
        }
        for app in (0..self.world.apps.len()).filter(|app| !self.world.may_read(*app)) {
            let mut resources = Resource::ALL
                .into_iter()
                .filter(|resource| !resource.is_child());
            // The wait may well repeat a name that its own spec has.
            let is_leaked = |name| status.contains(name) && !self.wait.spec_json.contains(name);
            if resources.any(|resource| is_leaked(resource.name(app))) {
                return Err(Fault::new(
                    "leak: it names a resource of another team's app",
                    status,
                ));
            }
            for target in self.targets() {
                self.check_state_is_hidden(target, app)?;
            }
        }
        Ok(())
    }

    /// A target that is about this app has no revision, cause or failure of it to show, and no word on its health.
    fn check_state_is_hidden(&self, target: usize, app: usize) -> Result<(), Fault> {
        let Some(entry) = self.entry(target) else {
            return Ok(());
        };
        let is_named =
            matches!(self.goal(target), Goal::Apps(Subject::Named(named), _) if named == app);
        let is_about_it = is_named
            || entry
                .object
                .as_ref()
                .is_some_and(|object| object.ends_with(app_name(app)));
        let words = [
            "Degraded",
            "Progressing",
            "OutOfSync",
            "Healthy",
            "Suspended",
        ];
        let reason = entry.reason.map_or("", |reason| reason.as_str());
        let has_state = reason.starts_with("Sync")
            || words
                .iter()
                .any(|word| reason == *word || entry.message.contains(word));
        let is_leaked = (is_about_it && has_state)
            || (is_named
                && (entry.revision.is_some()
                    || !entry.revisions.is_empty()
                    || !entry.causes.is_empty()
                    || !entry.passed_with.is_empty()))
            || (entry.failures.iter()).any(|failure| failure.object.ends_with(app_name(app)));
        match is_leaked {
            true => Err(self.fault("leak", "it shows the state of another team's app", target)),
            false => Ok(()),
        }
    }

    pub(super) fn has_private_app(&self, target: usize) -> bool {
        let is_private = |app: usize| !self.world.may_read(app);
        // A set is read only if all of its apps are.
        let has_private_set = self.view_from(target, 0, 0).judges_set()
            && self
                .roots(Subject::Set { min_count: 1 })
                .into_iter()
                .any(is_private);
        has_private_set
            || (self.scope(target).into_iter())
                .any(|id| matches!(id, Id::App(app) if is_private(app)))
    }
}

impl View<'_> {
    /// Whether the name, selector or set itself picks an app that the wait may not read.
    pub fn matches_private_app(&self, subject: Subject<usize>) -> bool {
        let mut roots = self.oracle.roots(subject).into_iter();
        roots.any(|app| !self.world.may_read(app) && self.application(app).is_some())
    }
}
