//! ApplicationWaits, and what a test expects of them.

use std::ops::Deref;

use serde_json::{Value, json};

use crate::object::{Object, text};

/// A wait. Expectations look only at a status that describes the present spec, and fail at once
/// when the run ends in another way.
pub struct Wait(pub Object);

impl Wait {
    /// Merges a patch into the spec.
    #[track_caller]
    pub fn edit(&self, spec: Value) {
        self.patch(json!({"spec": spec}));
    }

    /// The status as it is now.
    #[track_caller]
    pub fn status(&self) -> Status {
        Status(self.get()["status"].take())
    }

    /// Waits until it is open and `holds`.
    #[track_caller]
    pub fn is_open(&self, what: &str, holds: impl Fn(&Status) -> bool) -> Status {
        let status = self.until_status(what, |status| status.is_finished() || holds(status));
        assert!(
            !status.is_finished(),
            "expected that {} {what}, but it ended: {:#}",
            self.0,
            status.0
        );
        status
    }

    /// Waits until it is open, and it or one of its targets has this reason.
    #[track_caller]
    pub fn blocks_on(&self, reason: &str) -> Status {
        self.is_open(&format!("blocks on {reason}"), |status| {
            status.parts().any(|part| part["reason"] == reason)
        })
    }

    /// Waits until it is open and the target `id` has this reason.
    #[track_caller]
    pub fn target_is(&self, id: &str, reason: &str) -> Status {
        self.is_open(&format!("has {id} at {reason}"), |status| {
            status.target(id)["reason"] == reason
        })
    }

    /// Waits until it is open, and its message or a target's contains `words`.
    #[track_caller]
    pub fn says(&self, words: &str) -> Status {
        self.is_open(&format!("says {words:?}"), |status| {
            status
                .parts()
                .any(|part| text(&part["message"]).contains(words))
        })
    }

    #[track_caller]
    pub fn finishes(&self) -> Status {
        self.until_status("finishes", Status::is_finished)
    }

    #[track_caller]
    pub fn succeeds(&self) -> Status {
        let status = self.finishes();
        assert_eq!(status.phase(), "Succeeded", "{}: {:#}", self.0, status.0);
        status
    }

    #[track_caller]
    pub fn fails(&self, reason: &str) -> Status {
        let status = self.finishes();
        let outcome = (status.phase(), status.reason());
        assert_eq!(outcome, ("Failed", reason), "{}: {:#}", self.0, status.0);
        status
    }

    /// Waits for a status of the present spec that `holds`, whatever its phase.
    #[track_caller]
    pub fn until_status(&self, what: &str, holds: impl Fn(&Status) -> bool) -> Status {
        let mut wait = self.until(what, |wait| {
            wait["status"]["observedGeneration"] == wait["metadata"]["generation"]
                && holds(&Status(wait["status"].clone()))
        });
        Status(wait["status"].take())
    }
}

impl Deref for Wait {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.0
    }
}

/// One version of a wait's status. Index it like JSON.
#[derive(Clone, Debug, PartialEq)]
pub struct Status(pub Value);

impl Status {
    pub fn phase(&self) -> &str {
        text(&self["phase"])
    }

    pub fn reason(&self) -> &str {
        text(&self["reason"])
    }

    pub fn message(&self) -> &str {
        text(&self["message"])
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.phase(), "Succeeded" | "Failed")
    }

    /// The entry of `targets` with this id, or null.
    pub fn target(&self, id: &str) -> &Value {
        let found = self.parts().find(|part| part["id"] == id);
        found.unwrap_or(&Value::Null)
    }

    /// `True`, `False`, `Unknown`, or nothing.
    pub fn condition(&self, kind: &str) -> &str {
        let mut conditions = self["conditions"].as_array().into_iter().flatten();
        let found = conditions.find(|condition| condition["type"] == kind);
        found.map_or("", |condition| text(&condition["status"]))
    }

    /// Asserts that the wait's own message contains `words`.
    #[track_caller]
    pub fn mentions(&self, words: &str) -> &Self {
        let message = self.message();
        assert!(message.contains(words), "{words:?} is not in {message:?}");
        self
    }

    /// The status itself, then each target's.
    fn parts(&self) -> impl Iterator<Item = &Value> {
        std::iter::once(&self.0).chain(self["targets"].as_array().into_iter().flatten())
    }
}

impl Deref for Status {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}
