//! The revisions that pass from one app of a run to another.
//!
//! A refresh that finds a commit as the head of a branch lets a later sync deploy that commit after
//! the branch has moved on. `revisionFrom` pins a target to what an earlier one reached.

use super::Context;
use crate::{
    api::{AppTarget, Reason, SourcePin, SourceRevision, SyncRecord, Target},
    objects::{Application, Object, Source, Str},
    text::{self, Sample},
    verdict::{Check, Reached, Verdict, application::Pins},
};

/// It keeps a status small. A head that finds no room cannot be synced once the branch has moved on.
const MAX_REVISIONS: usize = 256;
const MAX_LENGTH: usize = 256;
/// Stands for the dry commit of an earlier hydration, which nothing shows any more.
const UNTRACED: &str = "unknown";

fn describe(source: &Source, revision: &str) -> SourceRevision {
    SourceRevision {
        origin: source.origin(),
        revision: text::plain(revision, MAX_LENGTH),
        ..SourceRevision::default()
    }
}

fn head(object: &Object, app: &Application, source: &Source, revision: &str) -> SourceRevision {
    SourceRevision {
        branch: text::plain(source.branch(), MAX_LENGTH),
        namespace: object.key.namespace().into(),
        compared_at: app.reconciled_at,
        ..describe(source, revision)
    }
}

impl Context<'_> {
    /// Notes what an app is about to be synced to, for each branch that no sync has chosen for yet.
    pub fn choose(
        &self,
        chosen: &mut Vec<SourceRevision>,
        object: &Object,
        app: &Application,
        revisions: &[Str],
    ) {
        for ((source, compared), revision) in app.compared.iter().zip(revisions) {
            // An override with the tracked name stands for the head.
            let revision = if source.tracks(revision) {
                compared
            } else {
                revision
            };
            let is_of_branch = |other: &&SourceRevision| {
                other.origin == source.origin() && source.tracks(&other.branch)
            };
            if app.hydration.is_some()
                || chosen.len() >= MAX_REVISIONS
                || chosen.iter().any(|other| is_of_branch(&other))
            {
                continue;
            }
            let earlier = || {
                self.heads
                    .iter()
                    .filter(is_of_branch)
                    .find(|head| head.revision == *revision)
            };
            let own = head(object, app, source, revision);
            chosen.push(match earlier() {
                _ if revision == compared => own,
                Some(earlier) => earlier.clone(),
                // No app has shown it as the head, so it lets no other be synced behind the head.
                None => SourceRevision {
                    namespace: String::new(),
                    ..own
                },
            });
        }
    }

    /// How many of the heads that the run has found are pins of this app.
    pub fn count_pinned_heads(&self, app: &Application, pins: Pins<'_>) -> usize {
        let is_pinned = |head: &&SourceRevision| {
            app.pinned_sources()
                .iter()
                .any(|source| pins.names(source, &head.revision))
        };
        self.heads.iter().filter(is_pinned).count()
    }

    /// Whether another target has `revisionFrom` this one.
    pub fn is_revision_source(&self, target: &Target<'_>) -> bool {
        (self.spec.apps.iter()).any(|app| app.revision_from.as_deref() == Some(target.id()))
    }

    fn is_head_noted(&self, app: &Object, source: &Source, revision: &str) -> bool {
        let namespaces = [app.key.namespace(), &self.policy.argocd_namespace];
        let mut same = self
            .heads
            .iter()
            .filter(|head| head.revision == revision && source.tracks(&head.branch));
        same.any(|head| {
            head.origin == source.origin() && namespaces.contains(&head.namespace.as_str())
        })
    }

    /// Whether a dependent's sync may come to need what this app shows as evidence.
    pub fn lacks_head(&self, object: &Object, app: &Application, index: usize) -> bool {
        let is_pinned_sync = |later: &AppTarget| {
            later.sync.is_some() && (later.revision_from.is_some() || !Pins::of(later).is_empty())
        };
        if app.hydration.is_some() || !self.spec.apps.iter().any(is_pinned_sync) {
            return false;
        }
        let mut unnoted = (app.compared.iter())
            .filter(|(source, revision)| !self.is_head_noted(object, source, revision));
        unnoted.any(|(source, revision)| {
            let mut dependents = (self.graph.dependents(index).into_iter())
                .filter_map(|later| self.spec.apps.get(later));
            dependents.any(|later| {
                is_pinned_sync(later)
                    && (later.revision_from.is_some() || Pins::of(later).names(source, revision))
            })
        })
    }

    /// Notes what an app that this run has refreshed compares: all of it, or what a sync is pinned to.
    pub fn note_heads(&mut self, object: &Object, app: &Application, all: bool) {
        for (source, revision) in app.compared.iter().filter(|_| app.hydration.is_none()) {
            let is_pinned =
                |index: &usize| Pins::of(&self.spec.apps[*index]).names(source, revision);
            if (all || self.syncs_to_come.iter().any(is_pinned))
                && self.heads.len() < MAX_REVISIONS
                && !self.is_head_noted(object, source, revision)
            {
                self.heads.push(head(object, app, source, revision));
            }
        }
    }
}

