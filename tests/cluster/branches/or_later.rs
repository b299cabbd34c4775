//! `revisionPolicy: OrLater`, by git and by Argo CD's evidence.

use std::path::Path;

use testbed::manifests::{config_map, deployment};
use testbed::{Scenario, json};

use super::{clone, push_in_between, stages};
use crate::cli::{self, Cli};
use crate::fixtures::{deployed, running_app, unsynced_app};
use crate::{examples, scenario};

fn start_in(s: &Scenario, folder: &Path, script: &str) -> Cli {
    let script = format!("cd '{}' && {script}", folder.display());
    cli::start_script(s, &s.cluster.kubeconfig(), &script)
}

#[test]
fn three_pipelines_that_push_at_once_all_pass() {
    let s = scenario();
    let (app, _) = running_app(&s);
    let checkouts = [
        ("v2", &["--depth=1"][..]),
        ("v3", &[]),
        ("v4", &["--single-branch"]),
    ]
    .map(|(version, options)| {
        s.push("web", &[deployment("web", version)]);
        clone(&s, version, options)
    });
    let recipe = examples::path("branches/ci.sh");
    let script = format!(
        r#"PATH="${{0%/*}}:$PATH" exec '{}' {}"#,
        recipe.display(),
        app.name
    );

    let mut pipelines = checkouts.map(|checkout| start_in(&s, &checkout, &script));

    for pipeline in &mut pipelines {
        pipeline.says("Progressing").is_running();
    }
    s.deployment("web").runs("v4");
    for pipeline in &mut pipelines {
        pipeline.exits(0);
    }
}

#[test]
fn without_git_only_a_commit_that_argo_cd_has_shown_passes() {
    let s = scenario();
    let (app, shown) = running_app(&s);
    let overtaken = s.push("web", &[deployment("web", "v2")]);
    let head = s.push("web", &[deployment("web", "v3")]);
    app.refresh();
    s.deployment("web").runs("v3");
    app.is_ready_at(&head);
    let shallow = clone(&s, "shallow", &["--depth=1"]);
    let wait = |pin| {
        s.wait(json!({"apps": [{"name": app, "revision": pin, "revisionPolicy": "OrLater"}]}))
    };

    assert_eq!(wait(&shown).succeeds().target(&app.name)["revision"], head);
    wait(&overtaken)
        .blocks_on("WrongRevision")
        .mentions("nothing shows");
    for (setting, cause) in [
        ("PATH=/nonexistent", "cannot run git"),
        ("GIT_DIR=nonexistent", "not a git repository"),
        ("", "the checkout is shallow"),
    ] {
        let start = |pin| {
            let line = format!("app {} --revision {pin} --or-later", app.name);
            start_in(
                &s,
                &shallow,
                &format!(r#"LC_ALL=C {setting} exec "$0" {line}"#),
            )
        };
        let (mut passing, mut blocked) = (start(&shown), start(&overtaken));
        passing.says(cause).exits(0);
        blocked.says("WrongRevision").says(cause).is_running();
    }
}

#[test]
fn a_force_push_that_drops_the_pin_does_not_pass_though_argo_cd_had_deployed_it() {
    let s = scenario();
    let base = s.repo.commit();
    let (app, pin) = running_app(&s);
    let with_pin = clone(&s, "before", &[]);
    s.repo.git(&["reset", "--hard", &base]);
    let head = s.push("web", &[deployment("web", "v2")]);
    let without_pin = clone(&s, "after", &[]);
    app.refresh();
    s.deployment("web").runs("v2");
    app.is_ready_at(&head);
    let target = json!({"name": app, "revision": pin, "revisionPolicy": "OrLater"});
    let file = cli::file(&s, &s.wait_manifest(json!({"apps": [target]})).to_string());

    for (checkout, line) in [
        (
            with_pin,
            format!("app {} --revision {pin} --or-later", app.name),
        ),
        (without_pin, format!("run -f {}", file.display())),
    ] {
        let mut command = start_in(&s, &checkout, &format!(r#"exec "$0" {line}"#));
        command.says("WrongRevision").is_running();
    }
}

#[test]
fn the_controller_follows_a_pin_that_it_has_seen_to_a_later_head() {
    let s = scenario();
    let mut controller = s.own_controller(crate::BINARY).start();
    let pin = s.push("web", &[deployment("web", "v1")]);
    let app = s.app("web").create();
    let target = json!({"name": app, "revision": pin, "revisionPolicy": "OrLater"});
    let wait = s.wait(json!({"apps": [target]}));
    wait.blocks_on("OutOfSync");
    controller.kill();

    let head = s.push("web", &[deployment("web", "v2")]);
    app.sync();
    s.deployment("web").is_applied("v2");
    controller.restart();

    wait.blocks_on("Progressing");
    s.deployment("web").runs("v2");
    assert_eq!(wait.succeeds().target(&app.name)["revision"], head);
}

#[test]
fn a_sync_deploys_the_head_on_a_dependencys_evidence() {
    let s = scenario();
    let (dev, prod, _) = stages(&s);
    let wait = s.wait(json!({"apps": [
        {"id": "dev", "name": dev, "sync": {}},
        {"name": prod, "sync": {}, "dependsOn": ["dev"], "revisionFrom": "dev", "revisionPolicy": "OrLater"},
    ]}));
    let head = push_in_between(&s);
    dev.refresh_in_a_later_second();

    prod.refresh();
    s.deployment("dev").runs("v1");

    assert_eq!(wait.succeeds().target(&prod.name)["revision"], head);
    assert_eq!(deployed(&s, "prod").as_deref(), Some("v2"));
}

#[test]
fn the_commands_sync_deploys_the_head_though_argo_cd_still_shows_the_pin() {
    let s = scenario();
    let app = unsynced_app(&s, "web");
    let (pin, checkout) = (s.repo.head(), clone(&s, "clone", &[]));
    app.is_compared();
    let head = s.push("web", &[config_map("web", "v2")]);

    let line = format!(
        "app {} --revision {pin} --or-later --start-sync -o json",
        app.name
    );
    let mut command = start_in(&s, &checkout, &format!(r#"exec "$0" {line}"#));

    assert_eq!(
        command.exits(0).status().target(&app.name)["revision"],
        head
    );
    assert_eq!(deployed(&s, "web").as_deref(), Some("v2"));
    assert_eq!(app.operations().len(), 1);
}
