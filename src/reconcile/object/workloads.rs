//! Looks below an Application or Rollout: has its workloads watched and read, and times their pods.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;

use super::ObjectState;
use crate::{
    api::Reason,
    cache::{Need, Seq, Subscription, WatchState},
    objects::{Application, Health, Key, Kind, Message, Object, Version, fingerprint},
    reconcile::{
        Context,
        clocks::{Lapse, Period},
    },
    time,
    verdict::{
        Check, Evaluation, Standing, Verdict,
        application::{self, Filters, Wanted},
        workloads::{Basis, Cause, Findings, Survey, Suspects, Workloads},
    },
};

pub const CAUSES_SHOWN: usize = 5;
/// How long the causes in a status stay as they are, unless one of a new class comes.
const HOLD: Duration = Duration::from_secs(10);

/// What a member keeps while it looks below its object.
#[derive(Debug)]
pub(super) struct Below {
    /// Reads from before this may have proved another watch.
    since: Seq,
    /// Each with whether the latest judgement needed it.
    watches: Vec<(Subscription, bool)>,
    diagnosis: Option<Box<Diagnosis>>,
}

#[derive(Debug, Default)]
struct Diagnosis {
    /// Stands for the templates that the causes are about.
    templates: u64,
    shown: Vec<Cause>,
    held_until: Timestamp,
    /// Stands for each workload and class of problem that has been shown first.
    told: Vec<u64>,
    /// Each with the last version of its Event within the grace period, if an Event tells of it.
    failing_since: BTreeMap<Key, (Timestamp, Option<Version>)>,
    period: Period,
}

/// The findings on an app's workloads, and what they rest on.
#[derive(Default)]
pub(super) struct Surveyed {
    pub findings: Findings,
    basis: Basis,
    gap: Option<String>,
    unwatched: Option<Verdict>,
}

impl Workloads for Context<'_> {
    fn named(&self, kind: Kind, namespace: &str, prefix: &str) -> Option<Vec<&Object>> {
        let state = self.cache.watch_state(&Subscription::all(kind, namespace));
        (state == Some(&WatchState::Live))
            .then(|| self.cache.named(kind, namespace, prefix).collect())
    }

    /// Whoever writes an app can forge its status, and so could claim a namesake's workloads.
    fn argocd_namespace<'a>(&'a self, app: &'a Object, workload: &Key) -> &'a str {
        let default = &self.policy.argocd_namespace;
        match app.application() {
            Some(app) if self.may_read(workload.namespace()) => app.argocd_namespace_or(default),
            _ => default,
        }
    }

    fn is_readable(&self, namespace: &str) -> bool {
        self.may_read(namespace)
    }
}

/// Why nothing below this object is looked at, if that is so.
fn out_of_reach(object: &Object, cx: &Context<'_>) -> Option<String> {
    let why = match object.application() {
        _ if !cx.policy.diagnoses => "diagnosis is off",
        Some(app) if !app.deploys_locally => "it deploys to another cluster",
        _ => return None,
    };
    Some(format!("did not look at its workloads, since {why}"))
}

fn unmarked(basis: &Basis) -> Option<String> {
    let key = basis.unmarked.as_ref()?;
    Some(format!("found no {key} with this app's tracking mark"))
}

fn note(evaluation: &mut Evaluation, gap: String) {
    evaluation.notes.retain(|note| !gap.starts_with(note));
    evaluation.notes.push(gap);
}

impl ObjectState {
    /// The causes that the verdict tells of.
    pub fn causes(&self) -> &[Cause] {
        let diagnosis = self
            .below
            .as_ref()
            .and_then(|below| below.diagnosis.as_ref());
        match diagnosis {
            Some(diagnosis) if self.verdict.suspects.is_some() => &diagnosis.shown,
            _ => &[],
        }
    }

    pub fn keeps_open(&self, watch: &Subscription) -> bool {
        let mut watches = self.below.iter().flat_map(|below| &below.watches);
        watches.any(|(own, _)| own == watch)
    }

