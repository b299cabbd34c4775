//! `argo-wait controller` as a process.

use std::ffi::OsStr;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Cluster, Port, Process, http_get};

/// A wait with this label is left to the controllers of the scenario that the value names.
pub(crate) const OWNER_LABEL: &str = "testbed/controller";

#[must_use]
pub struct ControllerBuilder {
    command: Command,
    admin: Port,
    log: PathBuf,
}

impl ControllerBuilder {
    /// A controller for every wait, with the administrator's rights.
    pub fn new(cluster: &Cluster, binary: impl AsRef<Path>) -> Self {
        let admin = Port::claim();
        let mut command = cluster.command(binary);
        command.args(["controller", "--admin-addr", &admin.to_string()]);
        let log = cluster
            .logs()
            .join(format!("argo-wait-{}.log", crate::scenario::next_number()));
        Self {
            command,
            admin,
            log,
        }
    }

    /// Leaves out the waits of scenarios that have controllers of their own.
    pub fn shared(self) -> Self {
        self.args(["--wait-selector", &format!("!{OWNER_LABEL}")])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn kubeconfig(self, path: impl AsRef<Path>) -> Self {
        self.env("KUBECONFIG", path.as_ref())
    }

    /// Starts it and waits until it is ready.
    #[track_caller]
    pub fn start(self) -> Controller {
        let mut controller = self.spawn();
        controller.is_ready();
        controller
    }

    /// Starts it, whether or not it will ever be ready.
    pub fn spawn(self) -> Controller {
        Controller {
            process: self.process(),
            recipe: self,
        }
    }

    fn process(&self) -> Process {
        Process::spawn(&self.command, &self.log).expect("a controller process")
    }
}

/// A running controller. As a [`Process`] it can be stopped, killed, frozen and thawed.
pub struct Controller {
    process: Process,
    recipe: ControllerBuilder,
}

impl Controller {
    /// Kills it if it still runs, starts it again with the same flags, and waits until it is ready.
    #[track_caller]
    pub fn restart(&mut self) {
        self.process.kill();
        self.process = self.recipe.process();
        self.is_ready();
    }

    /// Waits until `/readyz` says yes.
    #[track_caller]
    pub fn is_ready(&mut self) {
        let admin = &self.recipe.admin;
        let is_ready = |_: &Process| matches!(http_get(admin, "/readyz"), Ok((200, _)));
        if let Err(error) = self.process.await_ready(is_ready) {
            panic!("the controller did not get ready: {error}");
        }
    }

    pub fn admin(&self) -> &Port {
        &self.recipe.admin
    }

    /// The code and body of an answer from the admin port, once that is open.
    #[track_caller]
    pub fn get(&self, path: &str) -> (u16, String) {
        crate::eventually("the admin port", || http_get(self.admin(), path).ok())
    }
}

impl Deref for Controller {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Controller {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}
