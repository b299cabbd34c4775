//! What a run has seen and proved of one object, and the verdict that follows.

mod application;
mod application_set;
mod deletion;
mod rollout;
mod workloads;

use jiff::Timestamp;

pub(super) use application::check_owners;
pub(super) use application_set::require_generated;
pub(super) use workloads::CAUSES_SHOWN;

use super::{Context, freshness, holding::MustHold, target::Shared};
use crate::{
    api::{Goal, Reason, Seen, Target},
    cache::{Seq, Subscription},
    objects::{Body, Key, Kind, Object, Str, Version},
    verdict::{
        Check, Children, Doubt, Evaluation, Reached, Refresh, Standing, Verdict,
        application::Filters,
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Named,
    Selected,
    Child,
    /// A root that a dependent takes further. It is looked at only for its children.
    Released,
}

impl Role {
    fn released(self) -> Self {
        if self == Self::Child {
            self
        } else {
            Self::Released
        }
    }

    /// Pins, images, owners and the target's sync are about these alone.
    fn is_judged_root(self) -> bool {
        matches!(self, Self::Named | Self::Selected)
    }
}

/// One version of an app that is ready to be synced.
#[derive(Debug)]
pub(super) struct ToSync {
    pub version: Version,
    pub revisions: Box<[Str]>,
}

#[derive(Debug)]
pub(super) struct ObjectState {
    pub verdict: Verdict,
    pub notes: Box<[String]>,
    pub seen: Seen,
    pub reached: Reached,
    pub to_sync: Option<Box<ToSync>>,
    pub must_hold: MustHold,
    /// Whether its last version broke a stability period, even if the verdict is only unsure.
    pub shows_break: bool,
    /// Its own last judgement passed, with every proof.
    has_passed: bool,
    /// A refresh counts if it was requested after this.
    joined: Seq,
    read_since: Seq,
    epoch: Option<Epoch>,
    /// How many of the run's heads are the pin, and since when. A hydration begins a new epoch, but not this.
    heads_since: (usize, Seq),
    /// The final fault that the object stood at when the run first looked, if it has looked.
    first_outcome: Option<Option<u64>>,
    retry_at: Option<Timestamp>,
    /// Stands for the images and the head that the app had when its owners were last asked about.
    owners_checked_for: Option<u64>,
    below: Option<Box<workloads::Below>>,
}

/// A stretch of an object's life in which what was proved beside it stays true.
#[derive(Clone, Copy, Debug)]
struct Epoch {
    id: u64,
    since: Seq,
    /// When other objects were first needed, and for which version of this one.
    inputs: Option<(Seq, Version)>,
}

/// One object as a pass finds it.
#[derive(Clone, Copy)]
struct Observed<'a> {
    object: &'a Object,
    role: Role,
    /// Whether the cache is known to be current. Until it is, nothing is remembered.
    is_current: bool,
}

/// An evaluation, and the proof for the other objects that it rests on.
type Judgement = (Evaluation, Check);

impl ObjectState {
    pub fn new(now: Seq, seen: Seen) -> Self {
        Self {
            verdict: Verdict::unsure(Doubt::Reading, Reason::Observing, ""),
            notes: Box::default(),
            seen,
            reached: Reached::Nothing,
            to_sync: None,
            must_hold: MustHold::Yes,
            shows_break: false,
            has_passed: false,
            joined: now,
            read_since: now,
            epoch: None,
            heads_since: (0, now),
            first_outcome: None,
            retry_at: None,
            owners_checked_for: None,
            below: None,
        }
    }

    /// Requires a new read before anything more is concluded.
    pub fn doubt(&mut self, now: Seq) {
        self.read_since = now;
    }

    /// Observes and judges the object anew. Returns its children, if they are known.
    pub fn update(
        &mut self,
        key: &Key,
        role: Role,
        target: &Target<'_>,
        shared: &mut Shared,
        cx: &mut Context<'_>,
    ) -> Option<Children> {
        self.to_sync = None;
        let (verdict, children) = match self.must_hold {
            MustHold::No => self.release(key, target, shared, role, cx),
            _ => self.judge(key, role, target, shared, cx),
        };
        let verdict = match (self.must_hold, verdict.standing) {
            (MustHold::Unknown, Standing::Blocked | Standing::Faulty | Standing::Failed) => {
                let detail = "waiting to see whether a later target takes it further";
                Verdict::unsure(Doubt::Reading, Reason::Observing, detail)
            }
            _ => verdict,
        };
        self.shows_break &= !matches!(self.must_hold, MustHold::No | MustHold::Unknown);
        self.has_passed = verdict.standing == Standing::Passed && self.must_hold != MustHold::No;
        self.time_fault(&verdict, cx.now);
        self.verdict = verdict;
        self.release_watches(cx);
        children
    }

