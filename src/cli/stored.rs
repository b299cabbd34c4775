//! Reads and patches a wait that the cluster stores.

use kube::{
    Resource,
    api::{GetParams, Patch, PatchParams},
    core::Request,
};
use serde_json::Value;

use super::{Error, access::Access, connect::Connected, syntax::Name};
use crate::{
    api::{ApplicationWait, ApplicationWaitStatus},
    cache::Failure,
    cluster::{REQUEST_TIMEOUT, within},
    time,
    wait::Wait,
};

const TRIES: u32 = 6;

pub type Sighting = (Wait, ApplicationWaitStatus);

pub struct StoredWait<'a> {
    connected: &'a Connected,
    pub namespace: &'a str,
    pub name: &'a str,
}

impl<'a> StoredWait<'a> {
    pub fn new(connected: &'a Connected, name: &'a Name) -> Self {
        Self {
            connected,
            namespace: name.namespace.as_ref().unwrap_or(&connected.namespace),
            name: &name.name,
        }
    }

    pub async fn read(&self) -> Result<Sighting, Error> {
        let sighting = self
            .send(|url| url.get(self.name, &GetParams::default()))
            .await;
        sighting.map_err(|failure| self.explain("read", &failure))
    }

    /// A CRD that lacks a field refuses it, where it would otherwise drop it.
    pub async fn patch(&self, patch: &Value) -> Result<Sighting, Failure> {
        let params = PatchParams::default().validation_strict();
        self.send(|url| url.patch(self.name, &params, &Patch::Merge(patch)))
            .await
    }

    async fn send(
        &self,
        request: impl Fn(&Request) -> Result<http::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<Sighting, Failure> {
        let url = Request::new(ApplicationWait::url_path(&(), Some(self.namespace)));
        let attempt = async || -> Result<Sighting, Failure> {
            let reply = self.connected.cluster.client().request_text(request(&url)?);
            Ok(Wait::parse(&within(REQUEST_TIMEOUT, reply).await?)?)
        };
        let mut result = attempt().await;
        for failures in 1..TRIES {
            if let Some(busy) = result.as_ref().err().filter(|it| it.code == Some(429)) {
                tokio::time::sleep(time::backoff(failures).max(busy.retry_after())).await;
                result = attempt().await;
            }
        }
        result
    }

    pub fn explain(&self, verb: &str, failure: &Failure) -> Error {
        let Self {
            namespace, name, ..
        } = self;
        match failure.code {
            Some(404) => Error::new(format!(
                "there is no ApplicationWait {name} in namespace {namespace}"
            ))
            .advise("kubectl get applicationwaits --all-namespaces"),
            Some(403) if verb != "read" => Error::new(format!("cannot {verb} {name}: {failure}"))
                .advise("ask for a Role with patch on applicationwaits"),
            _ => Access::new(self.connected.server.clone())
                .explain(&format!("{verb} {name}"), failure),
        }
    }
}
