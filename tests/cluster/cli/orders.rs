//! `retry`, `cancel` and `skip`, beside a controller, and a fleet from flags.

use testbed::manifests::{config_map, hook};
use testbed::{Scenario, Wait, json};

use super::{Cli, access::account, start, start_as};
use crate::fixtures::{deployed, unsynced_app};
use crate::operations::{has_events, reads};
use crate::{BINARY, scenario};

fn order(s: &Scenario, verb: &str, wait: &Wait, rest: &str) -> Cli {
    start(s, &format!("{verb} {}/{} {rest}", s.namespace, wait.name))
}

#[test]
fn a_release_is_cancelled_retried_and_skipped_with_an_event_and_a_count_for_each() {
    let s = scenario();
    let controller = s.own_controller(BINARY).start();
    let last = unsynced_app(&s, "last");
    let wait = s.wait(json!({"apps": [
        {"id": "absent", "name": s.name("absent")},
        {"id": "last", "name": last, "sync": {}, "dependsOn": ["absent"]},
    ]}));
    wait.blocks_on("NotFound");
    let before = wait.get();
    order(&s, "retry", &wait, "")
        .exits(2)
        .says("status.phase is Waiting");
    order(&s, "skip", &wait, "absent typo")
        .exits(2)
        .says("no target has the id \"typo\"; the ids are absent, last");
    assert_eq!(wait.get(), before);

    order(&s, "cancel", &wait, "").exits(0);
    wait.fails("Cancelled");
    order(&s, "cancel", &wait, "")
        .exits(2)
        .says("already Failed");
    order(&s, "skip", &wait, "absent")
        .exits(0)
        .says("also needs: argo-wait retry");
    wait.until_status("the skip to be noted", |status| status["skipped"] == 1);
    assert_eq!(deployed(&s, "last"), None);

    order(&s, "retry", &wait, "").exits(0);
    order(&s, "follow", &wait, "")
        .exits(0)
        .says("Succeeded (Skipped)");
    assert_eq!(deployed(&s, "last").as_deref(), Some("v1"));
    order(&s, "retry", &wait, "")
        .exits(2)
        .says("status.phase is Succeeded");

    let events = [
        "Normal Started",
        "Warning Cancelled",
        "Warning Skipped",
        "Normal Retried",
        "Normal SyncStarted",
        "Normal Succeeded",
    ];
    assert!(has_events(&s, &wait, &events).contains("(0 failed, 1 skipped)"));
    reads(&controller, "argo_wait_targets_skipped_total", 1.0);
    reads(&controller, "argo_wait_retries_total", 1.0);
    let columns = testbed::run(
        s.kubectl()
            .args(["get", "appwait", &wait.name, "-o", "wide"]),
    );
    let [titles, values] = Vec::from_iter(columns.lines())[..] else {
        panic!("{columns}")
    };
    assert!(
        values[titles.find("SKIPPED").unwrap()..].starts_with("1 "),
        "{columns}"
    );
}

#[test]
fn whoever_may_only_read_waits_can_give_no_order() {
    let s = scenario();
    let open = s.wait(json!({"apps": [{"id": "a", "name": s.name("absent")}]}));
    let failed = s.wait(json!({"apps": [{"name": s.name("absent")}], "timeout": "1s"}));
    let reader = account(
        &s,
        &s.namespace,
        json!([
            {"apiGroups": ["argo-wait.dev", "argoproj.io"], "resources": ["applicationwaits"], "verbs": ["get", "list", "watch"]},
        ]),
    );
    open.blocks_on("NotFound");
    failed.fails("TimedOut");
    let before = [open.get(), failed.get()];

    for (verb, wait, rest) in [
        ("cancel", &open, ""),
        ("skip", &open, "a"),
        ("retry", &failed, ""),
    ] {
        start_as(
            &s,
            &reader,
            &format!("{verb} {}/{} {rest}", s.namespace, wait.name),
        )
        .exits(2)
        .says("patch on applicationwaits");
    }

    assert_eq!([open.get(), failed.get()], before);
}

#[test]
fn a_fleet_from_flags_is_synced_in_turn_and_a_failure_within_the_budget_is_named() {
    let s = scenario();
    let controller = s.own_controller(BINARY).start();
    s.push("a", &[hook("migrate", "PreSync"), config_map("a", "v1")]);
    s.push("b", &[config_map("b", "v1")]);
    let [a, _] = ["a", "b"].map(|name| {
        s.app(name)
            .with(json!({"metadata": {"labels": {"fleet": s.namespace}}}))
            .create()
    });
    let fleet = format!(
        "app -l fleet={} --min-count 2 --max-failed 50%",
        s.namespace
    );

    let mut cli = start(
        &s,
        &format!("{fleet} --start-sync --max-parallel 1 -o json"),
    );
    s.job("migrate").starts();
    cli.says("Syncing");
    assert_eq!(deployed(&s, "b"), None);
    s.job("migrate").fails();

    cli.exits(0)
        .says("Succeeded (Tolerated)")
        .says(&format!("1 failed ({})", a.name));
    assert_eq!(cli.status()["failed"], 1);
    assert_eq!(deployed(&s, "b").as_deref(), Some("v1"));

    let wait = s.wait(json!({"failureGracePeriod": "0s", "apps": [
        {"id": "fleet", "selector": {"matchLabels": {"fleet": s.namespace}}, "maxFailed": 1},
    ]}));
    assert_eq!(wait.succeeds().reason(), "Tolerated");
    let notes = has_events(
        &s,
        &wait,
        &["Normal Started", "Warning MemberFailed", "Normal Succeeded"],
    );
    assert!(
        notes.contains("(1 failed, 0 skipped)") && notes.contains("migrate"),
        "{notes}"
    );
    reads(&controller, "argo_wait_members_failed_total", 1.0);
}
