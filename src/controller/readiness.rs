//! What the admin port shows: the metrics, and why the controller is not alive or not ready.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use tokio::sync::Notify;
use tracing::{info, warn};

use super::{metrics::Metrics, pulse::Pulse};

pub struct Readiness {
    pub metrics: Metrics,
    pub pulse: Pulse,
    /// Notified whenever the driver has done something.
    pub work: Notify,
    /// By the part that has the problem, such as a watch.
    problems: Mutex<BTreeMap<String, Problem>>,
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
        }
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
        self.lock()
            .iter()
            .filter(|(_, problem)| problem.expires.is_none_or(|at| now < at))
            .map(|(part, problem)| format!("{part}: {}", problem.cause))
            .collect()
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
