//! The examples for kubectl, Argo CD, Helm and Flux.

use std::{env, fs};

use testbed::manifests::{self, config_map, hook, merged};
use testbed::{
    App, Job, Kind, Process, Scenario, Value, Wait, eventually, json, run, strings, tools,
};

use crate::{BINARY, examples, scenario};

/// The app that the examples wait for. Each release stalls in a migration until the test ends it.
struct Database<'a> {
    s: &'a Scenario,
    app: App,
}

impl<'a> Database<'a> {
    fn migrating(s: &'a Scenario) -> Self {
        Self::push(s, "v1");
        let app = s.app("database").auto_sync().create();
        Self { s, app }
    }

    fn push(s: &Scenario, version: &str) {
        let migration = hook(&format!("migrate-{version}"), "PreSync");
        s.push("database", &[migration, config_map("schema", version)]);
    }

    /// Proves that `wait` is held up by the migration to `version`.
    #[track_caller]
    fn holds(&self, wait: &Wait, version: &str) {
        self.s.job(&format!("migrate-{version}")).starts();
        wait.blocks_on("Syncing");
    }

    fn migrates(&self, version: &str) {
        self.s.job(&format!("migrate-{version}")).completes();
    }

    fn breaks(&self, version: &str) {
        self.s.job(&format!("migrate-{version}")).fails();
    }
}

#[track_caller]
fn still_runs(process: &mut Process) {
    assert_eq!(process.exit_status(), None, "{}", process.log());
}

#[track_caller]
fn succeeds(mut process: Process) {
    assert!(process.exits().success(), "{}", process.log());
}

#[track_caller]
fn fails_with(mut process: Process, words: &str) {
    assert_eq!(process.exits().code(), Some(1), "{}", process.log());
    assert!(process.log().contains(words), "{}", process.log());
}

fn gate_script(database: &Database) -> Process {
    let s = database.s;
    let file = s.cluster.path(s.name("wait.json"));
    let mut wait =
        examples::read("kubectl/wait.yaml", &[("guestbook", &database.app.name)]).remove(0);
    wait["metadata"]["namespace"] = json!(s.namespace);
    fs::write(&file, wait.to_string()).unwrap();
    // The file's namespace counts, not the context's.
    let kubeconfig = s.service_account("pipeline");
    let elsewhere = ["config", "set-context", "--current", "--namespace=default"];
    testbed::run(
        s.cluster
            .kubectl()
            .env("KUBECONFIG", &kubeconfig)
            .args(elsewhere),
    );
    let verbs = ["create", "get", "list", "watch"];
    s.grant(
        "pipeline",
        json!([{"apiGroups": ["argo-wait.dev"], "resources": ["applicationwaits"], "verbs": verbs}]),
    );
    let kubectl = tools::folder("kubectl").unwrap();
    let path = format!("{}:{}", kubectl.display(), env::var("PATH").unwrap());
    let mut script = s.cluster.command(examples::path("kubectl/gate.sh"));
    s.spawn(
        script
            .arg(file)
            .env("PATH", path)
            .env("KUBECONFIG", kubeconfig),
    )
}

#[test]
fn kubectl_returns_on_success() {
    let s = scenario();
    let database = Database::migrating(&s);
    let mut script = gate_script(&database);
    let wait = examples::only_wait(&s);
    let name = format!("appwait/{}", wait.name);
    let mut plain =
        s.spawn(
            s.kubectl()
                .args(["wait", &name, "--for=condition=Succeeded", "--timeout=10m"]),
        );

    database.holds(&wait, "v1");
    still_runs(&mut script);
    still_runs(&mut plain);
    database.migrates("v1");
    succeeds(script);
    succeeds(plain);
}

#[test]
fn kubectl_returns_on_failure_with_the_cause() {
    let s = scenario();
    let database = Database::migrating(&s);
    let script = gate_script(&database);

    database.holds(&examples::only_wait(&s), "v1");
    database.breaks("v1");
    fails_with(script, "Failed (SyncFailed): ");
}

#[test]
fn both_snippets_for_argo_cd_hold_the_same_health_check() {
    let values = examples::read("argocd/argocd-values.yaml", &[]);
    assert_eq!(values[0]["configs"]["cm"], json!(examples::health_check()));
}

