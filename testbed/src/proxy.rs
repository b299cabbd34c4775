//! A network between a client and the API server that misbehaves on demand.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use futures::stream::BoxStream;
use futures::{AsyncBufReadExt, StreamExt, TryStreamExt, stream};
use http::{Method, Request, Response, Uri, header::RETRY_AFTER};
use http_body_util::{BodyDataStream, StreamBody};
use hyper::body::{Bytes, Frame};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::gateway::Gateway;
use crate::{Cluster, eventually};

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// Nothing moves, and no connection closes. What was held up arrives when the fault ends.
    Stall,
    /// Every connection is closed, new ones too.
    Drop,
    /// Every request gets this HTTP status, and does not reach the API server.
    Refuse(u16),
    /// Every new request gets a 429 in plain text with a `Retry-After` of so many seconds, as from
    /// the API server's own flow control.
    Throttle(u64),
    /// A write whose body matches takes effect. Its sender gets this HTTP status, or is hung up on.
    LoseReplies(fn(&Value) -> bool, Option<u16>),
    /// Every watch asks for a version that the API server no longer has, and so gets its 410.
    ExpireWatches,
    /// Every time in Argo's objects is off by this much.
    SkewArgoClock(SignedDuration),
}

/// Passes requests on, but for the present [`Fault`].
pub struct Proxy {
    gateway: Gateway,
    line: Arc<Line>,
}

struct Line {
    client: kube::Client,
    fault: watch::Sender<Option<Fault>>,
    /// The method and path of each request that the fault has hit, and when.
    hits: Mutex<Vec<(String, Instant)>>,
}

type Reply = Response<StreamBody<BoxStream<'static, std::io::Result<Frame<Bytes>>>>>;

impl Proxy {
    pub fn new(cluster: &Cluster) -> Self {
        let line = Arc::new(Line {
            client: cluster.client(),
            fault: watch::Sender::new(None),
            hits: Mutex::default(),
        });
        let passer = line.clone();
        Self {
            gateway: Gateway::start(cluster, move |request| passer.clone().pass(request)),
            line,
        }
    }

    /// A kubeconfig with the administrator's rights.
    pub fn kubeconfig(&self) -> PathBuf {
        self.gateway.kubeconfig(json!({}))
    }

    /// A kubeconfig with a service account's rights.
    pub fn kubeconfig_as(&self, namespace: &str, account: &str) -> PathBuf {
        let user = format!("system:serviceaccount:{namespace}:{account}");
        self.gateway.kubeconfig(json!({"as": user}))
    }

    /// Starts a fault, in place of any other.
    pub fn inject(&self, fault: Fault) {
        self.line.hits().clear();
        self.line.fault.send_replace(Some(fault));
        if matches!(fault, Fault::Drop | Fault::Refuse(_) | Fault::ExpireWatches) {
            self.hang_up();
        }
    }

    pub fn heal(&self) {
        self.line.fault.send_replace(None);
    }

    /// Closes every open connection, once.
    pub fn hang_up(&self) {
        self.gateway.hang_up();
    }

    /// Waits until the last fault has hit this many requests.
    #[track_caller]
    pub fn has_hit(&self, requests: usize) {
        eventually(&format!("the fault to hit {requests} requests"), || {
            (self.line.hits().len() >= requests).then_some(())
        });
    }

    /// Waits until the last fault has twice hit a request with this method and end of its path,
    /// and gives the time between the two.
    #[track_caller]
    pub fn pause_between(&self, method: &str, ending: &str) -> Duration {
        eventually(&format!("a second {method} of {ending}"), || {
            let hits = self.line.hits();
            let mut times = (hits.iter())
                .filter(|(request, _)| request.starts_with(method) && request.ends_with(ending))
                .map(|(_, at)| *at);
            let first = times.next()?;
            Some(times.next()? - first)
        })
    }
}

