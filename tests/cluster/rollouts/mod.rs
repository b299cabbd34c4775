//! Waits on Rollouts, whose controller the testbed plays.

mod clusters;
mod examples;
mod faults;
mod inputs;
mod old_objects;
mod pauses;
mod stale;
mod workloads;

use std::cell::Cell;

use testbed::manifests::{blue_green, canary, merged};
use testbed::{Rollout, Scenario, Status, Value, Wait, Write, json};

use crate::scenario;

/// The Rollout `web`, and the means to ask for the verdict on it after any write.
struct Stage {
    s: Scenario,
    web: Rollout,
    /// A completed Rollout. See [`Self::verdict`].
    witness: Rollout,
    questions: Cell<u32>,
}

/// A goal is a Rollout target without its name.
fn paused() -> Value {
    json!({"until": "Paused"})
}

fn paused_at(step: u32) -> Value {
    json!({"until": "Paused", "step": step})
}

fn completed() -> Value {
    json!({})
}

fn either() -> Value {
    json!({"until": "PausedOrCompleted"})
}

fn pinned(goal: Value, version: &str) -> Value {
    merged(goal, json!({"images": [format!("shop/web:{version}")]}))
}

fn blue_green_with(settings: Value) -> Value {
    let patch = json!({"spec": {"strategy": {"blueGreen": settings}}});
    merged(blue_green("web", "v1"), patch)
}

/// With manual pauses at steps 1 and 3.
fn two_pause_canary() -> Value {
    let steps = json!([{"setWeight": 25}, {"pause": {}}, {"setWeight": 50}, {"pause": {}}]);
    canary("web", "v1", steps)
}

fn both_strategies() -> [Value; 2] {
    [blue_green("web", "v1"), two_pause_canary()]
}

impl Stage {
    /// With no `web` yet.
    fn empty() -> Self {
        let s = scenario();
        s.apply(blue_green("witness", "v1"));
        let (web, witness) = (s.rollout("web"), s.rollout("witness"));
        witness.settles();
        Self {
            s,
            web,
            witness,
            questions: Cell::new(0),
        }
    }

    /// `v1` is complete.
    fn running(manifest: Value) -> Self {
        let stage = Self::empty();
        stage.s.apply(manifest);
        stage.web.settles();
        stage
    }

    /// `v2` has gone as far as it does by itself.
    fn updated(manifest: Value) -> Self {
        let stage = Self::running(manifest);
        stage.web.deploy("v2");
        stage.web.settles();
        stage
    }

    /// A wait that any fault fails at once.
    fn wait(&self, goal: Value) -> Wait {
        self.wait_with_grace("0s", goal)
    }

    fn wait_with_grace(&self, grace: &str, goal: Value) -> Wait {
        let target = merged(goal, json!({"name": self.web}));
        self.s
            .wait(json!({"failureGracePeriod": grace, "rollouts": [target]}))
    }

    /// What a new wait makes of the present state, as its entry in `targets`.
    ///
    /// A write that should change nothing leaves no trace in any status. But watches deliver in
    /// order, so once a later write to the witness and to its ReplicaSet has arrived, so has that.
    #[track_caller]
    fn verdict(&self, goal: &Value) -> Status {
        let question = self.questions.replace(self.questions.get() + 1).to_string();
        for object in [&self.witness, &self.witness.replica_set()] {
            object.annotate("testbed/question", question.as_str());
        }
        let target = json!({"name": self.web, "dependsOn": [self.witness]});
        let wait = self.s.wait(json!({
            "failureGracePeriod": "0s",
            "rollouts": [{"name": self.witness}, merged(goal.clone(), target)],
        }));
        let status = wait.until_status("has judged web", |status| {
            let reason = status.target("web")["reason"].as_str();
            !matches!(reason, None | Some("WaitingForDependencies" | "Observing"))
        });
        wait.delete();
        Status(status.target("web").clone())
    }

    #[track_caller]
    fn answers(&self, goal: &Value, phase: &str, reason: &str) -> Status {
        let status = self.verdict(goal);
        let rollout = self.web.get()["status"].take();
        assert_eq!(
            (status.phase(), status.reason()),
            (phase, reason),
            "{goal} at {rollout}: {}",
            status.message()
        );
        status
    }

    #[track_caller]
    fn blocks(&self, goal: &Value, reason: &str) -> Status {
        self.answers(goal, "Waiting", reason)
    }

    /// Plays up to the next write of a kind, and expects that this write ends a wait and no earlier
    /// one does, whether the wait begins now or after any of the writes.
    #[track_caller]
    fn ends_at(&self, last: Write, goal: Value) -> Wait {
        let wait = self.wait(goal.clone());
        let mut writes = Vec::new();
        while writes.last() != Some(&last) {
            for status in [self.verdict(&goal), wait.status()] {
                let message = status.message();
                assert!(!status.is_finished(), "{goal} after {writes:?}: {message}");
            }
            let write = self.web.step();
            writes.push(write.unwrap_or_else(|| panic!("no {last:?} after {writes:?}")));
        }
        assert_eq!(self.verdict(&goal).reason(), wait.finishes().reason());
        wait
    }
}
