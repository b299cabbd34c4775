//! argo-wait installed from its chart, with this process as the kubelet of its pods.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::manifests::{self, merged};
use crate::object::text;
use crate::{Cluster, ControllerBuilder, Kind, run};

/// The name of every release, and so of its Deployment, service account and Lease.
const NAME: &str = "argo-wait";

/// A path in argo-wait's source tree.
pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

/// One Helm release of `charts/argo-wait`.
pub struct Release {
    cluster: Cluster,
    pub namespace: String,
}

impl Release {
    /// A handle on the release in `namespace`, which need not be installed.
    pub fn new(cluster: &Cluster, namespace: &str) -> Self {
        Self {
            cluster: cluster.clone(),
            namespace: namespace.to_owned(),
        }
    }

    /// Installs or upgrades it.
    #[track_caller]
    pub fn install(self, values: Value) -> Self {
        self.cluster.apply(&manifests::namespace(&self.namespace));
        run(&mut self.install_command(&source("charts/argo-wait"), values));
        self
    }

    /// As [`Self::install`], on a cluster that has the CRD already.
    #[track_caller]
    pub fn install_without_crd(self, values: Value) -> Self {
        self.install(merged(json!({"crds": {"install": false}}), values))
    }

    pub fn install_command(&self, chart: &Path, values: Value) -> Command {
        let file = self.cluster.path(format!("{}.values.json", self.namespace));
        fs::write(&file, values.to_string()).expect("a writable scratch folder");
        let mut helm = self.helm(&["upgrade", "--install"]);
        helm.arg(chart).arg("--values").arg(file);
        helm
    }

    /// A Helm command that takes the release's name, such as `get manifest`.
    pub fn helm(&self, command: &[&str]) -> Command {
        let mut helm = self.cluster.helm();
        helm.args(["--namespace", &self.namespace])
            .args(command)
            .arg(NAME);
        helm
    }

    /// The pod template of its Deployment.
    #[track_caller]
    pub fn pod(&self) -> Value {
        let deployment = self.cluster.object(Kind::DEPLOYMENT, &self.namespace, NAME);
        deployment.get()["spec"]["template"].take()
    }

    /// A kubeconfig with the rights of its pods.
    #[track_caller]
    pub fn kubeconfig(&self) -> PathBuf {
        let pod = self.pod();
        let account = text(&pod["spec"]["serviceAccountName"]);
        self.cluster
            .service_account_kubeconfig(&self.namespace, account)
    }

    /// One of its pods: the Deployment's arguments and service account, but a loopback admin port.
    #[track_caller]
    pub fn controller(&self, binary: impl AsRef<Path>) -> ControllerBuilder {
        let pod = self.pod();
        let args = strings(&pod["spec"]["containers"][0]["args"]);
        let (command, flags) = args.split_first().expect("a container with arguments");
        assert_eq!(*command, "controller");
        ControllerBuilder::new(&self.cluster, binary)
            .args(
                flags
                    .iter()
                    .filter(|flag| !flag.starts_with("--admin-addr=")),
            )
            .kubeconfig(self.kubeconfig())
    }
}

/// The strings of a JSON list.
pub fn strings(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().map(text).collect()
}
