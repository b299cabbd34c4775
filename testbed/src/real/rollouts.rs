//! The Argo Rollouts controller, and Kubernetes' ReplicaSet controller beneath it.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::{RealControllers, launch};
use crate::{Cluster, Process};

const NAME: &str = "rollouts-controller";

pub(crate) struct Rollouts {
    controller: Mutex<Process>,
    log: Mutex<Log>,
    _replica_sets: Process,
}

/// The controller's log, which is the only sign of a reconcile that wrote nothing.
struct Log {
    file: BufReader<File>,
    line: String,
    reconciled: HashSet<String>,
}

/// While this lives, the Rollouts controller answers nothing.
pub struct Frozen<'a>(MutexGuard<'a, Process>);

impl Rollouts {
    pub(super) fn start(cluster: &Cluster, real: &RealControllers) -> Result<Self> {
        real.install_crds(cluster, "rollouts")?;
        let mut manager = cluster.tool("kube-controller-manager");
        manager
            .args(["--controllers=replicaset", "--secure-port=0"])
            .args(["--leader-elect=false", "--kube-api-qps=200", "--kubeconfig"])
            .arg(cluster.kubeconfig());
        let _replica_sets = launch(cluster, "replicasets", manager, &["Starting controller"])?;

        let mut command = cluster.command(real.path(NAME)?);
        command
            .args(["--leader-elect=false", "--qps=200", "--burst=400"])
            .env("POD_NAMESPACE", "default")
            .current_dir(cluster.path(""));
        let command = cluster.relays.isolate(&command)?;
        let controller = launch(cluster, NAME, command, &["Started rollout workers"])?;
        let log = Log {
            file: BufReader::new(File::open(cluster.logs().join(format!("{NAME}.log")))?),
            line: String::new(),
            reconciled: HashSet::new(),
        };
        Ok(Self {
            controller: Mutex::new(controller),
            log: Mutex::new(log),
            _replica_sets,
        })
    }

    /// Whether it has finished a reconcile of the Rollout that has this resourceVersion.
    pub fn has_reconciled(&self, version: &str) -> bool {
        let mut log = self.log.lock().expect("no panic under this lock");
        log.catch_up();
        log.reconciled.contains(version)
    }

    pub fn freeze(&self) -> Frozen<'_> {
        // A test that fails while it holds the controller still thaws it.
        let lock = self.controller.lock();
        let mut controller = lock.unwrap_or_else(PoisonError::into_inner);
        controller.freeze();
        Frozen(controller)
    }
}

impl Log {
    fn catch_up(&mut self) {
        loop {
            self.file.read_line(&mut self.line).expect("a readable log");
            if !self.line.ends_with('\n') {
                return;
            }
            if self.line.contains("Reconciliation completed") {
                let mut fields = self.line.split_whitespace();
                let version = fields.find_map(|field| field.strip_prefix("resourceVersion="));
                self.reconciled.extend(version.map(str::to_owned));
            }
            self.line.clear();
        }
    }
}

impl Drop for Frozen<'_> {
    fn drop(&mut self) {
        self.0.thaw();
    }
}

impl Cluster {
    /// Stops the real Rollouts controller, for all scenarios, so keep it brief.
    pub fn freeze_rollouts(&self) -> Frozen<'_> {
        self.real().rollouts().freeze()
    }
}
