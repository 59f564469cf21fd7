//! The file behind `TENON_TRACE`: a JSON array that is whole after each event.
//!
//! Each event is written at once, over the closing bracket, with a new one after it. So the file
//! needs no exit handler.

use std::ffi::{CString, OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io::{self, Seek, SeekFrom};
use std::mem::ManuallyDrop;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{self, Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;
use std::{process, ptr};

use crate::engine::sync::Mutex;

const TAIL: &str = "\n]\n";
/// A path that ends with this stands for `FILE.PID`.
const PID_SUFFIX: &str = ".%p";
/// We write only at explicit offsets, so a descriptor's own position can mark it as ours.
const MARK: u64 = 0x5445_4e4f;

pub static TRACE: Mutex<Option<TraceFile>> = Mutex::new(None);

static LOADED_AT: OnceLock<SystemTime> = OnceLock::new();

#[used]
#[unsafe(link_section = ".init_array.00100")]
static NOTE_THE_TIME: extern "C" fn() = {
    extern "C" fn note() {
        LOADED_AT.get_or_init(SystemTime::now);
    }
    note
};

pub struct TraceFile {
    /// What was asked for, made absolute and without `PID_SUFFIX`.
    base: PathBuf,
    process: u32,
    /// `None` once a write has failed.
    output: Option<Output>,
}

struct Output {
    path: PathBuf,
    /// The application may have closed the descriptor, and may have its number for something else.
    file: ManuallyDrop<File>,
    /// The device and the inode.
    identity: (u64, u64),
    /// Where the tail begins.
    end: u64,
}

impl TraceFile {
    /// Creates an empty trace, under `FILE.PID` if `FILE` is another process's.
    pub fn create(setting: &OsStr) -> io::Result<Self> {
        let stem = setting.as_bytes().strip_suffix(PID_SUFFIX.as_bytes());
        let base = path::absolute(stem.map_or(setting, OsStr::from_bytes))?;
        let first_choice = if stem.is_none() { Output::take_over(&base)? } else { None };
        let output = first_choice.map_or_else(|| Output::numbered(&base), Ok)?;
        if stem.is_none() {
            redirect_descendants(&base);
        }
        Ok(Self { base, process: process::id(), output: Some(output) })
    }

    pub fn path(&self) -> &Path {
        &self.base
    }

    /// Adds an event. After a failure the file is still JSON, and no more is written.
    pub fn append(&mut self, event: &str) -> io::Result<()> {
        if self.process != process::id() {
            (self.process, self.output) = (process::id(), None);
            self.output = Some(Output::numbered(&self.base)?);
        }
        let result = self.output.as_mut().map_or(Ok(()), |output| output.append(event));
        result.inspect_err(|_| self.output = None)
    }
}

/// Changes `TENON_TRACE` to `FILE.%p`, so that a program which this one starts leaves `FILE` alone,
/// even after this one has ended.
fn redirect_descendants(base: &Path) {
    let setting = [b"TENON_TRACE=", base.as_os_str().as_bytes(), PID_SUFFIX.as_bytes()].concat();
    if let Ok(setting) = CString::new(setting) {
        // SAFETY: the text is leaked. The variable exists, so glibc only replaces one pointer, and
        // a thread that reads the environment meanwhile finds the old text or the new.
        unsafe { libc::putenv(setting.into_raw()) };
    }
}

impl Output {
    /// Starts a trace in place of an earlier run's. Gives `None` if another process is writing the
    /// file, or has written it since this one began.
    fn take_over(path: &Path) -> io::Result<Option<Self>> {
        let file = open(path, File::options().create(true))?;
        // SAFETY: the descriptor is open.
        let locked = unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) } == 0;
        let is_held = !locked && io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock;
        let about = file.metadata()?;
        if is_held || about.len() != 0 && Some(&about.modified()?) >= LOADED_AT.get() {
            return Ok(None);
        }
        // A mapping keeps the lock even if the application closes the descriptor.
        // SAFETY: it is a new mapping, which nothing uses.
        unsafe {
            libc::mmap(ptr::null_mut(), 1, libc::PROT_NONE, libc::MAP_PRIVATE, file.as_raw_fd(), 0)
        };
        Self::begin(path.to_owned(), file).map(Some)
    }

    /// Starts a trace in a new file `BASE.PID`. If that exists, as after an `exec`, a count is added.
    fn numbered(base: &Path) -> io::Result<Self> {
        let mut count = 0;
        loop {
            let mut path = OsString::from(base);
            path.push(format!(".{}", process::id()));
            if count != 0 {
                path.push(format!(".{count}"));
            }
            match open(path.as_ref(), File::options().create_new(true)) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => count += 1,
                file => return Self::begin(path.into(), file?),
            }
        }
    }

    fn begin(path: PathBuf, file: File) -> io::Result<Self> {
        let empty = format!("[{TAIL}");
        // An empty file is no JSON, so none is left.
        write_once(&file, &empty, 0).inspect_err(|_| drop(fs::remove_file(&path)))?;
        file.set_len(empty.len() as u64)?;
        let identity = identity(&file.metadata()?);
        Ok(Self { path, file: ManuallyDrop::new(file), identity, end: 1 })
    }

    fn is_ours(&self, mut file: &File) -> bool {
        file.metadata().is_ok_and(|about| identity(&about) == self.identity)
            && file.stream_position().is_ok_and(|position| position == MARK)
    }

    fn append(&mut self, event: &str) -> io::Result<()> {
        if !self.is_ours(&self.file) {
            let file = open(&self.path, &mut File::options())?;
            if !self.is_ours(&file) {
                return Err(io::Error::other("its descriptor was closed, and the file replaced"));
            }
            self.file = ManuallyDrop::new(file);
        }
        let text = format!("{}\n{event}{TAIL}", if self.end == 1 { "" } else { "," });
        write_once(&self.file, &text, self.end).inspect_err(|_| {
            // The old tail's bytes are allocated already, so putting it back needs no room.
            drop(self.file.set_len(self.end + TAIL.len() as u64));
            drop(self.file.write_at(TAIL.as_bytes(), self.end));
        })?;
        self.end += (text.len() - TAIL.len()) as u64;
        Ok(())
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if self.is_ours(&self.file) {
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.file) };
        }
    }
}

fn identity(about: &Metadata) -> (u64, u64) {
    (about.dev(), about.ino())
}

/// A short write is not continued: at the limit on a file's size, that would raise `SIGXFSZ`.
fn write_once(file: &File, text: &str, offset: u64) -> io::Result<()> {
    let is_whole = file.write_at(text.as_bytes(), offset)? == text.len();
    is_whole
        .then_some(())
        .ok_or_else(|| io::Error::other("the disk is full, or the file too large"))
}

/// Opens a regular file, with a descriptor above 2. Anything else cannot be rewritten, and a FIFO
/// would block.
fn open(path: &Path, options: &mut fs::OpenOptions) -> io::Result<File> {
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    // Standard descriptors that are closed are filled meanwhile, with ones that cannot be written.
    let placeholder = || File::options().read(true).custom_flags(libc::O_PATH).open("/").ok();
    let _placeholders = [(); 3].map(|()| placeholder().filter(|file| file.as_raw_fd() <= 2));
    let mut file = options.read(true).write(true).open(path)?;
    file.seek(SeekFrom::Start(MARK))?;
    Ok(file)
}
