//! What code was built for, and what a device is.

use std::fmt;

use super::{Format, Gfx, Member, Scope, Sm};

/// The rank of code that may or may not run: below that of any code that is known to.
pub(super) const DRIVER_DECIDES: u32 = 1;

/// What device code was built for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// An NVIDIA architecture.
    Sm(Sm),
    /// An AMD processor or generic target.
    Gfx(Gfx),
    /// Only the driver can tell.
    Unknown,
}

/// The architecture of a GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Device {
    /// An NVIDIA GPU: ten times the major version of its compute capability, plus the minor.
    Sm(u32),
    /// An AMD GPU, with the setting of each feature that it has.
    Gfx(Gfx),
}

impl Device {
    /// Reads a name such as `sm_90` or `gfx90a:sramecc+:xnack-`.
    pub fn parse(name: &str) -> Option<Self> {
        Sm::parse(name).map(|sm| Self::Sm(sm.number)).or_else(|| Gfx::parse(name).map(Self::Gfx))
    }

    pub(super) fn loads(&self, format: Format) -> bool {
        match self {
            Self::Sm(_) => matches!(format, Format::Ptx | Format::Cubin | Format::Fatbin),
            Self::Gfx(_) => matches!(format, Format::AmdgpuCodeObject | Format::ClangOffloadBundle),
        }
    }

    pub(super) fn rank(&self, member: &Member) -> Option<u32> {
        match (&member.target, self) {
            (Target::Sm(code), Self::Sm(device)) => {
                code.rank(member.format == Format::Ptx, *device)
            }
            (Target::Gfx(code), Self::Gfx(device)) => code.rank(device),
            (Target::Unknown, _) => Some(DRIVER_DECIDES),
            _ => None,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sm(sm) => sm.fmt(f),
            Self::Gfx(gfx) => gfx.fmt(f),
            Self::Unknown => f.write_str("a target that only the driver can read"),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            &Self::Sm(number) => Sm { number, scope: Scope::Plain }.fmt(f),
            Self::Gfx(gfx) => gfx.fmt(f),
        }
    }
}
