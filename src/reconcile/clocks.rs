//! The deadline, and the periods that a state must last.
//!
//! A watch can stall without an error, and then a clock would run out on a state that has passed.
//! So whenever one runs out, the cache is checked by a read before anything is concluded.

use std::time::Duration;

use jiff::Timestamp;

use super::Inquiry;
use crate::{
    crd::Reason,
    time,
    verdict::{Standing, Verdict},
};

/// How long a deadline waits for the read that confirms its blocker.
const LAST_LOOK: Duration = Duration::from_secs(5);
/// How long a deadline waits for watches and refreshes after a restart or an outage.
const RECOVERY: Duration = Duration::from_secs(10);

/// How far a blocker can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Certainty {
    /// A list or read is under way.
    Reading,
    /// It waits for Argo CD to answer, or for a watch to be mended.
    Unknown,
    Proven,
}

impl Certainty {
    /// Of a verdict which says that the object cannot be judged yet.
    pub fn of_doubt(verdict: &Verdict) -> Self {
        match (verdict.standing, verdict.reason) {
            (Standing::Unsure, Reason::Observing | Reason::CannotObserve) => Self::Reading,
            _ => Self::Unknown,
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Deadline {
    overdue_since: Option<Timestamp>,
    recovering_until: Option<Timestamp>,
}

impl Deadline {
    pub fn resume(&mut self, now: Timestamp) {
        *self = Self {
            overdue_since: None,
            recovering_until: Some(time::after(now, RECOVERY)),
        };
    }

    /// True in the first step at or past the deadline.
    pub fn falls_due(&mut self, inquiry: &Inquiry<'_>) -> bool {
        let was_due = self.overdue_since.is_some();
        self.overdue_since = inquiry
            .is_overdue()
            .then(|| self.overdue_since.unwrap_or(inquiry.now));
        self.overdue_since.is_some() && !was_due
    }

    /// Turns the verdict on an open wait into a timeout, once it is time.
    pub fn apply(
        &self,
        blocker: Verdict,
        certainty: Option<Certainty>,
        inquiry: &mut Inquiry<'_>,
    ) -> Verdict {
        let Some((deadline, limit)) = inquiry.deadline.zip(inquiry.spec.time_limit()) else {
            return blocker;
        };
        let last_look = self
            .overdue_since
            .map(|since| time::after(since, LAST_LOOK));
        let patience = match certainty {
            Some(Certainty::Reading) => last_look.max(self.recovering_until),
            Some(Certainty::Unknown) => self.recovering_until,
            Some(Certainty::Proven) | None => None,
        };
        let end = patience.map_or(deadline, |patience| patience.max(deadline));
        if inquiry.now < end {
            inquiry.wake_at(if inquiry.is_overdue() { end } else { deadline });
            return blocker;
        }
        if certainty == Some(Certainty::Reading) || blocker.reason == Reason::CannotObserve {
            let message = format!(
                "could not see the cluster at the timeout of {limit}: {}",
                blocker.message
            );
            return Verdict::failed(Reason::CannotObserve, message);
        }
        Verdict::failed(
            Reason::TimedOut,
            format!(
                "timed out after {limit} ({}): {}",
                blocker.reason, blocker.message
            ),
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lapse {
    Running,
    /// Just over. Read again before acting on it.
    Unconfirmed,
    Over,
}

/// A grace or stability period.
#[derive(Debug, Default)]
pub(super) struct Period {
    /// The latest end that a read was asked for. It never goes back, or two faults could take turns for ever.
    confirmed_end: Option<Timestamp>,
}

impl Period {
    pub fn check(
        &mut self,
        since: Timestamp,
        length: Duration,
        inquiry: &mut Inquiry<'_>,
    ) -> Lapse {
        let end = time::after(since, length);
        if length.is_zero() {
            Lapse::Over
        } else if inquiry.now < end {
            inquiry.wake_at(end);
            Lapse::Running
        } else if self.confirmed_end >= Some(end) {
            Lapse::Over
        } else {
            self.confirmed_end = Some(end);
            Lapse::Unconfirmed
        }
    }
}
