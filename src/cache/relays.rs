//! Makes a change to a workload count as one to the app or Rollout above it.
//!
//! All waits on that object share this, where each would otherwise follow every workload itself.

use std::collections::{BTreeMap, BTreeSet};

use crate::objects::Key;

#[derive(Debug, Default)]
pub(super) struct Relays {
    /// Nearly every workload has one root.
    roots: BTreeMap<Key, Box<[Key]>>,
    workloads: BTreeMap<Key, BTreeSet<Key>>,
}

impl Relays {
    pub fn add(&mut self, workload: Key, root: &Key) {
        if self
            .workloads
            .entry(root.clone())
            .or_default()
            .insert(workload.clone())
        {
            let roots = self.roots.entry(workload).or_default();
            *roots = roots.iter().chain([root]).cloned().collect();
        }
    }

    pub fn roots_of(&self, workload: &Key) -> &[Key] {
        self.roots.get(workload).map_or(&[], |roots| roots)
    }

    pub fn forget(&mut self, root: &Key) {
        for workload in self.workloads.remove(root).unwrap_or_default() {
            let others = self
                .roots_of(&workload)
                .iter()
                .filter(|other| *other != root);
            match Box::from_iter(others.cloned()) {
                none if none.is_empty() => self.roots.remove(&workload),
                others => self.roots.insert(workload, others),
            };
        }
    }
}
