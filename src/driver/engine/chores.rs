//! What is done for the waits that are not held whole: reading them, and their TTL.

use jiff::Timestamp;

use super::{Command, Engine, Notice, Remark, intake::News, queue_lane, room::NO_ROOM};
use crate::{
    cache::{Change, Failure, Request},
    driver::{
        Delivery,
        brief::{Brief, Chore},
        store::CONFLICTS_OF_A_STALL,
    },
    objects::Version,
    time,
    wait::WaitId,
};

/// Each can bring 1.5 MiB.
const MAX_READS_IN_FLIGHT: usize = 4;

impl Engine {
    pub(super) fn keep_brief(&mut self, id: &WaitId, brief: Box<Brief>, now: Timestamp) {
        self.briefs.insert(id.clone(), brief);
        self.attend(id, now);
    }

    /// Queues a brief's chore if it is due, or sets its timer.
    pub(super) fn attend(&mut self, id: &WaitId, now: Timestamp) {
        let active = self.is_active(id);
        let Some(brief) = self.briefs.get_mut(id) else {
            return;
        };
        let Some((at, chore)) = brief.next else {
            return;
        };
        if !active || brief.is_queued {
            return;
        }
        if at > now {
            self.timers.insert((at, id.clone()));
            return;
        }
        let queue = match chore {
            Chore::Read => &mut self.reads,
            Chore::Delete => &mut self.routine_writes,
            Chore::Spare(keeper) => {
                brief.next = None;
                return self.notices.push(Notice {
                    id: id.clone(),
                    uid: brief.uid.clone(),
                    remark: Remark::KeptInGit(keeper),
                });
            }
        };
        brief.is_queued = true;
        queue.push(queue_lane(id), id.clone());
    }

    fn postpone(&mut self, id: &WaitId, until: Timestamp, now: Timestamp) {
        if let Some((at, _)) = self.briefs.get_mut(id).and_then(|it| it.next.as_mut()) {
            self.timers.remove(&(*at, id.clone()));
            *at = until;
        }
        self.attend(id, now);
    }

    /// Has a chore that had no effect done again, a little later each time.
    fn try_again(&mut self, id: &WaitId, now: Timestamp) -> u32 {
        let Some(brief) = self.briefs.get_mut(id) else {
            return 0;
        };
        brief.tries = brief.tries.saturating_add(1);
        let tries = brief.tries;
        self.postpone(id, time::after(now, time::backoff(tries)), now);
        tries
    }

    pub(super) fn start_reads(&mut self, now: Timestamp) {
        while self.reading.len() < MAX_READS_IN_FLIGHT
            && let Some(id) = self.reads.pop()
        {
            let is_due = (self.briefs.get_mut(&id)).is_some_and(|it| it.dequeue(Chore::Read));
            if !is_due || !self.is_active(&id) {
                continue;
            }
            if !self.has_room_to_read(&id) {
                self.postpone(&id, time::after(now, NO_ROOM), now);
            } else if self.reading.insert(id.clone()) {
                self.commands.push(Command::ReadWait(id));
            }
        }
    }

    pub(super) fn answer_read(
        &mut self,
        id: &WaitId,
        result: Result<Option<Delivery>, Failure>,
        now: Timestamp,
    ) {
        self.reading.remove(id);
        let Some(brief) = self.briefs.get(id).filter(|brief| brief.is_unread()) else {
            return;
        };
        // If it is gone, or is another wait of that name, the watch will say so.
        let read = result.ok().flatten();
        let news = match read.filter(|read| read.identity().uid == brief.identity.uid) {
            Some(read) => self.upsert(read, false, now),
            None => News::None,
        };
        if news == News::None {
            self.try_again(id, now);
        } else {
            self.step(id, Some(&Change::Everything), now);
        }
    }

    /// The watch has the next word, whether or not the deletion has worked.
    pub(super) fn answer_delete(&mut self, id: &WaitId, version: Version, now: Timestamp) {
        if (self.briefs.get(id)).is_none_or(|brief| brief.identity.version != version) {
            self.step(id, None, now);
        } else if self.try_again(id, now) == CONFLICTS_OF_A_STALL {
            self.commands.push(Command::Request(Request::Reconnect));
        }
    }
}
