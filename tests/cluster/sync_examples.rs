//! The files in `examples/syncing`.

use testbed::manifests::{deployment, parse};
use testbed::{App, ChartRepo, Scenario, Value, Wait, json};

use crate::fixtures::web_charts;
use crate::scenario;

/// An example, moved to the scenario's namespace, repositories and app names.
struct Example {
    apps: Vec<Value>,
    wait: Value,
}

impl Example {
    fn load(s: &Scenario, charts: &ChartRepo, yaml: &str) -> Self {
        let yaml = yaml
            .replace("https://git.example.com/shop.git", &s.repo.url())
            .replace("https://charts.example.com", &charts.url())
            .replace(": shop", &format!(": {}", s.namespace));
        assert!(
            !yaml.contains("example.com"),
            "a repository that is not ours"
        );
        let rename = |name: &mut Value| *name = s.name(name.as_str().unwrap()).into();
        let mut apps = parse(&yaml);
        let mut wait = apps.pop().unwrap();
        for app in &mut apps {
            rename(&mut app["metadata"]["name"]);
        }
        for target in wait["spec"]["apps"].as_array_mut().unwrap() {
            target["id"] = target.get("id").unwrap_or(&target["name"]).clone();
            rename(&mut target["name"]);
        }
        Self { apps, wait }
    }

    fn create_app(&self, s: &Scenario, index: usize) -> App {
        App::new(s.apply(self.apps[index].clone()))
    }

    fn create_wait(&self, s: &Scenario) -> Wait {
        Wait(s.apply(self.wait.clone()))
    }
}

#[test]
fn a_patched_chart_version_is_synced_and_not_judged_by_the_last_sync() {
    let s = scenario();
    let charts = web_charts(&s, &["1.0.0", "1.1.0"]);
    let example = Example::load(
        &s,
        &charts,
        include_str!("../../examples/syncing/chart-version.yaml"),
    );
    let app = example.create_app(&s, 0);
    app.sync();
    s.deployment("web").runs("1.0.0");
    app.is_ready_at("1.0.0");

    app.edit(json!({"source": {"targetRevision": "1.1.0"}}));
    let wait = example.create_wait(&s);
    wait.blocks_on("Progressing");
    s.deployment("web").runs("1.1.0");

    assert_eq!(wait.succeeds().target("web")["revision"], "1.1.0");
    assert_eq!(app.operations().len(), 2);
}

#[test]
fn the_frontend_is_not_touched_until_the_backend_is_healthy() {
    let s = scenario();
    let yaml = include_str!("../../examples/syncing/backend-then-frontend.yaml");
    let example = Example::load(&s, &s.chart_repo(), yaml);
    s.push("backend", &[deployment("backend", "v1")]);
    s.push("frontend", &[deployment("frontend", "v1")]);
    let [_backend, frontend] = [0, 1].map(|index| example.create_app(&s, index));

    let wait = example.create_wait(&s);
    let status = wait.target_is("backend", "Progressing");
    assert_eq!(
        status.target("frontend")["reason"],
        "WaitingForDependencies"
    );
    assert_eq!(frontend.operations().len(), 0);

    s.deployment("backend").runs("v1");
    s.deployment("frontend").runs("v1");
    wait.succeeds();
}

#[test]
fn a_secret_and_a_service_account_are_applied_before_the_release() {
    let s = scenario();
    let charts = s.chart_repo();
    charts.publish(
        "database",
        "1.0.0",
        &format!("{:#}", deployment("database", "v1")),
    );
    let named = |kind| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "database"}});
    s.push("credentials", &[named("Secret"), named("ServiceAccount")]);
    let example = Example::load(
        &s,
        &charts,
        include_str!("../../examples/syncing/secret-first.yaml"),
    );
    let app = example.create_app(&s, 0);

    let wait = example.create_wait(&s);
    s.deployment("database").runs("v1");
    wait.succeeds();

    let mut applied_by_each_sync: Vec<Vec<_>> = app
        .versions()
        .iter()
        .map(|app| &app["status"]["operationState"])
        .filter(|operation| operation["phase"] == "Succeeded")
        .filter_map(|operation| operation["syncResult"]["resources"].as_array())
        .map(|resources| {
            resources
                .iter()
                .map(|resource| resource["kind"].clone())
                .collect()
        })
        .collect();
    applied_by_each_sync.dedup();
    for kinds in &mut applied_by_each_sync {
        kinds.sort_by_key(Value::to_string);
    }
    assert_eq!(
        applied_by_each_sync,
        [
            &["Secret", "ServiceAccount"][..],
            &["Deployment", "Secret", "ServiceAccount"]
        ]
    );
}