    /// Ends a judgement. A sure one lets go of the watches that it did not need.
    pub(super) fn release_watches(&mut self, cx: &mut Context<'_>) {
        let Some(below) = &mut self.below else {
            return;
        };
        let is_unsure = self.verdict.standing == Standing::Unsure;
        below.watches.retain_mut(|(watch, is_needed)| {
            let is_kept = std::mem::take(is_needed) || is_unsure;
            cx.actions
                .unfollows
                .extend((!is_kept).then(|| watch.clone()));
            is_kept
        });
        self.below.take_if(|below| below.watches.is_empty());
    }

    /// For a member that is not judged again.
    pub fn close_watches(&mut self, cx: &mut Context<'_>) {
        let watches = self.below.iter_mut().flat_map(|it| it.watches.drain(..));
        (cx.actions.unfollows).extend(watches.map(|(watch, _)| watch));
    }

    fn begin_survey<'a>(&self, object: &'a Object, cx: &'a Context<'_>) -> Survey<'a> {
        let watches = self.below.iter().flat_map(|below| &below.watches);
        let needed = watches.filter(|(_, is_needed)| *is_needed);
        let scopes = needed.map(|(watch, _)| watch.scope());
        Survey::new(
            object,
            cx,
            scopes.map(|(kind, it)| (kind, it.into())).collect(),
        )
    }

    /// Has what a survey looked for watched. Returns what may not be, unless a watch is yet to be live.
    fn watch(
        &mut self,
        root: &Object,
        basis: &Basis,
        cx: &mut Context<'_>,
    ) -> Check<Option<String>> {
        let mut outcome = Ok(None);
        for (kind, namespace) in &basis.scopes {
            let below = self.below.get_or_insert_with(|| {
                Box::new(Below {
                    since: cx.cache.seq(),
                    watches: Vec::with_capacity(1),
                    diagnosis: None,
                })
            });
            let watch = cx.cache.subscription(*kind, namespace);
            match cx.try_watch(&watch, &mut below.since) {
                Ok(true) => {}
                Ok(false) => {
                    let why = match cx.cache.watch_state(&watch) {
                        None if kind.is_on_demand() => "too many namespaces are watched",
                        _ => "it may not watch them",
                    };
                    let gap = format!("did not look at {kind}s in {namespace}, since {why}");
                    outcome = outcome.map(|known| known.or(Some(gap)));
                }
                Err(doubt) => outcome = outcome.and(Err(doubt)),
            }
            match below.watches.iter_mut().find(|(own, _)| *own == watch) {
                Some((_, is_needed)) => *is_needed = true,
                None if kind.is_on_demand() => below.watches.push((watch, true)),
                None => {}
            }
        }
        for workload in basis.objects.iter().filter(|key| **key != root.key) {
            cx.need(Need::Relay {
                workload: workload.clone(),
                root: root.key.clone(),
            });
        }
        let excess =
            || "did not look at all of its workloads, since they are in too many namespaces".into();
        outcome.map(|gap| gap.or_else(|| basis.is_blind.then(excess)))
    }

    /// Requires that what is watched of these is at least as new as this version of `root`.
    fn prove_below(
        &mut self,
        root: &Object,
        inputs: impl Iterator<Item = Subscription>,
        cx: &mut Context<'_>,
    ) -> Check {
        let since = self.inputs_since(root.meta.version, cx.cache.seq());
        let since = self
            .below
            .as_ref()
            .map_or(since, |below| below.since.max(since));
        let mut proof = Ok(());
        for input in inputs {
            if cx.cache.watch_state(&input) != Some(&WatchState::Live) {
                continue;
            }
            let mut read = cx.try_current(&input, since);
            // A role can lack `get`, but one that lets a watch begin has `list`.
            if read.is_ok() && !cx.is_current(&input, since) {
                let (kind, namespace) = input.scope();
                read = cx.try_current(&Subscription::all(kind, namespace), since);
            }
            proof = proof.and(read);
        }
        proof
    }

    /// Finds what the verdict on an app can use of its workloads.
    pub(super) fn survey(
        &mut self,
        object: &Object,
        app: &Application,
        wanted: &Wanted<'_>,
        cx: &mut Context<'_>,
    ) -> Surveyed {
        let mut judged = application::of_unknown_health(app, wanted);
        if !judged.is_empty() && (app.health == Health::Healthy || app.is_busy) {
            // A sibling may turn bad, and having to list then would restart `stableFor`.
            if !cx.spec.stability_period().is_zero() && out_of_reach(object, cx).is_none() {
                let mut survey = self.begin_survey(object, cx);
                survey.findings(app, &judged, &[]);
                let basis = survey.basis;
                self.watch(object, &basis, cx).ok();
            }
            judged.clear();
        }
        if judged.is_empty() && wanted.images.is_empty() {
            return Surveyed::default();
        }
        let mut surveyed = Surveyed {
            gap: out_of_reach(object, cx),
            ..Surveyed::default()
        };
        if surveyed.gap.is_none() {
            let mut survey = self.begin_survey(object, cx);
            surveyed.findings = survey.findings(app, &judged, wanted.images);
            surveyed.basis = survey.basis;
            match self.watch(object, &surveyed.basis, cx) {
                Ok(gap) => surveyed.gap = gap.or_else(|| unmarked(&surveyed.basis)),
                Err(doubt) => surveyed.unwatched = Some(doubt),
            }
        }
        surveyed
    }

    /// The proof for a verdict that was given these findings.
    pub(super) fn prove_survey(
        &mut self,
        object: &Object,
        surveyed: Surveyed,
        evaluation: &mut Evaluation,
        cx: &mut Context<'_>,
    ) -> Check {
        evaluation.notes.extend(surveyed.gap);
        // The verdict went by the app's status alone, so not even its blocker may be the right one.
        if let Some(doubt) = surveyed.unwatched
            && evaluation.verdict.standing != Standing::Unsure
        {
            evaluation.verdict = doubt;
            return Ok(());
        }
        let concludes = match evaluation.verdict.standing {
            Standing::Unsure => false,
            Standing::Blocked => cx.is_overdue(),
            Standing::Passed | Standing::Faulty | Standing::Failed => true,
        };
        let Basis {
            objects, pods_in, ..
        } = surveyed.basis;
        if !concludes || objects.is_empty() {
            return Ok(());
        }
        let pods = pods_in.iter().map(|it| Subscription::all(Kind::Pod, it));
        self.prove_below(
            object,
            objects.into_iter().map(Subscription::Object).chain(pods),
            cx,
        )
    }

    /// Puts the first cause into a verdict that has suspects, and fails it if a pod has failed for too
    /// long. Nothing else of the verdict depends on the pods.
    pub(super) fn diagnose(
        &mut self,
        object: &Object,
        filters: Filters<'_>,
        evaluation: &mut Evaluation,
        cx: &mut Context<'_>,
    ) -> Check {
        let verdict = &evaluation.verdict;
        let suspects = verdict
            .suspects
            .map(|it| it.of(object, filters))
            .unwrap_or_default();
        if suspects.is_empty() {
            if verdict.standing != Standing::Unsure
                && let Some(below) = &mut self.below
            {
                below.diagnosis = None;
            }
            return Ok(());
        }
        let (is_final, grace) = (
            verdict.standing == Standing::Failed,
            cx.spec.pod_grace_period(),
        );
        let (mut causes, mut templates, mut is_partial) = (Vec::new(), None, false);
        let mut gap = out_of_reach(object, cx);
        if gap.is_none() {
            let mut survey = self.begin_survey(object, cx);
            let found = survey.causes(&suspects);
            let basis = survey.basis;
            match self.watch(object, &basis, cx) {
                Ok(withheld) => {
                    // What a sync waits for may be a moment from showing, or a hook that is gone.
                    let is_unexplained = found.0.is_empty()
                        && matches!(verdict.suspects, Some(Suspects::Judged { .. }));
                    let matters = grace.is_some() || is_unexplained;
                    gap = withheld.or_else(|| unmarked(&basis).filter(|_| matters));
                    (causes, templates) = (found.0, Some(found.1));
                }
                // What was found stays as it is until the watch is live.
                Err(doubt) if doubt.standing == Standing::Unsure => is_partial = true,
                Err(broken) => gap = Some(broken.to_string()),
            }
        }
        evaluation.verdict.is_partial = is_partial;
        match (gap, grace) {
            (Some(gap), Some(_)) => note(
                evaluation,
                format!("{gap}, so podFailureGracePeriod cannot apply there"),
            ),
            (Some(gap), None) => note(evaluation, gap),
            (None, _) => {}
        }
        let Some(below) = &mut self.below else {
            return Ok(());
        };
        if !causes.is_empty() {
            below.diagnosis.get_or_insert_default();
        }
        let Some(diagnosis) = &mut below.diagnosis else {
            return Ok(());
        };
        let mut lapse = Lapse::Running;
        // A hook that has failed may be deleted at once.
        if let Some(templates) = templates.filter(|_| !is_final || !causes.is_empty()) {
            if let Some(grace) = grace.filter(|_| !is_final) {
                lapse = diagnosis.time(&mut causes, grace, &object.key, cx);
            }
            let is_urgent = is_final || lapse != Lapse::Running;
            diagnosis.show(causes, templates, is_urgent, &object.key, cx);
        }
        let Some(first) = diagnosis.shown.first().cloned() else {
            return Ok(());
        };
        let verdict = &mut evaluation.verdict;
        if let Some(grace) = cx
            .spec
            .pod_failure_grace_period
            .as_ref()
            .filter(|_| lapse != Lapse::Running)
        {
            *verdict = Verdict {
                suspects: verdict.suspects,
                ..Verdict::failed(Reason::PodFailing, format!("failing for {grace}"))
            };
        }
        verdict.blame(&Message::new(&first.to_string()));
        match lapse {
            Lapse::Running => return Ok(()),
            Lapse::Unconfirmed => self.doubt(cx.cache.seq()),
            Lapse::Over => {}
        }
        let inputs = [first.workload, first.object].map(Subscription::Object);
        self.prove_below(object, inputs.into_iter(), cx)
    }
}

