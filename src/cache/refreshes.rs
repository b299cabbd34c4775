//! The refresh handshake with Argo CD, shared among waits and rate-limited.
//!
//! A refresh that is already pending may have resolved Git before the push that a wait is about.
//! So: wait until none is pending, ask on exactly that version of the object, and take the first
//! later version without the request as the answer, if it shows that Argo CD has compared, and
//! under the source hydrator that it has read the dry source.

use std::{
    collections::{BTreeMap, HashMap},
    num::NonZeroU32,
    time::Duration,
};

use jiff::Timestamp;

use super::{Failure, Outbox, Reply, Request, Seq, Subscription};
use crate::{
    fair_queue::{FairQueue, Lane, Places},
    objects::{Application, Hydration, Key, Kind, Object, RefreshRequest, Version, fingerprint},
    time,
};

/// How long a request stays pending before each nudge. After the last, Argo CD is taken to be down.
const NUDGES: [Duration; 3] = [
    Duration::from_secs(5),
    Duration::from_secs(15),
    Duration::from_secs(45),
];
/// How long a hydration may take to begin, or its comparison to follow, before the refresh is asked again.
const HYDRATOR_TIMEOUT: Duration = Duration::from_secs(3);
/// How often that time doubles, for a hydrator that never answers.
const HYDRATOR_DOUBLINGS: u8 = 5;
/// Puts the first repeat of a refresh at 0.8 s, so that it falls into a new second of `reconciledAt`.
const FIRST_REPEAT: u32 = 4;
const BURST: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct Refreshes {
    objects: HashMap<Key, Refresh>,
    queue: FairQueue<Key>,
    interval: Duration,
    next_slot: Timestamp,
}

#[derive(Debug, Default)]
struct Refresh {
    /// Holds for one version of the object, the one that its consent was checked on.
    queued: Option<Queued>,
    places: Places,
    in_flight: Option<InFlight>,
    answered: Seq,
    answered_hard: Seq,
    answered_version: Version,
    conflicted: Option<Version>,
    hold_until: Option<Timestamp>,
    failures: u32,
    /// The last request's, with when it was made.
    failure: Option<(Seq, Failure)>,
    /// Some wait cannot do without the refresh that is queued.
    required: bool,
    pending_since: Option<Timestamp>,
    nudges: usize,
    /// How many requests in a row have gone with no sign of a comparison.
    repeats: u8,
    /// The last request went without the hydration that it called for.
    hydrator_missed_it: bool,
    /// Whether Argo CD was last seen to store its comparison and remove the request in one write.
    answers_in_one_write: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Queued {
    Nudge,
    Normal,
    Hard,
}

#[derive(Debug)]
struct InFlight {
    asked: Seq,
    hard: bool,
    /// The version that carries the request, once the API server has said so.
    written: Option<Version>,
    comparison: Option<u64>,
    /// The comparison and the removal of the request may have been two writes, in either order.
    may_be_split: bool,
    /// Present until the hydration that the request calls for has been seen.
    hydration: Option<AwaitedHydration>,
}

/// That a request to the hydrator is gone proves nothing. Before 3.5 a comparison removes it too,
/// and 3.5 removes it before it hydrates.
#[derive(Debug)]
struct AwaitedHydration {
    previous_start: Option<Timestamp>,
    follows_failure: bool,
}

impl Refreshes {
    pub fn new(rate: NonZeroU32) -> Self {
        Self {
            objects: HashMap::new(),
            queue: FairQueue::default(),
            interval: Duration::from_secs(1) / rate.get(),
            next_slot: Timestamp::UNIX_EPOCH,
        }
    }

    pub fn answered(&self, key: &Key, since: Seq, hard: bool) -> Option<Version> {
        let refresh = self.objects.get(key)?;
        let asked = if hard {
            refresh.answered_hard
        } else {
            refresh.answered
        };
        (asked > since).then_some(refresh.answered_version)
    }

    pub fn failure(&self, key: &Key, since: Seq) -> Option<&Failure> {
        let (asked, failure) = self.objects.get(key)?.failure.as_ref()?;
        (*asked > since).then_some(failure)
    }

    pub fn forget(&mut self, key: &Key) {
        self.objects.remove(key);
    }

    pub fn next_slot(&self) -> Option<Timestamp> {
        (!self.queue.is_empty()).then_some(self.next_slot)
    }

