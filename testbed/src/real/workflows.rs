//! The Argo Workflows controller, and the kubelet of a Workflow's pods.

use std::collections::BTreeMap;

use anyhow::Result;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::executor::{Executor, main_command};
use super::launch;
use crate::kubelet::now;
use crate::manifests::merged;
use crate::object::{items, text};
use crate::scenario::next_number;
use crate::{Cluster, Evictor, Kind, Object, Outcome, Process, Scenario, eventually};

const WORKFLOW_LABEL: &str = "workflows.argoproj.io/workflow";

fn start_controller(cluster: &Cluster) -> Result<Process> {
    let real = cluster.real();
    real.install_crds(cluster, "workflows")?;
    cluster.apply(&json!({
        "apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {"name": "workflow-controller-configmap", "namespace": "default"},
    }));
    let mut command = cluster.command(real.path("workflow-controller")?);
    command
        .args(["--executor-image=argoexec", "--qps=200", "--burst=400"])
        .env("LEADER_ELECTION_DISABLE", "true")
        .env("DEFAULT_REQUEUE_TIME", "1s");
    let command = cluster.relays.isolate(&command)?;
    launch(
        cluster,
        "workflow-controller",
        command,
        &["starting leading"],
    )
}

/// A Workflow on the real controller. Its pods run only during [`Self::finishes`].
pub struct Submitted<'a> {
    pub object: Object,
    scenario: &'a Scenario,
    evictor: Evictor,
}

impl<'a> Submitted<'a> {
    pub(crate) fn new(
        scenario: &'a Scenario,
        manifest: Value,
        library: Value,
        evictor: Evictor,
    ) -> Self {
        let cluster = &scenario.cluster;
        let start = || start_controller(cluster).expect("the Workflows controller");
        cluster.real().workflows.get_or_init(start);
        scenario.apply(library);
        let prefix = text(&manifest["metadata"]["generateName"]);
        let name = json!({"metadata": {"name": format!("{prefix}{}", next_number())}});
        Self {
            object: scenario.apply(merged(manifest, name)),
            scenario,
            evictor,
        }
    }

    /// Runs its pods until it ends. `containers` takes the command of a step that is no resource
    /// step, and says whether it succeeds.
    #[track_caller]
    pub fn finishes(&self, mut containers: impl FnMut(&[&str]) -> bool) -> Outcome {
        let mut executors = BTreeMap::new();
        loop {
            // Each pod has the full patience.
            let ended = eventually(&format!("a step of {} to end", self.object), || {
                let workflow = self.object.get();
                if workflow["status"]["finishedAt"].is_string() {
                    return Some(Some(workflow));
                }
                let mut pods = self.open_pods().into_iter();
                pods.any(|pod| self.tend(&pod, &workflow, &mut executors, &mut containers))
                    .then_some(None)
            });
            if let Some(workflow) = ended {
                return outcome(&workflow["status"]);
            }
        }
    }

    fn open_pods(&self) -> Vec<Value> {
        let mut pods = self.scenario.list(Kind::POD);
        pods.retain(|pod| {
            pod["metadata"]["labels"][WORKFLOW_LABEL] == self.object.name
                && matches!(text(&pod["status"]["phase"]), "Pending" | "Running")
        });
        pods
    }

    /// Starts, stops or ends a pod, as is due. Says whether it ended.
    fn tend(
        &self,
        pod: &Value,
        workflow: &Value,
        executors: &mut BTreeMap<String, Executor>,
        containers: &mut impl FnMut(&[&str]) -> bool,
    ) -> bool {
        let (name, command) = (text(&pod["metadata"]["name"]), main_command(pod));
        let ["argoexec", command @ ..] = &command[..] else {
            let code = i32::from(!containers(&command));
            self.report_no_outputs(pod);
            self.end(pod, code, "");
            return true;
        };
        let executor = executors.entry(name.to_owned()).or_insert_with(|| {
            self.report(pod, "Running", |_| json!({"running": {"startedAt": now()}}));
            Executor::start(self.scenario, pod, command).expect("argoexec")
        });
        // The kubelet sends this signal when the controller gives up on a step, and to evict a pod.
        let is_given_up = workflow["status"]["nodes"][node_id(pod)]["phase"] == "Failed";
        if is_given_up || (pod.to_string().contains("status.phase") && self.evictor.is_due()) {
            executor.process.signal(Signal::TERM);
        }
        let Some(status) = executor.process.exit_status() else {
            return false;
        };
        let message = executor.termination_message();
        self.end(pod, status.code().unwrap_or(143), &message);
        true
    }

    /// What the sidecar of a container step writes when the step has no outputs.
    fn report_no_outputs(&self, pod: &Value) {
        self.scenario.apply(json!({
            "apiVersion": "argoproj.io/v1alpha1", "kind": "WorkflowTaskResult",
            "metadata": {
                "name": node_id(pod),
                "labels": {
                    WORKFLOW_LABEL: self.object.name,
                    "workflows.argoproj.io/report-outputs-completed": "true",
                },
            },
        }));
    }

    fn end(&self, pod: &Value, code: i32, message: &str) {
        let phase = if code == 0 { "Succeeded" } else { "Failed" };
        self.report(pod, phase, |container| {
            let code = if container == "main" { code } else { 0 };
            json!({"terminated": {"exitCode": code, "message": message, "finishedAt": now()}})
        });
    }

    fn report(&self, pod: &Value, phase: &str, state: impl Fn(&str) -> Value) {
        let status = |container: &Value| {
            json!({
                "name": container["name"], "image": container["image"], "imageID": "",
                "ready": false, "restartCount": 0, "state": state(text(&container["name"])),
            })
        };
        let statuses: Value = items(&pod["spec"]["containers"])
            .iter()
            .map(status)
            .collect();
        let pod = self
            .scenario
            .object(Kind::POD, text(&pod["metadata"]["name"]));
        pod.patch_status(json!({"phase": phase, "containerStatuses": statuses}));
    }
}

fn node_id(pod: &Value) -> &str {
    text(&pod["metadata"]["annotations"]["workflows.argoproj.io/node-id"])
}

fn outcome(status: &Value) -> Outcome {
    let nodes = status["nodes"].as_object().into_iter().flatten();
    let mut nodes: Vec<_> = nodes.map(|(_, node)| node).collect();
    nodes.sort_by_key(|node| text(&node["startedAt"]));
    let mut outcome = Outcome {
        succeeded: status["phase"] == "Succeeded",
        message: text(&status["message"]).to_owned(),
        ..Outcome::default()
    };
    let is_wait =
        |node: &Value| node["type"] == "Steps" && node["templateRef"]["template"] == "wait";
    let waits = nodes.iter().filter(|node| is_wait(node));
    let insides = Vec::from_iter(waits.map(|node| format!("{}[", text(&node["name"]))));
    for node in nodes {
        let is_inside = insides.iter().any(|it| text(&node["name"]).starts_with(it));
        let name = text(&node["displayName"]);
        if is_wait(node) || (node["type"] == "Pod" && !is_inside) {
            let step = format!("{name}: {}", text(&node["phase"]));
            outcome.steps.push(step);
        }
        for parameter in items(&node["outputs"]["parameters"]) {
            if let Some(value) = parameter["value"].as_str() {
                let key = format!("{name}.{}", text(&parameter["name"]));
                outcome.outputs.insert(key, value.to_owned());
            }
        }
    }
    outcome
}
