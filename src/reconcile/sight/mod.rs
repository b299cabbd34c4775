//! A run's sight of one object: what it has seen and proved so far, and the verdict that follows.

mod application;
mod rollout;

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{Inquiry, clocks::Certainty, sync::Syncer};
use crate::{
    cache::{Seq, Subscription},
    crd::{Goal, Reason, Seen, Target, TargetStatus},
    objects::{Body, Key, Kind, Object, Str},
    verdict::{self, Check, Standing, Verdict},
};

/// The target that an object is judged for.
pub(super) struct Subject<'a> {
    pub index: usize,
    pub target: Target<'a>,
    pub syncer: Option<&'a mut Syncer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Named,
    Selected,
    Child,
}

/// The children of an Application or ApplicationSet.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Brood {
    pub children: BTreeSet<Key>,
    /// Changes when the parent may have rewritten them.
    pub stamp: u64,
}

#[derive(Clone, Debug, Default)]
pub(super) enum Reached {
    #[default]
    Nothing,
    Revision(Str),
    Revisions(Box<[Str]>),
    Rollout {
        hash: Str,
        step: Option<i32>,
    },
}

#[derive(Debug)]
pub(super) struct Sight {
    pub verdict: Verdict,
    pub certainty: Certainty,
    pub seen: Seen,
    pub reached: Reached,
    /// The child that is judged in place of this object's Degraded health.
    pub degraded_child: Option<Key>,
    /// A refresh counts if it was requested after this.
    joined: Seq,
    read_since: Seq,
    /// The object's present epoch, and when it was first seen.
    epoch: Option<(u64, Seq)>,
    /// When an ApplicationSet was first seen to have generated in this epoch.
    generated: Option<Seq>,
    /// The final fault that the object stood at when the run first looked, if it has looked.
    first_outcome: Option<Option<u64>>,
    retry_at: Option<Timestamp>,
    blind: bool,
}

/// One look at one object.
struct Look<'l, 'a, 's> {
    object: &'a Object,
    role: Role,
    /// Whether the cache is known to be current. Until it is, nothing is concluded or remembered.
    current: bool,
    subject: &'l mut Subject<'s>,
    inquiry: &'l mut Inquiry<'a>,
    brood: Option<Brood>,
    /// A refresh is on its way, which proves the cache current too.
    refreshing: bool,
}

impl Sight {
    pub fn new(now: Seq, seen: Seen) -> Self {
        Self {
            verdict: Verdict::unsure(Reason::Observing, ""),
            certainty: Certainty::Reading,
            seen,
            reached: Reached::Nothing,
            degraded_child: None,
            joined: now,
            read_since: now,
            epoch: None,
            generated: None,
            first_outcome: None,
            retry_at: None,
            blind: false,
        }
    }

    /// Requires a new read before anything more is concluded.
    pub fn doubt(&mut self, now: Seq) {
        self.read_since = now;
    }

    /// Whether the object's watch is not live, so that changes may be passing unseen.
    pub fn is_blind(&self) -> bool {
        self.blind
    }

    /// Judges the object anew. Returns its children, if they are known.
    pub fn examine(
        &mut self,
        key: &Key,
        role: Role,
        subject: &mut Subject<'_>,
        inquiry: &mut Inquiry<'_>,
    ) -> Option<Brood> {
        self.degraded_child = None;
        let subscription = Subscription::Object(key.clone());
        let visible = inquiry
            .policy
            .require_readable(inquiry.wait, key.namespace());
        let visible =
            visible.and_then(|()| inquiry.require_watch(&subscription, &mut self.read_since));
        self.blind = visible.is_err();
        if let Err(verdict) = visible {
            self.settle(Certainty::of_doubt(&verdict), verdict, inquiry.now);
            return None;
        }

        let current = inquiry.is_current(&subscription, self.read_since);
        let (verdict, brood, refreshing) = match inquiry.cache.get(key) {
            None => (
                self.absent(key, role, &subject.target),
                Some(Brood::default()),
                false,
            ),
            Some(object) => {
                let mut look = Look {
                    object,
                    role,
                    current,
                    subject,
                    inquiry,
                    brood: None,
                    refreshing: false,
                };
                let verdict = self.present(&mut look).unwrap_or_else(|verdict| verdict);
                (verdict, look.brood, look.refreshing)
            }
        };
        let proof = if refreshing && !inquiry.is_overdue() {
            Ok(())
        } else {
            inquiry.require_current(&subscription, self.read_since)
        };
        match proof {
            Ok(()) if verdict.standing == Standing::Unsure => {
                self.settle(Certainty::of_doubt(&verdict), verdict, inquiry.now)
            }
            Ok(()) if current => self.settle(Certainty::Proven, verdict, inquiry.now),
            // What blocks may be told from a cache in doubt. Nothing else may.
            Ok(()) if verdict.standing == Standing::Blocked => {
                self.settle(Certainty::Unknown, verdict, inquiry.now)
            }
            Ok(()) => self.settle(
                Certainty::Unknown,
                Verdict::unsure(Reason::Refreshing, verdict.message),
                inquiry.now,
            ),
            Err(doubt)
                if verdict.standing == Standing::Blocked && doubt.reason == Reason::Observing =>
            {
                self.settle(Certainty::Reading, verdict, inquiry.now);
            }
            Err(doubt) => self.settle(Certainty::of_doubt(&doubt), doubt, inquiry.now),
        }
        brood.filter(|_| current)
    }

