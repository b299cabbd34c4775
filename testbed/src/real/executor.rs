//! Runs the real `argoexec` for the pod of a resource step, as a kubelet would.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;

use crate::object::{items, text};
use crate::process::wrap;
use crate::{Process, Scenario, run, strings, tools};

/// `argoexec` writes to fixed paths in /tmp and /dev, so the pod's folder stands in for both.
/// Takes that folder, the program and then its arguments.
const CONTAINER: &str = r#"
set -e
cd "$0"
mkdir dev
touch argoexec dev/null
mount --bind "$1" argoexec
mount --bind /dev/null dev/null
mount --rbind dev /dev
mount --rbind . /tmp
shift
exec /tmp/argoexec "$@""#;

pub(super) struct Executor {
    pub process: Process,
    folder: PathBuf,
}

impl Executor {
    /// `command` is what follows `argoexec` in the main container.
    pub fn start(s: &Scenario, pod: &Value, command: &[&str]) -> Result<Self> {
        let (cluster, name) = (&s.cluster, text(&pod["metadata"]["name"]));
        let folder = cluster.path(s.name(name));
        fs::create_dir(&folder)?;
        let account = text(&pod["spec"]["serviceAccountName"]);
        let kubeconfig = cluster.service_account_kubeconfig(&s.namespace, account);
        let mut flatten = cluster.kubectl();
        flatten.args(["config", "view", "--flatten", "--kubeconfig"]);
        fs::write(folder.join("kubeconfig"), run(flatten.arg(kubeconfig)))?;

        let mut argoexec = tools::command(cluster.real().path("argoexec")?);
        argoexec
            .args(command)
            .envs(variables(pod))
            .env("KUBECONFIG", "/tmp/kubeconfig")
            .env("HOME", "/tmp")
            .env("TMPDIR", "/tmp")
            .env("RESOURCE_STATE_CHECK_INTERVAL", "1s");
        let root = folder.display().to_string();
        let mounted = wrap(
            &["unshare", "--mount", "sh", "-c", CONTAINER, &root],
            &argoexec,
        );
        Ok(Self {
            process: s.spawn(&cluster.relays.isolate(&mounted)?),
            folder,
        })
    }

    pub fn termination_message(&self) -> String {
        fs::read_to_string(self.folder.join("dev/termination-log")).unwrap_or_default()
    }
}

/// The command of a pod's main container, without the wrapper that Workflows puts before it.
pub(super) fn main_command(pod: &Value) -> Vec<&str> {
    let mut containers = items(&pod["spec"]["containers"]).iter();
    let main = containers.find(|container| container["name"] == "main");
    let command = strings(&main.expect("a main container")["command"]);
    let wrapper = command.iter().position(|word| *word == "--");
    command[wrapper.map_or(0, |end| end + 1)..].to_vec()
}

/// The variables of all containers, since the init container has the step's template.
fn variables(pod: &Value) -> impl Iterator<Item = (&str, &str)> {
    ["initContainers", "containers"]
        .into_iter()
        .flat_map(move |list| items(&pod["spec"][list]))
        .flat_map(|container| items(&container["env"]))
        .map(move |variable| {
            let value = match variable["valueFrom"]["fieldRef"]["fieldPath"].as_str() {
                Some(path) => path.split('.').fold(pod, |parent, field| &parent[field]),
                None => &variable["value"],
            };
            (text(&variable["name"]), text(value))
        })
}
