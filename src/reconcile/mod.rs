//! One step of one wait: from the cache and the last status to the next status, the actions and
//! when to wake.
//!
//! A [`Run`] is memory that may be lost. All that must survive a restart is in the status.

mod clocks;
mod handover;
mod inquiry;
mod members;
mod order;
mod permission;
mod report;
mod sight;
mod sync;
mod target;
mod wait;

use jiff::Timestamp;

pub use permission::{Authority, Namespaces, Policy};
pub use sync::SyncOrder;
pub use wait::{Wait, WaitId};

use crate::{
    cache::{Cache, Change, Failure, Need, Seq, Subscription},
    crd::{ApplicationWaitSpec, ApplicationWaitStatus, Graph, Phase, Reason, Target, TargetStatus},
    verdict::{Standing, Verdict},
};
use clocks::Deadline;
use inquiry::Inquiry;
use target::TargetRun;

/// All that a step may look at.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub wait: &'a Wait,
    /// The status as the cluster holds it. A sync is requested only once its intent is in here.
    pub stored: &'a ApplicationWaitStatus,
    pub cache: &'a Cache,
    pub policy: &'a Policy,
    pub now: Timestamp,
}

/// What a step wants done.
#[derive(Debug, Default)]
pub struct Actions {
    /// Subscriptions whose changes concern this run from now on.
    pub follows: Vec<Subscription>,
    pub asks: Vec<Need>,
    pub syncs: Vec<SyncOrder>,
    pub wake_at: Option<Timestamp>,
}

/// The memory of an open run.
#[derive(Debug)]
pub struct Run {
    graph: Graph,
    targets: Box<[TargetRun]>,
    deadline: Deadline,
    /// Reads from before this moment prove nothing: the run began, or sight was lost, after them.
    read_floor: Seq,
}

/// Brings `status` up to date with `change`, or with the clock alone.
///
/// It starts a run for a new spec, rebuilds `memory` for an open one, and drops it at the end.
pub fn step(
    memory: &mut Option<Box<Run>>,
    status: &mut ApplicationWaitStatus,
    cx: Context<'_>,
    change: Option<&Change>,
) -> Actions {
    let is_new = !cx.wait.is_described_by(status);
    if is_new {
        *memory = None;
        *status = report::opening(cx.wait, cx.now);
    }
    status.observed_generation = cx.wait.generation;
    if status.phase.is_final() {
        *memory = None;
        return Actions::default();
    }

    let started = cx
        .wait
        .spec
        .as_ref()
        .map_err(report::invalid)
        .and_then(|spec| match memory.take() {
            Some(run) => Ok((spec, run, change)),
            None => Ok((
                spec,
                Run::start(spec, status, cx, is_new)?,
                Some(&Change::Everything),
            )),
        });
    let (spec, mut run, change) = match started {
        Ok(started) => started,
        Err(refusal) => {
            report::conclude(status, &refusal, cx.now);
            return Actions::default();
        }
    };
    let mut inquiry = Inquiry::new(cx, spec, status.started_at, run.read_floor);
    let verdict = run.advance(status, &mut inquiry, change);
    report::conclude(status, &verdict, cx.now);
    if status.phase.is_final() {
        return Actions::default();
    }
    *memory = Some(run);
    inquiry.actions
}

/// Takes back a timeout that was never stored, so that after an outage the run is judged first.
pub fn reopen(status: &mut ApplicationWaitStatus) {
    if status.phase == Phase::Failed
        && matches!(
            status.reason,
            Some(Reason::TimedOut | Reason::CannotObserve)
        )
    {
        (status.phase, status.finished_at) = (Phase::Waiting, None);
    }
}

impl Run {
    fn start(
        spec: &ApplicationWaitSpec,
        status: &ApplicationWaitStatus,
        cx: Context<'_>,
        is_new: bool,
    ) -> Result<Box<Self>, Verdict> {
        let graph = spec
            .validate()
            .map_err(|invalid| report::invalid(&invalid))?;
        for target in spec.targets() {
            cx.policy
                .require_readable(cx.wait, cx.policy.namespace_of(cx.wait, &target))?;
        }
        let mut run = Box::new(Self {
            graph,
            targets: status.targets.iter().map(TargetRun::new).collect(),
            deadline: Deadline::default(),
            read_floor: cx.cache.seq(),
        });
        if !is_new {
            run.resume(cx.cache, cx.now);
        }
        Ok(run)
    }

    /// Tells the run that it has missed events. Step it with [`Change::Everything`] next.
    pub fn resume(&mut self, cache: &Cache, now: Timestamp) {
        self.read_floor = cache.seq();
        self.deadline.resume(now);
        self.targets.iter_mut().for_each(TargetRun::resume);
    }

    /// Takes the API server's answer to a [`SyncOrder`]. Step the run next.
    pub fn sync_answered(
        &mut self,
        order: &SyncOrder,
        result: Result<(), Failure>,
        now: Timestamp,
    ) {
        if let Some(target) = self.targets.get_mut(order.target) {
            target.sync_answered(&order.token, result, now);
        }
    }

    /// Steps the targets in order, and returns the verdict on the whole wait.
    fn advance(
        &mut self,
        status: &mut ApplicationWaitStatus,
        inquiry: &mut Inquiry<'_>,
        change: Option<&Change>,
    ) -> Verdict {
        let targets: Vec<Target<'_>> = inquiry.spec.targets().collect();
        let overdue = self.deadline.falls_due(inquiry);
        for &index in self.graph.order() {
            let waits_for = order::unmet(&self.graph, index, &status.targets);
            let entry: &mut TargetStatus = &mut status.targets[index];
            if let Some(verdict) = waits_for {
                report::pending(entry, &verdict);
                continue;
            }
            let run = &mut self.targets[index];
            if entry.passed_at.is_some() && run.asks_if_handed_on(change) {
                run.set_handover(handover::of(&self.graph, index, &targets, inquiry));
            }
            run.step(index, targets[index], entry, inquiry, change, overdue);
            // The first failed target fails the wait, and nothing more is started.
            if run.standing() == Standing::Failed {
                break;
            }
        }

        let verdict = report::overall(status, &self.targets);
        match verdict.standing {
            Standing::Passed | Standing::Failed => verdict,
            _ => self.deadline.apply(
                verdict,
                self.targets.iter().filter_map(TargetRun::certainty).max(),
                inquiry,
            ),
        }
    }
}
