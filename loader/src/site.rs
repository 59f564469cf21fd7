//! Where this process looks for plugins and for policy.

use std::ffi::{CStr, OsStr, OsString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::{env, fs, slice};

use crate::{Policy, PolicyError};

const PLUGINS: &str = "tenon/plugins";
const POLICY: &str = "etc/tenon/policy.toml";

/// The search path and the policy files of a process.
#[derive(Clone, Debug)]
pub struct Site {
    /// Absolute folders, in search order. They need not exist.
    pub folders: Vec<PathBuf>,
    /// The system's and the prefix's policy, which need not exist.
    site_policies: Vec<PathBuf>,
    /// `TENON_POLICY`, which must.
    user_policy: Option<PathBuf>,
}

impl Site {
    /// Reads the environment, and finds where the running library or command is installed.
    pub fn detect() -> Self {
        let install = Install::detect();
        let variable = secure_var(c"TENON_PLUGIN_PATH").unwrap_or_default();
        // Absolute, because a plugin is loaded later, perhaps after a `chdir`. An empty entry has
        // no absolute form, and drops out.
        let mut folders: Vec<_> = env::split_paths(&variable).flat_map(path::absolute).collect();

        let processor =
            if cfg!(target_arch = "powerpc64") { "powerpc64le" } else { env::consts::ARCH };
        let multiarch = format!("/usr/lib/{processor}-linux-gnu");
        let system = ["/usr/local/lib", &multiarch, "/usr/lib64", "/usr/lib"].map(Path::new);
        for libdir in install.iter().map(|it| &*it.libdir).chain(system) {
            let folder = libdir.join(PLUGINS);
            if !folders.contains(&folder) {
                folders.push(folder);
            }
        }

        let mut site_policies = vec![Path::new("/").join(POLICY)];
        site_policies.extend(install.map(|it| it.prefix.join(POLICY)));
        site_policies.dedup();
        Self { folders, site_policies, user_policy: secure_var(c"TENON_POLICY").map(Into::into) }
    }

    /// Reads every policy file that applies.
    pub fn policy(&self) -> Result<Policy, PolicyError> {
        let mut policy = Policy::default();
        for path in &self.site_policies {
            policy.add_file_if_present(path)?;
        }
        if let Some(path) = &self.user_policy {
            policy.add_file(path)?;
        }
        Ok(policy)
    }
}

/// A variable that is set and not empty, unless the process is privileged.
pub fn secure_var(name: &CStr) -> Option<OsString> {
    unsafe extern "C" {
        fn secure_getenv(name: *const c_char) -> *const c_char;
    }
    // SAFETY: the result is null or a C string, which is copied at once.
    let value = unsafe { secure_getenv(name.as_ptr()).as_ref().map(|it| CStr::from_ptr(it)) }?;
    (!value.is_empty()).then(|| OsStr::from_bytes(value.to_bytes()).to_owned())
}

/// The two folders that `make install` was given, wherever they have been moved since.
struct Install {
    prefix: PathBuf,
    libdir: PathBuf,
}

impl Install {
    fn detect() -> Option<Self> {
        let name = own_object_name()?;
        if name.is_empty() {
            return Self::of_program();
        }
        let library = if Path::new(&name).is_absolute() { name.into() } else { own_mapping()? };
        // A package upgrade may have removed the file that is running, but not its folder.
        let libdir = match fs::canonicalize(&library) {
            Ok(library) => library.parent()?.to_owned(),
            Err(_) => fs::canonicalize(library.parent()?).ok()?,
        };
        let prefix = follow(&libdir, "tenon/prefix").or_else(|| Some(libdir.parent()?.into()))?;
        Some(Self { prefix, libdir })
    }

    fn of_program() -> Option<Self> {
        // Anyone can hard-link a privileged program into a prefix of their own.
        // SAFETY: `getauxval` has no preconditions.
        if unsafe { libc::getauxval(libc::AT_SECURE) } != 0 {
            return None;
        }
        let program = env::current_exe().ok()?;
        // Only `bin` marks a prefix: `/tmp/build/app` must not load from `/tmp/lib`.
        let prefix = program.parent().filter(|folder| folder.ends_with("bin"))?.parent()?;
        let libdir = follow(prefix, "lib/tenon/libdir").unwrap_or_else(|| prefix.join("lib"));
        Some(Self { prefix: prefix.to_owned(), libdir })
    }
}

/// Where `LIBDIR` is not `PREFIX/lib`, each has a file with the relative path to the other.
fn follow(base: &Path, pointer: &str) -> Option<PathBuf> {
    let pointer = Some(base.join(pointer)).filter(|path| path.is_file())?;
    let text = fs::read(pointer).ok()?;
    fs::canonicalize(base.join(OsStr::from_bytes(text.trim_ascii_end()))).ok()
}

fn own_address() -> u64 {
    own_address as *const () as u64
}

/// The name that the object holding this code was loaded by, which is empty for the program.
///
/// `dladdr` would say the same, but waits for any thread that is running a constructor.
fn own_object_name() -> Option<OsString> {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, out: *mut c_void) -> c_int {
        // SAFETY: the C library passes a valid record, and `out` is the variable below.
        unsafe {
            let info = &*info;
            let address = own_address().wrapping_sub(info.dlpi_addr);
            let is_ours = slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into())
                .iter()
                .any(|s| s.p_type == libc::PT_LOAD && address.wrapping_sub(s.p_vaddr) < s.p_memsz);
            if is_ours {
                let name = OsStr::from_bytes(CStr::from_ptr(info.dlpi_name).to_bytes());
                *out.cast::<Option<OsString>>() = Some(name.to_owned());
            }
            is_ours.into()
        }
    }
    let mut name: Option<OsString> = None;
    // SAFETY: `visit` takes the pointer for what it is.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut name).cast()) };
    name
}

/// The file that this code is mapped from. A relative name means nothing after a `chdir`.
fn own_mapping() -> Option<PathBuf> {
    fs::read("/proc/self/maps").ok()?.split(|&byte| byte == b'\n').find_map(|line| {
        let range = str::from_utf8(line.split(|&byte| byte == b' ').next()?).ok()?;
        let (start, end) = range.split_once('-')?;
        let range = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
        let path = &line[line.iter().position(|&byte| byte == b'/')?..];
        range.contains(&own_address()).then(|| OsStr::from_bytes(path).into())
    })
}
