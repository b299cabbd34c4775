//! Follows a wait that the controller runs.

use futures::future::pending;
use kube::{Resource, api::GetParams, core::Request};
use tokio::sync::mpsc;

use super::{
    Error, Exit, FollowArgs,
    access::Access,
    connect::Connected,
    outcome::Ending,
    session::{News, Session},
    view::Panel,
};
use crate::{
    cache::{Failure, WatchEvent, WatchState},
    cluster::{Collection, REQUEST_TIMEOUT, within},
    crd::{ApplicationWait, ApplicationWaitStatus, GoDuration},
    reconcile::{Authority, Policy, Wait},
    time,
};

const TRIES: u32 = 6;

type Sighting = (Wait, ApplicationWaitStatus);

pub async fn run(args: &FollowArgs) -> Result<Exit, Error> {
    let connection = &args.shared.connection;
    let connected = connection.open().await?;
    let namespace = (args.name.namespace.as_ref()).unwrap_or(&connected.namespace);
    // A watch starts from a cache, which right after an edit can still hold the last run's success.
    let first = read(&connected, namespace, &args.name.name).await?;
    let policy = Policy {
        argocd_namespace: connected.argocd_namespace.clone(),
        authority: Authority::Caller,
    };
    let panels = vec![panel(&first, &policy)];

    let (sender, news) = mpsc::unbounded_channel();
    let (event_sender, events) = mpsc::channel(16);
    let collection = Collection::waits(Some(namespace), Some(&args.name.name), None);
    let cluster = connected.cluster.clone();
    let limit = args.timeout.as_ref();
    let work = async {
        tokio::select! {
            () = cluster.watch(collection, Wait::parse, |event| event, event_sender) => pending().await,
            ending = relay(first.0, &policy, events, &sender) => Ok(ending),
            ending = give_up(limit) => Ok(ending),
        }
    };
    Session::new(panels, connected.server, args.shared.output)
        .attend(news, work)
        .await
}

async fn read(connected: &Connected, namespace: &str, name: &str) -> Result<Sighting, Error> {
    let url = Request::new(ApplicationWait::url_path(&(), Some(namespace)));
    let attempt = async || -> Result<Sighting, Failure> {
        let request = url.get(name, &GetParams::default())?;
        let reply = connected.cluster.client().request_text(request);
        Ok(Wait::parse(&within(REQUEST_TIMEOUT, reply).await?)?)
    };
    let mut result = attempt().await;
    for failures in 1..TRIES {
        if result.as_ref().is_err_and(|busy| busy.code == Some(429)) {
            tokio::time::sleep(time::backoff(failures)).await;
            result = attempt().await;
        }
    }
    result.map_err(|failure| {
        if failure.is_not_found() {
            return Error::new(format!(
                "there is no ApplicationWait {name} in namespace {namespace}"
            ))
            .advise("kubectl get applicationwaits --all-namespaces");
        }
        Access::new(connected.server.clone()).explain(&format!("read {name}"), &failure)
    })
}

/// A status that describes an earlier spec says nothing about this one.
fn panel((wait, status): &Sighting, policy: &Policy) -> Panel {
    let status = if status.observed_generation == wait.generation {
        status.clone()
    } else {
        ApplicationWaitStatus {
            message: "the controller has not taken this wait up yet".into(),
            ..ApplicationWaitStatus::default()
        }
    };
    Panel::new(wait, policy, status)
}

/// Passes on each later version of `first`, until it is gone.
async fn relay(
    first: Wait,
    policy: &Policy,
    mut events: mpsc::Receiver<WatchEvent<Sighting>>,
    sender: &mpsc::UnboundedSender<News>,
) -> Ending {
    let send = |news| drop(sender.send(news));
    let watch = |state| News::Watch(format!("ApplicationWait {}", first.id), state);
    send(watch(WatchState::Live));
    while let Some(event) = events.recv().await {
        let (sighting, version, deleted) = match event {
            WatchEvent::State(WatchState::NotInstalled) => break,
            WatchEvent::State(state) => {
                send(watch(state));
                continue;
            }
            WatchEvent::Listed(mut listed, version) => {
                send(watch(WatchState::Live));
                (listed.pop(), version, false)
            }
            WatchEvent::Applied(sighting) => (Some(sighting.clone()), sighting.0.version, false),
            WatchEvent::Deleted(sighting) => (Some(sighting.clone()), sighting.0.version, true),
        };
        if version < first.version {
            continue;
        }
        let Some(sighting) = sighting.filter(|(wait, _)| wait.uid == first.uid) else {
            break;
        };
        send(News::Panel(Box::new(panel(&sighting, policy))));
        if deleted {
            break;
        }
    }
    Ending {
        exit: Exit::Failed,
        cause: format!("{} was deleted before it was seen to finish", first.id),
    }
}

async fn give_up(limit: Option<&GoDuration>) -> Ending {
    let Some(limit) = limit.filter(|limit| !limit.get().is_zero()) else {
        return pending().await;
    };
    tokio::time::sleep(limit.get()).await;
    Ending {
        exit: Exit::TimedOut,
        cause: format!("Stopped following after {limit}; the wait goes on"),
    }
}
