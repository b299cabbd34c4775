//! Workflows that are stopped or deleted, and the outputs of a failed step, which only the real controller can show.

use std::thread;

use testbed::{Kind, Scenario, Value, Wait, Workflow, eventually, json};

use crate::fixtures::{app_with_hook, unsynced_app};
use crate::workflows::workflow;
use crate::{examples, scenario};

/// A Workflow of our own with these templates and no exit handler, beside the example's template and RBAC.
fn own<'a>(s: &'a Scenario, templates: Value) -> Workflow<'a> {
    for manifest in examples::read("argo-workflows/rbac.yaml", &[]) {
        s.apply(manifest);
    }
    let mut manifest = examples::read("argo-workflows/upgrade-chart.yaml", &[]).remove(0);
    manifest["spec"]["templates"] = templates;
    manifest["spec"]["hooks"] = json!({});
    let library = examples::read("argo-workflows/template.yaml", &[]).remove(0);
    Workflow::new(s, manifest, library)
}

fn step(name: &str, template: &str, parameters: Value) -> Value {
    json!({
        "name": name, "templateRef": {"name": "argo-wait", "template": template},
        "arguments": {"parameters": parameters},
    })
}

fn spec(spec: Value) -> Value {
    json!({"name": "spec", "value": spec.to_string()})
}

#[test]
fn a_failed_step_has_no_outputs_and_explain_has_them() {
    let s = scenario();
    let name = json!({"name": "name", "value": "gate"});
    let missing =
        spec(json!({"failureGracePeriod": "0s", "apps": [{"name": "missing"}], "timeout": "1s"}));
    let mut wait = step("ready", "wait", json!([name, missing]));
    wait["continueOn"] = json!({"failed": true});
    let steps = json!([[wait], [step("why", "explain", json!([name]))]]);

    let outcome = own(&s, json!([{"name": "main", "steps": steps}])).run(|_| unreachable!());

    assert_eq!(outcome.steps, ["ready: Failed", "why: Succeeded"]);
    assert_eq!(outcome.outputs.get("ready.message"), None);
    let status = Wait(s.object(Kind::WAIT, "gate")).status();
    assert_eq!(status.phase(), "Failed");
    assert_eq!(outcome.outputs["why.reason"], status.reason());
    assert_eq!(outcome.outputs["why.message"], status.message());
}

#[test]
fn a_stopped_step_ends_its_wait_with_no_exit_handler() {
    let s = scenario();
    let missing = spec(json!({"apps": [{"name": "missing"}]}));
    let steps = json!([[step("ready", "wait", json!([missing]))]]);
    let submitted = own(&s, json!([{"name": "main", "steps": steps}])).submit();

    thread::scope(|scope| {
        scope.spawn(|| submitted.finishes(|_| unreachable!()));
        examples::only_wait(&s).blocks_on("NotFound");
        submitted
            .object
            .patch(json!({"spec": {"shutdown": "Stop"}}));
    });

    assert!(s.list(Kind::WAIT).is_empty());
}

#[test]
fn a_stopped_workflow_takes_its_wait_along_before_the_next_sync() {
    let s = scenario();
    let (backend, frontend) = (app_with_hook(&s, "backend"), unsynced_app(&s, "frontend"));
    let submitted = workflow(&s, "backend-frontend.yaml")
        .parameter("backend", &backend.name)
        .parameter("frontend", &frontend.name)
        .submit();

    let outcome = thread::scope(|scope| {
        let running = scope.spawn(|| submitted.finishes(|_| true));
        s.job("backend-hook").starts();
        examples::only_wait(&s).blocks_on("Syncing");
        submitted
            .object
            .patch(json!({"spec": {"shutdown": "Stop"}}));
        running.join().unwrap()
    });

    assert!(outcome.message.contains("Stop"), "{outcome:?}");
    assert!(s.list(Kind::WAIT).is_empty(), "{outcome:?}");
    s.job("backend-hook").completes();
    s.wait(json!({"apps": [{"name": backend}]})).succeeds();
    assert!(frontend.operations().is_empty());
}

#[test]
fn the_exit_hook_cleans_up_after_a_stop_and_not_after_terminate() {
    for (strategy, left) in [("Stop", 0), ("Terminate", 1)] {
        let s = scenario();
        let submitted = workflow(&s, "preview-promote.yaml").submit();
        thread::scope(|scope| {
            scope.spawn(|| submitted.finishes(|_| unreachable!()));
            examples::only_wait(&s).blocks_on("NotFound");
            submitted
                .object
                .patch(json!({"spec": {"shutdown": strategy}}));
        });
        assert_eq!(s.list(Kind::WAIT).len(), left, "after {strategy}");

        submitted.object.delete();

        eventually("the wait to go with its Workflow", || {
            s.list(Kind::WAIT).is_empty().then_some(())
        });
    }
}
