//! Whether an Application is ready for the target's sync, and at which revisions.

use super::{Filters, Judge, deployed::Deployed, operation, pins::Match};
use crate::{
    crd::{Reason, SyncSpec},
    objects::{Str, SyncState},
    verdict::{Check, Verdict},
};

impl Judge<'_> {
    pub(super) fn revisions_to_sync(&self, sync: &SyncSpec) -> Check<Box<[Str]>> {
        let app = self.app;
        if sync.override_revision.is_some() && (app.auto_sync.is_some() || app.multi_source) {
            let why = match app.auto_sync {
                Some(_) => "auto-sync, which would undo it",
                None => "several sources",
            };
            let detail = format!("sync.overrideRevision is refused: the app has {why}");
            return Err(Verdict::failed(Reason::InvalidSpec, detail));
        }
        self.require_sync_not_held()?;
        if app.is_busy {
            let running = operation::running(app);
            return Err(Verdict {
                reason: Reason::SyncQueued,
                detail: format!("waiting for another operation: {}", running.detail).into(),
                ..running
            });
        }
        // Until then the compared revision may be one that the last operation has left behind.
        self.require_settled()?;
        self.require_revision()?;
        let revisions = match (&sync.override_revision, app.applied()) {
            (Some(revision), _) => [revision.into()].into(),
            _ if self.head != Match::No => app.compared.revisions.clone(),
            (None, Some(applied))
                if self.deployed == Deployed::Carried
                    && app.sync == SyncState::Synced
                    && self.wanted.pins.are_exactly(applied) =>
            {
                applied.revisions.clone()
            }
            _ => return Err(self.wanted.pins.mismatch(app)),
        };
        Filters::choosing(sync.resources.as_deref().unwrap_or_default()).require_matches(app)?;
        Ok(revisions)
    }
}
