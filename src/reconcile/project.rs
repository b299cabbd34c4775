//! What an app's AppProject and ApplicationSet say about syncing it. One that may not be read says nothing.

use super::{Authority, Context, permission};
use crate::{
    api::SyncSpec,
    cache::{Need, Seq, Subscription},
    objects::{Application, Key, Kind, Object, is_name},
    verdict::{
        Check,
        window::{self, Closure},
    },
};

impl<'a> Context<'a> {
    /// An object as it is in this run, if it exists and may be read.
    fn evidence(&mut self, key: Key) -> Check<Option<&'a Object>> {
        let (cache, mut since) = (self.cache, Seq::default());
        let subscription = Subscription::Object(key.clone());
        if !is_name(key.name())
            || !is_name(key.namespace())
            || !self.try_watch(&subscription, &mut since)?
        {
            return Ok(None);
        }
        self.try_current(&subscription, since)?;
        Ok(cache.get(&key))
    }

    pub fn project(&mut self, app: &Application) -> Check<Option<&'a Object>> {
        self.evidence(self.project_key(app))
    }

    pub fn project_key(&self, app: &Application) -> Key {
        let namespace = app.argocd_namespace_or(&self.policy.argocd_namespace);
        Key::new(Kind::AppProject, namespace, &app.project)
    }

    /// Present while a window forbids syncs of the app, which is judged again when that ends.
    pub fn closure(&mut self, object: &Object, app: &Application) -> Check<Option<Closure>> {
        let project = self.project(app)?.and_then(Object::project);
        let closure =
            project.and_then(|project| window::closure(project, object.key.name(), app, self.now));
        if let Some(at) = closure.as_ref().and_then(|closure| closure.until) {
            self.need(Need::Remind(object.key.clone(), at));
        }
        Ok(closure)
    }

    /// Requires the consent of the app's owner to a sync, or without one to a hard refresh.
    pub fn require_consent(
        &mut self,
        object: &Object,
        app: &Application,
        sync: Option<&SyncSpec>,
    ) -> Check {
        let consent =
            |cx: &Self, project| permission::require_consent(cx.wait, &object.meta, project, sync);
        if matches!(self.policy.authority, Authority::Caller) || consent(self, None).is_ok() {
            return Ok(());
        }
        let project = self.project(app)?;
        consent(self, project.map(|project| &project.meta))
    }

    /// Whether the app's ApplicationSet syncs it in steps of its own.
    pub fn is_rolled_out_by_set(&mut self, object: &Object) -> Check<bool> {
        let Some(set) = object.generator() else {
            return Ok(false);
        };
        Ok((self.evidence(set)?.and_then(Object::application_set))
            .is_some_and(|set| set.is_rolling))
    }
}
