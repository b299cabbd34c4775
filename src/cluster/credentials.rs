//! Runs a credential plugin again when the API server rejects what it gave, as kubectl does.
//!
//! kube runs it again only for a token that says when it expires, and never for a certificate.

use std::sync::Arc;

use http::{Request, Response, StatusCode};
use kube::{Client, Config, client::Body};
use tokio::sync::Mutex;

use super::client;

pub(super) struct Credentials {
    config: Config,
    client: Arc<Mutex<Arc<Client>>>,
}

impl Credentials {
    pub fn new(config: Config) -> kube::Result<Self> {
        let client = Arc::new(client::with_credentials(config.clone())?);
        Ok(Self {
            config,
            client: Arc::new(Mutex::new(client)),
        })
    }

    /// A request that got a 401 had no effect, so even a sync can be sent once more.
    pub async fn send(&self, request: Request<Body>) -> kube::Result<Response<Body>> {
        let client = Arc::clone(&*self.client.lock().await);
        if self.config.auth_info.exec.is_none() {
            return client.send(request).await;
        }
        let (head, body) = request.into_parts();
        let request = Request::from_parts(head, body.collect_bytes().await?);
        let reply = client.send(request.clone().map(Body::from)).await?;
        if reply.status() != StatusCode::UNAUTHORIZED {
            return Ok(reply);
        }
        let renewed = self.renew(client).await?;
        renewed.send(request.map(Body::from)).await
    }

    /// Requests that were rejected together share one run of the plugin. That run keeps the lock
    /// even if its request times out, since a person may be logging in.
    async fn renew(&self, rejected: Arc<Client>) -> kube::Result<Arc<Client>> {
        let mut current = Arc::clone(&self.client).lock_owned().await;
        let config = self.config.clone();
        let renewal = tokio::task::spawn_blocking(move || {
            if Arc::ptr_eq(&current, &rejected) {
                *current = Arc::new(client::with_credentials(config)?);
            }
            Ok(Arc::clone(&current))
        });
        (renewal.await).map_err(|died| kube::Error::Service(died.into()))?
    }
}
