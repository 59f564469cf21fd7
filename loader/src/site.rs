//! Where this process looks for plugins and for policy.

use std::env;
use std::ffi::{CStr, OsStr, OsString, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};

use crate::install::Install;
use crate::{Policy, PolicyError};

const PLUGINS: &str = "tenon/plugins";
const POLICY: &str = "etc/tenon/policy.toml";

/// The search path and the policy files of a process.
#[derive(Clone, Debug)]
pub struct Site {
    /// Absolute folders, in search order. They need not exist.
    pub folders: Vec<PathBuf>,
    /// The system's policy and each prefix's, which need not exist.
    site_policies: Vec<PathBuf>,
    /// `TENON_POLICY`, which must.
    user_policy: Option<PathBuf>,
}

impl Site {
    /// Reads the environment, and finds where the running library or command is installed.
    pub fn detect() -> Self {
        let installs = Install::detect();
        let variable = secure_var(c"TENON_PLUGIN_PATH").unwrap_or_default();
        // Absolute, because a plugin is loaded later, perhaps after a `chdir`. An empty entry has
        // no absolute form, and drops out.
        let mut folders: Vec<_> = env::split_paths(&variable).flat_map(path::absolute).collect();

        let processor =
            if cfg!(target_arch = "powerpc64") { "powerpc64le" } else { env::consts::ARCH };
        let multiarch = format!("/usr/lib/{processor}-linux-gnu");
        let system = ["/usr/local/lib", &multiarch, "/usr/lib64", "/usr/lib"].map(Path::new);
        for libdir in installs.iter().map(|it| &*it.libdir).chain(system) {
            let folder = libdir.join(PLUGINS);
            if !folders.contains(&folder) {
                folders.push(folder);
            }
        }

        let mut site_policies = vec![Path::new("/").join(POLICY)];
        for policy in installs.iter().map(|it| it.prefix.join(POLICY)) {
            let real = |path: &PathBuf| path.canonicalize().unwrap_or_else(|_| path.clone());
            if !site_policies.iter().any(|earlier| real(earlier) == real(&policy)) {
                site_policies.push(policy);
            }
        }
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