    pub fn ask(
        &mut self,
        object: &Object,
        hard: bool,
        optional: bool,
        lane: Lane,
        now: Timestamp,
        outbox: &mut Outbox,
    ) {
        let refresh = self.objects.entry(object.key.clone()).or_default();
        if object.is_refreshing() || refresh.conflicted == Some(object.meta.version) {
            return;
        }
        if let Some(in_flight) = &refresh.in_flight {
            if !in_flight.is_consumed(object) {
                return;
            }
            if refresh.hold_until.is_none() {
                let pause = match hydration(object) {
                    Some(_) => HYDRATOR_TIMEOUT * (1 << refresh.repeats.min(HYDRATOR_DOUBLINGS)),
                    None => time::backoff(FIRST_REPEAT + u32::from(refresh.repeats)),
                };
                refresh.hold_until = Some(time::after(now, pause));
                refresh.repeats = refresh.repeats.saturating_add(1);
                refresh.hydrator_missed_it = in_flight.hydration.is_some();
            }
        }
        if let Some(until) = refresh.hold_until.filter(|until| now < *until) {
            outbox
                .alarms
                .insert((until, Subscription::Object(object.key.clone())));
            return;
        }
        (refresh.in_flight, refresh.hold_until) = (None, None);
        refresh.required |= !optional;
        if refresh.enqueue(if hard { Queued::Hard } else { Queued::Normal }, lane) {
            self.queue.push(lane, object.key.clone());
        }
    }

    pub fn nudge(&mut self, key: Key, lane: Lane, now: Timestamp, outbox: &mut Outbox) {
        let refresh = self.objects.entry(key.clone()).or_default();
        let Some(&delay) = NUDGES.get(refresh.nudges) else {
            return;
        };
        let due = time::after(*refresh.pending_since.get_or_insert(now), delay);
        if now < due {
            outbox.alarms.insert((due, Subscription::Object(key)));
        } else if refresh.enqueue(Queued::Nudge, lane) {
            self.queue.push(lane, key);
        }
    }

    pub fn dispatch(
        &mut self,
        objects: &BTreeMap<Key, Box<Object>>,
        now: Timestamp,
        outbox: &mut Outbox,
    ) {
        let oldest_credit = now.saturating_sub(BURST).unwrap_or(now);
        // The upper bound keeps a clock that was set back from stopping refreshes.
        self.next_slot = self
            .next_slot
            .clamp(oldest_credit, time::after(now, self.interval));
        while self.next_slot <= now
            && let Some(key) = self.queue.pop()
        {
            let (Some(refresh), Some(object)) = (self.objects.get_mut(&key), objects.get(&key))
            else {
                continue;
            };
            refresh.places.take();
            let Some(queued) = refresh.queued.take() else {
                continue;
            };
            self.next_slot = time::after(self.next_slot, self.interval);
            let version = object.meta.version;
            if queued == Queued::Nudge {
                refresh.nudges += 1;
                outbox.requests.push(Request::Nudge { key, version });
                continue;
            }
            let hard = queued == Queued::Hard;
            let asked = outbox.next_seq();
            refresh.in_flight = Some(InFlight {
                asked,
                hard,
                written: None,
                comparison: comparison(object),
                may_be_split: false,
                hydration: AwaitedHydration::of(object),
            });
            let annotations = annotations(object, hard, refresh.hydrator_missed_it);
            outbox.requests.push(Request::Refresh {
                key,
                version,
                annotations,
                asked,
                optional: !std::mem::take(&mut refresh.required),
            });
        }
    }

    pub fn answer(
        &mut self,
        object: &Object,
        asked: Seq,
        from: Version,
        result: Result<Reply, Failure>,
        now: Timestamp,
    ) {
        let Some(refresh) = self.objects.get_mut(&object.key) else {
            return;
        };
        let Some(mut in_flight) = refresh.in_flight.take_if(|sent| sent.asked == asked) else {
            return;
        };
        refresh.failure = None;
        match result {
            Ok(Reply::Version(version)) => {
                in_flight.written = Some(version);
                (refresh.in_flight, refresh.failures) = (Some(in_flight), 0);
                // The watch can be faster than the reply.
                refresh.land(object);
            }
            Err(failure) if failure.is_conflict() => refresh.conflicted = Some(from),
            other => {
                refresh.failure = other.err().map(|failure| (asked, failure));
                refresh.failures += 1;
                refresh.hold_until = Some(time::after(now, time::backoff(refresh.failures)));
            }
        }
    }

