//! Whether an Application has the images that the target names.

use super::{
    Facts, Wanted,
    deployed::Basis,
    health::accepts,
    pins::{Match, short},
};
use crate::{
    api::Reason,
    kinds::workloads::Findings,
    objects::{Application, Str, SyncState, has_image},
    verdict::{Standing, Suspects, Verdict, require_images},
};

/// What its workloads specify, or else what Argo CD has seen in its pods.
fn images<'a>(app: &'a Application, findings: Option<&'a Findings>) -> &'a [Str] {
    let found = findings.and_then(|findings| findings.images.as_ref());
    found.map_or(&app.images, |images| &images.present)
}

pub fn has_images(app: &Application, wanted: &Wanted<'_>, findings: Option<&Findings>) -> bool {
    (wanted.images.iter()).all(|it| has_image(images(app, findings), it))
}

impl Facts<'_> {
    /// Until the images are there, the status is about another version, unless a pin says otherwise.
    /// `is_running` says that the app is at rest at the wanted revision.
    pub(super) fn after_images(&self, verdict: Verdict, is_running: bool) -> Verdict {
        let findings = self.evidence.findings;
        let Err(mut missing) = require_images(self.wanted.images, images(self.app, findings))
        else {
            return self.once_started(verdict);
        };
        // A later commit, or a source without a pin, can still bring the image.
        let is_exact = !self.wanted.or_later
            && (self.head == Match::Exact
                || (self.head == Match::No && self.deployed() == Ok(Basis::Carried)));
        let found = findings.and_then(|findings| findings.images.as_ref());
        let is_all_read = found.is_some_and(|images| images.is_complete);
        // While the app is Progressing, a webhook or an operator may yet add the image.
        let is_settled = matches!(verdict.standing, Standing::Passed | Standing::Faulty);
        if is_running && is_exact && is_all_read && is_settled && self.app.sync == SyncState::Synced
        {
            let detail = format!("at {}, {}", short(self.revisions()), missing.detail);
            missing = Verdict::faulty(Reason::WrongImage, detail);
        }
        match verdict.standing {
            Standing::Unsure => verdict,
            Standing::Failed if !self.wanted.pins.is_empty() => verdict,
            Standing::Passed => missing,
            Standing::Blocked | Standing::Faulty | Standing::Failed => Verdict {
                standing: missing.standing,
                reason: missing.reason,
                detail: format!("{}; meanwhile {}", missing.detail, verdict.detail).into(),
                suspects: if is_exact {
                    verdict.suspects
                } else {
                    verdict.suspects.map(Suspects::unwanted)
                },
                ..verdict
            },
        }
    }

    /// Argo CD has seen no pod with the image, so its word on the health may be about the last template.
    fn once_started(&self, verdict: Verdict) -> Verdict {
        let found = (self.evidence.findings).and_then(|findings| findings.images.as_ref());
        let Some(images) = found.filter(|_| verdict.standing == Standing::Passed) else {
            return verdict;
        };
        let behind = images.unstarted.iter().find(|(id, health)| {
            self.wanted.filters.includes(id) && !accepts(self.wanted.health, *health)
        });
        let (id, detail) = match (behind, images.podless.first()) {
            (Some((id, health)), _) => (id, format!("{health:?}")),
            (None, Some(id)) => (id, "no pod has the wanted image yet".into()),
            (None, None) => return verdict,
        };
        Verdict::blocked(Reason::Progressing, detail)
            .about([id])
            .suspecting(Suspects::Judged { are_wanted: true })
    }
}
