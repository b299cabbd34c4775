//! The watches of workloads and pods. Each is for one namespace, and lasts while a wait follows it.

use super::{Cache, Change, Request, Subscription, WatchScope};
use crate::objects::{Key, Kind, Object};

/// Each takes a connection, and whoever writes an Application can list any namespace in it.
const MAX_WATCHES: usize = 512;

impl WatchScope {
    pub fn on_demand(kind: Kind, namespace: &str) -> Self {
        Self {
            optional: true,
            ..Self::of(kind, Some(namespace))
        }
    }

    /// Who must look again when this watch lists or changes its state.
    pub(super) fn change(&self) -> Change {
        match &self.namespace {
            Some(namespace) if self.kind.is_on_demand() => {
                Change::Subscription(Subscription::all(self.kind, namespace))
            }
            _ => Change::Everything,
        }
    }
}

impl Cache {
    /// The objects of a kind in a namespace whose names begin with `prefix`, by name.
    pub fn named(
        &self,
        kind: Kind,
        namespace: &str,
        prefix: &str,
    ) -> impl Iterator<Item = &Object> {
        let from = self.objects.range(Key::new(kind, namespace, prefix)..);
        from.map(|(_, object)| object)
            .take_while(move |Object { key, .. }| {
                key.kind() == kind && key.namespace() == namespace && key.name().starts_with(prefix)
            })
    }

    /// Whether a watch of this kind can be added.
    pub fn has_room_for(&self, kind: Kind) -> bool {
        let on_demand = self
            .watches
            .iter()
            .filter(|it| it.scope.kind.is_on_demand());
        !kind.is_on_demand() || on_demand.count() < MAX_WATCHES
    }

    pub(super) fn close_watch(&mut self, kind: Kind, namespace: &str) {
        let scope = WatchScope::on_demand(kind, namespace);
        if kind.is_on_demand() && self.watches.remove(&scope) {
            let keys: Vec<_> = self.all(kind, namespace).map(|it| it.key.clone()).collect();
            for key in keys {
                self.objects.remove(&key);
            }
            self.outbox.requests.push(Request::Unwatch(scope));
        }
    }

    /// Tells of a change to a pod, or to what makes pods. Waits follow the workload at the top.
    pub(super) fn note_with_owners(&mut self, object: &Object) {
        let owners = std::iter::successors(Some(object), |object| {
            object.controllers().find_map(|key| self.objects.get(&key))
        });
        let changed = owners
            .take(Object::MAX_OWNERS)
            .map(|it| Subscription::Object(it.key.clone()));
        self.outbox
            .changes
            .extend(changed.map(Change::Subscription));
    }
}
