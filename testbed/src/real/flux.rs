//! Flux's source and kustomize controllers, and a git server for them.

use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result};
use http::{Request, Response};
use http_body_util::Full;
use hyper::body::Bytes;
use serde_json::json;
use tokio::io::AsyncWriteExt;

use super::launch;
use crate::gateway::Gateway;
use crate::isolate::Relays;
use crate::{Cluster, Object, Process, Scenario, tools};

/// One network namespace holds both, since the second fetches from the first. Takes the folder of
/// the artifacts and the two programs.
const BOTH: &str = r#"
setpriv --pdeathsig KILL "$1" --metrics-addr=0 --health-addr=0 \
  --storage-path="$0" --storage-addr=127.0.0.1:9090 --storage-adv-addr=127.0.0.1:9090 &
exec "$2" --metrics-addr=0 --health-addr=0 --requeue-dependency=1s"#;

/// The two controllers, which run until this is dropped.
pub struct Flux {
    _controllers: Process,
    _relays: Relays,
    git: Gateway,
}

impl Flux {
    pub fn start(cluster: &Cluster) -> Result<Self> {
        let real = cluster.real();
        real.install_crds(cluster, "flux")?;
        let repositories = cluster.path("");
        let git = Gateway::start(cluster, move |request| {
            upload_pack(repositories.clone(), request)
        });
        let relays = Relays::start(&cluster.path("flux"), &[&cluster.ports.api, git.port()])?;
        let artifacts = cluster.path("flux/artifacts");
        std::fs::create_dir(&artifacts)?;

        let mut command = cluster.command("sh");
        command.args(["-c", BOTH]).arg(artifacts).args([
            real.path("source-controller")?,
            real.path("kustomize-controller")?,
        ]);
        let signs = ["gitrepository", "kustomization"]
            .map(|name| format!(r#""Starting workers","controller":"{name}""#));
        let command = relays.isolate(&command)?;
        Ok(Self {
            _controllers: launch(cluster, "flux", command, &[&signs[0], &signs[1]])?,
            _relays: relays,
            git,
        })
    }

    /// Creates a GitRepository that follows the scenario's repository closely.
    pub fn source(&self, s: &Scenario, name: &str) -> Object {
        let url = format!("http://{}/{}.git", self.git.port(), s.namespace);
        s.apply(json!({
            "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository",
            "metadata": {"name": name},
            "spec": {"url": url, "ref": {"branch": "main"}, "interval": "2s"},
        }))
    }
}

/// The two requests of git's HTTP protocol that a fetch makes. Flux reads no `file://` URL.
async fn upload_pack(root: PathBuf, request: Request<Bytes>) -> Result<Response<Full<Bytes>>> {
    let name = request
        .uri()
        .path()
        .split('/')
        .nth(1)
        .context("no repository")?;
    let mut git = tools::command("git");
    git.args(["upload-pack", "--stateless-rpc"]);
    let (kind, mut body) = if request.method() == http::Method::GET {
        git.arg("--advertise-refs");
        (
            "advertisement",
            b"001e# service=git-upload-pack\n0000".to_vec(),
        )
    } else {
        ("result", Vec::new())
    };
    git.arg(root.join(name))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut child = tokio::process::Command::from(git).spawn()?;
    child
        .stdin
        .take()
        .context("no input")?
        .write_all(request.body())
        .await?;
    body.extend(child.wait_with_output().await?.stdout);
    let content_type = format!("application/x-git-upload-pack-{kind}");
    let response = Response::builder().header(http::header::CONTENT_TYPE, content_type);
    Ok(response.body(body.into())?)
}
