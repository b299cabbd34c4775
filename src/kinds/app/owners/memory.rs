//! What the members of a target remember of their owners, beside their marks.

use std::collections::BTreeMap;

use super::note::Note;
use crate::{
    kinds::app::{context::Context, memory::Learned},
    objects::Key,
};

#[derive(Debug, Default)]
pub(in crate::kinds::app) struct Memory {
    /// What the last check of an object's owners had to say.
    pub(super) notes: BTreeMap<Key, Vec<Note>>,
    /// The parents whose later waves were not waited for, since their syncs may wait for this run.
    pub(super) at_gate: Vec<Key>,
    /// How often one of those has gone on by itself.
    pub(super) gates_passed: usize,
    /// By set and repository: the Application that was chosen to renew the refs.
    pub(super) readers: BTreeMap<(Key, usize), Key>,
}

pub(in crate::kinds::app) enum Lesson {
    Notes(Key, Vec<Note>),
    AtGate(Key),
    PastGate(Key),
    Reader((Key, usize), Key),
}

static EMPTY: Memory = Memory {
    notes: BTreeMap::new(),
    at_gate: Vec::new(),
    gates_passed: 0,
    readers: BTreeMap::new(),
};

impl Memory {
    pub(super) fn of<'a>(cx: &Context<'a>) -> &'a Self {
        cx.memory.owners.as_deref().unwrap_or(&EMPTY)
    }

    pub fn learn(&mut self, lesson: Lesson) {
        match lesson {
            Lesson::Notes(key, notes) if notes.is_empty() => self.forget(&key),
            Lesson::Notes(key, notes) => drop(self.notes.insert(key, notes)),
            Lesson::AtGate(parent) if self.at_gate.contains(&parent) => {}
            Lesson::AtGate(parent) => self.at_gate.push(parent),
            Lesson::PastGate(parent) => {
                self.gates_passed += self.at_gate.extract_if(.., |it| *it == parent).count();
            }
            Lesson::Reader(of, reader) => drop(self.readers.insert(of, reader)),
        }
    }

    pub fn forget(&mut self, key: &Key) {
        self.notes.remove(key);
    }
}

impl Lesson {
    pub(super) fn teach(self, cx: &Context<'_>) {
        cx.learn(Learned::Owners(cx.task.index, self));
    }
}
