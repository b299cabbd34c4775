//! One pass over one wait: from the cache and the last status to the next status and the actions.
//!
//! ```text
//! observe             judge                  aggregate                    act
//! freshness, object   verdict                members, holding, target     preflight, sync, report
//! ```
//!
//! Every stage is pure, and nothing is started until the verdict on the whole wait is known.
//! A [`Run`] is memory that may be lost. All that must survive a restart is in the status.

mod access;
mod clocks;
mod context;
mod freshness;
mod heads;
mod holding;
mod lifecycle;
mod members;
mod object;
mod orders;
mod overflow;
mod owners;
mod permission;
mod preflight;
mod project;
mod report;
mod restore;
mod run;
mod sync;
mod target;

use jiff::Timestamp;

pub use lifecycle::is_settled;
pub use overflow::{Limit, after_overflow};
pub use restore::{Trace, after_restore};
pub use run::Run;
pub(crate) use run::WITHDRAWAL_LIMIT;
pub use sync::SyncOrder;

use crate::{
    api::ApplicationWaitStatus,
    cache::{Cache, Change, Need, Request, Subscription},
    policy::{Authority, Policy},
    wait::Wait,
};
use context::Context;
use lifecycle::Stage;

/// All that a pass may look at.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub wait: &'a Wait,
    /// The status as the cluster holds it. A sync is requested only once its intent is in here.
    pub stored: &'a ApplicationWaitStatus,
    pub cache: &'a Cache,
    pub policy: &'a Policy,
    /// How many members of selectors and trees all open runs may hold.
    pub max_members: usize,
    /// All open runs together are over this limit, and this run is the one to give way.
    pub evicted_by: Option<Limit>,
    pub now: Timestamp,
}

/// What a pass wants done.
#[derive(Debug, Default)]
pub struct Actions {
    /// Their changes concern this run from now on.
    pub follows: Vec<Subscription>,
    /// Watches that it has no more use for.
    pub unfollows: Vec<Subscription>,
    pub needs: Vec<Need>,
    pub syncs: Vec<SyncOrder>,
    /// Writes whose effect the watch will show, so that they need no answer.
    pub requests: Vec<Request>,
    pub wake_at: Option<Timestamp>,
    /// Absent if the pass gave no verdict.
    pub status_kind: Option<StatusKind>,
}

/// What the writer of a status must know about it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StatusKind {
    #[default]
    Ordinary,
    /// It is about to change again, and often back to what is stored.
    Transient,
    /// A timeout, which is taken back if it turns out to have been decided in an outage.
    Timeout,
}

/// Brings `status` up to date with `change`, or with the clock alone.
///
/// It starts a run for a new spec, rebuilds `memory` for an open one, and drops it at the end.
pub fn reconcile(
    memory: &mut Option<Box<Run>>,
    status: &mut ApplicationWaitStatus,
    inputs: Inputs<'_>,
    change: Option<&Change>,
) -> Actions {
    let known = memory.take();
    let stage = lifecycle::update(status, inputs.wait, inputs.stored, inputs.now);
    let (spec, run) = match (stage, known) {
        (Stage::Idle, _) => return Actions::default(),
        (Stage::Open(spec), Some(run)) => (spec, Ok((run, change))),
        (Stage::Open(spec) | Stage::Changed(spec), old) => {
            let run = Run::new(spec, status, inputs).map(|mut run| {
                run.resume(inputs.cache, inputs.now);
                if let Some(old) = old {
                    run.keep_syncs_of(*old);
                }
                (run, Some(&Change::Everything))
            });
            (spec, run)
        }
        (Stage::New(spec), _) => {
            let run = Run::new(spec, status, inputs);
            (spec, run.map(|run| (run, Some(&Change::Everything))))
        }
    };
    let (mut run, change) = match run {
        Ok(run) => run,
        Err(refusal) => {
            status.ending = None;
            report::conclude(status, &refusal, inputs.now);
            return Actions::default();
        }
    };
    let actions = run.advance(spec, status, inputs, change);
    if status.phase.is_final() {
        return Actions {
            status_kind: actions.status_kind,
            ..Actions::default()
        };
    }
    *memory = Some(run);
    actions
}
