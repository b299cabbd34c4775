//! The objects that a label selector matches, or that an ApplicationSet has generated.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::{
    api::{AppTarget, OwnerPolicy, Reason, Seen, Target},
    cache::{Change, Seq, Subscription},
    objects::{Key, Kind, Object, Version},
    reconcile::{Context, holding, object::require_generated, owners::Query, target::Shared},
    verdict::{Check, Doubt, Standing, Verdict, application::Pins},
};

#[derive(Debug)]
pub(super) struct Selection {
    subscription: Subscription,
    read_since: Seq,
    set_read_since: Seq,
    /// Whether the set of matches can be trusted.
    known: Check,
    pub notes: Vec<String>,
    /// Since when the kind's CRD has been absent, or the ApplicationSet has been in error.
    pub fault_since: Option<Timestamp>,
    pub matched: BTreeSet<Key>,
    /// The matches that the wait is not known to be allowed to read. They are no members.
    withheld: BTreeSet<Key>,
    /// The version of the target's ApplicationSet that the wait may read, until apps come or go.
    allowed_set: Option<Version>,
    /// Former matches that a dependent took further by their deletion. They count for `minCount`.
    pub deleted: BTreeSet<Key>,
    /// Since the target passed, a match has left that was to stay.
    pub has_lost_others: bool,
    /// The target has passed, and a dependent waits for all of its matches to go.
    is_outgoing: bool,
    pub first_uid: Option<String>,
}

/// How the matches have changed.
#[derive(Default)]
pub(super) struct Turnover {
    pub joined: Vec<Key>,
    pub left: Vec<Key>,
}

fn selector_of(target: &Target<'_>) -> String {
    target.label_selector()
}

impl Selection {
    pub fn new(target: &Target<'_>, seen: &Seen, cx: &Context<'_>) -> Self {
        Self {
            subscription: Subscription::matching(
                target.object_kind(),
                cx.namespace_of(target),
                selector_of(target),
            ),
            read_since: cx.cache.seq(),
            set_read_since: cx.cache.seq(),
            known: Ok(()),
            notes: Vec::new(),
            fault_since: None,
            matched: BTreeSet::new(),
            withheld: BTreeSet::new(),
            allowed_set: None,
            deleted: BTreeSet::new(),
            has_lost_others: false,
            is_outgoing: false,
            first_uid: seen.uid.clone(),
        }
    }

    pub fn update(&mut self, target: &Target<'_>, change: &Change, cx: &Context<'_>) -> Turnover {
        let mut turnover = Turnover::default();
        let counts = |object: &&Object| {
            target.selects(&object.meta) && (!object.meta.deleting || target.awaits_deletion())
        };
        let mut candidates = self.candidates(change, cx);
        self.allowed_set.take_if(|_| !candidates.is_empty());
        candidates.extend(std::mem::take(&mut self.withheld));
        for key in candidates {
            let found = cx.cache.get(&key).filter(counts);
            if found.is_some_and(|object| !self.matched.contains(&key) && !cx.may_quote(object)) {
                self.withheld.insert(key);
            } else if let Some(object) = found {
                self.first_uid
                    .get_or_insert_with(|| object.meta.uid.to_string());
                if self.matched.insert(key.clone()) {
                    self.deleted.remove(&key);
                    turnover.joined.push(key);
                }
            } else if self.matched.remove(&key) {
                turnover.left.push(key);
            }
        }
        turnover
    }

    /// The objects that may have joined or left.
    fn candidates(&self, change: &Change, cx: &Context<'_>) -> Vec<Key> {
        let (kind, namespace) = self.subscription.scope();
        match change {
            Change::Membership(key) if (key.kind(), key.namespace()) == (kind, namespace) => {
                vec![key.clone()]
            }
            Change::Membership(_) | Change::Subscription(_) | Change::Proof(_) => Vec::new(),
            Change::Watch(_) | Change::Everything => {
                let listed = cx.cache.all(kind, namespace).map(|object| &object.key);
                listed.chain(&self.matched).cloned().collect()
            }
        }
    }

    pub fn doubt(&mut self, now: Seq) {
        self.read_since = now;
    }

    /// Requires that the matches were listed after the last of their owners was checked.
    pub fn prove(&mut self, target: &Target<'_>, shared: &mut Shared, cx: &mut Context<'_>) {
        let (kind, namespace) = self.subscription.scope();
        cx.follow(&Subscription::all(kind, namespace));
        let watched = cx.require_watch(&self.subscription, &mut self.read_since);
        self.is_outgoing =
            shared.has_passed && holding::is_all_outgoing(target, &shared.deleters, cx);
        let generated = target.app().map_or(Ok(()), |goal| {
            self.require_none_withheld(goal, cx)?;
            if target.awaits_deletion() || self.is_outgoing {
                return Ok(());
            }
            self.require_set(goal, shared, cx)
        });
        if shared.owners.take_news() {
            self.read_since = cx.cache.seq();
        }
        self.known = (watched.and(generated))
            .and_then(|()| cx.require_current(&self.subscription, self.read_since));
        let faulty = self
            .known
            .as_ref()
            .is_err_and(|verdict| verdict.standing == Standing::Faulty);
        self.fault_since = faulty.then(|| self.fault_since.unwrap_or(cx.now));
    }

