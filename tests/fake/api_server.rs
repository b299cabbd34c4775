//! The API server of every test that drives the engine: which version of each object there was when.
//!
//! It holds no bodies, since the simulation makes one only when it is sent. Each answer takes a function
//! that gives the object of a version, and the moment `at` to answer from, so that a caller can lag.

use std::collections::BTreeMap;

use argo_wait::{
    cache::{Reply, Subscription, WatchEvent, WatchScope},
    objects::{Key, Kind, Object, Version},
};

use serde_json::Value;

/// As `at`: after every write.
pub const NOW: Version = Version(u64::MAX);

pub type Labels = Vec<(String, String)>;

pub fn labels_of(object: &Value) -> Labels {
    let labels = object["metadata"]["labels"]
        .as_object()
        .into_iter()
        .flatten();
    labels
        .map(|(key, value)| (key.clone(), value.as_str().unwrap().into()))
        .collect()
}

struct Write {
    version: Version,
    key: Key,
    /// Absent for a deletion.
    labels: Option<Labels>,
}

#[derive(Default)]
pub struct ApiServer {
    log: Vec<Write>,
    /// The places in the log of each object's writes.
    places: BTreeMap<Key, Vec<usize>>,
}

impl ApiServer {
    pub fn put(&mut self, key: Key, version: Version, labels: Labels) {
        self.write(key, version, Some(labels));
    }

    pub fn delete(&mut self, key: Key, version: Version) {
        self.write(key, version, None);
    }

    fn write(&mut self, key: Key, version: Version, labels: Option<Labels>) {
        assert!(self.log.last().is_none_or(|last| last.version < version));
        (self.places.entry(key.clone()).or_default()).push(self.log.len());
        self.log.push(Write {
            version,
            key,
            labels,
        });
    }

    fn current(&self, places: &[usize], at: Version) -> Option<&Write> {
        let mut writes = places.iter().map(|place| &self.log[*place]);
        (writes.rfind(|write| write.version <= at)).filter(|write| write.labels.is_some())
    }

    /// Absent if the object did not exist then.
    pub fn version(&self, key: &Key, at: Version) -> Option<Version> {
        Some(self.current(self.places.get(key)?, at)?.version)
    }

    fn all(&self, kind: Kind, at: Version) -> impl Iterator<Item = &Write> {
        let of_kind = (self.places.iter()).filter(move |(key, _)| key.kind() == kind);
        of_kind.filter_map(move |(_, places)| self.current(places, at))
    }

    /// An uncached read.
    pub fn read(
        &self,
        subscription: &Subscription,
        at: Version,
        object: impl FnOnce(Version) -> Object,
    ) -> Reply {
        match subscription {
            Subscription::Object(key) => {
                self.version(key, at).map_or(Reply::Absent, Reply::Version)
            }
            Subscription::Unwatched(key) => match self.version(key, at) {
                Some(version) => Reply::Object(Box::new(object(version))),
                None => Reply::Absent,
            },
            Subscription::Matching(selection) => {
                let matches = self.all(selection.kind, at).filter(|write| {
                    write.key.namespace() == selection.namespace
                        && write.matches(&selection.selector)
                });
                let newest = matches.map(|write| write.version).max();
                Reply::Version(newest.unwrap_or_default())
            }
        }
    }

    /// What a watch begins with.
    pub fn list(
        &self,
        scope: &WatchScope,
        at: Version,
        object: impl Fn(Version) -> Object,
    ) -> WatchEvent<Object> {
        let listed = self.all(scope.kind, at).filter(|write| write.is_in(scope));
        WatchEvent::Listed(listed.map(|write| object(write.version)).collect(), at)
    }

    /// The first write that a watch has yet to tell of.
    pub fn next_write(&self, scope: &WatchScope, after: Version) -> Option<Version> {
        let passed = self.log.partition_point(|write| write.version <= after);
        let next = self.log[passed..].iter().find(|write| write.is_in(scope));
        Some(next?.version)
    }

    /// How a watch tells of the write that made this object.
    pub fn event(&self, object: Object) -> WatchEvent<Object> {
        match self.version(&object.key, object.meta.version) {
            Some(_) => WatchEvent::Applied(object),
            None => WatchEvent::Deleted(object),
        }
    }
}

impl Write {
    fn is_in(&self, scope: &WatchScope) -> bool {
        let key = &self.key;
        key.kind() == scope.kind
            && (scope.namespace.as_ref()).is_none_or(|namespace| namespace == key.namespace())
            && scope.name.as_ref().is_none_or(|name| name == key.name())
    }

    /// Whether it has every label of a selector such as `team=shop,canary`.
    fn matches(&self, selector: &str) -> bool {
        assert!(!selector.contains(['!', '(']), "{selector} is not modelled");
        selector.split_terminator(',').all(|term| {
            let mut labels = self.labels.iter().flatten();
            labels.any(|(key, value)| term == key || term.split_once('=') == Some((key, value)))
        })
    }
}
