//! Ends every descendant of this process.

use std::time::{Duration, Instant};
use std::{fs, io, process, ptr, thread};

use super::os;

/// How long to wait for killed processes. One that is stuck in a driver may never go.
const PATIENCE: Duration = Duration::from_secs(20);

/// Makes this process the parent of every orphan below it, daemons included.
pub(super) fn adopt_orphans() -> io::Result<()> {
    // SAFETY: this option takes one integer.
    match os(unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as libc::c_ulong) }) {
        // qemu-user lacks it. A check's process group is still ended there, but not a daemon.
        Err(error) if error.raw_os_error() == Some(libc::EINVAL) => Ok(()),
        result => result.map(drop),
    }
}

/// Kills and reaps `child`, and then each generation as it is orphaned. Says whether all are gone.
pub(super) fn end_all(child: libc::pid_t) -> bool {
    let started = Instant::now();
    let mut remaining = vec![child];
    loop {
        for pid in remaining {
            // SAFETY: `kill` touches no memory. Until we reap this child, no stranger can be given
            // its id, as a process or as a group.
            unsafe {
                libc::kill(-pid, libc::SIGKILL);
                libc::kill(pid, libc::SIGKILL);
            }
        }
        if reap() {
            return true;
        }
        if started.elapsed() > PATIENCE {
            return false;
        }
        thread::sleep(Duration::from_millis(1));
        remaining = children();
    }
}

/// Reaps the children that have ended, and says whether that was all of them.
fn reap() -> bool {
    loop {
        // SAFETY: the status may be null.
        match unsafe { libc::waitpid(-1, ptr::null_mut(), libc::WNOHANG | libc::__WALL) } {
            0 => return false,
            ..0 => return true,
            _ => {}
        }
    }
}

/// Searches /proc, since not every kernel is built with `/proc/self/task/*/children`.
fn children() -> Vec<libc::pid_t> {
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let ours = processes.filter_map(|entry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        (parent(&fs::read(entry.path().join("stat")).ok()?)? == process::id()).then_some(pid)
    });
    ours.collect()
}

/// Reads `PID (NAME) STATE PARENT ...`, where a process chooses its own name.
fn parent(stat: &[u8]) -> Option<u32> {
    let after_name = stat.rsplit(|&byte| byte == b')').next()?;
    str::from_utf8(after_name).ok()?.split_whitespace().nth(1)?.parse().ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_process_name_cannot_pass_for_the_parent_field() {
        assert_eq!(super::parent(b"7 (a) S 1 \xff) R 42 7 7 0"), Some(42));
    }
}