    fn judge(
        &mut self,
        key: &Key,
        role: Role,
        target: &Target<'_>,
        shared: &mut Shared,
        cx: &mut Context<'_>,
    ) -> (Verdict, Option<Children>) {
        let subscription = Subscription::Object(key.clone());
        let visible = (cx
            .policy
            .require_in_reach(&cx.wait.id, key.kind(), key.namespace()))
        .and_then(|()| cx.require_watch(&subscription, &mut self.read_since));
        if let Err(verdict) = visible {
            shared.owners.doubt(cx.cache.seq());
            return (verdict, None);
        }
        if let Some((object, goal)) = cx.cache.get(key).zip(target.app())
            && let Err(verdict) = cx.require_access(object, goal, self.read_since)
        {
            return (verdict, None);
        }
        let is_current = cx.is_current(&subscription, self.read_since);
        let judgement = match (
            target.app().filter(|_| target.awaits_deletion()),
            cx.cache.get(key),
        ) {
            (Some(goal), _) => self.deletion(key, role, goal, cx),
            (None, Some(object)) => self.present(
                Observed {
                    object,
                    role,
                    is_current,
                },
                target,
                shared,
                cx,
            ),
            (None, None) => Ok((self.absent(key, role), Ok(()))),
        };
        let (mut evaluation, mut inputs_proof) =
            judgement.unwrap_or_else(|verdict| (verdict.into(), Ok(())));
        if let Some(object) = cx.cache.get(key).filter(|_| role != Role::Released) {
            let filters = target
                .app()
                .map(|goal| Filters::of(goal, role != Role::Child));
            inputs_proof = inputs_proof.and(self.diagnose(
                object,
                filters.unwrap_or_default(),
                &mut evaluation,
                cx,
            ));
        }
        // The answer to a refresh proves the cache current too, so it spares the read.
        let is_refreshing = matches!(
            evaluation.verdict.refresh,
            Some(Refresh::Now | Refresh::Settle)
        ) && evaluation.verdict.standing == Standing::Unsure
            && cx.cache.refresh_failure(key).is_none()
            && !cx.is_overdue();
        let proof = if is_refreshing {
            Ok(())
        } else {
            cx.require_current(&subscription, self.read_since)
        };

        // Copies have no spare room.
        self.notes = evaluation
            .notes
            .iter()
            .map(|note| note.as_str().into())
            .collect();
        self.shows_break = evaluation.shows_break;
        if is_current
            && self.must_hold != MustHold::Unknown
            && let Some(object) = cx.cache.get(key)
        {
            let version = object.meta.version;
            self.to_sync =
                (evaluation.to_sync).map(|revisions| Box::new(ToSync { version, revisions }));
        }
        (
            freshness::apply(evaluation.verdict, proof.and(inputs_proof)),
            // What is being deleted may be gone by the time that a read has confirmed it.
            evaluation
                .children
                .filter(|_| is_current || target.awaits_deletion()),
        )
    }

    /// For an object that a dependent takes further. Its own sync can still fail it, and its
    /// children still count.
    fn release(
        &mut self,
        key: &Key,
        target: &Target<'_>,
        shared: &mut Shared,
        role: Role,
        cx: &mut Context<'_>,
    ) -> (Verdict, Option<Children>) {
        if let Some(syncs) = &mut shared.syncs
            && let Err(failure) = syncs.require_no_failure(key, cx)
        {
            return (failure, None);
        }
        let passed = Verdict::passed(Reason::Ready, "a later target takes it further");
        if !target.is_recursive() {
            return (passed, None);
        }
        let (verdict, children) = self.judge(key, role.released(), target, shared, cx);
        match children {
            Some(children) => (passed, Some(children)),
            None if verdict.standing == Standing::Unsure => (verdict, None),
            None => (
                Verdict::unsure(
                    Doubt::Reading,
                    Reason::Observing,
                    "its children are not known",
                ),
                None,
            ),
        }
    }

    /// Starts, keeps or ends the grace period.
    fn time_fault(&mut self, verdict: &Verdict, now: Timestamp) {
        let seen = &mut self.seen;
        match verdict.standing {
            // The status keeps a fault by its reason, and another gets a period of its own.
            Standing::Faulty
                if seen.fault_reason.replace(verdict.reason) != Some(verdict.reason) =>
            {
                seen.fault_since = Some(now);
            }
            Standing::Faulty => seen.fault_since = seen.fault_since.or(Some(now)),
            Standing::Unsure | Standing::Failed => {}
            Standing::Passed | Standing::Blocked => {
                seen.fault_reason = None;
                seen.fault_since = None;
            }
        }
    }

    fn absent(&self, key: &Key, role: Role) -> Evaluation {
        let verdict = if self.seen.uid.is_some() && role == Role::Named {
            Verdict::faulty(Reason::Deleted, format!("{key} was deleted"))
        } else {
            Verdict::blocked(Reason::NotFound, format!("{key} does not exist yet"))
        };
        Evaluation {
            children: Some(Children::default()),
            ..verdict.into()
        }
    }

