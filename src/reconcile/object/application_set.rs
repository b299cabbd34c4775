//! Gathers the evidence on an ApplicationSet in a tree, and finds its Applications.

use super::{Judgement, ObjectState, Observed, application::refresh_access};
use crate::{
    cache::{Need, Subscription},
    crd::AppTarget,
    objects::{ApplicationSet, Kind, Object, ResourceId, Version, fingerprint},
    reconcile::Context,
    verdict::{Check, Children, Evaluation, Standing, application::Filters, application_set},
};

impl ObjectState {
    pub(super) fn application_set(
        &mut self,
        observed: Observed<'_>,
        set: &ApplicationSet,
        goal: &AppTarget,
        cx: &mut Context<'_>,
    ) -> Check<Judgement> {
        let Object { key, meta, .. } = observed.object;
        // Its status names no generation, so each new spec needs a refresh of its own.
        let epoch = self.enter(fingerprint(meta.generation), cx.cache.seq());
        let refreshed = cx.cache.refreshed(key, epoch, false).is_some();
        let verdict = application_set::evaluate(set, refreshed, refresh_access(key, goal, cx));
        if verdict.refresh.is_some() && meta.refresh_pending() {
            cx.need(Need::Nudge(key.clone()));
        } else if verdict.refresh.is_some() {
            cx.need(Need::Refresh {
                key: key.clone(),
                hard: false,
            });
        }
        if verdict.standing != Standing::Passed {
            return Err(verdict);
        }

        // Its Applications come through another watch, which may not have delivered them yet.
        let apps = Subscription::all(Kind::Application, key.namespace());
        cx.require_watch(&apps, &mut self.read_since)?;
        let since = self.inputs_since(Version::default(), cx.cache.seq());
        cx.require_current(&apps, since)?;
        let is_child = |app: &&Object| {
            app.meta.is_owned_by(meta)
                && !app.meta.deleting
                && Filters::of(goal, false).includes(&ResourceId::from(&app.key))
        };
        let children = cx
            .cache
            .all(Kind::Application, key.namespace())
            .filter(is_child);
        let children = Children {
            keys: children.map(|app| app.key.clone()).collect(),
            stamp: 0,
        };
        Ok((
            Evaluation {
                children: Some(children),
                ..verdict.into()
            },
            Ok(()),
        ))
    }
}
