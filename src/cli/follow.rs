//! Follows a wait that the controller runs.

use futures::future::pending;
use tokio::sync::mpsc;

use super::{
    Error, Exit, FollowArgs,
    outcome::Ending,
    session::{News, Session},
    stored::{Sighting, StoredWait},
    view::Panel,
};
use crate::{
    cache::{WatchEvent, WatchState},
    cluster::Collection,
    crd::{ApplicationWaitStatus, GoDuration},
    reconcile::{Authority, Policy, Wait},
};

pub async fn run(args: &FollowArgs) -> Result<Exit, Error> {
    let connection = &args.shared.connection;
    let connected = connection.open().await?;
    let stored = StoredWait::new(&connected, &args.name);
    // A watch starts from a cache, which right after an edit can still hold the last run's success.
    let first = stored.read().await?;
    let policy = Policy {
        argocd_namespace: connected.argocd_namespace.clone(),
        authority: Authority::Caller,
    };
    let panels = vec![panel(&first, &policy)];

    let (sender, news) = mpsc::unbounded_channel();
    let (event_sender, events) = mpsc::channel(16);
    let collection = Collection::waits(Some(stored.namespace), Some(stored.name), None);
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
