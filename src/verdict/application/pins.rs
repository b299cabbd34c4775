//! Matches the revisions that a wait names against an Application's sources.

use crate::{
    crd::{AppTarget, Reason, SourcePin},
    objects::{Application, Release, Source, SourceType},
    text,
    verdict::{Check, Verdict},
};

const SHORT_SHA: usize = 7;

/// The `revision` or `sources` of a target. None at all means the latest.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pins<'a> {
    revision: Option<&'a str>,
    sources: &'a [SourcePin],
}

#[derive(Clone, Copy)]
struct Pin<'a> {
    revision: &'a str,
    repo_url: Option<&'a str>,
    chart: Option<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Match {
    No,
    /// The pins hold, but what they mean can move: latest, a branch, a tag or a range.
    Moving,
    /// Every pin is a SHA, digest or chart version, and some source has none.
    PartlyExact,
    Exact,
}

impl Match {
    pub(super) fn is_exact(self) -> bool {
        matches!(self, Self::PartlyExact | Self::Exact)
    }
}

impl<'a> Pins<'a> {
    pub fn of(target: &'a AppTarget) -> Self {
        Self {
            revision: target.revision.as_deref(),
            sources: &target.sources,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    fn iter(&self) -> impl Iterator<Item = Pin<'a>> {
        let bare = self.revision.map(|revision| Pin {
            revision,
            repo_url: None,
            chart: None,
        });
        bare.into_iter().chain(self.sources.iter().map(|pin| Pin {
            revision: &pin.revision,
            repo_url: pin.repo_url.as_deref(),
            chart: pin.chart.as_deref(),
        }))
    }

    /// Matches against the last comparison. Under the hydrator a pin names the dry source.
    pub(super) fn find_in_app(&self, app: &Application) -> Check<Match> {
        let Some(hydration) = &app.hydration else {
            return self.find_in(&app.compared);
        };
        let at = |revision: &crate::objects::Str| {
            self.find_in(&Release {
                sources: [hydration.dry_source.clone()].into(),
                revisions: [revision.clone()].into(),
            })
        };
        match at(&hydration.dry_revision)? {
            Match::No => at(&hydration.skipped_revision),
            found => Ok(found),
        }
    }

    /// Whether every pin names exactly what this release has.
    pub(super) fn are_exactly(&self, release: &Release) -> bool {
        self.find_in(release).is_ok_and(Match::is_exact)
    }

    fn find_in(&self, release: &Release) -> Check<Match> {
        let resolved = |index: usize| release.revisions.get(index).map_or("", |revision| revision);
        let mut fixed = vec![false; release.sources.len()];
        let mut moving = self.is_empty();
        for pin in self.iter() {
            let candidates = pin.candidates(&release.sources)?;
            let exact = |&(index, source): &(usize, &Source)| {
                is_exactly(pin.revision, source, resolved(index))
            };
            if let Some((_, found)) = candidates.iter().copied().find(exact) {
                // Sources that track the same thing are resolved one by one, and can differ briefly.
                for twin in candidates
                    .iter()
                    .filter(|(_, source)| is_twin(source, found))
                {
                    if !exact(twin) {
                        return Ok(Match::No);
                    }
                    fixed[twin.0] = true;
                }
            } else if candidates
                .iter()
                .any(|(_, source)| tracks(source, pin.revision))
            {
                moving = true;
            } else {
                return Ok(Match::No);
            }
        }
        Ok(match (moving, fixed.contains(&false)) {
            (true, _) => Match::Moving,
            (false, true) => Match::PartlyExact,
            (false, false) => Match::Exact,
        })
    }

    pub(super) fn mismatch(&self, app: &Application) -> Verdict {
        let dry = app.hydration.as_ref();
        let sources = dry.map_or(&*app.compared.sources, |hydration| {
            std::slice::from_ref(&hydration.dry_source)
        });
        let revisions = dry.map_or(&*app.compared.revisions, |hydration| {
            std::slice::from_ref(&hydration.dry_revision)
        });
        if let Some(pin) = self
            .iter()
            .find(|pin| pin.candidates(sources).is_ok_and(|found| found.is_empty()))
        {
            let picked: Vec<_> = pin.repo_url.into_iter().chain(pin.chart).collect();
            let present = text::some_of(
                sources
                    .iter()
                    .map(|source| format!("{} {}", source.repo_url, source.chart)),
            );
            let detail = format!("no source matches {}; it has {present}", picked.join(" "));
            return Verdict::blocked(Reason::WrongRevision, detail);
        }
        let wanted = short(&self.iter().map(|pin| pin.revision).collect::<Vec<_>>());
        let tracked = sources.iter().map(|source| {
            if source.target_revision.is_empty() {
                "HEAD"
            } else {
                &source.target_revision
            }
        });
        let detail = format!(
            "waiting for {wanted}; it tracks {} and is at {}",
            text::some_of(tracked),
            short(revisions)
        );
        let verdict = Verdict::blocked(Reason::WrongRevision, detail);
        if self.iter().any(|pin| is_sha(pin.revision)) {
            return verdict.advising("a commit that is overtaken before Argo CD looks never appears, so on a busy branch leave revision out");
        }
        verdict
    }
}

impl Pin<'_> {
    /// The sources that this pin can be about, with their positions.
    fn candidates<'s>(&self, sources: &'s [Source]) -> Check<Vec<(usize, &'s Source)>> {
        let picked = |(_, source): &(usize, &Source)| {
            self.repo_url.is_none_or(|url| source.is_at(url))
                && self.chart.is_none_or(|chart| source.chart == chart)
        };
        let mut candidates: Vec<_> = sources.iter().enumerate().filter(picked).collect();
        if is_sha(self.revision) || self.revision.starts_with("sha256:") {
            return Ok(candidates);
        }
        // A version is a chart's and a name is a branch's, unless a source says otherwise by tracking it.
        let is_version = self
            .revision
            .trim_start_matches('v')
            .starts_with(|c: char| c.is_ascii_digit());
        let fits = |(_, source): &(usize, &Source)| {
            is_version == (source.r#type() != SourceType::Git) || tracks(source, self.revision)
        };
        if candidates.iter().any(fits) {
            candidates.retain(fits);
        }
        if candidates
            .windows(2)
            .any(|pair| !is_same_origin(pair[0].1, pair[1].1))
        {
            let detail = format!(
                "revision {:?} could mean more than one of its sources",
                self.revision
            );
            return Err(Verdict::failed(Reason::InvalidSpec, detail)
                .advising("give it under sources, with repoURL or chart"));
        }
        Ok(candidates)
    }
}

