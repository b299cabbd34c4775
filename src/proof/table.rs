//! The one table of proofs: since when a target has seen each state that a proof must be later than.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::{cache::Seq, objects::Key};

/// Reads from before this mark prove nothing for the judgement of its object.
pub(super) const FLOOR: &str = "floor";

/// The object that a mark is about, or none for the target as a whole, and its topic.
pub(super) type Name = (Option<Key>, &'static str);

/// When a state was first seen.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mark {
    /// In the order of this process's requests.
    pub seq: Seq,
    pub time: Timestamp,
    /// A fingerprint.
    pub(super) state: u64,
}

#[derive(Debug)]
pub(crate) struct Proofs {
    /// When the target began.
    pub(super) start: Seq,
    /// No read from before this counts: the run began, or missed events, after it.
    pub(super) floor: Seq,
    pub(super) marks: BTreeMap<Name, Mark>,
}

impl Proofs {
    /// For a run that begins, or is picked up, now.
    pub fn new(now: Seq) -> Self {
        Self {
            start: now,
            floor: now,
            marks: BTreeMap::new(),
        }
    }

    /// For a target whose dependencies have just passed.
    pub fn begin(&mut self, now: Seq) {
        self.start = now;
    }

    /// Voids every read so far.
    pub fn doubt_all(&mut self, now: Seq) {
        self.floor = now;
    }

    /// Voids the reads that the judgement of one object, or of the target as a whole, rests on.
    pub fn doubt(&mut self, subject: Option<&Key>) {
        self.marks.remove(&(subject.cloned(), FLOOR));
    }

    pub fn forget(&mut self, key: &Key) {
        let key = Some(key.clone());
        let own = self.marks.range((key.clone(), "")..).map(|(name, _)| name);
        for name in Vec::from_iter(own.take_while(|name| name.0 == key).cloned()) {
            self.marks.remove(&name);
        }
    }
}
