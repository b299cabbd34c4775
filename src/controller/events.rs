//! Kubernetes Events. They go through a queue, one at a time, so that they never delay a verdict.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1::Event},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{
    Api, Client, Resource,
    api::{ObjectMeta, PostParams},
};
use tokio::sync::mpsc;
use tracing::warn;

use super::readiness::Readiness;
use crate::{
    cluster::within,
    crd::{ApplicationWait, ApplicationWaitStatus, Phase, SyncPhase, SyncRecord, TargetStatus},
    driver::Stored,
    objects::Str,
    reconcile::WaitId,
    text::{plain, some_of},
    time,
};

const QUEUE_LENGTH: usize = 4096;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// The pause between Events while they come faster than they go, which is in a burst of verdicts.
const GIVE_WAY: Duration = Duration::from_millis(100);
// The API server's limits.
const NOTE_BYTES: usize = 1024;
const INSTANCE_BYTES: usize = 128;

/// A moment in a run that is worth an Event.
#[derive(Debug, PartialEq)]
pub enum Milestone<'a> {
    Started,
    SyncStarted(&'a TargetStatus, &'a SyncRecord),
    Finished,
}

impl<'a> Milestone<'a> {
    /// Those that lie between two stored statuses, in order.
    pub fn between(old: &ApplicationWaitStatus, new: &'a ApplicationWaitStatus) -> Vec<Self> {
        fn begun(target: &TargetStatus) -> Option<&SyncRecord> {
            target
                .sync
                .as_deref()
                .filter(|sync| sync.phase != SyncPhase::Intended)
        }
        let is_new_run = old.started_at != new.started_at;
        let is_known = |token| {
            old.targets
                .iter()
                .filter_map(begun)
                .any(|sync| sync.token == token)
        };
        let syncs = new.targets.iter().filter_map(|target| {
            let sync = begun(target).filter(|sync| is_new_run || !is_known(sync.token.as_str()))?;
            Some(Self::SyncStarted(target, sync))
        });
        let has_ended = new.phase.is_final() && (is_new_run || !old.phase.is_final());
        let started = is_new_run.then_some(Self::Started);
        started
            .into_iter()
            .chain(syncs)
            .chain(has_ended.then_some(Self::Finished))
            .collect()
    }
}

/// The near end of the queue.
pub struct Events {
    queue: mpsc::Sender<Box<Notice>>,
    readiness: Arc<Readiness>,
}

/// An Event in the queue, at a fraction of an [`Event`]'s size.
struct Notice {
    wait: WaitId,
    uid: Str,
    at: Timestamp,
    is_warning: bool,
    action: &'static str,
    reason: &'static str,
    note: String,
}

impl Events {
    /// Also gives the publisher, which ends when this is dropped and the queue is empty.
    pub fn new(
        client: Client,
        host: &str,
        readiness: Arc<Readiness>,
    ) -> (Self, impl Future<Output = ()> + use<>) {
        let (queue, notices) = mpsc::channel(QUEUE_LENGTH);
        let publisher = publish(
            notices,
            client,
            plain(host, INSTANCE_BYTES),
            Arc::clone(&readiness),
        );
        (Self { queue, readiness }, publisher)
    }

    pub fn announce(&self, Stored { id, uid, new, .. }: &Stored, milestone: &Milestone) {
        let is_warning = *milestone == Milestone::Finished && new.phase == Phase::Failed;
        let (action, reason, note) = match milestone {
            Milestone::Started => {
                let note = match some_of(new.targets.iter().map(|target| &target.id)) {
                    none if none.is_empty() => "Started a run".into(),
                    targets => format!("Waiting for {targets}"),
                };
                ("Wait", "Started", note)
            }
            Milestone::SyncStarted(target, sync) => {
                let note = format!("Syncing {} to {}", target.id, some_of(&sync.revisions));
                ("Sync", "SyncStarted", note)
            }
            Milestone::Finished if is_warning => (
                "Wait",
                new.reason.map_or("Failed", |reason| reason.as_str()),
                new.message.clone(),
            ),
            Milestone::Finished => ("Wait", "Succeeded", new.message.clone()),
        };
        let notice = Notice {
            wait: id.clone(),
            uid: uid.clone(),
            at: time::now(),
            is_warning,
            action,
            reason,
            note,
        };
        if self.queue.try_send(Box::new(notice)).is_err() {
            self.readiness.metrics.count_dropped_event();
        }
    }
}

