//! What the environment and the process ask of the plugin. It is read once, at `init`.

use std::ffi::{CStr, OsStr, OsString, c_char};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, PathBuf};

#[derive(Debug)]
pub(crate) struct Settings {
    /// `TENON_CPU_IMAGE_DIR`: where images are loaded from, and stay.
    pub(crate) image_folder: Option<PathBuf>,
    /// Where an image may go for as long as loading it takes, the best first.
    pub(crate) temporary_folders: Vec<PathBuf>,
    pub(crate) memory_checker: Option<MemoryChecker>,
    /// Whether a debugger or a sanitizer will open an image's path after it has been loaded.
    pub(crate) keep_images_open: bool,
}

/// A tool that watches each allocation's bounds, and names the line that breaks them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MemoryChecker {
    /// Reads an image's symbols when it has something to report.
    Sanitizer,
    /// Reads an image's symbols as it is mapped, and only from a real file. `TENON_DEBUG_MEMORY`
    /// asks for the same treatment.
    Valgrind,
}

impl Settings {
    pub(crate) fn read() -> Self {
        // An empty path has no absolute form, and so counts as unset.
        let folder = |name| path::absolute(variable(name)?).ok();
        let usual = ["/tmp", "/dev/shm", "/var/tmp"].map(PathBuf::from);
        let memory_checker = MemoryChecker::detect();
        Self {
            image_folder: folder(c"TENON_CPU_IMAGE_DIR"),
            temporary_folders: folder(c"TMPDIR").into_iter().chain(usual).collect(),
            memory_checker,
            keep_images_open: memory_checker == Some(MemoryChecker::Sanitizer) || is_traced(),
        }
    }
}

impl MemoryChecker {
    fn detect() -> Option<Self> {
        // SAFETY: the name is terminated.
        if !unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"__sanitizer_set_report_path".as_ptr()) }
            .is_null()
        {
            return Some(Self::Sanitizer);
        }
        let preloaded = variable(c"LD_PRELOAD").unwrap_or_default();
        let asked = variable(c"TENON_DEBUG_MEMORY").is_some_and(|it| !it.is_empty() && it != "0");
        (asked || preloaded.to_string_lossy().contains("vgpreload")).then_some(Self::Valgrind)
    }
}

fn is_traced() -> bool {
    let status = fs::read("/proc/thread-self/status").unwrap_or_default();
    let mut lines = status.split(|&byte| byte == b'\n');
    lines
        .find_map(|line| line.strip_prefix(b"TracerPid:"))
        .is_some_and(|it| it.trim_ascii() != b"0")
}

/// A variable of the environment, unless the process is privileged.
fn variable(name: &CStr) -> Option<OsString> {
    unsafe extern "C" {
        fn secure_getenv(name: *const c_char) -> *const c_char;
    }
    // SAFETY: the result is null or a C string, which is copied at once.
    let value = unsafe { secure_getenv(name.as_ptr()).as_ref().map(|it| CStr::from_ptr(it)) }?;
    Some(OsStr::from_bytes(value.to_bytes()).to_owned())
}
