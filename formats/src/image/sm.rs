//! NVIDIA's architectures, and which code runs on which.

use std::fmt;

/// A compute capability, as in `sm_90a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sm {
    /// Ten times the major version, plus the minor.
    pub number: u32,
    /// What the suffix says.
    pub scope: Scope,
}

/// How far beyond its own capability a target reaches. Later ones are more specific.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// No suffix: a cubin runs on later minor versions, and PTX on every later capability.
    Plain,
    /// `f`: runs on later members of its family.
    Family,
    /// `a`: runs on its own capability alone.
    Exact,
}

impl Sm {
    /// Reads a name such as `sm_75`, `sm_100f` or `compute_90a`.
    pub fn parse(name: &str) -> Option<Self> {
        let name = name.strip_prefix("sm_").or_else(|| name.strip_prefix("compute_"))?;
        let (digits, scope) = match (name.strip_suffix('a'), name.strip_suffix('f')) {
            (Some(digits), _) => (digits, Scope::Exact),
            (_, Some(digits)) => (digits, Scope::Family),
            _ => (name, Scope::Plain),
        };
        Some(Self { number: digits.parse::<u16>().ok()?.into(), scope })
    }

    /// Machine code beats PTX, which must be compiled; then newer beats older; then the more
    /// specific wins.
    pub(super) fn rank(self, is_ptx: bool, device: u32) -> Option<u32> {
        let (code, gpu) = (current_name(self.number), current_name(device));
        let runs = match self.scope {
            Scope::Exact => code == gpu,
            Scope::Plain if is_ptx => self.number <= device,
            Scope::Plain | Scope::Family => code / 10 == gpu / 10 && code <= gpu,
        };
        let tier = if is_ptx { 1 << 20 } else { 2 << 20 };
        runs.then(|| tier + (code.min(u16::MAX.into()) << 2) + self.scope as u32)
    }
}

/// CUDA 13 renamed 10.1 to 11.0. Under neither name is it of the 10.x family.
fn current_name(number: u32) -> u32 {
    if number == 101 { 110 } else { number }
}

impl fmt::Display for Sm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.scope {
            Scope::Plain => "",
            Scope::Family => "f",
            Scope::Exact => "a",
        };
        write!(f, "sm_{}{suffix}", self.number)
    }
}
