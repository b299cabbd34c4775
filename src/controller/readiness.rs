//! What the admin port shows: the metrics, and why the controller is not alive or not ready.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use tokio::sync::Notify;
use tracing::{info, warn};

use super::{metrics::Metrics, namespaces::Served, pulse::Pulse};
use crate::{cache::WatchState, driver::Waits};

/// The part whose problem keeps the controller from doing anything.
pub const CRD: &str = "CRD";

const GONE: &str = "not served: it is deleted, or every right in it is revoked; restore its Roles, or remove it from --watch-namespaces";

pub struct Readiness {
    pub metrics: Metrics,
    pub pulse: Pulse,
    /// Notified whenever the driver has done something.
    pub work: Notify,
    /// By the part that has the problem, such as a watch.
    problems: Mutex<BTreeMap<String, Problem>>,
    served: Mutex<Served>,
}

struct Problem {
    cause: String,
    /// Whether the log has it, and so needs to hear of its end.
    logged: bool,
    expires: Option<Instant>,
}

impl Readiness {
    pub fn new() -> Self {
        Self {
            metrics: Metrics::new(),
            pulse: Pulse::default(),
            work: Notify::new(),
            problems: Mutex::default(),
            served: Mutex::default(),
        }
    }

    /// Lets the controller be ready though one of the namespaces that it serves is gone.
    pub fn serving(mut self, waits: &Waits, argocd_namespace: &str) -> Self {
        if let Waits::Stored {
            namespaces: Some(namespaces),
            ..
        } = waits
        {
            self.served = Mutex::new(Served::new(namespaces, argocd_namespace));
        }
        self
    }

    pub fn note_watch(&self, name: &str, state: &WatchState) {
        let mut served = self.served();
        let before = served.gone();
        served.note(name, state);
        for namespace in served.gone().difference(&before) {
            warn!(namespace, "{GONE}");
        }
    }

    pub fn has_current_crd(&self) -> bool {
        !self.lock().contains_key(CRD)
    }

    /// Sets or clears what is wrong with a part, and logs the change.
    pub fn set_problem(&self, part: String, cause: Option<String>) {
        let Some(cause) = cause else {
            if self
                .lock()
                .remove(&part)
                .is_some_and(|problem| problem.logged)
            {
                info!(part, "recovered");
            }
            return;
        };
        let problem = Problem {
            cause: cause.clone(),
            logged: true,
            expires: None,
        };
        if self
            .lock()
            .insert(part.clone(), problem)
            .is_none_or(|old| old.cause != cause)
        {
            warn!(part, cause, "not ready");
        }
    }

    /// Holds readiness back for a routine cause, such as a first list.
    pub fn set_pending(&self, part: String, cause: &str) {
        let mut problems = self.lock();
        let logged = problems.get(&part).is_some_and(|old| old.logged);
        problems.insert(
            part,
            Problem {
                cause: cause.into(),
                logged,
                expires: None,
            },
        );
    }

    /// For a problem whose end may never be seen. The caller logs it.
    pub fn set_problem_for(&self, part: String, cause: String, time: Duration) {
        let expires = Some(Instant::now() + time);
        self.lock().insert(
            part,
            Problem {
                cause,
                logged: false,
                expires,
            },
        );
    }

    /// One line for each problem. None means ready.
    pub fn problems(&self) -> Vec<String> {
        let now = Instant::now();
        let excused = self.served().excused_watches();
        self.lock()
            .iter()
            .filter(|(part, _)| !excused.contains(*part))
            .filter(|(_, problem)| problem.expires.is_none_or(|at| now < at))
            .map(|(part, problem)| format!("{part}: {}", problem.cause))
            .collect()
    }

    /// One line for each fault that leaves the controller ready.
    pub fn warnings(&self) -> Vec<String> {
        let line = |namespace| format!("namespace {namespace}: {GONE}");
        self.served().gone().into_iter().map(line).collect()
    }

    fn served(&self) -> MutexGuard<'_, Served> {
        self.served.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, Problem>> {
        self.problems.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn problems_end_when_cleared_or_expired() {
        let readiness = Readiness::new();
        readiness.set_pending("a".into(), "listing");
        readiness.set_problem_for("b".into(), "refused".into(), Duration::from_secs(3600));
        readiness.set_problem_for("c".into(), "refused".into(), Duration::ZERO);
        assert_eq!(readiness.problems(), ["a: listing", "b: refused"]);

        readiness.set_problem("a".into(), None);
        readiness.set_problem("b".into(), None);
        assert!(readiness.problems().is_empty());
    }
}
