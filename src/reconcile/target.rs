//! One target of a run: its members' verdicts, put through the grace and stability periods.

use jiff::Timestamp;

use super::{
    Context, Inputs, SyncOrder,
    clocks::{Lapse, Period},
    heads,
    holding::MustHold,
    members::{Members, Recheck, Summary},
    owners::Owners,
    report,
    sync::{EarlierSync, Syncs},
};
use crate::{
    api::{AppTarget, Phase, Reason, RevisionPolicy, SourceRevision, Target, TargetStatus},
    cache::{Change, Failure, Seq},
    objects::{Key, Object},
    verdict::{Check, Standing, Verdict, application::Pins},
};

#[derive(Debug)]
pub(super) struct TargetRun {
    /// Absent until the target's dependencies have passed.
    members: Option<Members>,
    shared: Shared,
    passed_with: Box<[SourceRevision]>,
    holding_since: Option<Timestamp>,
    period: Period,
    is_new: bool,
    /// Whether every member has been asked once if a dependent takes it further.
    has_asked_all: bool,
}

/// What the members of a target have in common.
#[derive(Debug)]
pub(super) struct Shared {
    pub index: usize,
    pub syncs: Option<Box<Syncs>>,
    pub owners: Owners,
    /// What earlier targets reached, for `revisionFrom` or to compare a sync with.
    pub earlier: Box<[SourceRevision]>,
    pub has_passed: bool,
    /// The dependents that wait for a deletion.
    pub deleters: Box<[usize]>,
}

impl TargetRun {
    pub fn new(
        index: usize,
        target: &Target<'_>,
        status: &TargetStatus,
        inputs: Inputs<'_>,
    ) -> Self {
        let has_sync = target.app().is_some_and(|app| app.sync.is_some());
        Self {
            members: None,
            shared: Shared {
                index,
                syncs: has_sync.then(|| Box::new(Syncs::resume(index, target, status, inputs))),
                owners: Owners::new(Seq::default()),
                earlier: Box::default(),
                has_passed: status.passed_at.is_some(),
                deleters: Box::default(),
            },
            passed_with: status.passed_with.as_slice().into(),
            holding_since: None,
            period: Period::default(),
            is_new: true,
            has_asked_all: false,
        }
    }

    /// Begins to look at the target, whose dependencies have passed.
    pub fn start(
        &mut self,
        target: &Target<'_>,
        status: &TargetStatus,
        earlier: Vec<SourceRevision>,
        done: Vec<(Key, EarlierSync)>,
        deleters: Box<[usize]>,
        cx: &Context<'_>,
    ) {
        if let Some(syncs) = &mut self.shared.syncs {
            syncs.inherit(done);
        }
        self.shared.owners = Owners::new(cx.cache.seq());
        self.shared.earlier = earlier.into();
        self.shared.deleters = deleters;
        self.members = Some(Members::new(target, status, cx));
    }

    /// Notes that the target has passed for the first time, and what it reached.
    pub fn pass(&mut self, target: &Target<'_>, status: &mut TargetStatus, cx: &Context<'_>) {
        status.passed_at = Some(cx.now);
        self.shared.has_passed = true;
        let mut reached = Vec::new();
        let is_wanted = |later: &AppTarget| {
            !later.depends_on.is_empty() && (later.sync.is_some() || later.revision_from.is_some())
        };
        for (key, state) in (self.members.iter().flat_map(Members::states))
            .filter(|_| cx.spec.apps.iter().any(is_wanted))
        {
            let own = self
                .shared
                .syncs
                .as_ref()
                .and_then(|syncs| syncs.record(key));
            if let Some(app) = cx.cache.get(key).and_then(Object::application) {
                let goal = (target.app()).filter(|goal| {
                    goal.revision_policy == RevisionPolicy::Exact
                        && !self.members.iter().any(|members| members.is_child(key))
                });
                let inherited = goal.and_then(|goal| {
                    heads::pins_from(goal.revision_from.as_ref()?, &self.shared.earlier, app).ok()
                });
                let pins = match &inherited {
                    Some((pins, _)) => Pins::from_sources(pins),
                    None => goal.map(Pins::of).unwrap_or_default(),
                };
                heads::add_reached(&mut reached, app, &state.reached, own, pins);
            }
        }
        if cx.is_revision_source(target) {
            status.passed_with.clone_from(&reached);
        }
        self.passed_with = reached.into();
    }

    pub fn passed_with(&self) -> &[SourceRevision] {
        &self.passed_with
    }

    pub fn members(&self) -> Option<&Members> {
        self.members.as_ref()
    }

