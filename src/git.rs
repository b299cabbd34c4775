//! Asks the git checkout that the command runs in whether one commit contains another.

use std::{process::Stdio, time::Duration};

use tokio::process::Command;

use crate::cache::Failure;

const TIMEOUT: Duration = Duration::from_secs(30);

/// Whether `pin` is among the ancestors of `revision`. An error means that git cannot tell.
pub async fn contains(revision: &str, pin: &str) -> Result<bool, Failure> {
    let is_shallow = git(&["rev-parse", "--is-shallow-repository"])
        .await?
        .text()?
        == "true";
    let ask = [
        "merge-base",
        "--is-ancestor",
        "--end-of-options",
        pin,
        revision,
    ];
    let mut answer = git(&ask).await?;
    if !matches!(answer.code, Some(0 | 1)) {
        // A commit that was pushed after the checkout was made. This moves no branch.
        let fetch = [
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-recurse-submodules",
            "--no-write-fetch-head",
            "--no-auto-gc",
        ];
        git(&[&fetch[..], &["--end-of-options", "origin", revision]].concat())
            .await?
            .text()?;
        answer = git(&ask).await?;
    }
    match answer.code {
        Some(1) if is_shallow => Err(Failure::new(None, "the checkout is shallow")),
        Some(1) => Ok(false),
        _ => answer.text().map(|_| true),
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

async fn git(args: &[&str]) -> Result<Answer, Failure> {
    let mut command = Command::new("git");
    command
        .args(args)
        .env("GIT_TERMINAL_PROMPT", "0")
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let output = (tokio::time::timeout(TIMEOUT, command.output()).await)
        .map_err(|_| Failure::new(None, &format!("git {} took too long", args[0])))?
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
