//! Turns what the driver does into log lines, metrics, Events and readiness.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use tracing::{info, warn};

use super::{
    events::{Events, Milestone},
    metrics::is_routine,
    vitals::Vitals,
};
use crate::{
    driver::{Observer, Stored},
    world::{Failure, FeedState},
};

const STARTING: &str = "controller";
const NO_CRD: &str =
    "the CRD is not installed; run `argo-wait crd | kubectl apply --server-side -f -`";
/// Longer than the pause between two tries of a write.
const REFUSAL_LASTS: Duration = Duration::from_secs(30);

pub struct Report {
    vitals: Arc<Vitals>,
    events: Events,
    has_started: bool,
    /// Whether each watch can be trusted, by kind and then by name.
    watches: BTreeMap<&'static str, BTreeMap<String, bool>>,
    /// The HTTP status of each kind of request that is failing, so that an outage is logged once.
    failing: BTreeMap<&'static str, Option<u16>>,
}

impl Report {
    pub fn new(vitals: Arc<Vitals>, events: Events) -> Self {
        vitals.set_pending(STARTING.into(), "starting");
        Self {
            vitals,
            events,
            has_started: false,
            watches: BTreeMap::new(),
            failing: BTreeMap::new(),
        }
    }
}

impl Observer for Report {
    fn stored(&mut self, stored: &Stored) {
        let Stored { id, old, new, .. } = stored;
        let (namespace, wait) = (id.namespace(), id.name());
        let milestones = Milestone::between(old, new);
        for milestone in &milestones {
            self.events.announce(stored, milestone);
            match milestone {
                Milestone::Started => {}
                Milestone::SyncStarted(target, sync) => {
                    let revision = sync.revisions.join(",");
                    info!(namespace, wait, id = target.id, revision, "sync started");
                }
                Milestone::Finished => self.vitals.metrics.count_outcome(new),
            }
        }
        let has_changed =
            (old.phase, old.reason, &old.message) != (new.phase, new.reason, &new.message);
        if has_changed || milestones.contains(&Milestone::Started) {
            let reason = new.reason.map(|reason| reason.as_str());
            info!(namespace, wait, phase = ?new.phase, reason, detail = new.message, "status changed");
        }
    }

    fn watch_changed(&mut self, name: &str, kind: &'static str, state: &FeedState) {
        let problem = match state {
            FeedState::Broken(failure) => Some(failure.to_string()),
            FeedState::NotInstalled if kind == "ApplicationWait" => Some(NO_CRD.into()),
            // Argo CD and Argo Rollouts are each optional.
            FeedState::NotInstalled => {
                info!(part = name, "not installed");
                None
            }
            FeedState::Listing | FeedState::Live => None,
        };
        let watches = self.watches.entry(kind).or_default();
        watches.insert(
            name.into(),
            problem.is_none() && *state != FeedState::Listing,
        );
        self.vitals
            .metrics
            .set_watch_healthy(kind, watches.values().all(|healthy| *healthy));
        match state {
            FeedState::Listing => self.vitals.set_pending(name.into(), "listing"),
            _ => self.vitals.set_problem(name.into(), problem),
        }
    }

    fn answered(&mut self, verb: &'static str, result: Result<(), &Failure>) {
        self.vitals.metrics.count_request(verb, result);
        let part = || format!("{verb} requests");
        match result {
            Ok(()) => {
                if self.failing.remove(verb).is_some() {
                    info!(request = verb, "requests work again");
                    self.vitals.set_problem(part(), None);
                }
            }
            Err(failure) if is_routine(failure) => {}
            Err(failure) => {
                if self.failing.insert(verb, failure.code) != Some(failure.code) {
                    warn!(request = verb, error = %failure, "requests fail");
                }
                // Any other refusal shows in the status of the wait that it stops.
                if failure.is_forbidden() && matches!(verb, "store" | "delete") {
                    self.vitals
                        .set_problem_for(part(), failure.to_string(), REFUSAL_LASTS);
                }
            }
        }
    }

    fn stepped(&mut self, took: Duration, open_runs: usize) {
        self.vitals.work.notify_one();
        self.vitals.metrics.count_step(took, open_runs);
        // By the first step, every watch has reported that it is listing.
        if !std::mem::replace(&mut self.has_started, true) {
            self.vitals.set_problem(STARTING.into(), None);
        }
    }
}
