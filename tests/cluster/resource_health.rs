//! What a wait can say about single resources, with and without their health in the Application.

use testbed::manifests::deployment;
use testbed::{App, Scenario, Wait, json};

use crate::fixtures::scenario_with_all_health;
use crate::{BINARY, scenario};

/// A Degraded app whose Deployment `api` runs and whose Deployment `worker` does not.
fn half_broken_app(s: &Scenario) -> App {
    let commit = s.push(
        "web",
        &[deployment("api", "v1"), deployment("worker", "v1")],
    );
    let app = s.app("web").auto_sync().create();
    s.deployment("api").runs("v1");
    s.deployment("worker").degrades("v1");
    app.reports("Synced", "Degraded", &commit);
    app
}

fn wait_for_api(s: &Scenario, app: &App) -> Wait {
    let target = json!({"name": app, "resources": [{"kind": "Deployment", "name": "api"}]});
    s.wait(json!({"apps": [target], "failureGracePeriod": "0s"}))
}

#[test]
fn without_it_or_a_look_at_the_workloads_a_filter_blocks_and_names_the_setting() {
    let s = scenario();
    let _controller = s.own_controller(BINARY).args(["--diagnose=false"]).start();
    let wait = wait_for_api(&s, &half_broken_app(&s));

    wait.says("controller.resource.health.persist");
    s.deployment("worker").runs("v1");

    wait.succeeds();
}

#[test]
fn with_it_a_filter_passes_and_a_failure_names_the_resource() {
    let s = &scenario_with_all_health();
    let app = half_broken_app(s);

    wait_for_api(s, &app).succeeds();

    let whole = s.wait(json!({"apps": [{"name": app}], "failureGracePeriod": "0s"}));
    whole
        .fails("Degraded")
        .mentions(&format!("Deployment {}/worker", s.namespace));
}
