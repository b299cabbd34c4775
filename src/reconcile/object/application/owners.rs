//! When an app's owners are checked.

use super::Member;
use crate::{
    api::{AppTarget, OwnerPolicy},
    objects::{Application, Object, fingerprint},
    reconcile::{
        Context,
        object::{ObjectState, Role},
        owners::{Owners, Query},
    },
    verdict::{Check, Evaluation, application::Pins},
};

impl ObjectState {
    /// Voids a check of the owners that is older than the push which the target is about.
    pub(super) fn expire_owner_check(
        &mut self,
        member: &Member<'_, '_>,
        evaluation: &Evaluation,
        has_images: bool,
        owners: &mut Owners,
        cx: &Context<'_>,
    ) {
        let Member { observed, plan, .. } = member;
        if evaluation.pin.is_some() && observed.is_current {
            owners.note_pin(cx.cache.seq());
        }
        // What the target comes to want may have been pushed after the owners were checked.
        let takes_head = plan.to_start().is_some() && plan.chosen.is_empty();
        if evaluation.is_compared
            && observed.role.is_judged_root()
            && (takes_head || plan.spec().is_none())
        {
            let head = takes_head.then_some(&member.app.compared.revisions);
            let version = fingerprint((has_images, head));
            if (self.owners_checked_for.replace(version)).is_some_and(|last| last != version) {
                owners.check_again(cx.cache.seq());
            }
        }
    }
}

impl<'a> Member<'a, '_> {
    /// Requires that they owe the app no change, and gives the notes on them.
    pub(super) fn require_owners(
        &self,
        target: usize,
        has_passed: bool,
        owners: &mut Owners,
        cx: &mut Context<'a>,
    ) -> Check<Vec<String>> {
        let (object, role) = (self.observed.object, self.observed.role);
        // A tree has judged a child's parent, and the owners of an app that has gone on were checked before.
        if !role.is_judged_root()
            || self.plan.record.is_some()
            || (role == Role::Named && has_passed)
        {
            return Ok(owners.notes(object));
        }
        check_owners(
            object,
            self.app,
            self.goal,
            self.wanted.pins,
            target,
            owners,
            cx,
        )
    }
}

pub(in crate::reconcile) fn check_owners<'a>(
    object: &'a Object,
    app: &Application,
    goal: &AppTarget,
    pins: Pins<'_>,
    index: usize,
    owners: &mut Owners,
    cx: &mut Context<'a>,
) -> Check<Vec<String>> {
    // The set that a target names always counts, since it may just have changed or deleted the app.
    if goal.owner_policy == OwnerPolicy::Ignore && goal.application_set.is_none() {
        return Ok(Vec::new());
    }
    let exact = pins.exact(app.pinned_sources());
    let query = Query {
        index,
        goal,
        pins,
        exact: exact.as_deref(),
        argocd_namespace: app.argocd_namespace_or(&cx.policy.argocd_namespace),
    };
    owners.check(object, &query, cx)
}
