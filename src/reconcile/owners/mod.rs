//! The parents and ApplicationSets that write a target's apps.
//!
//! A commit that changes what an owner writes leaves the app Synced and Healthy under its old spec.
//! So an app counts only once its owners, from the root down, have seen the push and owe it nothing.
//! Each link is checked once, and the members of a target share the answers.

mod chain;
mod sets;

use std::collections::BTreeMap;

use jiff::Timestamp;

pub(super) use sets::Regenerated;

use super::Context;
use crate::{
    api::{AppTarget, Reason, RefreshMode},
    cache::{Need, RefreshKind, Seq, Subscription},
    objects::{Application, Key, Object, Source, Str, fingerprint},
    verdict::{
        Check, Doubt, Verdict,
        application::Pins,
        owner::{self, Parent},
    },
};

const MEND_OWNER: &str = "fix that, or set ownerPolicy to Ignore (--owner-policy ignore)";

#[derive(Debug)]
pub(super) struct Owners {
    /// A refresh shows the push if it was requested after this.
    since: Seq,
    /// Reads from before this prove nothing.
    read_floor: Seq,
    is_pin_seen: bool,
    /// By the object that is owned.
    links: BTreeMap<Key, Link>,
    states: BTreeMap<Key, OwnerState>,
    /// The parents whose later waves were not waited for, since their syncs may wait for this run.
    at_gate: Vec<Key>,
    has_news: bool,
}

#[derive(Debug, Default)]
struct Link {
    /// Stands for the object's sources as the run first saw them, until the link has been reported.
    sources: Option<u64>,
    settled: Option<Settled>,
    /// Its parent does not list it. That may be since it is new, so the link is checked each time.
    is_unlisted: bool,
}

#[derive(Clone, Debug)]
struct Settled {
    uid: Str,
    /// The object must be read after this, since an owner may have just written it. Absent if no
    /// owner was involved.
    at: Option<Seq>,
    notes: Vec<String>,
}

#[derive(Debug, Default)]
struct OwnerState {
    read_since: Seq,
    error_since: Option<Timestamp>,
    /// Since when a parent's status has described an older spec, or may have lagged this hydration.
    uncompared_since: Option<Seq>,
    hydration: Option<Str>,
    regeneration: sets::Progress,
}

/// What is asked of an object's owners.
#[derive(Clone, Copy)]
pub(super) struct Query<'q> {
    pub index: usize,
    pub goal: &'q AppTarget,
    pub pins: Pins<'q>,
    /// If every source of the app has an exact pin: each source with its pin.
    pub exact: Option<&'q [(&'q Source, &'q str)]>,
    /// Where an owner is if its mark names no namespace.
    pub argocd_namespace: &'q str,
}

impl<'q> Query<'q> {
    pub fn unpinned(index: usize, goal: &'q AppTarget, argocd_namespace: &'q str) -> Self {
        Self {
            index,
            goal,
            pins: Pins::default(),
            exact: None,
            argocd_namespace,
        }
    }

    /// An exact pin involves only the owners that read the pinned repository.
    fn involves(&self, owner: &Object) -> bool {
        let Some(exact) = self.exact else {
            return true;
        };
        let sources = owner
            .application()
            .into_iter()
            .flat_map(Application::pinned_sources);
        let generated = owner
            .application_set()
            .into_iter()
            .flat_map(|set| &set.repositories);
        let mut urls = sources.map(|source| &source.repo_url).chain(generated);
        urls.any(|url| exact.iter().any(|(source, _)| source.is_at(url)))
    }

