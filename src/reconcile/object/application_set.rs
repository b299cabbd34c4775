//! Gathers the evidence on an ApplicationSet that is a target or in a tree, and finds its Applications.

use super::{Judgement, ObjectState, Observed};
use crate::{
    api::AppTarget,
    cache::Subscription,
    objects::{ApplicationSet, Kind, Object, ResourceId, Version},
    reconcile::{
        Context,
        owners::{Owners, Query, Regenerated},
        target::Shared,
    },
    verdict::{
        Check, Children, Evaluation, Standing,
        application::{Filters, RefreshAccess},
        application_set,
    },
};

/// Passes, perhaps with a note, once the set has generated its Applications from the latest push.
pub(in crate::reconcile) fn require_generated(
    object: &Object,
    set: &ApplicationSet,
    owners: &mut Owners,
    query: &Query<'_>,
    cx: &mut Context<'_>,
) -> Check<Evaluation> {
    let regenerated = owners.regenerate(object, true, query, cx);
    let access = match &regenerated {
        Regenerated::Refused(refusal) => RefreshAccess::Denied(refusal),
        Regenerated::No(_) => RefreshAccess::Off,
        Regenerated::Pending | Regenerated::Yes(_) => RefreshAccess::Allowed,
    };
    let verdict =
        application_set::evaluate(set, matches!(regenerated, Regenerated::Yes(_)), access);
    if verdict.standing != Standing::Passed {
        return Err(cx.as_told_of(object, verdict));
    }
    let notes = match regenerated {
        Regenerated::Yes(note) => Vec::from_iter(note),
        _ => Vec::new(),
    };
    Ok(Evaluation {
        notes,
        ..verdict.into()
    })
}

impl ObjectState {
    pub(super) fn application_set(
        &mut self,
        observed: Observed<'_>,
        set: &ApplicationSet,
        goal: &AppTarget,
        shared: &mut Shared,
        cx: &mut Context<'_>,
    ) -> Check<Judgement> {
        let Object { key, meta, .. } = observed.object;
        let query = Query::unpinned(shared.index, goal, &cx.policy.argocd_namespace);
        let generated = require_generated(observed.object, set, &mut shared.owners, &query, cx);
        self.enter(generated.is_ok().into(), cx.cache.seq());
        let evaluation = generated?;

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
            stamp: set.spec,
            waves: None,
        };
        Ok((
            Evaluation {
                children: Some(children),
                ..evaluation
            },
            Ok(()),
        ))
    }
}
