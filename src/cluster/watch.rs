//! Keeps one collection watched, and says at all times how far that can be trusted.
//!
//! kube's watcher hides what matters most here: it reports nothing when a broken watch is mended,
//! and one object that it cannot parse fails its whole list.

use std::{marker::PhantomData, pin::Pin, time::Duration};

use futures::{AsyncBufRead, AsyncBufReadExt};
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
/// How long a watch that was cut may take to open again before it counts as broken.
const RESUMPTION: Duration = Duration::from_secs(1);
/// The right to an optional watch may be withheld for good, so it is seldom asked for again.
const WITHHELD: Duration = Duration::from_mins(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cue {
    /// Some connection has stalled, so the others may have too.
    Suspect,
    /// Some watch works again, so the others may too.
    Recovered,
}

/// What must come before the next watch. After a restore of etcd, one that starts at a version
/// which is now in the future is accepted, and stays silent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Opening {
    /// The last one ended on time.
    Resume,
    /// The last one ended early, so the server may be another.
    CheckVersion,
    /// Also after an outage, in which a restored etcd may have passed the version again.
    List,
}

type Body = Pin<Box<dyn AsyncBufRead + Send>>;

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

struct Watch<T, P, S, W, I> {
    item: PhantomData<fn() -> T>,
    cluster: Cluster,
    collection: Collection,
    parse: P,
    shrinker: S,
    wrap: W,
    sender: mpsc::Sender<I>,
    cues: watch::Receiver<Cue>,
    state: WatchState,
    opening: Opening,
    /// Absent until the first list.
    version: Option<Version>,
}

impl Cluster {
    /// Sends what happens to a collection, for as long as anyone listens. A list is sent whole,
    /// so each of its items goes through a function from `shrinker` as it arrives.
    pub async fn watch<T: Send + 'static, F: FnMut(T) -> T, I>(
        self,
        collection: Collection,
        parse: impl Parse<T>,
        shrinker: impl Fn() -> F,
        wrap: impl Fn(WatchEvent<T>) -> I,
        sender: mpsc::Sender<I>,
    ) {
        let cues = self.reconnect.subscribe();
        let mut watch = Watch {
            item: PhantomData,
            cluster: self,
            collection,
            parse,
            shrinker,
            wrap,
            sender,
            cues,
            state: WatchState::Listing,
            opening: Opening::List,
            version: None,
        };
        let (mut failures, mut resume_by) = (0, Instant::now());
        while !watch.sender.is_closed() {
            let began = Instant::now();
            let (mut was_refused, mut retry_after) = (false, Duration::ZERO);
            let result = match watch.open().await {
                Ok(body) => {
                    let result = watch.follow(body, began).await;
                    if began.elapsed() >= SHORT_LIVED {
                        resume_by = Instant::now() + RESUMPTION;
                    }
                    result
                }
                Err(failure) => Err(failure),
            };
            match result {
                Ok(()) => {}
                // Load balancers cut connections, and a watch that resumes has missed nothing.
                Err(cut) if cut.code.is_none() && Instant::now() < resume_by => {}
                Err(failure) => {
                    // A refusal can be slow: after a long list, or a wait in the API server's queue.
                    was_refused = failure.code.is_some() && watch.state != WatchState::Live;
                    retry_after = failure.retry_after();
                    watch.fail(failure).await;
                }
            }
            failures = if was_refused || began.elapsed() < SHORT_LIVED {
                failures + 1
            } else {
                0
            };
            watch.pause(failures, retry_after).await;
        }
    }
}

impl<T, P, S, F, W, I> Watch<T, P, S, W, I>
where
    T: Send + 'static,
    P: Parse<T>,
    S: Fn() -> F,
    F: FnMut(T) -> T,
    W: Fn(WatchEvent<T>) -> I,
{
    async fn pause(&mut self, failures: u32, retry_after: Duration) {
        let (is_broken, is_forbidden) = match &self.state {
            WatchState::Broken(failure) => (true, failure.is_forbidden()),
            _ => (false, false),
        };
        let pause = match failures {
            0 => Duration::ZERO,
            _ if is_forbidden && self.collection.optional => WITHHELD,
            _ => time::backoff(failures),
        };
        sleep(retry_after).await;
        tokio::select! {
            () = sleep(pause.saturating_sub(retry_after)) => {}
            _ = self.cues.changed(), if is_broken => {}
        }
    }

    async fn send(&mut self, event: WatchEvent<T>) {
        // A receiver that is gone ends the loop at its next turn.
        let _ = self.sender.send((self.wrap)(event)).await;
    }

    async fn enter(&mut self, state: WatchState) {
        if std::mem::replace(&mut self.state, state.clone()) != state {
            self.send(WatchEvent::State(state)).await;
        }
    }

    async fn fail(&mut self, failure: Failure) {
        let state = match failure.code {
            Some(404) => WatchState::NotInstalled,
            Some(410) => {
                let path = &self.collection.url.url_path;
                tracing::info!(path, "the watch has expired, listing again");
                WatchState::Listing
            }
            _ => WatchState::Broken(failure),
        };
        if !matches!(&state, WatchState::Broken(failure) if !failure.is_outage()) {
            self.opening = Opening::List;
        }
        self.enter(state).await;
    }

    /// Lists if need be, and starts to watch.
    async fn open(&mut self) -> Result<Body, Failure> {
        let was_broken = matches!(self.state, WatchState::Broken(_));
        let opening = self.opening;
        self.opening = opening.max(Opening::CheckVersion);
        let (cluster, collection) = (&self.cluster, &self.collection);
        let (listed, version) = match (opening, self.version) {
            (Opening::Resume, Some(version)) => (None, version),
            (Opening::CheckVersion, Some(version))
                if cluster.newest_version(collection).await? >= version =>
            {
                (None, version)
            }
            (_, reached) => {
                let (parse, shrink) = (self.parse.clone(), (self.shrinker)());
                let list = cluster.list(collection, parse, shrink, reached.is_none());
                list.await.map(|(items, version)| (Some(items), version))?
            }
        };
        if Some(version) < self.version {
            (self.opening, self.version) = (Opening::List, None);
            self.send(WatchEvent::Rewound).await;
        }
        let params = self
            .collection
            .watch_params()
            .timeout(LIFETIME.as_secs() as u32);
        let request = self.collection.url.watch(&params, &version.to_string())?;
        self.cues.mark_unchanged();
        let body = within(REQUEST_TIMEOUT, self.cluster.client.request_stream(request)).await?;
        // A list is handed over only now, so that it is never live without its watch.
        (self.opening, self.version) = (Opening::CheckVersion, Some(version));
        if let Some(items) = listed {
            self.state = WatchState::Live;
            self.send(WatchEvent::Listed(items, version)).await;
        }
        self.enter(WatchState::Live).await;
        if was_broken {
            self.cluster.reconnect.send_replace(Cue::Recovered);
        }
        Ok(Box::pin(body))
    }

    /// Passes on the events of a watch that was asked for after `began`, until its connection ends.
    async fn follow(&mut self, mut body: Body, began: Instant) -> Result<(), Failure> {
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
                if (began + LIFETIME..end).contains(&Instant::now()) {
                    self.opening = Opening::Resume;
                }
                return Ok(());
            }
            self.deliver(&line).await?;
        }
    }

    async fn deliver(&mut self, line: &str) -> Result<(), Failure> {
        let Event { r#type, object } = serde_json::from_str(line)?;
        let change = match r#type {
            "ERROR" => {
                self.opening = Opening::List;
                return Err(serde_json::from_str::<Status>(object.get())?.into());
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
