//! Starts a target's sync at most once, and follows it to its result.
//!
//! The intent is stored first, with the resourceVersion of the Application. The request carries
//! that version, so however often and by whomever it is sent, at most one copy can take effect.
//! A new intent is made only when it is certain that none did.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::Inquiry;
use crate::{
    cache::{Failure, Request},
    crd::{AppTarget, Reason, SyncPhase, SyncRecord, SyncSpec},
    objects::{Application, Object, Operation, OperationPhase, Str, TOKEN_INFO, Version},
    time,
    verdict::{
        Check, Verdict,
        application::{blames_child, describe_failure, select},
    },
};

/// A sync request that a step wants made, and whose answer its run must be given.
#[derive(Clone, Debug, PartialEq)]
pub struct SyncOrder {
    pub request: Request,
    pub(super) target: usize,
    pub(super) token: String,
}

#[derive(Debug, Default)]
pub(super) struct Syncer {
    record: Option<SyncRecord>,
    sent: Sent,
    in_flight: bool,
    failure: Option<Failure>,
    failures: u32,
    retry_at: Option<Timestamp>,
}

/// What is known of the copies of the request sent so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Sent {
    /// There were none, or each was rejected.
    #[default]
    NoEffect,
    /// One went unanswered, or an earlier process may have sent one.
    Unknown,
    Accepted,
}

impl Syncer {
    pub fn resume(record: &SyncRecord) -> Self {
        Self {
            record: Some(record.clone()),
            sent: Sent::Unknown,
            ..Self::default()
        }
    }

    /// Another leader may have sent the request while this process was not looking.
    pub fn doubt(&mut self) {
        self.sent = self.sent.max(Sent::Unknown);
    }

    pub fn record(&self) -> Option<&SyncRecord> {
        self.record.as_ref()
    }

    pub fn is_intended(&self) -> bool {
        self.record()
            .is_some_and(|record| record.phase == SyncPhase::Intended)
    }

    pub fn answered(&mut self, token: &str, result: Result<(), Failure>, now: Timestamp) {
        if self.record().is_none_or(|record| record.token != token) {
            return;
        }
        self.sent = self.sent.max(match &result {
            Ok(()) => Sent::Accepted,
            Err(failure) if failure.is_rejection() => Sent::NoEffect,
            Err(_) => Sent::Unknown,
        });
        self.in_flight = false;
        self.failures += 1;
        self.retry_at = Some(time::after(now, time::backoff(self.failures)));
        self.failure = result.err().filter(|failure| !failure.is_conflict());
    }

    /// Records the intent to sync this version of the app.
    pub fn intend(
        &mut self,
        object: &Object,
        app: &Application,
        sync: &SyncSpec,
        revisions: &[Str],
        target: usize,
        inquiry: &Inquiry<'_>,
    ) -> Check {
        require_may_start(inquiry)?;
        if sync.override_revision.is_some() && (app.auto_sync || app.multi_source) {
            let why = if app.auto_sync {
                "auto-sync, which would undo it"
            } else {
                "several sources"
            };
            return Err(Verdict::failed(
                Reason::InvalidSpec,
                format!("sync.overrideRevision is refused: the app has {why}"),
            ));
        }
        select(app, sync.resources.as_deref().unwrap_or_default())?;
        let version = object.meta.version;
        self.record = Some(SyncRecord {
            token: format!("{}-{target}-{version}", inquiry.wait.uid),
            app_uid: object.meta.uid.to_string(),
            resource_version: version.to_string(),
            follows: identify(app.operation.as_ref()),
            revisions: match &sync.override_revision {
                Some(revision) => vec![revision.clone()],
                None => revisions.iter().map(Str::to_string).collect(),
            },
            ..SyncRecord::default()
        });
        (self.sent, self.retry_at) = (Sent::NoEffect, None);
        Ok(())
    }

    /// Brings the record up to date with the app. Passes if the app is now to be judged as usual,
    /// or if there is no record and one is to be made.
    pub fn follow(
        &mut self,
        object: &Object,
        app: &Application,
        goal: &AppTarget,
        target: usize,
        inquiry: &mut Inquiry<'_>,
    ) -> Check {
        let Some(record) = &mut self.record else {
            return Ok(());
        };
        let intended_for = Version::parse(&record.resource_version).unwrap_or_default();
        let own = app
            .operation
            .as_ref()
            .filter(|operation| operation.token.as_deref() == Some(&record.token));
        match (record.phase, own) {
            (SyncPhase::Succeeded | SyncPhase::Failed, _) => {}
            (_, Some(operation)) => note(record, operation, goal),
            _ if app.requested_token.as_deref() == Some(&record.token) => {
                record.phase = SyncPhase::Started
            }
            (SyncPhase::Intended, _) if object.meta.version == intended_for => {
                self.send(object, app, goal, target, inquiry)?;
                return Err(self.waiting());
            }
            _ if object.meta.version <= intended_for || self.in_flight => {
                return Err(self.waiting());
            }
            (SyncPhase::Intended, _) if never_began(record, self.sent, app) => {
                self.record = None;
                return Ok(());
            }
            _ => {
                let message = "another operation replaced its sync before the result could be read; check the app, and change runID to sync again";
                return Err(Verdict::failed(Reason::SyncResultLost, message));
            }
        }
        if record.phase == SyncPhase::Failed && !record.blames_child {
            return Err(Verdict::failed(Reason::SyncFailed, record.message.clone()));
        }
        Ok(())
    }

