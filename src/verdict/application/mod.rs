//! The verdict on an Argo CD Application.
//!
//! Its status carries no generation, and two loops write it. So the checks run in a fixed order,
//! and both success and failure come only after those that prove the status fresh.

mod freshness;
mod operation;
mod pause;
mod pins;
mod resources;

pub use operation::{blames_child, describe_failure, describe_running};
pub use pins::Pins;
pub use resources::{passes_filters, select};

use super::{Check, Standing, Verdict, require_images};
use crate::{
    crd::{PinSighting, Reason, ResourceFilter, SyncRecord, WantedHealth, WantedSync},
    objects::{
        Application, Key, Kind, Meta, Object, Operation, OperationPhase, Str, SyncState,
        fingerprint,
    },
    text,
};
use pins::Match;

/// What one Application must be.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wanted<'a> {
    pub health: WantedHealth,
    pub sync: WantedSync,
    pub pins: Pins<'a>,
    pub images: &'a [String],
    pub resources: &'a [ResourceFilter],
    pub ignored: &'a [ResourceFilter],
    pub recursive: bool,
    /// A refresh is needed even for an exact pin.
    pub hard_refresh: bool,
    /// The sync that this run has started.
    pub own_sync: Option<&'a SyncRecord>,
    /// The run's sync deploys something other than the tracked revision.
    pub overridden: bool,
    /// The wait itself, if it is stored in the cluster and so could be part of the app.
    pub gate: Option<Gate<'a>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Gate<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    /// Whether the wait counts toward the health of an app that it is part of.
    pub has_health: bool,
}

/// What the run knows beyond the object.
#[derive(Clone, Copy, Debug, Default)]
pub struct Evidence<'a> {
    pub access: RefreshAccess<'a>,
    /// Argo CD has answered a refresh that was asked for in this run.
    pub refreshed: bool,
    /// It has answered one that was asked for after the run saw the present [`epoch`].
    pub settled: bool,
    pub pin: Option<&'a PinSighting>,
    /// The last operation had already ended when the run first looked.
    pub inherited: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RefreshAccess<'a> {
    #[default]
    Allowed,
    /// `refresh: None`.
    Off,
    /// The API server refused, in these words.
    Denied(&'a str),
}

/// What a judgement found out on the way.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    pub wants_refresh: bool,
    /// Only another comparison can clear the fault.
    pub wants_retry: bool,
    pub pin: Option<PinSighting>,
    /// For a recursive target, once the app's list of them can be trusted.
    pub children: Option<Vec<Key>>,
}

/// Changes when an earlier refresh stops being proof that the status is fresh.
pub fn epoch(app: &Application, wanted: &Wanted<'_>) -> u64 {
    let has_images = require_images(wanted.images, &app.images).is_ok();
    fingerprint((app.is_busy(), ended_operation(app), has_images))
}

/// Identifies the last operation, if it has ended.
pub fn ended_operation(app: &Application) -> Option<u64> {
    let operation = app
        .operation
        .as_ref()
        .filter(|operation| !operation.is_running())?;
    Some(fingerprint((
        operation.started_at,
        operation.finished_at,
        &operation.release.revisions,
    )))
}

/// The verdict under `until: Deleted` on an app that is still there.
pub fn still_present(object: &Object) -> Verdict {
    let error = object
        .application()
        .and_then(|app| app.condition("DeletionError"));
    let message = if object.meta.deleting {
        let held = format!(
            "being deleted, held by {}",
            text::some_of(&object.meta.finalizers)
        );
        text::detailed(held, error.map_or("", |error| &error.message))
    } else {
        "exists, and nobody has deleted it yet".into()
    };
    Verdict::blocked(Reason::NotDeleted, message)
}

/// One judgement of one version of an Application.
pub struct Judge<'a> {
    meta: &'a Meta,
    app: &'a Application,
    wanted: &'a Wanted<'a>,
    evidence: Evidence<'a>,
    pub findings: Findings,
}

impl<'a> Judge<'a> {
    pub fn new(
        meta: &'a Meta,
        app: &'a Application,
        wanted: &'a Wanted<'a>,
        evidence: Evidence<'a>,
    ) -> Self {
        Self {
            meta,
            app,
            wanted,
            evidence,
            findings: Findings::default(),
        }
    }

