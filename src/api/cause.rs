//! Why a pod does not run, as a status tells it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

/// Why a pod does not run, or cannot be made.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Cause {
    /// Pod, or the kind of the object whose pods are refused.
    pub kind: String,
    /// That object's namespace.
    pub namespace: String,
    /// That object's name.
    pub name: String,
    /// The container or init container, if the cause lies in one.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub container: String,
    /// Kubernetes' own word, such as ImagePullBackOff.
    pub reason: String,
    /// What Kubernetes says. It is left out unless the wait may read that namespace.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// How the container last ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// How often the container has been restarted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub restart_count: i32,
}

impl Cause {
    /// How many a target shows.
    pub(crate) const SHOWN: usize = 5;

    /// Writes what follows the object's name. `image` may be empty.
    pub(crate) fn describe(&self, image: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.container.is_empty() {
            write!(f, ", container {}", self.container)?;
        }
        write!(f, ": {}", self.reason)?;
        // The kubelet's message begins with what the reason and the image say already.
        let echo = format!("Back-off pulling image \"{image}\"");
        let rest = self.message.strip_prefix(&echo);
        let message = rest.map_or(&*self.message, |it| it.trim_start_matches([':', ' ']));
        match (self.exit_code, self.restart_count) {
            _ if !message.contains(image) => write!(f, " ({image})")?,
            (Some(code), 0) => write!(f, " (exit code {code})")?,
            (Some(code), restarts) => write!(f, " (exit code {code}, restart {restarts})")?,
            (None, _) => {}
        }
        match message {
            "" => Ok(()),
            message => write!(f, ": {message}"),
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)?;
        self.describe("", f)
    }
}
