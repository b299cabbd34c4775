//! Child processes that cannot outlive this one.

use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{LazyLock, mpsc};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process};

use crate::patience::{PATIENCE, eventually, poll};

/// Put before a command line, this has the kernel kill it when its parent ends.
pub(crate) const DIE_WITH_PARENT: [&str; 3] = ["setpriv", "--pdeathsig", "KILL"];

/// A running program with its output in a file. It is killed when dropped, and when we die.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Starts the program, arguments, environment and folder of `command`, appending to `log`.
    pub fn spawn(command: &Command, log: &Path) -> Result<Self> {
        let output = File::options().create(true).append(true).open(log)?;
        let mut tied = wrap(&DIE_WITH_PARENT, command);
        // Its own group keeps a Ctrl-C, which is meant for us, away from it.
        tied.process_group(0)
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output);
        let child = spawn_from_lasting_thread(tied).context("cannot run setpriv (util-linux)")?;
        Ok(Self {
            child,
            log: log.to_owned(),
        })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Everything it has printed.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// How it ended, if it has.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("the state of our own child")
    }

    #[track_caller]
    pub fn exits(&mut self) -> ExitStatus {
        let what = format!("the process behind {} to exit", self.log.display());
        eventually(&what, || self.exit_status())
    }

    /// SIGTERM, and waits for the end.
    #[track_caller]
    pub fn stop(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.exits()
    }

    /// SIGKILL, and waits for the end.
    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.child.wait().expect("the end of our own child");
    }

    pub fn freeze(&mut self) {
        self.signal(Signal::STOP);
    }

    pub fn thaw(&mut self) {
        self.signal(Signal::CONT);
    }

    pub fn signal(&mut self, signal: Signal) {
        // Once it is reaped, its id may be someone else's.
        if self.exit_status().is_none() {
            kill_process(Pid::from_child(&self.child), signal).expect("a signal to our own child");
        }
    }

    /// Waits for `is_ready`, and fails with the end of the log if the process ends first.
    pub(crate) fn await_ready(&mut self, mut is_ready: impl FnMut(&Self) -> bool) -> Result<()> {
        let outcome = poll(|| match self.exit_status() {
            Some(status) => Some(Err(status)),
            None => is_ready(self).then_some(Ok(())),
        });
        let problem = match outcome {
            Some(Ok(())) => return Ok(()),
            Some(Err(status)) => format!("it ended ({status})"),
            None => format!("it was not ready after {PATIENCE:?}"),
        };
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        let tail = lines[lines.len().saturating_sub(20)..].join("\n");
        bail!("{problem}; {} ends with:\n{tail}", self.log.display())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// `command`, run by the program and arguments in `wrapper`.
pub(crate) fn wrap(wrapper: &[&str], command: &Command) -> Command {
    let mut wrapped = Command::new(wrapper[0]);
    wrapped
        .args(&wrapper[1..])
        .arg(command.get_program())
        .args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => wrapped.env(name, value),
            None => wrapped.env_remove(name),
        };
    }
    if let Some(folder) = command.get_current_dir() {
        wrapped.current_dir(folder);
    }
    wrapped
}

/// The "parent" of a death signal is the spawning thread, and a test's thread ends with the test.
fn spawn_from_lasting_thread(command: Command) -> io::Result<Child> {
    type Request = (Command, mpsc::Sender<io::Result<Child>>);
    static SPAWNER: LazyLock<mpsc::Sender<Request>> = LazyLock::new(|| {
        let (sender, requests) = mpsc::channel::<Request>();
        std::thread::spawn(move || {
            for (mut command, reply) in requests {
                reply.send(command.spawn()).ok();
            }
        });
        sender
    });
    let (reply, answer) = mpsc::channel();
    SPAWNER.send((command, reply)).expect("a live spawner");
    answer.recv().expect("a live spawner")
}

/// Runs a command that must succeed, and gives its trimmed standard output.
#[track_caller]
pub fn run(command: &mut Command) -> String {
    let output = match wrap(&DIE_WITH_PARENT, command).output() {
        Ok(output) => output,
        Err(error) => panic!("cannot run setpriv (util-linux): {error}"),
    };
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success(),
        "{:?} {:?} failed ({}):\n{stdout}{}",
        command.get_program(),
        command.get_args().collect::<Vec<_>>(),
        output.status,
        String::from_utf8_lossy(&output.stderr),
    );
    stdout.trim().to_owned()
}
