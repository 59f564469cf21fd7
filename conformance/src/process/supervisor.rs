//! The process that forks a worker, watches it, and cleans up after it.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::panic::{self, AssertUnwindSafe};
use std::time::{Duration, Instant};
use std::{mem, process, ptr};

use super::mailbox::Mailbox;
use super::transcript::Transcript;
use super::{Account, End, descendants, os};

/// The worker's own exit status. It is not 0, which a plugin that calls `exit` is likely to give.
const FINISHED: i32 = 113;

/// The status with which Rust reports a panic.
const PANICKED: i32 = 101;

/// Runs `work` in a forked child for at most `limit`, and returns when it and all of its
/// descendants are gone. Standard input must be the [`StopSignal`](super::StopSignal).
///
/// # Safety
///
/// The process must have one thread, and no other children: it forks, and kills every child.
pub unsafe fn watch(limit: Duration, work: impl FnOnce() -> String) -> io::Result<Account> {
    descendants::adopt_orphans()?;
    let signals = take_signals()?;
    let mailbox = Mailbox::new()?;
    let (reader, writer) = io::pipe()?;
    let null = File::open("/dev/null")?;
    let supervisor = process::id();

    // SAFETY: the caller promises that there is no other thread.
    let worker = os(unsafe { libc::fork() })?;
    if worker == 0 {
        drop((signals, reader));
        detach(supervisor, null, writer);
        work_and_exit(work, &mailbox);
    }
    drop(writer);

    let mut output = Output { pipe: Some(reader), transcript: Transcript::default() };
    let end = wait(worker, limit, &signals, &mut output);
    let all_gone = descendants::end_all(worker);
    output.read_the_rest();
    let mut output = output.transcript.into_text();
    if !all_gone {
        output.push_str("\n[a process was killed, but the kernel has not let it end]\n");
    }
    Ok(Account { end: end?, answer: mailbox.collect(), output, calls: Vec::new() })
}

/// Whether the runner has stopped the run, or is gone. For work that comes before [`watch`].
pub fn is_stopped() -> bool {
    readable([libc::STDIN_FILENO], Duration::ZERO).is_ok_and(|[stopped]| stopped)
}

fn signal_set(signals: &[libc::c_int]) -> libc::sigset_t {
    // SAFETY: zeroes are a valid `sigset_t`, and both calls write only to it.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        for &signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

/// Turns the end of a child, and each request to end this process, into input on a descriptor.
fn take_signals() -> io::Result<File> {
    let set =
        signal_set(&[libc::SIGCHLD, libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM]);
    // SAFETY: the set is valid, and nothing else owns the new descriptor.
    unsafe {
        libc::sigprocmask(libc::SIG_BLOCK, &set, ptr::null_mut());
        Ok(File::from_raw_fd(os(libc::signalfd(-1, &set, libc::SFD_CLOEXEC))?))
    }
}

/// Leaves the worker with no terminal, no core file, and no descriptor that leads to the runner.
fn detach(supervisor: u32, input: File, output: PipeWriter) {
    // SAFETY: each call takes integers, or pointers to locals that outlive it.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
        if libc::getppid() as u32 != supervisor {
            libc::_exit(1);
        }
        libc::setsid();
        libc::dup2(input.as_raw_fd(), libc::STDIN_FILENO);
        libc::dup2(output.as_raw_fd(), libc::STDOUT_FILENO);
        libc::dup2(output.as_raw_fd(), libc::STDERR_FILENO);
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        libc::sigprocmask(libc::SIG_SETMASK, &signal_set(&[]), ptr::null_mut());
        // Rust's handler, which reports stack overflows, would swallow a signal that is raised.
        if !crate::sanitizer::is_present() {
            libc::signal(libc::SIGSEGV, libc::SIG_DFL);
            libc::signal(libc::SIGBUS, libc::SIG_DFL);
        }
        // C buffers its output to a pipe, and would lose the last words before a crash.
        libc::setvbuf(stdout, ptr::null_mut(), libc::_IONBF, 0);
    }
}

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

