//! `try`, with each line that it prints run as it is.

use std::path::Path;

use testbed::{Cluster, Kind, Options, Scenario, eventually, json};

use super::{Cli, start, start_as};
use crate::fixtures::{deployed, unsynced_app};
use crate::install::rights;
use crate::{BINARY, scenario};

/// The lines that are meant to be pasted.
fn lines(cli: &Cli) -> Vec<String> {
    let log = cli.process.log();
    let indented = log.lines().filter_map(|line| line.strip_prefix("  "));
    indented.map(String::from).collect()
}

/// Runs a line as the administrator, and gives its standard output.
fn paste(s: &Scenario, line: &str) -> String {
    let kubectl = s.cluster.kubectl();
    let line = line.replace("argo-wait ", &format!("{BINARY:?} ")).replace(
        "kubectl ",
        &format!("{:?} ", Path::new(kubectl.get_program())),
    );
    testbed::run(s.cluster.command("sh").args(["-ec", &line]))
}

fn becomes_enough(s: &Scenario, kubeconfig: &Path, line: &str) {
    eventually("the mended cluster to pass the check", || {
        let mut cli = start_as(s, kubeconfig, &format!("{line} --check"));
        (cli.process.exits().success() && lines(&cli).is_empty()).then_some(())
    });
}

#[test]
fn an_empty_cluster_is_told_all_that_it_lacks() {
    let options = Options {
        crds: Vec::new(),
        ..Options::api_server_only()
    };
    let cluster = Cluster::start(options).expect("a cluster");
    let s = Scenario::new(&cluster);

    let mut cli = start(&s, "try -n new");
    cli.exits(2)
        .says("Missing: the ApplicationWait CRD")
        .says("Missing: the namespace new")
        .says("Missing: Argo CD");
    // The last one would fetch Argo CD.
    for line in &lines(&cli)[..2] {
        paste(&s, line);
    }
    for kind in [Kind::APPLICATION, Kind::APP_PROJECT] {
        cluster.install_crd(kind);
    }
    s.apply(json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": {"name": "default"}}));
    let line = format!("try -n new --argocd-namespace {}", s.namespace);
    start(&s, "try -n new").exits(2).says(&line);
    becomes_enough(&s, &cluster.kubeconfig(), &line);

    let field = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/retries";
    let patch = json!([{"op": "remove", "path": field}]);
    paste(
        &s,
        &format!("kubectl patch crd applicationwaits.argo-wait.dev --type json -p '{patch}'"),
    );
    let mut cli = start(&s, &line);
    cli.exits(2).says("an older one");
    paste(&s, &lines(&cli)[0]);
    becomes_enough(&s, &cluster.kubeconfig(), &line);
}

#[test]
fn the_printed_roles_are_the_charts_and_let_a_wait_sync() {
    let s = scenario();
    let release = s.own_release(json!({"watchNamespaces": [s.namespace], "leaderElection": {"enabled": false}, "replicaCount": 1}));
    paste(
        &s,
        &format!(
            "kubectl scale deployment --all --replicas 0 -n {}",
            s.namespace
        ),
    );
    let user = s.service_account("dev");
    let line = format!("try -n {}", s.namespace);
    let mut cli = start_as(&s, &user, &line);
    cli.exits(2)
        .says("Missing: the right to list applicationwaits");

    paste(&s, &lines(&cli)[0]);
    becomes_enough(&s, &user, &line);
    for namespace in [s.namespace.as_str(), "argocd"] {
        let of = |kubeconfig: &Path| rights(&s.cluster, kubeconfig, namespace);
        assert_eq!(of(&user), of(&release.kubeconfig()));
    }

    // The release claims this scenario's waits and has no process, so only `try` serves them.
    let app = unsynced_app(&s, "web");
    let mut controller = start_as(&s, &user, &line);
    s.wait(json!({"apps": [{"name": app, "sync": {}}]}))
        .succeeds();
    assert_eq!(deployed(&s, "web").as_deref(), Some("v1"));
    // What a trial wrote is no sign of an installed controller.
    start_as(&s, &user, &format!("{line} --check")).exits(0);
    for line in lines(controller.says("allow-read-from")) {
        paste(&s, &line.replace("NAME", &app.name));
    }
    let allowed = &app.get()["metadata"]["annotations"]["argo-wait.dev/allow-read-from"];
    assert_eq!(*allowed, s.namespace);
    controller.interrupt().exits(0);
}

#[test]
fn a_namespace_that_an_installed_controller_serves_is_refused() {
    let cluster = Cluster::start(Options::api_server_only()).expect("a cluster");
    let (s, other) = (Scenario::new(&cluster), Scenario::new(&cluster));
    paste(&s, "argo-wait crd | kubectl apply --server-side -f -");
    let refusal = format!("an installed controller serves namespace {}", s.namespace);
    let line = format!("try -n {} --argocd-namespace {0}", s.namespace);
    let check = format!("{line} --check");

    let _release = other.own_release(json!({"watchNamespaces": [s.namespace]}));
    start(&s, &line)
        .exits(2)
        .says(&refusal)
        .says(&format!("the Deployment {}/", other.namespace));
    let unserved = format!("try -n {} --argocd-namespace {0} --check", other.namespace);
    eventually("a namespace that it does not serve to pass", || {
        start(&other, &unserved)
            .process
            .exits()
            .success()
            .then_some(())
    });

    // A tenant can tell only by a wait that the controller has written.
    let tenant = s.service_account("dev");
    let verbs = ["list", "watch", "update"];
    let resources = ["applicationwaits", "applicationwaits/status"];
    s.grant(
        "dev",
        json!([{"apiGroups": ["argo-wait.dev"], "resources": resources, "verbs": verbs}]),
    );
    eventually("the tenant's rights", || {
        start_as(&s, &tenant, &check)
            .process
            .exits()
            .success()
            .then_some(())
    });
    let wait = s.wait(json!({"apps": [{"name": "web"}]}));
    wait.patch_status(json!({"shard": "argo-wait/argo-wait"}));
    start_as(&s, &tenant, &line)
        .exits(2)
        .says(&refusal)
        .says("argo-wait/argo-wait wrote the status");

    // Whoever may read the Lease sees that the controller has gone.
    paste(
        &s,
        &format!("kubectl delete deployment --all -n {}", other.namespace),
    );
    start(&s, &check).exits(0);
}
