//! Ending a run by hand.

use super::*;

#[test]
fn a_cancelled_run_starts_nothing_more_until_it_is_retried() {
    let s = scenario();
    let (slow, last) = (slow_app(&s, "slow"), unsynced_app(&s, "last"));
    let wait = s.wait(steps(&[&slow, &last]));
    wait.blocks_on("Progressing");

    cancel(&wait);
    wait.fails("Cancelled");
    s.deployment("slow").runs("v1");
    s.wait(json!({"apps": [{"name": slow}]})).succeeds();
    wait.fails("Cancelled");
    assert_eq!(syncs([&slow, &last]), [1, 0]);

    retry(&wait);
    wait.succeeds();
    assert_eq!(syncs([&slow, &last]), [1, 1]);

    cancel(&wait);
    assert_eq!(ignores(&s, &wait, "already ended").phase(), "Succeeded");
}

#[test]
fn a_wait_that_no_controller_has_seen_can_be_cancelled() {
    let s = scenario();
    let app = unsynced_app(&s, "web");
    let controller = s.own_controller(BINARY);
    let wait = s.wait(steps(&[&app]));
    cancel(&wait);

    let _controller = controller.start();

    wait.fails("Cancelled");
    assert_eq!(syncs([&app]), [0]);
    assert!(!app.was_refreshed("normal"));
    retry(&wait);
    wait.succeeds();
    assert_eq!(syncs([&app]), [1]);
}

#[test]
fn the_manuals_commands_cancel_skip_and_retry() {
    let s = scenario();
    let (slow, last) = (slow_app(&s, "slow"), unsynced_app(&s, "last"));
    let wait = s.wait(steps(&[&slow, &last]));
    wait.blocks_on("Progressing");
    let script = |name: &str, args: &[&str]| {
        let mut shell = s.cluster.command("sh");
        let kubectl = std::path::PathBuf::from(s.cluster.kubectl().get_program());
        let path = format!(
            "{}:{}",
            kubectl.parent().unwrap().display(),
            std::env::var("PATH").unwrap()
        );
        shell
            .env("PATH", path)
            .arg(crate::examples::path(&format!("releases/{name}.sh")));
        run(shell.args([&s.namespace, &wait.name]).args(args));
    };

    script("cancel", &[]);
    wait.fails("Cancelled");
    script("retry", &[]);
    wait.blocks_on("Progressing");
    script("cancel", &[]);
    wait.fails("Cancelled");
    script("skip", &["step-1"]);
    script("retry", &[]);

    assert_eq!(wait.succeeds().reason(), "Skipped");
    assert_eq!(syncs([&slow, &last]), [1, 1]);
}
