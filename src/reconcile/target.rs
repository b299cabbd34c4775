//! One target of a run: its members' verdicts, put through the grace and stability periods.

use jiff::Timestamp;

use super::{
    Context, SyncOrder,
    clocks::{Lapse, Period},
    holding::MustHold,
    members::{Members, Recheck, Summary},
    object::Subject,
    report,
    sync::Syncer,
};
use crate::{
    cache::{Change, Failure},
    crd::{Phase, Reason, Target, TargetStatus},
    objects::Key,
    verdict::{Standing, Verdict},
};

#[derive(Debug)]
pub(super) struct TargetRun {
    /// Absent until the target's dependencies have passed.
    members: Option<Members>,
    syncer: Option<Box<Syncer>>,
    holding_since: Option<Timestamp>,
    period: Period,
    /// Whether every member has been asked once if a dependent takes it further.
    has_asked_all: bool,
}

impl TargetRun {
    pub fn new(status: &TargetStatus) -> Self {
        Self {
            members: None,
            syncer: (status.sync.as_deref()).map(|record| Box::new(Syncer::resume(record))),
            holding_since: None,
            period: Period::default(),
            has_asked_all: false,
        }
    }

    pub fn members(&self) -> Option<&Members> {
        self.members.as_ref()
    }

    pub fn resume(&mut self) {
        self.holding_since = None;
        self.syncer.iter_mut().for_each(|syncer| syncer.doubt());
    }

    pub fn sync_answered(
        &mut self,
        order: &SyncOrder,
        result: Result<(), Failure>,
        now: Timestamp,
    ) {
        if let Some(syncer) = &mut self.syncer {
            syncer.answered(&order.token, result, now);
        }
    }

    /// Judges the members that `change` concerns. `falls_due` is set in the one pass that first
    /// finds the deadline passed.
    pub fn judge(
        &mut self,
        target: &Target<'_>,
        status: &TargetStatus,
        mut change: Option<&Change>,
        falls_due: bool,
        cx: &mut Context<'_>,
    ) {
        if target.app().is_some_and(|app| app.sync.is_some()) {
            self.syncer.get_or_insert_default();
        }
        let members = self.members.get_or_insert_with(|| {
            change = Some(&Change::Everything);
            Members::new(target, &status.seen, cx)
        });
        let mut subject = Subject {
            target,
            syncer: self.syncer.as_deref_mut(),
        };
        members.update(change, &mut subject, cx);
        if falls_due {
            members.recheck(Recheck::Worst, &mut subject, cx);
        }
    }

    /// The members of a target that has passed, for which it matters whether they must still hold.
    pub fn members_in_question(&mut self) -> Vec<Key> {
        let Some(members) = &self.members else {
            return Vec::new();
        };
        if std::mem::replace(&mut self.has_asked_all, true) {
            members.blockers().cloned().collect()
        } else {
            members.keys().cloned().collect()
        }
    }

    pub fn set_must_hold(
        &mut self,
        answers: Vec<(MustHold, Key)>,
        target: &Target<'_>,
        cx: &mut Context<'_>,
    ) {
        if let Some(members) = &mut self.members {
            let mut subject = Subject {
                target,
                syncer: self.syncer.as_deref_mut(),
            };
            members.set_must_hold(answers, &mut subject, cx);
        }
    }

    pub fn aggregate(&mut self, target: &Target<'_>, cx: &mut Context<'_>) -> Summary {
        let Some(members) = &mut self.members else {
            return Verdict::blocked(Reason::WaitingForDependencies, "").into();
        };
        loop {
            let mut summary = members.summary(target);
            if members.take_interruption() || summary.standing() >= Standing::Blocked {
                self.holding_since = None;
            }
            let recheck = match (summary.standing(), members.oldest_fault()) {
                (Standing::Passed, _) if !members.are_all_released() => {
                    let since = *self.holding_since.get_or_insert(cx.now);
                    match self.period.check(since, cx.spec.stability_period(), cx) {
                        Lapse::Running => {
                            let period = cx.spec.stable_for.as_ref().map(ToString::to_string);
                            let detail = format!(
                                "{}; it must hold for {}",
                                summary.verdict,
                                period.unwrap_or_default()
                            );
                            summary.verdict = Verdict::blocked(Reason::Stabilizing, detail);
                            return summary;
                        }
                        Lapse::Unconfirmed => Recheck::All,
                        Lapse::Over => return summary,
                    }
                }
                (Standing::Faulty, Some(since)) => {
                    match self.period.check(since, cx.spec.grace_period(), cx) {
                        Lapse::Running => return summary,
                        Lapse::Unconfirmed => Recheck::OldestFault,
                        Lapse::Over => return members.blame(target),
                    }
                }
                _ => return summary,
            };
            let mut subject = Subject {
                target,
                syncer: self.syncer.as_deref_mut(),
            };
            members.recheck(recheck, &mut subject, cx);
        }
    }

    /// Records the intent to sync an app that is ready for it, or sends a request that is on record.
    pub fn start_syncs(&mut self, index: usize, target: &Target<'_>, cx: &mut Context<'_>) {
        let sync = target.app().and_then(|app| app.sync.as_ref());
        if let (Some(members), Some(syncer), Some(sync)) = (&self.members, &mut self.syncer, sync)
            && let Some((key, to_sync)) = members.named_root()
        {
            syncer.act(key, to_sync, sync, index, cx);
        }
    }

    pub fn report(
        &self,
        summary: Option<&Summary>,
        target: &Target<'_>,
        status: &mut TargetStatus,
    ) {
        let (Some(members), Some(summary)) = (&self.members, summary) else {
            return;
        };
        status.sync =
            (self.syncer.as_ref()).and_then(|syncer| syncer.record().cloned().map(Box::new));
        members.remember(&mut status.seen);
        let is_news = match status.phase {
            Phase::Pending => true,
            // The entry keeps what the target reached before a dependent took it further.
            Phase::Succeeded if summary.standing() == Standing::Passed => !members.has_released(),
            _ => !report::is_quiet(&summary.verdict),
        };
        if is_news {
            report::target(status, summary);
            members.report(target, status);
        }
    }
}
