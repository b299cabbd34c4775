//! Gathers the evidence on an Application, and asks for what its verdict needs.

mod lookup;
mod owners;
mod plan;
mod refresh;

pub(in crate::reconcile) use owners::check_owners;

use super::{Judgement, ObjectState, Observed, Role, workloads::Surveyed};
use crate::{
    api::{AppTarget, RefreshMode, RevisionPolicy, SyncSpec, Target},
    objects::{Application, Operation, SyncState, fingerprint},
    reconcile::{Context, heads, holding::MustHold, target::Shared},
    verdict::{
        Check, Evaluation, Standing, Verdict,
        application::{self, Evidence, Filters, Pins, Wanted},
        window::Closure,
    },
};
use plan::SyncPlan;

/// One version of an app, with what its target asks of it.
struct Member<'a, 'b> {
    observed: Observed<'a>,
    app: &'b Application,
    goal: &'b AppTarget,
    plan: &'b SyncPlan<'b>,
    wanted: Wanted<'b>,
    /// This version has the answer to a refresh of this run.
    is_refreshed: bool,
}

impl ObjectState {
    pub(super) fn application<'a>(
        &mut self,
        observed: Observed<'a>,
        app: &Application,
        goal: &AppTarget,
        shared: &mut Shared,
        cx: &mut Context<'a>,
    ) -> Check<Judgement> {
        let Observed { object, role, .. } = observed;
        let syncs = shared.syncs.as_deref_mut();
        let plan = SyncPlan::update(observed, app, goal, self.must_hold, syncs, cx)?;
        let is_refreshed = self.is_refreshed(object, goal, cx);
        if goal.refresh == RefreshMode::Hard && !is_refreshed {
            cx.require_consent(object, app, plan.to_start())?;
        }
        // Asked for this early, the project is there by the time that the refresh is answered.
        let closure = (plan.to_start().is_some() || may_await_window(app))
            .then(|| cx.closure(object, app).ok().flatten())
            .flatten();
        let (inherited_pins, pins_note) = match &goal.revision_from {
            Some(id) if role.is_judged_root() => heads::pins_from(id, &shared.earlier, app)?,
            _ => Default::default(),
        };
        let mut wanted = self.wanted(goal, role, plan.spec(), cx);
        if !inherited_pins.is_empty() {
            wanted.pins = Pins::from_sources(&inherited_pins);
        }
        // A sync that cannot start at once may find that the branch has moved on.
        wanted.shows_head = !is_refreshed
            && plan.record.is_none()
            && ((plan.spec().is_some() && (app.is_busy || goal.syncs_many()))
                || cx.lacks_head(object, app, shared.index));
        let member = Member {
            observed,
            app,
            goal,
            plan: &plan,
            wanted,
            is_refreshed,
        };

        let surveyed = self.survey(object, app, &wanted, cx);
        let has_images = application::has_images(app, &wanted, Some(&surveyed.findings));
        let mut evaluation = self.evaluate(&member, &surveyed, has_images, closure.as_ref(), cx);
        evaluation.notes.extend(pins_note);
        member.explain_sync(&mut evaluation, &shared.earlier);

        self.ask_for_refresh(&member, evaluation.verdict.refresh, cx);
        let inputs = std::mem::take(&mut evaluation.inputs);
        let proof = self.prove(inputs, object.meta.version, cx);
        lookup::ask_git(&mut evaluation, cx);

        self.expire_owner_check(&member, &evaluation, has_images, &mut shared.owners, cx);
        let may_go_on = member
            .require_owners(shared.index, shared.has_passed, &mut shared.owners, cx)
            .and_then(|notes| {
                evaluation.notes.extend(notes);
                member.require_may_sync(&evaluation, cx)
            });
        if let Err(obstacle) = may_go_on {
            hold_back(&mut evaluation, obstacle);
        }
        member.note_heads(&evaluation, shared.has_passed, cx);
        let proof = proof.and(self.prove_survey(object, surveyed, &mut evaluation, cx));
        Ok((evaluation, proof))
    }

    fn evaluate(
        &mut self,
        member: &Member<'_, '_>,
        surveyed: &Surveyed,
        has_images: bool,
        closure: Option<&Closure>,
        cx: &Context<'_>,
    ) -> Evaluation {
        let Member {
            observed,
            app,
            plan,
            wanted,
            ..
        } = member;
        let key = &observed.object.key;
        let pinned_heads = match wanted.or_later {
            true => cx.count_pinned_heads(app, wanted.pins),
            false => 0,
        };
        if self.heads_since.0 != pinned_heads {
            self.heads_since = (pinned_heads, cx.cache.seq());
        }
        let epoch = (
            application::epoch(app, wanted),
            (has_images, surveyed.findings.epoch),
            heads::differs(plan.chosen, app),
            pinned_heads,
        );
        let epoch = self.enter(fingerprint(epoch), cx.cache.seq());
        let inherited = self.inherits(application::ended_operation(app), observed.is_current);
        let evidence = Evidence {
            access: refresh::access(key, member.goal, cx),
            refreshed: member.is_refreshed,
            settled: cx.cache.refreshed(key, epoch, false).is_some(),
            lacks_hydration: cx
                .cache
                .lacks_hydration(observed.object, self.heads_since.1),
            has_passed: self.has_passed,
            pin: self.seen.pin.as_ref(),
            own_sync: plan.record,
            inherited,
            heads: &cx.heads,
            chosen: plan.chosen,
            closure,
            argocd_namespace: &cx.policy.argocd_namespace,
            rewritten: &cx.rewritten,
            objects: Some(cx),
            findings: Some(&surveyed.findings),
        };
        application::evaluate(&observed.object.meta, app, wanted, evidence)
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

impl Member<'_, '_> {
    /// Notes the heads that a refresh has found, for the syncs that come later.
    fn note_heads(&self, evaluation: &Evaluation, has_passed: bool, cx: &mut Context<'_>) {
        if !(evaluation.is_compared && self.is_refreshed && self.observed.is_current) {
            return;
        }
        let shows_pin = (self.app.compared.iter())
            .any(|(source, revision)| self.wanted.pins.names(source, revision));
        let goes_on = evaluation.to_sync.is_some()
            || shows_pin
            || (evaluation.verdict.standing == Standing::Passed && !has_passed);
        let is_handed_on = goes_on && cx.is_revision_source(&Target::from(self.goal));
        cx.note_heads(self.observed.object, self.app, is_handed_on);
    }
}

/// Whether a sync window may be holding someone else's sync.
fn may_await_window(app: &Application) -> bool {
    (app.auto_sync.is_some() && app.sync == SyncState::OutOfSync)
        || (app.running_operation()).is_some_and(Operation::is_held_by_window)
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
