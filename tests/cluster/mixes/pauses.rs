//! A pause that one target waits for, and that its dependents take further, Rollout by Rollout.

use testbed::json;
use testbed::manifests::{blue_green, merged};

use crate::scenario;

#[test]
fn a_dependent_that_completes_one_rollout_does_not_excuse_the_abort_of_another() {
    let s = scenario();
    let push = |version| {
        s.push(
            "shop",
            &["web", "api"].map(|name| blue_green(name, version)),
        )
    };
    let (first, web, api) = (push("v1"), s.rollout("web"), s.rollout("api"));
    let app = s.app("shop").auto_sync().create();
    web.runs("v1");
    api.runs("v1");
    app.is_ready_at(&first);
    let second = push("v2");
    let wait = s.wait(json!({
        "failureGracePeriod": "1h",
        "apps": [{"id": "paused", "name": app, "healthStatus": "Suspended"}],
        "rollouts": [{"name": web, "dependsOn": ["paused"]}],
    }));
    web.runs("v2");
    api.runs("v2");
    wait.target_is("web", "AwaitingPromotion");

    api.abort();
    api.settles();
    app.reports("Synced", "Degraded", &second);
    // The same controller runs this wait, so it has seen the abort.
    s.wait(json!({"apps": [{"name": app}], "failureGracePeriod": "0s"}))
        .fails("Degraded");
    web.promote();
    web.settles();

    wait.until_status("has seen the promotion", |status| {
        status.is_finished() || status.target("web")["phase"] == "Succeeded"
    });
    wait.edit(json!({"timeout": "1ms"}));
    let status = wait.finishes();
    assert_eq!(status.phase(), "Failed", "{:#}", status.0);
}

#[test]
fn rollouts_that_paused_under_a_selector_are_each_taken_further_by_name() {
    let s = scenario();
    let labels = json!({"team": "shop"});
    let rollouts = ["web", "api"].map(|name| {
        let labelled = json!({"metadata": {"labels": labels}});
        s.apply(merged(blue_green(name, "v1"), labelled));
        let rollout = s.rollout(name);
        rollout.settles();
        rollout.deploy("v2");
        rollout.settles();
        rollout
    });
    let wait = s.wait(json!({"rollouts": [
        {"id": "paused", "selector": {"matchLabels": labels}, "minCount": 2, "until": "Paused"},
        {"name": "web", "dependsOn": ["paused"]},
        {"name": "api", "dependsOn": ["paused"]},
    ]}));

    for rollout in &rollouts {
        wait.target_is(&rollout.name, "AwaitingPromotion");
        rollout.promote();
        rollout.settles();
    }

    assert_eq!(wait.succeeds()["progress"], "3/3");
}
