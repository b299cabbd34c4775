//! Generated apps, with flags and with narrow Roles.

use testbed::json;

use super::access::account_for;
use super::{start, start_as};
use crate::fixtures::deployed;
use crate::owners::{root_and_web, web};
use crate::scenario;

#[test]
fn a_role_for_one_application_leaves_its_owner_out_and_says_so() {
    let s = scenario();
    let (root, child) = root_and_web(&s);
    let ci = account_for(&s, &child, &["get", "list", "watch", "patch"]);

    let mut cli = start_as(&s, &ci, &format!("app {}", child.name));

    cli.exits(0).says(&format!(
        "{}, was not checked, since the wait may not read it",
        root.name
    ));
    assert!(!root.was_refreshed("normal"));
}

#[test]
fn a_pending_owner_comes_with_advice_and_a_tree_is_awaited_until_it_is_gone() {
    let s = scenario();
    let (root, child) = root_and_web(&s);
    root.edit(json!({"syncPolicy": null}));
    s.push("root", &[web(&s, "v2").manifest()]);
    root.refresh();

    let mut cli = start(&s, &format!("app {} --timeout 3", child.name));
    cli.exits(3)
        .says("OwnerPending")
        .says("(--owner-policy ignore)");
    start(&s, &format!("app {} --owner-policy ignore", child.name)).exits(0);
    assert_eq!(deployed(&s, "web").as_deref(), Some("v1"));

    let mut cli = start(
        &s,
        &format!("app {} --recursive --until deleted", root.name),
    );
    cli.says("(2 left)");
    root.delete();
    cli.says("(1 left)").is_running();
    child.delete();
    cli.exits(0);
}

#[test]
fn a_set_is_shown_by_its_name_and_its_error() {
    let s = scenario();
    s.repo.commit();
    let generator =
        json!({"repoURL": s.repo.url(), "revision": "typo", "directories": [{"path": "*"}]});
    let set = s.apply(s.app("web").template_of("set", json!({"git": generator})));

    let mut cli = start(
        &s,
        &format!(
            "app --application-set {} --failure-grace-period 1",
            set.name
        ),
    );

    cli.exits(1)
        .says(&format!("{}: GenerationFailed", set.name))
        .says("typo")
        .says(&format!(
            "kubectl describe applicationsets.argoproj.io {}",
            set.name
        ));
}
