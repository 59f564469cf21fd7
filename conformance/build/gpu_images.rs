//! Chooses the GPU images to embed. The build script and its tests share this.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

/// A packager's switch: `none`, or the absolute path of a folder that `build-gpu-images` filled.
pub const SWITCH: &str = "TENON_KIT_GPU_IMAGES";

pub const PARTS: [&str; 3] = ["main", "second", "globals"];

/// The folder that this value of the switch stands for, or none if the images are to be left out.
pub fn folder(switch: Option<&OsStr>, committed: &Path) -> Result<Option<PathBuf>, String> {
    match switch.filter(|value| !value.is_empty()).map(Path::new) {
        None => Ok(Some(committed.into())),
        Some(value) if value == Path::new("none") => Ok(None),
        Some(value) if value.is_absolute() => Ok(Some(value.into())),
        Some(_) => Err(format!("{SWITCH} must be `none` or an absolute path")),
    }
}

/// The folder of each target. With none the kit would lack its kernels, and nobody be told.
pub fn targets(folder: &Path) -> Result<Vec<PathBuf>, String> {
    let refuse = |why: String| format!("{}: {why}; see {SWITCH}", folder.display());
    let listed = fs::read_dir(folder).and_then(|all| all.map(|it| Ok(it?.path())).collect());
    let mut targets: Vec<_> = listed.map_err(|error| refuse(error.to_string()))?;
    targets.sort();
    if targets.is_empty() { Err(refuse("it holds no images".into())) } else { Ok(targets) }
}

/// One of a target's [`PARTS`].
pub fn image(target: &Path, part: &str) -> Result<PathBuf, String> {
    let paths = ["so", "ptx", "hsaco"].map(|extension| target.join(part).with_extension(extension));
    let found = paths.into_iter().find(|path| path.is_file());
    found.ok_or_else(|| format!("{} has no image called {part}", target.display()))
}
