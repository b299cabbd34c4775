//! Argo CD's API server, which only the `argocd` command needs.

use std::process::Command;

use testbed::{Component, Port, Process, eventually, http_get};

use crate::rig::Rig;

pub struct Server {
    _process: Process,
    port: Port,
    _metrics: Port,
}

impl Server {
    pub fn start(rig: &Rig) -> Self {
        let (cluster, port, metrics) = (&rig.cluster, Port::claim(), Port::claim());
        let assets = cluster.path("assets");
        std::fs::create_dir(&assets).unwrap();
        let flags = format!(
            "--address=127.0.0.1 --port={} --metrics-address=127.0.0.1 --metrics-port={}
             --insecure --disable-auth --redis={} --repo-server={} --repo-server-plaintext",
            port.number,
            metrics.number,
            cluster.address(Component::Redis),
            cluster.address(Component::RepoServer),
        );
        let mut command = cluster.argocd_command("argocd-server").unwrap();
        command
            .args(flags.split_whitespace())
            .arg("--staticassets")
            .arg(assets);
        let process = Process::spawn(&command, &cluster.logs().join("argocd-server.log")).unwrap();
        eventually("argocd-server", || {
            http_get(&port, "/healthz")
                .ok()
                .filter(|(code, _)| *code == 200)
        });
        Self {
            _process: process,
            port,
            _metrics: metrics,
        }
    }

    pub fn argocd(&self, rig: &Rig) -> Command {
        let mut command = rig.cluster.tool("argocd");
        command.args(["--plaintext", "--server", &self.port.to_string()]);
        command
    }

    pub fn wait(&self, rig: &Rig, app: &str) -> Command {
        let mut command = self.argocd(rig);
        command.args(["app", "wait", app, "--sync", "--health"]);
        command
    }
}
