//! What a pass needs beside a good status: an answer from Argo CD, and then the word of the workloads.
//!
//! Argo CD's status lags its own syncs, and stands still while Argo CD is down.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    application::Member,
    context::Context,
    hydrator, refresh,
    rules::{self, CACHE_LAG, Evaluation, RefreshAccess},
};
use crate::{
    api::{Reason, WantedHealth, Witness},
    cache::{Need, RefreshKind, Seq},
    kinds::workloads::{Live, Reader},
    objects::{Health, Key, Kind, Object, Resource, fingerprint},
    time,
    verdict::{Check, Standing, Suspects, Verdict},
};

/// Users can replace Argo CD's health checks, so its word stands against a workload that stays as it is for so long.
const PATIENCE: Duration = Duration::from_mins(1);
/// The shortest and longest pause between two reads of a workload that disagrees.
const PAUSES: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(4));
const VOUCHED: &str = "vouched";
const ROLLED_OUT: &str = "rolled out";
const TEMPLATE: &str = "template";
const READ_AGAIN: &str = "read again";

/// A workload that disagrees with Argo CD.
struct Dissent<'a> {
    verdict: Verdict,
    live: Live<'a>,
    /// A health check of the user's own could explain it.
    may_yield: bool,
}

impl<'a> Member<'a, '_> {
    /// Whether the last judgement found the status good, and nothing in it has changed since.
    pub fn was_vouched_for(&self, cx: &Context<'_>) -> bool {
        cx.view
            .marks()
            .recall(VOUCHED, Some(self.claim()))
            .is_some()
    }

    fn claim(&self) -> u64 {
        let app = self.app;
        let status = (&app.compared.revisions, app.sync, app.health);
        fingerprint((
            &self.object.meta.uid,
            rules::epoch(app, &self.wanted),
            status,
        ))
    }

    /// Puts a status that passes to the other witnesses. Gives those that cannot be had.
    pub fn require_witnesses(
        &self,
        evaluation: &Evaluation,
        cx: &Context<'a>,
    ) -> Check<Vec<Witness>> {
        self.require_no_vanished_job(&evaluation.verdict, cx)?;
        let (verdict, may_refresh) = (&evaluation.verdict, self.may_refresh(cx));
        let is_vouched = verdict.standing == Standing::Passed;
        if is_vouched && !cx.view.is_subject_current() {
            return Ok(Vec::new());
        }
        let vouched = (cx.view.marks()).since(VOUCHED, is_vouched.then(|| self.claim()));
        if !is_vouched {
            let is_rolling_out = matches!(
                verdict.suspects,
                Some(Suspects::Judged { are_wanted: true })
            );
            if is_rolling_out && cx.view.is_subject_current() {
                self.note_templates(cx);
                // Asked for now, the answer adds no delay once the pods are ready.
                if may_refresh && verdict.standing == Standing::Blocked {
                    self.has_answered(cx);
                }
            }
            return Ok(Vec::new());
        }
        let mut unchecked = Vec::new();
        if !may_refresh {
            let was_answered = self.refreshes.is_answered && cx.task.stable_at.is_none();
            unchecked.extend((!was_answered).then_some(Witness::Refresh));
        } else if !self.has_answered(cx) {
            return Err(hydrator::refreshing(self.app));
        }
        if !self.require_workloads(evaluation, (vouched.seq, vouched.time), cx)? {
            unchecked.push(Witness::Workloads);
        }
        Ok(unchecked)
    }

    fn workloads(&self) -> impl Iterator<Item = (&Resource, Key)> {
        let judged = self.wanted.filters.select(self.app);
        let kept =
            judged.filter(|it| !it.requires_pruning && self.wanted.health != WantedHealth::Any);
        kept.filter_map(|it| {
            Some((
                it,
                it.id.workload().filter(|key| Reader::takes(key.kind()))?,
            ))
        })
    }

    /// Says whether all of them were read and agree.
    fn require_workloads(
        &self,
        evaluation: &Evaluation,
        vouched: (Seq, Timestamp),
        cx: &Context<'a>,
    ) -> Check<bool> {
        let (view, marks) = (cx.view, cx.view.marks());
        let last = marks.recall(READ_AGAIN, ()).map(|it| (it.seq, it.time));
        let (since, read_at) = last.unwrap_or(vouched).max(vouched);
        let mut reader = Reader::new(self.object, since, view);
        let (mut dissents, mut is_all_read) = (Vec::new(), true);
        for (entry, key) in self.workloads() {
            let live = reader.read(&key);
            is_all_read &= !matches!(live, Live::Unknown);
            let is_undone = evaluation.rests_on_last_sync && self.is_undone(entry, &key, live, cx);
            dissents.extend(self.dissent(entry, live, is_undone));
        }
        dissents.sort_by_key(|it| it.may_yield);
        let Some(first) = dissents.first() else {
            if !is_all_read && reader.is_proven {
                self.require_time_for_cache(vouched.1, cx)?;
            }
            return Ok(is_all_read || !reader.is_proven);
        };
        let state = (vouched.0, Vec::from_iter(dissents.iter().map(|it| it.live)));
        let unchanged_since = marks.since("dissent", state).time;
        if first.may_yield && self.is_compared_after(time::after(unchanged_since, PATIENCE), cx) {
            return Ok(false);
        }
        let age = read_at.duration_since(vouched.1).unsigned_abs();
        let due = time::after(read_at, age.clamp(PAUSES.0, PAUSES.1));
        if view.now() < due {
            view.ask(Need::Remind(self.object.key.clone(), due));
        } else if reader.is_proven {
            marks.renew(READ_AGAIN);
            return self.require_workloads(evaluation, vouched, cx);
        }
        Err(first.verdict.clone())
    }

    /// Notes what the last sync is rolling out, from the watches of the diagnosis. A mistake can only block.
    fn note_templates(&self, cx: &Context<'a>) {
        let sync = rules::ended_operation(self.app);
        for (_, key) in self.workloads() {
            let (marks, cached) = (cx.view.marks_about(Some(&key)), cx.view.hints().get(&key));
            if let Some(workload) = cached.and_then(Object::workload)
                && workload.health != Some(Health::Healthy)
                && marks.recall(ROLLED_OUT, sync).is_none()
            {
                marks.since(ROLLED_OUT, sync);
                marks.since(TEMPLATE, workload.template);
            }
        }
    }

    /// Argo CD compares with the head alone, so behind it only the workload can tell of an undo.
    fn is_undone(&self, entry: &Resource, key: &Key, live: Live<'_>, cx: &Context<'a>) -> bool {
        let (
            Live::Present {
                images, template, ..
            },
            Some(sync),
        ) = (live, self.app.real_operation())
        else {
            return false;
        };
        let marks = cx.view.marks_about(Some(key));
        let was_noted = marks
            .recall(ROLLED_OUT, rules::ended_operation(self.app))
            .is_some();
        !self.app.ignores_templates
            && (sync.has_applied_other_than(&entry.id, images)
                || (was_noted && marks.has_changed(TEMPLATE, template)))
    }

    fn dissent(&self, entry: &Resource, live: Live<'a>, is_undone: bool) -> Option<Dissent<'a>> {
        let (app, is_job) = (self.app, entry.id.is(Kind::Job.group(), Kind::Job.as_str()));
        let against = |what: &str| format!("{what}, though Argo CD says {:?}", app.health);
        let (verdict, may_yield) = match live {
            Live::Absent if !is_job && (entry.is_synced() || entry.applied) => (
                Verdict::blocked(Reason::Unhealthy, against("Missing")),
                true,
            ),
            Live::Unknown | Live::Absent => return None,
            Live::Present { .. } if is_undone => {
                let detail = "its pod template is no longer the one that the sync of the wanted revision applied";
                let remedy = "find who changed it, or wait for the revision that runs";
                (
                    Verdict::blocked(Reason::OutOfSync, detail).advising(remedy),
                    false,
                )
            }
            Live::Present {
                is_observed: false, ..
            } => {
                let detail = against("its controller has not seen its latest spec");
                (Verdict::blocked(Reason::Progressing, detail), false)
            }
            Live::Present { health, .. } => {
                let accepts = |health| rules::accepts(self.wanted.health, health);
                let claimed = Some(app.health)
                    .filter(|it| accepts(*it))
                    .unwrap_or(Health::Healthy);
                let health = health.filter(|it| *it > claimed && !accepts(*it))?;
                let is_running = health == Health::Progressing;
                let reason = if is_running {
                    Reason::Progressing
                } else {
                    Reason::Unhealthy
                };
                let verdict = Verdict::blocked(reason, against(&format!("{health:?}")));
                (
                    verdict.suspecting(Suspects::Judged { are_wanted: true }),
                    !(is_job && is_running),
                )
            }
        };
        Some(Dissent {
            verdict: verdict.about([&entry.id]),
            live,
            may_yield,
        })
    }

    /// Without the workloads, only time shows that Argo CD's cache has caught up.
    fn require_time_for_cache(&self, vouched: Timestamp, cx: &Context<'a>) -> Check {
        let is_paused = self.app.health == Health::Suspended;
        let detail = if rules::is_just_synced(self.app) {
            "its sync has only just ended, so its health may be the previous version's"
        } else if is_paused {
            "its pause may be the previous version's"
        } else {
            return Ok(());
        };
        // The next poll can be minutes away, and Argo CD updates the health without one.
        let end = time::after(vouched, CACHE_LAG);
        if self.is_compared_after(end, cx) || (!self.may_refresh(cx) && cx.view.now() >= end) {
            return Ok(());
        }
        Err(Verdict::stale(format!(
            "{detail}; giving Argo CD time to notice"
        )))
    }

    /// A Job's TTL removes it whether or not it has failed, and the app is then Healthy again.
    fn require_no_vanished_job(&self, verdict: &Verdict, cx: &Context<'a>) -> Check {
        const FAILED: &str = "job failed";
        let is_degraded =
            verdict.standing == Standing::Faulty && self.app.health == Health::Degraded;
        let run = (
            &self.object.meta.uid,
            &self.app.compared.revisions,
            rules::ended_operation(self.app),
        );
        for (entry, key) in self.workloads().filter(|(_, key)| key.kind() == Kind::Job) {
            let marks = cx.view.marks_about(Some(&key));
            let has_failed = marks.recall(FAILED, run).is_some();
            if self.app.is_busy || !(is_degraded || has_failed) {
                continue;
            }
            let mut reader = Reader::new(self.object, cx.view.since_version(), cx.view);
            let health = match reader.read(&key) {
                _ if !reader.is_proven => continue,
                Live::Present { health, .. } => health,
                Live::Absent => Some(Health::Missing),
                Live::Unknown => entry.health,
            };
            if health == Some(Health::Degraded) && is_degraded {
                marks.since(FAILED, run);
            } else if health == Some(Health::Missing) && has_failed {
                let gone =
                    Verdict::failed(Reason::Degraded, "a Job failed, and has since been removed");
                return Err(gone.about([&entry.id]));
            }
        }
        Ok(())
    }

    /// Whether Argo CD has answered a refresh of this run, and one at the end of `stableFor`.
    fn has_answered(&self, cx: &Context<'a>) -> bool {
        match cx.task.stable_at {
            Some(end) => self.is_refreshed_since(end, cx),
            None => {
                self.refreshes.is_answered || self.is_refreshed_since(self.refreshes.joined, cx)
            }
        }
    }

    fn may_refresh(&self, cx: &Context<'a>) -> bool {
        refresh::access(&self.object.key, cx) == RefreshAccess::Allowed
    }

    /// Whether Argo CD has compared it after this time. Sees to it that it does.
    fn is_compared_after(&self, time: Timestamp, cx: &Context<'a>) -> bool {
        let (view, marks) = (cx.view, cx.view.marks());
        let compared = marks.since("compared", self.app.reconciled_at).time;
        if view.now() < time {
            view.ask(Need::Remind(self.object.key.clone(), time));
            false
        } else if self.may_refresh(cx) {
            self.is_refreshed_since(marks.since("due", time).seq, cx)
        } else {
            compared > time
        }
    }

    /// Asks for the refresh if it has not been answered.
    fn is_refreshed_since(&self, since: Seq, cx: &Context<'a>) -> bool {
        let key = &self.object.key;
        let is_answered = cx.view.answers().refreshed(key, since, false).is_some();
        if !is_answered {
            cx.view.ask(Need::Refresh {
                key: key.clone(),
                kind: RefreshKind::Normal,
                optional: false,
            });
        }
        is_answered
    }
}