/// Adds what one member has reached. Its pin, or what the run itself synced, counts rather than a later
/// commit that changed nothing for this app and may for the next.
pub(super) fn add_reached(
    all: &mut Vec<SourceRevision>,
    app: &Application,
    reached: &Reached,
    own: Option<&SyncRecord>,
    pins: Pins<'_>,
) {
    let own = own.filter(|own| {
        app.hydration.is_none()
            && app.applied_revisions() == own.revisions
            && !app.resources.iter().any(|resource| resource.is_restored())
    });
    let revisions: &[Str] = match reached {
        _ if own.is_some() => app.applied_revisions(),
        Reached::Revision(revision) => std::slice::from_ref(revision),
        Reached::Revisions(revisions) => revisions,
        Reached::Nothing | Reached::Rollout { .. } => &[],
    };
    let sources = app.pinned_sources();
    for (index, source) in sources.iter().enumerate() {
        let revision = match revisions == app.applied_revisions() {
            true => app.applied_revision(index),
            false => revisions.get(index),
        };
        let Some(revision) = revision else {
            continue;
        };
        let mut known = [Some(revision), app.applied_revision(index)]
            .into_iter()
            .flatten();
        // Among several sources, a pin alone may not say which one it is for.
        let sole_pin = || {
            pins.exact(sources)
                .filter(|_| sources.len() == 1)?
                .pop()
                .map(|(_, pin)| pin)
        };
        let pinned = known
            .find(|known| pins.names(source, known))
            .map(Str::as_str);
        let is_traced = app.hydration.is_none() || app.pinned_revisions().contains(revision);
        let unpinned = if is_traced { revision } else { UNTRACED };
        let new = describe(source, pinned.or_else(sole_pin).unwrap_or(unpinned));
        // Two are enough to show that the members disagree.
        let same_origin = all
            .iter()
            .filter(|known| known.origin == new.origin)
            .count();
        if !all.contains(&new) && same_origin < 2 && all.len() < MAX_REVISIONS {
            all.push(new);
        }
    }
}

/// The pins that `revisionFrom` gives an app, and a note on the sources that it leaves unpinned.
pub(super) fn pins_from(
    id: &str,
    reached: &[SourceRevision],
    app: &Application,
) -> Check<(Vec<SourcePin>, Option<String>)> {
    let invalid = |problem: String| {
        Verdict::refused(Reason::InvalidSpec, format!("revisionFrom: {id} {problem}"))
    };
    let (mut pins, mut unpinned) = (Vec::new(), Vec::new());
    for source in app.pinned_sources() {
        let origin = source.origin();
        match Vec::from_iter(reached.iter().filter(|reached| reached.origin == origin))[..] {
            [] => unpinned.push(source.to_string()),
            [one] if one.revision == UNTRACED => {
                let problem = format!(
                    "ran an earlier hydration of {}, whose dry commit Argo CD no longer shows",
                    source
                );
                return Err(invalid(problem)
                    .advising("pin both targets, or change runID to release the latest"));
            }
            [one] => pins.push(SourcePin {
                revision: one.revision.clone(),
                repo_url: Some(source.repo_url.to_string()),
                chart: Some(source.chart.to_string()).filter(|chart| !chart.is_empty()),
            }),
            [one, other, ..] => {
                return Err(invalid(format!(
                    "reached both {} and {} of {}",
                    one.revision, other.revision, source
                )));
            }
        }
    }
    // A pin is met by one branch of its repository, and the others take their latest.
    let heads = || app.pinned_sources().iter().zip(app.pinned_revisions());
    let is_met =
        |(source, revision): &(&Source, &Str)| Pins::from_sources(&pins).names(source, revision);
    for (source, _) in heads().filter(|head| !is_met(head)) {
        if heads()
            .filter(is_met)
            .any(|(other, _)| other.origin() == source.origin())
        {
            unpinned.push(format!("{} at {}", source, source.branch()));
        }
    }
    let unpinned = Sample::from_iter(unpinned);
    if pins.is_empty() {
        return Err(invalid(format!(
            "has none of this app's sources, which are {unpinned}"
        )));
    }
    Ok((
        pins,
        (!unpinned.is_empty()).then(|| format!("revisionFrom leaves {unpinned} unpinned")),
    ))
}

/// A note on an unpinned sync that has deployed another commit than a dependency reached.
pub(super) fn note_on_drift(
    reached: &[SourceRevision],
    app: &Application,
    own: &SyncRecord,
) -> Option<String> {
    let mut synced: Vec<_> = own.revisions.iter().map(String::as_str).collect();
    if app.hydration.is_some() {
        let dry = app
            .is_last_hydration(&synced)
            .then(|| app.pinned_revisions())?;
        synced = dry.iter().map(Str::as_str).collect();
    }
    let (earlier, own) = app
        .pinned_sources()
        .iter()
        .zip(synced)
        .find_map(|(source, own)| {
            let origin = source.origin();
            let mut earlier = reached
                .iter()
                .filter(|it| it.origin == origin && it.revision != UNTRACED);
            let first = earlier.clone().next()?;
            earlier
                .all(|reached| reached.revision != own)
                .then_some((first, own))
        })?;
    let [own, earlier] =
        [own, &earlier.revision].map(|revision| crate::verdict::application::short(&[revision]));
    Some(format!(
        "it was synced to {own}, though its dependency reached {earlier}; set revisionFrom to deploy the same"
    ))
}

/// Whether the app compares another revision than was chosen for one of its branches.
pub(super) fn differs(chosen: &[SourceRevision], app: &Application) -> bool {
    app.compared.iter().any(|(source, revision)| {
        let mut others = chosen
            .iter()
            .filter(|other| other.revision != *revision && source.tracks(&other.branch));
        others.any(|other| other.origin == source.origin())
    })
}