    fn present<'a>(
        &mut self,
        observed: Observed<'a>,
        target: &Target<'_>,
        shared: &mut Shared,
        cx: &mut Context<'a>,
    ) -> Check<Judgement> {
        let Object { key, meta, body } = observed.object;
        self.require_same_object(observed, cx)?;
        if observed.role == Role::Named
            && let Some(selector) = target.selector.filter(|_| !target.selects(meta))
        {
            let detail = format!("its labels do not match \"{selector}\" yet");
            return Err(Verdict::blocked(Reason::NoMatch, detail));
        }
        if observed.is_current {
            self.seen.uid.get_or_insert_with(|| meta.uid.to_string());
        }
        let (mut evaluation, proof) = match (body, target.goal) {
            (Body::Application(app), Goal::App(goal)) => {
                self.application(observed, app, goal, shared, cx)
            }
            (Body::ApplicationSet(set), Goal::App(goal)) => {
                self.application_set(observed, set, goal, shared, cx)
            }
            (Body::Rollout(rollout), Goal::Rollout(goal)) => {
                self.rollout(observed, rollout, goal, cx)
            }
            (body, _) => {
                let reason = match key.kind() {
                    Kind::Rollout => Reason::InvalidRollout,
                    _ => Reason::InvalidApplication,
                };
                let verdict = Verdict::faulty(reason, format!("cannot read {key}"));
                Err(match body {
                    Body::Unreadable(problem) => {
                        cx.as_told_of(observed.object, verdict.quoting(problem))
                    }
                    _ => verdict,
                })
            }
        }?;
        self.reached = std::mem::take(&mut evaluation.reached);
        if observed.is_current {
            self.seen.pin = evaluation.pin.take();
        }
        Ok((evaluation, proof))
    }

    /// A named object's namesake does not count. In a selector or tree it starts afresh.
    fn require_same_object(&mut self, observed: Observed<'_>, cx: &Context<'_>) -> Check {
        let Object { key, meta, .. } = observed.object;
        let is_replaced = self.seen.uid.as_ref().is_some_and(|uid| *uid != meta.uid);
        let was_seen = observed.role == Role::Named && self.seen.uid.is_some();
        if was_seen && is_replaced {
            Err(Verdict::faulty(
                Reason::Deleted,
                format!("{key} was deleted and created again"),
            ))
        } else if was_seen && meta.deleting {
            Err(Verdict::faulty(
                Reason::Deleted,
                format!("{key} is being deleted"),
            ))
        } else if meta.deleting {
            Err(Verdict::blocked(
                Reason::NotFound,
                format!("{key} is being deleted"),
            ))
        } else {
            if is_replaced {
                *self = Self {
                    must_hold: self.must_hold,
                    ..Self::new(cx.cache.seq(), Seen::default())
                };
            }
            Ok(())
        }
    }

    /// When the run first saw this epoch of the object.
    fn enter(&mut self, id: u64, now: Seq) -> Seq {
        let kept = self.epoch.filter(|epoch| epoch.id == id);
        self.epoch
            .insert(kept.unwrap_or(Epoch {
                id,
                since: now,
                inputs: None,
            }))
            .since
    }

    /// When the run first needed other objects for this version of the object, in this epoch.
    fn inputs_since(&mut self, version: Version, now: Seq) -> Seq {
        let epoch = self.epoch.get_or_insert(Epoch {
            id: 0,
            since: now,
            inputs: None,
        });
        let kept = epoch.inputs.filter(|(_, known)| *known == version);
        epoch
            .inputs
            .insert(kept.unwrap_or((now, version)))
            .0
            .max(self.read_since)
    }

    /// Follows the other objects that a verdict on this version rests on, and has them read.
    fn prove(&mut self, inputs: Vec<Key>, version: Version, cx: &mut Context<'_>) -> Check {
        let mut proof = Ok(());
        for input in inputs {
            let since = self.inputs_since(version, cx.cache.seq());
            let read = if input.kind() == Kind::Deployment {
                cx.try_current(&Subscription::Unwatched(input), since)
            } else if cx.may_consult(&input) {
                let input = Subscription::Object(input);
                cx.try_watch(&input, &mut self.read_since)
                    .and_then(|is_watched| match is_watched {
                        true => cx.try_current(&input, since),
                        false => Ok(()),
                    })
            } else {
                Ok(())
            };
            proof = proof.and(read);
        }
        proof
    }

    /// Whether an outcome was already there when the run first looked.
    fn inherits(&mut self, outcome: Option<u64>, is_current: bool) -> bool {
        if is_current {
            self.first_outcome.get_or_insert(outcome);
        }
        self.first_outcome.is_none_or(|first| first == outcome)
    }
}
