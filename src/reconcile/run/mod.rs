//! An open run: its targets in order, and the verdict on them all.

mod act;
mod end;

pub use end::WITHDRAWAL_LIMIT;

use std::sync::{Arc, OnceLock};

use jiff::Timestamp;

use super::{
    Actions, Context, Inputs, Limit, StatusKind, SyncOrder,
    clocks::{Certainty, Deadline},
    holding::{self, Dependent},
    members::{Members, Summary},
    preflight::Preflight,
    report,
    sync::{EarlierSync, Syncs},
    target::TargetRun,
};
use crate::{
    api::{
        ApplicationWaitSpec, ApplicationWaitStatus, Graph, Reason, SourceRevision, Target,
        TargetStatus,
    },
    cache::{Cache, Change, Failure, Seq},
    objects::{Key, Kind},
    text::Sample,
    verdict::{Check, Doubt, Standing, Verdict},
};

/// The memory of an open run.
#[derive(Debug)]
pub struct Run {
    graph: Arc<Graph>,
    targets: Box<[TargetRun]>,
    deadline: Deadline,
    /// Reads from before this prove nothing: the run began, or events were missed, after them.
    read_floor: Seq,
    rewritten: Box<[Key]>,
    preflight: Option<Box<Preflight>>,
    has_passed_preflight: bool,
    /// It asks what a dependent will take further, or looks up what an app lists.
    looks_around: bool,
    /// When it stops waiting for withdrawals.
    ends_by: Option<Timestamp>,
}

impl Run {
    pub(super) fn new(
        spec: &ApplicationWaitSpec,
        status: &ApplicationWaitStatus,
        inputs: Inputs<'_>,
    ) -> Check<Box<Self>> {
        let Inputs { wait, policy, .. } = inputs;
        let graph = (spec.validate())
            .map_err(|invalid| Verdict::refused(Reason::InvalidSpec, invalid.to_string()))?;
        for target in spec.targets() {
            let namespace = policy.namespace_of(&wait.id, &target);
            policy.require_in_reach(&wait.id, target.object_kind(), namespace)?;
        }
        Ok(Box::new(Self {
            graph: share(graph),
            targets: (spec.targets().zip(&status.targets).enumerate())
                .map(|(index, (target, status))| TargetRun::new(index, &target, status, inputs))
                .collect(),
            deadline: Deadline::default(),
            read_floor: inputs.cache.seq(),
            rewritten: Box::default(),
            preflight: None,
            has_passed_preflight: false,
            looks_around: status.targets.len() > 1
                || (spec.apps.iter()).any(|app| app.recursive || !app.resources.is_empty()),
            ends_by: None,
        }))
    }

    /// Tells the run that it has missed events. Reconcile it with [`Change::Everything`] next.
    pub fn resume(&mut self, cache: &Cache, now: Timestamp) {
        self.read_floor = cache.seq();
        self.deadline.resume(now);
        self.ends_by = None;
        self.targets.iter_mut().for_each(TargetRun::resume);
    }

    /// The status does not say which requests were sent, and a sync that none began is not lost.
    pub(super) fn keep_syncs_of(&mut self, old: Self) {
        for (target, old) in self.targets.iter_mut().zip(old.targets) {
            target.keep_syncs_of(old);
        }
    }

    /// Takes the API server's answer to a [`SyncOrder`]. Reconcile the run next.
    pub fn sync_answered(
        &mut self,
        order: &SyncOrder,
        result: Result<(), Failure>,
        now: Timestamp,
    ) {
        if let Some(target) = self.targets.get_mut(order.target) {
            target.sync_answered(order, result, now);
        }
    }

    /// Whether it may look at objects of a kind that it does not follow. Any run may look for an app.
    pub fn may_look_at(&self, kind: Kind) -> bool {
        kind == Kind::Application || self.looks_around
    }

    /// How many members it holds, beyond one for each target.
    pub fn members(&self) -> usize {
        let members = self.targets.iter().filter_map(TargetRun::members);
        members
            .map(|members| members.count().saturating_sub(1))
            .sum()
    }

    pub(super) fn advance(
        &mut self,
        spec: &ApplicationWaitSpec,
        status: &mut ApplicationWaitStatus,
        inputs: Inputs<'_>,
        change: Option<&Change>,
    ) -> Actions {
        let graph = Arc::clone(&self.graph);
        let mut cx = Context::new(inputs, spec, &graph, status, self.read_floor);
        cx.rewritten = std::mem::take(&mut self.rewritten).into();
        if status.ending.is_none()
            && let Err(refusal) = self.pass(status, change, &mut cx)
        {
            report::conclude(status, &refusal, cx.now);
        }
        if status.phase.is_final() || status.ending.is_some() {
            self.targets.iter_mut().for_each(TargetRun::drop_members);
            self.end(status, &mut cx);
        }
        let members = || {
            self.targets
                .iter()
                .filter_map(TargetRun::members)
                .flat_map(Members::states)
        };
        // Many members let go of one watch at once, and each search goes through them all.
        cx.actions.unfollows.sort_unstable();
        cx.actions.unfollows.dedup();
        (cx.actions.unfollows).retain(|watch| !members().any(|(_, state)| state.keeps_open(watch)));
        report::count(status);
        status.heads = cx.heads;
        self.rewritten = cx.rewritten.into();
        cx.actions
    }

