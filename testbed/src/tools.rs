//! The pinned programs, which `scripts/tools` fetches on first use.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, ensure};

const INSTALLER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/tools");

/// The folder that holds `program`.
pub fn folder(program: &str) -> Result<PathBuf> {
    static KNOWN: Mutex<BTreeMap<String, PathBuf>> = Mutex::new(BTreeMap::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(folder) = known.get(program) {
        return Ok(folder.clone());
    }
    let output = Command::new(INSTALLER)
        .arg(program)
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot run {INSTALLER}"))?;
    ensure!(output.status.success(), "could not install {program}");
    let folder = PathBuf::from(String::from_utf8(output.stdout)?.trim_end());
    known.insert(program.to_owned(), folder.clone());
    Ok(folder)
}

/// The path of `program`.
pub fn path(program: &str) -> Result<PathBuf> {
    Ok(folder(program)?.join(program))
}

/// Whether the Argo CD under test is this release or a later one.
pub fn argocd_is_at_least(major: u32, minor: u32) -> bool {
    let argocd = path("argocd").expect("Argo CD");
    let output = command(argocd)
        .args(["version", "--client", "--short"])
        .output();
    let text = String::from_utf8(output.expect("argocd to run").stdout).expect("text");
    let numbers = text.split(|c: char| !c.is_ascii_digit());
    let version: Vec<u32> = numbers.filter_map(|number| number.parse().ok()).collect();
    version[..2] >= [major, minor][..]
}

/// A command that no proxy, and none of the user's settings for the programs under test, reaches.
pub fn command(program: impl AsRef<Path>) -> Command {
    const OWN_SETTINGS: [&str; 5] = ["ARGOCD_", "ARGO_WAIT_", "GIT_", "HELM_", "KUBERNETES_"];
    let mut command = Command::new(program.as_ref());
    for (name, _) in std::env::vars_os() {
        let upper = name.to_string_lossy().to_uppercase();
        if upper.ends_with("_PROXY") || OWN_SETTINGS.iter().any(|own| upper.starts_with(own)) {
            command.env_remove(name);
        }
    }
    command
}