#[test]
fn a_presync_gate_holds_each_sync_and_fails_it() {
    let s = scenario();
    let rename = format!("- name: {}", s.name("database"));
    let gate =
        examples::read("argocd/presync-gate.yaml", &[("- name: database", &rename)]).remove(0);
    let wait = Wait(s.object(Kind::WAIT, "database-ready"));
    let deployed = || {
        s.object(Kind::CONFIG_MAP, "shop")
            .find()
            .map(|it| it["data"]["version"].clone())
    };
    let push = |version| s.push("shop", &[gate.clone(), config_map("shop", version)]);

    // A push during the database's sync could have auto-sync run its migration again.
    push("v1");
    let database = Database::migrating(&s);
    let first = s.repo.head();
    let shop = s.app("shop").auto_sync().create();
    database.holds(&wait, "v1");
    gate_reports(&shop, "Running", &database.app.name);
    assert_eq!(deployed(), None);
    database.migrates("v1");
    until_operation(&shop, "is synced", |operation| {
        operation["phase"] == "Succeeded"
    });
    shop.is_ready_at(&first);

    Database::push(&s, "v2");
    push("v2");
    shop.refresh();
    gate_reports(&shop, "Running", &database.app.name);
    database.holds(&wait, "v2");
    database.breaks("v2");
    gate_reports(&shop, "Failed", "migrate-v2");
    assert_eq!(deployed(), Some("v1".into()));
}

/// Argo CD can miss a change that comes while it works on the operation, and then looks again only
/// at its next resync. Any write to the app has it look at once.
#[track_caller]
fn until_operation(app: &App, what: &str, holds: impl Fn(&Value) -> bool) {
    let mut polls = 0;
    app.until(what, |version| {
        polls += 1;
        if polls % 20 == 0 {
            app.annotate("testbed/nudge", polls.to_string().as_str());
        }
        holds(&version["status"]["operationState"])
    });
}

/// Without the health check the gate would not outlast one look, and its message would not show.
#[track_caller]
fn gate_reports(app: &App, phase: &str, words: &str) {
    until_operation(
        app,
        &format!("has a {phase} gate that says {words:?}"),
        |operation| {
            let gate = &operation["syncResult"]["resources"][0];
            operation["phase"] == phase
                && gate["hookPhase"] == phase
                && gate["message"].to_string().contains(words)
        },
    );
}

/// `helm upgrade --install` of an example, with a timeout that outlasts the test's patience.
fn helm(s: &Scenario, chart: &str, flags: &[&str]) -> Process {
    let mut helm = s.helm();
    helm.args(["upgrade", "--install", "--timeout=30m", "shop"]);
    s.spawn(helm.arg(examples::path(chart)).args(flags))
}

/// Starts release number `revision`, and proves that Helm waits for its migration.
#[track_caller]
fn helm_is_held(database: &Database, revision: u32) -> Process {
    let s = database.s;
    let mut helm = helm(
        s,
        "helm4",
        &["--wait", &format!("--set=app={}", database.app.name)],
    );
    let wait = Wait(s.object(Kind::WAIT, "shop"));
    wait.until("is applied", |wait| {
        wait["spec"]["runID"] == revision.to_string().as_str()
    });
    database.holds(&wait, &format!("v{revision}"));
    still_runs(&mut helm);
    helm
}

#[test]
fn helm_installs_and_then_fails_an_upgrade_fast() {
    let s = scenario();
    let database = Database::migrating(&s);
    let install = helm_is_held(&database, 1);
    database.migrates("v1");
    succeeds(install);

    Database::push(&s, "v2");
    let upgrade = helm_is_held(&database, 2);
    database.breaks("v2");
    fails_with(upgrade, "migrate-v2");
}

#[test]
fn helm_fails_an_install_fast_and_then_upgrades() {
    let s = scenario();
    let database = Database::migrating(&s);
    let install = helm_is_held(&database, 1);
    database.breaks("v1");
    fails_with(install, "migrate-v1");

    Database::push(&s, "v2");
    let upgrade = helm_is_held(&database, 2);
    database.migrates("v2");
    succeeds(upgrade);
}

/// The pod of the hook Job `shop-gate`, with this test as its kubelet.
struct GatePod {
    job: Job,
    process: Process,
}

impl GatePod {
    #[track_caller]
    fn starts(s: &Scenario) -> Self {
        let job = s.job("shop-gate");
        let pod = job.starts()["spec"]["template"]["spec"].take();
        let account = pod["serviceAccountName"].as_str().unwrap();
        let mut command = s.cluster.command(BINARY);
        command.env(
            "KUBECONFIG",
            s.cluster.service_account_kubeconfig(&s.namespace, account),
        );
        let process = s.spawn(command.args(strings(&pod["containers"][0]["args"])));
        Self { job, process }
    }

    /// Waits until it has printed `words`, and proves that it goes on waiting.
    #[track_caller]
    fn waits_on(&mut self, words: &str) {
        eventually(&format!("the gate to print {words:?}"), || {
            still_runs(&mut self.process);
            self.process.log().contains(words).then_some(())
        });
    }

