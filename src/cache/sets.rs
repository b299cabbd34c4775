//! Makes an ApplicationSet reconcile, and proves that it has, without touching its spec.
//!
//! A reconcile leaves no trace, except that it overwrites `status.resources`. So a round adds a
//! mark there, changes an annotation to wake the controller, and ends when the mark is gone. The
//! first round may be answered by a reconcile that was already under way, and before Argo CD 3.4
//! the mark goes before the Applications are written. So three rounds make a proof.
//!
//! The annotation is removed as soon as it is written, so a wait that ends leaves none behind.

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;

use super::{Failure, Outbox, Reply, Request, Seq, Subscription};
use crate::{
    objects::{Key, Object, Version},
    time,
};

const ROUNDS: usize = 3;
/// How long a round stays unanswered before each further nudge. A set in error answers none.
const NUDGES: [Duration; 4] = [
    Duration::from_secs(2),
    Duration::from_secs(5),
    Duration::from_secs(15),
    Duration::from_secs(45),
];

#[derive(Debug, Default)]
pub(super) struct Sets(HashMap<Key, Rounds>);

#[derive(Debug, Default)]
struct Rounds {
    /// When each of the last few finished rounds began, the oldest first.
    finished: [Seq; ROUNDS],
    open: Option<Round>,
    conflicted: Option<Version>,
    refusal: Option<(Seq, Failure)>,
    hold_until: Option<Timestamp>,
    failures: u32,
}

#[derive(Debug)]
struct Round {
    asked: Seq,
    is_sending: bool,
    /// The version that the round's last write made.
    written: Version,
    nudged_at: Option<Timestamp>,
    nudges: usize,
}

impl Sets {
    /// Whether a whole reconcile began after `since`.
    pub fn has_reconciled(&self, key: &Key, since: Seq) -> bool {
        (self.0.get(key)).is_some_and(|rounds| rounds.finished[0] > since)
    }

    pub fn refusal(&self, key: &Key, since: Seq) -> Option<&Failure> {
        let (asked, failure) = self.0.get(key)?.refusal.as_ref()?;
        (*asked > since).then_some(failure)
    }

    pub fn forget(&mut self, key: &Key) {
        self.0.remove(key);
    }

    /// Takes the next step toward [`Self::has_reconciled`].
    pub fn ask(&mut self, object: &Object, since: Seq, now: Timestamp, outbox: &mut Outbox) {
        let (key, Some(set)) = (&object.key, object.application_set()) else {
            return;
        };
        let rounds = self.0.entry(key.clone()).or_default();
        if let Some(until) = rounds.hold_until.filter(|until| now < *until) {
            outbox
                .alarms
                .insert((until, Subscription::Object(key.clone())));
            return;
        }
        // A round that has stalled must not hold up a wait that came after its last nudge.
        rounds
            .open
            .take_if(|round| round.asked <= since && round.nudges > 1 && !round.is_sending);
        let Some(round) = &mut rounds.open else {
            if rounds.conflicted != Some(object.meta.version) {
                let asked = outbox.next_seq();
                rounds.open = Some(Round {
                    asked,
                    is_sending: true,
                    written: Version::default(),
                    nudged_at: None,
                    nudges: 0,
                });
                outbox.requests.push(Request::Mark {
                    key: key.clone(),
                    version: object.meta.version,
                    has_entries: set.has_entries,
                    has_mark: set.has_mark,
                    asked,
                });
            }
            return;
        };
        if round.is_sending {
            return;
        }
        if let Some(at) = round.nudged_at {
            let Some(due) = NUDGES
                .get(round.nudges - 1)
                .map(|delay| time::after(at, *delay))
            else {
                return;
            };
            if now < due {
                outbox
                    .alarms
                    .insert((due, Subscription::Object(key.clone())));
                return;
            }
        }
        round.is_sending = true;
        outbox.requests.push(Request::Wake {
            key: key.clone(),
            value: Some(round.written.to_string()),
            asked: round.asked,
        });
    }

    /// Takes the outcome of a round's mark, or of a nudge with its removal. `from` is the version that a mark was for.
    pub fn answer(
        &mut self,
        object: &Object,
        asked: Seq,
        from: Option<Version>,
        result: Result<Reply, Failure>,
        now: Timestamp,
    ) {
        let Some(rounds) = self.0.get_mut(&object.key) else {
            return;
        };
        let Some(mut round) = rounds.open.take_if(|round| round.asked == asked) else {
            return;
        };
        match result {
            Ok(Reply::Version(version)) => {
                round.is_sending = false;
                round.written = version;
                if from.is_none() {
                    round.nudged_at = Some(now);
                    round.nudges += 1;
                }
                rounds.open = Some(round);
                rounds.failures = 0;
                // The watch can be faster than the reply.
                self.observe(object);
            }
            Err(failure) if failure.is_conflict() => rounds.conflicted = from,
            Err(failure) if failure.is_refusal() || failure.is_not_found() => {
                rounds.refusal = Some((asked, failure))
            }
            _ => {
                rounds.failures += 1;
                rounds.hold_until = Some(time::after(now, time::backoff(rounds.failures)));
            }
        }
    }

    pub fn observe(&mut self, object: &Object) {
        let (Some(rounds), Some(set)) = (self.0.get_mut(&object.key), object.application_set())
        else {
            return;
        };
        let is_over = |round: &mut Round| {
            !round.is_sending && !set.has_mark && object.meta.version >= round.written
        };
        if let Some(round) = rounds.open.take_if(is_over) {
            rounds.finished.rotate_left(1);
            rounds.finished[ROUNDS - 1] = round.asked;
        }
    }
}
