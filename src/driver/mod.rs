//! The one loop: step, store the status, act.
//!
//! [`Engine`] decides and does no I/O. [`drive`] feeds it from the cluster and carries out its
//! commands, for the controller and the command line alike.

mod engine;
mod index;
mod store;

use std::time::{Duration, Instant};

use futures::{StreamExt, future::BoxFuture, stream::FuturesUnordered};
use tokio::{
    sync::{mpsc, watch},
    task::JoinSet,
};

pub use engine::{Command, Engine, Input, Settings, Stored};

use crate::{
    api::ApplicationWaitStatus,
    argo::{Str, Version},
    cluster::{Cluster, Collection},
    run::Wait,
    time,
    world::{Failure, FeedEvent, FeedState, Reply, Request},
};

/// How long requests in flight may take to end once the loop is told to stop.
const DRAIN: Duration = Duration::from_secs(1);
/// Timers follow the wall clock, which can jump while the monotonic one sleeps.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);

/// Where waits come from, and where their statuses go.
#[derive(Debug)]
pub enum Waits {
    /// Those stored in these namespaces, or in all, that match a label selector.
    Stored {
        namespaces: Option<Vec<String>>,
        selector: Option<String>,
    },
    /// One that lives in this process. Only the [`Observer`] sees its status.
    Local(Box<Wait>),
}

