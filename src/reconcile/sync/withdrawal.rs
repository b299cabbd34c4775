//! Takes back a sync that a window holds. Left alone, it would block other syncs, and deploy when
//! the window opens.
//!
//! Argo CD's message stays for a moment after it has resumed, and an operation that is removed then
//! never ends. So it is first told to terminate, after which no step starts, and it is removed only
//! if it has still applied nothing a few seconds later.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    Context, Syncs,
    syncer::{Progress, Syncer, own_operation},
};
use crate::{
    api::SyncPhase,
    cache::{Request, Subscription},
    objects::{Application, Key, Object, Operation, OperationPhase, Version},
    time,
    verdict::{Check, Standing},
};

/// How long a step that began at the last moment is given to show, and a request to be taken up.
const SETTLING: Duration = Duration::from_secs(3);
/// How long Argo CD is given to end a sync that no known window holds. A global project's may.
const TERMINATING: Duration = Duration::from_secs(10);
const RESEND: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct Withdrawal {
    began: Timestamp,
    stopped: Option<Timestamp>,
    /// The version that the last request was for, and when to repeat it.
    asked: Option<(Version, Timestamp)>,
}

impl Syncs {
    /// Takes each withdrawal a step further. Returns the apps that are not done.
    pub fn withdraw(&mut self, cx: &mut Context<'_>) -> Vec<Key> {
        let is_open = |syncer: &Syncer| {
            matches!(
                syncer.record.phase,
                SyncPhase::Intended | SyncPhase::Started
            )
        };
        let open = self.apps.iter().filter(|(_, syncer)| is_open(syncer));
        let mut keys = Vec::from_iter(open.map(|(key, _)| key.clone()));
        // A restart must end the run the same way, and not take the stopped sync for its cause.
        let is_decided = cx.stored.ending.is_some()
            || (cx.stored.targets.get(self.target)).is_some_and(|target| target.skipped);
        keys.retain(|key| {
            let is_stored = is_decided && self.is_stored(key, cx);
            let mut is_pending = false;
            let outcome = self.update(key, |syncer| {
                let progress = syncer.withdraw(key, is_stored, cx)?;
                is_pending = progress.is_none();
                Ok(progress.unwrap_or(Progress::Kept))
            });
            // A broken watch holds the end up only for a sync that was last seen parked.
            let running =
                (cx.cache.get(key)).and_then(|app| app.application()?.running_operation());
            let was_held = running.is_some_and(Operation::is_held_by_window);
            is_pending || outcome.is_err_and(|doubt| doubt.standing == Standing::Unsure || was_held)
        });
        keys
    }
}

impl Syncer {
    /// Absent while there is more to do.
    fn withdraw(
        &mut self,
        key: &Key,
        is_stored: bool,
        cx: &mut Context<'_>,
    ) -> Check<Option<Progress>> {
        cx.require_watch(&Subscription::Object(key.clone()), &mut Default::default())?;
        let object = cx.cache.get(key);
        let Some((object, app)) = object.and_then(|object| Some((object, object.application()?)))
        else {
            return Ok(Some(Progress::Kept));
        };
        let is_untaken = self.is_untaken(object, app);
        let state = self.withdrawal.get_or_insert_with(|| {
            Box::new(Withdrawal {
                began: cx.now,
                stopped: None,
                asked: None,
            })
        });
        let own = own_operation(&self.record, app);
        let Some(own) = own.filter(|own| own.has_applied_nothing()) else {
            if self.record.withdrawn && own.is_none() {
                return Ok(Some(Progress::Void));
            }
            self.record.withdrawn = false;
            let is_done = !is_untaken
                || !may_be_held(object, app, cx)
                || has_lapsed(state.began, SETTLING, cx);
            return Ok(is_done.then_some(Progress::Kept));
        };
        let (key, version) = (key.clone(), object.meta.version);
        let is_stopped = own.phase == OperationPhase::Terminating
            || (own.phase == OperationPhase::Failed && own.message.contains("terminated"));
        if !is_stopped && own.is_held_by_window() {
            if is_stored {
                state.ask(Request::Terminate { key, version }, version, cx);
            }
        } else if !is_stopped {
            let is_done = !own.is_running()
                || !may_be_held(object, app, cx)
                || has_lapsed(state.began, SETTLING, cx);
            return Ok(is_done.then_some(Progress::Kept));
        } else if self.record.withdrawn {
            // Once the operation is gone, only the stored mark tells that it never ran.
            if is_stored && (!app.is_busy || app.requested_token == own.token) {
                state.ask(Request::Withdraw { key, version }, version, cx);
            }
        } else {
            // With the window open, Argo CD ends it by itself, and may be in a step.
            let may_be_in_step = own.is_running() && !may_be_held(object, app, cx);
            let pause = if may_be_in_step {
                TERMINATING
            } else {
                SETTLING
            };
            self.record.withdrawn = has_lapsed(*state.stopped.get_or_insert(cx.now), pause, cx);
        }
        Ok(None)
    }
}

impl Withdrawal {
    fn ask(&mut self, request: Request, version: Version, cx: &mut Context<'_>) {
        let again = match self.asked {
            Some((asked, again)) if asked == version && cx.now < again => again,
            _ => {
                cx.actions.requests.push(request);
                time::after(cx.now, RESEND)
            }
        };
        self.asked = Some((version, again));
        cx.wake_at(again);
    }
}

/// False only if the app's windows can be read and are open.
fn may_be_held(object: &Object, app: &Application, cx: &mut Context<'_>) -> bool {
    !matches!(
        (cx.project(app), cx.closure(object, app)),
        (Ok(Some(project)), Ok(None)) if project.project().is_some_and(|project| !project.has_unread_windows)
    )
}

fn has_lapsed(since: Timestamp, pause: Duration, cx: &mut Context<'_>) -> bool {
    let end = time::after(since, pause);
    if cx.now < end {
        cx.wake_at(end);
    }
    cx.now >= end
}
