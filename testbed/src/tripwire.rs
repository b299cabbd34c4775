//! A way to the API server that stops one chosen write, to crash its sender at an exact point.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use kube::client::Body;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::{Cluster, Port, block_on, eventually, runtime};

/// Where a write is stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The API server has not seen it.
    Before,
    /// It took effect, but its sender has not heard so.
    After,
}

/// Passes requests on with the administrator's rights, and stops the first write that matches.
/// Later writes wait behind it, since a sender that watches may carry on without an answer.
pub struct Tripwire {
    kubeconfig: PathBuf,
    wire: Arc<Wire>,
    server: JoinHandle<()>,
    _port: Port,
}

struct Wire {
    client: kube::Client,
    stop: Stop,
    matches: fn(&Value) -> bool,
    state: watch::Sender<State>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Armed,
    Caught,
    Stopped,
    Cut,
    Released,
    Answered,
}

impl Tripwire {
    /// `matches` is given the body of each request.
    pub fn new(cluster: &Cluster, stop: Stop, matches: fn(&Value) -> bool) -> Self {
        let port = Port::claim();
        let listener = block_on(TcpListener::bind(port.address())).expect("a claimed port");
        let wire = Arc::new(Wire {
            client: cluster.client(),
            stop,
            matches,
            state: watch::Sender::new(State::Armed),
        });
        let kubeconfig = cluster.path(format!("tripwire-{}.kubeconfig", port.number));
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "tripwire",
            "clusters": [{"name": "tripwire", "cluster": {"server": format!("http://{port}")}}],
            "contexts": [{"name": "tripwire", "context": {"cluster": "tripwire"}}],
        });
        std::fs::write(&kubeconfig, config.to_string()).expect("a writable scratch folder");
        Self {
            kubeconfig,
            server: runtime().spawn(serve(listener, wire.clone())),
            wire,
            _port: port,
        }
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.kubeconfig.clone()
    }

    /// Waits until the write is stopped.
    #[track_caller]
    pub fn trips(&self) {
        self.reaches(State::Stopped);
    }

    /// For when the sender is dead: drops the writes behind the stopped one, and lets new ones pass.
    pub fn cut(&self) {
        self.wire.state.send_replace(State::Cut);
    }

    /// Lets the stopped write go on, even if its sender is dead, and waits for the server's answer.
    #[track_caller]
    pub fn release(&self) {
        self.wire.state.send_replace(State::Released);
        self.reaches(State::Answered);
    }

    #[track_caller]
    fn reaches(&self, state: State) {
        eventually("the chosen write", || {
            (*self.wire.state.borrow() == state).then_some(())
        });
    }
}

impl Drop for Tripwire {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn serve(listener: TcpListener, wire: Arc<Wire>) {
    while let Ok((stream, _)) = listener.accept().await {
        let wire = wire.clone();
        // In a task of its own, a request outlives its connection, as one in transit does.
        let service = service_fn(move |request| {
            let task = tokio::spawn(wire.clone().pass(request));
            async { task.await? }
        });
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

impl Wire {
    async fn pass(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Body>> {
        let (mut head, body) = request.into_parts();
        head.headers.remove(http::header::HOST);
        let body = body.collect().await?.to_bytes();
        let matches = serde_json::from_slice(&body).is_ok_and(|body| (self.matches)(&body));
        let request = Request::from_parts(head, body.into());
        if !(matches && self.catch()) {
            if request.method() != http::Method::GET {
                self.queue().await?;
            }
            return Ok(self.client.send(request).await?);
        }
        self.pause_at(Stop::Before).await;
        let response = self.client.send(request).await;
        self.pause_at(Stop::After).await;
        self.state.send_replace(State::Answered);
        Ok(response?)
    }

    /// True for the first caller only.
    fn catch(&self) -> bool {
        self.state.send_if_modified(|state| {
            let is_first = *state == State::Armed;
            if is_first {
                *state = State::Caught;
            }
            is_first
        })
    }

    async fn queue(&self) -> Result<()> {
        let is_open = |state: &State| !matches!(state, State::Caught | State::Stopped);
        let mut state = self.state.subscribe();
        if !is_open(&state.borrow()) {
            ensure!(*state.wait_for(is_open).await? != State::Cut, "cut");
        }
        Ok(())
    }

    async fn pause_at(&self, stop: Stop) {
        if self.stop == stop {
            self.state.send_replace(State::Stopped);
            self.state
                .subscribe()
                .wait_for(|state| *state == State::Released)
                .await
                .ok();
        }
    }
}
