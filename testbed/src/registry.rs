//! An OCI registry on loopback, with one repository that can only be pulled.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::Result;
use http::{Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::body::Bytes;
use serde_json::{Value, json};

use crate::gateway::Gateway;
use crate::{ARGOCD_NAMESPACE, Cluster, Repo, Scenario, run};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const CONFIG: &str = "application/vnd.oci.image.config.v1+json";
const LAYER: &str = "application/vnd.oci.image.layer.v1.tar+gzip";

/// Serves until it is dropped.
pub struct Registry {
    cluster: Cluster,
    name: String,
    /// Where artifacts are put together.
    staging: Repo,
    blobs: Blobs,
    server: Gateway,
}

/// By digest, and manifests by tag too.
#[derive(Clone, Default)]
struct Blobs(Arc<Mutex<BTreeMap<String, Blob>>>);

#[derive(Clone)]
struct Blob {
    media_type: &'static str,
    digest: String,
    content: Bytes,
}

impl Registry {
    /// Starts it, and tells Argo CD that it speaks plain HTTP.
    pub(crate) fn start(scenario: &Scenario) -> Self {
        let blobs = Blobs::default();
        let served = blobs.clone();
        let answer = move |request| std::future::ready(served.answer(&request));
        let registry = Self {
            cluster: scenario.cluster.clone(),
            name: scenario.name("artifacts"),
            staging: scenario.another_repo("artifacts"),
            blobs,
            server: Gateway::start(&scenario.cluster, answer),
        };
        scenario.apply(json!({
            "apiVersion": "v1", "kind": "Secret",
            "metadata": {
                "name": registry.name, "namespace": ARGOCD_NAMESPACE,
                "labels": {"argocd.argoproj.io/secret-type": "repository"},
            },
            "stringData": {"url": registry.url(), "type": "oci", "insecureOCIForceHttp": "true"},
        }));
        registry
    }

    pub fn url(&self) -> String {
        format!("oci://{}/{}", self.server.port, self.name)
    }

    /// An Application's source for a tag or a digest.
    pub fn source(&self, reference: &str) -> Value {
        json!({"repoURL": self.url(), "path": "app", "targetRevision": reference})
    }

    /// Points `tag` at a new artifact of these manifests, and gives its digest. Argo CD is not told.
    pub fn push(&self, tag: &str, manifests: &[Value]) -> String {
        self.staging.push("app", manifests);
        let archive = self.file("tar.gz");
        let output = format!("--output={}", archive.display());
        self.staging.git(&["archive", &output, "HEAD^{tree}"]);
        let layer = fs::read(archive).expect("the archive");
        let manifest = json!({
            "schemaVersion": 2, "mediaType": MANIFEST,
            "config": self.store(CONFIG, "{}".into()).descriptor(),
            "layers": [self.store(LAYER, layer.into()).descriptor()],
        });
        let manifest = self.store(MANIFEST, manifest.to_string().into());
        self.blobs.lock().insert(tag.into(), manifest.clone());
        manifest.digest
    }

    fn store(&self, media_type: &'static str, content: Bytes) -> Blob {
        let file = self.file("blob");
        fs::write(&file, &content).expect("a writable scratch folder");
        let mut openssl = self.cluster.tool("openssl");
        let sum = run(openssl.args(["dgst", "-sha256", "-r"]).arg(file));
        let blob = Blob {
            media_type,
            digest: format!("sha256:{}", &sum[..64]),
            content,
        };
        self.blobs.lock().insert(blob.digest.clone(), blob.clone());
        blob
    }

    fn file(&self, extension: &str) -> PathBuf {
        self.cluster.path(format!("{}.{extension}", self.name))
    }
}

impl Blob {
    fn descriptor(&self) -> Value {
        json!({"mediaType": self.media_type, "digest": self.digest, "size": self.content.len()})
    }
}

impl Blobs {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, Blob>> {
        self.0.lock().expect("no panic under this lock")
    }

    /// Answers `/v2/NAME/manifests/REFERENCE` and `/v2/NAME/blobs/DIGEST`.
    fn answer(&self, request: &Request<Bytes>) -> Result<Response<Full<Bytes>>> {
        let reference = request.uri().path().rsplit('/').next().unwrap_or_default();
        let response = Response::builder();
        Ok(match self.lock().get(reference) {
            Some(blob) => response
                .header(header::CONTENT_TYPE, blob.media_type)
                .header(header::CONTENT_LENGTH, blob.content.len())
                .header("Docker-Content-Digest", &blob.digest)
                .body(blob.content.clone().into())?,
            None => response
                .status(StatusCode::NOT_FOUND)
                .body(Full::default())?,
        })
    }
}
