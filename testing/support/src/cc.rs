//! Compiles C and C++ against Tenon's headers, with warnings as errors.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::{Run, command, workspace};

/// One run of a compiler.
#[derive(Debug)]
pub struct Cc(Command);

impl Cc {
    /// `$CC`, for C11 with POSIX and GNU declarations. A later `-std=` argument wins.
    pub fn c() -> Self {
        Self::with(env::var_os("CC").unwrap_or_else(|| "cc".into()))
            .args(["-std=c11", "-D_GNU_SOURCE"])
    }

    /// `$CXX`, for C++17.
    pub fn cxx() -> Self {
        Self::with(env::var_os("CXX").unwrap_or_else(|| "c++".into())).arg("-std=c++17")
    }

    /// A compiler that takes GCC's options.
    pub fn with(compiler: impl AsRef<OsStr>) -> Self {
        Self(command(compiler))
            .args(["-Wall", "-Wextra", "-Werror", "-I"])
            .arg(workspace().join("headers"))
    }

    /// Adds an option or an input file.
    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    /// Adds options or input files.
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.0.args(args);
        self
    }

    /// Sets a variable in the compiler's environment.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    /// Writes `text` to `path` and adds it as an input.
    pub fn source(self, path: impl AsRef<Path>, text: &str) -> Self {
        fs::write(&path, text).unwrap();
        self.arg(path.as_ref())
    }

    /// Builds a shared object at `output`.
    #[track_caller]
    pub fn shared(self, output: impl AsRef<Path>) -> PathBuf {
        self.args(["-shared", "-fPIC"]).build(output)
    }

    /// Builds a program, or whatever the options ask for, at `output`.
    #[track_caller]
    pub fn build(mut self, output: impl AsRef<Path>) -> PathBuf {
        self.0.arg("-o").arg(output.as_ref()).run().success();
        output.as_ref().to_owned()
    }
}
