//! The Rollout `web`, and the goals that waits have for it.

use testbed::manifests::{blue_green, canary, merged, services};
use testbed::{Rollout, Scenario, Status, Value, Wait, json};

use crate::scenario;

pub struct Stage {
    pub s: Scenario,
    pub web: Rollout,
}

/// A goal is a Rollout target without its name.
pub fn paused() -> Value {
    json!({"until": "Paused"})
}

pub fn paused_at(step: u32) -> Value {
    json!({"until": "Paused", "step": step})
}

pub fn completed() -> Value {
    json!({})
}

pub fn either() -> Value {
    json!({"until": "PausedOrCompleted"})
}

pub fn pinned(goal: Value, version: &str) -> Value {
    merged(goal, json!({"images": [format!("shop/web:{version}")]}))
}

pub fn blue_green_with(settings: Value) -> Value {
    let patch = json!({"spec": {"strategy": {"blueGreen": settings}}});
    merged(blue_green("web", "v1"), patch)
}

/// With manual pauses at steps 1 and 3.
pub fn two_pause_canary() -> Value {
    let steps = json!([{"setWeight": 25}, {"pause": {}}, {"setWeight": 50}, {"pause": {}}]);
    canary("web", "v1", steps)
}

impl Stage {
    /// With no `web` yet.
    pub fn empty() -> Self {
        let s = scenario();
        for service in services("web") {
            s.apply(service);
        }
        Self {
            web: s.rollout("web"),
            s,
        }
    }

    /// `v1` is complete.
    pub fn running(manifest: Value) -> Self {
        let stage = Self::empty();
        stage.s.apply(manifest);
        stage.web.settles();
        stage
    }

    /// `v2` has gone as far as it does by itself.
    pub fn updated(manifest: Value) -> Self {
        let stage = Self::running(manifest);
        stage.web.deploy("v2");
        stage.web.settles();
        stage
    }

    /// A wait that any fault fails at once.
    pub fn wait(&self, goal: Value) -> Wait {
        self.wait_with_grace("0s", goal)
    }

    pub fn wait_with_grace(&self, grace: &str, goal: Value) -> Wait {
        let target = merged(goal, json!({"name": self.web}));
        self.s
            .wait(json!({"failureGracePeriod": grace, "rollouts": [target]}))
    }

    /// Expects that a new wait has this phase and reason, and gives its status.
    #[track_caller]
    pub fn answers(&self, goal: &Value, phase: &str, reason: &str) -> Status {
        let wait = self.wait(goal.clone());
        let status = wait.until_status(&format!("is at {reason}"), |status| {
            status.is_finished() || status.reason() == reason
        });
        let found = (status.phase(), status.reason());
        assert_eq!(found, (phase, reason), "{goal}: {}", status.message());
        wait.delete();
        status
    }

    #[track_caller]
    pub fn blocks(&self, goal: &Value, reason: &str) -> Status {
        self.answers(goal, "Waiting", reason)
    }
}