/// An Event that fails is not sent again: the status has all that it would have said.
async fn publish(
    mut notices: mpsc::Receiver<Box<Notice>>,
    client: Client,
    host: String,
    readiness: Arc<Readiness>,
) {
    let mut was_failing = false;
    while let Some(notice) = notices.recv().await {
        let backlog = notices.len();
        let events = Api::namespaced(client.clone(), notice.wait.namespace());
        let event = notice.into_event(&host);
        let result = within(
            REQUEST_TIMEOUT,
            events.create(&PostParams::default(), &event),
        )
        .await;
        readiness
            .metrics
            .count_request("event", result.as_ref().map(drop));
        if !was_failing && let Err(error) = &result {
            warn!(%error, "cannot publish Events");
        }
        was_failing = result.is_err();
        if (backlog + 2..QUEUE_LENGTH / 2).contains(&notices.len()) {
            tokio::time::sleep(GIVE_WAY).await;
        }
    }
}

impl Notice {
    fn into_event(self, host: &str) -> Event {
        Event {
            metadata: ObjectMeta {
                // The API server cuts this to make room. A name with a suffix could be too long.
                generate_name: Some(self.wait.name().into()),
                ..ObjectMeta::default()
            },
            regarding: Some(ObjectReference {
                api_version: Some(ApplicationWait::api_version(&()).into()),
                kind: Some(ApplicationWait::kind(&()).into()),
                namespace: Some(self.wait.namespace().into()),
                name: Some(self.wait.name().into()),
                uid: Some(self.uid.into()),
                ..ObjectReference::default()
            }),
            event_time: Some(MicroTime(self.at)),
            type_: Some(if self.is_warning { "Warning" } else { "Normal" }.into()),
            action: Some(self.action.into()),
            reason: Some(self.reason.into()),
            note: Some(plain(&self.note, NOTE_BYTES)),
            reporting_controller: Some("argo-wait.dev/controller".into()),
            reporting_instance: Some(host.into()),
            ..Event::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(run: i64, phase: Phase, sync: Option<SyncPhase>) -> ApplicationWaitStatus {
        let sync = sync.map(|phase| {
            Box::new(SyncRecord {
                phase,
                ..SyncRecord::default()
            })
        });
        ApplicationWaitStatus {
            phase,
            started_at: Timestamp::from_second(run).ok(),
            targets: vec![TargetStatus {
                sync,
                ..TargetStatus::default()
            }],
            ..ApplicationWaitStatus::default()
        }
    }

    #[test]
    fn each_milestone_is_passed_once_however_many_writes_it_takes() {
        let history = [
            (
                status(1, Phase::Waiting, Some(SyncPhase::Intended)),
                "start",
            ),
            (status(1, Phase::Waiting, Some(SyncPhase::Started)), "sync"),
            (status(1, Phase::Waiting, Some(SyncPhase::Succeeded)), ""),
            (
                status(1, Phase::Succeeded, Some(SyncPhase::Succeeded)),
                "end",
            ),
            // As after an edit of the timeout.
            (status(1, Phase::Succeeded, Some(SyncPhase::Succeeded)), ""),
            (
                status(2, Phase::Failed, Some(SyncPhase::Failed)),
                "start sync end",
            ),
        ];
        let mut old = &ApplicationWaitStatus::default();
        for (new, expected) in &history {
            let name = |milestone| match milestone {
                Milestone::Started => "start",
                Milestone::SyncStarted(..) => "sync",
                Milestone::Finished => "end",
            };
            let passed: Vec<_> = Milestone::between(old, new).into_iter().map(name).collect();
            assert_eq!(passed.join(" "), *expected);
            old = new;
        }
    }
}
