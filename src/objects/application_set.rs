//! An Argo CD ApplicationSet.

use serde::Deserialize;

use super::{Body, Condition, Meta, object};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ApplicationSet {
    conditions: Box<[Condition]>,
}

impl ApplicationSet {
    /// Why it cannot generate its Applications.
    pub fn error(&self) -> Option<&Condition> {
        self.holds("ErrorOccurred")
    }

    /// Whether its error is only that someone else wrote first, as a request for a refresh can.
    pub fn has_lost_a_race(&self) -> bool {
        self.error()
            .is_some_and(|error| error.message.contains("the object has been modified"))
    }

    pub fn has_generated(&self) -> bool {
        self.holds("ResourcesUpToDate").is_some()
    }

    /// The condition of this type, if it is true.
    fn holds(&self, r#type: &str) -> Option<&Condition> {
        self.conditions
            .iter()
            .find(|condition| condition.r#type == r#type && condition.status == "True")
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Wire {
    metadata: Meta,
    status: ApplicationSet,
}

impl object::Wire for Wire {
    fn split(self) -> (Meta, Body) {
        (self.metadata, Body::ApplicationSet(Box::new(self.status)))
    }
}
