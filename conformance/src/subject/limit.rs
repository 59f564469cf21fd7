//! Lowers a resource limit of the process only while the plugin is being called, so that the kit's
//! own code, such as the trace of calls, never meets it.

use std::cell::Cell;
use std::{fmt, hint, io};

#[derive(Clone, Copy)]
pub(crate) enum Limit {
    /// One more than the highest number that a new descriptor may have.
    Descriptors(usize),
    FileSize(usize),
    AddressSpace(usize),
}

thread_local!(static CURRENT: Cell<Option<Limit>> = const { Cell::new(None) });

impl Limit {
    /// Runs `body`, whose calls into the plugin on this thread are made under the limit.
    pub fn during<T>(self, body: impl FnOnce() -> T) -> T {
        CURRENT.set(Some(self));
        let result = body();
        CURRENT.set(None);
        result
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Descriptors(value) => write!(f, "an RLIMIT_NOFILE of {value}"),
            Self::FileSize(value) => write!(f, "an RLIMIT_FSIZE of {value}"),
            Self::AddressSpace(value) => write!(f, "an RLIMIT_AS of {value}"),
        }
    }
}

/// Makes one call into the plugin, under this thread's limit if it has one.
pub(super) fn apply<T>(call: impl FnOnce() -> T) -> T {
    let (resource, value) = match CURRENT.get() {
        None => return call(),
        Some(Limit::Descriptors(value)) => (libc::RLIMIT_NOFILE, value),
        Some(Limit::FileSize(value)) => (libc::RLIMIT_FSIZE, value),
        Some(Limit::AddressSpace(value)) => (libc::RLIMIT_AS, value),
    };
    let succeed = |code| assert_eq!(code, 0, "a soft limit: {}", io::Error::last_os_error());
    let mut usual = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the struct is whole.
    succeed(unsafe { libc::getrlimit(resource, &mut usual) });
    // SAFETY: as above.
    let set = |limit| succeed(unsafe { libc::setrlimit(resource, &limit) });
    set(libc::rlimit { rlim_cur: usual.rlim_cur.min(value as _), ..usual });
    poison_stack();
    let result = call();
    set(usual);
    result
}

/// A failed call may leave its output unset. A plugin that uses it anyway then gets a bad pointer,
/// and not whatever an earlier call left there.
#[inline(never)]
fn poison_stack() {
    hint::black_box(&mut [0xa5_u8; 16 << 10]);
}