    /// Whether these revisions are the pins, as far as they are of the pinned repositories.
    fn is_at_pin<'s>(&self, revisions: impl Iterator<Item = (&'s Source, &'s Str)>) -> bool {
        let exact = self.exact.unwrap_or_default();
        let mut answers = revisions.filter_map(|(source, revision)| {
            let (_, pin) = exact
                .iter()
                .find(|(pinned, _)| pinned.is_from(&source.repo_url, &source.chart))?;
            Some(source.is_exactly(revision, pin))
        });
        answers.next() == Some(true) && answers.all(|answer| answer)
    }

    fn shows_pin(&self, app: &Application) -> bool {
        app.compared_to_spec && app.error().is_none() && self.is_at_pin(app.compared.iter())
    }

    /// A Workflow that deploys by setting `targetRevision` leaves the app tracking the pin itself.
    fn is_patched(&self, child: &Object) -> bool {
        let tracks_pin = child
            .application()
            .is_some_and(|app| self.pins.are_tracked_by(app.pinned_sources()));
        match child.is_patched() {
            Some(is_patched) => is_patched || (tracks_pin && self.exact.is_some()),
            None => tracks_pin,
        }
    }
}

impl Owners {
    pub fn new(now: Seq) -> Self {
        Self {
            since: now,
            read_floor: now,
            is_pin_seen: false,
            links: BTreeMap::new(),
            states: BTreeMap::new(),
            at_gate: Vec::new(),
            has_news: false,
        }
    }

    /// The pinned commit may have been pushed after the run began, so earlier checks do not count.
    pub fn note_pin(&mut self, now: Seq) {
        if !std::mem::replace(&mut self.is_pin_seen, true) {
            self.check_again(now);
        }
    }

    pub fn check_again(&mut self, now: Seq) {
        if self.since != now {
            self.since = now;
            self.links.values_mut().for_each(|link| link.settled = None);
            self.states
                .values_mut()
                .for_each(|state| state.regeneration = sets::Progress::default());
        }
    }

    /// Requires new reads. No owner is looked at while an app's watch is broken, and the list that
    /// follows can be older than what was known.
    pub fn doubt(&mut self, now: Seq) {
        self.read_floor = now;
    }

    /// Whether an owner has been checked since the last call. It may have written new apps.
    pub fn take_news(&mut self) -> bool {
        std::mem::take(&mut self.has_news)
    }