    /// A list skips versions, so two writes can look like one.
    pub fn note_list(&mut self) {
        let in_flight = self.objects.values_mut().flat_map(|it| &mut it.in_flight);
        in_flight.for_each(|sent| sent.may_be_split = true);
    }

    pub fn observe(&mut self, object: &Object) {
        let Some(refresh) = self.objects.get_mut(&object.key) else {
            return;
        };
        refresh.queued = None;
        if let Some(sent) = &mut refresh.in_flight {
            sent.may_be_split |= object.is_refreshing() == sent.sees_comparison(object);
            sent.hydration.take_if(|awaited| awaited.is_seen(object));
        }
        let unstarted = object
            .application()
            .is_some_and(Application::has_unstarted_sync);
        if !object.meta.refresh_pending() && !unstarted {
            (refresh.pending_since, refresh.nudges) = (None, 0);
        }
        refresh.land(object);
    }
}

impl Refresh {
    /// Returns whether the object needs a place in this lane.
    fn enqueue(&mut self, queued: Queued, lane: Lane) -> bool {
        self.queued = self.queued.max(Some(queued));
        self.places.add(lane)
    }

    fn land(&mut self, object: &Object) {
        let Some(in_flight) =
            (self.in_flight).take_if(|sent| sent.is_answered(object, self.answers_in_one_write))
        else {
            return;
        };
        if in_flight.sees_comparison(object) {
            self.answers_in_one_write = !in_flight.may_be_split;
        }
        (self.repeats, self.hydrator_missed_it) = (0, false);
        (self.answered, self.answered_version, self.hold_until) =
            (in_flight.asked, object.meta.version, None);
        if in_flight.hard {
            self.answered_hard = in_flight.asked;
        }
    }
}

impl InFlight {
    fn is_consumed(&self, object: &Object) -> bool {
        self.written
            .is_some_and(|written| object.meta.version >= written)
            && !object.is_refreshing()
    }

    fn sees_comparison(&self, object: &Object) -> bool {
        comparison(object) != self.comparison
    }

    /// After 3.5.1 the request goes even if the status could not be written, and before 3.5 the
    /// hydrator removes it too, without comparing. No comparison follows a hydration that failed.
    fn is_answered(&self, object: &Object, answers_in_one_write: bool) -> bool {
        let compared = self.sees_comparison(object)
            || (answers_in_one_write && hydration(object).is_none())
            || hydration(object).is_some_and(Hydration::has_failed)
            || object.application().is_none_or(|app| app.error().is_some());
        self.is_consumed(object) && compared && self.hydration.is_none()
    }
}

impl AwaitedHydration {
    fn of(object: &Object) -> Option<Self> {
        hydration(object).map(|last| Self {
            previous_start: last.started_at,
            follows_failure: last.has_failed(),
        })
    }

    /// No request is made during a hydration, and each reads git only after its start is written.
    fn is_seen(&self, object: &Object) -> bool {
        hydration(object).is_none_or(|now| {
            let has_begun = now.is_running() || now.started_at > self.previous_start;
            // A hydration of the branch that began earlier writes its success over a failure's retry.
            has_begun && (!self.follows_failure || now.has_failed())
        })
    }
}

/// Stands for what only a look at git changes.
fn comparison(object: &Object) -> Option<u64> {
    let app = object.application()?;
    Some(fingerprint((app.reconciled_at, &app.compared.revisions)))
}

fn hydration(object: &Object) -> Option<&Hydration> {
    object.application()?.hydration.as_deref()
}

fn annotations(
    object: &Object,
    hard: bool,
    hydrator_missed_it: bool,
) -> Vec<(&'static str, &'static str)> {
    if object.key.kind() == Kind::ApplicationSet {
        return vec![(RefreshRequest::APPLICATION_SET, "true")];
    }
    let mut annotations = vec![(
        RefreshRequest::APPLICATION,
        if hard { "hard" } else { "normal" },
    )];
    if let Some(hydration) = hydration(object) {
        // 3.5 skips a normal request, with no trace, if it finds no change or cannot read git.
        let how = if hydration.reports_dry_head {
            "hard"
        } else {
            "normal"
        };
        // A comparison could take this request too. The hydrator asks for one when it is done.
        if hydrator_missed_it && !hard {
            annotations.clear();
        }
        annotations.push((RefreshRequest::HYDRATE, how));
    }
    annotations
}
