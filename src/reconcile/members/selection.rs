//! The objects that a label selector matches.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::{
    cache::{Change, Seq, Subscription},
    crd::{Reason, Seen, Target},
    objects::{Key, Object},
    reconcile::Context,
    verdict::{Check, Doubt, Standing, Verdict},
};

#[derive(Debug)]
pub(super) struct Selection {
    subscription: Subscription,
    read_since: Seq,
    /// Whether the set of matches can be trusted.
    known: Check,
    /// Since when the kind's CRD has been absent.
    pub fault_since: Option<Timestamp>,
    pub matched: BTreeSet<Key>,
    pub first_uid: Option<String>,
}

/// How the matches have changed.
#[derive(Default)]
pub(super) struct Turnover {
    pub joined: Vec<Key>,
    pub left: Vec<Key>,
}

fn selector_of(target: &Target<'_>) -> String {
    target.selector.map(ToString::to_string).unwrap_or_default()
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
            known: Ok(()),
            fault_since: None,
            matched: BTreeSet::new(),
            first_uid: seen.uid.clone(),
        }
    }

    pub fn update(
        &mut self,
        target: &Target<'_>,
        change: &Change,
        cx: &mut Context<'_>,
    ) -> Turnover {
        let mut turnover = Turnover::default();
        let Some(candidates) = self.candidates(change, cx) else {
            return turnover;
        };
        self.observe(cx);
        let counts = |object: &&Object| {
            target.selects(&object.meta) && (!object.meta.deleting || target.awaits_deletion())
        };
        for key in candidates {
            if let Some(object) = cx.cache.get(&key).filter(counts) {
                self.first_uid
                    .get_or_insert_with(|| object.meta.uid.to_string());
                if self.matched.insert(key.clone()) {
                    turnover.joined.push(key);
                }
            } else if self.matched.remove(&key) {
                turnover.left.push(key);
            }
        }
        turnover
    }

    /// The objects that may have joined or left, if the change concerns this selection at all.
    fn candidates(&self, change: &Change, cx: &Context<'_>) -> Option<Vec<Key>> {
        let (kind, namespace) = self.subscription.scope();
        match change {
            Change::Membership(key) => {
                ((key.kind(), key.namespace()) == (kind, namespace)).then(|| vec![key.clone()])
            }
            Change::Subscription(subscription) => {
                (*subscription == self.subscription).then(Vec::new)
            }
            Change::Everything => {
                let listed = cx.cache.all(kind, namespace).map(|object| &object.key);
                Some(listed.chain(&self.matched).cloned().collect())
            }
        }
    }

    fn observe(&mut self, cx: &mut Context<'_>) {
        let (kind, namespace) = self.subscription.scope();
        cx.follow(&Subscription::all(kind, namespace));
        self.known = cx
            .require_watch(&self.subscription, &mut self.read_since)
            .and_then(|()| cx.require_current(&self.subscription, self.read_since));
        let faulty = self
            .known
            .as_ref()
            .is_err_and(|verdict| verdict.standing == Standing::Faulty);
        self.fault_since = faulty.then(|| self.fault_since.unwrap_or(cx.now));
    }

    /// The verdict on the matches as a set, unless it is up to the members alone.
    pub fn verdict(&self, target: &Target<'_>) -> Option<Verdict> {
        let (matched, needed) = (
            self.matched.len(),
            target.min_count.unwrap_or(1).unsigned_abs() as usize,
        );
        let found = || {
            let (kind, namespace) = self.subscription.scope();
            let selector = selector_of(target);
            match matched {
                1 => format!("1 {kind} in {namespace} matches \"{selector}\""),
                _ => format!("{matched} {kind}s in {namespace} match \"{selector}\""),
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
        } else {
            (matched < needed).then(|| {
                let message = format!("{}; waiting for at least {needed}", found());
                Verdict::blocked(Reason::NoMatch, message)
            })
        }
    }

    pub fn is_listing(&self) -> bool {
        (self.known.as_ref()).is_err_and(|verdict| verdict.doubt == Some(Doubt::Listing))
    }
}
