//! Gathers the evidence on an Application, and asks for what its verdict needs.

use std::time::Duration;

use super::{Judgement, ObjectState, Observed, Role, Subject};
use crate::{
    cache::{Need, Subscription, WatchState},
    crd::{AppTarget, RefreshMode, SyncSpec},
    objects::{Application, Key, Kind, Object, Version},
    reconcile::{Authority, Context, holding::MustHold, sync},
    time,
    verdict::{
        Check, Refresh,
        application::{
            self, Evidence, Filters, Gate, Lookup, Objects, Pins, RefreshAccess, Wanted,
        },
    },
};

/// Argo CD itself tries a failed comparison again only at its next poll, after the grace period.
const RETRY: Duration = Duration::from_secs(5);

impl ObjectState {
    pub(super) fn application(
        &mut self,
        observed: Observed<'_>,
        app: &Application,
        goal: &AppTarget,
        subject: &mut Subject<'_>,
        cx: &mut Context<'_>,
    ) -> Check<Judgement> {
        let Object { key, meta, .. } = observed.object;
        let mut syncer = subject
            .syncer
            .as_deref_mut()
            .filter(|_| observed.role == Role::Named);
        let sync = goal.sync.as_ref().filter(|_| syncer.is_some());
        if let Some(syncer) = &mut syncer {
            syncer.observe(observed.object, app, cx)?;
        }
        let own_sync = syncer.as_ref().and_then(|syncer| syncer.record());
        if sync.is_some() && own_sync.is_none() {
            cx.policy.require_consent(cx.wait, meta, sync)?;
        }
        let refreshed = self.is_refreshed(observed.object, goal, cx);
        let hard = goal.refresh == RefreshMode::Hard && !refreshed;
        if hard {
            cx.policy.require_consent(cx.wait, meta, None)?;
        }

        let wanted = self.wanted(goal, observed.role, sync, cx);
        let epoch = self.enter(application::epoch(app, &wanted), cx.cache.seq());
        let access = refresh_access(key, goal, cx);
        let inherited = self.inherits(application::ended_operation(app), observed.is_current);
        let evidence = Evidence {
            access,
            refreshed,
            settled: cx.cache.refreshed(key, epoch, false).is_some(),
            pin: self.seen.pin.as_ref(),
            own_sync,
            inherited,
            objects: Some(cx),
        };
        let mut evaluation = application::evaluate(meta, app, &wanted, evidence);
        if evaluation.to_sync.is_some()
            && let Err(obstacle) = sync::require_may_start(cx)
        {
            evaluation.to_sync = None;
            evaluation.verdict = obstacle;
        }

        let may_refresh = access == RefreshAccess::Allowed;
        let refresh = evaluation
            .verdict
            .refresh
            .filter(|when| may_refresh || *when == Refresh::Now);
        self.ask_for_refresh(key, refresh, hard, cx);
        if (may_refresh && meta.refresh_pending()) || (sync.is_some() && app.has_unstarted_sync()) {
            cx.need(Need::Nudge(key.clone()));
        }
        let mut proof = Ok(());
        for input in std::mem::take(&mut evaluation.inputs) {
            if input.kind() == Kind::Deployment {
                let since = self.inputs_since(meta.version, cx.cache.seq());
                proof = proof.and(cx.try_current(&Subscription::Unwatched(input), since));
            } else {
                cx.follow(&Subscription::Object(input));
            }
        }
        Ok((evaluation, proof))
    }

    /// Whether this version has the answer to a refresh of this run.
    fn is_refreshed(&mut self, object: &Object, goal: &AppTarget, cx: &Context<'_>) -> bool {
        let answered = &mut self.seen.refreshed_version;
        if answered.is_none() {
            let version =
                (cx.cache).refreshed(&object.key, self.joined, goal.refresh == RefreshMode::Hard);
            *answered = version.map(|version| version.to_string());
        }
        (answered.as_deref().and_then(Version::parse))
            .is_some_and(|version| object.meta.version >= version)
    }

    fn ask_for_refresh(
        &mut self,
        key: &Key,
        when: Option<Refresh>,
        hard: bool,
        cx: &mut Context<'_>,
    ) {
        self.retry_at = (when == Some(Refresh::Later))
            .then(|| self.retry_at.unwrap_or(time::after(cx.now, RETRY)));
        match self.retry_at {
            Some(at) if at > cx.now => cx.need(Need::Remind(key.clone(), at)),
            _ if when.is_some() => cx.need(Need::Refresh {
                key: key.clone(),
                hard,
            }),
            _ => {}
        }
    }

    /// What a member must be. Pins, images and `resources` are about the target's own apps alone.
    fn wanted<'a>(
        &self,
        goal: &'a AppTarget,
        role: Role,
        sync: Option<&'a SyncSpec>,
        cx: &Context<'a>,
    ) -> Wanted<'a> {
        let health = goal.health_status.unwrap_or(cx.spec.health_status);
        let is_root = role != Role::Child;
        Wanted {
            health: match self.must_hold {
                MustHold::OrHealthy => health.or_healthy(),
                _ => health,
            },
            sync_status: goal.sync_status.unwrap_or(cx.spec.sync_status),
            pins: if is_root {
                Pins::of(goal)
            } else {
                Pins::default()
            },
            images: if is_root { &goal.images } else { &[] },
            filters: Filters::of(goal, is_root),
            recursive: goal.recursive,
            hard_refresh: goal.refresh == RefreshMode::Hard,
            sync,
            gate: matches!(cx.policy.authority, Authority::Controller { .. }).then(|| Gate {
                namespace: cx.wait.id.namespace(),
                name: cx.wait.id.name(),
                has_health: cx.wait.has_health,
            }),
        }
    }
}

pub(super) fn refresh_access<'a>(
    key: &Key,
    goal: &AppTarget,
    cx: &Context<'a>,
) -> RefreshAccess<'a> {
    match cx.cache.refresh_failure(key) {
        _ if goal.refresh == RefreshMode::None => RefreshAccess::Off,
        Some(failure) if failure.is_refusal() => RefreshAccess::Denied(&failure.message),
        _ => RefreshAccess::Allowed,
    }
}

impl Objects for Context<'_> {
    fn lookup(&self, key: &Key) -> Lookup<'_> {
        let (found, is_known) = if key.kind() == Kind::Deployment {
            // The app lists it, so whoever may read the app may learn that it exists.
            let read = Subscription::Unwatched(key.clone());
            (
                self.cache.fetched(&read),
                self.is_current(&read, self.read_floor),
            )
        } else {
            let state = self.cache.watch_state(&Subscription::Object(key.clone()));
            (
                self.cache.get(key),
                self.may_read(key.namespace()) && state == Some(&WatchState::Live),
            )
        };
        match found {
            _ if !is_known => Lookup::Unknown,
            Some(object) => Lookup::Found(object),
            None => Lookup::Absent,
        }
    }
}