/// Hears what the loop does. It is called on the loop, so it must not block.
pub trait Observer {
    fn stored(&mut self, _stored: &Stored) {}
    /// A watch was started or changed its state. `name` is like `Applications in argocd`.
    fn watch_changed(&mut self, _name: &str, _kind: &'static str, _state: &FeedState) {}
    /// A request has ended. `verb` is one of `read`, `refresh`, `nudge`, `sync`, `store` and `delete`.
    fn answered(&mut self, _verb: &'static str, _result: Result<(), &Failure>) {}
    /// The engine has dealt with one input or timer.
    fn stepped(&mut self, _took: Duration, _open_runs: usize) {}
}

/// A task of the loop has panicked, so its view of the cluster can no longer be trusted.
#[derive(Debug, thiserror::Error)]
#[error("an internal task ended unexpectedly: {0}")]
pub struct TaskDied(#[from] tokio::task::JoinError);

/// Runs waits until `stop` completes. It acts only while `leading` holds true.
pub async fn drive(
    cluster: Cluster,
    settings: Settings,
    waits: Waits,
    mut leading: watch::Receiver<bool>,
    observer: &mut impl Observer,
    stop: impl Future<Output = ()>,
) -> Result<(), TaskDied> {
    let (sender, mut events) = mpsc::channel(64);
    let mut io = Io {
        cluster,
        local: matches!(waits, Waits::Local(_)),
        sender,
        watches: JoinSet::new(),
        requests: FuturesUnordered::new(),
    };
    let mut engine = Engine::new(settings, time::now());
    let mut input = Some(Input::Leading(*leading.borrow_and_update()));
    match waits {
        Waits::Local(wait) => {
            let listed = FeedEvent::Listed(
                vec![Box::new((*wait, ApplicationWaitStatus::default()))],
                Version::default(),
            );
            engine.handle(Input::Waits(None, listed), time::now());
        }
        Waits::Stored {
            namespaces: None,
            selector,
        } => io.watch_waits(None, selector, observer),
        Waits::Stored {
            namespaces: Some(namespaces),
            selector,
        } => {
            for namespace in namespaces {
                io.watch_waits(Some(namespace.into()), selector.clone(), observer);
            }
        }
    }

    tokio::pin!(stop);
    loop {
        let (began, now) = (Instant::now(), time::now());
        if let Some(input) = input {
            report(&input, observer);
            engine.handle(input, now);
        }
        for command in engine.poll(now) {
            io.carry_out(command, observer);
        }
        engine
            .take_stored()
            .iter()
            .for_each(|stored| observer.stored(stored));
        observer.stepped(began.elapsed(), engine.open_runs());

        let pause = engine
            .next_wake()
            .map(|at| Duration::try_from(at.duration_since(time::now())).unwrap_or_default());
        input = tokio::select! {
            biased;
            () = &mut stop => break,
            Ok(()) = leading.changed() => Some(Input::Leading(*leading.borrow_and_update())),
            Some(answer) = io.requests.next() => Some(answer),
            Some(event) = events.recv() => Some(event),
            Some(Err(died)) = io.watches.join_next() => return Err(died.into()),
            () = tokio::time::sleep(pause.unwrap_or_default().min(LONGEST_SLEEP)), if pause.is_some() => None,
        };
    }
    // What is cut short here is safe to lose: every write is guarded, and every intent is stored.
    let _ = tokio::time::timeout(DRAIN, io.requests.count()).await;
    Ok(())
}

fn report(input: &Input, observer: &mut impl Observer) {
    fn state<T>(event: &FeedEvent<T>) -> Option<&FeedState> {
        match event {
            FeedEvent::Listed(..) => Some(&FeedState::Live),
            FeedEvent::State(state) => Some(state),
            FeedEvent::Applied(_) | FeedEvent::Deleted(_) => None,
        }
    }
    match input {
        Input::Waits(scope, event) => state(event)
            .into_iter()
            .for_each(|state| report_waits(scope.as_ref(), state, observer)),
        Input::Objects(feed, event) => {
            state(event).into_iter().for_each(|state| {
                observer.watch_changed(&feed.to_string(), feed.kind.as_str(), state)
            });
        }
        Input::Answer(command, result) => {
            observer.answered(command.verb(), result.as_ref().map(drop))
        }
        Input::Leading(_) => {}
    }
}

fn report_waits(namespace: Option<&Str>, state: &FeedState, observer: &mut impl Observer) {
    let place = namespace
        .map(|namespace| format!(" in {namespace}"))
        .unwrap_or_default();
    observer.watch_changed(
        &format!("ApplicationWaits{place}"),
        "ApplicationWait",
        state,
    );
}

impl Command {
    fn verb(&self) -> &'static str {
        match self {
            Self::Request(Request::Refresh { .. }) => "refresh",
            Self::Request(Request::Nudge { .. }) => "nudge",
            Self::Request(_) => "read",
            Self::Sync(..) => "sync",
            Self::Store { .. } => "store",
            Self::Delete { .. } => "delete",
        }
    }
}

struct Io {
    cluster: Cluster,
    local: bool,
    sender: mpsc::Sender<Input>,
    watches: JoinSet<()>,
    /// Not tasks: tokio over-aligns those, and glibc leaves a hole in the heap for each.
    requests: FuturesUnordered<BoxFuture<'static, Input>>,
}

impl Io {
    fn watch_waits(
        &mut self,
        namespace: Option<Str>,
        selector: Option<String>,
        observer: &mut impl Observer,
    ) {
        report_waits(namespace.as_ref(), &FeedState::Listing, observer);
        let collection = Collection::waits(namespace.as_deref(), None, selector);
        let parse = |json: &str| Wait::parse(json).map(Box::new);
        let wrap = move |event| Input::Waits(namespace.clone(), event);
        self.watches.spawn(self.cluster.clone().watch(
            collection,
            parse,
            wrap,
            self.sender.clone(),
        ));
    }

    fn carry_out(&mut self, command: Command, observer: &mut impl Observer) {
        match command {
            Command::Request(Request::Reconnect) => self.cluster.reconnect(),
            Command::Request(Request::Watch(feed)) => {
                observer.watch_changed(&feed.to_string(), feed.kind.as_str(), &FeedState::Listing);
                let (collection, kind) = (Collection::of(&feed), feed.kind);
                let parse = move |json: &str| crate::argo::Object::parse(kind, json);
                let wrap = move |event| Input::Objects(feed.clone(), event);
                self.watches.spawn(self.cluster.clone().watch(
                    collection,
                    parse,
                    wrap,
                    self.sender.clone(),
                ));
            }
            command => {
                let (cluster, local) = (self.cluster.clone(), self.local);
                self.requests.push(Box::pin(async move {
                    let result = match &command {
                        Command::Request(request)
                        | Command::Sync(_, crate::run::SyncOrder { request, .. }) => {
                            cluster.request(request).await
                        }
                        Command::Store { version, .. } if local => {
                            Ok(Reply::Version(Version(version.0 + 1)))
                        }
                        Command::Delete { .. } if local => Ok(Reply::Absent),
                        Command::Store {
                            id,
                            version,
                            status,
                        } => {
                            let status = ApplicationWaitStatus::clone(status).with_conditions();
                            cluster
                                .store(id.namespace(), id.name(), *version, &status)
                                .await
                        }
                        Command::Delete { id, version } => {
                            cluster.delete(id.namespace(), id.name(), *version).await
                        }
                    };
                    Input::Answer(command, result)
                }));
            }
        }
    }
}
