//! Clusters that have only one of Argo CD and Argo Rollouts.

use testbed::manifests::blue_green;
use testbed::{ArgoCd, Kind, Options, json};

use crate::fixtures::{OwnCluster, running_app};

#[test]
fn rollouts_need_no_argo_cd_and_their_crd_may_come_later() {
    let OwnCluster { s, .. } = &OwnCluster::start(Options {
        crds: Vec::new(),
        ..Options::api_server_only()
    });
    let wait = |grace| s.wait(json!({"failureGracePeriod": grace, "rollouts": [{"name": "web"}]}));
    let (strict, patient) = (wait("0s"), wait("1h"));
    strict.fails("NotInstalled").mentions("Argo Rollouts");
    patient.blocks_on("NotInstalled");

    s.cluster.install_crd(Kind::ROLLOUT);
    patient.blocks_on("NotFound");
    s.apply(blue_green("web", "v1"));
    s.rollout("web").settles();

    patient.succeeds();
}

#[test]
fn apps_need_no_argo_rollouts() {
    let OwnCluster { s, .. } = &OwnCluster::start(Options {
        argocd: Some(ArgoCd::lean()),
        crds: vec![Kind::APPLICATION, Kind::APP_PROJECT],
        ..Options::api_server_only()
    });
    let (app, _) = running_app(s);

    s.wait(json!({"apps": [{"name": app}]})).succeeds();
}
