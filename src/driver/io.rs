//! Carries out the engine's commands, and turns what comes back into its inputs.

use std::{collections::HashMap, convert::identity};

use futures::{future::BoxFuture, stream::FuturesUnordered};
use tokio::{
    sync::mpsc,
    task::{AbortHandle, JoinSet},
};

use super::{
    Command, Delivery, Input, Observer,
    observer::{report_objects, report_waits},
};
use crate::{
    cache::{Failure, Reply, Request, WatchScope, WatchState},
    cluster::{Cluster, Collection},
    crd::ApplicationWaitStatus,
    objects::{Object, Str, Version},
    reconcile::Wait,
};

pub(super) struct Io {
    cluster: Cluster,
    /// The wait lives in this process, so its status is stored nowhere.
    local: bool,
    sender: mpsc::Sender<Input>,
    pub watches: JoinSet<()>,
    watch_tasks: HashMap<WatchScope, AbortHandle>,
    /// Not tasks: tokio over-aligns those, and glibc leaves a hole in the heap for each.
    pub requests: FuturesUnordered<BoxFuture<'static, Input>>,
}

impl Io {
    /// Watches send their events to `sender`.
    pub fn new(cluster: Cluster, local: bool, sender: mpsc::Sender<Input>) -> Self {
        Self {
            cluster,
            local,
            sender,
            watches: JoinSet::new(),
            watch_tasks: HashMap::new(),
            requests: FuturesUnordered::new(),
        }
    }

    pub fn watch_waits(
        &mut self,
        namespace: Option<Str>,
        selector: Option<String>,
        observer: &mut impl Observer,
    ) {
        report_waits(namespace.as_ref(), &WatchState::Listing, observer);
        let collection = Collection::waits(namespace.as_deref(), None, selector);
        let parse = |json: &str| Wait::parse(json).map(Delivery::from);
        let wrap = move |event| Input::Waits(namespace.clone(), event);
        let (cluster, sender) = (self.cluster.clone(), self.sender.clone());
        let watch = cluster.watch(collection, parse, Delivery::compressed, wrap, sender);
        self.watches.spawn(watch);
    }

    fn watch_objects(&mut self, scope: WatchScope, observer: &mut impl Observer) {
        report_objects(&scope, &WatchState::Listing, observer);
        let (collection, kind) = (Collection::of(&scope), scope.kind);
        let parse = move |json: &str| Object::parse(kind, json);
        let (cluster, sender, own) = (self.cluster.clone(), self.sender.clone(), scope.clone());
        let wrap = move |event| Input::Objects(own.clone(), event);
        let task = self
            .watches
            .spawn(cluster.watch(collection, parse, identity, wrap, sender));
        self.watch_tasks.insert(scope, task);
    }

    pub fn carry_out(&mut self, command: Command, observer: &mut impl Observer) {
        match command {
            Command::Request(Request::Reconnect) => self.cluster.reconnect(),
            Command::Request(Request::Watch(scope)) => self.watch_objects(scope, observer),
            Command::Request(Request::Unwatch(scope)) => {
                self.watch_tasks.remove(&scope).inspect(|task| task.abort());
            }
            command => {
                let (cluster, local) = (self.cluster.clone(), self.local);
                self.requests.push(Box::pin(async move {
                    let result = send(&command, &cluster, local).await;
                    Input::Answer(command, result)
                }));
            }
        }
    }
}

async fn send(command: &Command, cluster: &Cluster, local: bool) -> Result<Reply, Failure> {
    match command {
        Command::Request(Request::Ancestry { revision, pin }) => crate::git::checkout()
            .contains(revision, pin)
            .await
            .map(Reply::Contains),
        Command::Request(request) => cluster.request(request).await,
        Command::Sync(_, order) => cluster.request(&order.request).await,
        Command::Store { version, .. } if local => Ok(Reply::Version(Version(version.0 + 1))),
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
    }
}
