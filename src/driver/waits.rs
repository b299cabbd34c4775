//! The waits that the engine holds.
//!
//! Most are idle at any time, and a spec and a status take four times the room of their compressed
//! text. So only the waits that were used last are kept as structs.

use std::collections::{BTreeMap, VecDeque};

use jiff::Timestamp;

use super::store::Store;
use crate::{
    cache::Subscription,
    reconcile::{Run, Wait, WaitId},
};

/// What the text of most waits holds, so that no wait has to.
const DICTIONARY: &[u8] = br#" (Deployment , Service  more); that may be any one of these, and to see which, set controller.resource.health.persist to \"true\" in argocd-cmd-params-cm{"apps":[{"name":"","revision":""}],"timeout":"{"phase":"Waiting","reason":"Progressing","message":"","progress":"0/1","observedGeneration":1,"runHash":"","startedAt":"Z","finishedAt":"Z","targets":[{"id":"","kind":"Application","phase":"Succeeded","reason":"Ready","message":"Synced and Healthy at ","passedAt":"","seen":{"uid":"","refreshedVersion":"","pin":{"deployed":[""],"synced":true}}}]}"#;

#[derive(Debug)]
pub(super) struct Waits {
    slots: BTreeMap<WaitId, Slot>,
    /// In the order in which they were unpacked.
    recent: VecDeque<WaitId>,
    max_recent: usize,
}

#[derive(Debug)]
pub(super) struct Entry {
    pub wait: Wait,
    pub store: Store,
    pub run: Option<Box<Run>>,
    pub follows: Vec<Subscription>,
    pub timer: Option<Timestamp>,
}

#[derive(Debug)]
enum Slot {
    Recent(Box<Entry>),
    /// Its turn to be packed came while it had a write to make.
    Busy(Box<Entry>),
    Packed(Box<Packed>),
}

#[derive(Debug)]
struct Packed {
    bytes: Box<[u8]>,
    run: Option<Box<Run>>,
    follows: Box<[Subscription]>,
    timer: Option<Timestamp>,
}

impl Waits {
    pub fn new(max_recent: usize) -> Self {
        Self {
            slots: BTreeMap::new(),
            recent: VecDeque::new(),
            max_recent,
        }
    }

    pub fn ids(&self) -> impl Iterator<Item = &WaitId> {
        self.slots.keys()
    }

    /// The waits that have a run.
    pub fn open(&self) -> impl Iterator<Item = &WaitId> {
        let open = self.slots.iter().filter(|(_, slot)| match slot {
            Slot::Recent(entry) | Slot::Busy(entry) => entry.run.is_some(),
            Slot::Packed(packed) => packed.run.is_some(),
        });
        open.map(|(id, _)| id)
    }

    pub fn insert(&mut self, entry: Entry) {
        let id = entry.wait.id.clone();
        self.make_recent(id, Box::new(entry));
    }

    pub fn get_mut(&mut self, id: &WaitId) -> Option<&mut Entry> {
        if !matches!(self.slots.get(id)?, Slot::Recent(_)) {
            let entry = self.remove(id)?;
            self.make_recent(entry.wait.id.clone(), entry);
        }
        match self.slots.get_mut(id)? {
            Slot::Recent(entry) | Slot::Busy(entry) => Some(entry),
            Slot::Packed(_) => None,
        }
    }

    pub fn remove(&mut self, id: &WaitId) -> Option<Box<Entry>> {
        Some(match self.slots.remove_entry(id)? {
            (_, Slot::Recent(entry) | Slot::Busy(entry)) => entry,
            (id, Slot::Packed(packed)) => unpack(id, *packed),
        })
    }

    fn make_recent(&mut self, id: WaitId, entry: Box<Entry>) {
        if self.recent.len() >= self.max_recent
            && let Some(oldest) = self.recent.pop_front()
            && let Some(entry) = self.remove(&oldest)
        {
            self.slots.insert(entry.wait.id.clone(), pack(entry));
        }
        self.recent.push_back(id.clone());
        self.slots.insert(id, Slot::Recent(entry));
    }
}

fn pack(entry: Box<Entry>) -> Slot {
    let text = (entry.wait.packed().zip(entry.store.packed()))
        .and_then(|parts| serde_json::to_vec(&parts).ok());
    let Some(text) = text else {
        return Slot::Busy(entry);
    };
    let bytes = lz4_flex::block::compress_prepend_size_with_dict(&text, DICTIONARY);
    Slot::Packed(Box::new(Packed {
        bytes: bytes.as_slice().into(),
        run: entry.run,
        follows: entry.follows.as_slice().into(),
        timer: entry.timer,
    }))
}

fn unpack(id: WaitId, packed: Packed) -> Box<Entry> {
    let text = lz4_flex::block::decompress_size_prepended_with_dict(&packed.bytes, DICTIONARY)
        .expect("this process compressed it");
    let (wait, store) = serde_json::from_slice(&text).expect("this process wrote it");
    Box::new(Entry {
        wait: Wait::unpack(id, wait),
        store: Store::unpack(store),
        run: packed.run,
        follows: packed.follows.into(),
        timer: packed.timer,
    })
}
