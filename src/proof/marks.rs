//! How a judge asks since when a state has held, without keeping a counter of its own.

use std::{cell::RefCell, hash::Hash};

use super::{
    reads::Reads,
    snapshot::Snapshot,
    table::{Mark, Proofs},
};
use crate::objects::{Key, fingerprint};

/// The marks about one object, or about a target as a whole. New ones join the table once the
/// judgement is certified.
pub(crate) struct Marks<'a> {
    pub(super) about: Option<Key>,
    pub(super) snapshot: Snapshot<'a>,
    pub(super) proofs: &'a Proofs,
    pub(super) reads: &'a RefCell<Reads>,
}

impl Marks<'_> {
    /// Since when the topic has been in this state, which is now if it was last in another.
    pub fn since(&self, topic: &'static str, state: impl Hash) -> Mark {
        let state = fingerprint(state);
        let known = self.last(topic).filter(|mark| mark.state == state);
        known.unwrap_or_else(|| self.set(topic, state))
    }

    /// Since when something has held without a break, if it holds.
    pub fn lasting(&self, topic: &'static str, holds: bool) -> Option<Mark> {
        if !holds && self.last(topic).is_some() {
            let name = (self.about.clone(), topic);
            self.reads.borrow_mut().marks.push((name, None));
        }
        holds.then(|| self.since(topic, ()))
    }

    /// Moves the topic's mark to now.
    pub fn renew(&self, topic: &'static str) {
        self.set(topic, fingerprint(()));
    }

    /// The topic's mark, if that is of this state. It sets none.
    pub fn recall(&self, topic: &'static str, state: impl Hash) -> Option<Mark> {
        (self.last(topic)).filter(|mark| mark.state == fingerprint(state))
    }

    /// Whether the topic's mark is of another state. It sets none.
    pub fn has_changed(&self, topic: &'static str, state: impl Hash) -> bool {
        (self.last(topic)).is_some_and(|mark| mark.state != fingerprint(state))
    }

    /// Whether the topic was in this state when it was first asked about.
    pub fn is_as_at_first(&self, topic: &'static str, state: impl Hash) -> bool {
        let state = fingerprint(state);
        let first = self.last(topic).unwrap_or_else(|| self.set(topic, state));
        first.state == state
    }

    fn last(&self, topic: &'static str) -> Option<Mark> {
        let (name, reads) = ((self.about.clone(), topic), self.reads.borrow());
        match reads.marks.iter().rfind(|(other, _)| *other == name) {
            Some((_, mark)) => *mark,
            None => self.proofs.marks.get(&name).copied(),
        }
    }

    fn set(&self, topic: &'static str, state: u64) -> Mark {
        let mark = Mark {
            seq: self.snapshot.seq(),
            time: self.snapshot.now,
            state,
        };
        let name = (self.about.clone(), topic);
        self.reads.borrow_mut().marks.push((name, Some(mark)));
        mark
    }
}
