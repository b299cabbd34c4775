//! An object under `until: Deleted`, and what must go with it in a tree.

use super::{Judgement, ObjectState, Role};
use crate::{
    api::{AppTarget, Reason},
    cache::Subscription,
    objects::{Key, Kind, Object, ResourceId},
    reconcile::Context,
    verdict::{
        Check, Children, Evaluation, Verdict,
        application::{self, Filters},
    },
};

impl ObjectState {
    pub(super) fn deletion(
        &mut self,
        key: &Key,
        role: Role,
        goal: &AppTarget,
        cx: &mut Context<'_>,
    ) -> Check<Judgement> {
        let object = cx.cache.get(key);
        let verdict = match object {
            Some(object) => {
                // The one that is waited for may go before a read has confirmed it.
                self.seen
                    .uid
                    .get_or_insert_with(|| object.meta.uid.to_string());
                application::still_present(object)
            }
            None if self.seen.uid.is_some() || role != Role::Named => {
                Verdict::passed(Reason::Deleted, format!("{key} is gone"))
            }
            None => Verdict::passed(
                Reason::NotFound,
                format!("{key} was not there to begin with"),
            ),
        };
        if !goal.recursive {
            return Ok((verdict.into(), Ok(())));
        }
        let filters = Filters::of(goal, false);
        let (keys, proof) = if key.kind() == Kind::ApplicationSet {
            // By name, since its Applications can outlive it.
            let apps = Subscription::all(Kind::Application, key.namespace());
            cx.require_watch(&apps, &mut self.read_since)?;
            let is_child = |app: &&Object| {
                app.generator().as_ref() == Some(key)
                    && filters.includes(&ResourceId::from(&app.key))
            };
            let children = cx
                .cache
                .all(Kind::Application, key.namespace())
                .filter(is_child);
            (
                children.map(|app| app.key.clone()).collect(),
                cx.require_current(&apps, self.read_since),
            )
        } else if let Some(object) = object {
            let listed = application::listed_children(object, filters, cx);
            let proof = self.prove(listed.inputs, object.meta.version, cx);
            match listed.keys {
                Err(remote) if !object.meta.deleting => return Ok((remote.into(), proof)),
                keys => (keys.unwrap_or_default(), proof),
            }
        } else {
            (Default::default(), Ok(()))
        };
        let children = Some(Children {
            keys,
            ..Children::default()
        });
        Ok((
            Evaluation {
                children,
                ..verdict.into()
            },
            proof,
        ))
    }
}
