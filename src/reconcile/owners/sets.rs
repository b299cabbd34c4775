//! Has an ApplicationSet generate its Applications from the latest push.
//!
//! A set names no commit, so two things are shown apart: that the repo server's refs were renewed,
//! by refreshing an Application that reads the same repository, and that a whole reconcile of the
//! set began after that. Its own refresh annotation rewrites its spec, and so is the last resort.

use super::{Owners, Query, request_refresh};
use crate::{
    api::RefreshMode,
    cache::{Need, RefreshKind, Seq, Subscription},
    objects::{Application, ApplicationSet, Key, Kind, Message, Object, SourceType, is_sha},
    reconcile::Context,
};

#[derive(Debug, Default)]
pub(super) struct Progress {
    /// The set's spec that this is about.
    spec: u64,
    stage: Stage,
}

#[derive(Debug)]
enum Stage {
    /// With the Applications that were chosen to renew each repository's refs.
    Renewing(Vec<Option<Key>>),
    Reconciling(Seq),
    Rewriting(Seq),
    Done(Regenerated),
}

impl Default for Stage {
    fn default() -> Self {
        Self::Renewing(Vec::new())
    }
}

#[derive(Clone, Debug)]
pub(in crate::reconcile) enum Regenerated {
    Pending,
    /// With a note, if it took a rewrite.
    Yes(Option<String>),
    /// It was not tried, for this reason.
    No(&'static str),
    /// The API server refused, in these words.
    Refused(Message),
}

impl Owners {
    pub fn regenerate(
        &mut self,
        object: &Object,
        may_rewrite: bool,
        query: &Query<'_>,
        cx: &mut Context<'_>,
    ) -> Regenerated {
        let (key, Some(set)) = (&object.key, object.application_set()) else {
            return Regenerated::No("it cannot be read");
        };
        if query.goal.refresh == RefreshMode::None {
            return Regenerated::No("refresh is None");
        }
        let progress = &mut self.states.entry(key.clone()).or_default().regeneration;
        if std::mem::replace(&mut progress.spec, set.spec) != set.spec {
            progress.stage = Stage::default();
        }
        let now = cx.cache.seq();
        loop {
            progress.stage = match &mut progress.stage {
                Stage::Renewing(readers) => {
                    match renew(object, set, readers, self.since, query, cx) {
                        Renewal::Pending => return Regenerated::Pending,
                        Renewal::Done => Stage::Reconciling(now),
                        Renewal::Impossible => Stage::Rewriting(now),
                    }
                }
                Stage::Reconciling(since) if cx.cache.has_reconciled(key, *since) => {
                    self.has_news = true;
                    Stage::Done(Regenerated::Yes(None))
                }
                Stage::Reconciling(since) if cx.cache.reconcile_refusal(key, *since).is_some() => {
                    Stage::Rewriting(now)
                }
                Stage::Reconciling(since) => {
                    cx.need(Need::Reconcile {
                        set: key.clone(),
                        since: *since,
                    });
                    return Regenerated::Pending;
                }
                Stage::Rewriting(since) if cx.cache.refreshed(key, *since, false).is_some() => {
                    self.has_news = true;
                    let note = format!(
                        "{key} could only be refreshed by its annotation, which rewrites its spec; allow patch on applicationsets/status to avoid that"
                    );
                    Stage::Done(Regenerated::Yes(Some(note)))
                }
                Stage::Rewriting(_) if !may_rewrite => {
                    return Regenerated::No("the only way to refresh it would rewrite its spec");
                }
                Stage::Rewriting(since) => {
                    if let Some(refusal) = cx.cache.refresh_refusal(key, *since) {
                        return Regenerated::Refused(refusal.message.clone());
                    }
                    if !cx.rewritten.contains(key) {
                        cx.rewritten.push(key.clone());
                    }
                    request_refresh(object, RefreshKind::Normal, cx);
                    return Regenerated::Pending;
                }
                Stage::Done(outcome) => return outcome.clone(),
            };
        }
    }
}

enum Renewal {
    Pending,
    Done,
    Impossible,
}

fn renew(
    object: &Object,
    set: &ApplicationSet,
    readers: &mut Vec<Option<Key>>,
    since: Seq,
    query: &Query<'_>,
    cx: &mut Context<'_>,
) -> Renewal {
    let mut renewal = Renewal::Done;
    readers.resize(set.repositories.len(), None);
    for (url, chosen) in set.repositories.iter().zip(readers) {
        let kept = (chosen.as_ref().and_then(|key| cx.cache.get(key)))
            .filter(|reader| can_renew(reader, object, url, cx));
        let Some(reader) = kept.or_else(|| choose_reader(object, url, query, cx)) else {
            // The command line watches no more than it must, so the reader may be out of sight.
            match cx.try_watch(
                &Subscription::all(Kind::Application, object.key.namespace()),
                &mut Seq::default(),
            ) {
                Ok(_) => return Renewal::Impossible,
                Err(_) => return Renewal::Pending,
            }
        };
        *chosen = Some(reader.key.clone());
        if cx.cache.refresh_refusal(&reader.key, since).is_some() {
            return Renewal::Impossible;
        }
        if !has_seen_push(reader, since, query, cx) {
            request_refresh(reader, RefreshKind::Normal, cx);
            renewal = Renewal::Pending;
        }
    }
    renewal
}

fn has_seen_push(reader: &Object, since: Seq, query: &Query<'_>, cx: &Context<'_>) -> bool {
    cx.cache.refreshed(&reader.key, since, false).is_some()
        || reader.application().is_some_and(|app| query.shows_pin(app))
}

/// The set's own apps come first, since refreshing those surprises nobody.
fn choose_reader<'a>(
    set: &Object,
    url: &str,
    query: &Query<'_>,
    cx: &Context<'a>,
) -> Option<&'a Object> {
    let namespaces = [set.key.namespace(), query.argocd_namespace];
    let readable = namespaces.into_iter().filter(|namespace| {
        cx.policy
            .is_in_reach(&cx.wait.id, Kind::Application, namespace)
    });
    let readers = readable.flat_map(|namespace| cx.cache.all(Kind::Application, namespace));
    readers
        .filter(|reader| can_renew(reader, set, url, cx))
        .min_by_key(|reader| {
            let is_named = query.goal.name.as_deref() == Some(reader.key.name());
            (!is_named, !reader.meta.is_owned_by(&set.meta))
        })
}

/// The refs are cached by the URL as it is spelled, and a source that tracks a SHA looks none up.
fn can_renew(reader: &Object, set: &Object, url: &str, cx: &Context<'_>) -> bool {
    let Some(app) = reader.application() else {
        return false;
    };
    let reads_it = app.compared.sources.iter().any(|source| {
        source.repo_url == url
            && source.r#type() == SourceType::Git
            && !is_sha(&source.target_revision)
    });
    let would_undo_patch = || {
        let mut children = app
            .resources
            .iter()
            .filter(|entry| entry.id.is_child())
            .filter_map(|entry| cx.cache.get(&entry.id.key()?));
        app.auto_sync.is_some() && children.any(|child| child.is_patched() == Some(true))
    };
    // Some other app that was never compared may be one that no Argo CD looks after.
    let will_answer = app.reconciled_at.is_some() || reader.meta.is_owned_by(&set.meta);
    reads_it
        && will_answer
        && app.error().is_none()
        && app.hydration.is_none()
        && !reader.meta.deleting
        && !reader.meta.is_set(Application::SKIP_RECONCILE)
        && !would_undo_patch()
}