    pub fn resume(&mut self) {
        self.holding_since = None;
        self.shared.syncs.iter_mut().for_each(|syncs| syncs.doubt());
    }

    pub fn keep_syncs_of(&mut self, old: Self) {
        self.shared.syncs = old.shared.syncs;
    }

    pub fn sync_answered(
        &mut self,
        order: &SyncOrder,
        result: Result<(), Failure>,
        now: Timestamp,
    ) {
        if let Some(syncs) = &mut self.shared.syncs {
            syncs.answered(order, result, now);
        }
    }

    /// Judges the members that `change` concerns. `falls_due` is set in the one pass that first
    /// finds the deadline passed. Returns whether there are more members than before.
    pub fn judge(
        &mut self,
        target: &Target<'_>,
        change: Option<&Change>,
        falls_due: bool,
        cx: &mut Context<'_>,
    ) -> bool {
        let Some(members) = &mut self.members else {
            return false;
        };
        let had = members.count();
        let change = if std::mem::take(&mut self.is_new) {
            Some(&Change::Everything)
        } else {
            change
        };
        members.update(change, target, &mut self.shared, cx);
        if falls_due {
            members.recheck(Recheck::Worst, target, &mut self.shared, cx);
        }
        members.count() > had
    }

    /// For a run that has ended, and is kept only to withdraw its syncs.
    pub fn drop_members(&mut self) {
        self.members = None;
    }

    /// The members of a target that has passed, for which it matters whether they must still hold.
    pub fn members_in_question(&mut self, has_failures: bool) -> Vec<Key> {
        let Some(members) = &self.members else {
            return Vec::new();
        };
        if std::mem::replace(&mut self.has_asked_all, true) {
            members
                .blockers()
                .chain(
                    members
                        .named_root()
                        .filter(|_| has_failures && members.has_released()),
                )
                .cloned()
                .collect()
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
            members.set_must_hold(answers, target, &mut self.shared, cx);
        }
    }

    pub fn aggregate(&mut self, target: &Target<'_>, cx: &mut Context<'_>) -> Summary {
        let Some(members) = &mut self.members else {
            return Verdict::blocked(Reason::WaitingForDependencies, "").into();
        };
        loop {
            members.note_failures(target, &mut self.shared, cx);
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
                        Lapse::Over if members.note_oldest_fault(target, &mut self.shared, cx) => {
                            continue;
                        }
                        Lapse::Over => return members.blame(target),
                    }
                }
                _ => return summary,
            };
            members.recheck(recheck, target, &mut self.shared, cx);
        }
    }

    pub fn syncs(&self) -> Option<&Syncs> {
        self.shared.syncs.as_deref()
    }

    pub fn syncs_recorded(&self) -> usize {
        self.shared.syncs.as_ref().map_or(0, |syncs| syncs.count())
    }

    pub fn has_app_to_sync(&self) -> bool {
        self.members.as_ref().is_some_and(Members::has_app_to_sync)
    }

    pub fn start_syncs(&mut self, target: &Target<'_>, cx: &mut Context<'_>) -> Check {
        match (&self.members, &mut self.shared.syncs, target.app()) {
            (Some(members), Some(syncs), Some(goal)) if members.may_start_syncs(target) => {
                syncs.act(members, goal, cx)
            }
            _ => Ok(()),
        }
    }

    /// Takes back the syncs that a window holds. Returns the apps that are not done.
    pub fn withdraw(&mut self, status: &mut TargetStatus, cx: &mut Context<'_>) -> Vec<Key> {
        let Some(syncs) = &mut self.shared.syncs else {
            return Vec::new();
        };
        let pending = syncs.withdraw(cx);
        syncs.remember(status);
        pending
    }

    pub fn report(&mut self, summary: &Summary, target: &Target<'_>, status: &mut TargetStatus) {
        let Some(members) = &mut self.members else {
            return report::target(status, summary);
        };
        if let Some(syncs) = &mut self.shared.syncs {
            syncs.remember(status);
            if target.app().is_some_and(AppTarget::syncs_many)
                && !report::is_quiet(&summary.verdict)
            {
                status.syncing = syncs.syncing(|key| members.may_sync(key));
            }
        }
        members.remember(target, status);
        let is_news = match status.phase {
            Phase::Pending => true,
            // The entry keeps what the target reached before a dependent took it further.
            Phase::Succeeded if summary.standing() == Standing::Passed => !members.has_released(),
            _ => report::is_news(&summary.verdict, status.reason),
        };
        if is_news {
            report::target(status, summary);
            members.report(target, status);
        }
    }
}
