//! Asks the git checkout that the command runs in whether one commit contains another.

use std::{path::PathBuf, process::Stdio, sync::LazyLock, time::Duration};

use tokio::{process::Command, sync::Mutex};

use crate::{cache::Failure, objects::is_sha};

/// Git, ssh and Git Credential Manager each have their own way to ask a person.
const NO_PROMPTS: [(&str, &str); 5] = [
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", ""),
    ("SSH_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "force"),
    ("GCM_INTERACTIVE", "never"),
];

/// Adds objects, and changes nothing else.
const FETCH: [&str; 8] = [
    "fetch",
    "--quiet",
    "--no-tags",
    "--no-recurse-submodules",
    "--no-write-fetch-head",
    "--no-auto-gc",
    "--end-of-options",
    "origin",
];

pub struct Checkout {
    folder: PathBuf,
    timeout: Duration,
    /// In the middle of a fetch a commit can be there without its ancestors.
    in_use: Mutex<()>,
}

impl Checkout {
    /// `timeout` is for one question, with its fetch.
    pub fn new(folder: impl Into<PathBuf>, timeout: Duration) -> Self {
        Self {
            folder: folder.into(),
            timeout,
            in_use: Mutex::default(),
        }
    }

    /// Whether `pin` is among the ancestors of `revision`. An error means that git cannot tell.
    pub async fn contains(&self, revision: &str, pin: &str) -> Result<bool, Failure> {
        if !is_sha(revision) || !is_sha(pin) {
            return Err(Failure::new(None, "only commit SHAs can be compared"));
        }
        let _in_use = self.in_use.lock().await;
        tokio::time::timeout(self.timeout, self.ask(revision, pin))
            .await
            .map_err(|_| Failure::new(None, &format!("no answer in {:?}", self.timeout)))?
    }

    async fn ask(&self, revision: &str, pin: &str) -> Result<bool, Failure> {
        let is_shallow = self.git(&["rev-parse", "--is-shallow-repository"]).await?;
        let is_shallow = is_shallow.text()? == "true";
        if !self.has(revision).await? {
            self.git(&[&FETCH[..], &[revision]].concat())
                .await?
                .text()?;
        }
        // A whole checkout that has a commit has its ancestors, so a pin that it lacks is not one.
        if self.has(pin).await? {
            let question = [
                "merge-base",
                "--is-ancestor",
                "--end-of-options",
                pin,
                revision,
            ];
            let answer = self.git(&question).await?;
            if answer.code != Some(1) {
                return answer.text().map(|_| true);
            }
        }
        if is_shallow {
            return Err(Failure::new(None, "the checkout is shallow"));
        }
        Ok(false)
    }

    async fn has(&self, sha: &str) -> Result<bool, Failure> {
        let matches = self
            .git(&["rev-parse", &format!("--disambiguate={sha}")])
            .await?;
        Ok(!matches.text()?.is_empty())
    }

    async fn git(&self, args: &[&str]) -> Result<Answer, Failure> {
        let output = Command::new("git")
            .args(args)
            .current_dir(&self.folder)
            .envs(NO_PROMPTS)
            .stdin(Stdio::null())
            .kill_on_drop(true)
            .output()
            .await
            .map_err(|error| Failure::new(None, &format!("cannot run git: {error}")))?;
        let text = if output.status.success() {
            output.stdout
        } else {
            output.stderr
        };
        Ok(Answer {
            code: output.status.code(),
            output: String::from_utf8_lossy(&text).trim().into(),
        })
    }
}

struct Answer {
    code: Option<i32>,
    output: String,
}

impl Answer {
    fn text(self) -> Result<String, Failure> {
        match self.code {
            Some(0) => Ok(self.output),
            _ => Err(Failure::new(None, &self.output)),
        }
    }
}

/// The one in the process's working directory.
pub(crate) fn checkout() -> &'static Checkout {
    static HERE: LazyLock<Checkout> = LazyLock::new(|| Checkout::new(".", Duration::from_secs(30)));
    &HERE
}
