//! Opens a file that may be a FIFO, without waiting for ever for its other end.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;
use std::thread;
use std::time::Duration;

/// How long the other end has to appear. In `produce > fifo & tenon ...`, it may come just after.
const GRACE_MILLISECONDS: u16 = 1000;

fn is_fifo(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| metadata.file_type().is_fifo())
}

fn make_blocking(file: File) -> io::Result<File> {
    // SAFETY: it only sets the flags of our own descriptor.
    let failed = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFL, 0) } < 0;
    if failed { Err(io::Error::last_os_error()) } else { Ok(file) }
}

/// Opens `path` for reading.
pub fn open(path: &Path) -> io::Result<impl Read> {
    let mut start = Vec::new();
    if !is_fifo(path) {
        return Ok(io::Cursor::new(start).chain(File::open(path)?));
    }
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let mut polled = libc::pollfd { fd: file.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: there is one entry.
    let is_silent = unsafe { libc::poll(&mut polled, 1, GRACE_MILLISECONDS.into()) } == 0;
    // A writer that is only slow makes a read fail with `WouldBlock`, and none makes it give 0.
    if is_silent && matches!((&file).take(1).read_to_end(&mut start), Ok(0)) {
        return Err(io::Error::other("it is a FIFO that nothing writes to"));
    }
    Ok(io::Cursor::new(start).chain(make_blocking(file)?))
}

/// Opens `path` for writing, and empties it.
pub fn create(path: &Path) -> io::Result<File> {
    if !is_fifo(path) {
        return File::create(path);
    }
    for _ in 0..GRACE_MILLISECONDS {
        match File::options().write(true).custom_flags(libc::O_NONBLOCK).open(path) {
            Err(error) if error.raw_os_error() == Some(libc::ENXIO) => {
                thread::sleep(Duration::from_millis(1));
            }
            opened => return make_blocking(opened?),
        }
    }
    Err(io::Error::other("it is a FIFO that nothing reads"))
}
