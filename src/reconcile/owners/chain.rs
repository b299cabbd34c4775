//! Finds an object's owners, up to the root or to the first that must be left out.

use std::time::Duration;

use super::{Owners, Query};
use crate::{
    api::{OwnerPolicy, RefreshMode, Target},
    cache::{Need, Subscription},
    objects::{Application, Key, Object},
    reconcile::{Context, members::MAX_DEPTH},
    time,
    verdict::Check,
};

/// A set in error answers nothing, so only time shows that it has tried again since the push.
const LEAST_GRACE_OF_A_SET: Duration = Duration::from_secs(5);

pub(super) struct Chain<'a> {
    /// The object, and then the owners whose links are still to be checked.
    pub objects: Vec<&'a Object>,
    pub notes: Vec<String>,
    /// That the cache is current for all that was looked at.
    pub proof: Check,
}

enum Found<'a> {
    Owner(&'a Object),
    LeftOut(&'static str),
    Nothing,
}

pub(super) fn owner_of(object: &Object, query: &Query<'_>) -> Option<Key> {
    let owner = object
        .generator()
        .or_else(|| object.tracker(query.argocd_namespace));
    owner.filter(|owner| *owner != object.key)
}

pub(super) fn left_out(owner: &Key, why: &str) -> String {
    format!("its owner, {owner}, was not checked, since {why}")
}

impl Owners {
    pub(super) fn chain<'a>(
        &mut self,
        child: &'a Object,
        query: &Query<'_>,
        cx: &mut Context<'a>,
    ) -> Chain<'a> {
        let mut chain = Chain {
            objects: vec![child],
            notes: Vec::new(),
            proof: Ok(()),
        };
        let (mut below, mut involved) = (child, 1);
        let depth = match query.goal.owner_policy {
            OwnerPolicy::Check => MAX_DEPTH,
            OwnerPolicy::Ignore => 1,
        };
        while let Some(key) = owner_of(below, query)
            && chain.objects.len() <= depth
            && chain.objects.iter().all(|known| known.key != key)
        {
            let found = self.find(&key, below, query, &mut chain.proof, cx);
            let owner = match found {
                Found::Owner(owner) => owner,
                Found::LeftOut(why) => {
                    chain.notes.push(left_out(&key, why));
                    break;
                }
                Found::Nothing => break,
            };
            chain.objects.push(owner);
            let settled = self.settled(owner);
            if query.involves(owner) || settled.is_some_and(|settled| settled.at.is_some()) {
                involved = chain.objects.len();
            }
            if let Some(settled) = settled {
                chain.notes.clone_from(&settled.notes);
                break;
            }
            below = owner;
        }
        chain.objects.truncate(involved);
        chain
    }

    fn find<'a>(
        &mut self,
        key: &Key,
        child: &Object,
        query: &Query<'_>,
        proof: &mut Check,
        cx: &mut Context<'a>,
    ) -> Found<'a> {
        // This looks at no object, so a forged mark learns nothing from it.
        if !cx.may_consult(key) {
            return Found::LeftOut("the wait may not read it");
        }
        let subscription = Subscription::Object(key.clone());
        let floor = self.since.max(self.read_floor);
        let state = self.states.entry(key.clone()).or_default();
        let seen = cx
            .try_watch(&subscription, &mut state.read_since)
            .and_then(|is_watched| match is_watched {
                true => cx
                    .try_current(&subscription, floor.max(state.read_since))
                    .map(|()| true),
                false => Ok(false),
            });
        match seen {
            Ok(true) => {}
            Ok(false) => return Found::LeftOut("the wait may not read it"),
            Err(doubt) => *proof = proof.clone().and(Err(doubt)),
        }
        let Some(owner) = cx.cache.get(key).filter(|owner| !owner.meta.deleting) else {
            return Found::Nothing;
        };
        match self.reason_to_leave_out(owner, child, query, cx) {
            Some(why) if query.involves(owner) => Found::LeftOut(why),
            Some(_) => Found::Nothing,
            None => Found::Owner(owner),
        }
    }

    fn reason_to_leave_out(
        &mut self,
        owner: &Object,
        child: &Object,
        query: &Query<'_>,
        cx: &mut Context<'_>,
    ) -> Option<&'static str> {
        let Some(app) = owner.application() else {
            let Some(set) = owner
                .application_set()
                .filter(|_| child.meta.is_owned_by(&owner.meta))
            else {
                return Some("it did not generate the app");
            };
            let grace = cx.spec.grace_period().max(LEAST_GRACE_OF_A_SET);
            return self
                .has_lasting_error(&owner.key, set.error().is_some(), grace, cx)
                .then_some("it has an error");
        };
        let needs_refresh = self.needed_refresh(owner, app, query, cx).is_some();
        if !app.may_manage(&child.key) {
            self.links.entry(child.key.clone()).or_default().is_unlisted = true;
            Some("it does not list the app")
        } else if cx.gate().is_some_and(|gate| gate.is_part_of(app)) {
            Some("it holds this wait")
        } else if is_synced_later(owner, query, cx) {
            Some("a later target syncs it")
        } else if owner.meta.is_set(Application::SKIP_RECONCILE) {
            Some("Argo CD is told to skip it")
        } else if needs_refresh && query.goal.refresh == RefreshMode::None {
            Some("refresh is None")
        } else if needs_refresh && cx.cache.refresh_refusal(&owner.key, self.since).is_some() {
            Some("it may not be refreshed")
        } else if needs_refresh
            && app.auto_sync.is_some()
            && ((query.is_patched(child) && !has_always_tracked_pin(app, child, query))
                || has_patched_member(app, query, cx))
        {
            Some("a refresh would have its auto-sync undo a patch to the app")
        } else {
            let has_error = crate::verdict::owner::error_of(app).is_some() && !needs_refresh;
            self.has_lasting_error(&owner.key, has_error, cx.spec.grace_period(), cx)
                .then_some("it has an error")
        }
    }

    fn has_lasting_error(
        &mut self,
        owner: &Key,
        has_error: bool,
        grace: Duration,
        cx: &mut Context<'_>,
    ) -> bool {
        let since = &mut self.states.entry(owner.clone()).or_default().error_since;
        *since = has_error.then(|| since.unwrap_or(cx.now));
        let Some(end) = since.map(|since| time::after(since, grace)) else {
            return false;
        };
        if cx.now < end {
            cx.need(Need::Remind(owner.clone(), end));
        }
        cx.now >= end
    }

    /// Whether a parent may apply this set, and so would see a rewrite of it as drift.
    pub(super) fn is_managed(&self, set: &Object, query: &Query<'_>, cx: &Context<'_>) -> bool {
        owner_of(set, query).is_some_and(|parent| {
            let is_known = cx.may_consult(&parent)
                && cx.is_current(&Subscription::Object(parent.clone()), self.since);
            !is_known
                || cx
                    .cache
                    .get(&parent)
                    .and_then(Object::application)
                    .is_some_and(|app| app.entry(&set.key).is_some())
        })
    }
}

