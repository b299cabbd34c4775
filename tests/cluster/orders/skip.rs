//! Passing over targets.

use super::*;

#[test]
fn a_skip_passes_over_a_target_that_blocks_and_one_that_has_not_begun() {
    let s = scenario();
    let slow = slow_app(&s, "slow");
    let [unwanted, last] = ["unwanted", "last"].map(|name| unsynced_app(&s, name));
    let wait = s.wait(steps(&[&slow, &unwanted, &last]));
    wait.blocks_on("Progressing");

    skip(&wait, "step-2");
    let status = wait.is_open("counts the skip", |status| status["skipped"] == 1);
    assert_eq!(status.target("step-3")["reason"], "WaitingForDependencies");
    skip(&wait, "step-1");

    let status = wait.succeeds();
    assert_eq!(
        (status.reason(), &status["skipped"]),
        ("Skipped", &json!(2))
    );
    assert_eq!(status.target("step-1")["reason"], "Skipped");
    assert_eq!(status.target("step-2")["reason"], "Skipped");
    assert_eq!(syncs([&slow, &unwanted, &last]), [1, 0, 1]);
    has_event(&s, &wait, "Skipped", "step-1");
    has_event(&s, &wait, "Skipped", "step-2");
}

#[test]
fn a_failed_run_needs_a_retry_after_the_skip() {
    let s = scenario();
    let (broken, last) = (broken_app(&s, "broken"), unsynced_app(&s, "last"));
    let wait = s.wait(steps(&[&broken, &last]));
    wait.fails("SyncFailed");

    skip(&wait, "step-1");
    let status = wait.until_status("counts the skip", |status| status["skipped"] == 1);
    assert_eq!(status.phase(), "Failed");
    retry(&wait);

    assert_eq!(wait.succeeds().reason(), "Skipped");
    assert_eq!(syncs([&broken, &last]), [1, 1]);
}

#[test]
fn a_skipped_target_has_no_revision_to_hand_on() {
    let s = scenario();
    let (slow, last) = (slow_app(&s, "slow"), unsynced_app(&s, "last"));
    let mut spec = steps(&[&slow, &last]);
    spec["apps"][1]["revisionFrom"] = json!("step-1");
    let wait = s.wait(spec);
    wait.blocks_on("Progressing");

    skip(&wait, "step-1");

    wait.fails("InvalidSpec")
        .mentions("revisionFrom: step-1 was skipped");
    assert_eq!(syncs([&last]), [0]);
}

#[test]
fn an_order_that_is_stale_or_unreadable_changes_nothing_and_is_told() {
    let s = scenario();
    let (slow, last) = (slow_app(&s, "slow"), unsynced_app(&s, "last"));
    let wait = s.wait(steps(&[&slow, &last]));
    wait.blocks_on("Progressing");
    wait.edit(json!({"runID": "second"}));
    wait.blocks_on("Progressing");

    for (annotation, value, why) in [
        (SKIP, "1:step-1", "an earlier run"),
        (SKIP, "step-1", "a colon and ids"),
        (SKIP, "2:step-1,nobody", "no target has the id \"nobody\""),
        (SKIP, "3:step-1", "only at generation 2"),
        (CANCEL, "1", "an earlier attempt"),
        (CANCEL, "true\u{1b}[2J", "must be the wait's generation"),
        (CANCEL, "3", "cancel=3 is ignored"),
    ] {
        wait.annotate(annotation, value);
        let status = ignores(&s, &wait, why);
        assert_eq!(status.phase(), "Waiting", "{value}");
        assert_eq!(status["skipped"].as_u64().unwrap_or(0), 0, "{value}");
        assert!(!status.to_string().contains("\\u001b"), "{status:?}");
    }

    // Orders that came too early stay ignored when their generation comes.
    wait.edit(json!({"timeout": "11m"}));
    wait.blocks_on("Progressing");
    s.deployment("slow").runs("v1");
    assert_eq!(wait.succeeds().reason(), "Ready");
    assert_eq!(syncs([&slow, &last]), [2, 1]);
}