    #[track_caller]
    fn succeeds(self) {
        succeeds(self.process);
        self.job.completes();
    }

    #[track_caller]
    fn fails_with(self, words: &str) {
        fails_with(self.process, words);
        self.job.fails();
    }
}

#[test]
fn a_hook_job_holds_an_install_and_fails_an_upgrade() {
    let s = scenario();
    let database = Database::migrating(&s);
    let release = || {
        helm(
            &s,
            "helm-hook",
            &[&format!("--set=app={}", database.app.name)],
        )
    };

    let mut install = release();
    let mut gate = GatePod::starts(&s);
    gate.waits_on("migrate-v1");
    still_runs(&mut install);
    database.migrates("v1");
    gate.succeeds();
    succeeds(install);

    Database::push(&s, "v2");
    let upgrade = release();
    let mut gate = GatePod::starts(&s);
    gate.waits_on("migrate-v2");
    database.breaks("v2");
    gate.fails_with("SyncFailed");
    fails_with(upgrade, "shop-gate");
}

#[test]
fn helm_waits_for_its_own_rollout() {
    let s = scenario();
    let rollout = s.rollout("shop");
    let release = |version: &str| {
        let image = format!("--set=image=shop/web:{version}");
        (
            helm(&s, "helm-rollout", &["--wait=legacy", &image]),
            GatePod::starts(&s),
        )
    };
    let upgrade_pauses = |version| {
        let (mut helm, mut gate) = release(version);
        // Its status still says that the last version is healthy.
        gate.waits_on("StaleStatus");
        rollout.runs(version);
        gate.waits_on("paused");
        still_runs(&mut helm);
        (helm, gate)
    };

    let (install, gate) = release("v1");
    rollout.runs("v1");
    gate.succeeds();
    succeeds(install);

    let (upgrade, gate) = upgrade_pauses("v2");
    rollout.pause_ends();
    rollout.settles();
    gate.succeeds();
    succeeds(upgrade);

    let (upgrade, gate) = upgrade_pauses("v3");
    rollout.abort();
    rollout.settles();
    gate.fails_with("Aborted");
    fails_with(upgrade, "shop-gate");
}

/// What kstatus, and so Flux, makes of a custom resource.
fn kstatus(object: &Value) -> &'static str {
    let status = &object["status"];
    let observed = &status["observedGeneration"];
    if !observed.is_null() && *observed != object["metadata"]["generation"] {
        return "InProgress";
    }
    let conditions = || status["conditions"].as_array().into_iter().flatten();
    let abnormal = conditions()
        .filter(|it| it["status"] == "True")
        .find_map(|it| match it["type"].as_str() {
            Some("Reconciling") => Some("InProgress"),
            Some("Stalled") => Some("Failed"),
            _ => None,
        });
    let is_unready = conditions().any(|it| it["type"] == "Ready" && it["status"] != "True");
    abnormal.unwrap_or(if is_unready { "InProgress" } else { "Current" })
}

#[test]
fn flux_reads_every_version_of_a_gate_correctly() {
    let s = scenario();
    let database = Database::migrating(&s);
    let kustomization = &examples::read("flux/kustomizations.yaml", &[])[0]["spec"];
    assert_eq!(kustomization["wait"], true);
    let folder = examples::path("flux").join(kustomization["path"].as_str().unwrap());
    let gate = manifests::parse(&run(s.kubectl().arg("kustomize").arg(folder))).remove(0);
    let wait = Wait(s.object(Kind::WAIT, "database-ready"));
    let history = wait.record();
    let apply = |run_id: &str| {
        let spec = json!({"runID": run_id, "apps": [{"name": database.app}]});
        s.apply(merged(gate.clone(), json!({"spec": spec})));
    };

    apply("release-1");
    database.holds(&wait, "v1");
    database.migrates("v1");
    wait.succeeds();
    Database::push(&s, "v2");
    apply("release-2");
    database.holds(&wait, "v2");
    database.breaks("v2");
    wait.fails("SyncFailed");

    let read = |version: &Value| format!("{} {}", version["status"]["phase"], kstatus(version));
    let mut readings: Vec<_> = history.versions().iter().map(read).collect();
    readings.dedup();
    let expected = [
        r#""Pending" InProgress"#,
        r#""Waiting" InProgress"#,
        r#""Succeeded" Current"#,
        // The new spec, with the first run's status.
        r#""Succeeded" InProgress"#,
        r#""Waiting" InProgress"#,
        r#""Failed" Failed"#,
    ];
    assert_eq!(readings, expected);
}