    fn send(
        &mut self,
        object: &Object,
        app: &Application,
        goal: &AppTarget,
        target: usize,
        inquiry: &mut Inquiry<'_>,
    ) -> Check {
        let (Some(record), Some(sync)) = (&self.record, &goal.sync) else {
            return Ok(());
        };
        let stored = inquiry
            .stored
            .targets
            .get(target)
            .and_then(|status| status.sync.as_deref());
        if stored != Some(record) || self.in_flight || self.sent == Sent::Accepted {
            return Ok(());
        }
        require_may_start(inquiry)?;
        if let Some(at) = self.retry_at.filter(|at| inquiry.now < *at) {
            inquiry.wake_at(at);
            return Ok(());
        }
        let request = Request::Sync {
            key: object.key.clone(),
            version: object.meta.version,
            operation: operation(app, sync, record, inquiry)?,
        };
        inquiry.actions.syncs.push(SyncOrder {
            request,
            target,
            token: record.token.clone(),
        });
        self.in_flight = true;
        Ok(())
    }

    /// The verdict while the request has not taken effect.
    pub fn waiting(&self) -> Verdict {
        match &self.failure {
            Some(failure) if failure.is_refusal() => Verdict::blocked(
                Reason::Forbidden,
                format!("cannot start the sync; allow patch on Applications: {failure}"),
            ),
            Some(failure) => Verdict::blocked(
                Reason::Syncing,
                format!("requesting a sync again: {failure}"),
            ),
            None => Verdict::blocked(Reason::Syncing, "requesting a sync"),
        }
    }
}

fn require_may_start(inquiry: &Inquiry<'_>) -> Check {
    let obstacle = match (inquiry.wait.deleting, inquiry.is_overdue()) {
        (true, _) => "the wait is being deleted",
        (_, true) => "the deadline has passed",
        _ => return Ok(()),
    };
    Err(Verdict::blocked(
        Reason::SyncQueued,
        format!("no sync is started, since {obstacle}"),
    ))
}

fn identify(operation: Option<&Operation>) -> String {
    let Some(operation) = operation else {
        return String::new();
    };
    format!(
        "{}/{}",
        operation.started_at.unwrap_or_default(),
        operation.token.as_deref().unwrap_or_default()
    )
}

/// For an app that has moved past the intended version without showing the token.
fn never_began(record: &SyncRecord, sent: Sent, app: &Application) -> bool {
    // The request erases the previous operation's state, and nothing brings that back.
    let untouched = identify(app.operation.as_ref()) == record.follows
        && (app.operation.is_some() || !app.operation_requested);
    sent == Sent::NoEffect || (sent == Sent::Unknown && untouched)
}

fn note(record: &mut SyncRecord, operation: &Operation, goal: &AppTarget) {
    record.phase = match operation.phase {
        OperationPhase::Running => SyncPhase::Started,
        OperationPhase::Succeeded => {
            record.revisions = operation
                .release
                .revisions
                .iter()
                .map(Str::to_string)
                .collect();
            SyncPhase::Succeeded
        }
        OperationPhase::Failed => {
            record.message = super::report::line(&describe_failure(operation));
            // Only Synced shows that the later waves were applied, which an override never is.
            record.blames_child =
                goal.recursive && !goal.overrides_revision() && blames_child(operation);
            SyncPhase::Failed
        }
    };
}

/// The `operation` to write. Unlike Argo CD's API, its controller fills in nothing from the spec.
fn operation(
    app: &Application,
    sync: &SyncSpec,
    record: &SyncRecord,
    inquiry: &Inquiry<'_>,
) -> Check<Value> {
    let name = |option: &str| option.split('=').next().map(str::to_owned);
    let inherited = app
        .sync_options
        .iter()
        .map(Str::as_str)
        .filter(|own| sync.options.iter().all(|added| name(added) != name(own)));
    let options: Vec<_> = inherited
        .chain(sync.options.iter().map(String::as_str))
        .collect();
    let mut request = json!({"prune": sync.prune, "syncOptions": options, "syncStrategy": {"hook": {"force": sync.force}}});
    if app.multi_source {
        request["revisions"] = json!(record.revisions);
    } else {
        request["revision"] = json!(record.revisions.first());
    }
    if let Some(filters) = &sync.resources {
        let resources: Vec<_> = (select(app, filters)?.iter())
            .map(|resource| &resource.id)
            .map(|id| json!({"group": id.group(), "kind": id.kind(), "namespace": id.namespace(), "name": id.name()}))
            .collect();
        // To Argo CD an empty list means everything.
        if resources.is_empty() {
            return Err(Verdict::failed(
                Reason::InvalidSpec,
                "sync.resources is empty; leave it out to sync the whole app",
            ));
        }
        request["resources"] = resources.into();
    }

    let wait = &inquiry.wait.id;
    let mut operation = json!({
        "sync": request,
        // A manual sync could pass through a deny window.
        "initiatedBy": {"username": format!("argo-wait:{wait}"), "automated": true},
        "info": [{"name": "ApplicationWait", "value": wait.to_string()}, {"name": TOKEN_INFO, "value": record.token}],
    });
    if let Some(Value::Object(mut retry)) = app.retry.as_deref().cloned() {
        // It would let a retry deploy a later revision than the one that was asked for.
        retry.remove("refresh");
        operation["retry"] = retry.into();
    }
    Ok(operation)
}
