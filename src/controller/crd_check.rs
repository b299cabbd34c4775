//! Keeps the controller from working on a CRD that lacks some of its fields.
//!
//! The API server prunes such fields from what it serves, so a wait would be judged by a part of
//! its spec, and a write would lose the rest for good. The schema is read from the OpenAPI
//! document, which every account may read. Reading the CRD would take a cluster-wide right.

use std::{pin::pin, time::Duration};

use futures::{FutureExt, future::LocalBoxFuture};
use http::{
    HeaderValue, Request, StatusCode,
    header::{ETAG, IF_NONE_MATCH},
};
use kube::{Client, client::Body};
use serde_json::Value;
use tokio::time::sleep;
use tracing::debug;

use super::readiness::{CRD, Readiness};
use crate::{
    api,
    cache::Failure,
    cluster::{REQUEST_TIMEOUT, hold_off, within},
};

const DOCUMENT: &str = "/openapi/v3/apis/argo-wait.dev/v1alpha1";
const SCHEMA: &str = "/components/schemas/dev.argo-wait.v1alpha1.ApplicationWait";
const INSTALL: &str = "run `argo-wait crd | kubectl apply --server-side -f -`";
/// The document cannot be watched. While it is unchanged, the answer is an empty 304.
const INTERVAL: Duration = Duration::from_secs(2);

/// Completes when the work must end.
pub type End<'a> = LocalBoxFuture<'a, ()>;

#[derive(Clone)]
enum Crd {
    Absent,
    Lacks(String),
    Current,
}

pub struct CrdCheck<'a> {
    client: Client,
    readiness: &'a Readiness,
    /// The tag of the last document, and what that said.
    last: Option<(HeaderValue, Crd)>,
}

impl<'a> CrdCheck<'a> {
    pub fn new(client: Client, readiness: &'a Readiness) -> Self {
        readiness.set_pending(CRD.into(), "not read yet");
        Self {
            client,
            readiness,
            last: None,
        }
    }

    /// Runs `work` whenever the CRD has all fields, until `stop` completes.
    ///
    /// It starts afresh each time. Mending the CRD changes no wait's version, so work that was only
    /// paused would keep the pruned waits that it had read.
    pub async fn while_current<E>(
        mut self,
        mut work: impl AsyncFnMut(End<'_>) -> Result<(), E>,
        stop: impl Future<Output = ()>,
    ) -> Result<(), E> {
        let mut stop = pin!(stop);
        let mut has_stopped = false;
        while !has_stopped {
            tokio::select! {
                () = &mut stop => break,
                () = self.becomes_current() => {}
            }
            let end = async {
                tokio::select! {
                    () = &mut stop => has_stopped = true,
                    () = self.loses_a_field() => {}
                }
            };
            work(end.boxed_local()).await?;
        }
        Ok(())
    }

    async fn becomes_current(&mut self) {
        loop {
            let problem = match self.read().await {
                Ok(Crd::Current) => return self.readiness.set_problem(CRD.into(), None),
                Ok(Crd::Absent) => format!("the CRD is not installed; {INSTALL}"),
                Ok(Crd::Lacks(field)) => outdated(&field),
                Err(failure) => format!("cannot read its schema from {DOCUMENT}: {failure}"),
            };
            self.readiness.set_problem(CRD.into(), Some(problem));
            sleep(INTERVAL).await;
        }
    }

    /// An outage or an absent document ends nothing. The watches report a real one, and an API
    /// server that has just started serves waits before it publishes their schema.
    async fn loses_a_field(&mut self) {
        loop {
            sleep(INTERVAL).await;
            match self.read().await {
                Ok(Crd::Lacks(field)) => {
                    return (self.readiness).set_problem(CRD.into(), Some(outdated(&field)));
                }
                Ok(Crd::Absent | Crd::Current) => {}
                Err(failure) => debug!(%failure, "cannot read the CRD's schema"),
            }
        }
    }

    async fn read(&mut self) -> Result<Crd, Failure> {
        let result = within(REQUEST_TIMEOUT, self.ask()).await;
        hold_off(&result).await;
        result
    }

    async fn ask(&mut self) -> Result<Crd, Failure> {
        let mut request = Request::new(Body::empty());
        *request.uri_mut() = http::Uri::from_static(DOCUMENT);
        if let Some((tag, _)) = &self.last {
            request.headers_mut().insert(IF_NONE_MATCH, tag.clone());
        }
        let (head, body) = self.client.send(request).await?.into_parts();
        let body = body.collect_bytes().await?;
        match (head.status, &self.last) {
            (StatusCode::NOT_MODIFIED, Some((_, crd))) => Ok(crd.clone()),
            (StatusCode::NOT_FOUND, _) => Ok(Crd::Absent),
            (StatusCode::OK, _) => {
                let crd = judge(&serde_json::from_slice(&body)?);
                self.last = head.headers.get(ETAG).map(|tag| (tag.clone(), crd.clone()));
                Ok(crd)
            }
            (status, _) => Err(Failure::new(Some(status.as_u16()), &status.to_string())),
        }
    }
}

fn judge(document: &Value) -> Crd {
    match document.pointer(SCHEMA) {
        Some(schema) => api::missing_field(schema).map_or(Crd::Current, Crd::Lacks),
        None => Crd::Absent,
    }
}

fn outdated(field: &str) -> String {
    format!(
        "the CRD is older than this controller and lacks {field}, so no wait is served; {INSTALL}"
    )
}
