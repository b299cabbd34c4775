//! Starts one app's sync at most once, and follows it to its result.
//!
//! The intent is stored first, with the resourceVersion of the Application. The request carries
//! that version, so however often and by whomever it is sent, at most one copy can take effect.
//! A new intent is made only when it is certain that none did.

use std::time::Duration;

use jiff::Timestamp;

use super::{Context, request, require_may_start, withdrawal::Withdrawal};
use crate::{
    api::{Reason, SyncPhase, SyncRecord, SyncSpec},
    cache::{Failure, Request},
    objects::{Application, Key, Object, Operation, OperationPhase, Str, Version},
    reconcile::report,
    time,
    verdict::{Check, Verdict, application::failure, workloads::Suspects},
};

/// How long an intent waits for a lower wave before each try to void it.
const GIVE_WAY: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
pub(super) struct Syncer {
    pub record: SyncRecord,
    pub withdrawal: Option<Box<Withdrawal>>,
    sent: Sent,
    in_flight: bool,
    failure: Option<Failure>,
    failures: u32,
    retry_at: Option<Timestamp>,
    /// Present while a lower wave holds the intent back.
    void_at: Option<Timestamp>,
}

/// What becomes of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Progress {
    Kept,
    /// The app counts as not synced by this attempt.
    Void,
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
    pub fn intend(token: String, object: &Object, app: &Application, revisions: &[Str]) -> Self {
        let record = SyncRecord {
            token,
            app_uid: object.meta.uid.to_string(),
            resource_version: object.meta.version.to_string(),
            follows: identify(app.operation.as_ref()),
            revisions: revisions.iter().map(Str::to_string).collect(),
            ..SyncRecord::default()
        };
        Self {
            record,
            ..Self::default()
        }
    }

    pub fn resume(record: SyncRecord) -> Self {
        Self {
            record,
            sent: Sent::Unknown,
            ..Self::default()
        }
    }

    pub fn doubt(&mut self) {
        self.sent = self.sent.max(Sent::Unknown);
    }

    fn intended_for(&self) -> Version {
        Version::parse(&self.record.resource_version).unwrap_or_default()
    }

    pub fn answered(&mut self, result: Result<(), Failure>, now: Timestamp) {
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

    pub fn observe(
        &mut self,
        object: &Object,
        app: &Application,
        cx: &mut Context<'_>,
    ) -> Check<Progress> {
        let (version, intended_for) = (object.meta.version, self.intended_for());
        // An app that was created again is another app.
        if version > intended_for && object.meta.uid != self.record.app_uid {
            return Ok(Progress::Void);
        }
        if self.require_no_failure(Some(object))? == Progress::Void {
            return Ok(Progress::Void);
        }
        let record = &mut self.record;
        if let Some(own) = own_operation(record, app) {
            return match own.phase {
                OperationPhase::Abandoned => Err(failure(own)),
                _ => Ok(Progress::Kept),
            };
        }
        match record.phase {
            SyncPhase::Succeeded | SyncPhase::Failed => Ok(Progress::Kept),
            _ if app.requested_token.as_deref() == Some(&record.token) => {
                record.phase = SyncPhase::Started;
                Ok(Progress::Kept)
            }
            SyncPhase::Intended
                if version == intended_for && !self.in_flight && self.sent != Sent::Accepted =>
            {
                require_may_start(object, app, cx)?;
                Err(self.waiting())
            }
            _ if version <= intended_for || self.in_flight => Err(self.waiting()),
            SyncPhase::Intended if never_began(record, self.sent, app) => Ok(Progress::Void),
            _ => {
                let detail = "another operation replaced its sync before the result could be read";
                Err(Verdict::failed(Reason::SyncResultLost, detail)
                    .advising("check what the app runs before you sync again, for which a stored wait needs a new runID"))
            }
        }
    }

    /// Records the result of the sync if the app shows it. A hook that never ran leaves no trace, so
    /// nothing excuses a failure.
    pub fn require_no_failure(&mut self, object: Option<&Object>) -> Check<Progress> {
        let record = &mut self.record;
        let own = object
            .and_then(Object::application)
            .and_then(|app| own_operation(record, app));
        if let (SyncPhase::Intended | SyncPhase::Started, Some(own)) = (record.phase, own) {
            let has_failed = matches!(
                own.phase,
                OperationPhase::Failed | OperationPhase::Abandoned
            );
            if std::mem::take(&mut record.carried_over) && has_failed {
                return Ok(Progress::Void);
            }
            note(record, own);
        }
        let detail = match (record.phase, record.message.as_str()) {
            (SyncPhase::Failed, "") => "its sync failed",
            (SyncPhase::Failed, message) => message,
            _ => return Ok(Progress::Kept),
        };
        Err(Verdict::failed(Reason::SyncFailed, detail).suspecting(Suspects::Failed))
    }

    /// For an app that is not judged: whether its sync may have begun and not ended.
    pub fn may_be_running(&self, object: Option<&Object>) -> bool {
        matches!(self.record.phase, SyncPhase::Intended | SyncPhase::Started)
            && object.is_some_and(|object| {
                let token = object
                    .application()
                    .and_then(|app| app.requested_token.as_deref());
                token == Some(&self.record.token)
                    || (object.meta.version <= self.intended_for() && self.may_be_sent())
            })
    }

    /// Whether the request may have been made, and Argo CD shows no operation for it yet.
    pub fn is_untaken(&self, object: &Object, app: &Application) -> bool {
        own_operation(&self.record, app).is_none() && self.may_be_running(Some(object))
    }

    fn may_be_sent(&self) -> bool {
        self.in_flight || self.sent != Sent::NoEffect
    }

    /// For an intent that a lower wave holds back, as after a retry. That wave may need its place,
    /// so the app is given a new version, which voids the intent and every copy of its request.
    pub fn give_way(&mut self, key: Key, cx: &mut Context<'_>) {
        let version = self.intended_for();
        if (cx.cache.get(&key)).is_none_or(|object| object.meta.version != version) {
            return;
        }
        if self.void_at.take_if(|at| *at <= cx.now).is_some() {
            cx.actions.requests.push(Request::Nudge { key, version });
        }
        cx.wake_at(*self.void_at.get_or_insert(time::after(cx.now, GIVE_WAY)));
    }

    /// The request for an intent that is stored, if it is due.
    pub fn request(&mut self, key: &Key, sync: &SyncSpec, cx: &mut Context<'_>) -> Option<Request> {
        self.void_at = None;
        let version = self.intended_for();
        let object = cx
            .cache
            .get(key)
            .filter(|object| object.meta.version == version)?;
        let app = object.application()?;
        if self.in_flight
            || self.sent == Sent::Accepted
            || require_may_start(object, app, cx).is_err()
            || cx.require_consent(object, app, Some(sync)).is_err()
        {
            return None;
        }
        if let Some(at) = self.retry_at.filter(|at| cx.now < *at) {
            cx.wake_at(at);
            return None;
        }
        let operation = request::operation(app, sync, &self.record, &cx.wait.id)?;
        self.in_flight = true;
        Some(Request::Sync {
            key: key.clone(),
            version,
            operation,
        })
    }

    /// The verdict while the request has not taken effect.
    fn waiting(&self) -> Verdict {
        match &self.failure {
            Some(failure) if failure.is_refusal() => {
                Verdict::blocked(Reason::Forbidden, "cannot start the sync")
                    .quoting(&failure.message)
                    .advising("allow patch on Applications")
            }
            _ if self.void_at.is_some() => {
                Verdict::blocked(Reason::SyncQueued, "waiting for a lower sync wave")
            }
            Some(failure) => Verdict::blocked(Reason::Syncing, "requesting a sync again")
                .quoting(&failure.message),
            None => Verdict::blocked(Reason::Syncing, "requesting a sync"),
        }
    }
}

pub(super) fn own_operation<'a>(
    record: &SyncRecord,
    app: &'a Application,
) -> Option<&'a Operation> {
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
        OperationPhase::Running | OperationPhase::Terminating | OperationPhase::Abandoned => {
            SyncPhase::Started
        }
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
