//! A temporary folder that goes away however this process ends.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::Result;

/// Waits for its input to close, which takes no destructor. Dying servers may still write, so
/// it tries again.
const SWEEP: &str = r#"
read -r _
for _ in 1 2 3; do
  if [ -e "$0/logs/.keep" ]; then rm -rf "$0/data"; else rm -rf "$0"; fi && break
  sleep 1
done"#;

pub(crate) struct Scratch {
    root: PathBuf,
    sweeper: Child,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let root = tempfile::Builder::new()
            .prefix("argo-wait-")
            .tempdir()?
            .keep();
        let sweeper = Command::new("sh")
            .args(["-c", SWEEP])
            .arg(&root)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let scratch = Self { root, sweeper };
        fs::create_dir(scratch.logs())?;
        fs::create_dir(scratch.path(""))?;
        Ok(scratch)
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.join("data").join(name)
    }

    pub fn logs(&self) -> PathBuf {
        self.root.join("logs")
    }

    pub fn keep_logs(&self) {
        fs::write(self.logs().join(".keep"), "").ok();
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.keep_logs();
        }
        // Waiting closes its input first.
        self.sweeper.wait().ok();
    }
}
