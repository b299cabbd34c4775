//! What an operator sees of the controller: metrics, Events, logs, probes and bad flags.

use std::fs;
use std::net::TcpListener;

use regex::Regex;
use testbed::manifests::{config_map, hook};
use testbed::{Controller, Kind, Scenario, Value, Wait, eventually, json, run, source};

use crate::{BINARY, scenario};

/// The value of one series, given as `/metrics` prints it.
pub fn metric(controller: &Controller, series: &str) -> Option<f64> {
    let (_, page) = controller.get("/metrics");
    page.lines()
        .find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}

#[track_caller]
pub fn reads(controller: &Controller, series: &str, expected: f64) {
    eventually(&format!("{series} to be {expected}"), || {
        (metric(controller, series) == Some(expected)).then_some(())
    });
}

#[track_caller]
pub fn is_unready(controller: &Controller, words: &str) {
    eventually(&format!("/readyz to say {words:?}"), || {
        let (code, causes) = controller.get("/readyz");
        (code == 503 && causes.contains(words)).then_some(())
    });
}

/// Waits until these are a wait's Events, as `TYPE REASON`, and gives their notes.
#[track_caller]
pub fn has_events(s: &Scenario, wait: &Wait, expected: &[&str]) -> String {
    let selector = format!(
        "--field-selector=involvedObject.uid={}",
        wait.get()["metadata"]["uid"].as_str().unwrap()
    );
    let get = |columns: &str| {
        let format = format!("-o=jsonpath={{range .items[*]}}{columns}{{\"\\n\"}}{{end}}");
        run(s.kubectl().args([
            "get",
            "events",
            "--sort-by=.metadata.resourceVersion",
            &selector,
            &format,
        ]))
    };
    let seen = eventually(&format!("the Events {expected:?}"), || {
        Some(get("{.type} {.reason}")).filter(|seen| seen.lines().count() >= expected.len())
    });
    assert_eq!(seen.lines().collect::<Vec<_>>(), expected);
    get("{.message}")
}

/// A wait that has started a sync, which stalls in the hook `migrate`.
fn syncing(s: &Scenario) -> Wait {
    s.push(
        "web",
        &[hook("migrate", "PreSync"), config_map("web", "v1")],
    );
    let app = s.app("web").allow_sync().create();
    let wait = s.wait(json!({"apps": [{"id": "web", "name": app, "sync": {}}]}));
    s.job("migrate").starts();
    wait.blocks_on("Syncing");
    wait
}

#[test]
fn events_tell_the_start_the_sync_and_the_outcome_of_each_run() {
    let s = scenario();
    let wait = syncing(&s);
    s.job("migrate").fails();
    wait.fails("SyncFailed");
    let first = ["Normal Started", "Normal SyncStarted", "Warning SyncFailed"];
    let notes = has_events(&s, &wait, &first);
    assert!(
        notes.contains(&s.repo.head()[..7]) && notes.contains("migrate"),
        "{notes}"
    );

    // This run starts and ends in one write.
    wait.edit(json!({"apps": [{"name": s.name("gone"), "until": "Deleted"}]}));
    wait.succeeds();
    has_events(
        &s,
        &wait,
        &[&first[..], &["Normal Started", "Normal Succeeded"]].concat(),
    );
}

#[test]
fn a_wait_with_the_longest_name_gets_its_events() {
    let s = scenario();
    let mut manifest =
        s.wait_manifest(json!({"apps": [{"name": s.name("gone"), "until": "Deleted"}]}));
    manifest["metadata"]["name"] = format!("{}a", "a.".repeat(126)).into();
    let wait = Wait(s.apply(manifest));
    has_events(&s, &wait, &["Normal Started", "Normal Succeeded"]);
}

