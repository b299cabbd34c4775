//! Holds back the refreshes of a set's Applications while the set is refreshed by its annotation.
//!
//! Each change to one of them starts a reconcile of the set, and one that is under way removes the
//! annotation without having read git again.

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;

use super::{Change, Outbox, Subscription};
use crate::{
    objects::{Key, Object},
    time,
};

/// How long the Applications must have been left alone, for the set's reconciles to end.
const QUIET: Duration = Duration::from_secs(1);
/// A set in error never answers, and its Applications must not wait for that.
const LONGEST: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub(super) struct Holds(HashMap<Key, Hold>);

#[derive(Debug)]
struct Hold {
    until: Timestamp,
    quiet_at: Timestamp,
    held: Vec<Key>,
}

impl Holds {
    /// Holds the set's Applications, and returns whether they have been quiet for long enough.
    pub fn hold(&mut self, set: &Key, now: Timestamp, outbox: &mut Outbox) -> bool {
        let hold = self.0.entry(set.clone()).or_insert_with(|| Hold {
            until: time::after(now, LONGEST),
            quiet_at: time::after(now, QUIET),
            held: Vec::new(),
        });
        // Applications that never rest must not keep the set from being refreshed at all.
        let due = hold.quiet_at.min(hold.until);
        if now < due {
            outbox
                .alarms
                .insert((due, Subscription::Object(set.clone())));
        }
        now >= due
    }

    /// Returns whether this Application's refresh must wait. Its waits ask again when it need not.
    pub fn is_held(&mut self, app: &Object, now: Timestamp, outbox: &mut Outbox) -> bool {
        let Some(hold) = self.of(app).filter(|hold| now < hold.until) else {
            return false;
        };
        hold.held.push(app.key.clone());
        outbox
            .alarms
            .insert((hold.until, Subscription::Object(app.key.clone())));
        true
    }

    pub fn observe(&mut self, app: &Object, now: Timestamp) {
        if let Some(hold) = self.of(app) {
            hold.quiet_at = time::after(now, QUIET);
        }
    }

    pub fn release(&mut self, set: &Key, outbox: &mut Outbox) {
        let held = self.0.remove(set).into_iter().flat_map(|hold| hold.held);
        outbox
            .changes
            .extend(held.map(|app| Change::Subscription(Subscription::Object(app))));
    }

    fn of(&mut self, app: &Object) -> Option<&mut Hold> {
        if self.0.is_empty() {
            return None;
        }
        self.0.get_mut(&app.generator()?)
    }
}
