//! How a simulator behaves. It reads these from a file beside its library, one to a line.

use std::fmt;
use std::path::PathBuf;

use crate::code::Code;

/// A call that is made to fail.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// The call's exact name, or `*` for any call.
    pub call: String,
    /// Which such call from now fails, counting from 1. With 0, every one does.
    pub nth: u64,
    /// What it returns.
    pub code: Code,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "fail {} {} {}", self.call, self.nth, self.code)
    }
}

/// How a simulator behaves.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The driver's version, in the vendor's encoding.
    pub version: i32,
    /// The architecture of each device, such as `sm_90` or `gfx90a:xnack-`.
    pub devices: Vec<String>,
    /// Shared objects that hold kernels built for the host with `tenon/kernel.h`.
    pub host_builds: Vec<PathBuf>,
    /// The program in which kernels run.
    pub device_program: PathBuf,
    /// The calls that fail.
    pub failures: Vec<Failure>,
    /// With this, every PTX image is refused and this line is the compiler's log.
    pub jit_error: Option<String>,
    /// With this, a wait that is made to fail has not waited, and a copy that is made to fail is
    /// queued all the same, as when the wait inside it fails.
    pub failed_waits_do_nothing: bool,
    /// With this, HIP's devices have no unique id.
    pub no_unique_ids: bool,
    /// With this, the devices claim that kernels can use pageable memory. They still cannot.
    pub claims_pageable_access: bool,
}

impl Settings {
    /// HIP's major and minor version.
    pub fn hip_release(&self) -> (i32, i32) {
        (self.version / 10_000_000, self.version / 100_000 % 100)
    }

    /// Applies lines such as `Display` writes. Gives the first line that makes no sense.
    pub fn apply<'a>(&mut self, text: &'a str) -> Result<(), &'a str> {
        text.lines().try_for_each(|line| self.apply_line(line).ok_or(line))
    }

    fn apply_line(&mut self, line: &str) -> Option<()> {
        let (key, value) = line.split_once(' ').unwrap_or((line, ""));
        match key {
            "version" => self.version = value.parse().ok()?,
            "device" => self.devices.push(value.into()),
            "host-build" => self.host_builds.push(value.into()),
            "device-program" => self.device_program = value.into(),
            "jit-error" => self.jit_error = Some(value.into()),
            "failed-waits-do-nothing" => self.failed_waits_do_nothing = true,
            "no-unique-ids" => self.no_unique_ids = true,
            "claims-pageable-access" => self.claims_pageable_access = true,
            "recover" => self.failures.clear(),
            "fail" => {
                let mut words = value.split(' ');
                self.failures.push(Failure {
                    call: words.next()?.into(),
                    nth: words.next()?.parse().ok()?,
                    code: words.next()?.parse().ok()?,
                });
            }
            _ => return None,
        }
        Some(())
    }

    /// Counts a call against the failures, and gives the code with which it is to fail.
    pub(crate) fn failure_of(&mut self, call: &str) -> Option<Code> {
        let mut code = None;
        self.failures.retain_mut(|failure| {
            if failure.call != "*" && failure.call != call {
                return true;
            }
            if failure.nth > 1 {
                failure.nth -= 1;
                return true;
            }
            code = Some(failure.code);
            failure.nth == 0
        });
        code
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "version {}", self.version)?;
        writeln!(f, "device-program {}", self.device_program.display())?;
        self.devices.iter().try_for_each(|device| writeln!(f, "device {device}"))?;
        self.host_builds
            .iter()
            .try_for_each(|path| writeln!(f, "host-build {}", path.display()))?;
        self.failures.iter().try_for_each(|failure| writeln!(f, "{failure}"))?;
        self.jit_error.iter().try_for_each(|log| writeln!(f, "jit-error {log}"))?;
        let switches = [
            ("failed-waits-do-nothing", self.failed_waits_do_nothing),
            ("no-unique-ids", self.no_unique_ids),
            ("claims-pageable-access", self.claims_pageable_access),
        ];
        switches.iter().filter(|it| it.1).try_for_each(|(name, _)| writeln!(f, "{name}"))
    }
}
