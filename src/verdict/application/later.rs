//! The evidence that a revision contains a pin, for `revisionPolicy: OrLater`.

use semver::Version;

use super::{Evidence, Wanted};
use crate::{
    objects::{Application, Source, SourceType, Str, is_sha},
    text,
};

#[derive(Clone, Copy)]
pub(super) struct Later<'a> {
    pub app: &'a Application,
    pub wanted: &'a Wanted<'a>,
    pub evidence: Evidence<'a>,
}

/// Stands for what the app tracks. A head of another branch need not contain the pin.
pub(super) fn branches(app: &Application) -> String {
    let branches = app
        .pinned_sources()
        .iter()
        .map(|source| format!("{}@{} ", source.origin(), source.branch()));
    text::digest(&branches.collect::<String>())
}

impl Later<'_> {
    /// `is_head` says that `revision` is the present head of what the source tracks.
    pub fn contains(&self, source: &Source, revision: &str, pin: &str, is_head: bool) -> bool {
        let version = |text: &str| Version::parse(text.trim_start_matches('v')).ok();
        match source.r#type() {
            _ if !self.wanted.or_later => false,
            SourceType::Chart => (version(revision).zip(version(pin)))
                .is_some_and(|(revision, pin)| revision.cmp_precedence(&pin).is_gt()),
            SourceType::Git if is_sha(pin) && is_sha(revision) => {
                let by_git = self
                    .evidence
                    .objects
                    .and_then(|objects| objects.contains(revision, pin));
                by_git.unwrap_or_else(|| is_head && self.was_head(pin))
            }
            SourceType::Git | SourceType::Oci => false,
        }
    }

    fn was_head(&self, pin: &str) -> bool {
        self.evidence
            .pin
            .is_some_and(|seen| seen.branches == branches(self.app))
            || self.app.has_had_head(pin)
    }

    /// The pairs of a revision and a pin that a git checkout could decide.
    pub fn questions(&self) -> Vec<(Str, Str)> {
        let (app, mut questions) = (self.app, Vec::new());
        if !self.wanted.or_later {
            return questions;
        }
        let revisions: Vec<_> = match &app.hydration {
            Some(hydration) => vec![(&hydration.dry_source, &hydration.dry_revision)],
            None => app
                .compared
                .iter()
                .chain(app.applied().into_iter().flat_map(|last| last.iter()))
                .collect(),
        };
        for (source, revision) in revisions {
            let pins = self
                .wanted
                .pins
                .commits_for(source)
                .filter(|_| is_sha(revision));
            let open = pins.filter(|pin| !source.is_exactly(revision, pin));
            questions.extend(open.map(|pin| (revision.clone(), pin.into())));
        }
        questions
    }
}
