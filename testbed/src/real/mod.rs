//! The real Argo Rollouts, Argo Workflows and Flux controllers, from a folder that the user fills.
//!
//! Each binds ports on every interface, so each runs in a network namespace of its own.

mod executor;
mod flux;
mod rollouts;
mod workflows;

use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};

use crate::cluster::is_established;
use crate::{Cluster, Kind, Process, run};
pub use flux::Flux;
pub use rollouts::Frozen;
pub(crate) use rollouts::Rollouts;
pub use workflows::Submitted;

const SETTING: &str = "TESTBED_CONTROLLERS";
const CRD: Kind = Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition");

/// The folder of the programs, and the controllers that run from it on one cluster.
pub struct RealControllers {
    folder: PathBuf,
    rollouts: OnceLock<Rollouts>,
    workflows: OnceLock<Process>,
}

impl RealControllers {
    /// From the folder that `TESTBED_CONTROLLERS` names.
    pub fn find() -> Result<Self> {
        let folder = std::env::var_os(SETTING).with_context(|| {
            format!(
                "set {SETTING} to the folder of the real controllers and their CRDs; \
                 docs/contributing.md lists what it holds"
            )
        })?;
        let folder = std::fs::canonicalize(&folder)
            .with_context(|| format!("{SETTING} names {}", folder.display()))?;
        Ok(Self {
            folder,
            rollouts: OnceLock::new(),
            workflows: OnceLock::new(),
        })
    }

    /// From now on these run the cluster's Rollouts and Workflows, which are otherwise played.
    pub fn take_over(self, cluster: &Cluster) -> Result<()> {
        let rollouts = Rollouts::start(cluster, &self)?;
        self.rollouts.get_or_init(|| rollouts);
        cluster.real.get_or_init(|| self);
        Ok(())
    }

    pub(crate) fn rollouts(&self) -> &Rollouts {
        self.rollouts.get().expect("started by take_over")
    }

    pub(crate) fn path(&self, name: &str) -> Result<PathBuf> {
        let path = self.folder.join(name);
        ensure!(path.exists(), "{SETTING} lacks {}", path.display());
        Ok(path)
    }

    fn install_crds(&self, cluster: &Cluster, project: &str) -> Result<()> {
        let folder = self.path(&format!("crds/{project}"))?;
        let apply = ["apply", "--server-side", "--output=name", "--filename"];
        for line in run(cluster.kubectl().args(apply).arg(folder)).lines() {
            let (_, name) = line.split_once('/').context("the name of a CRD")?;
            is_established(&cluster.object(CRD, "", name));
        }
        Ok(())
    }
}

impl Cluster {
    #[track_caller]
    pub(crate) fn real(&self) -> &RealControllers {
        let real = self.real.get();
        real.expect("a cluster that RealControllers have taken over")
    }
}

/// Starts a program, and waits until its log has all of `signs`.
fn launch(cluster: &Cluster, name: &str, command: Command, signs: &[&str]) -> Result<Process> {
    let mut process = Process::spawn(&command, &cluster.logs().join(format!("{name}.log")))?;
    process
        .await_ready(|process| {
            let log = process.log();
            signs.iter().all(|sign| log.contains(sign))
        })
        .with_context(|| format!("{name} did not start"))?;
    Ok(process)
}
