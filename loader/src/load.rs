//! Opens an accepted plugin, and does the host's half of the handshake.

use std::ffi::c_char;
use std::fs;
use std::path::Path;

use libloading::os::unix::Library;
use tenon_abi::{ENTRY_POINT, Growable, Plugin, RegisterFn, Version, status};
use tenon_formats::plugin::Manifest;

use crate::call::text_at;
use crate::{Candidate, Failure, Gate, Reason, Source};

/// A plugin that has shaken hands.
#[derive(Clone, Debug)]
pub struct Loaded {
    /// Its calls. All that `abi` requires are there, and any later one is `None`.
    pub table: Plugin,
    /// The agreed version.
    pub abi: Version,
    /// Its manifest, as it was just before loading.
    pub manifest: Manifest,
}

/// Why a plugin was not loaded. Each displays as a phrase that follows the plugin's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoadError {
    /// The gate does not accept it. None of its code has run.
    #[error("{0}")]
    Refused(Reason),
    /// The file is now another plugin. None of its code has run.
    #[error("was replaced by the plugin {0} after it was found")]
    Replaced(String),
    /// A library that it links against is not installed.
    #[error(
        "needs the library {0}, which cannot be found; install it, or add its folder to LD_LIBRARY_PATH"
    )]
    MissingDependency(String),
    /// The dynamic loader failed for another reason.
    #[error("cannot be loaded: {0}")]
    Open(String),
    /// It refused the handshake, or its answer contradicts its manifest or the ABI.
    #[error("failed the handshake: {0}")]
    Handshake(String),
}

impl Gate {
    /// Judges an accepted candidate again, since its file may have changed, then opens it and
    /// shakes hands. Any thread, any number of times.
    ///
    /// This runs the plugin's code: what the gate accepts is trusted.
    pub fn load(&self, candidate: &Candidate) -> Result<Loaded, LoadError> {
        candidate.verdict.clone().map_err(LoadError::Refused)?;
        let now = self.judge(candidate.source.clone());
        let abi = now.verdict.map_err(LoadError::Refused)?;
        let manifest = now.manifest.filter(|_| now.name == candidate.name);
        let manifest = manifest.ok_or_else(|| LoadError::Replaced(now.name.unwrap_or_default()))?;
        // SAFETY: the gate has just accepted it, and so the site trusts it to be a plugin.
        let table = unsafe { handshake(now.source.entry_point()?, &manifest, abi) }?;
        Ok(Loaded { table, abi, manifest })
    }
}

impl Source {
    /// The entry point, with no gate and no handshake.
    ///
    /// # Safety
    ///
    /// As for [`open`].
    pub unsafe fn entry_point(&self) -> Result<RegisterFn, LoadError> {
        match self {
            // SAFETY: passed on to the caller.
            Self::File(path) => unsafe { open(path) },
            Self::BuiltIn(plugin) => Ok(plugin.register),
        }
    }
}

/// Maps a file for good and gives its entry point, with no gate and no handshake.
///
/// # Safety
///
/// The file's constructors run, and its entry point must have the type that the ABI gives it.
pub unsafe fn open(path: &Path) -> Result<RegisterFn, LoadError> {
    // `dlopen` searches for a name with no slash and expands variables in any other, and either
    // way could open a file that the gate has not seen.
    let path = fs::canonicalize(path).map_err(|error| LoadError::Open(error.to_string()))?;
    let text = path.to_string_lossy();
    let mut variables = text.split('$').skip(1).map(|rest| rest.trim_start_matches('{'));
    if variables.any(|rest| ["ORIGIN", "LIB", "PLATFORM"].iter().any(|it| rest.starts_with(it))) {
        return Err(LoadError::Open("the dynamic loader would expand the `$` in its path".into()));
    }
    let flags = libc::RTLD_LOCAL | libc::RTLD_NOW | libc::RTLD_NODELETE;
    // SAFETY: the caller accepts the constructors, and vouches for the symbol's type. The pointer
    // outlives `library` because of `RTLD_NODELETE`.
    let entry_point = unsafe {
        tenon_fork::without_fork(|| Library::open(Some(&path), flags))
            .and_then(|library| Ok(*library.get::<RegisterFn>(ENTRY_POINT.as_bytes())?))
    };
    entry_point.map_err(|error| {
        let message = error.to_string();
        match message.split_once(": cannot open shared object file: No such file") {
            Some((library, _)) if library != text => LoadError::MissingDependency(library.into()),
            _ => LoadError::Open(message),
        }
    })
}

/// The table, and room behind it so that a plugin that overruns it is caught and does no harm.
#[repr(C)]
struct Answer {
    table: Plugin,
    beyond: [u64; 256],
}

/// Offers `agreed`, and checks the answer against the manifest and for every required slot.
///
/// # Safety
///
/// `register` is a plugin's entry point, which is called.
pub unsafe fn handshake(
    register: RegisterFn,
    manifest: &Manifest,
    agreed: Version,
) -> Result<Plugin, LoadError> {
    let fail = |problem| Err(LoadError::Handshake(problem));
    let Some(required) = Plugin::size_at(agreed.minor) else {
        return fail(format!("this runtime has no table for ABI {agreed}"));
    };
    // The agreed minor and not our newest, whose fingerprint may be one that differed.
    let offer =
        tenon_abi::Host { abi_major: agreed.major, abi_minor: agreed.minor, ..Default::default() };
    let mut answer = Answer { table: Plugin::default(), beyond: [0; 256] };
    let capacity = answer.table.size;
    // SAFETY: both structs are as large as they state.
    let status = unsafe { register(&offer, (&raw mut answer).cast()) };

    let mut table = answer.table;
    let answered = Version::new(table.abi_major, table.abi_minor);
    if status != status::OK {
        let failure = Failure { status, vendor_code: 0, message: String::new() };
        return fail(format!("it refused ABI {agreed}, which its manifest claims, with {failure}"));
    }
    if answered != agreed {
        return fail(format!("it answered ABI {answered} to an offer of {agreed}"));
    }
    if table.size > capacity {
        return fail(format!("it states a table of {} bytes, in room for {capacity}", table.size));
    }
    if answer.beyond.iter().any(|&word| word != 0) {
        return fail(format!("it wrote past the {capacity} bytes of its table"));
    }
    if table.size < required {
        return fail(format!("its table has {} bytes; ABI {agreed} needs {required}", table.size));
    }
    if let Some(slot) = table.first_missing() {
        return fail(format!("its table lacks `{slot}`, which ABI {agreed} requires"));
    }
    let version = manifest.version.to_string();
    for (key, given, claimed) in
        [("name", table.name, &manifest.name), ("version", table.version, &version)]
    {
        // SAFETY: it is not null, and a plugin promises static text.
        let given = unsafe { text_like(given, claimed) };
        if given != *claimed {
            return fail(format!("its {key} is {given:?}, but its manifest says {claimed:?}"));
        }
    }

    table.size = required;
    // SAFETY: `table` is at least as large as it states.
    Ok(unsafe { Plugin::read_from(&table) }.unwrap_or(table))
}

/// Reads text that should be `expected`. If it is unterminated, the next page may be unmapped, so
/// that is entered only as far as the comparison needs.
///
/// # Safety
///
/// `start` is readable up to its first NUL, or for one byte more than `expected` has.
unsafe fn text_like(start: *const c_char, expected: &str) -> String {
    let left_in_page = 4096 - start.addr() % 4096;
    // SAFETY: the caller vouches for the longer bound, and a page is readable as a whole.
    unsafe { text_at(start, left_in_page.min(64).max(expected.len() + 1)) }
}
