//! Tells which of the served namespaces are gone.
//!
//! A namespace takes its Roles with it, and without cluster-wide rights the controller cannot ask
//! whether it exists. So one counts as gone when every watch in it is forbidden. Losing only some
//! rights, those in Argo CD's namespace, or those in all served namespaces is still a problem.

use std::collections::{BTreeMap, BTreeSet};

use crate::cache::WatchState;

#[derive(Default)]
pub struct Served {
    /// Whether each watch is forbidden, by namespace and then by name.
    watches: BTreeMap<String, BTreeMap<String, bool>>,
    argocd_namespace: String,
}

impl Served {
    pub fn new(namespaces: &[String], argocd_namespace: &str) -> Self {
        let unwatched = |namespace: &String| (namespace.clone(), BTreeMap::new());
        Self {
            watches: namespaces.iter().map(unwatched).collect(),
            argocd_namespace: argocd_namespace.into(),
        }
    }

    /// `name` is like `Applications in shop`.
    pub fn note(&mut self, name: &str, state: &WatchState) {
        if let Some((_, namespace)) = name.rsplit_once(" in ")
            && let Some(watches) = self.watches.get_mut(namespace)
        {
            let is_forbidden = matches!(state, WatchState::Broken(it) if it.is_forbidden());
            watches.insert(name.into(), is_forbidden);
        }
    }

    pub fn gone(&self) -> BTreeSet<String> {
        let mut gone = BTreeSet::new();
        for (namespace, watches) in &self.watches {
            if !watches.is_empty() && watches.values().all(|is_forbidden| *is_forbidden) {
                gone.insert(namespace.clone());
            }
        }
        if gone.len() == self.watches.len() {
            return BTreeSet::new();
        }
        gone.remove(&self.argocd_namespace);
        gone
    }

    /// The names of the watches in namespaces that are gone.
    pub fn excused_watches(&self) -> BTreeSet<String> {
        let names = |namespace| self.watches[&namespace].keys().cloned();
        self.gone().into_iter().flat_map(names).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cache::Failure;

    fn gone_after(failures: &[(&str, u16)]) -> Vec<String> {
        let namespaces = ["a", "b", "argocd"].map(String::from);
        let mut served = Served::new(&namespaces, "argocd");
        for namespace in &namespaces {
            for kind in ["ApplicationWaits", "Rollouts"] {
                let name = format!("{kind} in {namespace}");
                let state = match failures.iter().find(|(ending, _)| name.ends_with(ending)) {
                    Some((_, code)) => WatchState::Broken(Failure::new(Some(*code), "no")),
                    None => WatchState::Live,
                };
                served.note(&name, &state);
            }
        }
        Vec::from_iter(served.gone())
    }

    #[test]
    fn a_namespace_is_gone_when_all_its_watches_are_forbidden() {
        assert_eq!(gone_after(&[("in a", 403)]), ["a"]);
        assert_eq!(gone_after(&[("in a", 403), ("in b", 403)]), ["a", "b"]);
    }

    #[test]
    fn no_other_fault_is_excused() {
        for failures in [
            &[("Rollouts in a", 403)][..],
            &[("in a", 500)],
            &[("in argocd", 403)],
            &[("", 403)],
        ] {
            assert!(gone_after(failures).is_empty(), "{failures:?}");
        }
    }
}
