//! What is checked of all targets before the first sync, so that a release that must stop halfway
//! does not begin.

use super::{Context, members::MAX_DEPTH, object::check_owners, owners::Owners, sync};
use crate::{
    api::{AppTarget, Target, TargetStatus},
    cache::{Seq, Subscription},
    objects::{Application, Key, Kind, Object},
    verdict::{Check, Standing, Verdict, application::Pins},
};

#[derive(Debug)]
pub(super) struct Preflight {
    since: Seq,
    owners: Owners,
}

impl Preflight {
    pub fn new(now: Seq) -> Self {
        Self {
            since: now,
            owners: Owners::new(now),
        }
    }

    /// Stops at the first target that is refused, or that cannot be answered for yet.
    pub fn check(
        &mut self,
        statuses: &[TargetStatus],
        cx: &mut Context<'_>,
    ) -> Result<(), (usize, Box<Verdict>)> {
        let mut syncs = 0;
        for (index, (goal, status)) in cx.spec.apps.iter().zip(statuses).enumerate() {
            let may_be_refused =
                goal.sync.is_some() || !cx.may_read(cx.namespace_of(&Target::from(goal)));
            if may_be_refused && !status.skipped {
                let outcome = self.check_target(index, goal, &mut syncs, cx);
                outcome.map_err(|verdict| (index, Box::new(verdict)))?;
            }
        }
        Ok(())
    }

    fn check_target(
        &mut self,
        index: usize,
        goal: &AppTarget,
        syncs: &mut usize,
        cx: &mut Context<'_>,
    ) -> Check {
        let target = Target::from(goal);
        let (cache, namespace) = (cx.cache, cx.namespace_of(&target));
        let named = target
            .name
            .map(|name| Key::new(Kind::Application, namespace, name));
        let roots = match &named {
            Some(key) => Subscription::Object(key.clone()),
            None => {
                let selector = target.selector.map(ToString::to_string);
                Subscription::matching(Kind::Application, namespace, selector.unwrap_or_default())
            }
        };
        if cache.watch_state(&roots).is_none() || !cx.try_watch(&roots, &mut self.since)? {
            return Ok(());
        }
        let objects: Vec<_> = match &named {
            Some(key) => cache.get(key).into_iter().collect(),
            None => cache.all(Kind::Application, namespace).collect(),
        };
        for object in objects {
            let counts = target.selects(&object.meta) && !object.meta.deleting;
            let Some(app) = object.application().filter(|_| counts) else {
                continue;
            };
            let access = match named {
                Some(_) => cx.require_access(object, goal, self.since),
                None => cx.require_access_to_match(object, goal, self.since),
            };
            match access {
                Ok(()) => {}
                Err(_) if has_synced_owner(object, cx) => continue,
                Err(refusal) => return Err(refusal),
            }
            if goal.sync.is_none() || (named.is_none() && cx.is_rolled_out_by_set(object)?) {
                continue;
            }
            *syncs += 1;
            let checked = sync::require_few_enough(*syncs).and_then(|()| {
                self.require_consent(object, app, index, goal, cx)
                    .map_err(|refusal| Verdict {
                        path: Vec::from_iter(named.is_none().then(|| object.key.clone())).into(),
                        ..refusal
                    })
            });
            if checked.is_err() {
                return cx.require_current(&roots, self.since).and(checked);
            }
        }
        Ok(())
    }

    /// An owner that is about to write the app may bring the consent with it.
    fn require_consent<'a>(
        &mut self,
        object: &'a Object,
        app: &Application,
        index: usize,
        goal: &AppTarget,
        cx: &mut Context<'a>,
    ) -> Check {
        let consent = cx.require_consent(object, app, goal.sync.as_ref());
        if !consent.as_ref().is_err_and(|verdict| verdict.is_refusal) {
            return consent;
        }
        if has_synced_owner(object, cx) {
            return Ok(());
        }
        match check_owners(
            object,
            app,
            goal,
            Pins::of(goal),
            index,
            &mut self.owners,
            cx,
        ) {
            Ok(_) => consent,
            Err(doubt) if doubt.standing == Standing::Unsure => Err(doubt),
            Err(_) => Ok(()),
        }
    }
}

fn has_synced_owner(object: &Object, cx: &Context<'_>) -> bool {
    let owner_of = |child: &&Object| cx.cache.get(&cx.owner_of(child)?);
    let mut owners = std::iter::successors(owner_of(&object), owner_of).take(MAX_DEPTH);
    owners.any(|owner| {
        (cx.spec.apps.iter())
            .any(|goal| goal.sync.is_some() && cx.picks(&Target::from(goal), owner))
    })
}