    fn pass(
        &mut self,
        status: &mut ApplicationWaitStatus,
        change: Option<&Change>,
        cx: &mut Context<'_>,
    ) -> Check {
        let targets: Vec<_> = cx.spec.targets().collect();
        let summaries = self.judge(&targets, &mut status.targets, change, cx)?;
        let mut summaries = self.aggregate(summaries, &targets, &status.targets, cx);
        self.act(&mut summaries, &targets, &mut status.targets, cx);
        for (index, summary) in summaries.iter().enumerate() {
            if let Some(summary) = summary {
                self.targets[index].report(summary, &targets[index], &mut status.targets[index]);
            }
        }
        self.conclude(&summaries, status, cx);
        Ok(())
    }

    fn require_room(&self, cx: &Context<'_>) -> Check {
        match cx.evicted_by {
            Some(limit) => Err(limit.refusal()),
            None if self.members() > cx.max_members => {
                Err(Limit::Members(cx.max_members).refusal())
            }
            None => Ok(()),
        }
    }

    /// Judges the members of each target whose dependencies have passed. A target that passes here
    /// releases its dependents for good, so those that had not passed are also summed up.
    fn judge(
        &mut self,
        targets: &[Target<'_>],
        statuses: &mut [TargetStatus],
        change: Option<&Change>,
        cx: &mut Context<'_>,
    ) -> Check<Vec<Option<Summary>>> {
        self.require_room(cx)?;
        let falls_due = self.deadline.falls_due(cx);
        let mut summaries = vec![None; targets.len()];
        for &index in cx.graph.order() {
            let dependencies = self
                .graph
                .dependencies(index)
                .iter()
                .map(|&on| &statuses[on]);
            let unmet: Sample<_> = dependencies
                .filter(|on| on.passed_at.is_none())
                .map(|on| &on.id)
                .collect();
            if !unmet.is_empty() {
                let detail = format!("waiting for {unmet}");
                report::pending(
                    &mut statuses[index],
                    &Verdict::blocked(Reason::WaitingForDependencies, detail),
                );
                continue;
            }
            if statuses[index].skipped {
                summaries[index] = Some(report::skipped(&mut statuses[index], cx.now).into());
                continue;
            }
            if let Err(refusal) = require_revisions(&targets[index], statuses) {
                summaries[index] = Some(refusal.into());
                continue;
            }
            if self.targets[index].members().is_none() {
                let earlier = self.earlier_revisions(index, targets);
                let done = self.earlier_syncs(index, targets);
                let deleters = holding::deleters(index, targets, statuses, cx);
                self.targets[index].start(
                    &targets[index],
                    &statuses[index],
                    earlier,
                    done,
                    deleters,
                    cx,
                );
            }
            if self.targets[index].judge(&targets[index], change, falls_due, cx) {
                self.require_room(cx)?;
            }
            let (run, status) = (&mut self.targets[index], &mut statuses[index]);
            if status.passed_at.is_none() {
                let summary = run.aggregate(&targets[index], cx);
                if summary.standing() == Standing::Passed {
                    run.pass(&targets[index], status, cx);
                    // What it reached is written now, since a dependent may take it further at once.
                    run.report(&summary, &targets[index], status);
                }
                summaries[index] = Some(summary);
            }
        }
        Ok(summaries)
    }

    /// What the target of `revisionFrom` reached, or else, for a sync to be compared with, its dependencies.
    fn earlier_revisions(&self, index: usize, targets: &[Target<'_>]) -> Vec<SourceRevision> {
        let Some(app) = targets[index].app() else {
            return Vec::new();
        };
        let from = match &app.revision_from {
            Some(id) => Vec::from_iter(targets.iter().position(|target| target.id() == id)),
            None if app.sync.is_some() => self.graph.dependencies(index).to_vec(),
            None => Vec::new(),
        };
        from.into_iter()
            .flat_map(|from| self.targets[from].passed_with())
            .cloned()
            .collect()
    }

    /// For a target that syncs many apps: what its dependencies have synced in the same way.
    fn earlier_syncs(&self, index: usize, targets: &[Target<'_>]) -> Vec<(Key, EarlierSync)> {
        let sync_of = |index: usize| targets[index].app()?.sync.as_ref();
        let manner = |index: usize| {
            let sync = sync_of(index)?;
            Some((sync.prune, sync.force, &sync.options, &sync.resources))
        };
        let syncs_many = targets[index].app().is_some_and(|app| app.syncs_many());
        let alike = (0..targets.len()).filter(|&earlier| {
            syncs_many
                && manner(earlier) == manner(index)
                && self.graph.dependents(earlier).contains(&index)
        });
        let overridden = |index: usize| sync_of(index)?.override_revision.as_ref();
        let of_target = |earlier: usize| {
            let has_same_override =
                overridden(index).is_some() && overridden(earlier) == overridden(index);
            let done = self.targets[earlier]
                .syncs()
                .into_iter()
                .flat_map(Syncs::succeeded);
            done.map(move |(key, record)| {
                (
                    key,
                    EarlierSync {
                        record,
                        has_same_override,
                    },
                )
            })
        };
        alike.flat_map(of_target).collect()
    }

    /// Sums up the targets that have passed before, now that their dependents' members are known.
    fn aggregate(
        &mut self,
        mut summaries: Vec<Option<Summary>>,
        targets: &[Target<'_>],
        statuses: &[TargetStatus],
        cx: &mut Context<'_>,
    ) -> Vec<Option<Summary>> {
        let has_failures = self
            .targets
            .iter()
            .filter_map(TargetRun::members)
            .any(Members::has_failures);
        for (index, target) in targets.iter().enumerate() {
            if statuses[index].passed_at.is_none() || statuses[index].skipped {
                continue;
            }
            let in_question = self.targets[index].members_in_question(has_failures);
            if !in_question.is_empty() {
                let dependent = |index: usize| Dependent {
                    target: &targets[index],
                    members: self.targets[index].members(),
                    skipped: self.targets[index]
                        .syncs()
                        .filter(|_| statuses[index].skipped),
                };
                let dependents: Vec<_> = self
                    .graph
                    .dependents(index)
                    .into_iter()
                    // One that is skipped has taken nothing further, unless it had begun to.
                    .filter(|&later| {
                        !statuses[later].skipped || self.targets[later].syncs_recorded() > 0
                    })
                    .map(dependent)
                    .collect();
                let members = self.targets[index].members();
                let answers: Vec<_> = (in_question.into_iter())
                    .map(|key| {
                        let was_outgoing = members.and_then(|members| members.was_outgoing(&key));
                        let answer =
                            holding::must_hold(&key, was_outgoing, target, &dependents, cx);
                        (answer, key)
                    })
                    .collect();
                self.targets[index].set_must_hold(answers, target, cx);
            }
            summaries[index] = Some(self.targets[index].aggregate(target, cx));
        }
        summaries
    }

    fn conclude(
        &self,
        summaries: &[Option<Summary>],
        status: &mut ApplicationWaitStatus,
        cx: &mut Context<'_>,
    ) {
        let verdict = report::overall(&status.targets, summaries);
        let blockers =
            (summaries.iter().flatten()).filter(|summary| summary.standing() != Standing::Passed);
        let certainty = blockers
            .map(|summary| Certainty::of(&summary.verdict))
            .max();
        let timeout = match verdict.standing {
            Standing::Passed | Standing::Failed => None,
            _ => self.deadline.check(&verdict, certainty, cx),
        };
        cx.actions.status_kind = Some(if timeout.is_some() {
            StatusKind::Timeout
        } else if verdict.standing == Standing::Unsure || verdict.doubt == Some(Doubt::WatchBroken)
        {
            StatusKind::Transient
        } else {
            StatusKind::Ordinary
        });
        let progress = report::progress(status);
        let is_news = status.reason.is_none()
            || status.progress != progress
            || report::is_news(&verdict, status.reason);
        status.progress = progress;
        match timeout {
            Some(timeout) => report::conclude(status, &timeout, cx.now),
            None if is_news => report::conclude(status, &verdict, cx.now),
            None => {}
        }
    }
}

/// Requires that the target of `revisionFrom` was not skipped before it reached anything.
fn require_revisions(target: &Target<'_>, statuses: &[TargetStatus]) -> Check {
    let id = target.app().and_then(|app| app.revision_from.as_ref());
    match statuses.iter().find(|status| Some(&status.id) == id) {
        Some(from) if from.skipped && from.passed_with.is_empty() => {
            let detail = format!(
                "revisionFrom: {} was skipped, so it reached no revision",
                from.id
            );
            Err(Verdict::refused(Reason::InvalidSpec, detail)
                .advising("skip this target too, or pin it"))
        }
        _ => Ok(()),
    }
}

/// Most waits have one target, and so the same graph.
fn share(graph: Graph) -> Arc<Graph> {
    static SINGLE: OnceLock<Arc<Graph>> = OnceLock::new();
    match graph.order() {
        [_] => Arc::clone(SINGLE.get_or_init(|| Arc::new(graph))),
        _ => Arc::new(graph),
    }
}
