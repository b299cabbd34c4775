//! Starting points that many scenarios share. Each app is `web`, in the folder of that name.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use testbed::manifests::{config_map, deployment, hook, merged, parse};
use testbed::{
    App, ArgoCd, ChartRepo, Cluster, Controller, ControllerBuilder, Kind, Options, Scenario, Value,
    json,
};

use crate::BINARY;

/// A scenario on a cluster of its own, for settings that the shared one does not have.
pub struct OwnCluster {
    pub s: Scenario,
    _controller: Controller,
}

impl OwnCluster {
    /// With an Argo CD that puts each resource's health in the Application.
    pub fn with_resource_health() -> Self {
        Self::with_resource_health_and(Default::default())
    }

    fn with_resource_health_and(settings: BTreeMap<String, String>) -> Self {
        let argocd = ArgoCd {
            settings,
            persist_resource_health: true,
            ..ArgoCd::lean()
        };
        Self::start(Options {
            argocd: Some(argocd),
            controller_manager: false,
            ..Options::default()
        })
    }

    pub fn start(options: Options) -> Self {
        let cluster = Cluster::start(options).expect("a cluster");
        cluster.install_wait_crd(BINARY);
        Self {
            s: Scenario::new(&cluster),
            _controller: ControllerBuilder::new(&cluster, BINARY).start(),
        }
    }
}

/// A scenario on a second shared cluster, whose Argo CD records each resource's health and has the
/// usual Lua check for Applications.
pub fn scenario_with_all_health() -> Scenario {
    static SHARED: LazyLock<OwnCluster> = LazyLock::new(|| {
        let argocd_cm = parse(include_str!("../app_health_check/argocd-cm.yaml")).remove(0);
        OwnCluster::with_resource_health_and(
            serde_json::from_value(argocd_cm).expect("keys and text"),
        )
    });
    Scenario::new(&SHARED.s.cluster)
}

/// An auto-synced app whose Deployment runs `v1`, and that commit.
pub fn running_app(s: &Scenario) -> (App, String) {
    let commit = s.push("web", &[deployment("web", "v1")]);
    let app = s.app("web").auto_sync().create();
    app.is_compared_after_its_sync();
    s.deployment("web").runs("v1");
    app.is_ready_at(&commit);
    (app, commit)
}

/// An app of one ConfigMap that has never been synced, and that our waits may sync.
pub fn unsynced_app(s: &Scenario, name: &str) -> App {
    s.push(name, &[config_map(name, "v1")]);
    s.app(name).allow_sync().create()
}

/// As [`unsynced_app`], but each sync stays open until the Job `NAME-hook` is played.
pub fn app_with_hook(s: &Scenario, name: &str) -> App {
    s.push(
        name,
        &[
            config_map(name, "v1"),
            hook(&format!("{name}-hook"), "PreSync"),
        ],
    );
    s.app(name).allow_sync().create()
}

/// A repository with the chart `web`, whose Deployment has the chart's version unless `tag` is set.
pub fn web_charts(s: &Scenario, versions: &[&str]) -> ChartRepo {
    let charts = s.chart_repo();
    let template = deployment("web", "{{ .Values.tag | default .Chart.Version }}");
    for version in versions {
        charts.publish("web", version, &format!("{template:#}"));
    }
    charts
}

/// A Deployment that the API server refuses, which fails the sync.
pub fn unappliable(name: &str) -> Value {
    merged(deployment(name, "v1"), json!({"spec": {"replicas": -1}}))
}

/// A ConfigMap that fails the sync until its namespace is created. Unlike a hook it suits retries,
/// which Argo CD can fail on the last attempt's Job.
pub fn lacks_namespace(namespace: &str) -> Value {
    merged(
        config_map("late", "v1"),
        json!({"metadata": {"namespace": namespace}}),
    )
}

/// The part of an app's spec that retries a failed sync every second.
pub fn keep_retrying() -> Value {
    json!({"syncPolicy": {"retry": {"limit": 1000, "backoff": {"duration": "1s", "factor": 1}}}})
}

/// The version in a live ConfigMap, if there is one.
pub fn deployed(s: &Scenario, name: &str) -> Option<String> {
    let config_map = s.object(Kind::CONFIG_MAP, name).find()?;
    config_map["data"]["version"].as_str().map(str::to_owned)
}
