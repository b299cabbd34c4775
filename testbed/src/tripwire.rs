//! A way to the API server that stops one chosen write, to crash its sender at an exact point.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use http::{Request, Response};
use hyper::body::Bytes;
use kube::client::Body;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::gateway::Gateway;
use crate::{Cluster, eventually};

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
    gateway: Gateway,
    wire: Arc<Wire>,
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
        let wire = Arc::new(Wire {
            client: cluster.client(),
            stop,
            matches,
            state: watch::Sender::new(State::Armed),
        });
        let passer = wire.clone();
        Self {
            gateway: Gateway::start(cluster, move |request| passer.clone().pass(request)),
            wire,
        }
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.gateway.kubeconfig(json!({}))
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

impl Wire {
    async fn pass(self: Arc<Self>, request: Request<Bytes>) -> Result<Response<Body>> {
        let matches =
            serde_json::from_slice(request.body()).is_ok_and(|body| (self.matches)(&body));
        let request = request.map(Body::from);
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
