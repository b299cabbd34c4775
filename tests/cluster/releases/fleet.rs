//! Apps that carry one label, and what their histories say of a release.

use testbed::manifests::{config_map, deployment, merged};
use testbed::{App, AppBuilder, Scenario, Value, Wait, json};

/// The apps `app-00`, `app-01` and so on, which have no auto-sync and have never been synced.
pub struct Fleet<'a> {
    s: &'a Scenario,
    pub apps: Vec<App>,
    pub commit: String,
}

/// What an app deploys, given its name and a version.
pub type Content = fn(&str, &str) -> Value;

/// Ready as soon as it is synced.
pub const QUICK: Content = config_map;
/// Keeps its place until its Deployment is played.
pub const SLOW: Content = deployment;

pub fn folder(index: usize) -> String {
    format!("app-{index:02}")
}

/// One commit with this version of every app.
pub fn push(s: &Scenario, contents: &[Content], version: &str) -> String {
    for (index, content) in contents.iter().enumerate() {
        let manifest = content(&folder(index), version).to_string();
        s.repo
            .write(&format!("{}/manifests.yaml", folder(index)), &manifest);
    }
    s.repo.commit()
}

impl<'a> Fleet<'a> {
    pub fn create(s: &'a Scenario, contents: &[Content]) -> Self {
        let fleet = Self::made_by(s, contents, AppBuilder::create);
        for app in &fleet.apps {
            app.is_compared();
        }
        fleet
    }

    pub fn made_by(
        s: &'a Scenario,
        contents: &[Content],
        make: fn(&AppBuilder<'a>) -> App,
    ) -> Self {
        let commit = push(s, contents, "v1");
        let label = json!({"metadata": {"labels": {"fleet": s.namespace}}});
        let app = |index| make(&s.app(&folder(index)).allow_sync().with(label.clone()));
        let apps = (0..contents.len()).map(app).collect();
        Self { s, apps, commit }
    }

    /// A wait whose target `fleet` selects the apps, and has these fields too.
    pub fn wait(&self, fields: Value) -> Wait {
        let selector = json!({"matchLabels": {"fleet": self.s.namespace}});
        let target = merged(json!({"id": "fleet", "selector": selector}), fields);
        self.s
            .wait(json!({"failureGracePeriod": "2s", "apps": [target]}))
    }

    /// Waits until exactly these apps are in flight.
    #[track_caller]
    pub fn has_in_flight(&self, wait: &Wait, indexes: &[usize]) {
        let apps = Vec::from_iter(indexes.iter().map(|index| &self.apps[*index]));
        wait.is_open(&format!("syncs the apps {indexes:?}"), |status| {
            status.target("fleet")["syncing"] == json!(apps)
        });
    }

    /// The most apps that were ever between the request for their sync and an outcome.
    pub fn most_in_flight(&self) -> usize {
        let spans = Vec::from_iter(self.apps.iter().map(span));
        let open_at = |moment| spans.iter().filter(|span| span.contains(&moment)).count();
        let counts = spans.iter().map(|span| open_at(span.start));
        counts.max().unwrap_or_default()
    }
}

/// The resourceVersions from an app's first sync request to the first on which it could have a verdict.
pub fn span(app: &App) -> std::ops::Range<u64> {
    let versions = app.versions();
    let first = |holds: fn(&Value) -> bool| {
        let version = &versions.iter().find(|app| holds(app))?["metadata"]["resourceVersion"];
        version.as_str()?.parse().ok()
    };
    let start = first(|app| app["operation"].is_object());
    let end = first(|app| {
        let health = app["status"]["health"]["status"].as_str();
        match app["status"]["operationState"]["phase"].as_str() {
            Some("Succeeded") => matches!(health, Some("Healthy" | "Degraded")),
            phase => phase == Some("Failed"),
        }
    });
    start.unwrap_or(u64::MAX)..end.unwrap_or(u64::MAX)
}

/// Asserts that each app has had one sync, of this revision.
#[track_caller]
pub fn were_synced_once<'a>(apps: impl IntoIterator<Item = &'a App>, revision: &str) {
    for app in apps {
        let operations = app.operations();
        let revisions = Vec::from_iter(operations.iter().map(|it| &it["sync"]["revision"]));
        assert_eq!(revisions, [revision], "the syncs of {}", app.name);
    }
}
