//! One target of a run: its objects' verdicts, put through the grace and stability periods.

use jiff::Timestamp;

use super::{
    Inquiry,
    clocks::{Certainty, Lapse, Period},
    handover::Handover,
    members::{Members, Recheck},
    report,
    sight::Subject,
    sync::Syncer,
};
use crate::{
    cache::{Change, Failure},
    crd::{Phase, Reason, SyncPhase, Target, TargetStatus},
    verdict::{Standing, Verdict},
};

#[derive(Debug)]
pub(super) struct TargetRun {
    /// Absent until the target's dependencies have passed.
    members: Option<Members>,
    syncer: Option<Box<Syncer>>,
    standing: Standing,
    certainty: Option<Certainty>,
    holding_since: Option<Timestamp>,
    period: Period,
    /// Whether a dependent takes the object further, once that has been asked.
    handover: Option<Handover>,
}

impl TargetRun {
    pub fn new(status: &TargetStatus) -> Self {
        Self {
            members: None,
            syncer: status
                .sync
                .as_deref()
                .map(|record| Box::new(Syncer::resume(record))),
            standing: Standing::Unsure,
            certainty: None,
            holding_since: None,
            period: Period::default(),
            handover: None,
        }
    }

    pub fn standing(&self) -> Standing {
        self.standing
    }

    /// How far this target's blocker can be trusted, if it has one.
    pub fn certainty(&self) -> Option<Certainty> {
        self.certainty
    }

    pub fn resume(&mut self) {
        self.holding_since = None;
        self.syncer.iter_mut().for_each(|syncer| syncer.doubt());
    }

    /// The answer can rest on an Application that was not in the cache before a list.
    pub fn asks_if_handed_on(&self, change: Option<&Change>) -> bool {
        match self.handover {
            None | Some(Handover::Unknown) => true,
            Some(Handover::No) => change == Some(&Change::Everything),
            Some(Handover::Yes) => false,
        }
    }

    pub fn set_handover(&mut self, handover: Handover) {
        self.handover = Some(handover);
    }

    pub fn sync_answered(&mut self, token: &str, result: Result<(), Failure>, now: Timestamp) {
        if let Some(syncer) = &mut self.syncer {
            syncer.answered(token, result, now);
        }
    }

    /// `overdue` is set in the one step that first finds the deadline passed.
    pub fn step(
        &mut self,
        index: usize,
        target: Target<'_>,
        status: &mut TargetStatus,
        inquiry: &mut Inquiry<'_>,
        change: Option<&Change>,
        overdue: bool,
    ) {
        let handover = self.handover.unwrap_or(Handover::No);
        let sync_phase = |status: &TargetStatus| status.sync.as_ref().map(|record| record.phase);
        if handover == Handover::Yes && sync_phase(status) != Some(SyncPhase::Started) {
            (self.standing, self.certainty) = (Standing::Passed, None);
            return;
        }
        if target.app().is_some_and(|app| app.sync.is_some()) {
            self.syncer.get_or_insert_default();
        }
        let change = if self.members.is_some() {
            change
        } else {
            Some(&Change::Everything)
        };
        let members = self
            .members
            .get_or_insert_with(|| Members::new(&target, &status.seen, inquiry));
        let mut subject = Subject {
            index,
            target,
            syncer: self.syncer.as_deref_mut(),
        };
        members.update(&mut subject, inquiry, change);
        if overdue {
            members.recheck(Recheck::Worst, &mut subject, inquiry);
        }

        let verdict = loop {
            let summary = members.summary(&target);
            if summary.interrupted {
                self.holding_since = None;
            }
            let (since, length, recheck) = match (summary.verdict.standing, members.oldest_fault())
            {
                (Standing::Passed, _) => (
                    *self.holding_since.get_or_insert(inquiry.now),
                    inquiry.spec.stability_period(),
                    Recheck::All,
                ),
                (Standing::Faulty, Some(since)) => {
                    (since, inquiry.spec.grace_period(), Recheck::OldestFault)
                }
                _ => break summary.verdict,
            };
            match (self.period.check(since, length, inquiry), recheck) {
                (Lapse::Unconfirmed, _) => members.recheck(recheck, &mut subject, inquiry),
                (Lapse::Running, Recheck::All) => break stabilizing(&summary.verdict, inquiry),
                (Lapse::Over, Recheck::OldestFault) => break members.blame(&target),
                _ => break summary.verdict,
            }
        };

        status.sync = self
            .syncer
            .as_ref()
            .and_then(|syncer| syncer.record().cloned().map(Box::new));
        // What is left of a target that was handed on, or may be, is the outcome of its own sync.
        if handover != Handover::No
            && !(verdict.reason == Reason::SyncFailed
                && sync_phase(status) == Some(SyncPhase::Failed))
        {
            self.certainty = None;
            self.standing = match handover {
                Handover::Yes => Standing::Passed,
                _ => Standing::Unsure,
            };
            return;
        }
        self.standing = verdict.standing;
        self.certainty = (verdict.standing != Standing::Passed).then(|| members.certainty());
        members.remember(&mut status.seen);
        // A doubt about the cache is brief, and telling of it would rewrite every status at a restart.
        if verdict.reason != Reason::Observing || status.phase == Phase::Pending {
            report::target(status, &verdict);
            members.report(&target, status);
        }
        if verdict.standing == Standing::Passed {
            status.passed_at.get_or_insert(inquiry.now);
        }
    }
}

fn stabilizing(passed: &Verdict, inquiry: &Inquiry<'_>) -> Verdict {
    let period = inquiry
        .spec
        .stable_for
        .as_ref()
        .map(ToString::to_string)
        .unwrap_or_default();
    Verdict::blocked(
        Reason::Stabilizing,
        format!("{}; it must hold for {period}", passed.message),
    )
}
