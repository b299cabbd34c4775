//! Syncs of an app-of-apps that has no auto-sync. Its waves run against the order of the names.
//!
//! ```text
//! root ─┬─ wave 0: platform ─┬─ wave 0: network, a Deployment
//!       │                    └─ wave 1: dns
//!       ├─ wave 1: apps ─────── cart
//!       └─ wave 1: root, if it manages itself
//! ```

use testbed::manifests::{config_map, deployment, in_wave, merged};
use testbed::{App, Scenario, Status, Value, Wait, json};

use super::fleet::{span, were_synced_once};
use crate::fixtures::{deployed, scenario_with_all_health, unappliable};
use crate::{examples, scenario};

struct Tree {
    s: Scenario,
    root: App,
    platform: App,
    network: App,
    dns: App,
    apps: App,
    cart: App,
}

fn child(s: &Scenario, wave: i32, name: &str) -> Value {
    in_wave(wave, s.app(name).allow_sync().manifest())
}

impl Tree {
    /// Only the root exists.
    fn planted(s: Scenario, manages_itself: bool) -> Self {
        s.push("network", &[deployment("network", "v1")]);
        s.push("dns", &[config_map("dns", "v1")]);
        s.push("cart", &[config_map("cart", "v1")]);
        s.push("platform", &[child(&s, 0, "network"), child(&s, 1, "dns")]);
        s.push("apps", &[child(&s, 0, "cart")]);
        let mut children = vec![child(&s, 0, "platform"), child(&s, 1, "apps")];
        children.extend(manages_itself.then(|| child(&s, 1, "root")));
        s.push("root", &children);
        let handle = |name| s.app(name).handle();
        Self {
            platform: handle("platform"),
            network: handle("network"),
            dns: handle("dns"),
            apps: handle("apps"),
            cart: handle("cart"),
            root: s.app("root").allow_sync().create(),
            s,
        }
    }

    fn all(&self) -> [&App; 6] {
        [
            &self.root,
            &self.platform,
            &self.network,
            &self.dns,
            &self.apps,
            &self.cart,
        ]
    }

    /// The example's wait, whose target has these fields too.
    fn release(&self, fields: Value) -> Wait {
        let root = format!("name: {}", self.root.name);
        let mut example = examples::read("releases/tree.yaml", &[("name: root", &root)]);
        let target = merged(example[0]["spec"]["apps"][0].take(), fields);
        self.s
            .wait(json!({"failureGracePeriod": "2s", "apps": [target]}))
    }

    #[track_caller]
    fn waits_for_the_network(&self, wait: &Wait) {
        self.network.operation_is("Succeeded");
        wait.says(&format!("{}: Progressing", self.network.name));
    }

    /// Waits until the wait has succeeded, with one sync of each app in wave order.
    #[track_caller]
    fn is_released(&self, wait: &Wait, commit: &str) -> Status {
        for app in [&self.dns, &self.apps, &self.cart] {
            app.operation_is("Succeeded");
        }
        let status = wait.succeeds();
        were_synced_once(self.all(), commit);
        for (before, after) in [(&self.network, &self.dns), (&self.dns, &self.apps)] {
            let is_in_order = span(before).end < span(after).start;
            assert!(is_in_order, "{} overtook {}", after.name, before.name);
        }
        status
    }
}

/// Then a second release, of a commit that changes one leaf.
fn is_released_twice(tree: &Tree, fields: Value) {
    let s = &tree.s;
    let wait = tree.release(fields.clone());
    tree.waits_for_the_network(&wait);
    s.deployment("network").runs("v1");

    let status = tree.is_released(&wait, &s.repo.head());
    assert_eq!(status.target("tree")["progress"], "6/6");

    s.push("dns", &[config_map("dns", "v2")]);
    tree.release(fields).succeeds();

    assert_eq!(deployed(s, "dns").as_deref(), Some("v2"));
    let syncs = tree.all().map(|app| app.operations().len());
    assert_eq!(syncs, [2, 1, 1, 2, 1, 1]);
}

fn one_at_a_time() -> Value {
    json!({"sync": {"maxParallel": 1}})
}

#[test]
fn a_tree_is_synced_in_wave_order() {
    is_released_twice(&Tree::planted(scenario(), false), json!({}));
}

#[test]
fn a_tree_that_manages_itself_is_synced_one_app_at_a_time() {
    is_released_twice(&Tree::planted(scenario(), true), one_at_a_time());
}

#[test]
fn parents_that_wait_for_their_childrens_health_take_no_place() {
    let tree = Tree::planted(scenario_with_all_health(), false);
    is_released_twice(&tree, one_at_a_time());
}

#[test]
fn a_root_that_manages_itself_is_synced_under_the_health_check_too() {
    is_released_twice(&Tree::planted(scenario_with_all_health(), true), json!({}));
}

#[test]
fn children_get_the_roots_revision_despite_a_push() {
    for s in [scenario(), scenario_with_all_health()] {
        let tree = Tree::planted(s, false);
        let (s, commit) = (&tree.s, tree.s.repo.head());
        let wait = tree.release(json!({}));
        tree.waits_for_the_network(&wait);

        s.push("cart", &[config_map("cart", "v2")]);
        s.push("dns", &[config_map("dns", "v2")]);
        tree.root.refresh();
        tree.platform.refresh();
        s.deployment("network").runs("v1");

        tree.is_released(&wait, &commit);
        assert_eq!(deployed(s, "cart").as_deref(), Some("v1"));
    }
}

#[test]
fn a_leafs_failure_is_tolerated_and_later_waves_go_on() {
    let tree = Tree::planted(scenario(), false);
    let wait = tree.release(json!({"maxFailed": 1}));

    tree.s.deployment("network").degrades("v1");

    let status = tree.is_released(&wait, &tree.s.repo.head());
    assert_eq!(status.mentions(&tree.network.name).reason(), "Tolerated");
}

#[test]
fn a_parents_failure_is_never_tolerated() {
    let tree = Tree::planted(scenario(), false);
    let s = &tree.s;
    s.push("platform", &[unappliable("broken"), child(s, 1, "dns")]);

    let wait = tree.release(json!({"maxFailed": 5}));

    wait.fails("SyncFailed").mentions(&tree.platform.name);
    assert_eq!(tree.apps.operations(), [] as [Value; 0]);
}

/// With the health check, auto-sync's operation waits for a child that only the wait can sync.
#[test]
fn a_child_with_auto_sync_is_left_to_it_and_the_apps_below_it_are_synced() {
    let tree = Tree::planted(scenario_with_all_health(), false);
    let s = &tree.s;
    let platform = s.app("platform").auto_sync().manifest();
    let commit = s.push("root", &[platform]);
    let wait = tree.release(json!({}));
    tree.waits_for_the_network(&wait);

    s.deployment("network").runs("v1");

    tree.dns.operation_is("Succeeded");
    wait.succeeds();
    were_synced_once([&tree.root, &tree.network, &tree.dns], &commit);
    for operation in tree.platform.operations() {
        assert_eq!(operation["initiatedBy"], json!({"automated": true}));
    }
    assert_eq!(tree.dns.operations()[0]["sync"]["prune"], true);
}
