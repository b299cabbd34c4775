//! Starts a target's sync at most once, and follows it to its result.
//!
//! The intent is stored first, with the resourceVersion of the Application. The request carries
//! that version, so however often and by whomever it is sent, at most one copy can take effect.
//! A new intent is made only when it is certain that none did.

mod request;

use jiff::Timestamp;

use super::{Context, object::ToSync, report};
use crate::{
    cache::{Failure, Request},
    crd::{Reason, SyncPhase, SyncRecord, SyncSpec},
    objects::{Application, Key, Object, Operation, OperationPhase, Str, Version},
    time,
    verdict::{Check, Verdict, application::failure},
};

/// A sync request that a pass wants made, and whose answer its run must be given.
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

    /// Brings the record up to date with the app. Passes if the app is now to be judged as usual,
    /// or if there is no record and one is to be made.
    pub fn observe(&mut self, object: &Object, app: &Application, cx: &Context<'_>) -> Check {
        self.require_no_failure(Some(object))?;
        let Some(record) = &mut self.record else {
            return Ok(());
        };
        let intended_for = Version::parse(&record.resource_version).unwrap_or_default();
        if let Some(own) = own_operation(record, app) {
            return match own.phase {
                OperationPhase::Abandoned => Err(failure(own)),
                _ => Ok(()),
            };
        }
        match record.phase {
            SyncPhase::Succeeded | SyncPhase::Failed => Ok(()),
            _ if app.requested_token.as_deref() == Some(&record.token) => {
                record.phase = SyncPhase::Started;
                Ok(())
            }
            SyncPhase::Intended
                if object.meta.version == intended_for
                    && !self.in_flight
                    && self.sent != Sent::Accepted =>
            {
                require_may_start(cx)?;
                Err(self.waiting())
            }
            _ if object.meta.version <= intended_for || self.in_flight => Err(self.waiting()),
            SyncPhase::Intended if never_began(record, self.sent, app) => {
                self.record = None;
                Ok(())
            }
            _ => {
                let detail = "another operation replaced its sync before the result could be read";
                Err(Verdict::failed(Reason::SyncResultLost, detail)
                    .advising("check the app, and change runID to sync again"))
            }
        }
    }

    /// Records the result of the sync if the app shows it. A hook that never ran leaves no trace, so
    /// nothing excuses a failure.
    pub fn require_no_failure(&mut self, object: Option<&Object>) -> Check {
        let Some(record) = &mut self.record else {
            return Ok(());
        };
        let own = object
            .and_then(Object::application)
            .and_then(|app| own_operation(record, app));
        if let (SyncPhase::Intended | SyncPhase::Started, Some(own)) = (record.phase, own) {
            note(record, own);
        }
        match record.phase {
            SyncPhase::Failed => Err(Verdict::failed(Reason::SyncFailed, record.message.as_str())),
            _ => Ok(()),
        }
    }

    /// Records the intent to sync an app that is ready for it, or sends the request once that is stored.
    pub fn act(
        &mut self,
        key: &Key,
        to_sync: Option<&ToSync>,
        sync: &SyncSpec,
        target: usize,
        cx: &mut Context<'_>,
    ) {
        let Some((object, app)) = cx
            .cache
            .get(key)
            .and_then(|object| Some((object, object.application()?)))
        else {
            return;
        };
        if require_may_start(cx).is_err() {
            return;
        }
        let version = object.meta.version;
        let Some(record) = &self.record else {
            if let Some(to_sync) = to_sync.filter(|to_sync| to_sync.version == version) {
                self.record = Some(SyncRecord {
                    token: format!("{}-{target}-{version}", cx.wait.uid),
                    app_uid: object.meta.uid.to_string(),
                    resource_version: version.to_string(),
                    follows: identify(app.operation.as_ref()),
                    revisions: to_sync.revisions.iter().map(Str::to_string).collect(),
                    ..SyncRecord::default()
                });
                self.sent = Sent::NoEffect;
                self.retry_at = None;
            }
            return;
        };
        let stored = (cx.stored.targets.get(target)).and_then(|status| status.sync.as_deref());
        let is_due = record.phase == SyncPhase::Intended
            && Version::parse(&record.resource_version) == Some(version)
            && stored == Some(record)
            && !self.in_flight
            && self.sent != Sent::Accepted;
        match self.retry_at {
            _ if !is_due => {}
            Some(at) if cx.now < at => cx.wake_at(at),
            _ => {
                let Some(operation) = request::operation(app, sync, record, &cx.wait.id) else {
                    return;
                };
                cx.actions.syncs.push(SyncOrder {
                    request: Request::Sync {
                        key: key.clone(),
                        version,
                        operation,
                    },
                    target,
                    token: record.token.clone(),
                });
                self.in_flight = true;
            }
        }
    }

    /// The verdict while the request has not taken effect.
    fn waiting(&self) -> Verdict {
        match &self.failure {
            Some(failure) if failure.is_refusal() => {
                Verdict::blocked(Reason::Forbidden, "cannot start the sync")
                    .quoting(&failure.message)
                    .advising("allow patch on Applications")
            }
            Some(failure) => Verdict::blocked(Reason::Syncing, "requesting a sync again")
                .quoting(&failure.message),
            None => Verdict::blocked(Reason::Syncing, "requesting a sync"),
        }
    }
}

pub(super) fn require_may_start(cx: &Context<'_>) -> Check {
    let obstacle = if cx.wait.deleting {
        "the wait is being deleted"
    } else if cx.is_overdue() {
        "the deadline has passed"
    } else {
        return Ok(());
    };
    Err(Verdict::blocked(
        Reason::SyncQueued,
        format!("no sync is started, since {obstacle}"),
    ))
}

fn own_operation<'a>(record: &SyncRecord, app: &'a Application) -> Option<&'a Operation> {
    (app.operation.as_ref()).filter(|operation| operation.token.as_deref() == Some(&record.token))
}

fn identify(operation: Option<&Operation>) -> String {
    operation.map_or_else(String::new, |operation| {
        let token = operation.token.as_deref().unwrap_or_default();
        format!("{}/{token}", operation.started_at.unwrap_or_default())
    })
}

/// For an app that has moved past the intended version without showing the token.
fn never_began(record: &SyncRecord, sent: Sent, app: &Application) -> bool {
    // The request erases the previous operation's state, and nothing brings that back.
    let is_untouched = identify(app.operation.as_ref()) == record.follows
        && (app.operation.is_some() || !app.is_busy);
    sent == Sent::NoEffect || (sent == Sent::Unknown && is_untouched)
}

fn note(record: &mut SyncRecord, operation: &Operation) {
    record.phase = match operation.phase {
        OperationPhase::Running | OperationPhase::Abandoned => SyncPhase::Started,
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
            record.message = report::line(&failure(operation));
            SyncPhase::Failed
        }
    };
}