    pub fn verdict(&mut self) -> Verdict {
        let verdict = self.check_ready().unwrap_or_else(|verdict| verdict);
        if let Some(deadlock) = self.deadlock(&verdict) {
            return deadlock;
        }
        let decided = verdict.standing == Standing::Unsure
            || (verdict.standing == Standing::Failed && !self.wanted.pins.is_empty())
            || matches!(
                verdict.reason,
                Reason::Forbidden | Reason::InvalidSpec | Reason::RemoteChildren
            );
        match require_images(self.wanted.images, &self.app.images) {
            Err(mut missing) if !decided => {
                if verdict.standing != Standing::Passed {
                    missing.message += &format!("; meanwhile {}", verdict.message);
                }
                missing
            }
            _ => verdict,
        }
    }

    /// The revisions to sync, once Argo CD has seen the wanted ones and is free to.
    pub fn revisions_to_sync(&mut self) -> Check<&'a [Str]> {
        let pin = self.require_comparison()?;
        if let Some(deadlock) = self.deadlock(&Verdict::blocked(Reason::SyncQueued, "")) {
            return Err(deadlock);
        }
        if self.app.is_busy() {
            let running = describe_running(self.app).message;
            return Err(Verdict::blocked(
                Reason::SyncQueued,
                format!("waiting for another operation: {running}"),
            ));
        }
        // Until then the compared revision may be one that the last operation has left behind.
        self.require_settled()?;
        match self.app.applied() {
            _ if pin != Match::No => Ok(&self.app.compared.revisions),
            Some(applied) if self.pin_is_applied() && self.app.sync == SyncState::Synced => {
                Ok(&applied.revisions)
            }
            _ => Err(self.wrong_revision()),
        }
    }

    fn check_ready(&mut self) -> Check<Verdict> {
        let pin = self.require_comparison()?;
        let while_busy = self.app.is_busy().then(|| self.check_while_busy(pin));
        if self.wanted.recursive && (pin != Match::No || self.pin_holds_through()) {
            let is_syncing = matches!(while_busy, Some(Err(_)));
            self.findings.children = Some(self.children(is_syncing)?);
        }
        if let Some(outcome) = while_busy {
            self.note_pin_while_busy(pin);
            return outcome;
        }
        self.require_settled()?;
        self.require_revision(pin)?;
        self.require_no_failed_operation(pin)?;
        let judged = self.judged()?;
        self.require_synced(&judged)?;
        self.require_health(&judged)?;
        Ok(self.passed())
    }

    fn require_revision(&mut self, pin: Match) -> Check {
        if self
            .app
            .operation
            .as_ref()
            .is_some_and(|operation| operation.local)
        {
            let message = "it was synced from local manifests, which Argo CD compares in place of its source; sync it from the source";
            return Err(Verdict::blocked(Reason::StaleStatus, message));
        }
        if let Some(own) = self.wanted.own_sync.filter(|_| self.wanted.overridden) {
            if self.applied_revisions() == own.revisions {
                return Ok(());
            }
            return Err(self.superseded());
        }
        if pin == Match::No {
            if !self.pin_holds_through() {
                return Err(self.wrong_revision());
            }
            if self.evidence.pin.is_none() {
                self.note_pin(false);
            }
            return Ok(());
        }
        self.note_pin(self.app.sync == SyncState::Synced);
        Ok(())
    }

    fn note_pin(&mut self, synced: bool) {
        if !self.wanted.pins.is_empty() {
            let deployed = self
                .applied_revisions()
                .iter()
                .map(Str::to_string)
                .collect();
            self.findings.pin = Some(PinSighting { deployed, synced });
        }
    }

    /// A later commit may come before the operation ends, and the pin is then never compared again.
    fn note_pin_while_busy(&mut self, pin: Match) {
        let changes_nothing_more = |operation: &Operation| {
            operation.is_running()
                && operation.is_past_its_waves()
                && self.app.reconciled_at > operation.started_at
        };
        if pin != Match::No && self.app.real_operation().is_some_and(changes_nothing_more) {
            self.note_pin(self.app.sync == SyncState::Synced);
        }
    }

    fn applied_revisions(&self) -> &'a [Str] {
        self.app.applied().map_or(&[], |applied| &applied.revisions)
    }

    /// Whether the run has replaced what Argo CD compares with. Synced is then how a lagging cache looks.
    fn is_off_head(&self) -> bool {
        self.wanted.overridden && self.applied_revisions() != &*self.app.compared.revisions
    }

    fn pin_is_applied(&self) -> bool {
        self.app
            .applied()
            .is_some_and(|applied| self.wanted.pins.find_in(applied).is_ok_and(Match::is_exact))
    }

    /// Whether the pin still runs, although Argo CD has moved on to comparing something later.
    fn pin_holds_through(&self) -> bool {
        (self.pin_is_applied() && self.is_applied_as_wanted())
            || (self.app.sync == SyncState::Synced && self.pin_was_synced())
    }

    /// Whether the app was seen Synced at the pin, and nothing else has been deployed since.
    fn pin_was_synced(&self) -> bool {
        (self.evidence.pin)
            .is_some_and(|seen| seen.synced && self.applied_revisions() == seen.deployed)
    }

    fn wrong_revision(&self) -> Verdict {
        let replaced = |seen: &PinSighting| {
            self.app.sync == SyncState::Synced || self.applied_revisions() != seen.deployed
        };
        if self.evidence.pin.is_some_and(replaced) && !self.pin_holds_through() {
            return self.superseded();
        }
        Verdict::blocked(
            Reason::WrongRevision,
            self.wanted.pins.describe_mismatch(self.app),
        )
    }

    fn superseded(&self) -> Verdict {
        let running = if self.app.sync == SyncState::Synced {
            self.reached()
        } else {
            self.applied_revisions()
        };
        let message = format!(
            "the wanted revision was replaced by {}",
            pins::short(running)
        );
        Verdict::failed(Reason::Superseded, message)
    }

    /// Whether the last operation is the run's own, whole, and succeeded at something other than what
    /// Argo CD now compares with. Being OutOfSync then says nothing about what the run deployed.
    fn own_sync_is_behind(&self) -> bool {
        self.own_operation().is_some_and(|operation| {
            operation.phase == OperationPhase::Succeeded
                && !operation.partial
                && operation.release.sources == self.app.compared.sources
                && operation.release.revisions != self.app.compared.revisions
        })
    }

    fn own_operation(&self) -> Option<&'a Operation> {
        let token = &self.wanted.own_sync?.token;
        self.app
            .operation
            .as_ref()
            .filter(|operation| operation.token.as_deref() == Some(token))
    }

    /// The revisions that the app stands at, in the terms of a pin.
    pub fn reached(&self) -> &'a [Str] {
        match &self.app.hydration {
            Some(hydration) => std::slice::from_ref(&hydration.dry_revision),
            None if self.app.sync != SyncState::Synced && self.app.applied().is_some() => {
                self.applied_revisions()
            }
            None => &self.app.compared.revisions,
        }
    }

    fn passed(&self) -> Verdict {
        let (sync, health, at) = (self.app.sync, self.app.health, pins::short(self.reached()));
        let message = if self.is_filtered() {
            format!("the chosen resources are ready at {at}")
        } else {
            format!("{sync:?} and {health:?} at {at}")
        };
        Verdict::passed(Reason::Ready, message)
    }

    fn children(&self, is_syncing: bool) -> Check<Vec<Key>> {
        let admits_unsynced = !self.must_be_synced() && !is_syncing;
        let mut children = Vec::new();
        for resource in self
            .app
            .resources
            .iter()
            .filter(|resource| self.is_judged(resource))
        {
            let kind = match &resource.id {
                id if id.is_argo("Application") => Kind::Application,
                id if id.is_argo("ApplicationSet") => Kind::ApplicationSet,
                _ => continue,
            };
            if resource.requires_pruning && !self.wanted.overridden {
                continue;
            }
            if !self.app.deploys_locally {
                let message = format!(
                    "it deploys {} to another cluster, where it cannot be seen from here; wait for it there, or add it to ignoreResources",
                    resource.id
                );
                return Err(Verdict::failed(Reason::RemoteChildren, message));
            }
            // Until the parent has applied a child's spec, the parent blocks, and the child's
            // state is the old spec's.
            let is_synced = resource.sync == SyncState::Synced && !self.wanted.overridden;
            if is_synced || admits_unsynced {
                children.push(Key::new(kind, resource.id.namespace(), resource.id.name()));
            }
        }
        Ok(children)
    }
}
