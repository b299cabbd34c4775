//! Gathers the evidence on an Application or ApplicationSet, and asks for what is missing.

use std::time::Duration;

use super::{Brood, Look, Reached, Role, Sight};
use crate::{
    cache::{Need, Subscription},
    crd::{AppTarget, Reason, RefreshMode},
    objects::{Application, ApplicationSet, Key, Kind, Object, ResourceId, Version, fingerprint},
    reconcile::Authority,
    time,
    verdict::{
        Check, Standing, Verdict,
        application::{
            self, Evidence, Findings, Gate, Judge, Pins, RefreshAccess, Wanted, passes_filters,
        },
        application_set,
    },
};

/// Argo CD itself tries a failed comparison again only at its next poll, after the grace period.
const RETRY: Duration = Duration::from_secs(5);

impl Sight {
    pub(super) fn application(
        &mut self,
        app: &Application,
        goal: &AppTarget,
        look: &mut Look<'_, '_, '_>,
    ) -> Check<Verdict> {
        let Object { key, meta, .. } = look.object;
        let cx = **look.inquiry;
        let mut syncer = look
            .subject
            .syncer
            .as_deref_mut()
            .filter(|_| look.role == Role::Named)
            .zip(goal.sync.as_ref());
        if let Some((syncer, sync)) = &mut syncer {
            syncer.follow(look.object, app, goal, look.subject.index, look.inquiry)?;
            if syncer.record().is_none() {
                cx.policy.require_consent(cx.wait, meta, Some(sync))?;
            }
        }

        let hard = goal.refresh == RefreshMode::Hard;
        if self.seen.refreshed_version.is_none() {
            self.seen.refreshed_version = cx
                .cache
                .refreshed(key, self.joined, hard)
                .map(|version| version.to_string());
        }
        let refreshed = self
            .seen
            .refreshed_version
            .as_deref()
            .and_then(Version::parse)
            .is_some_and(|version| meta.version >= version);
        if hard && !refreshed {
            cx.policy.require_consent(cx.wait, meta, None)?;
        }

        let own_sync = syncer.as_ref().and_then(|(syncer, _)| syncer.record());
        let wanted = Wanted {
            own_sync,
            overridden: syncer.is_some() && goal.overrides_revision(),
            ..wanted(goal, look.role, look.inquiry)
        };
        let epoch = self.enter(application::epoch(app, &wanted), cx.cache.seq());
        let evidence = Evidence {
            access: match cx.cache.refresh_failure(key) {
                _ if goal.refresh == RefreshMode::None => RefreshAccess::Off,
                Some(failure) if failure.is_refusal() => RefreshAccess::Denied(&failure.message),
                _ => RefreshAccess::Allowed,
            },
            refreshed,
            settled: cx.cache.refreshed(key, epoch, false).is_some(),
            inherited: self.inherits(application::ended_operation(app), look.current),
            pin: self.seen.pin.as_ref(),
        };
        let may_refresh = evidence.access == RefreshAccess::Allowed;

        let mut judge = Judge::new(meta, app, &wanted, evidence);
        let outcome = if syncer.is_some() && own_sync.is_none() {
            judge.revisions_to_sync().map(<[_]>::to_vec)
        } else {
            Err(judge.verdict())
        };
        self.reached = match judge.reached() {
            _ if !app.compared_to_spec || app.error().is_some() => Reached::Nothing,
            revisions if app.multi_source => Reached::Revisions(revisions.into()),
            revisions => revisions
                .first()
                .cloned()
                .map_or(Reached::Nothing, Reached::Revision),
        };
        let findings = judge.findings;
        let verdict = match (outcome, syncer) {
            (Ok(revisions), Some((syncer, sync))) if look.current => syncer
                .intend(
                    look.object,
                    app,
                    sync,
                    &revisions,
                    look.subject.index,
                    look.inquiry,
                )
                .err()
                .unwrap_or_else(|| syncer.waiting()),
            (Ok(_), _) => Verdict::unsure(Reason::Observing, "about to sync"),
            (Err(verdict), _) => verdict,
        };
        self.act_on(findings, app, hard && !refreshed, may_refresh, look);
        Ok(self.defer_to_child(verdict, look))
    }

    /// With a health check for Applications, a parent is Degraded for as long as a child is, even
    /// one whose fix is already syncing. Only the child's own verdict can tell if that is a fault.
    fn defer_to_child(&mut self, verdict: Verdict, look: &Look<'_, '_, '_>) -> Verdict {
        let (Reason::Degraded, Some(brood)) = (verdict.reason, &look.brood) else {
            return verdict;
        };
        let cx = **look.inquiry;
        let is_cause = |child: &&Key| {
            **child != look.object.key
                && cx
                    .policy
                    .require_readable(cx.wait, child.namespace())
                    .is_ok()
                && cx.cache.get(child).is_some_and(Object::is_degraded)
        };
        self.degraded_child = brood.children.iter().find(is_cause).cloned();
        self.degraded_child.as_ref().map_or(verdict, |child| {
            let message = format!("Degraded, as is its child {}", child.name());
            Verdict::blocked(Reason::Unhealthy, message)
        })
    }

