//! Orders for a wait that Argo CD applies from git, and heals.

use testbed::Kind;

use super::*;

#[test]
fn what_is_left_in_git_orders_nothing_again() {
    let s = scenario();
    let (slow, broken) = (slow_app(&s, "slow"), broken_app(&s, "broken"));
    let unwanted = unsynced_app(&s, "unwanted");
    let apps = [&slow, &broken, &unwanted];
    let repo = s.another_repo("release");
    let mut manifest = s.wait_manifest(merged(steps(&apps), json!({"attempt": 1})));
    let wait = Wait(s.object(Kind::WAIT, manifest["metadata"]["name"].as_str().unwrap()));
    repo.push("release", &[manifest.clone()]);
    let heals = json!({"syncPolicy": {"automated": {"selfHeal": true}}});
    let release = s
        .app("release")
        .source(repo.source("release"))
        .auto_sync()
        .spec(heals)
        .create();
    let mut commit = |patch: Value| {
        manifest = merged(manifest.take(), patch.clone());
        repo.push("release", &[manifest.clone()]);
        release.refresh();
        wait.until("is applied", |live| {
            merged(live.clone(), patch.clone()) == *live
        });
    };
    wait.blocks_on("Progressing");

    commit(json!({"metadata": {"annotations": {CANCEL: "1", SKIP: "1:step-3"}}}));
    assert_eq!(wait.fails("Cancelled")["attempt"], 1);

    commit(json!({"spec": {"attempt": 2}}));
    wait.blocks_on("Progressing");
    s.deployment("slow").runs("v1");
    wait.fails("SyncFailed");
    assert_eq!(syncs(apps), [1, 1, 0]);

    // The retry stands, though self-heal puts git's value back.
    mend(&s);
    wait.edit(json!({"attempt": 3}));
    wait.until("is healed", |live| live["spec"]["attempt"] == 2);
    assert_eq!(wait.succeeds().reason(), "Skipped");
    assert_eq!(syncs(apps), [1, 2, 0]);

    commit(json!({"spec": {"runID": "next"}}));
    assert_eq!(wait.succeeds().reason(), "Ready");
    assert_eq!(syncs(apps), [2, 3, 1]);
}
