//! Runs a command to its end, or kills it.

use std::fmt;
use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

/// Runs a command with a time limit, so that a hang fails one test and not the whole run.
pub trait Run {
    /// Runs it with no input. Past `limit`, kills its process group and panics.
    fn run_within(&mut self, limit: Duration) -> Finished;

    /// Runs it with a limit that only a hang reaches.
    #[track_caller]
    fn run(&mut self) -> Finished {
        self.run_within(Duration::from_secs(180))
    }
}

/// A command that has ended. It displays as the command with all of its output.
#[derive(Debug)]
pub struct Finished {
    command: String,
    /// How it ended.
    pub status: ExitStatus,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Finished {
    /// Asserts that it exited with 0.
    #[track_caller]
    pub fn success(self) -> Self {
        self.code(0)
    }

    /// Asserts that it exited with `code`.
    #[track_caller]
    pub fn code(self, code: i32) -> Self {
        assert_eq!(self.status.code(), Some(code), "{self}");
        self
    }
}

impl fmt::Display for Finished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, status, stdout, stderr } = self;
        write!(f, "{command}\n{status}\n--- stdout\n{stdout}\n--- stderr\n{stderr}")
    }
}

impl Run for Command {
    #[track_caller]
    fn run_within(&mut self, limit: Duration) -> Finished {
        // Files, not pipes: a grandchild that keeps a pipe open would hold up the read.
        let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().unwrap());
        let command = format!("{self:?}");
        self.stdin(Stdio::null()).process_group(0);
        self.stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());
        let mut child = self.spawn().unwrap_or_else(|error| panic!("{command}: {error}"));

        let group = child.id() as libc::pid_t;
        let (ended, has_ended) = mpsc::channel::<()>();
        let watchdog = thread::spawn(move || {
            let late = has_ended.recv_timeout(limit) == Err(mpsc::RecvTimeoutError::Timeout);
            if late {
                // SAFETY: `kill` touches no memory, and the group is the child's own.
                unsafe { libc::kill(-group, libc::SIGKILL) };
            }
            late
        });
        let status = child.wait().unwrap();
        drop(ended);

        let finished = Finished { command, status, stdout: text(stdout), stderr: text(stderr) };
        assert!(!watchdog.join().unwrap(), "killed after {limit:?}: {finished}");
        finished
    }
}

fn text(mut file: File) -> String {
    let mut bytes = Vec::new();
    file.rewind().unwrap();
    file.read_to_end(&mut bytes).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}
