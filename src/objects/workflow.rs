//! A Workflow of Argo Workflows, as the owner of a wait.

use serde::Deserialize;

use super::{Body, Meta, Str, object};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Wire {
    metadata: Meta,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    shutdown: Str,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: Str,
}

impl object::Wire for Wire {
    fn split(self) -> (Meta, Body) {
        // After `Stop`, exit handlers still run, and one of them may be a rollback.
        let is_aborted =
            self.spec.shutdown == "Terminate" || matches!(&*self.status.phase, "Failed" | "Error");
        (self.metadata, Body::Workflow { is_aborted })
    }
}
