//! Which objects are watched, and how far each watch can be trusted.

use std::fmt;

use super::{Failure, Topic};
use crate::argo::{Key, Kind, Str, Version};

/// One watch. The feeds of a world must not overlap.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Feed {
    pub kind: Kind,
    /// All namespaces, if absent.
    pub namespace: Option<Str>,
    pub name: Option<Str>,
    /// Leaves out objects that no wait in this process could ask about.
    pub selector: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FeedState {
    Listing,
    Live,
    /// The kind's CRD is absent.
    NotInstalled,
    Broken(Failure),
}

#[derive(Clone, Debug)]
pub enum FeedEvent<T> {
    /// Replaces all that the feed has told so far, and makes it live.
    Listed(Vec<T>, Version),
    Applied(T),
    Deleted(T),
    State(FeedState),
}

impl Feed {
    /// A feed of a whole kind, in one namespace or all.
    pub fn of(kind: Kind, namespace: Option<&str>) -> Self {
        Self {
            kind,
            namespace: namespace.map(Str::from),
            name: None,
            // Only those of Rollouts, which are few among a cluster's ReplicaSets.
            selector: (kind == Kind::ReplicaSet).then(|| crate::argo::Rollout::HASH_LABEL.into()),
        }
    }

    pub(super) fn holds(&self, key: &Key) -> bool {
        self.spans(key.kind(), key.namespace())
            && self.name.as_ref().is_none_or(|name| name == key.name())
    }

    fn spans(&self, kind: Kind, namespace: &str) -> bool {
        self.kind == kind && self.namespace.as_ref().is_none_or(|own| own == namespace)
    }
}

impl fmt::Display for Feed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "{} {name}", self.kind)?,
            None => write!(f, "{}s", self.kind)?,
        }
        self.namespace
            .iter()
            .try_for_each(|namespace| write!(f, " in {namespace}"))
    }
}

#[derive(Debug)]
pub(super) struct Watched {
    pub feed: Feed,
    pub state: FeedState,
    /// Every change up to this version has been seen.
    pub version: Version,
}

#[derive(Debug, Default)]
pub(super) struct Feeds(Vec<Watched>);

impl Feeds {
    pub fn iter(&self) -> impl Iterator<Item = &Watched> {
        self.0.iter()
    }

    pub fn covering(&self, topic: &Topic) -> Option<&Watched> {
        self.iter().find(|Watched { feed, .. }| match topic {
            Topic::Object(key) => feed.holds(key),
            Topic::Matching(selection) => {
                feed.spans(selection.kind, &selection.namespace) && feed.name.is_none()
            }
            Topic::Unwatched(_) => false,
        })
    }

    /// Returns whether the feed is new.
    pub fn add(&mut self, feed: Feed) -> bool {
        let new = self.find(&feed).is_none();
        if new {
            self.0.push(Watched {
                feed,
                state: FeedState::Listing,
                version: Version::default(),
            });
        }
        new
    }

    pub fn advance(&mut self, feed: &Feed, version: Version) {
        if let Some(watched) = self.find(feed) {
            watched.version = version;
        }
    }

    /// Returns whether the state changed.
    pub fn set_state(&mut self, feed: &Feed, state: FeedState) -> bool {
        self.find(feed)
            .is_some_and(|watched| std::mem::replace(&mut watched.state, state) != watched.state)
    }

    fn find(&mut self, feed: &Feed) -> Option<&mut Watched> {
        self.0.iter_mut().find(|watched| watched.feed == *feed)
    }
}
