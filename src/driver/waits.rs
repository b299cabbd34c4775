//! A wait as its watch delivers it, and as the engine holds it while there is work to do on it.

use jiff::Timestamp;

use super::{brief::Brief, store::Store};
use crate::{
    api::ApplicationWaitStatus as Status,
    cache::Subscription,
    kinds::Judges,
    objects::{Version, fingerprint},
    run,
    wait::{Wait, WaitId},
};

/// A run, with the kinds of target that this program knows.
pub(super) type Run = run::Run<Judges>;

/// A wait that is held whole.
#[derive(Debug)]
pub(super) struct Entry {
    pub wait: Wait,
    pub store: Store,
    pub run: Option<Box<Run>>,
    pub follows: Vec<Subscription>,
    pub timer: Option<Timestamp>,
    /// What the engine's limits have counted for it.
    pub counted: Usage,
    /// Its latest status has what was known before a restore of etcd, and is not stored yet.
    pub is_restored: bool,
    /// Set once another shard has written its status. It is left to that shard until then.
    pub yields_until: Option<Timestamp>,
}

/// What one wait takes of the engine's limits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Usage {
    pub has_run: bool,
    pub members: usize,
    /// Its bytes, while its run goes on.
    pub running: usize,
    /// Its bytes at other times: on a standby, or until its verdict is stored.
    pub resting: usize,
}

impl Entry {
    pub fn new(wait: Wait, store: Store) -> Box<Self> {
        Box::new(Self {
            wait,
            store,
            run: None,
            follows: Vec::new(),
            timer: None,
            counted: Usage::default(),
            is_restored: false,
            yields_until: None,
        })
    }

    pub fn usage(&self) -> Usage {
        let status = self.store.latest();
        let bytes = self.wait.bytes_with(status);
        let mut usage = Usage {
            has_run: self.run.is_some(),
            ..Usage::default()
        };
        // A run that is ending cannot give way again.
        if let Some(run) = &self.run
            && status.ending.is_none()
        {
            (usage.running, usage.members) = (bytes, run.members());
        } else if !self.store.is_writing() {
            // Writes in flight are few, and to drop one would lose its Events.
            usage.resting = bytes;
        }
        usage
    }

    /// Whether nothing but its TTL can happen to it before it is next written.
    pub fn is_settled(&self) -> bool {
        !self.store.is_behind()
            && !self.store.is_writing()
            && run::is_settled(&self.wait, self.store.stored())
    }
}

/// Tells one version of a wait from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Identity {
    /// A fingerprint.
    pub uid: u64,
    pub version: Version,
    /// A fingerprint. A CRD that prunes fields changes the spec within one version.
    pub spec: u64,
}

impl Identity {
    pub fn of(wait: &Wait) -> Self {
        Self {
            uid: fingerprint(&wait.uid),
            version: wait.version,
            spec: wait.spec_fingerprint,
        }
    }
}

/// A wait and its status, as their watch delivers them.
#[derive(Debug)]
pub struct Delivery(pub(super) Form);

#[derive(Debug)]
pub(super) enum Form {
    Whole(Box<(Wait, Status)>),
    Brief(WaitId, Box<Brief>),
}

impl From<(Wait, Status)> for Delivery {
    fn from(whole: (Wait, Status)) -> Self {
        Self(Form::Whole(Box::new(whole)))
    }
}

impl Delivery {
    /// As one item of a list, which is handed over only once it is complete. An open wait stays
    /// whole while the list has `room`, in bytes. The engine reads the others one by one.
    #[must_use]
    pub fn listed(self, room: &mut usize) -> Self {
        let Form::Whole(whole) = &self.0 else {
            return self;
        };
        let (wait, status) = &**whole;
        let brief = if run::is_settled(wait, status) {
            Brief::settled(wait, status, None)
        } else if let Some(left) = room.checked_sub(wait.bytes_with(status)) {
            *room = left;
            return self;
        } else {
            Brief::unread(wait, status)
        };
        Self(Form::Brief(wait.id.clone(), brief))
    }

    pub(super) fn id(&self) -> &WaitId {
        match &self.0 {
            Form::Whole(whole) => &whole.0.id,
            Form::Brief(id, _) => id,
        }
    }

    pub(super) fn identity(&self) -> Identity {
        match &self.0 {
            Form::Whole(whole) => Identity::of(&whole.0),
            Form::Brief(_, brief) => brief.identity,
        }
    }
}
