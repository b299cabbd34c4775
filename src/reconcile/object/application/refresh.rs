//! When an app is refreshed, and whether it has been.

use std::time::Duration;

use super::Member;
use crate::{
    api::{AppTarget, RefreshMode},
    cache::{Need, RefreshKind},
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
        if answered.is_none() && !cx.cache.lacks_hydration(object, self.joined) {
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
        let when = when.filter(|when| has_consent && (may_refresh || *when != Refresh::Later));
        self.retry_at = (when == Some(Refresh::Later))
            .then(|| self.retry_at.unwrap_or(time::after(cx.now, RETRY)));
        match (self.retry_at, when) {
            (Some(at), _) if at > cx.now => cx.need(Need::Remind(key.clone(), at)),
            (_, Some(when)) => cx.need(Need::Refresh {
                key: key.clone(),
                kind: self.refresh_kind(member, when, cx),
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

    /// A hydration can push a commit, so it is asked for only where the dry source matters.
    fn refresh_kind(
        &self,
        member: &Member<'_, '_>,
        when: Refresh,
        cx: &Context<'_>,
    ) -> RefreshKind {
        let since = match member.is_refreshed {
            true => self.heads_since.1,
            false => self.joined,
        };
        let needs_hydration = match when {
            Refresh::Now => cx.cache.lacks_hydration(member.observed.object, since),
            Refresh::Settle => false,
            Refresh::Later => (member.app.hydration.as_ref()).is_some_and(|last| {
                let may_be_mended = member.app.error().is_some() && member.wanted.pins.is_empty();
                last.has_failed() || last.later_revision.is_some() || may_be_mended
            }),
        };
        if needs_hydration {
            RefreshKind::Hydration
        } else if member.goal.refresh == RefreshMode::Hard && !member.is_refreshed {
            RefreshKind::Hard
        } else {
            RefreshKind::Normal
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
