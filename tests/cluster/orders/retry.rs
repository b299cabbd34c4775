//! A failed run goes on from where it stopped.

use testbed::manifests::hook;

use super::*;
use crate::fixtures::app_with_hook;

#[test]
fn a_retry_goes_on_from_the_step_that_failed() {
    let s = scenario();
    let [one, two, four, five] = ["one", "two", "four", "five"].map(|name| unsynced_app(&s, name));
    let three = broken_app(&s, "three");
    let apps = [&one, &two, &three, &four, &five];
    let wait = s.wait(steps(&apps));
    wait.fails("SyncFailed").mentions("step-3");
    assert_eq!(syncs(apps), [1, 1, 1, 0, 0]);

    retry(&wait);
    assert_eq!(wait.fails("SyncFailed")["attempt"], 1);
    assert_eq!(syncs(apps), [1, 1, 2, 0, 0]);

    mend(&s);
    retry(&wait);
    assert_eq!(wait.succeeds()["attempt"], 2);
    assert_eq!(syncs(apps), [1, 1, 3, 1, 1]);
    has_event(&s, &wait, "Retried", "Retry 2");

    retry(&wait);
    assert_eq!(wait.succeeds()["attempt"], 3);
    assert_eq!(syncs(apps), [1, 1, 3, 1, 1]);
}

#[test]
fn a_retry_deploys_the_runs_commit_and_not_a_later_one() {
    let s = scenario();
    let manifests = |version| [lacks_namespace(&s.name("late")), config_map("web", version)];
    let commit = s.push("web", &manifests("v1"));
    let app = s.app("web").allow_sync().create();
    let wait = s.wait(steps(&[&app]));
    wait.fails("SyncFailed");

    s.push("web", &manifests("v2"));
    mend(&s);
    retry(&wait);

    assert_eq!(wait.succeeds().target("step-1")["revision"], commit);
    assert_eq!(deployed(&s, "web").as_deref(), Some("v1"));
    assert_eq!(syncs([&app]), [2]);
}

#[test]
fn a_retry_of_a_fleet_syncs_only_the_failed_and_the_untouched_at_the_same_commit() {
    let s = scenario();
    s.push("a", &[config_map("a", "v1")]);
    s.push("b", &[lacks_namespace(&s.name("late"))]);
    let commit = s.push("c", &[config_map("c", "v1")]);
    let labels = json!({"fleet": s.namespace});
    let member = |name| {
        s.app(name)
            .allow_sync()
            .with(json!({"metadata": {"labels": labels}}))
    };
    let [a, b, c] = ["a", "b", "c"].map(|name| member(name).create());
    let fleet =
        json!({"id": "fleet", "selector": {"matchLabels": labels}, "sync": {"maxParallel": 1}});
    for app in [&a, &b, &c] {
        app.is_compared();
    }
    let wait = s.wait(json!({"apps": [fleet]}));
    assert_eq!(wait.fails("SyncFailed")["failed"], 1);
    assert_eq!(syncs([&a, &b]), [1, 1]);

    s.push("c", &[config_map("c", "v2")]);
    mend(&s);
    retry(&wait);

    assert_eq!(wait.succeeds()["failed"].as_u64().unwrap_or(0), 0);
    assert_eq!(syncs([&a, &b, &c]), [1, 2, 1]);
    assert_eq!(c.operations()[0]["sync"]["revision"], commit);
    assert_eq!(deployed(&s, "c").as_deref(), Some("v1"));
}

#[test]
fn a_retry_follows_a_sync_that_still_runs() {
    let s = scenario();
    let app = app_with_hook(&s, "web");
    let wait = s.wait(steps(&[&app]));
    s.job("web-hook").starts();
    wait.edit(json!({"timeout": "1ms"}));
    wait.fails("TimedOut");

    retry(&wait);
    wait.blocks_on("Syncing");
    s.job("web-hook").completes();

    wait.succeeds();
    assert_eq!(syncs([&app]), [1]);
}

#[test]
fn a_retry_starts_a_sync_again_that_failed_after_the_run_had_ended() {
    let s = scenario();
    s.push(
        "web",
        &[hook("migrate", "PreSync"), lacks_namespace(&s.name("late"))],
    );
    let app = s.app("web").allow_sync().create();
    let wait = s.wait(steps(&[&app]));
    s.job("migrate").starts();
    cancel(&wait);
    wait.fails("Cancelled");
    s.job("migrate").completes();
    app.operation_is("Failed");
    s.job("migrate").0.delete();
    s.job("migrate").0.is_gone();

    mend(&s);
    retry(&wait);
    s.job("migrate").completes();

    wait.succeeds();
    assert_eq!(syncs([&app]), [2]);
}

#[test]
fn an_attempt_raised_while_the_run_is_open_is_not_kept_for_later() {
    let s = scenario();
    let (slow, broken) = (slow_app(&s, "slow"), broken_app(&s, "broken"));
    let wait = s.wait(steps(&[&slow, &broken]));
    wait.blocks_on("Progressing");

    retry(&wait);
    assert_eq!(wait.blocks_on("Progressing")["attempt"], 1);
    s.deployment("slow").runs("v1");
    wait.fails("SyncFailed");

    wait.edit(json!({"timeout": "11m"}));
    wait.fails("SyncFailed");
    assert_eq!(syncs([&slow, &broken]), [1, 1]);
}
