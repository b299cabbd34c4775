//! What a target's `sync` means for one app.

use std::borrow::Cow;

use super::Member;
use crate::{
    api::{AppTarget, Reason, SourceRevision, SyncRecord, SyncSpec},
    objects::{Application, Version},
    reconcile::{
        Context, heads,
        holding::MustHold,
        object::{Observed, Role},
        sync::{self, Syncs},
    },
    verdict::{Check, Evaluation, Verdict},
};

#[derive(Default)]
pub(super) struct SyncPlan<'a> {
    /// Absent if the target does not sync this app.
    spec: Option<Cow<'a, SyncSpec>>,
    /// The sync that the run has started.
    pub record: Option<&'a SyncRecord>,
    /// The revisions that a sync which has yet to start must keep to.
    pub chosen: &'a [SourceRevision],
    /// Its ApplicationSet syncs it.
    is_rolled_out: bool,
}

impl<'a> SyncPlan<'a> {
    /// Brings the app's record up to date first, which fails if its sync has.
    pub fn update(
        observed: Observed<'_>,
        app: &Application,
        goal: &'a AppTarget,
        must_hold: MustHold,
        syncs: Option<&'a mut Syncs>,
        cx: &mut Context<'_>,
    ) -> Check<Self> {
        let Observed { object, role, .. } = observed;
        let is_synced_here = match role {
            Role::Named | Role::Selected => true,
            Role::Child => goal.syncs_tree() && must_hold != MustHold::No,
            Role::Released => false,
        };
        let Some((syncs, spec)) = syncs.zip(goal.sync.as_ref()).filter(|_| is_synced_here) else {
            return Ok(Self::default());
        };
        let spec = sync::spec_for(spec, role == Role::Child);
        // A project can take its consent back while a request waits to be sent.
        let is_unsent = (syncs.record(&object.key))
            .is_some_and(|own| Version::parse(&own.resource_version) == Some(object.meta.version));
        if is_unsent {
            cx.require_consent(object, app, Some(&spec))?;
        }
        syncs.observe(object, app, cx)?;
        let record = syncs.record(&object.key);
        let is_rolled_out =
            record.is_none() && role != Role::Named && cx.is_rolled_out_by_set(object)?;
        Ok(Self {
            spec: (!is_rolled_out).then_some(spec),
            record,
            chosen: match record {
                None if !is_rolled_out => &syncs.chosen,
                _ => &[],
            },
            is_rolled_out,
        })
    }

    pub fn spec(&self) -> Option<&SyncSpec> {
        self.spec.as_deref()
    }

    pub fn to_start(&self) -> Option<&SyncSpec> {
        self.spec().filter(|_| self.record.is_none())
    }
}

impl Member<'_, '_> {
    /// Adds what only the run knows of the sync. `earlier` is what its dependencies reached.
    pub(super) fn explain_sync(&self, evaluation: &mut Evaluation, earlier: &[SourceRevision]) {
        if self.plan.is_rolled_out {
            let note = "its ApplicationSet has RollingSync, so this wait does not sync it";
            evaluation.notes.push(note.into());
        }
        if evaluation.to_sync.is_some() && self.goal.syncs_many() {
            evaluation.verdict =
                Verdict::blocked(Reason::SyncQueued, "waiting for its turn to be synced");
        }
        let takes_head = self.observed.role.is_judged_root()
            && self.wanted.pins.is_empty()
            && !self.goal.overrides_revision();
        if let Some(own) = self.plan.record.filter(|_| takes_head) {
            (evaluation.notes).extend(heads::note_on_drift(earlier, self.app, own));
        }
    }

    /// A child's consent matters only once it turns out to need the sync.
    pub(super) fn require_consent(&self, is_needed: bool, cx: &mut Context<'_>) -> Check {
        match self.plan.to_start() {
            Some(spec) if is_needed || self.observed.role != Role::Child => {
                cx.require_consent(self.observed.object, self.app, Some(spec))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn require_may_sync(&self, evaluation: &Evaluation, cx: &mut Context<'_>) -> Check {
        self.require_consent(evaluation.to_sync.is_some(), cx)?;
        match evaluation.to_sync {
            Some(_) => sync::require_may_start(self.observed.object, self.app, cx),
            None => Ok(()),
        }
    }
}