#[test]
fn metrics_and_logs_follow_a_run() {
    let s = scenario();
    let controller = s.own_release(json!({})).controller(BINARY).start();
    let wait = syncing(&s);
    reads(&controller, "argo_wait_open_waits", 1.0);
    s.job("migrate").completes();
    wait.succeeds();

    for (series, expected) in [
        ("argo_wait_open_waits", 0.0),
        (
            r#"argo_wait_runs_finished_total{phase="Succeeded",reason="Ready"}"#,
            1.0,
        ),
        (
            r#"argo_wait_runs_finished_total{phase="Failed",reason="TimedOut"}"#,
            0.0,
        ),
        (
            r#"argo_wait_run_duration_seconds_count{phase="Succeeded"}"#,
            1.0,
        ),
        (
            r#"argo_wait_requests_total{request="sync",result="ok"}"#,
            1.0,
        ),
        (
            r#"argo_wait_requests_total{request="event",result="ok"}"#,
            3.0,
        ),
        (r#"argo_wait_watch_healthy{kind="Application"}"#, 1.0),
    ] {
        reads(&controller, series, expected);
    }
    assert!(
        metric(
            &controller,
            r#"argo_wait_requests_total{request="refresh",result="ok"}"#
        ) > Some(0.0)
    );
    assert!(metric(&controller, "argo_wait_step_duration_seconds_count") > Some(0.0));
    assert!(!controller.get("/metrics").1.contains(&s.namespace));

    let log = controller.log();
    let lines = log
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).expect(line));
    let phases: Vec<_> = lines
        .filter(|line| line["wait"] == wait.name.as_str() && line["phase"].is_string())
        .map(|line| format!("{} {} {}", line["phase"], line["reason"], line["detail"]))
        .collect();
    assert!(
        phases.last().unwrap().starts_with(r#""Succeeded" "Ready""#),
        "{log}"
    );
    assert!(phases.windows(2).all(|pair| pair[0] != pair[1]), "{log}");
}

#[test]
fn alerts_dashboard_and_manual_name_only_series_that_a_new_controller_has() {
    let s = scenario();
    let controller = s.own_controller(BINARY).start();
    let (_, page) = controller.get("/metrics");
    let file = s.cluster.path(s.name("metrics.txt"));
    fs::write(&file, &page).unwrap();
    let mut promtool = s.cluster.tool("promtool");
    let lint = promtool
        .args(["check", "metrics"])
        .stdin(fs::File::open(file).unwrap())
        .output()
        .unwrap();
    assert!(lint.status.success(), "{lint:?}");

    let names = Regex::new(r"argo_wait_\w+").unwrap();
    let matchers = Regex::new(r#"\b(phase|request|result)=~?\\?"([\w|]+)"#).unwrap();
    let manual = "docs/operations.md";
    let read = |file| fs::read_to_string(source(file)).unwrap();
    for file in [
        "charts/argo-wait/files/alerts.yaml",
        "charts/argo-wait/files/dashboard.json",
        manual,
    ] {
        let text = read(file);
        assert!(names.is_match(&text), "{file} names no metric");
        for name in names.find_iter(&text) {
            assert!(
                names
                    .find_iter(&page)
                    .any(|it| it.as_str() == name.as_str()),
                "{file}: {name:?}"
            );
        }
        for (_, [label, values]) in matchers.captures_iter(&text).map(|it| it.extract()) {
            for value in values.split('|') {
                assert!(
                    page.contains(&format!("{label}=\"{value}\"")),
                    "{file}: {label}={value}"
                );
            }
        }
    }
    for family in page
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next())
    {
        assert!(
            read(manual).contains(family),
            "{manual} leaves out {family}"
        );
    }
}

#[test]
fn the_dashboards_queries_are_valid() {
    let s = scenario();
    let dashboard = fs::read_to_string(source("charts/argo-wait/files/dashboard.json")).unwrap();
    let dashboard = dashboard
        .replace("$__rate_interval", "5m")
        .replace("$__range", "1h");
    let dashboard: Value = serde_json::from_str(&dashboard).unwrap();
    let panels = dashboard["panels"].as_array().unwrap();
    let rules: Vec<_> = panels
        .iter()
        .flat_map(|panel| panel["targets"].as_array().unwrap())
        .enumerate()
        .map(|(index, query)| json!({"record": format!("query_{index}"), "expr": query["expr"]}))
        .collect();
    let file = s.cluster.path(s.name("queries.json"));
    fs::write(
        &file,
        json!({"groups": [{"name": "all", "rules": rules}]}).to_string(),
    )
    .unwrap();

    let report = run(s
        .cluster
        .tool("promtool")
        .args(["check", "rules"])
        .arg(file));
    assert!(
        report.contains(&format!("{} rules found", rules.len())),
        "{report}"
    );
}

