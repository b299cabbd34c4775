//! The little that is kept of a wait that has finished, or for which there is no room just now.
//!
//! Any write to a wait makes its watch deliver all of it again, so an edit or a retry needs no more.

use std::time::Duration;

use jiff::Timestamp;

use super::waits::Identity;
use crate::{
    api::ApplicationWaitStatus as Status,
    objects::Str,
    run::Trace,
    time,
    wait::{Keeper, Wait},
};

#[derive(Debug)]
pub(super) struct Brief {
    pub identity: Identity,
    pub uid: Str,
    /// What the next whole status is compared with, to notice a restore of etcd.
    pub known: Option<Trace>,
    /// etcd has been restored since `known`, and the wait has not been seen whole since.
    pub is_restored: bool,
    pub written_at: Option<Timestamp>,
    pub next: Option<(Timestamp, Chore)>,
    /// Whether that chore has a place in a queue.
    pub is_queued: bool,
    /// How often that chore has been done to no effect.
    pub tries: u32,
    pub is_reported_as_pruned: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Chore {
    Read,
    Delete,
    /// Say why its TTL does not delete it.
    Spare(Keeper),
}

impl Brief {
    /// Of a wait that has to be read before it can go on.
    pub fn unread(wait: &Wait, status: &Status) -> Box<Self> {
        Box::new(Self {
            identity: Identity::of(wait),
            uid: wait.uid.clone(),
            known: Some(Trace::of(status).shortened()),
            is_restored: false,
            written_at: None,
            next: Some((Timestamp::MIN, Chore::Read)),
            is_queued: false,
            tries: 0,
            is_reported_as_pruned: false,
        })
    }

    /// Of a finished wait, whose status this process last wrote at `written_at`.
    pub fn settled(wait: &Wait, status: &Status, written_at: Option<Timestamp>) -> Box<Self> {
        let chore = wait.keeper.map_or(Chore::Delete, Chore::Spare);
        let mut brief = Self::unread(wait, status);
        brief.written_at = written_at;
        brief.next = expiry(wait, status, written_at).map(|at| (at, chore));
        brief
    }

    pub fn is_unread(&self) -> bool {
        matches!(self.next, Some((_, Chore::Read)))
    }

    /// Takes its place in a queue. Returns whether `chore` is still to be done.
    pub fn dequeue(&mut self, chore: Chore) -> bool {
        self.next.is_some_and(|(_, next)| next == chore) && std::mem::take(&mut self.is_queued)
    }
}

fn expiry(wait: &Wait, status: &Status, written_at: Option<Timestamp>) -> Option<Timestamp> {
    if wait.deleting {
        return None;
    }
    let seconds = wait.spec.as_ref().ok()?.ttl_seconds_after_finished?;
    // A verdict that was stored late must still be there for pollers to see.
    let since = (status.finished_at?).max(written_at.unwrap_or(Timestamp::MIN));
    let ttl = Duration::from_secs(seconds.unsigned_abs().into());
    Some(time::after(since, ttl))
}
