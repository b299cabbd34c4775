//! What checking an owner costs, on a real Argo CD: the time that it adds, and the refreshes that it takes.

use testbed::manifests::config_map;
use testbed::{Scenario, Value, json};

use crate::Size;
use crate::fixtures::names;
use crate::rig::{Rig, duration, waits};
use crate::table::{Table, Target::AtMost, percentile};

const CHILDREN: usize = 10;

pub fn measure(size: Size, table: &mut Table) {
    let rig = Rig::with_application_sets(size);
    let s = Scenario::new(&rig.cluster);
    let children = names("child", 0..CHILDREN);
    for name in children.iter().map(String::as_str).chain(["generated"]) {
        s.push(name, &[config_map(name, "v1")]);
    }
    let manifests: Vec<_> = children
        .iter()
        .map(|name| s.app(name).auto_sync().manifest())
        .collect();
    let commit = s.push("parent", &manifests);
    s.app("parent").auto_sync().create().is_ready_at(&commit);
    let folders = json!([{"path": "generated"}]);
    let generator =
        json!({"git": {"repoURL": s.repo.url(), "revision": "main", "directories": folders}});
    s.apply(
        s.app("{{.path.basename}}")
            .auto_sync()
            .template_of("set", generator),
    );
    for name in children.iter().map(String::as_str).chain(["generated"]) {
        s.app(name).handle().is_compared_after_its_sync();
    }

    shared_refreshes(&rig, &s, &children, table);
    added_time(&rig, &s, table);
}

/// The waits are there before the controller, so that one refresh can serve them all.
fn shared_refreshes(rig: &Rig, s: &Scenario, children: &[String], table: &mut Table) {
    let count = rig.size.of(1000);
    let wait = |child: &String| s.wait_manifest(json!({"apps": [{"name": s.name(child)}]}));
    let manifests: Vec<_> = children.iter().cycle().take(count).map(wait).collect();
    rig.create(&waits(&s.namespace), manifests.clone());
    let (parent, mut successes) = (s.app("parent").handle(), rig.successes(&s.namespace));

    let _controller = rig.controller().start();
    for wait in &manifests {
        successes.of(wait["metadata"]["name"].as_str().unwrap());
    }

    let is_asked =
        |app: &Value| !app["metadata"]["annotations"]["argocd.argoproj.io/refresh"].is_null();
    let versions = parent.versions();
    let requests = versions
        .windows(2)
        .filter(|pair| !is_asked(&pair[0]) && is_asked(&pair[1]));
    table.check(
        format!("Refreshes of a parent for {count} waits on its children"),
        (requests.count() as f64, ""),
        AtMost(2.0),
        format!("{CHILDREN} children"),
    );
}

fn added_time(rig: &Rig, s: &Scenario, table: &mut Table) {
    let _controller = rig.controller().start();
    let target = |name, policy| json!({"name": s.name(name), "ownerPolicy": policy});
    let mut sides = [
        target("parent", "Ignore"),
        target("child-0", "Ignore"),
        target("child-0", "Check"),
        target("generated", "Ignore"),
        target("generated", "Check"),
    ]
    .map(|target| (target, Vec::new()));
    for _ in 0..rig.size.of(31).max(5) {
        for (target, times) in &mut sides {
            times.push(duration(&s.wait(json!({"apps": [target]})).succeeds()));
        }
    }
    let [refresh, child, with_parent, generated, with_set] =
        sides.map(|(_, times)| percentile(&times, 50));
    table.check(
        "Time that a parent adds, against a wait that refreshes only the parent",
        (
            with_parent.saturating_sub(child).div_duration_f64(refresh),
            "×",
        ),
        AtMost(1.0),
        format!("{with_parent:.0?} from {child:.0?}, {refresh:.0?}"),
    );
    table.check(
        "Time that an ApplicationSet adds",
        (with_set.saturating_sub(generated).as_secs_f64(), " s"),
        AtMost(3.0),
        format!("{with_set:.0?} from {generated:.0?}"),
    );
}