#[test]
fn a_missing_permission_shows_in_readyz_and_the_metrics_until_it_is_granted() {
    let s = scenario();
    let values = json!({"watchNamespaces": [s.namespace]});
    let release = s.own_release(values.clone());
    let binding = Kind::new("rbac.authorization.k8s.io/v1", "RoleBinding");
    s.cluster
        .object(binding, "argocd", &s.name("argo-wait-read-targets"))
        .delete();

    let mut controller = release.controller(BINARY).spawn();
    is_unready(&controller, "applications.argoproj.io is forbidden");
    assert_eq!(controller.get("/healthz").0, 200);
    let watch = r#"argo_wait_watch_healthy{kind="Application"}"#;
    reads(&controller, watch, 0.0);

    s.own_release(values);
    controller.is_ready();
    reads(&controller, watch, 1.0);
}

#[test]
fn a_forbidden_status_write_shows_in_readyz_until_it_is_granted() {
    let s = scenario();
    let kubeconfig = s.service_account("controller");
    let grant = |verbs: &[&str]| {
        let groups = ["argo-wait.dev", "argoproj.io", "apps"];
        s.grant(
            "controller",
            json!([{"apiGroups": groups, "resources": ["*"], "verbs": verbs}]),
        );
    };
    grant(&["get", "list", "watch"]);
    let mut controller = s.own_controller(BINARY).kubeconfig(kubeconfig).start();

    let wait = s.wait(json!({"apps": [{"name": s.name("gone"), "until": "Deleted"}]}));
    is_unready(&controller, "applicationwaits/status");

    // Events stay forbidden, which holds up nothing.
    grant(&["get", "list", "watch", "update"]);
    wait.succeeds();
    controller.is_ready();
    reads(
        &controller,
        r#"argo_wait_requests_total{request="event",result="error"}"#,
        2.0,
    );
    assert!(controller.log().contains("cannot publish Events"));
}

#[test]
fn a_wrong_flag_or_variable_stops_the_controller_and_is_named() {
    let s = scenario();
    let controller = || s.own_controller(BINARY);
    for (controller, named) in [
        (controller().args(["--leader-elekt"]), "--leader-elect"),
        (
            controller().args(["--watch-namespaces=Shop"]),
            "--watch-namespaces",
        ),
        (
            controller().args(["--leader-elect", "--lease-name=a/b"]),
            "--lease-name",
        ),
        (controller().args(["--refresh-rate=0"]), "--refresh-rate"),
        (
            controller().args(["--wait-selector=shard in b"]),
            "--wait-selector",
        ),
        (controller().args(["--lease-duration=1s"]), "from 5s to 1h"),
        (
            controller().env("ARGO_WAIT_LOG_FORMAT", "xml"),
            "--log-format",
        ),
        (
            controller().env("ARGO_WAIT_LEADER_ELECT", "maybe"),
            "--leader-elect",
        ),
        (
            controller().env("ARGO_WAIT_LEADER_ELEKT", "true"),
            "ARGO_WAIT_LEADER_ELEKT",
        ),
    ] {
        let mut controller = controller.spawn();
        assert_eq!(controller.exits().code(), Some(2), "{}", controller.log());
        assert!(controller.log().contains(named), "{}", controller.log());
    }
}

#[test]
fn a_taken_admin_port_stops_the_controller_and_is_named() {
    let s = scenario();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let mut controller =
        s.spawn(
            s.cluster
                .command(BINARY)
                .args(["controller", "--admin-addr", &address]),
        );

    assert!(!controller.exits().success());
    let log = controller.log();
    assert!(log.contains(&address) && log.contains("in use"), "{log}");
}
