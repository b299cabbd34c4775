//! Which Applications and ApplicationSets in Argo CD's namespace a tenant's wait may read.
//!
//! A refusal is made only of names that the wait has already, so it tells nothing of the object.

use super::{Context, permission};
use crate::{
    api::{ALLOW_READ_FROM, ALLOW_SYNC_FROM, AppTarget, Reason, RefreshMode},
    cache::{Seq, Subscription},
    objects::{Key, Kind, Message, Meta, Object},
    verdict::{Check, Verdict},
};

impl<'a> Context<'a> {
    /// Whether the wait may be told of this object, by what is cached. A set without apps has
    /// nothing to show whose it is.
    pub fn may_quote(&self, object: &Object) -> bool {
        if self.is_open_to_wait(object) {
            return true;
        }
        match object.application() {
            Some(app) => {
                let project = self.cache.get(&self.project_key(app));
                self.is_granted(&object.meta, project.map(|project| &project.meta))
            }
            None => {
                let mut apps = self.apps_of(object).peekable();
                apps.peek().is_some() && apps.all(|app| self.may_quote(app))
            }
        }
    }

    /// A verdict that rests on this object, without its words and resources unless the wait may have them.
    pub fn as_told_of(&self, object: &Object, verdict: Verdict) -> Verdict {
        let is_silent = verdict.quote.is_empty() && verdict.resources.is_empty();
        if is_silent || self.may_quote(object) {
            return verdict;
        }
        let from = self.wait.id.namespace();
        let reason = format!(
            "more is shown once {} has {ALLOW_READ_FROM}={from}",
            object.key
        );
        Verdict {
            quote: Message::new(&reason),
            resources: Default::default(),
            ..verdict
        }
    }

    /// Requires that the wait may judge this object. A refusal rests on reads made after `since`.
    pub fn require_access(&mut self, object: &'a Object, goal: &AppTarget, since: Seq) -> Check {
        match self.has_access(object, since)? {
            true => Ok(()),
            false => Err(self.refusal_of(&object.key, goal)),
        }
    }

    /// The same for a selector's match, whose name the wait does not know.
    pub fn require_access_to_match(
        &mut self,
        object: &'a Object,
        goal: &AppTarget,
        since: Seq,
    ) -> Check {
        match self.has_access(object, since)? {
            true => Ok(()),
            false => Err(self.refusal_of_matches(goal)),
        }
    }

    fn has_access(&mut self, object: &'a Object, since: Seq) -> Check<bool> {
        if self.is_open_to_wait(object) {
            return Ok(true);
        }
        let is_granted = match object.application() {
            Some(app) => {
                let project = self.project(app)?;
                self.is_granted(&object.meta, project.map(|project| &project.meta))
            }
            None if object.key.kind() == Kind::ApplicationSet => {
                let hidden = self.apps_of(object).find(|app| !self.may_quote(app));
                hidden.map_or(Ok(true), |app| self.has_access(app, since))?
            }
            None => false,
        };
        if !is_granted {
            self.require_current(&Subscription::Object(object.key.clone()), since)?;
        }
        Ok(is_granted)
    }

    /// Whether the object alone shows that the wait may read it.
    fn is_open_to_wait(&self, object: &Object) -> bool {
        let deploys_here = (object.application()).is_some_and(|app| {
            app.deploys_locally && app.destination.namespace == self.wait.id.namespace()
        });
        let is_shared = object.key.namespace() == self.policy.argocd_namespace;
        self.may_read(object.key.namespace())
            || (is_shared && (deploys_here || self.is_granted(&object.meta, None)))
    }

    fn is_granted(&self, object: &Meta, project: Option<&Meta>) -> bool {
        object.namespace == self.policy.argocd_namespace
            && [ALLOW_READ_FROM, ALLOW_SYNC_FROM]
                .into_iter()
                .any(|annotation| {
                    permission::listed(annotation, object, project)
                        .contains(self.wait.id.namespace())
                })
    }

    fn apps_of<'s>(&self, set: &'s Object) -> impl Iterator<Item = &'a Object> + use<'a, 's> {
        let cache = self.cache;
        let apps = cache.all(Kind::Application, set.key.namespace());
        apps.filter(|app| app.meta.is_owned_by(&set.meta))
    }

    fn refusal_of(&self, key: &Key, goal: &AppTarget) -> Verdict {
        let (from, kind) = (self.wait.id.namespace(), key.kind().as_str().to_lowercase());
        let (elsewhere, grants) = match key.kind() {
            Kind::Application => ("in git or on its AppProject", self.grants(goal)),
            _ => ("in git", format!("{ALLOW_READ_FROM}={from}")),
        };
        let detail = format!("a wait in {from} may not read {key}");
        Verdict::refused(Reason::NotAllowed, detail).advising(format!(
            "its owner can add {from} to the annotation, {elsewhere}, or with: kubectl annotate {kind} -n {} {} {grants}",
            key.namespace(),
            key.name()
        ))
    }

    fn refusal_of_matches(&self, goal: &AppTarget) -> Verdict {
        let (from, home) = (self.wait.id.namespace(), &self.policy.argocd_namespace);
        let detail = format!("it selects Applications that a wait in {from} may not read");
        Verdict::refused(Reason::NotAllowed, detail).advising(format!(
            "select fewer, or have their owner add {from} to the annotation, on each app or with: kubectl annotate appproject -n {home} PROJECT {}",
            self.grants(goal)
        ))
    }

    /// The annotations that allow all that the target asks for.
    fn grants(&self, goal: &AppTarget) -> String {
        let annotations = match goal.sync.is_some() || goal.refresh == RefreshMode::Hard {
            true => permission::needed_for(goal.sync.as_ref()),
            false => &[ALLOW_READ_FROM],
        };
        let from = self.wait.id.namespace();
        Vec::from_iter(annotations.iter().map(|it| format!("{it}={from}"))).join(" ")
    }
}