    fn act_on(
        &mut self,
        findings: Findings,
        app: &Application,
        hard: bool,
        may_refresh: bool,
        look: &mut Look<'_, '_, '_>,
    ) {
        let key = &look.object.key;
        let now = look.inquiry.now;
        self.retry_at = (findings.wants_retry && may_refresh)
            .then(|| self.retry_at.unwrap_or(time::after(now, RETRY)));
        if findings.wants_refresh || self.retry_at.is_some_and(|at| at <= now) {
            look.inquiry.ask(Need::Refresh {
                key: key.clone(),
                hard,
            });
        } else if let Some(at) = self.retry_at {
            look.inquiry.ask(Need::Remind(key.clone(), at));
        }
        let syncs = look.role == Role::Named && look.subject.syncer.is_some();
        if (may_refresh && look.object.meta.refresh_pending())
            || (syncs && app.has_unstarted_sync())
        {
            look.inquiry.ask(Need::Nudge(key.clone()));
        }
        look.refreshing =
            findings.wants_refresh && look.inquiry.cache.refresh_failure(key).is_none();
        if look.current && findings.pin.is_some() {
            self.seen.pin = findings.pin;
        }
        look.brood = findings.children.map(|children| Brood {
            children: children.into_iter().collect(),
            stamp: fingerprint((&app.compared.revisions, application::ended_operation(app))),
        });
    }

    pub(super) fn application_set(
        &mut self,
        set: &ApplicationSet,
        goal: &AppTarget,
        look: &mut Look<'_, '_, '_>,
    ) -> Check<Verdict> {
        let Object { key, meta, .. } = look.object;
        let cache = look.inquiry.cache;
        // Its status names no generation, so each new spec needs a refresh of its own.
        let epoch = self.enter(fingerprint(meta.generation), cache.seq());
        let refreshed =
            goal.refresh == RefreshMode::None || cache.refreshed(key, epoch, false).is_some();
        if !refreshed {
            look.inquiry.ask(if meta.refresh_pending() {
                Need::Nudge(key.clone())
            } else {
                Need::Refresh {
                    key: key.clone(),
                    hard: false,
                }
            });
        }
        let refusal = cache
            .refresh_failure(key)
            .filter(|failure| failure.is_refusal());
        let verdict =
            application_set::judge(set, refreshed, refusal.map(|failure| &*failure.message));
        if verdict.standing != Standing::Passed {
            return Err(verdict);
        }

        // Its Applications come through another watch, which may not have delivered them yet.
        let apps = Subscription::all(Kind::Application, key.namespace());
        let generated = self.generated.get_or_insert(cache.seq());
        look.inquiry.require_watch(&apps, generated)?;
        look.inquiry.require_current(&apps, *generated)?;
        let is_judged =
            |app: &Object| passes_filters(&[], &goal.ignore_resources, &ResourceId::from(&app.key));
        let children = cache
            .all(Kind::Application, key.namespace())
            .filter(|app| app.meta.is_owned_by(meta) && !app.meta.deleting && is_judged(app));
        look.brood = Some(Brood {
            children: children.map(|app| app.key.clone()).collect(),
            stamp: 0,
        });
        Ok(verdict)
    }
}

/// What a member must be. Pins, images and `resources` are about the target's own apps alone.
fn wanted<'a>(
    goal: &'a AppTarget,
    role: Role,
    inquiry: &crate::reconcile::Inquiry<'a>,
) -> Wanted<'a> {
    let wait = inquiry.wait;
    let of_tree = Wanted {
        health: goal.health_status.unwrap_or(inquiry.spec.health_status),
        sync: goal.sync_status.unwrap_or(inquiry.spec.sync_status),
        ignored: &goal.ignore_resources,
        recursive: goal.recursive,
        hard_refresh: goal.refresh == RefreshMode::Hard,
        gate: matches!(inquiry.policy.authority, Authority::Controller { .. }).then(|| Gate {
            namespace: wait.id.namespace(),
            name: wait.id.name(),
            has_health: wait.has_health,
        }),
        ..Wanted::default()
    };
    match role {
        Role::Child => of_tree,
        Role::Named | Role::Selected => Wanted {
            pins: Pins::of(goal),
            images: &goal.images,
            resources: &goal.resources,
            ..of_tree
        },
    }
}
