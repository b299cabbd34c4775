//! Apps that a parent or an ApplicationSet writes.
//!
//! Argo CD does not poll here. So an owner that the wait leaves alone never sees a push, and the
//! ConfigMap `web` shows which version a wait has passed on.

mod busy_set;
mod left_out;
mod parents;
mod sets;

use std::fs;

use testbed::manifests::{config_map, merged};
use testbed::{App, AppBuilder, Scenario, Status, Value, json};

use crate::fixtures::deployed;
use crate::{BINARY, scenario};

/// What runs a wait.
#[derive(Clone, Copy, Debug)]
enum Host {
    Controller,
    Command,
}

const HOSTS: [Host; 2] = [Host::Controller, Host::Command];

impl Host {
    #[track_caller]
    fn passes(self, s: &Scenario, target: Value) -> Status {
        self.succeeds(s, json!({"apps": [target]}))
    }

    #[track_caller]
    fn succeeds(self, s: &Scenario, spec: Value) -> Status {
        let spec = merged(json!({"timeout": "2m"}), spec);
        match self {
            Self::Controller => s.wait(spec).succeeds(),
            Self::Command => {
                let file = s.cluster.path(s.name("wait.json"));
                fs::write(&file, s.wait_manifest(spec).to_string()).unwrap();
                let mut command = s.cluster.command(BINARY);
                let status = testbed::run(command.args(["run", "-o", "json", "-f"]).arg(file));
                Status(serde_json::from_str(&status).unwrap())
            }
        }
    }
}

/// Commits the ConfigMap `web` at this version, in a folder named for the version, and gives the
/// app `web` that deploys that folder.
pub fn web<'s>(s: &'s Scenario, version: &str) -> AppBuilder<'s> {
    s.push(version, &[config_map("web", version)]);
    s.app("web").auto_sync().source(s.repo.source(version))
}

/// An auto-synced `root` and its child `web`, which runs `v1`.
pub fn root_and_web(s: &Scenario) -> (App, App) {
    let commit = s.push("root", &[web(s, "v1").manifest()]);
    let apps = (s.app("root").auto_sync().create(), s.app("web").handle());
    are_at_rest(&[&apps.0, &apps.1], &commit);
    apps
}

fn are_at_rest(apps: &[&App], commit: &str) {
    for app in apps {
        app.is_ready_at(commit);
        app.is_compared_after_its_sync();
    }
}

#[track_caller]
fn runs(s: &Scenario, version: &str) {
    assert_eq!(deployed(s, "web").as_deref(), Some(version));
}

/// The message of a wait's first target, with its notes.
fn message(status: &Status) -> &str {
    status["targets"][0]["message"].as_str().unwrap()
}

#[track_caller]
fn notes(status: &Status, words: &str) {
    let message = message(status);
    assert!(message.contains(words), "{words:?} is not in {message:?}");
}

#[test]
fn bad_input_is_refused_and_the_field_is_named() {
    let s = scenario();
    for (target, cause) in [
        (
            json!({"name": "a", "applicationSet": "b"}),
            "name or applicationSet, not both",
        ),
        (json!({"applicationSet": ""}), "applicationSet"),
        (json!({"applicationSet": "../secrets"}), "applicationSet"),
        (json!({"name": "a", "ownerPolicy": "Skip"}), "ownerPolicy"),
        (json!({"name": "a", "minCount": 2}), "minCount"),
    ] {
        let refusal = s.try_wait(json!({"apps": [target]})).err().unwrap();
        assert!(refusal.contains(cause), "{cause:?} is not in {refusal:?}");
    }
    let deleted = json!({"applicationSet": "a", "until": "Deleted", "revision": "main"});
    let status = s.wait(json!({"apps": [deleted]})).fails("InvalidSpec");
    status
        .mentions("spec.apps[0]")
        .mentions("cannot go with revision");
}