fn work_and_exit(work: impl FnOnce() -> String, mailbox: &Mailbox) -> ! {
    let worker = process::id();
    let answer = panic::catch_unwind(AssertUnwindSafe(work));
    // A plugin may fork and let both copies return. Only the first speaks for the check.
    if process::id() != worker {
        // SAFETY: `_exit` has no preconditions.
        unsafe { libc::_exit(0) }
    }
    let Ok(answer) = answer else { process::exit(PANICKED) };
    mailbox.post(&answer);
    process::exit(FINISHED)
}

fn wait(
    worker: libc::pid_t,
    limit: Duration,
    mut signals: &File,
    output: &mut Output,
) -> io::Result<End> {
    let started = Instant::now();
    loop {
        if let Some(end) = ended(worker)? {
            return Ok(end);
        }
        let Some(left) = limit.checked_sub(started.elapsed()) else { return Ok(End::TimedOut) };
        let [stopped, signalled, printed] =
            readable([libc::STDIN_FILENO, signals.as_raw_fd(), output.descriptor()], left)?;
        if stopped {
            return Ok(End::Stopped);
        }
        if signalled {
            let mut info = [0; size_of::<libc::signalfd_siginfo>()];
            signals.read_exact(&mut info)?;
            if !info.starts_with(&libc::SIGCHLD.to_ne_bytes()) {
                return Ok(End::Stopped);
            }
        }
        if printed {
            output.read_some();
        }
    }
}

/// Says how the worker ended, if it has. It is left unreaped, so that its id stays ours to kill.
fn ended(worker: libc::pid_t) -> io::Result<Option<End>> {
    let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: zeroes are a valid `siginfo_t`, and `waitid` fills the fields that are read.
    let (pid, code, status) = unsafe {
        let mut info: libc::siginfo_t = mem::zeroed();
        os(libc::waitid(libc::P_PID, worker as libc::id_t, &mut info, options))?;
        (info.si_pid(), info.si_code, info.si_status())
    };
    Ok((pid != 0).then_some(match (code, status) {
        (libc::CLD_EXITED, FINISHED) => End::Clean,
        (libc::CLD_EXITED, status) => End::Exited(status),
        (_, signal) => End::Signalled(signal),
    }))
}

/// Waits until a read of one of these would not block. A negative descriptor is never ready.
fn readable<const N: usize>(descriptors: [RawFd; N], limit: Duration) -> io::Result<[bool; N]> {
    let mut polled = descriptors.map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
    let milliseconds = limit.as_micros().div_ceil(1000).try_into().unwrap_or(libc::c_int::MAX);
    // SAFETY: the array has `N` entries.
    match os(unsafe { libc::poll(polled.as_mut_ptr(), N as libc::nfds_t, milliseconds) }) {
        Err(error) if error.kind() != io::ErrorKind::Interrupted => Err(error),
        _ => Ok(polled.map(|entry| entry.revents != 0)),
    }
}

struct Output {
    pipe: Option<PipeReader>,
    transcript: Transcript,
}

impl Output {
    const CHUNK: usize = 64 << 10;

    fn descriptor(&self) -> RawFd {
        self.pipe.as_ref().map_or(-1, AsRawFd::as_raw_fd)
    }

    fn read_some(&mut self) {
        let mut chunk = [0; Self::CHUNK];
        match self.pipe.as_ref().map(|mut pipe| pipe.read(&mut chunk)) {
            Some(Ok(length @ 1..)) => self.transcript.push(&chunk[..length]),
            _ => self.pipe = None,
        }
    }

    /// Reads at most the 1 MiB that a pipe can hold: a process that is not ours may have its end.
    fn read_the_rest(&mut self) {
        for _ in 0..(1 << 20) / Self::CHUNK {
            if let Ok([true]) = readable([self.descriptor()], Duration::ZERO) {
                self.read_some();
            }
        }
    }
}