    fn require_none_withheld(&self, goal: &AppTarget, cx: &mut Context<'_>) -> Check {
        let Some(object) = self.withheld.first().and_then(|key| cx.cache.get(key)) else {
            return Ok(());
        };
        cx.require_access_to_match(object, goal, self.read_since)?;
        // Its project has just allowed it, and the next change makes it a member.
        let detail = "checking which of the matches the wait may read";
        Err(Verdict::unsure(Doubt::Reading, Reason::Observing, detail))
    }

    /// Requires that the target's ApplicationSet, if it has one, has seen the latest push.
    fn require_set(
        &mut self,
        goal: &AppTarget,
        shared: &mut Shared,
        cx: &mut Context<'_>,
    ) -> Check {
        let Some(name) = &goal.application_set else {
            return Ok(());
        };
        let key = Key::new(Kind::ApplicationSet, self.subscription.scope().1, name);
        let subscription = Subscription::Object(key.clone());
        cx.require_watch(&subscription, &mut self.set_read_since)?;
        cx.require_current(&subscription, self.set_read_since)?;
        let Some(object) = cx.cache.get(&key) else {
            // Its apps go with it, and a dependent may be waiting for just that.
            let deleters = &shared.deleters;
            let is_outgoing = |app| holding::is_outgoing(app, false, deleters, cx);
            let may_go = shared.has_passed && !deleters.is_empty() && !self.has_lost_others;
            if may_go && self.matched.iter().all(is_outgoing) {
                return Ok(());
            }
            return Err(Verdict::blocked(
                Reason::NotFound,
                format!("{key} does not exist yet"),
            ));
        };
        if self.allowed_set != Some(object.meta.version) {
            cx.require_access(object, goal, self.set_read_since)?;
            self.allowed_set = Some(object.meta.version);
        }
        let Some(set) = object.application_set() else {
            return Err(Verdict::faulty(
                Reason::GenerationFailed,
                format!("cannot read {key}"),
            ));
        };
        let member = self
            .matched
            .first()
            .and_then(|key| cx.cache.get(key)?.application());
        let exact = member.and_then(|app| Pins::of(goal).exact(app.pinned_sources()));
        let default = cx.policy.argocd_namespace.as_str();
        let home = member.map_or(default, |app| app.argocd_namespace_or(default));
        let query = Query {
            exact: exact.as_deref(),
            ..Query::unpinned(shared.index, goal, home)
        };
        self.notes = match goal.owner_policy {
            OwnerPolicy::Check => shared.owners.check(object, &query, cx)?,
            OwnerPolicy::Ignore => Vec::new(),
        };
        self.notes
            .extend(require_generated(object, set, &mut shared.owners, &query, cx)?.notes);
        Ok(())
    }

    /// The verdict on the matches as a set, unless it is up to the members alone.
    pub fn verdict(&self, target: &Target<'_>) -> Option<Verdict> {
        let (matched, needed) = (
            self.matched.len(),
            target.min_count.unwrap_or(1).unsigned_abs() as usize,
        );
        let found = || {
            let (kind, namespace) = self.subscription.scope();
            let (plural, verb) = if matched == 1 {
                ("", "matches")
            } else {
                ("s", "match")
            };
            match (target.application_set(), target.selector) {
                (Some(set), None) => {
                    format!("ApplicationSet {namespace}/{set} has {matched} {kind}{plural}")
                }
                (Some(set), Some(selector)) => format!(
                    "{matched} {kind}{plural} of ApplicationSet {namespace}/{set} {verb} \"{selector}\""
                ),
                (None, _) => format!(
                    "{matched} {kind}{plural} in {namespace} {verb} \"{}\"",
                    selector_of(target)
                ),
            }
        };
        if let Err(unknown) = &self.known {
            Some(unknown.clone())
        } else if target.awaits_deletion() {
            let reason = match self.first_uid {
                Some(_) => Reason::Deleted,
                None => Reason::NotFound,
            };
            Some(Verdict::passed(reason, found()))
        } else if matched < needed && (self.is_outgoing || matched + self.deleted.len() >= needed) {
            Some(Verdict::passed(
                Reason::Ready,
                "a later target takes them further",
            ))
        } else {
            (matched < needed).then(|| {
                let message = format!("{}; waiting for at least {needed}", found());
                Verdict::blocked(Reason::NoMatch, message)
            })
        }
    }

    /// Whether a dependent has made it lose matches.
    pub fn is_shrinking(&self) -> bool {
        self.is_outgoing || !self.deleted.is_empty()
    }

    pub fn is_known(&self) -> bool {
        self.known.is_ok()
    }

    pub fn is_listing(&self) -> bool {
        (self.known.as_ref()).is_err_and(|verdict| verdict.doubt == Some(Doubt::Listing))
    }
}