    /// Passes, with notes, once the object's owners owe it nothing and it has been read since.
    pub fn check<'a>(
        &mut self,
        child: &'a Object,
        query: &Query<'_>,
        cx: &mut Context<'a>,
    ) -> Check<Vec<String>> {
        if chain::owner_of(child, query).is_none() && !self.links.contains_key(&child.key) {
            return Ok(Vec::new());
        }
        self.recheck_gates(cx);
        if let Some(link) = self.links.get_mut(&child.key)
            && std::mem::take(&mut link.is_unlisted)
        {
            link.settled = None;
        }
        if self.settled(child).is_none() {
            let sources = sources_of(child);
            self.links.entry(child.key.clone()).or_insert(Link {
                sources,
                ..Link::default()
            });
            self.settle(child, query, cx)?;
        }
        self.require_read(child, cx)?;
        let link = self.links.entry(child.key.clone()).or_default();
        let Some(settled) = &mut link.settled else {
            return Ok(Vec::new());
        };
        if link
            .sources
            .take()
            .is_some_and(|first| Some(first) != sources_of(child))
            && query.pins.is_empty()
        {
            settled
                .notes
                .push("its owner changed its source during the wait".into());
        }
        Ok(settled.notes.clone())
    }

    /// A sync that gets past its hook by itself was not waiting for this run, so its later waves count.
    fn recheck_gates(&mut self, cx: &mut Context<'_>) {
        let before = self.at_gate.len();
        self.at_gate.retain(|parent| {
            cx.follow(&Subscription::Object(parent.clone()));
            (cx.cache.get(parent).and_then(Object::application))
                .is_some_and(|app| may_wait_for_this(app, cx))
        });
        if self.at_gate.len() < before {
            self.links.values_mut().for_each(|link| link.settled = None);
        }
    }

    /// What the check of an object's owners had to say, if it has passed.
    pub fn notes(&self, child: &Object) -> Vec<String> {
        let notes = self.settled(child).map(|settled| settled.notes.clone());
        notes.unwrap_or_default()
    }

    fn settled(&self, object: &Object) -> Option<&Settled> {
        let settled = self.links.get(&object.key)?.settled.as_ref();
        settled.filter(|settled| settled.uid == object.meta.uid)
    }

    fn require_read(&self, object: &Object, cx: &mut Context<'_>) -> Check {
        match self.settled(object).and_then(|settled| settled.at) {
            Some(at) => cx.try_current(&Subscription::Object(object.key.clone()), at),
            None => Ok(()),
        }
    }

    /// Checks the links above `child` from the top down. Parents are refreshed side by side.
    fn settle<'a>(&mut self, child: &'a Object, query: &Query<'_>, cx: &mut Context<'a>) -> Check {
        let chain = self.chain(child, query, cx);
        let (mut above, mut notes) = (chain.proof, chain.notes);
        let mut is_checked = false;
        for link in chain.objects.windows(2).rev() {
            let (below, owner) = (link[0], link[1]);
            above = above.and_then(|()| self.require_read(owner, cx));
            let outcome = match (owner.application(), &above) {
                (Some(app), _) => self.check_parent(owner, app, below, query, cx),
                (None, Ok(())) => self.check_set(owner, query, cx),
                (None, Err(_)) => Ok(None),
            };
            let outcome = outcome.map_err(|verdict| cx.as_told_of(owner, verdict));
            above = above.and(outcome).map(|note| notes.extend(note));
            if above.is_ok() {
                self.note_settled(below, Some(cx.cache.seq()), &notes);
                self.has_news = true;
                is_checked = true;
            }
        }
        if above.is_ok() && !is_checked {
            self.note_settled(child, None, &notes);
        }
        above
    }

    fn note_settled(&mut self, object: &Object, at: Option<Seq>, notes: &[String]) {
        let settled = Settled {
            uid: object.meta.uid.clone(),
            at,
            notes: notes.to_vec(),
        };
        self.links.entry(object.key.clone()).or_default().settled = Some(settled);
    }

    fn needed_refresh(
        &self,
        owner: &Object,
        app: &Application,
        query: &Query<'_>,
        cx: &Context<'_>,
    ) -> Option<RefreshKind> {
        if !query.involves(owner) || query.shows_pin(app) {
            return None;
        }
        missing_refresh(owner, self.since, true, cx)
    }

    fn check_parent(
        &mut self,
        owner: &Object,
        app: &Application,
        child: &Object,
        query: &Query<'_>,
        cx: &mut Context<'_>,
    ) -> Check<Option<String>> {
        if let Some(kind) = self.needed_refresh(owner, app, query, cx) {
            request_refresh(owner, kind, cx);
            let waiting = unanswered(&owner.key, "answer a refresh");
            // A hydrator that is off, or skips the app, never answers, and an error may say why.
            return Err(
                match app.error().filter(|_| kind == RefreshKind::Hydration) {
                    Some(error) => waiting.quoting(&error.message),
                    None => waiting,
                },
            );
        }
        if let Some(error) = owner::error_of(app) {
            return Err(owner::pending(&owner.key, "has an error")
                .quoting(error)
                .advising(MEND_OWNER));
        }
        // Argo CD can miss an edit that comes just as it finishes a comparison.
        let state = self.states.entry(owner.key.clone()).or_default();
        let since = &mut state.uncompared_since;
        let hydration = app.hydration.as_ref().map(|it| it.last_result.clone());
        if state.hydration != hydration {
            (state.hydration, *since) = (hydration, None);
        }
        // Only another refresh tells whether a dry commit is queued, or the hydrated one overtaken.
        let may_be_queued = owner
            .hydration()
            .is_some_and(|it| it.later_revision.is_some());
        let may_lag = may_be_queued
            || owner
                .hydration()
                .is_some_and(|it| app.compared.revisions.first() != Some(&it.last_result));
        let would_undo_patch = app.auto_sync.is_some() && child.is_patched() == Some(true);
        *since = ((!app.compared_to_spec && !would_undo_patch) || may_lag)
            .then(|| since.unwrap_or(cx.cache.seq()));
        if let Some(since) = since.filter(|_| query.goal.refresh != RefreshMode::None)
            && let Some(kind) = missing_refresh(owner, since, may_be_queued, cx)
            && cx.cache.refresh_refusal(&owner.key, since).is_none()
        {
            request_refresh(owner, kind, cx);
            if may_lag {
                return Err(unanswered(&owner.key, "hydrate its latest commit"));
            }
        }
        let parent = Parent {
            object: owner,
            app,
            is_child_patched: query.is_patched(child) || cx.rewritten.contains(&child.key),
            has_synced_pin: app
                .last_recorded()
                .is_some_and(|last| query.is_at_pin(last.iter()) && app.has_sources_of(last)),
        };
        let note = parent.require_nothing_owed(&child.key)?;
        if query.goal.name.is_none() && query.goal.application_set.is_none() {
            let sibling = |key: &Key| cx.cache.get(key).filter(|_| cx.may_consult(key));
            let is_patched =
                |key: &Key| sibling(key).is_some_and(|sibling| query.is_patched(sibling));
            match parent.require_no_child_owed(is_patched) {
                Err(owed) if !may_wait_for_this(app, cx) => return Err(owed),
                Err(_) if !self.at_gate.contains(&owner.key) => {
                    self.at_gate.push(owner.key.clone())
                }
                _ => {}
            }
        }
        Ok(note)
    }

    fn check_set(
        &mut self,
        owner: &Object,
        query: &Query<'_>,
        cx: &mut Context<'_>,
    ) -> Check<Option<String>> {
        let is_target = query.goal.application_set.as_deref() == Some(owner.key.name());
        let may_rewrite = is_target || !self.is_managed(owner, query, cx);
        let regenerated = self.regenerate(owner, may_rewrite, query, cx);
        if let Some(error) = owner.application_set().and_then(|set| set.error()) {
            return Err(owner::pending(&owner.key, "has an error")
                .quoting(&error.message)
                .advising(MEND_OWNER));
        }
        match regenerated {
            Regenerated::Pending => Err(unanswered(&owner.key, "generate its Applications again")),
            Regenerated::Yes(note) => Ok(note),
            Regenerated::Refused(_) => {
                Ok(Some(chain::left_out(&owner.key, "it may not be refreshed")))
            }
            Regenerated::No(why) => Ok(Some(chain::left_out(&owner.key, why))),
        }
    }
}

