//! The source hydrator, which renders a dry commit into a commit on the branch that the app syncs.
//!
//! Pins are about the dry commit. An [`Application`] offers that as plain revisions, so all that is
//! left for this file is whether the hydrator has caught up.

use super::rules::short;
use crate::{
    api::Reason,
    objects::{Application, Hydration, Message, Str},
    verdict::{Check, Doubt, Refresh, Verdict},
};

/// What the run knows of an app, as far as the hydrator's rules need it.
#[derive(Clone, Copy)]
pub(super) struct Knowledge {
    pub may_refresh: bool,
    /// The dry commit is the exact pin, so later ones do not matter.
    pub is_at_pin: bool,
    /// A refresh has been answered since the last hydration.
    pub is_settled: bool,
    /// What the app compares is known to be the pin's, whatever has been staged since.
    pub compares_pin: bool,
}

/// Requires that the app compares what the hydrator has made of the latest dry commit.
pub(super) fn require_caught_up(app: &Application, known: Knowledge) -> Check {
    let Some(hydration) = &app.hydration else {
        return Ok(());
    };
    let detail = "waiting for the source hydrator";
    if !hydration.matches_spec {
        Err(Verdict::stale(detail))
    } else if hydration.is_running() {
        // Any refresh can start one, so it must not restart a grace or stability period.
        Err(Verdict::unsure(
            Doubt::Refreshing,
            Reason::StaleStatus,
            detail,
        ))
    } else if hydration.has_failed() {
        Err(Verdict::faulty(Reason::HydrationFailed, "hydration failed")
            .quoting(&hydration.message)
            .needing(Refresh::Later))
    } else if let Some(later) = unhydrated(app, known.is_at_pin).filter(|_| known.may_refresh) {
        let detail = format!("the source hydrator has seen {later} and not hydrated it");
        Err(Verdict::stale(detail).needing(Refresh::Later))
    } else {
        require_compared(app, hydration, known)
    }
}

/// Others commit to the synced branch too. A head that was read after the hydration contains it.
fn require_compared(app: &Application, hydration: &Hydration, known: Knowledge) -> Check {
    let compared = &*app.compared.revisions;
    let hydrated = std::slice::from_ref(&hydration.hydrated_revision);
    let is_later = known.is_settled || app.applied_revisions() == hydrated;
    let remedy = match (compared == hydrated, hydration.is_staged) {
        (true, _) => return Ok(()),
        // What is staged has not replaced a pin that runs.
        (_, true) if known.compares_pin => return Ok(()),
        (_, true) => "with hydrateTo, fast-forward that branch",
        (_, false) if is_later => return Ok(()),
        (_, false) if known.may_refresh => return Err(refreshing(app).needing(Refresh::Settle)),
        (_, false) => "allow a refresh, which would show that this is a later commit",
    };
    let (hydrated, compared) = (short(hydrated), short(compared));
    let detail = format!("hydrated to {hydrated}, but the branch that it syncs is at {compared}");
    Err(Verdict::stale(detail).advising(remedy))
}

/// A later dry commit that matters to the pins. Only a hard request to the hydrator tells whether it
/// is queued, or changes nothing for this app and will never be hydrated.
fn unhydrated(app: &Application, is_at_pin: bool) -> Option<String> {
    let later = app.hydration.as_ref()?.later_revision.as_ref()?;
    (!is_at_pin).then(|| short(&[later]))
}

pub(super) fn note(app: &Application, is_at_pin: bool) -> Option<String> {
    let later = unhydrated(app, is_at_pin)?;
    Some(format!(
        "the source hydrator has seen {later}, and only a refresh would tell whether that changes this app"
    ))
}

/// The verdict while a refresh of the app is unanswered.
pub(super) fn refreshing(app: &Application) -> Verdict {
    let waiting = |whom| {
        let detail = format!("waiting for Argo CD's {whom} to answer a refresh");
        Verdict::unsure(Doubt::Refreshing, Reason::Refreshing, detail)
    };
    match app.hydration {
        None => waiting("application controller"),
        Some(_) => with_error(waiting("application controller and source hydrator"), app),
    }
}

/// A hydrator that is off, or skips the app, never answers, and an error may say why.
pub(super) fn with_error(waiting: Verdict, app: &Application) -> Verdict {
    match app.error() {
        Some(error) => waiting.quoting(&error.message),
        None => waiting,
    }
}

/// Whether another hydration may mend what keeps the app from passing.
pub(super) fn may_mend(app: &Application, takes_latest: bool) -> bool {
    app.hydration.as_ref().is_some_and(|last| {
        last.has_failed()
            || last.later_revision.is_some()
            || (app.error().is_some() && takes_latest)
    })
}

pub(super) fn failure(app: &Application) -> Option<&Message> {
    let last = app.hydration.as_ref()?;
    last.has_failed().then_some(&last.message)
}

pub(super) fn is_running(app: &Application) -> bool {
    (app.hydration.as_deref()).is_some_and(Hydration::is_running)
}

/// Whether a hydration is under way, or is due for the present spec.
pub(super) fn is_busy(app: &Application) -> bool {
    (app.hydration.as_ref()).is_some_and(|last| last.is_running() || !last.matches_spec)
}

/// How a parent's status may lag its hydrator. Only another refresh tells whether it does.
#[derive(Default)]
pub(super) struct Lag<'a> {
    /// A dry commit may be queued.
    pub may_be_queued: bool,
    /// That, or the hydrated commit may not have been compared.
    pub is_possible: bool,
    pub last_result: Option<&'a Str>,
}

impl<'a> Lag<'a> {
    pub fn of(app: &'a Application) -> Self {
        app.hydration.as_ref().map_or_else(Self::default, |last| {
            let may_be_queued = last.later_revision.is_some();
            Self {
                may_be_queued,
                is_possible: may_be_queued
                    || app.compared.revisions.first() != Some(&last.last_result),
                last_result: Some(&last.last_result),
            }
        })
    }
}