impl Line {
    fn hits(&self) -> MutexGuard<'_, Vec<(String, Instant)>> {
        self.hits.lock().expect("no panic under this lock")
    }

    async fn pass(self: Arc<Self>, mut request: Request<Bytes>) -> Result<Reply> {
        let fault = (*self.fault.borrow()).filter(|fault| fault.hits(&request));
        let what = |_| format!("{} {}", request.method(), request.uri().path());
        self.hits()
            .extend(fault.map(what).zip(Some(Instant::now())));
        self.flows().await;
        match fault {
            Some(Fault::Drop) => bail!("dropped"),
            Some(Fault::Refuse(code)) => return refusal(code),
            Some(Fault::Throttle(seconds)) => {
                let head = Response::builder().status(429).header(RETRY_AFTER, seconds);
                return reply(head, "Too many requests, please try again later.".into());
            }
            Some(Fault::ExpireWatches) => *request.uri_mut() = from_first_version(request.uri())?,
            _ => {}
        }
        let (mut head, body) = self
            .client
            .send(request.map(Into::into))
            .await?
            .into_parts();
        match fault {
            Some(Fault::LoseReplies(_, Some(code))) => return refusal(code),
            Some(Fault::LoseReplies(_, None)) => bail!("lost"),
            _ => {}
        }
        // A list is one line of JSON, and a watch has one for each event.
        head.headers.remove(http::header::CONTENT_LENGTH);
        let lines = BodyDataStream::new(body)
            .map_err(std::io::Error::other)
            .into_async_read()
            .lines();
        let frames = lines.and_then(move |mut text| {
            let line = self.clone();
            async move {
                line.flows().await;
                if let Some(Fault::SkewArgoClock(skew)) = fault
                    && let Ok(mut json) = serde_json::from_str(&text)
                {
                    shift_times(&mut json, skew);
                    text = json.to_string();
                }
                Ok(Frame::data((text + "\n").into()))
            }
        });
        Ok(Response::from_parts(head, StreamBody::new(frames.boxed())))
    }

    async fn flows(&self) {
        let mut fault = self.fault.subscribe();
        let is_free = |fault: &Option<Fault>| !matches!(fault, Some(Fault::Stall));
        fault.wait_for(is_free).await.ok();
    }
}

impl Fault {
    fn hits(&self, request: &Request<Bytes>) -> bool {
        let uri = request.uri();
        match self {
            Self::Stall | Self::Drop | Self::Refuse(_) | Self::Throttle(_) => true,
            Self::LoseReplies(matches, _) => {
                request.method() != Method::GET
                    && serde_json::from_slice(request.body()).is_ok_and(|body| matches(&body))
            }
            Self::ExpireWatches => uri
                .query()
                .is_some_and(|query| query.contains("watch=true")),
            Self::SkewArgoClock(_) => uri.path().starts_with("/apis/argoproj.io/"),
        }
    }
}

fn refusal(code: u16) -> Result<Reply> {
    let status = json!({
        "apiVersion": "v1", "kind": "Status", "status": "Failure",
        "code": code, "message": format!("the proxy answers {code}"),
    });
    reply(Response::builder().status(code), status.to_string())
}

fn reply(head: http::response::Builder, body: String) -> Result<Reply> {
    let body = stream::iter([Ok(Frame::data(body.into()))]);
    Ok(head.body(StreamBody::new(body.boxed()))?)
}

fn from_first_version(uri: &Uri) -> Result<Uri> {
    let query = uri.query().unwrap_or_default().split('&');
    let others: Vec<_> = query
        .filter(|pair| !pair.starts_with("resourceVersion="))
        .collect();
    Ok(format!("{}?{}&resourceVersion=1", uri.path(), others.join("&")).parse()?)
}

fn shift_times(json: &mut Value, skew: SignedDuration) {
    match json {
        Value::String(text) => {
            if let Ok(time) = text.parse::<Timestamp>() {
                *text = (time + skew).to_string();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| shift_times(item, skew)),
        Value::Object(fields) => fields.values_mut().for_each(|item| shift_times(item, skew)),
        _ => {}
    }
}
