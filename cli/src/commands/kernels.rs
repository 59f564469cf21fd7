//! `tenon kernels`.

use std::path::PathBuf;
use std::{fs, io};

use anyhow::{Context, bail};
use tenon_conformance::kernels::SOURCES;

use crate::Exit;
use crate::output::{Inert, outln};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder to write to, which is made if need be
    #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folder: PathBuf,
}

pub fn run(Args { folder }: Args) -> anyhow::Result<Exit> {
    let files: Vec<_> = SOURCES.iter().map(|&(name, text)| (folder.join(name), text)).collect();
    // An author is meant to replace kernel.h, and must not lose that work.
    for (path, text) in &files {
        if path.symlink_metadata().is_ok()
            && !(path.is_file() && fs::read(path).is_ok_and(|bytes| bytes == text.as_bytes()))
        {
            bail!("{} exists and differs from the kit's; nothing was written", path.display());
        }
    }
    for (path, text) in &files {
        let write = || -> io::Result<()> {
            fs::create_dir_all(path.parent().unwrap_or(&folder))?;
            fs::write(path, text)
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
        outln!("{}", Inert(path.display()));
    }
    outln!("README.md says how to build these, and how to give the images to `tenon conform`.");
    Ok(Exit::Good)
}