/// Waiting for such an owner would be waiting for this target itself.
fn is_synced_later(owner: &Object, query: &Query<'_>, cx: &Context<'_>) -> bool {
    let syncs_it = |later: &crate::api::AppTarget| {
        later.sync.is_some() && cx.picks(&Target::from(later), owner)
    };
    cx.spec.apps.iter().any(syncs_it)
        && (cx.graph.dependents(query.index).into_iter())
            .filter_map(|later| cx.spec.apps.get(later))
            .any(syncs_it)
}

/// A branch as a pin is always tracked, so that alone shows no patch. It is none if the app was last
/// synced from the same sources, and its parent sees no difference.
fn has_always_tracked_pin(parent: &Application, child: &Object, query: &Query<'_>) -> bool {
    let is_unchanged =
        |app: &Application| app.applied().is_some_and(|last| app.has_sources_of(last));
    query.exact.is_none()
        && child.is_patched().is_none()
        && child.application().is_some_and(is_unchanged)
        && parent
            .entry(&child.key)
            .is_some_and(|entry| entry.is_synced())
}

/// Another member of a selector would lose its patch to the same sync.
fn has_patched_member(parent: &Application, query: &Query<'_>, cx: &Context<'_>) -> bool {
    let target = Target::from(query.goal);
    let drifted = parent
        .resources
        .iter()
        .filter(|entry| target.name.is_none() && !entry.is_synced());
    let mut children = drifted.filter_map(|entry| cx.cache.get(&entry.id.key()?));
    children.any(|child| cx.picks(&target, child) && query.is_patched(child))
}
