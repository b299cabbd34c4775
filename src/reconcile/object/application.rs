//! Gathers the evidence on an Application, and asks for what its verdict needs.

use std::time::Duration;

use super::{Judgement, ObjectState, Observed, Role};
use crate::{
    cache::{Need, Subscription, WatchState},
    crd::{AppTarget, OwnerPolicy, Reason, RefreshMode, RevisionPolicy, SyncSpec, Target},
    objects::{Application, Key, Kind, Object, Operation, SyncState, Version, fingerprint},
    reconcile::{
        Authority, Context, heads,
        holding::MustHold,
        owners::{Owners, Query},
        sync,
        target::Shared,
    },
    time,
    verdict::{
        Check, Doubt, Evaluation, Refresh, Standing, Verdict,
        application::{
            self, Ancestry, Evidence, Filters, Lookup, Objects, Pins, RefreshAccess, Wanted,
        },
    },
};

/// Argo CD itself tries a failed comparison again only at its next poll, after the grace period.
const RETRY: Duration = Duration::from_secs(5);

impl ObjectState {
    pub(super) fn application<'a>(
        &mut self,
        observed: Observed<'a>,
        app: &Application,
        goal: &AppTarget,
        shared: &mut Shared,
        cx: &mut Context<'a>,
    ) -> Check<Judgement> {
        let Observed {
            object,
            role,
            is_current,
        } = observed;
        let Object { key, meta, .. } = object;
        let is_synced_here = match role {
            Role::Named | Role::Selected => true,
            Role::Child => goal.syncs_tree() && self.must_hold != MustHold::No,
            Role::Released => false,
        };
        if let Some(syncs) = shared.syncs.as_mut().filter(|_| is_synced_here) {
            // A project can take its consent back while a request waits to be sent.
            let is_unsent = syncs
                .record(key)
                .is_some_and(|own| Version::parse(&own.resource_version) == Some(meta.version));
            if let Some(sync) = goal.sync.as_ref().filter(|_| is_unsent) {
                cx.require_consent(
                    object,
                    app,
                    Some(&sync::spec_for(sync, role == Role::Child)),
                )?;
            }
            syncs.observe(object, app, cx)?;
        }
        let syncs = shared.syncs.as_deref().filter(|_| is_synced_here);
        let own_sync = syncs.and_then(|syncs| syncs.record(key));
        let is_rolled_out = syncs.is_some()
            && own_sync.is_none()
            && role != Role::Named
            && cx.is_rolled_out_by_set(object)?;
        let sync = (goal.sync.as_ref()).filter(|_| is_synced_here && !is_rolled_out);
        let sync = sync.map(|sync| sync::spec_for(sync, role == Role::Child));
        let sync = sync.as_deref();
        let to_start = sync.filter(|_| own_sync.is_none());
        let chosen = syncs
            .filter(|_| to_start.is_some())
            .map_or(&[][..], |syncs| &syncs.chosen);
        let refreshed = self.is_refreshed(object, goal, cx);
        let hard = goal.refresh == RefreshMode::Hard && !refreshed;
        if hard {
            cx.require_consent(object, app, to_start)?;
        }
        // Asked for this early, the project is there by the time that the refresh is answered.
        let may_be_held = to_start.is_some()
            || (app.auto_sync.is_some() && app.sync == SyncState::OutOfSync)
            || app
                .running_operation()
                .is_some_and(Operation::is_held_by_window);
        let closure = may_be_held
            .then(|| cx.closure(object, app).ok().flatten())
            .flatten();

        let (inherited_pins, pins_note) = match goal
            .revision_from
            .as_ref()
            .filter(|_| role.is_judged_root())
        {
            Some(id) => heads::pins_from(id, &shared.earlier, app)?,
            None => Default::default(),
        };
        let mut wanted = self.wanted(goal, role, sync, cx);
        if !inherited_pins.is_empty() {
            wanted.pins = Pins::from_sources(&inherited_pins);
        }
        // A sync that cannot start at once may find that the branch has moved on.
        wanted.shows_head = !refreshed
            && own_sync.is_none()
            && ((sync.is_some() && (app.is_busy || goal.syncs_many()))
                || cx.lacks_head(object, app, shared.index));
        let surveyed = self.survey(object, app, &wanted, cx);
        let has_images = application::has_images(app, &wanted, Some(&surveyed.findings));
        let epoch = (
            application::epoch(app, &wanted),
            (has_images, surveyed.findings.epoch),
            heads::differs(chosen, app),
            wanted
                .or_later
                .then(|| cx.count_pinned_heads(app, wanted.pins)),
        );
        let epoch = self.enter(fingerprint(epoch), cx.cache.seq());
        let access = refresh_access(key, goal, cx);
        let inherited = self.inherits(application::ended_operation(app), is_current);
        let evidence = Evidence {
            access,
            refreshed,
            settled: cx.cache.refreshed(key, epoch, false).is_some(),
            has_passed: self.has_passed,
            pin: self.seen.pin.as_ref(),
            own_sync,
            inherited,
            heads: &cx.heads,
            chosen,
            closure: closure.as_ref(),
            argocd_namespace: &cx.policy.argocd_namespace,
            rewritten: &cx.rewritten,
            objects: Some(cx),
            findings: Some(&surveyed.findings),
        };
        let mut evaluation = application::evaluate(meta, app, &wanted, evidence);
        evaluation.notes.extend(pins_note);
        if is_rolled_out {
            evaluation
                .notes
                .push("its ApplicationSet has RollingSync, so this wait does not sync it".into());
        }
        if evaluation.to_sync.is_some() && goal.syncs_many() {
            evaluation.verdict =
                Verdict::blocked(Reason::SyncQueued, "waiting for its turn to be synced");
        }
        if let Some(own) = own_sync.filter(|_| {
            role.is_judged_root() && wanted.pins.is_empty() && !goal.overrides_revision()
        }) {
            evaluation
                .notes
                .extend(heads::note_on_drift(&shared.earlier, app, own));
        }
        let has_started = own_sync.is_some();

        let may_refresh = access == RefreshAccess::Allowed;
        let refresh =
            (evaluation.verdict.refresh).filter(|when| may_refresh || *when == Refresh::Now);
        // When it answers, Argo CD can drop an annotation that was added meanwhile, such as the consent.
        let lacks_consent = to_start.is_some()
            && role != Role::Child
            && cx.require_consent(object, app, sync).is_err();
        self.ask_for_refresh(key, refresh.filter(|_| !lacks_consent), hard, cx);
        if (may_refresh && meta.refresh_pending()) || (sync.is_some() && app.has_unstarted_sync()) {
            cx.need(Need::Nudge(key.clone()));
        }
        let proof = self.prove(std::mem::take(&mut evaluation.inputs), meta.version, cx);
        ask_git(&mut evaluation, cx);

        if evaluation.pin.is_some() && is_current {
            shared.owners.note_pin(cx.cache.seq());
        }
        // What the target comes to want may have been pushed after the owners were checked.
        let takes_head = to_start.is_some() && chosen.is_empty();
        if evaluation.is_compared && role.is_judged_root() && (takes_head || sync.is_none()) {
            let version = fingerprint((has_images, takes_head.then_some(&app.compared.revisions)));
            if self
                .owners_checked_for
                .replace(version)
                .is_some_and(|last| last != version)
            {
                shared.owners.check_again(cx.cache.seq());
            }
        }
        // A tree has judged a child's parent, and the owners of an app that has gone on were checked before.
        let is_checked =
            !role.is_judged_root() || has_started || (role == Role::Named && shared.has_passed);
        let owners = if is_checked {
            Ok(shared.owners.notes(object))
        } else {
            check_owners(
                object,
                app,
                goal,
                wanted.pins,
                shared.index,
                &mut shared.owners,
                cx,
            )
        };
        let may_go_on = owners.and_then(|notes| {
            evaluation.notes.extend(notes);
            // A child's consent matters only once it turns out to need the sync.
            if to_start.is_some() && (role != Role::Child || evaluation.to_sync.is_some()) {
                cx.require_consent(object, app, sync)?;
            }
            (evaluation.to_sync.iter()).try_for_each(|_| sync::require_may_start(object, app, cx))
        });
        if let Err(obstacle) = may_go_on {
            hold_back(&mut evaluation, obstacle);
        }
        if evaluation.is_compared && refreshed && is_current {
            let shows_pin =
                (app.compared.iter()).any(|(source, revision)| wanted.pins.names(source, revision));
            let goes_on = evaluation.to_sync.is_some()
                || shows_pin
                || (evaluation.verdict.standing == Standing::Passed && !shared.has_passed);
            cx.note_heads(
                object,
                app,
                goes_on && cx.is_revision_source(&Target::from(goal)),
            );
        }
        let proof = proof.and(self.prove_survey(object, surveyed, &mut evaluation, cx));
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
                optional: false,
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
        let is_root = role.is_judged_root();
        Wanted {
            health: match self.must_hold {
                MustHold::OrHealthy => health.or_healthy(),
                _ => health,
            },
            sync_status: goal.sync_status.unwrap_or(cx.spec.sync_status),
            operation: goal.operation_status,
            pins: if is_root {
                Pins::of(goal)
            } else {
                Pins::default()
            },
            images: if is_root { &goal.images } else { &[] },
            filters: Filters::of(goal, role != Role::Child),
            recursive: goal.recursive,
            hard_refresh: goal.refresh == RefreshMode::Hard,
            sync,
            is_child: role == Role::Child,
            target_syncs: goal.sync.is_some(),
            is_released: self.must_hold == MustHold::No,
            syncs_tree: goal.syncs_tree(),
            or_later: goal.revision_policy == RevisionPolicy::OrLater,
            shows_head: false,
            gate: cx.gate(),
        }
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

/// Until the obstacle is gone, the app's status may be an old spec's, so nothing follows from it.
fn hold_back(evaluation: &mut Evaluation, obstacle: Verdict) {
    // While the app's own refresh is on its way, that is what proves its cache current.
    let refresh = evaluation
        .verdict
        .refresh
        .filter(|_| obstacle.standing == Standing::Unsure);
    evaluation.verdict = Verdict {
        refresh,
        ..obstacle
    };
    evaluation.to_sync = None;
    evaluation.children = None;
    if let Some(pin) = &mut evaluation.pin {
        pin.synced = false;
        pin.through.clear();
    }
}

/// The command line has a git checkout to ask, whose answer wins over Argo CD's evidence.
fn ask_git(evaluation: &mut Evaluation, cx: &mut Context<'_>) {
    if !matches!(cx.policy.authority, Authority::Caller) {
        return;
    }
    for (revision, pin) in std::mem::take(&mut evaluation.ancestry) {
        match cx.cache.ancestry(&revision, &pin) {
            Some(Ok(_)) => {}
            Some(Err(failure)) => {
                let note = format!(
                    "only Argo CD's evidence counts, since git cannot tell which commits are later: {failure}"
                );
                evaluation
                    .notes
                    .extend(Some(note).filter(|note| !evaluation.notes.contains(note)));
            }
            None => {
                cx.need(Need::Ancestry { revision, pin });
                // The answer decides what blocks, and whether the pin or the head is synced.
                evaluation.to_sync = None;
                evaluation.verdict = Verdict::unsure(
                    Doubt::Reading,
                    Reason::Observing,
                    "asking git whether the revision contains the pin",
                );
            }
        }
    }
}

fn refresh_access<'a>(key: &Key, goal: &AppTarget, cx: &Context<'a>) -> RefreshAccess<'a> {
    match cx.cache.refresh_failure(key) {
        _ if goal.refresh == RefreshMode::None => RefreshAccess::Off,
        Some(failure) if failure.is_refusal() => RefreshAccess::Denied(&failure.message),
        _ => RefreshAccess::Allowed,
    }
}

impl Objects for Context<'_> {
    fn ancestry(&self, revision: &str, pin: &str) -> Ancestry {
        match self.cache.ancestry(revision, pin) {
            Some(Ok(true)) => Ancestry::Contains,
            Some(Ok(false)) => Ancestry::Lacks,
            None if matches!(self.policy.authority, Authority::Caller) => Ancestry::Pending,
            None | Some(Err(_)) => Ancestry::Unknown,
        }
    }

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
