//! When an app is refreshed, and whether it has been.

use std::time::Duration;

use super::Member;
use crate::{
    cache::Need,
    crd::{AppTarget, RefreshMode},
    objects::{Key, Object, Version},
    reconcile::{Context, object::ObjectState},
    time,
    verdict::{Refresh, application::RefreshAccess},
};

/// Argo CD itself tries a failed comparison again only at its next poll, after the grace period.
const RETRY: Duration = Duration::from_secs(5);

impl ObjectState {
    /// Whether this version has the answer to a refresh of this run.
    pub(super) fn is_refreshed(
        &mut self,
        object: &Object,
        goal: &AppTarget,
        cx: &Context<'_>,
    ) -> bool {
        let answered = &mut self.seen.refreshed_version;
        if answered.is_none() {
            let version =
                (cx.cache).refreshed(&object.key, self.joined, goal.refresh == RefreshMode::Hard);
            *answered = version.map(|version| version.to_string());
        }
        (answered.as_deref().and_then(Version::parse))
            .is_some_and(|version| object.meta.version >= version)
    }

    /// Asks for the refresh that a verdict needs, and for a nudge if Argo CD may have missed a request.
    pub(super) fn ask_for_refresh(
        &mut self,
        member: &Member<'_, '_>,
        when: Option<Refresh>,
        cx: &mut Context<'_>,
    ) {
        let Object { key, meta, .. } = member.observed.object;
        let may_refresh = access(key, member.goal, cx) == RefreshAccess::Allowed;
        // When it answers, Argo CD can drop an annotation that was added meanwhile, such as the consent.
        let has_consent = member.require_consent(false, cx).is_ok();
        let when = when.filter(|when| has_consent && (may_refresh || *when == Refresh::Now));
        self.retry_at = (when == Some(Refresh::Later))
            .then(|| self.retry_at.unwrap_or(time::after(cx.now, RETRY)));
        match self.retry_at {
            Some(at) if at > cx.now => cx.need(Need::Remind(key.clone(), at)),
            _ if when.is_some() => cx.need(Need::Refresh {
                key: key.clone(),
                hard: member.goal.refresh == RefreshMode::Hard && !member.is_refreshed,
                optional: false,
            }),
            _ => {}
        }
        if (may_refresh && meta.refresh_pending())
            || (member.plan.spec().is_some() && member.app.has_unstarted_sync())
        {
            cx.need(Need::Nudge(key.clone()));
        }
    }
}

pub(super) fn access<'a>(key: &Key, goal: &AppTarget, cx: &Context<'a>) -> RefreshAccess<'a> {
    match cx.cache.refresh_failure(key) {
        _ if goal.refresh == RefreshMode::None => RefreshAccess::Off,
        Some(failure) if failure.is_refusal() => RefreshAccess::Denied(&failure.message),
        _ => RefreshAccess::Allowed,
    }
}
