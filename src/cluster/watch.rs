//! Keeps one collection watched, and says at all times how far that can be trusted.
//!
//! kube's watcher hides what matters most here: it reports nothing when a broken watch is mended,
//! and one object that it cannot parse fails its whole list.

use std::{pin::pin, time::Duration};

use futures::AsyncBufReadExt;
use kube::core::Status;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::{
    sync::{mpsc, watch},
    time::{Instant, sleep},
};

use super::{Cluster, Collection, REQUEST_TIMEOUT, list::Parse, requests::Marked, within};
use crate::{
    cache::{Failure, WatchEvent, WatchState},
    objects::Version,
    time,
};

/// The server is asked to end each watch after this long, which bounds how long a dead one lasts.
const LIFETIME: Duration = Duration::from_secs(60);
/// A watch that ends sooner than this is not opened again at once.
const SHORT_LIVED: Duration = Duration::from_secs(1);
/// The right to an optional watch may be withheld for good, so it is seldom asked for again.
const WITHHELD: Duration = Duration::from_mins(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cue {
    /// Some connection has stalled, so the others may have too.
    Suspect,
    /// Some watch works again, so the others may too.
    Recovered,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

struct Watch<P, W, I> {
    cluster: Cluster,
    collection: Collection,
    parse: P,
    wrap: W,
    sender: mpsc::Sender<I>,
    cues: watch::Receiver<Cue>,
    state: WatchState,
    /// Absent while a list is needed.
    version: Option<Version>,
}

impl Cluster {
    /// Sends what happens to a collection, for as long as anyone listens.
    pub async fn watch<T: Send + 'static, I>(
        self,
        collection: Collection,
        parse: impl Parse<T>,
        wrap: impl Fn(WatchEvent<T>) -> I,
        sender: mpsc::Sender<I>,
    ) {
        let cues = self.reconnect.subscribe();
        let mut watch = Watch {
            cluster: self,
            collection,
            parse,
            wrap,
            sender,
            cues,
            state: WatchState::Listing,
            version: None,
        };
        let mut failures = 0;
        while !watch.sender.is_closed() {
            let began = Instant::now();
            let mut was_refused = false;
            if let Err(failure) = watch.follow().await {
                // A refusal can be slow: after a long list, or a wait in the API server's queue.
                was_refused = failure.code.is_some() && watch.state != WatchState::Live;
                watch.fail(failure).await;
            }
            failures = if was_refused || began.elapsed() < SHORT_LIVED {
                failures + 1
            } else {
                0
            };
            if failures > 0 {
                let is_withheld = watch.collection.optional
                    && matches!(&watch.state, WatchState::Broken(failure) if failure.is_forbidden());
                let pause = if is_withheld {
                    WITHHELD
                } else {
                    time::backoff(failures)
                };
                tokio::select! {
                    () = sleep(pause) => {}
                    _ = watch.cues.changed(), if matches!(watch.state, WatchState::Broken(_)) => {}
                }
            }
        }
    }
}

impl<P, W, I> Watch<P, W, I> {
    async fn send<T>(&mut self, event: WatchEvent<T>)
    where
        W: Fn(WatchEvent<T>) -> I,
    {
        // A receiver that is gone ends the loop at its next turn.
        let _ = self.sender.send((self.wrap)(event)).await;
    }

    async fn enter<T>(&mut self, state: WatchState)
    where
        W: Fn(WatchEvent<T>) -> I,
    {
        if std::mem::replace(&mut self.state, state.clone()) != state {
            self.send(WatchEvent::State(state)).await;
        }
    }

    async fn fail<T>(&mut self, failure: Failure)
    where
        W: Fn(WatchEvent<T>) -> I,
    {
        let state = match failure.code {
            Some(404) => WatchState::NotInstalled,
            Some(410) => {
                let path = &self.collection.url.url_path;
                tracing::info!(path, "the watch has expired, listing again");
                WatchState::Listing
            }
            _ => WatchState::Broken(failure),
        };
        if !matches!(state, WatchState::Broken(_)) {
            self.version = None;
        }
        self.enter(state).await;
    }

    /// Lists if need be, then watches until the connection ends.
    async fn follow<T: Send + 'static>(&mut self) -> Result<(), Failure>
    where
        P: Parse<T>,
        W: Fn(WatchEvent<T>) -> I,
    {
        let was_broken = matches!(self.state, WatchState::Broken(_));
        let (listed, version) = match self.version {
            Some(version) => (None, version),
            None => self
                .cluster
                .list(&self.collection, self.parse.clone())
                .await
                .map(|(items, version)| (Some(items), version))?,
        };
        let params = self
            .collection
            .watch_params()
            .timeout(LIFETIME.as_secs() as u32);
        let request = self.collection.url.watch(&params, &version.to_string())?;
        self.cues.mark_unchanged();
        let mut body =
            pin!(within(REQUEST_TIMEOUT, self.cluster.client.request_stream(request)).await?);
        // A list is handed over only now, so that it is never live without its watch.
        self.version = Some(version);
        if let Some(items) = listed {
            self.state = WatchState::Live;
            self.send(WatchEvent::Listed(items, version)).await;
        }
        self.enter(WatchState::Live).await;
        if was_broken {
            self.cluster.reconnect.send_replace(Cue::Recovered);
        }

        let end = Instant::now() + LIFETIME + REQUEST_TIMEOUT;
        loop {
            let mut line = String::new();
            let suspected = async {
                while self.cues.changed().await.is_ok() && *self.cues.borrow() != Cue::Suspect {}
            };
            let length = tokio::select! {
                length = within(end.saturating_duration_since(Instant::now()), body.read_line(&mut line)) => length?,
                () = suspected => 0,
            };
            if length == 0 {
                return Ok(());
            }
            self.deliver(&line).await?;
        }
    }

    async fn deliver<T>(&mut self, line: &str) -> Result<(), Failure>
    where
        P: Parse<T>,
        W: Fn(WatchEvent<T>) -> I,
    {
        let Event { r#type, object } = serde_json::from_str(line)?;
        let change = match r#type {
            "ERROR" => {
                self.version = None;
                let status: Status = serde_json::from_str(object.get())?;
                return Err(Failure::new(Some(status.code), &status.message));
            }
            "ADDED" | "MODIFIED" => self.parse.or_log(object.get()).map(WatchEvent::Applied),
            "DELETED" => self.parse.or_log(object.get()).map(WatchEvent::Deleted),
            _ => None,
        };
        if let Some(change) = change {
            self.send(change).await;
        }
        self.version = Some(
            serde_json::from_str::<Marked>(object.get())?
                .metadata
                .version,
        );
        Ok(())
    }
}
