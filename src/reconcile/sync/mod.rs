//! The syncs of one target: whose turn it is, and at which revisions.

mod records;
mod request;
mod syncer;
mod withdrawal;

use std::{
    borrow::Cow,
    cell::LazyCell,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;

use super::{Context, members::Members, object::ToSync};
use crate::{
    api::{
        AppTarget, MAX_SYNCS, MemberSync, Reason, SourceRevision, SyncPhase, SyncRecord, SyncSpec,
    },
    cache::{Failure, Request, Subscription},
    objects::{Application, Key, Object, Str},
    time,
    verdict::{Check, Verdict},
};
use syncer::{Progress, Syncer};

/// How long a member that has yet to get an answer keeps those after it waiting.
const PATIENCE: Duration = Duration::from_secs(10);

/// A sync request that a pass wants made, and whose answer its run must be given.
#[derive(Clone, Debug, PartialEq)]
pub struct SyncOrder {
    pub request: Request,
    pub(super) target: usize,
    app: Key,
    token: String,
}

#[derive(Debug)]
pub(super) struct Syncs {
    target: usize,
    namespace: Str,
    named: Option<Key>,
    apps: BTreeMap<Key, Syncer>,
    /// The apps that have had no verdict since their sync began.
    open: BTreeSet<Key>,
    /// The like syncs of the target's dependencies. A canary that is in the fleet too is not synced again.
    done_before: BTreeMap<Key, EarlierSync>,
    /// The apps that have just taken one of those for their own.
    adopted: Vec<Key>,
    pub chosen: Vec<SourceRevision>,
    /// What the named app ran before its sync, and whether it has several sources, until it is stored.
    previous: Option<(Box<[Str]>, bool)>,
    /// The members that have kept others waiting, and until when they may.
    awaited: BTreeMap<Key, Timestamp>,
    /// The records as the status holds them. Absent once one has changed.
    listed: Option<Arc<[MemberSync]>>,
}

impl Syncs {
    pub fn record(&self, app: &Key) -> Option<&SyncRecord> {
        self.apps.get(app).map(|syncer| &syncer.record)
    }

    pub fn count(&self) -> usize {
        self.apps.len()
    }

    pub fn succeeded(&self) -> impl Iterator<Item = (Key, SyncRecord)> {
        let done = self
            .apps
            .iter()
            .filter(|(_, syncer)| syncer.record.phase == SyncPhase::Succeeded);
        done.map(|(key, syncer)| (key.clone(), syncer.record.clone()))
    }

    pub fn inherit(&mut self, done: Vec<(Key, EarlierSync)>) {
        self.done_before = done
            .into_iter()
            .filter(|(key, _)| self.named.as_ref() != Some(key))
            .collect();
    }

    /// The apps to judge though they have not changed. An intended sync waits for its record to be
    /// stored, and for the API server's answer.
    pub fn take_due(&mut self) -> Vec<Key> {
        let mut due = std::mem::take(&mut self.adopted);
        due.extend(self.intended().cloned());
        due
    }

    /// The apps whose request has yet to take effect.
    fn intended(&self) -> impl Iterator<Item = &Key> {
        let is_intended = |app: &&Key| {
            self.record(app)
                .is_some_and(|record| record.phase == SyncPhase::Intended)
        };
        self.open.iter().filter(is_intended)
    }

    /// Another leader may have sent requests while this process was not looking.
    pub fn doubt(&mut self) {
        self.apps.values_mut().for_each(Syncer::doubt);
    }

    pub fn answered(&mut self, order: &SyncOrder, result: Result<(), Failure>, now: Timestamp) {
        if let Some(syncer) = self
            .apps
            .get_mut(&order.app)
            .filter(|syncer| syncer.record.token == order.token)
        {
            syncer.answered(result, now);
        }
    }

    /// Brings an app's record up to date. Passes if the app is now to be judged as usual, or if
    /// there is no record and one is to be made.
    pub fn observe(&mut self, object: &Object, app: &Application, cx: &mut Context<'_>) -> Check {
        self.update(&object.key, |syncer| syncer.observe(object, app, cx))?;
        // A request that came to nothing has committed the run to no revision.
        if self.apps.is_empty() && !cx.is_retry {
            self.chosen.clear();
        }
        Ok(())
    }

    /// For an app that is no longer judged. Its own sync can still fail it.
    pub fn require_no_failure(&mut self, key: &Key, cx: &Context<'_>) -> Check {
        self.update(key, |syncer| syncer.require_no_failure(cx.cache.get(key)))
    }

    fn update(&mut self, app: &Key, step: impl FnOnce(&mut Syncer) -> Check<Progress>) -> Check {
        let Some(syncer) = self.apps.get_mut(app) else {
            return Ok(());
        };
        let state = |record: &SyncRecord| (record.phase, record.carried_over, record.withdrawn);
        let before = state(&syncer.record);
        let progress = step(syncer);
        if before != state(&syncer.record) {
            self.listed = None;
        }
        if progress? == Progress::Void {
            self.apps.remove(app);
            self.open.remove(app);
            self.listed = None;
        }
        Ok(())
    }

    /// Frees an app's place.
    pub fn close(&mut self, app: &Key) {
        if self
            .record(app)
            .is_some_and(|record| record.phase != SyncPhase::Intended)
        {
            self.open.remove(app);
        }
    }

    /// Sends the requests that are on record, and records the intent to sync the next apps.
    pub fn act(&mut self, members: &Members, goal: &AppTarget, cx: &mut Context<'_>) -> Check {
        let Some(sync) = &goal.sync else {
            return Ok(());
        };
        self.send(members, sync, cx);

        let mut free = sync.places().saturating_sub(self.places_taken(members, cx));
        if free == 0 || !cx.may_begin_syncs {
            return Ok(());
        }
        for (key, to_sync) in members.queue() {
            if self.apps.contains_key(key) {
                continue;
            }
            let Some(to_sync) = to_sync else {
                let until = *self
                    .awaited
                    .entry(key.clone())
                    .or_insert(time::after(cx.now, PATIENCE));
                if cx.now >= until {
                    continue;
                }
                cx.wake_at(until);
                break;
            };
            let chosen = self.chosen.len();
            self.intend(key, to_sync, goal, cx)?;
            free -= 1;
            // The others were judged before these revisions were chosen.
            if free == 0 || self.chosen.len() > chosen {
                break;
            }
        }
        Ok(())
    }

    fn send(&mut self, members: &Members, sync: &SyncSpec, cx: &mut Context<'_>) {
        let is_due = LazyCell::new(|| members.turns());
        for key in Vec::from_iter(self.intended().filter(|key| members.may_sync(key)).cloned()) {
            let sync = spec_for(sync, members.is_child(&key));
            let is_stored = self.is_stored(&key, cx);
            let Some(syncer) = self.apps.get_mut(&key).filter(|_| is_stored) else {
                continue;
            };
            if !is_due(&key) {
                syncer.give_way(key, cx);
            } else {
                let request = syncer.request(&key, &sync, cx);
                cx.actions.syncs.extend(request.map(|request| SyncOrder {
                    request,
                    target: self.target,
                    app: key,
                    token: syncer.record.token.clone(),
                }));
            }
        }
    }

    /// An app that has left the target or is being deleted counts only while its sync runs.
    fn places_taken(&self, members: &Members, cx: &mut Context<'_>) -> usize {
        let takes_place = |key: &&Key| {
            let is_going = cx.cache.get(key).is_some_and(|app| app.meta.deleting);
            let may_be_member =
                members.may_sync(key) || (members.is_tree_in_doubt() && !members.contains(key));
            if may_be_member && !is_going {
                return true;
            }
            cx.follow(&Subscription::Object((*key).clone()));
            self.apps[*key].may_be_running(cx.cache.get(key))
        };
        self.open.iter().filter(takes_place).count()
    }

    fn intend(
        &mut self,
        key: &Key,
        to_sync: &ToSync,
        goal: &AppTarget,
        cx: &mut Context<'_>,
    ) -> Check {
        let object = cx
            .cache
            .get(key)
            .filter(|object| object.meta.version == to_sync.version);
        let Some((object, app)) = object.and_then(|object| Some((object, object.application()?)))
        else {
            return Ok(());
        };
        if require_may_start(object, app, cx).is_err() {
            return Ok(());
        }
        cx.syncs_recorded += 1;
        require_few_enough(cx.syncs_recorded)?;
        let token = records::token(cx.wait, self.target, &to_sync.version.to_string());
        // Only for a name that the app tracks does Argo CD show what it means now.
        let has_moved = |done: &SyncRecord| {
            let mut sources = app.compared.sources.iter().zip(&to_sync.revisions);
            sources.all(|(source, name)| source.tracks(name))
                && *app.compared.revisions != done.revisions
        };
        let is_done = |earlier: &EarlierSync| {
            let done = &earlier.record;
            // Others commit to a hydrated branch too, and its head is then still the same release.
            let is_same = *to_sync.revisions == done.revisions
                || (earlier.has_same_override && !has_moved(done))
                || (!goal.overrides_revision()
                    && to_sync.revisions == app.compared.revisions
                    && app.is_last_hydration(&done.revisions));
            done.app_uid == object.meta.uid && is_same && app.applied_revisions() == done.revisions
        };
        let syncer = match self.done_before.remove(key).filter(is_done) {
            Some(done) => {
                self.adopted.push(key.clone());
                Syncer::resume(done.record)
            }
            None => Syncer::intend(token, object, app, &to_sync.revisions),
        };
        self.apps.insert(key.clone(), syncer);
        self.open.insert(key.clone());
        self.listed = None;
        cx.choose(&mut self.chosen, object, app, &to_sync.revisions);
        if self.named.as_ref() == Some(key) {
            let last = app.last_recorded().map(|last| last.revisions.clone());
            self.previous = Some((last.unwrap_or_default(), app.multi_source));
        }
        Ok(())
    }
}

/// A sync that a dependency has made in the same way.
#[derive(Debug)]
pub(super) struct EarlierSync {
    pub record: SyncRecord,
    /// The record has what an override resolved to, and not its name.
    pub has_same_override: bool,
}

/// An app below the target's own inherits only `prune`.
pub(super) fn spec_for(sync: &SyncSpec, is_child: bool) -> Cow<'_, SyncSpec> {
    match is_child {
        true => Cow::Owned(SyncSpec {
            prune: sync.prune,
            ..SyncSpec::default()
        }),
        false => Cow::Borrowed(sync),
    }
}

pub(super) fn require_few_enough(syncs: usize) -> Check {
    if syncs <= MAX_SYNCS {
        return Ok(());
    }
    Err(Verdict::refused(
        Reason::TooLarge,
        format!("the wait would sync more than {MAX_SYNCS} apps"),
    )
    .advising("split the release among several waits"))
}

pub(super) fn require_may_start(object: &Object, app: &Application, cx: &mut Context<'_>) -> Check {
    if let Some(closure) = cx.closure(object, app)? {
        return Err(closure.holding("its sync"));
    }
    let obstacle = if cx.wait.deleting {
        "the wait is being deleted"
    } else if cx.is_overdue() {
        "the deadline has passed"
    } else {
        return Ok(());
    };
    Err(Verdict::blocked(
        Reason::SyncQueued,
        format!("no sync is started, since {obstacle}"),
    ))
}
