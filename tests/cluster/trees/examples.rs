//! The files in `examples/app-of-apps`.

use super::selectors::create_labelled;
use super::three_levels::Tree;
use super::*;
use crate::examples::read;

fn apply(s: &Scenario, example: &str, rename: (&str, &str)) -> Wait {
    Wait(s.apply(read(&format!("app-of-apps/{example}"), &[rename]).remove(0)))
}

#[test]
fn a_whole_tree() {
    let tree = Tree::planted();
    let root = format!("name: {}", tree.root.name);
    let wait = apply(&tree.s, "tree.yaml", ("name: root", &root));

    wait.says(&tree.certs_is("Progressing"));
    tree.s.deployment("certs").runs("v1");

    wait.succeeds();
}

#[test]
fn a_teams_apps_and_then_their_deletion() {
    let s = scenario();
    let team = format!("team: {}", s.namespace);
    let ready = apply(&s, "selector.yaml", ("team: shop", &team));
    ready.blocks_on("NoMatch");
    let apps = ["web", "cart"].map(|name| create_labelled(&s, quick_leaf(&s, name)));
    ready.succeeds();

    let gone = apply(&s, "deletion.yaml", ("team: shop", &team));
    gone.blocks_on("NotDeleted");
    apps.iter().for_each(|app| app.delete());

    assert_eq!(gone.succeeds().reason(), "Deleted");
}