/// Whether a parent's sync stands at a hook or at this wait, its own or a child's. Its later waves
/// may then come only once this wait has passed.
fn may_wait_for_this(parent: &Application, cx: &Context<'_>) -> bool {
    let is_at_gate = |app: &Application| {
        app.running_operation().is_some_and(|operation| {
            operation
                .results
                .iter()
                .any(|result| result.awaited && !result.hook.is_empty())
                || cx.gate().is_some_and(|gate| gate.is_part_of(app))
        })
    };
    let awaited = parent
        .resources
        .iter()
        .filter(|entry| entry.is_awaited() && parent.is_busy);
    let mut children = awaited.filter_map(|entry| cx.cache.get(&entry.id.key()?)?.application());
    is_at_gate(parent) || children.any(is_at_gate)
}

fn sources_of(object: &Object) -> Option<u64> {
    object
        .application()
        .map(|app| fingerprint(&app.sources_json))
}

/// What a parent has yet to answer since then.
fn missing_refresh(
    owner: &Object,
    since: Seq,
    needs_dry_head: bool,
    cx: &Context<'_>,
) -> Option<RefreshKind> {
    if needs_dry_head && cx.cache.lacks_hydration(owner, since) {
        return Some(RefreshKind::Hydration);
    }
    (cx.cache.refreshed(&owner.key, since, false).is_none()).then_some(RefreshKind::Normal)
}

fn request_refresh(object: &Object, kind: RefreshKind, cx: &mut Context<'_>) {
    let key = object.key.clone();
    cx.follow(&Subscription::Object(key.clone()));
    cx.need(match object.meta.refresh_pending() {
        true => Need::Nudge(key),
        false => Need::Refresh {
            key,
            kind,
            optional: true,
        },
    });
}

fn unanswered(owner: &Key, task: &str) -> Verdict {
    let detail = format!("waiting for its owner, {owner}, to {task}");
    Verdict::unsure(Doubt::Refreshing, Reason::OwnerPending, detail)
}
