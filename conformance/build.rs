//! Builds the kit's kernels for the CPU plugin, and lists the GPU images to embed.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

const PARTS: [&str; 3] = ["main", "second", "globals"];

/// A packager's switch: `none`, or the absolute path of a folder that `build-gpu-images` filled.
const SWITCH: &str = "TENON_KIT_GPU_IMAGES";

type Fallible<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Fallible {
    println!("cargo::rerun-if-changed=kernels");
    println!("cargo::rerun-if-env-changed={SWITCH}");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let kernels = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("kernels");

    let cpu = out.join("cpu");
    build_for_cpu(&kernels, &cpu)?;
    let mut targets = vec![cpu];
    match env::var_os(SWITCH).filter(|value| !value.is_empty()) {
        Some(value) if value == "none" => {}
        Some(folder) => targets.extend(gpu_targets(folder.as_ref())?),
        None => targets.extend(gpu_targets(&kernels.join("images"))?),
    }

    let mut list = String::from("&[\n");
    for folder in &targets {
        let target = folder.file_name().unwrap_or_default();
        writeln!(list, "ImageSet {{ target: {target:?}, images: [")?;
        for part in PARTS {
            writeln!(list, "&Aligned(*include_bytes!({:?})).0,", image(folder, part)?)?;
        }
        list.push_str("] },\n");
    }
    Ok(fs::write(out.join("images.rs"), list + "]")?)
}

fn build_for_cpu(kernels: &Path, folder: &Path) -> Fallible {
    fs::create_dir_all(folder)?;
    let compiler =
        cc::Build::new().opt_level(2).debug(false).include(kernels).try_get_compiler()?;
    for part in PARTS {
        let mut command = compiler.to_command();
        command.args(["-shared", "-s"]).arg(kernels.join(part).with_extension("c"));
        command.arg("-o").arg(folder.join(part).with_extension("so"));
        if !command.status().map_err(|error| format!("{command:?}: {error}"))?.success() {
            return Err(format!("{command:?} failed").into());
        }
    }
    Ok(())
}

fn gpu_targets(folder: &Path) -> Fallible<Vec<PathBuf>> {
    if folder.is_relative() {
        return Err(format!("{SWITCH} must be `none` or an absolute path").into());
    }
    println!("cargo::rerun-if-changed={}", folder.display());
    let entries = fs::read_dir(folder)
        .map_err(|error| format!("{}: {error}; see {SWITCH}", folder.display()))?;
    let mut targets = entries.map(|entry| Ok(entry?.path())).collect::<Fallible<Vec<_>>>()?;
    targets.sort();
    Ok(targets)
}

fn image(folder: &Path, part: &str) -> Fallible<PathBuf> {
    let mut names = ["so", "ptx", "hsaco"].into_iter();
    let found = names.find_map(|name| {
        Some(folder.join(part).with_extension(name)).filter(|path| path.is_file())
    });
    found.ok_or_else(|| format!("{} has no image called {part}", folder.display()).into())
}
