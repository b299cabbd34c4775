//! A git repository that Argo CD reads in place, so a commit is a push.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::{run, tools};

pub struct Repo {
    folder: PathBuf,
}

impl Repo {
    pub(crate) fn init(folder: PathBuf) -> Self {
        fs::create_dir_all(&folder).expect("a writable scratch folder");
        let repo = Self { folder };
        repo.git(&["init", "--initial-branch=main"]);
        repo
    }

    pub fn url(&self) -> String {
        format!("file://{}", self.folder.display())
    }

    /// An Application's source for a folder of `main`.
    pub fn source(&self, folder: &str) -> Value {
        json!({"repoURL": self.url(), "path": folder, "targetRevision": "main"})
    }

    /// Makes `manifests` the content of `folder/manifests.yaml`, commits, and gives the SHA.
    pub fn push(&self, folder: &str, manifests: &[Value]) -> String {
        let documents: Vec<_> = manifests.iter().map(|m| format!("---\n{m:#}\n")).collect();
        self.write(&format!("{folder}/manifests.yaml"), &documents.concat());
        self.commit()
    }

    /// Writes a file for the next commit.
    pub fn write(&self, path: &str, content: &str) -> &Self {
        let path = self.folder.join(path);
        fs::create_dir_all(path.parent().expect("a path inside the repository"))
            .and_then(|()| fs::write(&path, content))
            .expect("a writable scratch folder");
        self
    }

    /// Commits what was written, even nothing, and gives the SHA.
    pub fn commit(&self) -> String {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--allow-empty", "--message=Change"]);
        self.head()
    }

    pub fn head(&self) -> String {
        self.git(&["rev-parse", "HEAD"])
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        run(tools::command("git")
            .current_dir(&self.folder)
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .args([
                "-c",
                "user.name=testbed",
                "-c",
                "user.email=testbed@invalid",
            ])
            .args(args))
    }
}
