//! A Helm chart repository on loopback.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::{Cluster, Port, block_on, eventually, run, runtime};

/// Serves until it is dropped.
pub struct ChartRepo {
    cluster: Cluster,
    folder: PathBuf,
    port: Port,
    server: JoinHandle<()>,
    /// Each request that is held back subscribes to this.
    stalled: watch::Sender<bool>,
}

impl ChartRepo {
    pub(crate) fn start(cluster: &Cluster, folder: PathBuf) -> Self {
        let port = Port::claim();
        let listener = block_on(TcpListener::bind(port.address())).expect("a claimed port");
        let stalled = watch::Sender::new(false);
        let (served, gate) = (folder.clone(), stalled.clone());
        let server = runtime().spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serve(stream, served.clone(), gate.clone()));
            }
        });
        Self {
            cluster: cluster.clone(),
            folder,
            port,
            server,
            stalled,
        }
    }

    /// Argo CD caches by URL, and ports are used again, so the path makes it unique.
    pub fn url(&self) -> String {
        let name = self.folder.file_name().unwrap_or_default();
        format!("http://{}/{}", self.port, name.display())
    }

    /// An Application's source for a chart. `version` may be a range.
    pub fn source(&self, chart: &str, version: &str) -> Value {
        json!({"repoURL": self.url(), "chart": chart, "targetRevision": version})
    }

    /// Runs `trigger`, and holds back the request that it causes, and any other, until
    /// [`Self::resume`]. This stops Argo CD in the middle of a comparison.
    #[track_caller]
    pub fn stall(&self, trigger: impl FnOnce()) {
        self.stalled.send_replace(true);
        trigger();
        eventually("a request to the chart repository", || {
            (self.stalled.receiver_count() > 0).then_some(())
        });
    }

    pub fn resume(&self) {
        self.stalled.send_replace(false);
    }

    /// Publishes a version of a chart that has one template.
    pub fn publish(&self, chart: &str, version: &str, template: &str) {
        let source = self.folder.with_extension("source").join(chart);
        let metadata = format!("apiVersion: v2\nname: {chart}\nversion: {version}\n");
        fs::create_dir_all(source.join("templates"))
            .and_then(|()| fs::write(source.join("Chart.yaml"), metadata))
            .and_then(|()| fs::write(source.join("templates/all.yaml"), template))
            .expect("a writable scratch folder");
        let helm = || self.cluster.helm();
        run(helm()
            .arg("package")
            .arg(source)
            .arg("-d")
            .arg(&self.folder));
        run(helm().args(["repo", "index"]).arg(&self.folder));
    }
}

impl Drop for ChartRepo {
    fn drop(&mut self) {
        self.resume();
        self.server.abort();
    }
}

async fn serve(
    mut stream: TcpStream,
    folder: PathBuf,
    gate: watch::Sender<bool>,
) -> io::Result<()> {
    let mut lines = BufReader::new(&mut stream).lines();
    let request = lines.next_line().await?.unwrap_or_default();
    while lines
        .next_line()
        .await?
        .is_some_and(|line| !line.is_empty())
    {}

    gate.subscribe().wait_for(|stalled| !stalled).await.ok();

    let path = Path::new(request.split(' ').nth(1).unwrap_or_default());
    let file = folder.join(path.file_name().unwrap_or_default());
    let (status, body) = match tokio::fs::read(file).await {
        Ok(body) => ("200 OK", body),
        Err(_) => ("404 Not Found", Vec::new()),
    };
    let head = format!(
        "HTTP/1.0 {status}\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    stream.write_all(&[head.into_bytes(), body].concat()).await
}
