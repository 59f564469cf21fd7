//! The driver's end of the process in which a context's kernels run.
//!
//! A request is a line: a verb, then decimal numbers, the first of which is a ticket and the last
//! the length of the bytes that follow the line. The reply is the ticket, as 8 bytes; `show` and
//! `hide` have none.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command};

use crate::arena::Arena;
use crate::code::{self, Code};
use crate::{Handle, Shape, State, abort};

#[derive(Debug)]
pub(crate) struct Process {
    child: Child,
    socket: UnixStream,
    tickets: u64,
    replies: BTreeSet<u64>,
    /// The start and end of each block that it can reach.
    mapped: BTreeSet<(u64, u64)>,
}

impl Process {
    fn start(program: &Path, arena: &Arena) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        let child = Command::new(program)
            .args([arena.range.start, arena.range.end].map(|address| address.to_string()))
            .env_clear()
            .stdin(OwnedFd::from(theirs))
            .stdout(arena.file.try_clone()?)
            .spawn()?;
        Ok(Self { child, socket, tickets: 0, replies: BTreeSet::new(), mapped: BTreeSet::new() })
    }

    /// Loads a copy of a host build, which has globals of its own.
    pub fn load(&mut self, module: Handle, host_build: &Path) {
        self.ask("load", &[module], host_build.as_os_str().as_bytes());
    }

    /// Makes the bytes at `offset` in a module the same memory as those at `address`.
    pub fn alias(&mut self, module: Handle, offset: u64, length: u64, address: u64) {
        self.ask("alias", &[module, offset, length, address], &[]);
    }

    pub fn unload(&mut self, module: Handle) {
        self.ask("unload", &[module], &[]);
    }

    /// Starts a kernel, and gives the ticket that comes back when it has ended.
    pub fn launch(&mut self, module: Handle, entry: u64, shape: Shape, arguments: &[u8]) -> u64 {
        let mut numbers = vec![module, entry];
        numbers.extend(shape.grid.into_iter().chain(shape.block).map(u64::from));
        numbers.push(shape.shared.into());
        self.send("launch", &numbers, arguments)
    }

    pub fn take_reply(&mut self, ticket: u64) -> bool {
        self.replies.remove(&ticket)
    }

    /// Sends a request and waits for it. If the process has died, the next poll finds that.
    fn ask(&mut self, verb: &str, numbers: &[u64], bytes: &[u8]) {
        let ticket = self.send(verb, numbers, bytes);
        while !self.take_reply(ticket) && self.receive(0) {}
    }

    fn send(&mut self, verb: &str, numbers: &[u64], bytes: &[u8]) -> u64 {
        self.tickets += 1;
        let numbers: String = numbers.iter().map(|number| format!(" {number}")).collect();
        let line = format!("{verb} {}{numbers} {}\n", self.tickets, bytes.len());
        let request = [line.as_bytes(), bytes].concat();
        let (socket, mut rest) = (self.socket.as_raw_fd(), &request[..]);
        while !rest.is_empty() {
            // SAFETY: the pointer and the length are the slice's.
            match unsafe {
                libc::send(socket, rest.as_ptr().cast(), rest.len(), libc::MSG_NOSIGNAL)
            } {
                sent @ 0.. => rest = &rest[sent as usize..],
                _ if may_retry() => {}
                _ => break,
            }
        }
        self.tickets
    }

    /// Reads replies, and says whether the process is still there.
    fn receive(&mut self, flags: i32) -> bool {
        let (socket, mut tickets) = (self.socket.as_raw_fd(), [0u64; 64]);
        // SAFETY: the pointer and the length are the array's.
        match unsafe {
            libc::recv(socket, tickets.as_mut_ptr().cast(), size_of_val(&tickets), flags)
        } {
            0 => false,
            length @ 1.. => {
                self.replies.extend(&tickets[..length as usize / 8]);
                true
            }
            _ => may_retry(),
        }
    }

    /// The error for the way in which the process died.
    fn cause_of_death(&mut self) -> Code {
        match self.child.wait().map(|status| (status.signal(), status)) {
            Ok((Some(libc::SIGSEGV | libc::SIGBUS), _)) => code::ILLEGAL_ADDRESS,
            Ok((None, status)) => abort(format_args!("the device process failed: {status}")),
            // A trap. Or the program reaps all of its children, and the cause is lost.
            _ => code::LAUNCH_FAILED,
        }
    }
}

fn may_retry() -> bool {
    use io::ErrorKind::{Interrupted, WouldBlock};
    matches!(io::Error::last_os_error().kind(), Interrupted | WouldBlock)
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl State {
    /// A live context's process, which is started if need be.
    pub(crate) fn process(&mut self, context: Handle) -> &mut Process {
        let (program, arena) = (&self.settings.device_program, &mut self.arena);
        let context = self.contexts.get_mut(&context).expect("the caller checked it");
        context.process.get_or_insert_with(|| {
            Process::start(program, arena.get_or_insert_with(Arena::new)).unwrap_or_else(|error| {
                abort(format_args!("cannot start {}: {error}", program.display()))
            })
        })
    }

    /// Lets a context's kernels reach its own memory and all that the host shares, and nothing else.
    pub(crate) fn share_memory(&mut self, context: Handle) {
        let blocks: BTreeSet<_> = (self.allocations.values())
            .filter(|it| it.context == context || it.memory.is_shared())
            .map(|it| (it.block.start, it.block.end))
            .collect();
        let process = self.process(context);
        let mapped = std::mem::take(&mut process.mapped);
        for (verb, from, without) in [("hide", &mapped, &blocks), ("show", &blocks, &mapped)] {
            for &(start, end) in from.difference(without) {
                process.send(verb, &[start, end], &[]);
            }
        }
        process.mapped = blocks;
    }

    /// Notes the kernels that have ended, and the contexts that have faulted.
    pub(crate) fn collect_replies(&mut self) {
        let mut faults = Vec::new();
        for (&handle, context) in &mut self.contexts {
            if let Some(process) = &mut context.process
                && !process.receive(libc::MSG_DONTWAIT)
            {
                faults.push((handle, process.cause_of_death()));
            }
        }
        for (context, code) in faults {
            self.fault(context, code);
        }
    }

    /// What to poll in order to hear that a kernel has ended.
    pub(crate) fn device_sockets(&self) -> Vec<libc::pollfd> {
        (self.contexts.values().filter_map(|context| context.process.as_ref()))
            .map(|it| libc::pollfd { fd: it.socket.as_raw_fd(), events: libc::POLLIN, revents: 0 })
            .collect()
    }
}
