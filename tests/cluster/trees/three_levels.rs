//! A self-managed app-of-apps. These scenarios also run with the Lua check for Applications.
//!
//! ```text
//! root ─┬─ wave 0: platform ─┬─ wave 0: certs, a Deployment
//!       └─ wave 1: root      └─ wave 1: dns, a ConfigMap
//! ```

use testbed::manifests::{config_map, deployment, hook, in_wave, merged};
use testbed::{App, Scenario, Value, Wait, json};

use crate::scenario;

pub struct Tree {
    pub s: Scenario,
    pub root: App,
    pub platform: App,
    pub certs: App,
    pub dns: App,
}

pub fn child(s: &Scenario, name: &str) -> Value {
    s.app(name).auto_sync().manifest()
}

/// How a message begins that is about the last of these apps.
pub fn path(s: &Scenario, names: &[&str]) -> String {
    let names: Vec<_> = names.iter().map(|name| s.name(name)).collect();
    format!("{}: ", names.join(" > "))
}

fn push_platform(s: &Scenario, certs: Value) {
    s.push("platform", &[certs, in_wave(1, child(s, "dns"))]);
}

impl Tree {
    /// The root exists, and no pod runs yet.
    pub fn planted() -> Self {
        let s = scenario();
        let root = s.app("root").auto_sync().allow_sync();
        s.push("certs", &[deployment("certs", "v1")]);
        s.push("dns", &[config_map("dns", "v1")]);
        push_platform(&s, child(&s, "certs"));
        s.push(
            "root",
            &[child(&s, "platform"), in_wave(1, root.manifest())],
        );
        let [platform, certs, dns] = ["platform", "certs", "dns"].map(|name| s.app(name).handle());
        let root = root.create();
        Self {
            s,
            root,
            platform,
            certs,
            dns,
        }
    }

    pub fn running() -> Self {
        let tree = Self::planted();
        tree.certs.is_compared_after_its_sync();
        tree.s.deployment("certs").runs("v1");
        let commit = tree.s.repo.head();
        for app in [&tree.certs, &tree.dns, &tree.platform, &tree.root] {
            app.is_ready_at(&commit);
        }
        tree
    }

    /// `certs` is Degraded, and every app above it that can know does.
    pub fn degraded() -> Self {
        let tree = Self::running();
        let commit = tree.s.repo.head();
        tree.s.deployment("certs").degrades("v1");
        tree.certs.reports("Synced", "Degraded", &commit);
        let has_check = tree.s.cluster.has_health_check("argoproj.io_Application");
        let above = if has_check { "Degraded" } else { "Healthy" };
        tree.root.reports("Synced", above, &commit);
        tree
    }

    pub fn wait(&self, grace: &str) -> Wait {
        self.wait_with(grace, json!({}))
    }

    pub fn wait_with(&self, grace: &str, target: Value) -> Wait {
        let target = merged(json!({"name": self.root, "recursive": true}), target);
        self.s
            .wait(json!({"failureGracePeriod": grace, "apps": [target]}))
    }

    pub fn certs_is(&self, state: &str) -> String {
        path(&self.s, &["root", "platform", "certs"]) + state
    }
}

#[test]
fn a_bootstrap_waits_for_its_slow_leaf_and_names_it() {
    let tree = Tree::planted();
    let wait = tree.wait("0s");

    wait.says(&tree.certs_is("Progressing"));
    tree.s.deployment("certs").runs("v1");

    let status = wait.succeeds();
    let target = status.target(&tree.root.name);
    assert_eq!(target["progress"], "4/4");
    assert_eq!(target["revision"], tree.s.repo.head());
}

#[test]
fn a_leaf_that_has_not_noticed_the_commit_is_refreshed_and_waited_for() {
    let tree = Tree::running();
    let old = tree.s.repo.head();
    let commit = tree.s.push("certs", &[deployment("certs", "v2")]);
    tree.root.refresh();
    tree.root.is_ready_at(&commit);
    tree.certs.is_ready_at(&old);

    let wait = tree.wait_with("0s", json!({"revision": commit}));

    wait.says(&tree.certs_is("Progressing"));
    tree.s.deployment("certs").runs("v2");
    wait.succeeds();
}

#[test]
fn a_leaf_that_degrades_is_named_with_its_path_and_resource() {
    let tree = Tree::running();
    tree.s.push("certs", &[deployment("certs", "v2")]);
    let wait = tree.wait("1s");
    wait.says(&tree.certs_is("Progressing"));

    tree.s.deployment("certs").degrades("v2");

    let cause = format!("Degraded (Deployment {}/certs)", tree.s.namespace);
    let status = wait.fails("Degraded");
    status.mentions(&tree.certs_is(&cause)).mentions("/4 ready");
}

#[test]
fn a_leaf_that_is_already_degraded_is_blamed_and_may_heal() {
    let tree = Tree::degraded();
    let (strict, patient) = (tree.wait("0s"), tree.wait("1h"));
    strict
        .fails("Degraded")
        .mentions(&tree.certs_is("Degraded"));
    patient.says(&tree.certs_is("Degraded"));

    tree.s.deployment("certs").runs("v1");

    patient.succeeds();
}

#[test]
fn yesterdays_degraded_leaf_does_not_fail_the_tree_while_its_fix_is_syncing() {
    let tree = Tree::degraded();
    let fix = [deployment("certs", "v2"), hook("migrate", "PreSync")];
    tree.s.push("certs", &fix);

    let (strict, patient) = (tree.wait("0s"), tree.wait("1h"));

    strict.says(&tree.certs_is("syncing"));
    tree.s.job("migrate").completes();
    tree.s.deployment("certs").runs("v2");
    patient.succeeds();
}

#[test]
fn a_leaf_whose_spec_the_parent_has_just_changed_is_judged_by_the_new_spec() {
    let tree = Tree::running();
    tree.s.push("certs-next", &[deployment("certs", "v2")]);
    let moved = json!({"spec": {"source": {"path": "certs-next"}}});
    push_platform(&tree.s, merged(child(&tree.s, "certs"), moved));

    let wait = tree.wait("0s");

    tree.s.deployment("certs").is_applied("v2");
    wait.says(&tree.certs_is("Progressing"));
    tree.s.deployment("certs").runs("v2");
    wait.succeeds();
}