    fn settle(&mut self, certainty: Certainty, verdict: Verdict, now: Timestamp) {
        let seen = &mut self.seen;
        (seen.fault_reason, seen.fault_since) = match verdict.standing {
            Standing::Faulty if seen.fault_reason != Some(verdict.reason) => {
                (Some(verdict.reason), Some(now))
            }
            Standing::Faulty => (seen.fault_reason, seen.fault_since.or(Some(now))),
            Standing::Unsure | Standing::Failed => (seen.fault_reason, seen.fault_since),
            Standing::Passed | Standing::Blocked => (None, None),
        };
        (self.certainty, self.verdict) = (certainty, verdict);
    }

    fn absent(&self, key: &Key, role: Role, target: &Target<'_>) -> Verdict {
        match (
            target.awaits_deletion(),
            self.seen.uid.is_some() && role == Role::Named,
        ) {
            (true, true) => Verdict::passed(Reason::Deleted, format!("{key} is gone")),
            (true, false) => Verdict::passed(
                Reason::NotFound,
                format!("{key} was not there to begin with"),
            ),
            (false, true) => Verdict::faulty(Reason::Deleted, format!("{key} was deleted")),
            (false, false) => {
                Verdict::blocked(Reason::NotFound, format!("{key} does not exist yet"))
            }
        }
    }

    fn present(&mut self, look: &mut Look<'_, '_, '_>) -> Check<Verdict> {
        let Object { key, meta, body } = look.object;
        let target = look.subject.target;
        let labelled = look.role != Role::Named
            || target
                .selector
                .is_none_or(|selector| selector.matches(|key| meta.label(key)));
        if target.awaits_deletion() {
            // The one that is waited for may go before a read has confirmed it.
            self.seen.uid.get_or_insert_with(|| meta.uid.to_string());
            return Err(verdict::application::still_present(look.object));
        }
        let replaced = self.seen.uid.as_ref().is_some_and(|uid| *uid != meta.uid);
        match look.role {
            Role::Named if replaced => {
                return Err(Verdict::faulty(
                    Reason::Deleted,
                    format!("{key} was deleted and created again"),
                ));
            }
            Role::Named if meta.deleting && self.seen.uid.is_some() => {
                return Err(Verdict::faulty(
                    Reason::Deleted,
                    format!("{key} is being deleted"),
                ));
            }
            _ if meta.deleting => {
                return Err(Verdict::blocked(
                    Reason::NotFound,
                    format!("{key} is being deleted"),
                ));
            }
            _ if replaced => *self = Self::new(look.inquiry.cache.seq(), Seen::default()),
            _ => {}
        }
        if let Some(selector) = target.selector.filter(|_| !labelled) {
            return Err(Verdict::blocked(
                Reason::NoMatch,
                format!("its labels do not match \"{selector}\" yet"),
            ));
        }
        if look.current {
            self.seen.uid.get_or_insert_with(|| meta.uid.to_string());
        }
        match (body, target.goal) {
            (Body::Application(app), Goal::App(goal)) => self.application(app, goal, look),
            (Body::ApplicationSet(set), Goal::App(goal)) => self.application_set(set, goal, look),
            (Body::Rollout(rollout), Goal::Rollout(goal)) => self.rollout(rollout, goal, look),
            (other, _) => {
                let reason = if key.kind() == Kind::Rollout {
                    Reason::InvalidRollout
                } else {
                    Reason::InvalidApplication
                };
                let problem = if let Body::Unreadable(problem) = other {
                    problem
                } else {
                    "it is of another kind"
                };
                Err(Verdict::faulty(
                    reason,
                    format!("cannot read {key}: {problem}"),
                ))
            }
        }
    }

    /// When the run first saw this epoch of the object.
    fn enter(&mut self, epoch: u64, now: Seq) -> Seq {
        if self.epoch.is_none_or(|(known, _)| known != epoch) {
            (self.epoch, self.generated) = (Some((epoch, now)), None);
        }
        self.epoch.map_or(now, |(_, since)| since)
    }

    /// Whether an outcome was already there when the run first looked.
    fn inherits(&mut self, outcome: Option<u64>, current: bool) -> bool {
        if current {
            self.first_outcome.get_or_insert(outcome);
        }
        self.first_outcome.is_none_or(|first| first == outcome)
    }
}

impl Reached {
    pub fn write_to(&self, status: &mut TargetStatus) {
        (status.revision, status.revisions) = (None, Vec::new());
        match self {
            Self::Nothing => {}
            Self::Revision(revision) => status.revision = Some(bounded(revision)),
            Self::Revisions(revisions) => {
                status.revisions = revisions.iter().map(bounded).collect()
            }
            Self::Rollout { hash, step } => {
                (status.pod_hash, status.step) = (Some(bounded(hash)), *step)
            }
        }
    }
}

fn bounded(value: &Str) -> String {
    crate::text::plain(value, 256)
}