impl Diagnosis {
    /// Times each pod that fails, and puts one that has outlasted the grace period first.
    fn time(
        &mut self,
        causes: &mut [Cause],
        grace: Duration,
        root: &Key,
        cx: &mut Context<'_>,
    ) -> Lapse {
        let known = std::mem::take(&mut self.failing_since);
        let mut clocks = Vec::new();
        for (index, cause) in causes.iter().enumerate().filter(|(_, it)| it.can_fail) {
            let clock = known.get(&cause.object).copied();
            let (since, mut event) = clock
                .filter(|(_, event)| event.is_some() == cause.event.is_some())
                .unwrap_or((cx.now, cause.event));
            if cx.now < time::after(since, grace) {
                event = cause.event;
            }
            self.failing_since
                .insert(cause.object.clone(), (since, event));
            // Only an Event that recurs after the period shows that the trouble has lasted.
            if event.is_none() || event != cause.event {
                clocks.push((since, index));
            }
        }
        let oldest = clocks.into_iter().min();
        let Some((since, index)) = oldest else {
            return Lapse::Running;
        };
        // Even with no grace the app is read again, since a later commit may have made this pod.
        let grace = grace.max(Duration::from_millis(1));
        let lapse = self.period.check(since, grace, cx);
        match lapse {
            Lapse::Running => cx.need(Need::Remind(root.clone(), time::after(since, grace))),
            Lapse::Unconfirmed | Lapse::Over => causes[..=index].rotate_right(1),
        }
        lapse
    }

    /// A pod that keeps restarting changes all the time, so only news is shown at once.
    fn show(
        &mut self,
        mut causes: Vec<Cause>,
        templates: u64,
        is_urgent: bool,
        root: &Key,
        cx: &mut Context<'_>,
    ) {
        causes.truncate(CAUSES_SHOWN);
        causes.shrink_to_fit();
        for cause in &mut causes {
            if !cx.may_read(cause.object.namespace()) {
                cause.withhold_message();
            }
        }
        let is_new_version = std::mem::replace(&mut self.templates, templates) != templates;
        if is_new_version {
            self.told.clear();
        }
        let first = causes
            .first()
            .map(|it| fingerprint((&it.workload, it.problem.class)));
        let news = first.filter(|first| !self.told.contains(first));
        self.told.extend(news);
        if causes == self.shown {
            return;
        }
        if is_urgent || is_new_version || news.is_some() || cx.now >= self.held_until {
            self.shown = causes;
            self.held_until = time::after(cx.now, HOLD);
        } else {
            cx.need(Need::Remind(root.clone(), self.held_until));
        }
    }
}
