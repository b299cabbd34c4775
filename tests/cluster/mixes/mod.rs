//! Features that are used together, on apps that people and Argo CD change meanwhile.

mod filters;
mod operations;
mod pauses;
mod revisions;
mod versions;

use testbed::manifests::deployment;
use testbed::{App, Scenario};

/// Pushes a version of the Deployment `web`, syncs it by hand and runs it. Gives the commit.
fn release(s: &Scenario, app: &App, version: &str) -> String {
    let commit = s.push("web", &[deployment("web", version)]);
    app.sync();
    s.deployment("web").runs(version);
    app.is_ready_at(&commit);
    commit
}

/// An app without auto-sync that runs `v1`, and that commit.
fn released_app(s: &Scenario) -> (App, String) {
    s.push("web", &[deployment("web", "v1")]);
    let app = s.app("web").allow_override().create();
    let commit = release(s, &app, "v1");
    (app, commit)
}
