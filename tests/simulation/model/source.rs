//! Where an app's manifests come from, and how each kind of source names a commit of the model.

use serde_json::{Value, json};

use super::World;

pub const REPOSITORY: &str = "https://git.example/shop.git";
const CHARTS: &str = "https://charts.example";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Git,
    /// A range of chart versions. Each commit publishes one.
    Chart,
    /// A chart and a git source. Odd commits move the chart, and even ones the branch.
    Several,
    /// The branch is the dry source, and the app syncs what the hydrator makes of it.
    Hydrated,
}

pub fn sha(commit: usize) -> String {
    format!("{commit:07x}ccccccccccccccccccccccccccccccccc")
}

/// For a commit of the branch that the hydrator writes.
pub fn hydrated_sha(hydrated: usize) -> String {
    format!("{hydrated:07x}aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa")
}

fn number_of_sha(sha: &str) -> Option<usize> {
    usize::from_str_radix(sha.get(..7)?, 16).ok()
}

pub fn hydrated_of(sha: &str) -> Option<usize> {
    number_of_sha(sha).filter(|_| sha.ends_with('a'))
}

fn number_of_version(version: &str) -> Option<usize> {
    version.strip_prefix("1.")?.strip_suffix(".0")?.parse().ok()
}

impl Source {
    /// What a pin calls a commit, for each source.
    pub fn revisions(self, commit: usize) -> Vec<String> {
        match self {
            Self::Git | Self::Hydrated => vec![sha(commit)],
            Self::Chart => vec![format!("1.{commit}.0")],
            Self::Several => vec![format!("1.{}.0", commit.div_ceil(2)), sha(commit / 2 * 2)],
        }
    }

    /// Adds a pin to a target's JSON.
    pub fn pin(self, commit: usize, target: &mut Value) {
        match &self.revisions(commit)[..] {
            [chart, git] => {
                target["sources"] = json!([
                    {"chart": "shop", "revision": chart},
                    {"repoURL": REPOSITORY, "revision": git},
                ]);
            }
            revisions => target["revision"] = revisions[0].clone().into(),
        }
    }

    /// The JSON member that names what was compared or synced.
    pub fn revision_json(self, commit: usize, hydrated: usize) -> String {
        match self {
            Self::Hydrated => format!(r#""revision":"{}""#, hydrated_sha(hydrated)),
            Self::Several => format!(r#""revisions":{:?}"#, self.revisions(commit)),
            Self::Git | Self::Chart => format!(r#""revision":"{}""#, self.revisions(commit)[0]),
        }
    }

    /// The same after a comparison that could not render.
    pub fn unresolved_json(self) -> &'static str {
        match self {
            Self::Git | Self::Hydrated => r#""revision":"main""#,
            Self::Chart => r#""revision":"1.*""#,
            Self::Several => r#""revision":"""#,
        }
    }

    /// The JSON member with the source that is compared and synced.
    pub fn json(self, app: usize, path: usize) -> String {
        let git = |branch| {
            format!(
                r#"{{"repoURL":"{REPOSITORY}","path":"{app}/{path}","targetRevision":"{branch}"}}"#
            )
        };
        let chart = || {
            format!(
                r#"{{"repoURL":"{CHARTS}","chart":"shop","targetRevision":"1.*","helm":{{"valueFiles":["{app}/{path}"]}}}}"#
            )
        };
        match self {
            Self::Git => format!(r#""source":{}"#, git("main")),
            Self::Hydrated => format!(r#""source":{}"#, git("live")),
            Self::Chart => format!(r#""source":{}"#, chart()),
            Self::Several => format!(r#""sources":[{},{}]"#, chart(), git("main")),
        }
    }

    /// The same as the spec has it.
    pub fn spec_json(self, app: usize, path: usize) -> String {
        match self {
            Self::Hydrated => format!(
                r#""sourceHydrator":{{"drySource":{{"repoURL":"{REPOSITORY}","path":"{app}/{path}","targetRevision":"main"}},"syncSource":{{"path":"{app}/{path}","targetBranch":"live"}}}}"#
            ),
            _ => self.json(app, path),
        }
    }
}

/// The path in the JSON of one source.
pub fn path_of(source: &Value) -> Option<usize> {
    let path = source
        .get("path")
        .unwrap_or(&source["helm"]["valueFiles"][0]);
    path.as_str()?.split_once('/')?.1.parse().ok()
}

impl World {
    /// The commits that these revisions name. With several sources, a commit needs one of each.
    pub fn commits_of(&self, revisions: &[&str]) -> Vec<usize> {
        let commit = |revision: &&str| match hydrated_of(revision) {
            Some(hydrated) => self.hydrator.branch.get(hydrated).copied(),
            None => number_of_version(revision).or_else(|| number_of_sha(revision)),
        };
        if self.source != Source::Several {
            return revisions.iter().filter_map(commit).collect();
        }
        let is_named = |commit: &usize| {
            let own = Source::Several.revisions(*commit);
            own.iter().all(|own| revisions.contains(&own.as_str()))
        };
        (0..=self.branch.head()).filter(is_named).collect()
    }

    pub fn is_hydrated(&self, app: usize) -> bool {
        self.apps[app].setup.source == Source::Hydrated
    }

    /// The commit that Argo CD finds for an app, and the hydrator's commit that carries it.
    pub fn resolve(&self, app: usize) -> (usize, usize) {
        let hydrated = self.hydrator.branch.len() - 1;
        match self.is_hydrated(app) {
            true => (self.hydrator.branch[hydrated], hydrated),
            false => (self.branch.head(), 0),
        }
    }

    /// Whether Argo CD cannot tell these commits apart, since the hydrator made the same of both.
    pub fn is_same_commit(&self, app: usize, one: usize, other: usize) -> bool {
        let folder = |commit: usize| self.branch.commits[commit][app];
        one == other || (self.is_hydrated(app) && folder(one) == folder(other))
    }
}