fn is_sha(revision: &str) -> bool {
    revision.len() >= SHORT_SHA && revision.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_same_origin(one: &Source, other: &Source) -> bool {
    one.is_at(&other.repo_url) && one.chart == other.chart
}

fn is_twin(one: &Source, other: &Source) -> bool {
    is_same_origin(one, other) && one.target_revision == other.target_revision
}

fn is_exactly(pin: &str, source: &Source, resolved: &str) -> bool {
    match source.r#type() {
        // Either may be abbreviated.
        SourceType::Git => {
            is_sha(pin)
                && is_sha(resolved)
                && pin
                    .bytes()
                    .zip(resolved.bytes())
                    .all(|(a, b)| a.eq_ignore_ascii_case(&b))
        }
        SourceType::Chart => {
            !resolved.is_empty() && pin.trim_start_matches('v') == resolved.trim_start_matches('v')
        }
        SourceType::Oci => pin.starts_with("sha256:") && pin.eq_ignore_ascii_case(resolved),
    }
}

fn tracks(source: &Source, name: &str) -> bool {
    fn bare(name: &str) -> &str {
        let unqualified = name
            .strip_prefix("refs/heads/")
            .or(name.strip_prefix("refs/tags/"));
        unqualified.unwrap_or(if name.is_empty() { "HEAD" } else { name })
    }
    bare(&source.target_revision) == bare(name)
}

/// Revisions as a message shows them, with full SHAs abbreviated.
pub(super) fn short(revisions: &[impl AsRef<str>]) -> String {
    let abbreviated = revisions
        .iter()
        .map(AsRef::as_ref)
        .map(|revision| match revision.len() {
            40 | 64 if is_sha(revision) => &revision[..SHORT_SHA],
            _ => revision,
        });
    if revisions.is_empty() {
        "an unknown revision".into()
    } else {
        text::some_of(abbreviated)
    }
}
