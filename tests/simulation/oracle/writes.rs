//! Never twice, and watching does no harm: what a wait may write to an Application.

use super::{Check, Fault, Oracle, require};
use crate::{
    controller::time_of,
    history::History,
    model::{Id, Initiator, Time, application::Request, git::Resource},
    spec::{Goal, Subject},
};

impl Oracle<'_> {
    /// Checks a sync that was sent at this time, and is about to take effect.
    pub fn check_sync(
        &self,
        target: usize,
        app: usize,
        request: &Request,
        sent_at: Time,
    ) -> Result<(), Fault> {
        let initiator = Some(Initiator {
            wait: self.index,
            target,
        });
        if (self.world.syncs.iter()).any(|sync| sync.app == app && sync.initiator == initiator) {
            return Err(self.fault("twice", "a second sync took effect", target));
        }
        (self.may_sync(target, app, request, sent_at))
            .map_err(|cause| self.fault("harm", cause, target))
    }

    fn may_sync(&self, target: usize, app: usize, request: &Request, sent_at: Time) -> Check {
        let view = self
            .view(target, sent_at)
            .ok_or("a sync before its dependency passed")?;
        let Goal::Apps(subject, goal) = view.goal else {
            return Err("a sync that nobody asked for");
        };
        let sync = goal.sync.ok_or("a sync that nobody asked for")?;
        require(subject == Subject::Named(app), "a sync of another app")?;
        let finished_at = self.wait.status.finished_at.map(time_of);
        require(
            finished_at.is_none_or(|at| sent_at <= at),
            "a sync after the wait ended",
        )?;
        let idle = self.world.apps[app]
            .object
            .as_ref()
            .is_some_and(|app| app.request.is_none());
        require(idle, "a sync over a running one")?;
        let is_wanted = match sync.override_commit.or(goal.pin) {
            Some(commit) => request.commit == commit,
            None => request.commit >= self.world.head_at(view.released_at),
        };
        require(is_wanted, "a sync of another commit")?;
        let is_narrow = sync.resources.is_none_or(|filter| {
            let matches = |(resource, ()): (Resource, ())| filter.matches(app, resource);
            request.only.is_some_and(|only| only.iter().all(matches))
        });
        let as_asked = is_narrow
            && request.only.is_some() == sync.resources.is_some()
            && request.prune == sync.prune
            && !request.dry_run;
        require(as_asked, "a sync with other options")
    }

    pub(super) fn check_deployed_as_asked(&self) -> Result<(), Fault> {
        for sync in &self.world.syncs {
            if let Some(Initiator { wait, target }) = sync.initiator
                && wait == self.index
                && sync.deployed != sync.asked
            {
                return Err(self.fault("harm", "its sync deployed another source", target));
            }
        }
        Ok(())
    }
}

/// A refresh can start an auto-sync, so only the app of a released target may get one.
pub fn check_refreshes(history: &History) -> Result<(), Fault> {
    for &(at, app) in &history.refreshes {
        let is_due = (0..history.waits.len()).any(|wait| {
            let oracle = history.oracle(wait);
            // A pass that was never stored is lost in an outage, and then comes again later.
            let unsure = !oracle.deliveries.outages.is_empty();
            oracle.targets().any(|target| {
                (unsure || oracle.view(target, at).is_some())
                    && oracle.scope(target).contains(&Id::App(app))
            })
        });
        if !is_due {
            let detail = format!("App({app}) at {at}");
            return Err(Fault::new(
                "harm: a refresh that no released target needs",
                detail,
            ));
        }
    }
    Ok(())
}
