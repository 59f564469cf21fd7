//! What the user and the program ask of offloading: `OMP_TARGET_OFFLOAD` and `requires`.

use std::env;
use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::once::Race;
use crate::report::{fatal, warn};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Offload {
    Default,
    Mandatory,
    Disabled,
}

pub fn offload() -> Offload {
    static OFFLOAD: Race<Offload> = Race::new();
    *OFFLOAD.get_or_init(|| {
        let value = env::var_os("OMP_TARGET_OFFLOAD").unwrap_or_default();
        match &*value.to_string_lossy().trim().to_ascii_lowercase() {
            "" | "default" => Offload::Default,
            "mandatory" => Offload::Mandatory,
            "disabled" => Offload::Disabled,
            other => {
                warn(format_args!(
                    "OMP_TARGET_OFFLOAD is `{other}`, not `mandatory`, `disabled` or `default`"
                ));
                Offload::Default
            }
        }
    })
}

/// Something cannot be done on a device: ends the program if offloading is mandatory, and else
/// warns, with what happens `instead`.
#[cold]
pub fn cannot_offload(why: impl Display, instead: &str) {
    match offload() {
        Offload::Mandatory => fatal(format_args!("{why}, and OMP_TARGET_OFFLOAD is mandatory")),
        Offload::Default => warn(format_args!("{why}; {instead}")),
        Offload::Disabled => {}
    }
}

const NO_CLAUSE: u64 = 1;
const REVERSE_OFFLOAD: u64 = 2;
const UNIFIED_ADDRESS: u64 = 4;
const UNIFIED_SHARED_MEMORY: u64 = 8;
const DYNAMIC_ALLOCATORS: u64 = 0x10;

/// The clauses of every `requires` directive so far. They hold for the whole process.
static REQUIRED: AtomicU64 = AtomicU64::new(0);

pub fn require(clauses: u64) {
    REQUIRED.fetch_or(clauses, Relaxed);
    match unmet(clauses) {
        0 => {}
        REVERSE_OFFLOAD => warn("the program requires reverse_offload, which no device provides"),
        bits => warn(format_args!("the program has the unknown requirements {bits:#x}")),
    }
}

#[inline]
fn unmet(clauses: u64) -> u64 {
    clauses & !(NO_CLAUSE | UNIFIED_ADDRESS | UNIFIED_SHARED_MEMORY | DYNAMIC_ALLOCATORS)
}

#[inline]
pub fn requirements_are_met() -> bool {
    unmet(REQUIRED.load(Relaxed)) == 0
}

#[inline]
pub fn requires_shared_memory() -> bool {
    REQUIRED.load(Relaxed) & UNIFIED_SHARED_MEMORY != 0
}
