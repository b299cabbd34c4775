//! The waits that the engine holds.
//!
//! Most are idle at any time, and a spec and a status take four times the room of their compressed
//! text. So only the waits that were used last are kept as structs.

use std::collections::{BTreeMap, VecDeque};

use jiff::Timestamp;

use super::store::Store;
use crate::{
    cache::Subscription,
    crd::ApplicationWaitStatus as Status,
    objects::{Version, fingerprint},
    reconcile::{Run, Wait, WaitId},
};

/// What the text of most waits holds, so that no wait has to.
const DICTIONARY: &[u8] = br#" (Deployment , Service  more); that may be any one of these, and to see which, set controller.resource.health.persist to \"true\" in argocd-cmd-params-cm{"apps":[{"name":"","revision":""}],"timeout":"{"phase":"Waiting","reason":"Progressing","message":"","progress":"0/1","observedGeneration":1,"runHash":"","startedAt":"Z","finishedAt":"Z","targets":[{"id":"","kind":"Application","phase":"Succeeded","reason":"Ready","message":"Synced and Healthy at ","passedAt":"","seen":{"uid":"","refreshedVersion":"","pin":{"deployed":[""],"synced":true}}}]},{"latest":null,"latest_kind":"Transient","sent":[],"in_flight":null,"queued":"Routine","differs_since":null,"hold_until":null,"failures":0}"#;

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

/// A wait and its status, as their watch delivers them.
#[derive(Debug)]
pub struct Delivery(WaitId, Slot);

#[derive(Debug)]
enum Slot {
    Recent(Box<Entry>),
    /// Its spec cannot be read, so it cannot be packed.
    Unreadable(Box<Entry>),
    Packed(Box<Packed>),
}

#[derive(Debug)]
struct Packed {
    /// A fingerprint.
    uid: u64,
    version: Version,
    bytes: Box<[u8]>,
    run: Option<Box<Run>>,
    follows: Box<[Subscription]>,
    timer: Option<Timestamp>,
}

impl From<(Wait, Status)> for Delivery {
    fn from((wait, status): (Wait, Status)) -> Self {
        let id = wait.id.clone();
        let entry = Entry {
            wait,
            store: Store::new(status),
            run: None,
            follows: Vec::new(),
            timer: None,
        };
        Self(id, Slot::Recent(Box::new(entry)))
    }
}

impl Delivery {
    pub fn compressed(self) -> Self {
        let Self(id, slot) = self;
        Self(id.clone(), pack(slot.into_entry(id)))
    }

    pub(super) fn id(&self) -> &WaitId {
        &self.0
    }

    pub(super) fn uid(&self) -> u64 {
        self.1.identity().0
    }

    pub(super) fn version(&self) -> Version {
        self.1.identity().1
    }

    pub(super) fn into_parts(self) -> (Wait, Status) {
        let entry = self.1.into_entry(self.0);
        (entry.wait, entry.store.into_stored())
    }
}

impl Slot {
    fn identity(&self) -> (u64, Version) {
        match self {
            Self::Recent(entry) | Self::Unreadable(entry) => {
                (fingerprint(&entry.wait.uid), entry.wait.version)
            }
            Self::Packed(packed) => (packed.uid, packed.version),
        }
    }

    fn into_entry(self, id: WaitId) -> Box<Entry> {
        match self {
            Self::Recent(entry) | Self::Unreadable(entry) => entry,
            Self::Packed(packed) => unpack(id, *packed),
        }
    }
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

    /// The waits that have a run, if `is_wanted` takes it with what it follows.
    pub fn open(&self, is_wanted: impl Fn(&Run, &[Subscription]) -> bool) -> Vec<WaitId> {
        let open = self.slots.iter().filter(|(_, slot)| {
            let (run, follows) = match slot {
                Slot::Recent(entry) | Slot::Unreadable(entry) => (&entry.run, &entry.follows[..]),
                Slot::Packed(packed) => (&packed.run, &packed.follows[..]),
            };
            run.as_ref().is_some_and(|run| is_wanted(run, follows))
        });
        open.map(|(id, _)| id.clone()).collect()
    }

    /// The fingerprint of a wait's UID, and its version. These need no unpacking.
    pub fn identity(&self, id: &WaitId) -> Option<(u64, Version)> {
        self.slots.get(id).map(Slot::identity)
    }

    pub fn insert(&mut self, Delivery(id, slot): Delivery) {
        match slot {
            Slot::Recent(entry) => self.make_recent(id, entry),
            slot => drop(self.slots.insert(id, slot)),
        }
    }

    pub fn get_mut(&mut self, id: &WaitId) -> Option<&mut Entry> {
        if !matches!(self.slots.get(id)?, Slot::Recent(_)) {
            let entry = self.remove(id)?;
            self.make_recent(entry.wait.id.clone(), entry);
        }
        match self.slots.get_mut(id)? {
            Slot::Recent(entry) | Slot::Unreadable(entry) => Some(entry),
            Slot::Packed(_) => None,
        }
    }

    pub fn remove(&mut self, id: &WaitId) -> Option<Box<Entry>> {
        let (id, slot) = self.slots.remove_entry(id)?;
        Some(slot.into_entry(id))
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
    let text = (entry.wait.packed())
        .and_then(|wait| serde_json::to_vec(&(wait, entry.store.packed())).ok());
    let Some(text) = text else {
        return Slot::Unreadable(entry);
    };
    let bytes = lz4_flex::block::compress_prepend_size_with_dict(&text, DICTIONARY);
    Slot::Packed(Box::new(Packed {
        uid: fingerprint(&entry.wait.uid),
        version: entry.wait.version,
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
        wait: Wait::unpack(id, packed.version, wait),
        store: Store::unpack(store),
        run: packed.run,
        follows: packed.follows.into(),
        timer: packed.timer,
    })
}
