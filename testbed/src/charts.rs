//! A Helm chart repository on loopback.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

use crate::{Cluster, Port, block_on, run, runtime};

/// Serves until it is dropped.
pub struct ChartRepo {
    cluster: Cluster,
    folder: PathBuf,
    port: Port,
    server: JoinHandle<()>,
}

impl ChartRepo {
    pub(crate) fn start(cluster: &Cluster, folder: PathBuf) -> Self {
        let port = Port::claim();
        let listener = block_on(TcpListener::bind(port.address())).expect("a claimed port");
        let served = folder.clone();
        let server = runtime().spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serve(stream, served.clone()));
            }
        });
        Self {
            cluster: cluster.clone(),
            folder,
            port,
            server,
        }
    }

    /// Argo CD caches by URL, and ports are used again, so the path makes it unique.
    pub fn url(&self) -> String {
        let name = self.folder.file_name().unwrap_or_default();
        format!("http://{}/{}", self.port, name.display())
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
        self.server.abort();
    }
}

async fn serve(mut stream: TcpStream, folder: PathBuf) -> io::Result<()> {
    let mut lines = BufReader::new(&mut stream).lines();
    let request = lines.next_line().await?.unwrap_or_default();
    while lines
        .next_line()
        .await?
        .is_some_and(|line| !line.is_empty())
    {}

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
