//! Runs commands on AMD's own HIP and ROCr, over the GPUs of `testing/emulator`.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use tenon_test_support::{cdylib, tools};

/// A release of AMD's user-space driver that `make tools` installs, on two emulated gfx1100 GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EmulatedGpu {
    hip: &'static str,
    folder: &'static str,
}

impl EmulatedGpu {
    /// With HIP 6.0.
    pub const HIP_6_0: Self = Self { hip: "6.0", folder: "hip-6.0" };
    /// With HIP 6.1.
    pub const HIP_6_1: Self = Self { hip: "6.1", folder: "hip-6.1" };
    /// With HIP 6.3.
    pub const HIP_6_3: Self = Self { hip: "6.3", folder: "hip-6" };
    /// With each HIP, oldest first.
    pub const ALL: [Self; 3] = [Self::HIP_6_0, Self::HIP_6_1, Self::HIP_6_3];

    /// The release of HIP, such as `6.3`.
    pub fn hip(self) -> &'static str {
        self.hip
    }

    /// The folder whose `lib` and `include` hold HIP and ROCr.
    pub fn root(self) -> PathBuf {
        let root = tools().join(self.folder);
        assert!(root.is_dir(), "{} is missing: run `make tools`", root.display());
        root
    }

    /// Makes a command run on the emulator, which is built if need be. This adds to the command's
    /// `LD_LIBRARY_PATH` and `LD_PRELOAD`, so do it after setting them.
    pub fn apply(self, command: &mut Command) -> &mut Command {
        append(command, "LD_PRELOAD", cdylib("tenon-emulator"));
        append(command, "LD_LIBRARY_PATH", self.root().join("lib"));
        command.env_remove("ROCM_PATH")
    }
}

/// The newest HIP on which the AMDGPU plugin conforms.
impl Default for EmulatedGpu {
    fn default() -> Self {
        Self::HIP_6_3
    }
}

/// Adds to a list of paths that the command has been given, or else would inherit.
fn append(command: &mut Command, variable: &str, path: PathBuf) {
    let earlier = match command.get_envs().find(|&(name, _)| name == variable) {
        Some((_, value)) => value.map(OsString::from),
        None => env::var_os(variable),
    };
    let earlier = earlier.iter().filter(|it| !it.is_empty()).flat_map(env::split_paths);
    command.env(variable, env::join_paths(earlier.chain([path])).unwrap());
}
